//! An Application's own spec as text to edit, and the way back: a narrow JSON patch, or the manifest file.

use std::io::Write;
use std::path::Path;

use kube::api::{Patch, PatchParams};
use serde_json::Value;

use super::AppBackend;
use super::cluster::{Cluster, applications};
use super::files::STANDARD_INPUT;
use crate::model::{AppId, Application, Code, Problem};
use crate::rules::TrackedApp;
use crate::yaml::{Document, KeyPath};

pub struct Manifest {
    /// A file's path, or the Application's name.
    pub name: String,
    pub text: String,
    pub document: usize,
    pub prefix: KeyPath,
    _turn: Option<tokio::sync::OwnedMutexGuard<()>>,
}

pub enum SaveError {
    /// Someone changed the Application's sources meanwhile.
    Moved,
    /// It was no longer wanted when its turn came, and was not sent.
    CalledOff,
    Failed(Problem),
}

fn sources(app: &Application) -> Vec<Value> {
    app.sources.iter().map(crate::model::Source::value).collect()
}

fn unwritable(name: &str, why: impl std::fmt::Display) -> Problem {
    Code::EditRefused.problem(
        format!("{name} cannot be edited: {why}"),
        "give `--file` a file that can be written, or use `write-back-method: git`",
    )
}

fn to_json(name: &str, text: &str) -> Result<Value, Problem> {
    let document = Document::parse(text).map_err(|error| unwritable(name, error))?;
    Ok(document.root(0).map(crate::yaml::Node::to_json).unwrap_or_default())
}

impl Manifest {
    /// The fingerprint that the Application's sources have once `text` is saved.
    pub fn fingerprint_after(&self, app: &Application, text: &str) -> u64 {
        let document = Document::parse(text).unwrap_or_default();
        let source = |index| {
            Some(document.root(self.document)?.at(&self.prefix.then(app.source_path(index).steps()))?.to_json())
        };
        crate::model::Source::fingerprint((0..app.sources.len()).filter_map(source))
    }
}

impl AppBackend {
    pub async fn open(&self, tracked: &TrackedApp, app: &Application) -> Result<Manifest, Problem> {
        let (Self::Files(files), Some(origin)) = (self, &tracked.origin) else {
            let (name, text) = (tracked.id.to_string(), crate::yaml::Value::from(&app.sources_as_manifest()).to_text());
            return Ok(Manifest { name, text, document: 0, prefix: KeyPath::default(), _turn: None });
        };
        let name = origin.file.display().to_string();
        if name == STANDARD_INPUT {
            return Err(unwritable(
                "a manifest from standard input",
                "the method `argocd` writes to the manifest's file",
            ));
        }
        let turn = files.editing.clone().lock_owned().await;
        let text = std::fs::read_to_string(&origin.file).map_err(|error| unwritable(&name, error))?;
        let document = Document::parse(text.as_str()).map_err(|error| unwritable(&name, error))?;
        let node = document.root(origin.document).and_then(|root| root.at(&origin.prefix));
        let now = (0..app.sources.len()).map(|index| Some(node?.at(&app.source_path(index))?.to_json()));
        if !now.eq(sources(app).into_iter().map(Some)) {
            return Err(Code::Contended.problem(format!("{name} changed while it was being planned"), "run again"));
        }
        Ok(Manifest { name, text, document: origin.document, prefix: origin.prefix.clone(), _turn: Some(turn) })
    }

    /// `is_wanted` is asked after any queue, just before the change is sent.
    pub async fn save(
        &self,
        tracked: &TrackedApp,
        app: &Application,
        manifest: &Manifest,
        text: &str,
        is_wanted: &(dyn Fn() -> bool + Sync),
    ) -> Result<(), SaveError> {
        let patch = || patch(app, manifest, text).map_err(SaveError::Failed);
        let turn = match self {
            Self::Cluster(cluster) => cluster.wait_to_write().await,
            Self::Server(server, _) => server.wait_for_turn().await,
            Self::Files(_) => None,
        };
        if !is_wanted() {
            return Err(SaveError::CalledOff);
        }
        let saved = match self {
            Self::Cluster(cluster) => cluster.patch(&tracked.id, patch()?).await,
            Self::Server(server, _) => server.patch(&tracked.id, &patch()?).await,
            Self::Files(_) => {
                let written = tracked.origin.as_ref().map_or(Ok(()), |origin| replace_file(&origin.file, text));
                return written.map_err(|error| SaveError::Failed(unwritable(&manifest.name, error)));
            }
        };
        drop(turn);
        let Err(problem) = saved else { return Ok(()) };
        // A failed test and a refused change have one status. Whether the sources have moved tells them apart.
        match self.application(&tracked.id).await {
            Some(now) if now.app.as_ref().is_ok_and(|now| sources(now) != sources(app)) => Err(SaveError::Moved),
            _ => Err(SaveError::Failed(problem)),
        }
    }
}

/// All or nothing, through any link, and with the same permissions.
fn replace_file(path: &Path, text: &str) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    file.persist(&path).map(drop).map_err(|error| error.error)
}

fn patch(app: &Application, manifest: &Manifest, text: &str) -> Result<String, Problem> {
    let (before, after) = (to_json(&manifest.name, &manifest.text)?, to_json(&manifest.name, text)?);
    Ok(super::patch::between(&before, &after, (0..app.sources.len()).map(|index| app.source_path(index))))
}

impl Cluster {
    /// The caller has waited for its turn.
    async fn patch(&self, id: &AppId, patch: String) -> Result<(), Problem> {
        // The library would write the patch anew, without Go's escapes.
        let empty = Patch::<()>::Json(json_patch::Patch::default());
        let request = applications(Some(&id.namespace)).patch_metadata(&id.name, &PatchParams::default(), &empty);
        let request = request.map(|request| request.map(|_| patch.into_bytes()));
        self.call_now(request).await.map(drop).map_err(|error| error.problem("patch the Application"))
    }
}
