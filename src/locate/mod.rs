//! Where an image's version is kept: a rule and its Application's sources in, a [`Binding`] out.
//!
//! `sources` reads the sources, `search` picks the one for an image, and
//! `helm`, `kustomize` or `plugin` finds the places in it. `manifests` takes the image first if it is in plain manifests.

mod bind;
mod binding;
mod helm;
mod helm_charts;
mod helm_keys;
mod helm_layer;
mod helm_names;
mod helm_spelling;
mod helm_version;
mod hold;
mod keys;
mod kustomize;
mod kustomize_chains;
mod kustomize_proof;
mod kustomize_resources;
mod kustomize_trial;
mod lint;
mod manifests;
mod no_source;
mod plugin;
mod references;
mod search;
mod settings_file;
mod sources;
mod trace;
mod value_index;

pub use bind::{Context, with_sources};
pub use binding::{Binding, Effect, Place, PlaceId, Setter};
pub use lint::{lint, lint_rule};
pub use trace::{Notes, Trace};

#[cfg(test)]
pub mod tests;
