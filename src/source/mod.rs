//! What Argo CD reads for a source: checkouts, override files, values layers and kustomizations.
//!
//! A step that lacks a snapshot halts and says which.

mod chart;
mod chart_yaml;
mod files;
mod layers;
pub mod named;
mod overlay;
mod patched;
mod refs;
mod resolved;
mod subcharts;
pub mod value_files;
mod variables;
mod view;

pub use chart::{ChartFolder, built_dependencies, own_chart};
pub use files::{Checkout, File};
pub use layers::{Body, Layer, LayerValue, Rank, Stack};
pub use named::Manifest;
pub use overlay::{EntryChain, ImageEntry, Overlay, kustomization_in};
pub use patched::PatchedSnapshot;
pub use refs::{missing_ref_prefix, referenced_source};
pub use resolved::{ResolvedSource, SettingsOrigin};
pub use value_files::Content;
pub use view::{Fetched, Halt, Role, SnapshotAddress, Tree, Unread, View};
