//! What the renders before and after an edit say of an update.

use std::sync::Arc;

use crate::decide::Intent;
use crate::locate::Binding;
use crate::model::{Code, Digest, ImageName, Problem, RenderFailure, Rendered, Tag, Tool, Version, split_reference};
use crate::rules::{ImageRule, Rule};

pub enum Verdict {
    /// The new version is rendered. These references changed too, and their registries must confirm them.
    Proved(Vec<Changed>),
    /// The renders cannot tell, for this reason.
    Unproved(String),
    Refused(Problem),
}

#[derive(PartialEq, Eq)]
pub struct Changed {
    pub image: ImageName,
    pub version: Version,
    /// It is the rule's own image, with a digest that we did not write.
    is_own: bool,
}

pub struct Renders {
    pub tool: Tool,
    pub before: Result<Arc<Rendered>, RenderFailure>,
    pub after: Result<Arc<Rendered>, RenderFailure>,
    pub is_cluster_guessed: bool,
    pub is_version_guessed: bool,
    pub may_read_capabilities: bool,
}

/// `siblings` are the Application's other updates, whose images may change.
pub fn verdict(intent: &Intent, siblings: &[&Intent], renders: Renders) -> Verdict {
    let (Some(rule), Some(binding)) = (intent.rule().and_then(Rule::for_image), intent.binding()) else {
        return Verdict::Unproved("the image has no place".into());
    };
    match renders.both(intent.to(), "correct the values or the chart, or exclude the tag") {
        Ok([before, after]) => Comparison { intent, rule, binding, before: &before, after: &after }.verdict(siblings),
        Err(verdict) => verdict,
    }
}

impl Renders {
    /// Both outputs, or what follows from a render that failed. `remedy` is for one that the edit breaks.
    pub(super) fn both(self, to: &Version, remedy: &str) -> Result<[Arc<Rendered>; 2], Verdict> {
        let Self { tool, before, after, is_cluster_guessed, is_version_guessed, may_read_capabilities } = self;
        let would_break = |cause: String| Verdict::Refused(Code::WouldBreak.problem(cause, remedy));
        let is_only_our_guess = |words: &str| {
            if words.contains("requires kubeVersion") {
                return is_version_guessed;
            }
            is_cluster_guessed && may_read_capabilities && is_about_the_cluster(words)
        };
        Err(match (before, after) {
            (Ok(before), Ok(after)) => return Ok([before, after]),
            (Err(RenderFailure::MissingTool(tool)), _) | (_, Err(RenderFailure::MissingTool(tool))) => {
                Verdict::Unproved(format!("{tool} is not on PATH"))
            }
            (Err(RenderFailure::Local(why)), _) | (_, Err(RenderFailure::Local(why))) => {
                Verdict::Unproved(format!("{tool}: {why}"))
            }
            (Err(RenderFailure::PastLimit(why)), _) | (Err(_), Err(RenderFailure::PastLimit(why))) => {
                let remedy = "correct the source or, if it is only large, set `--prove never`";
                Verdict::Refused(Code::CannotRender.problem(format!("{tool} {why}"), remedy))
            }
            (Err(RenderFailure::Refused(words)), _) => {
                Verdict::Unproved(format!("{tool} does not render it here: {words}"))
            }
            (Ok(_), Err(RenderFailure::PastLimit(why))) => would_break(format!("with {to}, {tool} {why}")),
            (Ok(_), Err(RenderFailure::Refused(words))) if is_only_our_guess(&words) => {
                Verdict::Unproved(format!("the cluster's version and APIs are not known, and {tool} says: {words}"))
            }
            (Ok(_), Err(RenderFailure::Refused(words))) => {
                would_break(format!("with {to}, {tool} no longer renders the source: {words}"))
            }
        })
    }
}

/// A chart words this as it likes, so only the usual terms tell. In the path of a template or a value they do not.
fn is_about_the_cluster(words: &str) -> bool {
    if words.contains("specifications of the schema") {
        return false;
    }
    let is_a_path = |word: &&str| word.contains("/templates/") || word.contains(".Values.");
    let words =
        words.split_whitespace().filter(|word| !is_a_path(word)).collect::<Vec<_>>().join(" ").to_ascii_lowercase();
    ["kubeversion", "kubernetes", "k8s", "capabilities", "apiversion", "api version", "crd"]
        .iter()
        .any(|term| words.contains(term))
}

