//! Which versions a subject skips, and the edits to its marks: comments in git, and annotations under the method `argocd`.

use std::sync::Arc;

use jiff::Timestamp;

use super::intent::{Action, Intent};
use crate::locate::{Binding, Mark, MarkEdit, Site};
use crate::model::{Code, Directive, LAST_UPDATE, LastUpdate, Problem, Purpose, SKIP, SkipList, Version};
use crate::rules::{Subject, annotation_path};
use crate::yaml::{Op, Value};

pub(super) fn skip_list(subject: &Subject) -> Result<SkipList, Problem> {
    let text = subject.tracked.app.as_ref().map_or("", |app| app.mark(SKIP));
    text.parse().map_err(|why| Code::InvalidAnnotation.problem(format!("annotation `skip`: {why}"), "correct it"))
}

pub(super) fn is_about(subject: &Subject, label: &str) -> bool {
    label == subject.label() || subject.name().is_some_and(|name| name.is(label))
}

fn versions_of(mark: &Mark) -> &[Version] {
    if let Directive::Skip(versions) = &mark.directive { versions } else { &[] }
}

pub fn in_comments(binding: &Binding) -> impl Iterator<Item = &Version> {
    binding.marks.iter().flat_map(versions_of)
}

pub fn skipped(subject: &Subject, binding: &Binding) -> Result<Vec<Version>, Problem> {
    let annotated =
        skip_list(subject)?.0.into_iter().filter(|(label, _)| is_about(subject, label)).map(|(_, version)| version);
    Ok(in_comments(binding).chain(&binding.reverted).cloned().chain(annotated).collect())
}

pub fn covers(mark: &Version, version: &Version) -> bool {
    (mark.tag.is_none() || mark.tag == version.tag) && (mark.digest.is_none() || mark.digest == version.digest)
}

/// What stands for `out` in a mark, once `kept` has taken its place. A digest is named only where the tag stays.
pub(super) fn mark_for(out: &Version, kept: &Version) -> Version {
    if out.tag == kept.tag || out.tag.is_none() { out.clone() } else { Version { digest: None, ..out.clone() } }
}

/// Its site, if the binding's write can reach it.
pub(super) fn reachable<'m>(binding: &Binding, mark: &'m Mark) -> Option<&'m Site> {
    mark.site.as_ref().filter(|site| match (&site.file, &binding.checkout) {
        (Some((own, _)), Some(written)) => own.is(written),
        (own, written) => own.is_none() && written.is_none(),
    })
}

/// Those in the files that the version is written to. Any other file may hold them for other Applications.
fn own_marks(binding: &Binding) -> impl Iterator<Item = (&Mark, &Site)> {
    let is_own = |site: &Site| {
        binding.places.iter().any(|place| place.file.as_ref() == site.file.as_ref().map(|(_, path)| path))
    };
    binding.marks.iter().filter_map(move |mark| Some((mark, reachable(binding, mark).filter(|site| is_own(site))?)))
}

/// The comment that skips `versions` too. `None` if the version's line is not in the file.
fn adding(binding: &Binding, versions: &[Version]) -> Option<MarkEdit> {
    match own_marks(binding).find(|(mark, _)| !versions_of(mark).is_empty()) {
        Some((mark, site)) => {
            let new = versions.iter().filter(|version| !versions_of(mark).contains(version));
            let all = versions_of(mark).iter().chain(new).cloned().collect();
            Some(site.edit(&mark.words, &Directive::Skip(all).to_string()))
        }
        None => {
            Some(Site::of(binding, binding.places.first()?)?.edit("", &Directive::Skip(versions.to_vec()).to_string()))
        }
    }
}

/// Whether a mark is still needed once the subject is at the intent's version.
fn outlasts(intent: &Intent, mark: &Version) -> bool {
    match intent.purpose() {
        Purpose::Update => intent
            .rule()
            .is_some_and(|rule| rule.policy.order(mark, intent.to()).is_some_and(std::cmp::Ordering::is_gt)),
        Purpose::Resume => false,
        Purpose::Mark | Purpose::Rollback | Purpose::AutomaticRollback => true,
    }
}

