//! Speed and memory on real servers. docs/performance.md lists the arguments of `tests/bench/run`. It reads `/proc`, so it needs Linux.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    dead_code,
    unused_imports,
    reason = "it borrows part of the tests' servers, and fails as tests do"
)]

mod charts;
mod floor;
mod growth;
#[path = "../e2e/lab/mod.rs"]
mod lab;
mod promotion;
mod soak;
mod view;

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use lab::{PASSWORD, Repo, Response, USER, World, chart, chart_files, folder, reference, sh, values};
use serde_json::json;

const IMAGES: usize = 50;
const STATUS_CHANGES: usize = 1000;
const BETWEEN_CYCLES: Duration = Duration::from_secs(30);

/// A number from a process's status, such as `VmHWM` in KiB.
fn status(process: u32, field: &str) -> Option<u64> {
    let text = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    text.split_once(&format!("\n{field}:"))?.1.split_whitespace().next()?.parse().ok()
}

/// In user and kernel mode, which Linux counts in hundredths of a second.
fn cpu(process: u32) -> Duration {
    let text = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let ticks = text.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap());
    Duration::from_millis(ticks.sum::<u64>() * 10)
}

/// Applications at 1.0.0, each with a values file of its own in one flat folder.
fn fleet(w: &World, size: usize, images: usize, annotations: &[(&str, &str)]) -> Repo {
    let images: Vec<_> = (0..images).map(|image| w.image(&format!("web{image}"), &["1.0.0", "1.1.0"])).collect();
    let image = |app: usize| &images[app % images.len()];
    let files: Vec<_> = (0..size).map(|app| (format!("app{app}.yaml"), values(image(app), "1.0.0"))).collect();
    let repo = w.repo("config", &files.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>());
    in_parallel(size, 8, |app| w.ref_app(&format!("app{app}"), &repo, image(app), annotations));
    repo
}

fn in_parallel(count: usize, at_once: usize, work: impl Fn(usize) + Sync) {
    std::thread::scope(|scope| {
        for first in 0..at_once {
            let work = &work;
            scope.spawn(move || (first..count).step_by(at_once).for_each(work));
        }
    });
}

/// What one run of the program took.
#[derive(Clone, Copy, Default)]
struct Usage {
    time: Duration,
    cpu: Duration,
    peak_mib: u64,
}

fn timed(w: &World, arguments: &[&str]) -> Usage {
    let mut command = w.command(arguments);
    command.arg("--registries-conf-path=registries.conf").stdout(Stdio::null()).stderr(Stdio::null());
    let (start, mut child, mut peak, mut spent) = (Instant::now(), command.spawn().unwrap(), 0, Duration::ZERO);
    while child.try_wait().unwrap().is_none() {
        peak = status(child.id(), "VmHWM").unwrap_or(peak);
        spent = cpu(child.id());
        std::thread::sleep(Duration::from_millis(3));
    }
    assert!(child.wait().unwrap().success());
    Usage { time: start.elapsed(), cpu: spent, peak_mib: peak >> 10 }
}

fn once(w: &World, what: &str, flags: &[&str]) {
    let Usage { time, cpu, peak_mib } = timed(w, &[&["run", "--once"], flags].concat());
    println!("{what}: {time:.2?}, {cpu:.2?} of CPU, peak {peak_mib} MiB");
}

