//! Annotations, `ImageUpdater` resources and flags into typed rules, once. Nothing downstream sees the raw text.
//!
//! `annotations`, `resource` and `flags` each fill a `RuleFields`, and `reader` makes a rule of that.
//! A value that cannot be understood fails the images that it applies to, and no others.

mod annotations;
mod assumed;
mod entry;
mod fields;
mod finding;
mod flags;
mod groups;
mod holds;
mod idle;
mod image_list;
mod keys;
mod manifest_origin;
mod parents;
mod policies;
mod promotion;
mod reader;
mod resource;
mod review;
mod rollback;
mod rule;
mod subject;
mod suggestion;
mod target;
mod template;
mod tracked;
mod upstreams;
mod wildcard;
mod write_back;

pub use annotations::holds as holds_in;
pub use entry::{RuleEntry, Rules};
pub use finding::Finding;
pub use flags::RuleFlags;
pub use holds::Freeze;
pub use holds::Holds;
pub use idle::{Idle, IdleKind, Survey, selecting_nothing};
pub use keys::path as annotation_path;
pub use manifest_origin::ManifestOrigin;
pub use parents::{ManifestFiles, Parent, Parents, Patch};
pub use resource::{GROUP as RESOURCE_GROUP, Resource, Shard, Status};
pub use review::Review;
pub use rollback::RollbackRule;

pub use rule::{GitRule, ImageRule, Keys, Method, Rule, RuleName};
pub use subject::{Subject, SubjectKey};
pub use target::{WriteBackTarget, is_kustomization_name};
pub use template::ApplicationSetTemplate;
pub use tracked::{AppKey, TrackedApp};
pub use upstreams::Upstreams;

#[cfg(test)]
mod tests;
