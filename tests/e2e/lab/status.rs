//! The status that Argo CD leaves on an Application, and what people do about it.

use serde_json::{Value, json};

use super::world::Run;
use super::{PREFIX, World};

pub fn ago(seconds: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() - jiff::SignedDuration::from_secs(seconds))
}

impl World {
    /// As if the present spec had been deployed `seconds` ago. `revision` is that of each source in git.
    pub fn sync(&self, name: &str, revision: &str, images: &[&str], seconds: i64) {
        let (app, when) = (self.get("Application", name), ago(seconds));
        let spec = &app["spec"];
        let of =
            |source: &Value| if source["chart"].is_null() { revision.into() } else { source["targetRevision"].clone() };
        let (sources, revisions) = match spec["sources"].as_array() {
            Some(list) => (json!({"sources": list}), json!({"revisions": list.iter().map(of).collect::<Vec<_>>()})),
            None => (json!({"source": spec["source"]}), json!({"revision": of(&spec["source"])})),
        };
        let joined =
            |parts: &[&Value]| Value::Object(parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect());
        let mut history = app["status"]["history"].as_array().cloned().unwrap_or_default();
        history.push(joined(&[
            &json!({"id": history.len(), "deployStartedAt": when, "deployedAt": when}),
            &revisions,
            &sources,
        ]));
        let compared = joined(&[&json!({"destination": spec["destination"]}), &sources]);
        let status = json!({
            "summary": {"images": images},
            "health": {"status": "Healthy", "lastTransitionTime": when},
            "sync": joined(&[&json!({"status": "Synced", "comparedTo": compared}), &revisions]),
            "history": history,
            "operationState": {
                "phase": "Succeeded", "startedAt": when, "finishedAt": when, "operation": {"sync": revisions},
                "syncResult": joined(&[&json!({"revision": ""}), &revisions, &sources]),
            },
        });
        self.patch("Application", name, &json!({"status": status}));
    }

    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: &Value) {
        self.patch(kind, name, &json!({"metadata": {"annotations": {format!("{PREFIX}{key}"): value}}}));
    }

    /// `rollback` or `resume`, with the flags of [`Self::once`].
    pub fn order(&self, arguments: &[&str]) -> Run {
        let fixed = [
            "-o",
            "json",
            "--loglevel",
            "debug",
            "--registries-conf-path",
            "registries.conf",
            "--argocd-namespace",
            &self.namespace,
            "--application-namespace",
            &self.namespace,
        ];
        self.call(&[arguments, &fixed].concat())
    }

    pub fn turn(&self, name: &str, health: &str, seconds: i64) {
        self.patch(
            "Application",
            name,
            &json!({"status": {"health": {"status": health, "lastTransitionTime": ago(seconds)}}}),
        );
    }
}
