//! Tries a write out on a Kustomize source's files, and refuses it if it would deploy nothing, or more than the tag.

use std::collections::BTreeSet;

use super::binding::{Binding, Setter};
use super::keys::WantedImage;
use super::trace::Notes;
use crate::model::{Code, Problem, Tag, Version, hide_logins, split_reference};
use crate::source::{Built, BuiltImage, Overlay, TRIAL_TAG, Trial, build};

/// An image field before and after the write.
type Change<'a> = (&'a BuiltImage, &'a BuiltImage);

pub(super) struct Tryout<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub overlay: &'a Overlay,
}

fn name(image: &BuiltImage) -> &str {
    split_reference(&image.reference).0
}

fn version(image: &BuiltImage) -> Version {
    split_reference(&image.reference).1.parse().unwrap_or_default()
}

fn has_trial_tag(image: &BuiltImage) -> bool {
    split_reference(&image.reference).1 == TRIAL_TAG
}

fn shown(image: &BuiltImage) -> String {
    hide_logins(&image.reference.replace(TRIAL_TAG, "<new tag>")).escape_debug().to_string()
}

fn container(image: &BuiltImage) -> String {
    let holder = image.holder.as_ref().map(|holder| format!(" of {}", holder.escape_debug()));
    format!("a container{}", holder.unwrap_or_default())
}

fn undone(step: &str, binding: &Binding) -> Problem {
    Code::NoEffect.problem(
        format!("{step} is applied after {}, so a write there would not deploy", binding.target()),
        "take the image out of that step, or choose a `write-back-target` that comes after it",
    )
}

/// Whether all inputs can be read, and show that these overrides change nothing but to the trial's tag.
pub(super) fn are_harmless(overlay: &Overlay, overrides: &[String]) -> bool {
    let trial = Trial { overrides: Some(overrides.to_vec()), ..Trial::default() };
    let [Some(before), Some(after)] = [Trial::default(), trial].map(|trial| build(overlay, &trial, &[])) else {
        return false;
    };
    let mut pairs = before.images.iter().zip(&after.images);
    after.is_complete && pairs.all(|(old, new)| old.reference == new.reference || has_trial_tag(new))
}

