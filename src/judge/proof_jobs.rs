//! The renders that prove an update: of its source as it is, and as it would be after the edit.

use std::sync::Arc;

use super::edit::{ManifestText, edit_files, edit_manifest};
use crate::decide::Intent;
use crate::locate::{Binding, SetTag, set_tags};
use crate::model::{Application, Code, Problem, RenderSettings, Snapshot, Version};
use crate::rules::{GitRule, Parents, WriteBackTarget};
use crate::source::{
    Checkout, Fetched, NoJob, PatchedSnapshot, SnapshotAddress, SourceJob, Storage, Tree, View, own_manifest,
    render_job,
};
use crate::yaml::{self, Document, KeyPath};

pub struct ProofContext<'a> {
    pub argocd_namespace: &'a str,
    pub parents: &'a Parents,
    pub settings: &'a RenderSettings,
    /// The snapshots fetched so far.
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
}

pub struct ProofJob {
    pub source: SourceJob,
    /// For a chart: the tags that the user's values set.
    pub set_tags: Vec<SetTag>,
}

type EditedBranch<'a> = (&'a Checkout, Arc<dyn Snapshot>);
type Write<'a> = (&'a Binding, &'a Version);

/// The settings under which the intent's sources were read.
fn git_of(intent: &Intent) -> Option<&GitRule> {
    intent.chart().map_or_else(|| intent.rule()?.git(), |chart| chart.git.as_ref())
}

fn is_at_a_key(binding: &Binding) -> bool {
    binding.chart.as_ref().is_some_and(|chart| matches!(chart.storage, Storage::Key))
}

fn is_in_manifest(intent: &Intent) -> bool {
    git_of(intent).is_some_and(|git| matches!(git.target, WriteBackTarget::Application(_)))
        && !intent.binding().is_some_and(|binding| is_at_a_key(binding))
}

/// The job for one source of `intent`. `together` are the updates that are proved with it, itself included.
/// With `is_edited` they are made first.
pub fn proof_job(
    intent: &Intent,
    source: usize,
    together: &[&Intent],
    is_edited: bool,
    context: &ProofContext<'_>,
) -> Result<ProofJob, NoJob> {
    let live = intent.subject().tracked.app.as_ref().map_err(Problem::clone)?;
    let edits = if is_edited { together } else { &[] };
    let writes: Vec<_> = edits.iter().filter_map(|intent| Some((&**intent.binding()?, intent.to()))).collect();
    let (in_spec, in_git): (Vec<_>, Vec<_>) =
        writes.iter().partition(|(binding, _)| binding.checkout.is_none() || is_at_a_key(binding));
    let edited_app = if in_spec.is_empty() { None } else { Some(with_spec_edited(live, &in_spec)?) };
    let edited_branches = with_files_edited(&in_git)?;
    let supply = |address: &SnapshotAddress| {
        let fetched = (context.supply)(address)?;
        let edited = edited_branches.iter().find(|(checkout, _)| is_read_as(checkout, address, &fetched));
        Some(edited.map_or(fetched, |(_, snapshot)| Fetched::Read(snapshot.clone())))
    };
    // An edit of the Application's own manifest shows only in a view of that manifest.
    let reader =
        std::iter::once(intent).chain(together.iter().copied()).find(|other| is_in_manifest(other)).unwrap_or(intent);
    let instance_name = live.instance_name(context.argocd_namespace);
    let view = View {
        app: edited_app.as_ref().unwrap_or(live),
        instance_name: &instance_name,
        git: git_of(reader),
        supply: &supply,
        other_branch: None,
    };
    with_view(view, reader, context.parents, |view| {
        let set_tags = if intent.chart().is_some() { set_tags(view, source)? } else { Vec::new() };
        Ok(ProofJob { source: render_job(view, source, context.settings)?, set_tags })
    })
}

