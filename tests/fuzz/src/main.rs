//! Fuzz targets for the parsers that the project wrote itself. `FUZZ_TARGET` names the one to run.
//!
//! The product has no library target, so its files are included by path: the pure folders whole, and of the others only
//! the parsers. A target that needs what is private to such a folder stands in the module of that name.

#![no_main]
#![allow(dead_code, unused_imports, reason = "the targets use only a part of the included files")]

#[path = "../../../src/model/mod.rs"]
mod model;
#[path = "../../../src/rules/mod.rs"]
mod rules;
#[path = "../../../src/select/mod.rs"]
mod select;
#[path = "../../../src/yaml/mod.rs"]
mod yaml;

mod argocd;
mod charts;
mod credentials;
mod daemon;
mod net;
mod registry;
mod targets;

use std::sync::LazyLock;

/// It panics on a finding.
static TARGET: LazyLock<fn(&str)> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("annotations") => targets::annotations::check,
    Ok("challenge") => registry::challenges::check,
    Ok("chart-index") => charts::indexes::check,
    Ok("glob") => targets::glob::check,
    Ok("image-name") => targets::image_name::check,
    Ok("key-path") => targets::key_path::check,
    Ok("project-glob") => argocd::globs::check,
    Ok("range") => targets::range::check,
    Ok("regexp") => targets::regexp::check,
    Ok("repository-url") => targets::repository_url::check,
    Ok("template") => targets::template::check,
    Ok("webhook") => daemon::deliveries::check,
    Ok("yaml") => targets::yaml::check,
    other => panic!("FUZZ_TARGET must name a folder of seeds/, and is {other:?}"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| -> libfuzzer_sys::Corpus {
    let Ok(text) = std::str::from_utf8(bytes) else { return libfuzzer_sys::Corpus::Reject };
    TARGET(text);
    libfuzzer_sys::Corpus::Keep
});

/// The first lines of an input, and then all the rest. Missing ones are empty.
fn fields<const N: usize>(input: &str) -> [&str; N] {
    let mut lines = input.splitn(N, '\n');
    std::array::from_fn(|_| lines.next().unwrap_or_default())
}
