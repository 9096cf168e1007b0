//! tagwright keeps the container images of Argo CD Applications up to date.
//!
//! `docs/architecture.md` says how the modules fit together. Each may import only those above it here.

// Pure: no I/O.
mod image;
mod yaml;

mod model;

mod rules;

mod plan;

// The outside world.
mod net;

mod credentials;

mod argocd;
mod git;
mod registry;

mod forge;

// The pipeline, and the ways to start it.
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