impl Changed {
    /// `digest` is what the registry has under the tag. Gives a warning, or why the update is refused.
    pub fn confirm(
        &self,
        intent: &Intent,
        digest: &Result<Option<Digest>, Problem>,
    ) -> Result<Option<Problem>, Problem> {
        let (reference, to) = (self.version.after(self.image.as_str()), intent.to());
        let remedy = "give the two images keys of their own, or list both in one `group`";
        match digest {
            Ok(digest) if self.is_own && *digest == self.version.digest => Ok(None),
            Err(problem) if self.is_own => Err(problem.clone()),
            Ok(_) if self.is_own => {
                let cause = format!(
                    "the source would render {reference}, whose digest is not that of {to}, so the old image would go on running"
                );
                Err(Code::NoEffect.problem(cause, "remove that digest, or keep it in a `digest` key beside the tag"))
            }
            Ok(None) => Err(Code::WouldBreak
                .problem(format!("the write would also deploy {reference}, which does not exist"), remedy)),
            Ok(Some(_)) => Ok(Some(Code::Shared.problem(format!("the write also deploys {reference}"), remedy))),
            Err(problem) => {
                let cause =
                    format!("the write also deploys {reference}, which could not be looked up: {}", problem.cause);
                Ok(Some(Code::Shared.problem(cause, remedy)))
            }
        }
    }
}

struct Comparison<'a> {
    intent: &'a Intent,
    rule: ImageRule<'a>,
    binding: &'a Binding,
    before: &'a Rendered,
    after: &'a Rendered,
}

fn count(references: &[&str], wanted: &str) -> usize {
    references.iter().filter(|reference| **reference == wanted).count()
}

fn version(reference: &str) -> Option<Version> {
    split_reference(reference).1.parse().ok()
}

