//! A live Application's own spec as text to edit, and the way back: a narrow JSON patch.

use serde_json::Value;

use super::AppBackend;
use super::patch::{self, PatchError};
use crate::model::{Application, Code, Problem, Source};
use crate::net::LOOK_AGAIN_AFTER;
use crate::yaml::{self, Document, Node};

pub struct Manifest {
    /// The Application's.
    pub name: String,
    pub text: String,
    /// It has the annotations that tagwright writes, besides the sources.
    has_marks: bool,
}

pub enum SaveError {
    /// Someone changed the Application's sources, or its file, meanwhile.
    Moved,
    /// It was no longer wanted when its turn came, and was not sent.
    CalledOff,
    Failed(Problem),
}

fn json_of(app: &Application, has_marks: bool) -> Value {
    if has_marks { app.sources_and_marks() } else { app.sources_as_manifest() }
}

impl Manifest {
    pub fn of(app: &Application, has_marks: bool) -> Self {
        Self { name: app.id.to_string(), text: yaml::Value::from(&json_of(app, has_marks)).to_text(), has_marks }
    }

    /// The fingerprint that the Application's sources have once `text` is saved.
    pub fn fingerprint_after(app: &Application, text: &str) -> u64 {
        let document = Document::parse(text).unwrap_or_default();
        let source = |index| Some(document.root(0)?.at(&app.source_path(index))?.to_json());
        Source::fingerprint(&(0..app.sources.len()).filter_map(source).collect::<Vec<_>>())
    }

    fn to_json(&self, text: &str) -> Result<Value, SaveError> {
        let document = Document::parse(text).map_err(|error| {
            let cause = format!("{} cannot be edited: {error}", self.name);
            SaveError::Failed(Code::EditRefused.problem(cause, "use `write-back-method: git`"))
        })?;
        Ok(document.root(0).map(Node::to_json).unwrap_or_default())
    }
}

impl AppBackend {
    /// `is_wanted` is asked after any queue, just before the change is sent.
    pub async fn save(
        &self,
        app: &Application,
        manifest: &Manifest,
        text: &str,
        is_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), SaveError> {
        let (before, mut after) = (manifest.to_json(&manifest.text)?, manifest.to_json(text)?);
        if let Some(Value::Object(annotations)) = after.pointer_mut("/metadata/annotations") {
            annotations.retain(|_, value| *value != "");
        }
        let patch = patch::between(&before, &after, (0..app.sources.len()).map(|index| app.source_path(index)));
        let turn = match self {
            Self::Cluster(cluster) => cluster.wait_to_write().await,
            Self::Server(server, _) => server.wait_for_turn().await,
            Self::Files(_) => None,
        };
        let sent = match self {
            Self::Cluster(cluster) if is_wanted() => cluster.patch(&app.id, patch).await,
            Self::Server(server, _) if is_wanted() => server.patch(&app.id, &patch).await,
            _ => return Err(SaveError::CalledOff),
        };
        drop(turn);
        match sent {
            Ok(()) => Ok(()),
            Err(error) => self.find_out(app, manifest.has_marks, [&before, &after], error).await,
        }
    }

    /// A failed test and a refused change have one status, and an answer can be lost. The sources tell which it was.
    async fn find_out(
        &self,
        app: &Application,
        has_marks: bool,
        [before, after]: [&Value; 2],
        error: PatchError,
    ) -> Result<(), SaveError> {
        let mut pauses = LOOK_AGAIN_AFTER.iter();
        loop {
            let now = self.application(&app.id).await.and_then(|now| now.app.ok()).map(|now| json_of(&now, has_marks));
            if let Some(now) = now.filter(|now| *now != json_of(app, has_marks)) {
                let is_ours = error.may_have_arrived && patch::is_made(before, after, &now);
                return if is_ours { Ok(()) } else { Err(SaveError::Moved) };
            }
            match pauses.next() {
                Some(&pause) if error.may_have_arrived => tokio::time::sleep(pause).await,
                _ => return Err(SaveError::Failed(error.problem)),
            }
        }
    }
}
