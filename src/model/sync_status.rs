//! What an Application's status says of its syncs and its health.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::image_name::split_reference;

const SYNC_WORDS: [&str; 3] = ["Synced", "OutOfSync", "Unknown"];
const HEALTH_WORDS: [&str; 6] = ["Healthy", "Progressing", "Degraded", "Suspended", "Missing", "Unknown"];

/// All of it is absent where there is no status, or an odd one.
#[derive(Debug, Clone, Default, Hash)]
pub struct SyncStatus {
    sync: Option<&'static str>,
    health: Option<&'static str>,
    /// Argo CD has compared the sources and the destination that the spec has now.
    describes_spec: bool,
    has_operation: bool,
    /// Argo CD gives it from 2.14 on.
    pub health_since: Option<Timestamp>,
    /// The end of the last sync in the history.
    pub deployed_at: Option<Timestamp>,
    /// Those that the last sync's resources name. They are kept only if some image is live in several versions.
    pub synced_images: Box<[String]>,
    /// The end of the last operation, if that failed.
    failed_at: Option<Timestamp>,
    /// The history and then the last operation. They are kept only while there is a symptom.
    pub deployments: Box<[Deployment]>,
}

/// What may call for a rollback.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Symptom {
    Degraded,
    Progressing,
    SyncFailed,
}

impl std::fmt::Display for Symptom {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Degraded => "Degraded",
            Self::Progressing => "Progressing",
            Self::SyncFailed => "failing to sync",
        })
    }
}

/// A sync that Argo CD has made, or tried.
#[derive(Debug, Clone, Hash)]
pub struct Deployment {
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// One for each source.
    pub revisions: Box<[Box<str>]>,
    /// Its sources are those that the spec has now.
    pub has_present_spec: bool,
    /// As JSON, if it names them.
    pub sources: Option<Box<str>>,
}

/// The sources of a history's entry, or of a sync's result.
pub(super) fn sources_in(entry: &Value) -> &[Value] {
    match entry["sources"].as_array() {
        Some(list) if !list.is_empty() => list,
        _ => std::slice::from_ref(&entry["source"]),
    }
}

impl Deployment {
    fn read(started: &Value, ended: &Value, what: &Value, fields: &SyncFields<'_>) -> Option<Self> {
        let listed = what["revisions"].as_array().filter(|list| !list.is_empty());
        let revisions = listed.map_or(std::slice::from_ref(&what["revision"]), Vec::as_slice);
        Some(Self {
            started: time(started).or(time(ended))?,
            ended: time(ended),
            revisions: revisions.iter().map(|revision| revision.as_str().unwrap_or_default().into()).collect(),
            has_present_spec: (fields.are_present_sources)(sources_in(what)),
            sources: sources_in(what)
                .iter()
                .all(Value::is_object)
                .then(|| Value::from(sources_in(what)).to_string().into()),
        })
    }

    fn all(fields: &SyncFields<'_>) -> Box<[Self]> {
        let [history, operation] = [fields.history, fields.operation_state]
            .map(|json| json.and_then(|json| serde_json::from_str::<Value>(json.get()).ok()).unwrap_or_default());
        let entries = history.as_array().into_iter().flatten();
        let made =
            entries.filter_map(|entry| Self::read(&entry["deployStartedAt"], &entry["deployedAt"], entry, fields));
        let tried = if operation["syncResult"].is_object() {
            &operation["syncResult"]
        } else {
            &operation["operation"]["sync"]
        };
        made.chain(Self::read(&operation["startedAt"], &operation["finishedAt"], tried, fields)).collect()
    }
}