fn comment_edits(intent: &Intent, binding: &Binding) -> Result<Vec<MarkEdit>, Problem> {
    let added = match intent.purpose() {
        Purpose::Resume => {
            return Ok(binding
                .marks
                .iter()
                .filter_map(|mark| Some(reachable(binding, mark)?.edit(&mark.words, "")))
                .collect());
        }
        Purpose::Update => {
            let shorten = |(mark, site): (&Mark, &Site)| {
                let left: Vec<_> =
                    versions_of(mark).iter().filter(|version| outlasts(intent, version)).cloned().collect();
                let words = if left.is_empty() { String::new() } else { Directive::Skip(left.clone()).to_string() };
                (left.len() < versions_of(mark).len()).then(|| site.edit(&mark.words, &words))
            };
            return Ok(own_marks(binding).filter_map(shorten).collect());
        }
        _ if binding.checkout.is_none() => return Ok(Vec::new()),
        Purpose::Mark => binding.reverted.clone(),
        Purpose::Rollback | Purpose::AutomaticRollback => vec![mark_for(intent.from(), intent.to())],
    };
    let no_line = || {
        Code::EditRefused.problem(
            format!("{} has no line to take a `skip` mark", binding.target()),
            "set the version there by hand, with the mark",
        )
    };
    Ok(vec![adding(binding, &added).ok_or_else(no_line)?])
}

fn writes_spec(intent: &Intent) -> bool {
    intent.is_update() && intent.checkout().is_none()
}

/// One patch makes all of an Application's updates, so each of them sets the same values. An empty one is removed.
fn annotation_edits(intents: &[Intent], now: Timestamp) -> Vec<MarkEdit> {
    let Some(subject) = intents.iter().find(|intent| writes_spec(intent)).map(Intent::subject) else {
        return Vec::new();
    };
    let Ok(app) = &subject.tracked.app else { return Vec::new() };
    let before = skip_list(subject).unwrap_or_default();
    let (mut list, mut last) = (before.clone(), LastUpdate { at: now, changes: [].into() });
    for intent in intents.iter().filter(|intent| writes_spec(intent)) {
        let (subject, label) = (intent.subject(), intent.subject().label().to_owned());
        list.0.retain(|(label, version)| !is_about(subject, label) || outlasts(intent, version));
        if intent.purpose().goes_back() {
            list.0.push((label, mark_for(intent.from(), intent.to())));
        } else if intent.purpose() == Purpose::Update
            && subject.tracked.valid_rules().any(|rule| rule.rollback.is_some())
        {
            last.changes.insert(label, [intent.from().clone(), intent.to().clone()]);
        }
    }
    let goes_back = intents.iter().filter(|intent| writes_spec(intent)).any(|intent| intent.purpose().goes_back());
    let mut values = Vec::from_iter((list != before).then(|| (SKIP, list.to_string())));
    if !last.changes.is_empty() {
        values.push((LAST_UPDATE, last.to_string()));
    } else if goes_back && !app.mark(LAST_UPDATE).is_empty() {
        values.push((LAST_UPDATE, String::new()));
    }
    let edit = |(key, text): (&str, String)| MarkEdit {
        file: None,
        document: 0,
        op: Op::Set(annotation_path(key), Value::text(&text)),
    };
    values.into_iter().map(edit).collect()
}

/// `intents` are those of one Application.
pub fn with_mark_edits(intents: Vec<Intent>, now: Timestamp) -> Vec<Intent> {
    let annotations = annotation_edits(&intents, now);
    let complete = |intent: Intent| {
        let Some(binding) = intent.binding().filter(|_| intent.action() == Action::Update) else { return intent };
        let mut mark_edits = match comment_edits(&intent, binding) {
            Ok(edits) => edits,
            Err(problem) => return intent.failed(&problem),
        };
        mark_edits.extend(annotations.iter().filter(|_| binding.checkout.is_none()).cloned());
        if mark_edits.is_empty() {
            return intent;
        }
        let mut binding = Binding { mark_edits, ..(**binding).clone() };
        if intent.purpose().keeps_version() {
            binding.places.retain(|place| place.change(intent.to()).is_none());
        }
        intent.with_binding(Some(Arc::new(binding)))
    };
    intents.into_iter().map(complete).collect()
}