impl Tryout<'_> {
    /// For a write to entries or overrides. `new_names` are those that have no entry yet.
    ///
    /// Gives the binding with the version that the containers have, where that is not the entry's.
    pub(super) fn entries(
        &self,
        binding: Binding,
        trial: &Trial,
        new_names: &[&str],
        notes: &mut Notes,
    ) -> Result<Binding, Problem> {
        let assumed = self.assumed(new_names);
        let Some(before) = build(self.overlay, &Trial::default(), &assumed) else { return Ok(binding) };
        let after = build(self.overlay, trial, &assumed);
        let Some(after) = after.filter(|after| after.images.len() == before.images.len()) else { return Ok(binding) };
        // The write reaches nothing that is known, but not all is.
        if !after.has_trial_tag && after.undone_by.is_none() && (before.images.is_empty() || !after.is_complete) {
            return Ok(binding);
        }
        let (changed, kept): (Vec<Change<'_>>, Vec<_>) =
            before.images.iter().zip(&after.images).partition(|(old, new)| old.reference != new.reference);
        let (moved, others): (Vec<Change<'_>>, Vec<_>) = changed
            .into_iter()
            .partition(|(old, new)| has_trial_tag(new) && self.is_own(new) && (binding.renames || self.is_own(old)));
        if moved.is_empty() {
            return Err(self.no_effect(&binding, &after));
        }
        for (old, new) in others {
            self.check_other(old, new, notes)?;
        }
        let [moved, kept] = [moved, kept].map(|changes| {
            let own = changes.into_iter().map(|(old, _)| old).filter(|old| self.is_own(old));
            own.collect::<Vec<_>>()
        });
        self.check_one_line(&binding, &moved, &kept)?;
        let current = self.current(&binding, &moved);
        notes.warnings.extend(self.left_behind(&moved, &kept));
        let binding = Binding { current, ..binding };
        self.check_pin(&binding, trial, &assumed, &after)?;
        Ok(binding)
    }

    /// For a write to resources or patches.
    pub(super) fn manifests(&self, binding: &Binding) -> Result<(), Problem> {
        let (version, mut trial) = (Version { tag: TRIAL_TAG.parse().ok(), digest: None }, Trial::default());
        for place in &binding.places {
            if let (Some(file), Setter::Key(key), Some(text)) = (&place.file, &place.setter, place.text(&version)) {
                trial.values.push((file.clone(), place.document, key.clone(), text));
            }
        }
        let Some(after) = build(self.overlay, &trial, &[]) else { return Ok(()) };
        let is_altered = |image: &BuiltImage| image.reference.contains(TRIAL_TAG) && !has_trial_tag(image);
        let is_spoilt = after.images.iter().any(is_altered) && !after.images.iter().any(has_trial_tag);
        match &after.undone_by {
            Some(step) if !after.has_trial_tag || is_spoilt => Err(undone(step, binding)),
            _ => self.check_pin(binding, &trial, &[], &after),
        }
    }

    /// A replacement that cuts a reference at its colons takes a digest's for one of them.
    fn check_pin(&self, binding: &Binding, trial: &Trial, assumed: &[String], unpinned: &Built) -> Result<(), Problem> {
        let WantedImage { rule, live, .. } = self.wanted_image;
        let running = rule.policy.most_relevant(live.iter()).filter(|_| binding.current.is_empty());
        let is_pinned = running.unwrap_or(&binding.current).digest.is_some();
        if !is_pinned && !rule.policy.always_writes_digest() {
            return Ok(());
        }
        let Some(pinned) = build(self.overlay, &trial.pinned(), assumed) else { return Ok(()) };
        let is_sound = |image: &BuiltImage| split_reference(&image.reference).1.parse::<Version>().is_ok();
        let mut pairs = unpinned.images.iter().zip(&pinned.images);
        let Some((_, broken)) = pairs.find(|(plain, pinned)| is_sound(plain) && !is_sound(pinned)) else {
            return Ok(());
        };
        Err(Code::WouldBreak.problem(
            format!("with a digest after the tag, {} would get a reference that is no image", container(broken)),
            "let the replacement that sets a part of it set the whole reference, or pin no digest",
        ))
    }

    /// A mirror of the image counts as the image.
    fn is_own(&self, image: &BuiltImage) -> bool {
        self.wanted_image.rule.image.ends_like(name(image))
    }

    /// What the inputs that cannot be read may hold: each name that an entry is for, and what runs.
    fn assumed(&self, new_names: &[&str]) -> Vec<String> {
        let WantedImage { app, rule, live, .. } = self.wanted_image;
        let mut references: BTreeSet<_> = new_names.iter().map(|&name| name.to_owned()).collect();
        let first_entries = self.overlay.chains().iter().filter_map(|chain| chain.steps.first());
        references.extend(first_entries.filter(|(_, entry)| !entry.is_pattern()).map(|(_, entry)| entry.name.clone()));
        // With several sources, another version that runs may be another source's.
        let is_only_source = app.sources.iter().filter(|source| source.renders()).count() == 1;
        let relevant = rule.policy.most_relevant(live.iter());
        for (name, rest) in app.live_images().filter(|(name, _)| rule.image.is(name)) {
            let version: Version = rest.parse().unwrap_or_default();
            if is_only_source || relevant == Some(&version) {
                references.insert(version.after(name));
            }
        }
        references.into_iter().collect()
    }

    fn no_effect(&self, binding: &Binding, after: &Built) -> Problem {
        if let Some(step) = &after.undone_by {
            return undone(step, binding);
        }
        let outcome = match after.images.iter().find(|image| image.reference.contains(TRIAL_TAG)) {
            Some(other) => format!("would give {}", shown(other)),
            None => "would reach no container".to_owned(),
        };
        Code::NoEffect.problem(
            format!("a write to {} {outcome}, so it would not deploy", binding.target()),
            format!(
                "give the name that the resources use in `{}`, or choose another `write-back-target`",
                self.wanted_image.rule.annotation("kustomize.image-name")
            ),
        )
    }

    /// A field that changes, and not to the image's new tag.
    fn check_other(&self, old: &BuiltImage, new: &BuiltImage, notes: &mut Notes) -> Result<(), Problem> {
        let cause = format!("the write would also move {} from {} to {}", container(old), shown(old), shown(new));
        // Only a replacement hands the tag to another image, and someone wrote it for that.
        if name(old) == name(new) && has_trial_tag(new) {
            notes.warnings.push(Code::Shared.problem(cause, "remove the replacement if that is not meant"));
            return Ok(());
        }
        let remedy = format!(
            "give each name one `images` entry and no pattern, or name the image's own with `{}`",
            self.wanted_image.rule.annotation("kustomize.image-name")
        );
        Err(Code::WouldBreak.problem(cause, remedy))
    }

    /// A container that is on another version than the rule is about must stay there.
    fn check_one_line(&self, binding: &Binding, moved: &[&BuiltImage], kept: &[&BuiltImage]) -> Result<(), Problem> {
        let rule = self.wanted_image.rule;
        // What runs is assumed only where no container that was read accounts for it.
        let is_known =
            |image: &BuiltImage| kept.iter().any(|other| other.holder.is_some() && other.reference == image.reference);
        let moved: Vec<_> = moved.iter().copied().filter(|image| image.holder.is_some() || !is_known(image)).collect();
        let tags = |images: &[&BuiltImage]| -> BTreeSet<Tag> {
            images.iter().filter_map(|image| version(image).tag).collect()
        };
        let mut all = tags(&moved);
        if rule.kustomize_name.is_none() {
            let has_moved_name = |image: &&BuiltImage| moved.iter().any(|other| name(other) == name(image));
            all.extend(tags(&kept.iter().copied().filter(has_moved_name).collect::<Vec<_>>()));
        }
        // With one version, that is the current one, even if the rule now leaves it out.
        if all.len() <= 1 {
            return Ok(());
        }
        let is_outside = |tag: Tag| Some(&tag) != binding.current.tag.as_ref() && !rule.policy.admits(&tag);
        let Some(old) = moved.iter().find(|image| version(image).tag.is_some_and(is_outside)) else { return Ok(()) };
        let cause = format!(
            "the write would also move {} from {}, which is outside the rule's range or filters",
            container(old),
            shown(old)
        );
        let remedy = "give that container an image name of its own, which an `images` entry renames";
        Err(Code::WouldBreak.problem(cause, remedy))
    }

    /// The entry's version, unless the containers that it moves have got another from a resource or a patch.
    fn current(&self, binding: &Binding, moved: &[&BuiltImage]) -> Version {
        let WantedImage { rule, live, .. } = self.wanted_image;
        let read = moved.iter().filter(|image| image.holder.is_some());
        let versions: Vec<_> = read.map(|image| version(image)).filter(|version| !version.is_empty()).collect();
        let Some(built) = rule.policy.most_relevant(versions.iter()) else { return binding.current.clone() };
        let is_same = if binding.current.is_empty() {
            rule.policy.most_relevant(live.iter()).is_some_and(|running| running.tag == built.tag)
        } else {
            binding.current == *built
        };
        if is_same { binding.current.clone() } else { built.clone() }
    }

    /// A container that has the rule's version too, and that the write does not reach.
    fn left_behind(&self, moved: &[&BuiltImage], kept: &[&BuiltImage]) -> Option<Problem> {
        let rule = self.wanted_image.rule;
        let is_alike = |image: &BuiltImage| moved.iter().any(|other| version(other) == version(image));
        let is_left = |image: &&&BuiltImage| image.holder.is_some() && rule.image.is(name(image)) && is_alike(image);
        let left = kept.iter().find(is_left).filter(|_| rule.kustomize_name.is_none())?;
        Some(Code::Masked.problem(
            format!("{} stays at {}, since the write does not reach it", container(left), shown(left)),
            "let one `images` entry set the tag of all containers, if they are to move together",
        ))
    }
}