/// Another login may have read the same commit of the branch.
fn is_read_as(checkout: &Checkout, address: &SnapshotAddress, fetched: &Fetched) -> bool {
    let (SnapshotAddress::Git(address), Fetched::Read(snapshot)) = (address, fetched) else { return false };
    checkout.is(&Checkout { url: address.url.clone(), snapshot: snapshot.clone(), source: None })
}

/// The source is read as it was for the binding: from the Application's own manifest, or at the branch that is written.
fn with_view(
    view: View<'_>,
    reader: &Intent,
    parents: &Parents,
    work: impl FnOnce(&View<'_>) -> Result<ProofJob, NoJob>,
) -> Result<ProofJob, NoJob> {
    let binding = reader.binding().ok_or_else(|| NoJob::Impossible("it has no place".into()))?;
    let written = if binding.tracked.is_some() { binding.checkout.as_ref() } else { None };
    let other_branch = written.and_then(|written| written.snapshot.branch());
    if is_at_a_key(binding) {
        return work(&view);
    }
    if let Some(manifest) = own_manifest(&view, parents, other_branch)? {
        return work(&View { app: &manifest.app, git: Some(&manifest.git), ..view });
    }
    if view.other_repository().is_some() {
        return Err(NoJob::Impossible("`git-repository` is none of the Application's sources".into()));
    }
    if let Some((owner, branch)) = written.and_then(|written| written.source).zip(other_branch)
        && let Tree::Git(tracked) = view.tree(owner)?
    {
        return work(&View { other_branch: Some((&tracked, branch)), ..view });
    }
    work(&view)
}

fn unreadable(why: impl std::fmt::Display) -> Problem {
    Code::EditRefused
        .problem(format!("the edit cannot be read back: {why}"), "write the key by hand once, as a plain string")
}

/// Each branch that is written, as it would be.
fn with_files_edited<'a>(writes: &[Write<'a>]) -> Result<Vec<EditedBranch<'a>>, Problem> {
    let mut branches = Vec::<EditedBranch<'_>>::new();
    for checkout in writes.iter().filter_map(|(binding, _)| binding.checkout.as_ref()) {
        if branches.iter().any(|(known, _)| known.is(checkout)) {
            continue;
        }
        let is_here = |(binding, _): &Write<'_>| binding.checkout.as_ref().is_some_and(|own| own.is(checkout));
        let mut snapshot = PatchedSnapshot::new(checkout.snapshot.clone(), checkout.snapshot.clone());
        for edit in edit_files(&writes.iter().copied().filter(is_here).collect::<Vec<_>>(), false) {
            for (path, change) in edit?.files {
                snapshot.replace(path, change.bytes().map_err(unreadable)?).map_err(unreadable)?;
            }
        }
        branches.push((checkout, Arc::new(snapshot)));
    }
    Ok(branches)
}

/// A chart's version at a key of some file ends up as its sources' `targetRevision`.
fn with_spec_edited(app: &Application, writes: &[Write<'_>]) -> Result<Application, Problem> {
    let (at_keys, in_spec): (Vec<Write<'_>>, Vec<_>) = writes.iter().partition(|(binding, _)| is_at_a_key(binding));
    let text = yaml::Value::from(&app.sources_as_manifest()).to_text();
    let manifest = ManifestText { name: &app.id.to_string(), text: &text, document: 0, prefix: &KeyPath::default() };
    let (edits, edited) = edit_manifest(&in_spec, &manifest, false);
    edits.into_iter().try_for_each(|edit| edit.map(drop))?;
    let document = Document::parse(edited.unwrap_or(text)).map_err(unreadable)?;
    let source = |index| Some(document.root(0)?.at(&app.source_path(index))?.to_json());
    let mut sources: Vec<_> = (0..app.sources.len()).filter_map(source).collect();
    for (binding, to) in at_keys {
        for index in binding.chart.iter().flat_map(|chart| &chart.sources) {
            if let Some(revision) = sources.get_mut(*index).and_then(|source| source.get_mut("targetRevision")) {
                *revision = binding.places.first().and_then(|place| place.text(to)).into();
            }
        }
    }
    app.with_sources(&sources).map_err(unreadable)
}
