//! The daemon's memory, threads, descriptors and disk over many cycles.

use std::process::Command;

use crate::lab::{World, sh};
use crate::{fleet, status};

const SOAK_APPLICATIONS: usize = 10;
const CYCLES_PER_RELEASE: usize = 10;

pub fn run(cycles: usize) {
    let w = World::new();
    let repo = fleet(&w, SOAK_APPLICATIONS, 1);
    w.configure("limit: 0");
    let daemon = w.daemon(&["--interval", "1ms", "--disable-kube-events"]);
    for quarter in 1..=4 {
        while daemon.count("Processing results") < cycles * quarter / 4 {
            let tag = format!("2.{}.0", daemon.count("Processing results"));
            w.image("web0", &[&tag]);
            repo.wait_for_tag("app0.yaml", &tag);
            daemon.cycles(CYCLES_PER_RELEASE);
        }
        let [resident, threads] = ["VmRSS", "Threads"].map(|field| status(daemon.id(), field).unwrap());
        let descriptors = std::fs::read_dir(format!("/proc/{}/fd", daemon.id())).unwrap().count();
        let cache = sh(Command::new("sh").args(["-c", "du -sk tagwright-* | cut -f1"]).current_dir(w.home.path()));
        println!(
            "after {} cycles and {} commits: {} MiB, {threads} threads, {descriptors} descriptors, a cache of {} KiB",
            daemon.count("Processing results"),
            repo.git(&["rev-list", "--count", "main"]),
            resident >> 10,
            cache.trim()
        );
    }
}
