//! Where an image's version is kept: a rule and its Application's sources in, a [`Binding`] out.
//!
//! `sources` reads the sources, `search` picks the one for an image, and
//! `helm`, `kustomize` or `plugin` finds the places in it. `manifests` takes the image first if it is in plain manifests.

mod bind;
mod binding;
mod chart_places;
mod charts;
mod checks;
mod context;
mod helm;
mod helm_charts;
mod helm_keys;
mod helm_layer;
mod helm_names;
mod helm_spelling;
mod helm_version;
mod unset;

mod keys;
mod kustomize;
mod kustomize_chains;
mod kustomize_proof;
mod kustomize_resources;
mod kustomize_trial;
mod lint;
mod manifests;
mod mark;
mod marks;
mod no_source;
mod own_manifest;
mod plugin;
mod references;
mod search;
mod set_tags;
mod settings_file;
mod sources;
mod standing;
mod trace;
mod value_index;
mod wildcard;
mod wildcard_helm;

pub use bind::{ReadSources, with_sources};
pub use binding::{Binding, Effect, Place, PlaceId};
pub use charts::{charts_matching, locate_chart};
pub use context::Context;
pub use helm_version::is_adorned;
pub use lint::{lint, lint_rule};
pub use mark::{Mark, MarkEdit, Site};
pub use set_tags::{SetTag, set_tags};
pub use trace::{Notes, Trace};
pub use wildcard::{Found, Matched, live_matching};

#[cfg(test)]
pub mod tests;
