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
        let sync_result = operation.and_then(|operation| operation.ok()?.sync_result);
        Self {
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
        }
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
