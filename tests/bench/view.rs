//! `outdated` beside a dry run, and the page's answers with a large fleet.

use std::time::Instant;

use serde_json::json;

use crate::lab::{ChartRepo, Daemon, Repo, World, reference, values, wait_for};
use crate::{IMAGES, in_parallel, status, timed};

const ROUNDS: usize = 7;

/// Each Application is behind on its image, which has a rule, and on its chart, which has none. One in ten promotes.
fn fleet(w: &World, size: usize) -> (Repo, ChartRepo) {
    let images: Vec<_> = (0..IMAGES).map(|image| w.image(&format!("web{image}"), &["1.0.0", "1.1.0"])).collect();
    let files: Vec<_> =
        (0..size).map(|app| (format!("app{app}.yaml"), values(&images[app % IMAGES], "1.0.0"))).collect();
    let repo = w.repo("config", &files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>());
    let charts = ChartRepo::with(&["1.0.0", "1.1.0"]);
    in_parallel(size, 8, |app| {
        let mut source = charts.source("1.0.0");
        source["helm"] = json!({"valueFiles": [format!("$values/app{app}.yaml")]});
        let upstream = format!("app{}", app.saturating_sub(IMAGES + 1));
        let promotion = [("promote-from", upstream.as_str())];
        let annotations = if app > IMAGES && app % 10 == 0 { &promotion[..] } else { &[] };
        w.app(&format!("app{app}"), &json!([source, reference(&repo)]), &images[app % IMAGES], annotations);
    });
    (repo, charts)
}

pub fn outdated(size: usize) {
    let w = World::new();
    let _servers = fleet(&w, size);
    let commands = [&["run", "--once", "--dry-run"][..], &["outdated"]];
    let rounds: Vec<_> = (0..ROUNDS).map(|_| commands.map(|arguments| timed(&w, arguments).time)).collect();
    let [dry_run, outdated] = [0, 1].map(|index| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[index]).collect();
        times.sort();
        times[ROUNDS / 2]
    });
    println!(
        "{size} Applications: a dry run {dry_run:.2?}, `outdated` {outdated:.2?}, {:.2} times",
        outdated.div_duration_f64(dry_run)
    );
}

fn resident(daemon: &Daemon) -> u64 {
    status(daemon.id(), "VmRSS").unwrap() >> 10
}

pub fn page(size: usize) {
    let w = World::new();
    let _servers = fleet(&w, size);
    timed(&w, &["run", "--once", "--disable-kube-events"]);
    let start = |flags: &[&str]| {
        let daemon = w.daemon(&[&["--interval", "1h"], flags].concat());
        daemon.wait_until_it_says("Processing results");
        std::thread::sleep(std::time::Duration::from_secs(2));
        daemon
    };
    let without = resident(&start(&[]));
    let daemon = start(&["--ui-address=0"]);
    println!("{size} Applications: {without} MiB without the page, {} MiB with it", resident(&daemon));
    let (before, began) = (resident(&daemon), Instant::now());
    wait_for("the scan", || daemon.visit("/outdated").text().contains("Scanned"));
    println!("the scan: {:.2?}, {} MiB more", began.elapsed(), resident(&daemon).saturating_sub(before));
    let one = format!("/applications/{}/app60", w.namespace);
    for path in ["/", "/?q=web7+app9&state=current", "/?page=90", &one, "/promotions", "/outdated", "/api/report"] {
        let before = resident(&daemon);
        let visit = |_| {
            let began = Instant::now();
            assert_eq!(daemon.visit(path).status, 200);
            began.elapsed()
        };
        let slowest = (0..ROUNDS).map(visit).max().unwrap();
        println!("{path}: at most {slowest:.1?}, {} MiB more", resident(&daemon).saturating_sub(before));
    }
}
