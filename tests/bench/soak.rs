//! The daemon's memory, threads, descriptors and disk, while Applications, repositories and images come and go.

use std::process::Command;

use crate::lab::{Daemon, World, sh, values};
use crate::status;

const APPLICATIONS_PER_ROUND: usize = 5;
/// How many rounds an Application lives.
const LIFE: usize = 3;
const READINGS: usize = 8;

fn names(round: usize) -> impl Iterator<Item = String> {
    (0..APPLICATIONS_PER_ROUND).map(move |app| format!("round{round}-app{app}"))
}

fn print_reading(w: &World, daemon: &Daemon, round: usize) {
    let [resident, threads] = ["VmRSS", "Threads"].map(|field| status(daemon.id(), field).unwrap());
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", daemon.id())).unwrap().count();
    let cache = sh(Command::new("sh").args(["-c", "du -sk tagwright-* | cut -f1"]).current_dir(w.home.path()));
    println!(
        "after {round} rounds and {} cycles: {resident} KiB, {threads} threads, {descriptors} descriptors, {} KiB on disk, {} lines of metrics",
        daemon.count("Processing results"),
        cache.trim(),
        daemon.get("/metrics").text().lines().count()
    );
}

/// Each round brings a repository, an image and Applications that have never been seen, and deletes older ones.
pub fn run(rounds: usize) {
    let w = World::new();
    w.configure("limit: 0");
    let daemon = w.daemon(&["--interval", "100ms", "--max-cache-lifetime", "5s", "--disable-kube-events"]);
    for round in 1..=rounds {
        let image = w.image(&format!("web{round}"), &["1.0.0", "1.1.0"]);
        let (text, paths) = (values(&image, "1.0.0"), names(round).map(|name| name + ".yaml").collect::<Vec<_>>());
        let repo = w.repo(&format!("config{round}"), &paths.iter().map(|path| (&**path, &*text)).collect::<Vec<_>>());
        for name in names(round) {
            w.ref_app(
                &name,
                &repo,
                &image,
                &[("update-strategy", "newest-build"), ("allow-tags", &format!("regexp:1.1|{name}"))],
            );
        }
        for path in &paths {
            repo.wait_for_tag(path, "1.1.0");
        }
        if round > LIFE {
            names(round - LIFE).for_each(|name| w.delete("Application", &name));
        }
        if round.is_multiple_of(rounds.div_ceil(READINGS)) {
            daemon.cycles(3);
            print_reading(&w, &daemon, round);
        }
    }
}
