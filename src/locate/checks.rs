//! The branch that a binding is written to, and whether Argo CD could still render after a push there.

use super::binding::Binding;
use crate::model::{Code, argo_cd_form};
use crate::rules::{Rule, WriteBackTarget};
use crate::source::{Checkout, Halt, Tree, View, referenced_source};

/// The rule's `git-branch`, if Argo CD follows another branch than that where the binding was found.
pub(super) fn other_branch<'a>(view: &View<'a>, binding: &Binding) -> Option<&'a str> {
    let git = view.git?;
    // A file that is named is read at that branch in the first place.
    let branch = git.branch.as_deref().filter(|_| !matches!(git.target, WriteBackTarget::Application(Some(_))))?;
    let is_followed = binding.checkout.as_ref()?.snapshot.serves(branch);
    (!is_followed && (view.other_repository().is_none() || binding.parent.is_some())).then_some(branch)
}

/// The places of the branch that is `written`, with the version and the marks of the one that is `tracked`.
pub(super) fn on_other_branch(tracked: Binding, written: Binding) -> Binding {
    let marks = [tracked.marks, written.marks.clone()].concat();
    Binding { tracked: Some(tracked.current), settled: false, marks, ..written }
}

/// The checks on the branch that is to be pushed.
pub(super) fn writable(view: &View<'_>, rule: &Rule, binding: Binding) -> Result<Binding, Halt> {
    let (Some(checkout), None) = (&binding.checkout, rule.unmanaged) else { return Ok(binding) };
    if let Some(wanted) = view
        .git
        .and_then(|git| git.repository.as_ref())
        .filter(|wanted| wanted.id() != checkout.url.id() && binding.parent.is_none())
    {
        let cause = format!(
            "`git-repository` is {wanted}, but Argo CD reads {} from {}",
            binding.target().path.unwrap_or_default(),
            checkout.url
        );
        return Err(Code::NoEffect
            .problem(
                cause,
                "remove `git-repository`, or set `write-back-target: helmvalues` to write a values file there",
            )
            .into());
    }
    if checkout.snapshot.branch().is_none() {
        let revision =
            checkout.source.map_or_else(|| checkout.snapshot.commit(), |index| &view.app.sources[index].revision);
        let revision = match &binding.parent {
            Some(parent) => format!("what the parent {} tracks in", parent.id),
            None => format!("`{revision}` of"),
        };
        let cause = format!("{revision} {} is a tag or a commit, so there is no branch to push to", checkout.url);
        return Err(Code::PinnedRevision.problem(cause, "track a branch, or name one with `git-branch`").into());
    }
    for (chart, values) in own_refs(view)? {
        if chart.is(checkout) != values.is(checkout) {
            let cause = format!(
                "a chart and its `$ref` values are both in {} under different revisions; after a push they would be at different commits, which Argo CD refuses to render",
                chart.url
            );
            return Err(Code::WouldSplit.problem(cause, "give both sources the same `targetRevision`").into());
        }
    }
    Ok(binding)
}

/// Each chart in git that takes `$ref` values from what Argo CD regards as its own repository, with that ref.
fn own_refs(view: &View<'_>) -> Result<Vec<(Checkout, Checkout)>, Halt> {
    let (sources, mut pairs) = (&view.app.sources, Vec::new());
    for (index, source) in sources.iter().enumerate().filter(|(_, source)| !source.is_from_chart_repository()) {
        for (owner, _) in
            source.value_files().iter().filter_map(|entry| referenced_source(view.app, entry).ok().flatten())
        {
            if argo_cd_form(sources[owner].url.expose()) == argo_cd_form(source.url.expose())
                && let (Tree::Git(chart), Tree::Git(values)) = (view.tree(index)?, view.tree(owner)?)
            {
                pairs.push((chart, values));
            }
        }
    }
    Ok(pairs)
}

pub(super) fn check_one_commit(view: &View<'_>) -> Result<(), Halt> {
    // A branch that is read twice may have moved in between.
    let apart = |(chart, values): &(Checkout, Checkout)| {
        chart.snapshot.commit() != values.snapshot.commit()
            && (chart.branch().is_none() || chart.branch() != values.branch())
    };
    own_refs(view)?.into_iter().find(apart).map_or(Ok(()), |(chart, _)| {
        let cause = format!(
            "a chart and its `$ref` values are both in {} but at different commits, which Argo CD refuses to render",
            chart.url
        );
        Err(Code::CannotRender.problem(cause, "give both sources the same `targetRevision`").into())
    })
}
