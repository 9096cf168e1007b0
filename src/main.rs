//! tagwright keeps the container images of Argo CD Applications up to date.
//!
//! `docs/architecture.md` says how the modules fit together. `tests/structure.rs` has what each may import.

// Pure: no I/O.
mod yaml;

mod model;

mod select;

mod rules;

mod source;

mod locate;

mod decide;

mod judge;

// The outside world.
mod runtime;

mod net;

mod credentials;

mod argocd;
mod git;
mod registry;

mod charts;
mod forge;

// The pipeline, and the ways to start it.
mod deliver;

mod render;

mod observe;

mod web;

mod cycle;

mod daemon;

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}

/// Property tests draw the same cases in every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

/// A file that is made from the code must be as the code would make it. With `UPDATE_DOCS` set it is rewritten.
#[cfg(test)]
#[track_caller]
fn assert_generated(name: &str, text: &str) {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, text).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == text, "{name} is stale: run `UPDATE_DOCS=1 cargo test`");
}
