//! How one image ended a cycle. Logs, the report, events and `explain` all show this one value.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::name::{Kind, Name};
use super::version::Tag;
use super::{AppId, Code, Digest, Problem, Proof, Version};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Updated,
    Current,
    Pending,
    Held,
    Skipped,
    Failed,
}

impl Outcome {
    pub const ALL: [Self; 6] = [Self::Updated, Self::Current, Self::Pending, Self::Held, Self::Skipped, Self::Failed];
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Where a tag is kept. For the Application's own spec there is no repository or branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct ReportedTarget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    pub key: String,
}

impl fmt::Display for ReportedTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.key, self.path.as_deref().unwrap_or("the Application"))?;
        match (&self.repository, &self.branch) {
            (Some(repository), Some(branch)) => write!(f, " ({repository}, branch {branch})"),
            _ => Ok(()),
        }
    }
}

/// Where the version stands of an image or a chart that has no rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unmanaged {
    /// In the Application's own files or spec, where a wildcard would take it.
    Settable,
    ChartDefault,
    /// It runs, and no more is known.
    LiveOnly,
}

#[derive(Debug, Clone, Serialize)]
pub struct SubjectResult {
    pub application: AppId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// Absent when the Application failed as a whole.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
    /// Its repository, once that is known, and its name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chart: Option<Box<str>>,
    /// What people call it, where that is neither its alias nor `image`.
    #[serde(skip)]
    pub own_label: Option<Box<str>>,
    /// Only `outdated` has results for what has no rule.
    #[serde(skip)]
    pub unmanaged: Option<Unmanaged>,
    /// The Applications that its version is promoted from.
    #[serde(skip)]
    pub upstreams: Option<Box<str>>,
    /// The `ImageUpdater` that its rule is from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Arc<AppId>>,
    pub outcome: Outcome,
    #[serde(skip_serializing_if = "Version::is_empty")]
    pub from: Version,
    #[serde(skip_serializing_if = "Version::is_empty")]
    pub to: Version,
    /// The best version with no range, if that is a later one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<Tag>,
    #[serde(flatten, serialize_with = "with_help")]
    pub code: Code,
    pub reason: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<ReportedTarget>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of a write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proof: Option<Proof>,
    /// Its web address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<String>,
    /// When a better tag is old enough, or the window opens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready_at: Option<jiff::Timestamp>,
    /// In a dry run: the unified diff of this image's edit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Problem>,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes it so")]
fn with_help<S: serde::Serializer>(code: &Code, serializer: S) -> Result<S::Ok, S::Error> {
    let help = code.help().map(|link| ("help", link));
    serializer.collect_map([("code", code.to_string())].into_iter().chain(help))
}

impl SubjectResult {
    pub fn new(application: AppId, outcome: Outcome, code: Code, reason: String) -> Self {
        Self {
            application,
            alias: None,
            kind: None,
            image: None,
            chart: None,
            own_label: None,
            unmanaged: None,
            upstreams: None,
            latest: None,
            resource: None,
            outcome,
            from: Version::default(),
            to: Version::default(),
            code,
            reason,
            target: None,
            commit: None,
            proof: None,
            pull_request: None,
            ready_at: None,
            diff: None,
            warnings: Vec::new(),
        }
    }

    pub fn failed(application: AppId, problem: &Problem) -> Self {
        Self::new(application, Outcome::Failed, problem.code, problem.to_string())
    }

    /// Whether this cycle wrote it or, in a dry run, would have.
    pub fn is_write(&self) -> bool {
        matches!(self.outcome, Outcome::Updated | Outcome::Pending) && self.code != Code::NotMerged
    }

    /// What people call the image or chart: its alias, or else its name.
    pub fn label(&self) -> Option<&str> {
        self.own_label.as_deref().or(self.alias.as_deref()).or(self.image.as_deref())
    }

    /// The image's or the chart's.
    pub fn name(&self) -> Option<&str> {
        self.image.as_deref().or(self.chart.as_deref())
    }

    pub fn is_chart(&self) -> bool {
        self.kind == Some(Kind::Chart)
    }
}

/// One image's or chart's move, as commit messages and events tell it.
#[derive(Debug, Clone)]
pub struct Change {
    pub alias: Option<String>,
    pub name: Name,
    pub from: Version,
    pub to: Version,
    /// Fetched only for those who show them.
    pub details: Option<Arc<Details>>,
    pub app_versions: AppVersions,
    /// Where a promoted version came from, as a sentence.
    pub origin: Option<String>,
    pub purpose: Purpose,
}

/// Why something is written.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Update,
    /// The version stays, and the one that a person has reverted is marked.
    Mark,
    /// By the command.
    Rollback,
    AutomaticRollback,
    /// The version stays, and marks are removed.
    Resume,
}

impl Purpose {
    /// Only marks are written.
    pub fn keeps_version(self) -> bool {
        matches!(self, Self::Mark | Self::Resume)
    }

    pub fn goes_back(self) -> bool {
        matches!(self, Self::Rollback | Self::AutomaticRollback)
    }
}

/// The `appVersion` of a chart before and after, where it has one.
#[derive(Debug, Clone, Default)]
pub struct AppVersions {
    pub from: Option<Arc<str>>,
    pub to: Option<Arc<str>>,
}

/// What the registry says of a change's two images.
#[derive(Debug, Clone, Default)]
pub struct Details {
    pub old_digest: Option<Digest>,
    pub new_digest: Option<Digest>,
    /// Of the new image.
    pub labels: BTreeMap<String, String>,
}

impl Change {
    pub fn new(alias: Option<String>, name: Name, from: Version, to: Version) -> Self {
        Self {
            alias,
            name,
            from,
            to,
            details: None,
            app_versions: AppVersions::default(),
            origin: None,
            purpose: Purpose::Update,
        }
    }

    /// Made up, as [`Self::samples`] are.
    pub fn chart_sample() -> Self {
        let [from, to] = ["4.10.0", "4.11.3"].map(|text| Version { tag: Tag::of_chart(text), digest: None });
        let app_versions = AppVersions { from: Some("1.10.0".into()), to: Some("1.11.3".into()) };
        Self { app_versions, ..Self::new(None, Name::Chart("example-chart".into()), from, to) }
    }

    /// Made up, to try templates on: one of tag and one of digest, with the labels that build tools set.
    pub fn samples() -> Vec<Self> {
        let labels = [
            ("created", "2026-01-01T00:00:00Z"),
            ("revision", "0123456789abcdef0123456789abcdef01234567"),
            ("source", "https://git.example/example"),
            ("version", "1.0.1"),
        ];
        let labels = labels.map(|(key, value)| (format!("org.opencontainers.image.{key}"), value.to_owned())).into();
        let details = Some(Arc::new(Details { labels, ..Details::default() }));
        let pinned = |seed: &[u8]| Some(Version { tag: None, digest: Some(Digest::of(seed)) });
        let change = |name: &str, from: Option<Version>, to: Option<Version>| {
            let image = format!("gcr.io/example/{name}").parse().ok()?;
            Some(Self { details: details.clone(), ..Self::new(Some(name.into()), Name::Image(image), from?, to?) })
        };
        [
            change("example", "1.0.0".parse().ok(), "1.0.1".parse().ok()),
            change("updater", pinned(b"old"), pinned(b"new")),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