/// The parts of an Application from which it is read.
pub(super) struct SyncFields<'a> {
    pub sync: &'a Value,
    pub health: &'a Value,
    pub history: Option<&'a RawValue>,
    pub operation_state: Option<&'a RawValue>,
    /// A sync has been asked for.
    pub has_request: bool,
    pub describes_spec: bool,
    pub live_images: &'a [String],
    pub are_present_sources: &'a dyn Fn(&[Value]) -> bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct HistoryEntry {
    deployed_at: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Operation<'a> {
    phase: Option<&'a str>,
    finished_at: Value,
    #[serde(borrow)]
    sync_result: Option<&'a RawValue>,
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn has_several_versions(images: &[String]) -> bool {
    let mut names: Vec<_> = images.iter().map(|image| split_reference(image).0).collect();
    names.sort_unstable();
    names.windows(2).any(|pair| pair[0] == pair[1])
}

fn images_in(sync_result: &RawValue) -> Box<[String]> {
    let result: Value = serde_json::from_str(sync_result.get()).unwrap_or_default();
    let lists =
        result["resources"].as_array().into_iter().flatten().filter_map(|resource| resource["images"].as_array());
    lists.flatten().filter_map(|image| Some(image.as_str()?.to_owned())).collect()
}

impl SyncStatus {
    pub(super) fn read(fields: &SyncFields<'_>) -> Self {
        let word = |known: &[&'static str], field: &Value| known.iter().copied().find(|word| field["status"] == *word);
        let history = fields.history.and_then(|json| serde_json::from_str::<Vec<HistoryEntry>>(json.get()).ok());
        let operation = fields.operation_state.map(|json| serde_json::from_str::<Operation<'_>>(json.get()));
        let has_ended = match &operation {
            Some(Ok(operation)) => !matches!(operation.phase, Some("Running" | "Terminating")),
            Some(Err(_)) => false,
            None => true,
        };
        let operation = operation.and_then(Result::ok).unwrap_or_default();
        let sync_result = operation.sync_result;
        let status = Self {
            failed_at: time(&operation.finished_at).filter(|_| matches!(operation.phase, Some("Failed" | "Error"))),
            deployments: Box::default(),
            sync: word(&SYNC_WORDS, fields.sync),
            health: word(&HEALTH_WORDS, fields.health),
            describes_spec: fields.describes_spec,
            has_operation: fields.has_request || !has_ended,
            health_since: time(&fields.health["lastTransitionTime"]),
            deployed_at: history.and_then(|history| time(&history.last()?.deployed_at)),
            synced_images: sync_result
                .filter(|_| has_several_versions(fields.live_images))
                .map(images_in)
                .unwrap_or_default(),
        };
        if status.symptoms().next().is_none() {
            return status;
        }
        Self { deployments: Deployment::all(fields), ..status }
    }

    /// Each with when it began. A status that is stale, or that gives no time, shows none.
    pub fn symptoms(&self) -> impl Iterator<Item = (Symptom, Timestamp)> {
        let of_health = match self.health {
            Some("Degraded") => Some(Symptom::Degraded),
            Some("Progressing") => Some(Symptom::Progressing),
            _ => None,
        };
        let of_sync = self
            .failed_at
            .filter(|_| !self.has_operation && self.sync != Some("Synced"))
            .map(|at| (Symptom::SyncFailed, at));
        of_health.zip(self.health_since).into_iter().chain(of_sync).filter(|_| self.describes_spec)
    }

    /// Such as `Healthy`.
    pub fn health(&self) -> Option<&'static str> {
        self.health
    }

    /// Such as `Synced`.
    pub fn sync(&self) -> Option<&'static str> {
        self.sync
    }

    /// What keeps the Application from running well. It completes a sentence that starts with its name.
    pub fn trouble(&self) -> Option<String> {
        Some(match (self.sync, self.health) {
            (None, None) => "has no status of its sync or its health".to_owned(),
            (None, _) => "has no sync status".to_owned(),
            (_, None) => "has no health status".to_owned(),
            _ if !self.describes_spec => "has a status that does not describe its present spec".to_owned(),
            _ if self.has_operation => "is being synced".to_owned(),
            (Some("Synced"), Some("Healthy")) => return None,
            (Some(sync), Some(health)) => format!("is {sync} and {health}"),
        })
    }
}
