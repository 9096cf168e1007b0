//! The words that all modules share: Application, repository, path, snapshot, problem and outcome.

mod application;
mod credential;
mod crontab;
mod outcome;
mod path;
mod problem;
mod repository;
mod snapshot;
mod source;
mod template;

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

pub use application::{ANNOTATION_PREFIX, Annotations, AppId, Application, Metadata, Shape, objects_in};
pub use credential::{Cloud, CredentialSource, SecretName};
pub use crontab::Crontab;
pub use outcome::{Change, Details, ImageResult, Outcome, Target};
pub use path::RepoPath;
pub use problem::{Code, Problem};
pub use repository::{BranchId, RepoId, RepoUrl, Transport, argo_cd_form, hide_logins};
pub use snapshot::{Entry, Snapshot};
pub use source::{Parameter, Settings, Source, SourceType};
pub use template::{GoTemplate, fields};

/// Tells values apart within one process.
pub fn fingerprint(value: impl Hash) -> u64 {
    static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEYS.hash_one(value)
}
