//! What Argo CD reads for a source: checkouts, override files, values layers and kustomizations.
//!
//! A step that lacks a snapshot halts and says which.

mod chart;
mod chart_yaml;
mod directory;
mod files;
mod image_fields;
mod layer;
mod layer_list;
mod layers;
pub mod named;
mod overlay;
mod overlay_build;
mod overlay_edits;
mod overlay_entries;
mod overlay_fields;
mod overlay_inputs;
mod overlay_last_step;
mod overlay_objects;
mod overlay_trial;
mod patched;
mod refs;
mod render;
mod render_files;
mod render_helm;
mod render_kustomize;
mod resolved;
mod subchart_target;
mod subcharts;
pub mod value_files;
mod variables;
mod view;

pub use directory::{Contents, Directory};
pub use files::{Checkout, File, is_sealed};
pub use image_fields::{FieldValue, ImageField, image_fields};
pub use layer::{Body, Layer, LayerValue, Rank};
pub use layers::Stack;
pub use named::Manifest;
pub use overlay::{EntryChain, Overlay, kustomization_in};
pub use overlay_build::{Built, BuiltImage, TRIAL_TAG, Trial};
pub use overlay_entries::ImageEntry;
pub use overlay_fields::without_key;
pub use overlay_inputs::{ImageUse, patch_files};
pub use overlay_trial::build;
pub use patched::PatchedSnapshot;
pub use refs::{missing_ref_prefix, referenced_source};
pub use render::{SourceJob, render_job};
pub use render_files::NoJob;
pub use resolved::{ResolvedSource, SettingsOrigin};
pub use value_files::Content;
pub use view::{Fetched, GitAddress, Halt, Role, SnapshotAddress, Tree, Unread, View};