fn rollout(size: usize) {
    let w = World::new();
    let repo = fleet(&w, size, IMAGES, &[]);
    once(&w, &format!("{size} updates, with events and refreshes"), &[]);
    assert_eq!(repo.git(&["grep", "-l", "tag: 1.1.0", "main"]).lines().count(), size);
    once(&w, "a run with nothing to do", &[]);
    let daemon = w.daemon(&["--interval", "1s"]);
    daemon.cycles(1);
    let before = cpu(daemon.id());
    daemon.cycles(5);
    let (spent, resident) = (cpu(daemon.id()).saturating_sub(before), status(daemon.id(), "VmRSS").unwrap() >> 10);
    println!("an idle cycle of the daemon: {:.2?} of CPU, {resident} MiB", spent / 5);
    drop(daemon);
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");
    std::thread::sleep(Duration::from_secs(2));
    let before = cpu(daemon.id());
    std::thread::sleep(BETWEEN_CYCLES);
    let spent = cpu(daemon.id()).saturating_sub(before);
    println!("{BETWEEN_CYCLES:?} between cycles: {spent:.2?} of CPU");
    let before = cpu(daemon.id());
    for app in 0..size.min(STATUS_CHANGES) {
        w.patch("Application", &format!("app{app}"), &json!({"status": {"health": {"status": "Progressing"}}}));
    }
    let (spent, cycles) = (cpu(daemon.id()).saturating_sub(before), daemon.count("Processing results") - 1);
    println!("{} changes of status: {spent:.2?} of CPU, {cycles} cycles", size.min(STATUS_CHANGES));
}

/// The same fleet with named images and with a wildcard, in turn. Each round puts the branch back.
fn wildcard(size: usize) {
    let fleets = [("named images", &[][..]), ("a wildcard", &[("image-list", "*")])].map(|(what, annotations)| {
        let w = World::new();
        let repo = fleet(&w, size, IMAGES, annotations);
        (what, repo.head(), repo, w)
    });
    for _ in 0..5 {
        for (what, start, repo, w) in &fleets {
            once(
                w,
                &format!("{size} updates with {what}"),
                &["--application-namespace", &w.namespace, "--argocd-namespace", &w.namespace],
            );
            assert_eq!(repo.git(&["grep", "-l", "tag: 1.1.0", "main"]).lines().count(), size);
            assert!(repo.advance(&repo.head(), start));
        }
    }
}

/// Applications in manifests, so that no API server sets the pace. Each has the file `apps/N.yaml`, with `filler` in it.
fn manifests(size: usize, filler: &str) -> (World, Repo) {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.1.0"]);
    let (paths, text): (Vec<_>, _) =
        ((0..size).map(|app| format!("apps/{app}.yaml")).collect(), values(&web, "1.0.0") + filler);
    let repo = w.repo("config", &paths.iter().map(|path| (path.as_str(), text.as_str())).collect::<Vec<_>>());
    for (app, path) in paths.iter().enumerate() {
        let sources = json!([chart(&json!({"valueFiles": [format!("$values/{path}")]})), reference(&repo)]);
        let manifest = w.manifest(&format!("app{app}"), &sources, &format!("{web}:1.1.x"), &[]);
        w.file(&format!("manifests/{app}.json"), &manifest.to_string());
    }
    (w, repo)
}

fn update(w: &World, repo: &Repo, what: &str, flags: &[&str]) {
    once(w, what, &[&["--file", "manifests"], flags].concat());
    assert_eq!(
        repo.git(&["grep", "-l", "tag: 1.1.0", "main"]).lines().count(),
        repo.git(&["ls-tree", "main:apps"]).lines().count()
    );
    assert_eq!((repo.count("fetch"), repo.count("push")), (2, 1));
}