impl Comparison<'_> {
    /// A mirror of the image counts where the image itself is not there.
    fn is_own(&self, reference: &str) -> bool {
        let (image, name) = (self.rule.image, split_reference(reference).0);
        let is_there = || self.after.images.iter().any(|other| image.is(split_reference(other).0));
        image.is(name) || (image.ends_like(name) && !is_there())
    }

    fn own<'r>(&self, rendered: &'r Rendered) -> Vec<&'r str> {
        rendered.images.iter().map(String::as_str).filter(|reference| self.is_own(reference)).collect()
    }

    fn is_new_version(&self, reference: &str) -> bool {
        let (to, Some(rendered)) = (self.intent.to(), version(reference)) else { return false };
        match (&rendered.digest, &to.digest) {
            (Some(digest), Some(wanted)) => digest == wanted && (rendered.tag.is_none() || rendered.tag == to.tag),
            // A chart may take the tag and not its pin. That does nothing for a new digest of the same tag.
            (None, Some(_)) => rendered.tag == to.tag && to.tag != self.binding.current.tag,
            (_, None) => rendered.tag == to.tag,
        }
    }

    fn verdict(&self, siblings: &[&Intent]) -> Verdict {
        let (before, after) = (self.own(self.before), self.own(self.after));
        if after.iter().all(|reference| split_reference(reference).1.is_empty()) {
            return self.without_a_reference(&after);
        }
        let is_sibling = |reference: &str| {
            let (name, rendered) = (split_reference(reference).0, version(reference).and_then(|version| version.tag));
            siblings.iter().any(|other| {
                other.rule().and_then(Rule::for_image).is_some_and(|rule| rule.image.is(name))
                    && other.to().tag == rendered
            })
        };
        // What the edit has changed or, if it has changed nothing, all of the image's references.
        let gained: Vec<_> = after.iter().copied().filter(|new| count(&after, new) > count(&before, new)).collect();
        let judged = if gained.is_empty() { &after } else { &gained };
        let mut wrong = judged.iter().filter(|new| !self.is_new_version(new));
        let is_any_right = judged.iter().any(|new| self.is_new_version(new));
        if let Some(wrong) = wrong.find(|new| !is_any_right || gained.is_empty() || !is_sibling(new)) {
            return self.no_effect(&format!("the source would render {wrong}"));
        }
        if let Some(problem) = self.moves_another_line(&before, &after, siblings) {
            return Verdict::Refused(problem);
        }
        let mut changed = Vec::new();
        for reference in self.after.images.iter().filter(|new| !self.before.images.contains(new)) {
            let (name, is_own) = (split_reference(reference).0, self.is_own(reference));
            let (Ok(image), Some(version)) = (name.parse(), version(reference)) else {
                let cause = format!("the write would also deploy `{}`, which is no image", reference.escape_debug());
                return Verdict::Refused(Code::WouldBreak.problem(cause, "give the two images keys of their own"));
            };
            let needs_a_look = if is_own {
                version.digest.is_some() && self.intent.to().digest.is_none()
            } else {
                !is_sibling(reference)
            };
            let entry = Changed { image, version, is_own };
            if needs_a_look && !changed.contains(&entry) {
                changed.push(entry);
            }
        }
        Verdict::Proved(changed)
    }

    /// No `image` key has the image with a tag. An operator may run it, or it is there only on the real cluster.
    fn without_a_reference(&self, untagged: &[&str]) -> Verdict {
        let to = self.intent.to();
        let word = if to.tag == self.binding.current.tag {
            to.digest.as_ref().map(Digest::hex)
        } else {
            to.tag.as_ref().map(Tag::as_str)
        };
        let is_passed_on = word.is_some_and(|word| self.after.mentions(word) && !self.before.mentions(word));
        let is_for_another = self.after.images.iter().any(|new| !self.before.images.contains(new));
        let app = self.intent.subject().tracked.app.as_ref().ok();
        let runs_as_written =
            app.is_some_and(|app| app.live(self.rule.image).iter().any(|live| live.tag == self.binding.current.tag));
        if !is_for_another && is_passed_on {
            return Verdict::Unproved("the new tag is rendered, but in no `image` field".into());
        }
        if !is_for_another && untagged.is_empty() && runs_as_written && !self.binding.current_is_live {
            return Verdict::Unproved("the image runs, but is not among those that are rendered here".into());
        }
        self.no_effect(&match untagged.first() {
            Some(reference) => format!("the source would render {reference}"),
            None => format!("the source would not render {}", self.rule.image),
        })
    }

    fn no_effect(&self, outcome: &str) -> Verdict {
        let cause = format!("with {} at {}, {outcome}", self.intent.to(), self.binding.target());
        let annotation = self.rule.annotation("helm.image-tag");
        let remedy = match (&self.binding.named_at, &self.binding.doubt) {
            (_, Some(doubt)) => doubt.to_string(),
            (Some(key), None) => {
                format!("the layers name the image at `{key}`: put that into `{annotation}`, or remove the annotation")
            }
            (None, None) => "find what does set the image's tag, and make that the key or the target".to_owned(),
        };
        Verdict::Refused(Code::NoEffect.problem(cause, remedy))
    }

    /// A container that is on another version than the rule is about must stay there.
    fn moves_another_line(&self, before: &[&str], after: &[&str], siblings: &[&Intent]) -> Option<Problem> {
        let tag = |reference: &str| version(reference).and_then(|version| version.tag);
        // With one version before, that is the current one, even if the rule now excludes it.
        if before.iter().all(|reference| Some(reference) == before.first()) {
            return None;
        }
        let rules = || {
            std::iter::once(self.rule)
                .chain(siblings.iter().filter_map(|other| other.rule()?.for_image()))
                .filter(|rule| rule.image == self.rule.image)
        };
        let is_outside = |old: &&&str| {
            tag(old).is_some_and(|tag| {
                Some(&tag) != self.binding.current.tag.as_ref() && !rules().any(|rule| rule.policy.admits(&tag))
            })
        };
        let old = before.iter().filter(|old| count(after, old) < count(before, old)).find(is_outside)?;
        let cause =
            format!("the write would also move a container from {old}, which is outside the rule's range or filters");
        Some(Code::WouldBreak.problem(cause, "give that container a key or an image name of its own"))
    }
}
