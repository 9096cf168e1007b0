//! The two renders that prove an update: of its source as it is, and as it would be after the edit.

use std::sync::Arc;

use super::edit::{ManifestText, edit_files, edit_manifest};
use crate::decide::Intent;
use crate::locate::Binding;
use crate::model::{Application, Code, Problem, RenderSettings, Version};
use crate::rules::{GitRule, WriteBackTarget};
use crate::source::{
    Checkout, Fetched, NoJob, PatchedSnapshot, SnapshotAddress, SourceJob, Tree, View, named, render_job,
};
use crate::yaml::{self, Document, KeyPath};

pub struct ProofContext<'a> {
    pub argocd_namespace: &'a str,
    pub settings: &'a RenderSettings,
    /// The snapshots fetched so far.
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
}

/// `group` are the updates that are written only together with `intent`, itself included.
pub fn proof_jobs(intent: &Intent, group: &[&Intent], context: &ProofContext<'_>) -> Result<[SourceJob; 2], NoJob> {
    let (Ok(app), Some(rule), Some(binding)) = (&intent.subject().tracked.app, intent.rule(), intent.binding()) else {
        return Err(NoJob::Impossible("the image has no place".into()));
    };
    let before = job(app, rule.git(), binding, context)?;
    let writes: Vec<_> = group.iter().filter_map(|intent| Some((&**intent.binding()?, intent.to()))).collect();
    let Some(checkout) = &binding.checkout else {
        return Ok([before, job(&with_spec_edited(app, &writes)?, None, binding, context)?]);
    };
    let (original, edited) =
        (Fetched::Read(checkout.snapshot.clone()), Fetched::Read(Arc::new(with_files_edited(checkout, &writes)?)));
    let supply = |address: &SnapshotAddress| {
        (context.supply)(address).map(|fetched| if fetched.is(&original) { edited.clone() } else { fetched })
    };
    Ok([before, job(app, rule.git(), binding, &ProofContext { supply: &supply, ..*context })?])
}

/// The source is read as it was for the binding: from the Application's own manifest, or at the branch that is written.
fn job(
    app: &Application,
    git: Option<&GitRule>,
    binding: &Binding,
    context: &ProofContext<'_>,
) -> Result<SourceJob, NoJob> {
    let instance_name = app.instance_name(context.argocd_namespace);
    let view = View { app, instance_name: &instance_name, git, supply: context.supply, other_branch: None };
    if let Some(WriteBackTarget::Application(path)) = git.map(|git| &git.target) {
        let manifest = named::manifest(&view, path)?;
        return render_job(&View { app: &manifest.app, ..view }, binding.source, context.settings);
    }
    if view.other_repository().is_some() {
        return Err(NoJob::Impossible("`git-repository` is none of the Application's sources".into()));
    }
    if binding.tracked.is_some()
        && let Some(written) = &binding.checkout
        && let (Some(owner), Some(branch)) = (written.source, written.snapshot.branch())
        && let Tree::Git(tracked) = view.tree(owner)?
    {
        return render_job(&View { other_branch: Some((&tracked, branch)), ..view }, binding.source, context.settings);
    }
    render_job(&view, binding.source, context.settings)
}

fn unreadable(why: impl std::fmt::Display) -> Problem {
    Code::EditRefused
        .problem(format!("the edit cannot be read back: {why}"), "write the key by hand once, as a plain string")
}

fn with_files_edited(checkout: &Checkout, writes: &[(&Binding, &Version)]) -> Result<PatchedSnapshot, Problem> {
    let mut snapshot = PatchedSnapshot::new(checkout.snapshot.clone(), checkout.snapshot.clone());
    for edit in edit_files(writes, false) {
        for (path, blob) in edit?.files {
            snapshot.replace(path, Document::from_bytes(blob.bytes().map_err(unreadable)?).map_err(unreadable)?);
        }
    }
    Ok(snapshot)
}

fn with_spec_edited(app: &Application, writes: &[(&Binding, &Version)]) -> Result<Application, Problem> {
    let text = yaml::Value::from(&app.sources_as_manifest()).to_text();
    let manifest = ManifestText { name: &app.id.to_string(), text: &text, document: 0, prefix: &KeyPath::default() };
    let (edits, edited) = edit_manifest(writes, &manifest, false);
    edits.into_iter().try_for_each(|edit| edit.map(drop))?;
    let document = Document::parse(edited.unwrap_or(text)).map_err(unreadable)?;
    let source = |index| Some(document.root(0)?.at(&app.source_path(index))?.to_json());
    app.with_sources(&(0..app.sources.len()).filter_map(source).collect::<Vec<_>>()).map_err(unreadable)
}