/// Each kind of large input, at a tenth of its size and in full.
fn large() {
    for scale in [1, 10] {
        for unit in ["application", "push"] {
            let (w, repo) = manifests(1000 * scale, "");
            update(
                &w,
                &repo,
                &format!("{scale},000 files in one folder, a commit per {unit}"),
                &["--commit-per", unit],
            );
        }

        let settings = (0..15_000 * scale).map(|number| format!("setting{number}:\n  enabled: true\n"));
        let filler = settings.collect::<Vec<_>>().concat();
        let (w, repo) = manifests(1, &filler);
        update(&w, &repo, &format!("a values file of {} kB", filler.len() / 1000), &[]);

        let (w, repo) = manifests(1000, "");
        w.configure("limit: 0");
        let tags: Vec<_> = (1..=5000 * scale).map(|minor| format!("1.{minor}.0")).collect();
        w.registry.intercept(move |request| {
            let start = request.query("from").map_or(0, |from| from.parse().unwrap());
            let page = Response::of(&json!({"tags": tags[start..start + 1000]}));
            let next = format!("<?from={}>; rel=\"next\"", start + 1000);
            Some(if start + 1000 < tags.len() { page.with("link", &next) } else { page })
        });
        update(&w, &repo, &format!("{},000 tags for 1,000 Applications", 5 * scale), &["--commit-per", "push"]);

        // Each commit brings 250 kB that do not compress, and a fifth of them is still there at the tip.
        let (w, repo) = manifests(1, "");
        let script = format!(
            "for n in $(seq {}); do printf 'commit refs/heads/main\\ncommitter d <d@example.com> 1 +0000\\ndata 0\\n'; \
             [ $n != 1 ] || echo from {}; printf 'M 100644 inline bulk/%d\\ndata 250000\\n' $((n % {})); \
             head -c 250000 /dev/urandom; done | git -c core.compression=0 fast-import --quiet --depth=0",
            200 * scale,
            repo.head(),
            40 * scale
        );
        sh(Command::new("sh").args(["-c", &script]).env("GIT_DIR", &repo.folder));
        update(&w, &repo, &format!("a repository of {} MB", 50 * scale), &[]);
    }
}

/// First writes, each of which is rendered twice, beside as many bare runs of Helm on the same cores.
fn proof(size: usize) {
    let mut w = World::without_cluster();
    w.set(&[("GIT_USERNAME", USER), ("GIT_PASSWORD", PASSWORD)]);
    let web = w.image("web", &["1.0.0", "1.1.0"]);
    let mut files = chart_files("chart").to_vec();
    files[1].1 = values(&web, "1.0.0");
    files.extend((0..size).map(|app| (format!("apps/{app}.yaml"), format!("replicas: {app}\n"))));
    let repo = w.repo("config", &files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    for app in 0..size {
        let mut source = folder(&repo, "chart");
        source["helm"] = json!({"valueFiles": [format!("$values/apps/{app}.yaml")]});
        let manifest = w.manifest(
            &format!("app{app}"),
            &json!([source, reference(&repo)]),
            &web,
            &[("write-back-target", "helmvalues")],
        );
        w.file(&format!("manifests/{app}.json"), &manifest.to_string());
    }
    update(&w, &repo, &format!("{size} first writes, all proved"), &["--prove", "always"]);

    for (path, text) in &files {
        w.file(path, text);
    }
    let (start, cores, home) = (Instant::now(), std::thread::available_parallelism().unwrap().get(), w.home.path());
    std::thread::scope(|scope| {
        for first in 0..cores {
            scope.spawn(move || {
                for app in (first..2 * size).step_by(cores).map(|run| run / 2) {
                    let arguments = format!("template app{app} chart --values apps/{app}.yaml");
                    sh(Command::new("helm").args(arguments.split(' ')).current_dir(home));
                }
            });
        }
    });
    println!("{} runs of `helm template`: {:.2?}", 2 * size, start.elapsed());
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let number = |usual| arguments.get(1).map_or(usual, |text| text.parse().unwrap());
    match arguments.first().map_or("rollout", String::as_str) {
        "rollout" => rollout(number(1000)),
        "floor" => floor::run(&arguments[1..]),
        "large" => large(),
        "outdated" => view::outdated(number(1000)),
        "page" => view::page(number(10_000)),
        "charts" => charts::run(number(1000)),
        "promotion" => promotion::run(number(10_000)),
        "wildcard" => wildcard(number(1000)),
        "growth" => growth::run(arguments.get(1).map_or("", String::as_str)),
        "proof" => proof(number(200)),
        "soak" => soak::run(number(400)),
        other => panic!(
            "`{other}` is none of floor, rollout, wildcard, charts, promotion, outdated, page, large, growth, proof and soak"
        ),
    }
}
