//! How soon a healthy upstream is promoted, and what a busy fleet's changes of status cost.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::lab::{World, chart, values};
use crate::{IMAGES, cpu, fleet};

const PROMOTIONS: usize = 5;
const CHANGES_PER_SECOND: u32 = 100;
const SECONDS: u32 = 20;
const WRITERS: u32 = 4;

pub fn run(size: usize) {
    let w = World::new();
    // They are up to date, so the first cycle writes nothing.
    let _fleet = fleet(&w, size, IMAGES, &[("ignore-tags", "1.1.0"), ("rollback-after", "5m")]);
    let tags: Vec<_> = (0..=PROMOTIONS).map(|minor| format!("1.{minor}.0")).collect();
    let web = w.image("promoted", &tags.iter().map(String::as_str).collect::<Vec<_>>());
    let repo = w.repo("production", &[("production.yaml", &values(&web, "1.0.0"))]);
    w.add("staging", &chart(&json!({})), &[]);
    w.ref_app("production", &repo, &web, &[("promote-from", "staging")]);
    let daemon = w.daemon(&["--interval", "1h"]);
    daemon.wait_until_it_says("Processing results");

    let (before, start) = (cpu(daemon.id()), Instant::now());
    std::thread::scope(|scope| {
        for first in 0..WRITERS {
            let w = &w;
            scope.spawn(move || {
                for change in (first..CHANGES_PER_SECOND * SECONDS).step_by(WRITERS as usize) {
                    std::thread::sleep(
                        (Duration::from_secs(1) * change / CHANGES_PER_SECOND).saturating_sub(start.elapsed()),
                    );
                    let health = if change % 2 == 0 { "Progressing" } else { "Healthy" };
                    w.turn(&format!("app{}", change as usize % size), health, 0);
                }
            });
        }
    });
    println!(
        "{size} Applications, {} changes of status in {:.1?}: {:.1}% of a core, {} cycles",
        CHANGES_PER_SECOND * SECONDS,
        start.elapsed(),
        100.0 * cpu(daemon.id()).saturating_sub(before).div_duration_f64(start.elapsed()),
        daemon.count("Processing results") - 1
    );

    for tag in &tags[1..] {
        let (head, start) = (repo.head(), Instant::now());
        w.sync("staging", "", &[&format!("{web}:{tag}")], 0);
        while repo.head() == head {
            assert!(start.elapsed() < Duration::from_mins(1), "{tag} was not promoted");
            std::thread::sleep(Duration::from_millis(10));
        }
        println!("from a healthy upstream to the commit: {:.2?}", start.elapsed());
    }
}
