//! The words that all modules share: Application, repository, path, snapshot, problem and outcome.

mod application;
mod blob;
mod credential;
mod crontab;
mod facts;
mod forge_kind;
mod image_name;
mod invalid;
mod outcome;
mod path;
mod pattern;
mod platform;
mod problem;
mod repository;
mod snapshot;
mod source;
mod template;
mod version;

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

pub use application::{ANNOTATION_PREFIX, Annotations, AppId, Application, Metadata, Shape, objects_in};
pub use blob::{Blob, deflate, object_id, sha1};
pub use credential::{Cloud, CredentialSource, SecretName};
pub use crontab::Crontab;
pub use facts::{Build, Facts, Need, TagList, Variant};
pub use forge_kind::ForgeKind;
pub use image_name::{ImageName, split_reference};
pub use invalid::Invalid;
pub use outcome::{Change, Details, Outcome, ReportedTarget, SubjectResult};
pub use path::RepoPath;
pub use pattern::{Glob, Pattern};
pub use platform::Platform;
pub use problem::{Code, Problem, ProblemKind};
pub use repository::{BranchId, RepoId, RepoUrl, Transport, argo_cd_form, hide_logins};
pub use snapshot::{Entry, Snapshot};
pub use source::{Parameter, Source, SourceSettings, SourceType};
pub use template::{GoTemplate, fields};
pub use version::{Digest, Tag, Version};

/// Tells values apart within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}
