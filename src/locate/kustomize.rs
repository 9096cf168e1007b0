//! An image's binding in a Kustomize source: an entry of a kustomization, or of `kustomize.images`.

use super::binding::{Binding, Effect, Form, Place, Setter, agreed, read_version};
use super::keys::WantedImage;
use super::kustomize_trial::{Tryout, are_harmless};
use super::settings_file::SettingsFile;
use super::trace::{Notes, Row, Table};
use super::{kustomize_chains, kustomize_proof};
use crate::model::{Code, Problem, Proof, Version, hide_logins};
use crate::source::{EntryChain, File, ImageEntry, Overlay, ResolvedSource, TRIAL_TAG, Tree, Trial, Unread};
use crate::yaml::Value;

/// An entry and where it stands, for messages.
pub(super) fn entry_label(
    resolved: &ResolvedSource<'_>,
    overlay: &Overlay,
    (position, entry): &(usize, ImageEntry),
) -> String {
    let origin = match &overlay.kustomizations[*position].file {
        Some((file, _)) if !entry.is_override => file.path.to_string(),
        _ => format!("`kustomize.images` of {}", resolved.origin_label(overlay.overrides.0)),
    };
    format!("the entry `{}` in {origin}", entry.name)
}

pub(super) struct Kustomize<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    pub overlay: &'a Overlay,
}

/// A chain of entries that is to end in the image, and the name that it must be given to do so.
struct ImageChain {
    entries: EntryChain,
    rename: Option<String>,
}

impl ImageChain {
    /// The name with which it enters the kustomization at `position`.
    fn name_at(&self, position: usize) -> &str {
        self.entries.steps.iter().find(|(at, _)| *at >= position).map_or(&self.entries.name, |(_, entry)| &entry.name)
    }
}

/// Does to `entries` what the write does to the file: it changes `own`, or else an entry called `name` in `images`.
fn set_trial_tag(entries: &mut Vec<ImageEntry>, own: Option<&ImageEntry>, name: &str, rename: Option<&String>) {
    let is_written = |entry: &ImageEntry| match own {
        Some(own) => (entry.index, entry.is_in_image_tags) == (own.index, own.is_in_image_tags),
        None => entry.name == name && !entry.is_in_image_tags,
    };
    let at = entries.iter().rposition(is_written).unwrap_or_else(|| {
        let end = entries.partition_point(|entry| !entry.is_in_image_tags);
        entries.insert(end, ImageEntry { name: name.to_owned(), index: usize::MAX, ..ImageEntry::default() });
        end
    });
    let entry = &mut entries[at];
    (entry.new_tag, entry.digest) = (Some(TRIAL_TAG.to_owned()), None);
    entry.new_name = rename.cloned().or(entry.new_name.take());
}

impl Kustomize<'_> {
    fn image_chains(&self, notes: &mut Notes) -> Result<(Vec<ImageChain>, Version), Problem> {
        let rule = self.wanted_image.rule;
        let chains = kustomize_chains::of_rule(self.wanted_image, self.overlay);
        if let Some(trace) = notes.trace_mut() {
            trace.tables = chains.iter().map(|chain| self.table(chain)).collect();
        }
        let (mut image_chains, mut versions) = (Vec::new(), Vec::new());
        for chain in chains {
            let label = chain.setter().map_or_else(|| format!("the entry `{}`", chain.name), |step| self.label(step));
            versions.push((label.clone(), read_version(&chain.result().1, &label)?));
            let rename = match rule.kustomize_name {
                _ if rule.image.is(&chain.name) => None,
                Some(_) => Some(rule.image.to_string()),
                // A mirror of the same image keeps its name.
                None if rule.image.ends_like(&chain.name) => None,
                None => {
                    let cause =
                        format!("Kustomize replaces {} with {}, which is another image", rule.image, chain.name);
                    return Err(Code::UnclearKey.problem(cause, format!("list {} in `image-list` instead", chain.name)));
                }
            };
            image_chains.push(ImageChain { entries: chain, rename });
        }
        let remedy = format!("make them agree, or name one with `{}`", rule.annotation("kustomize.image-name"));
        Ok((image_chains, agreed(versions, remedy)?))
    }

    /// Whether a new entry with this name would be seen to act on nothing.
    fn is_unused(&self, position: usize, name: &str) -> bool {
        self.overlay.knows_all_images(position) && !self.overlay.is_used(position, name)
    }

    fn no_use(&self, position: usize, image_chains: &[ImageChain]) -> Problem {
        let (overlay, rule) = (self.overlay, self.wanted_image.rule);
        let name = image_chains.first().map_or(rule.image.as_str(), |chain| chain.name_at(position));
        let file = overlay.kustomizations[position].file.as_ref().map(|(file, _)| file.path.to_string());
        let cause = format!(
            "no container in the resources of {} uses the name `{}`, so an `images` entry for it would not deploy",
            file.unwrap_or_else(|| self.resolved.label()),
            hide_logins(name)
        );
        let remedy = format!(
            "give the name that they use in `{}`, or set `write-back-target: manifests` for a custom resource's `image`",
            rule.annotation("kustomize.image-name")
        );
        Code::NoEffect.problem(cause, remedy)
    }

    fn binding(
        &self,
        file: Option<&File>,
        image_chains: &[ImageChain],
        current: Version,
        places: Vec<Place>,
        written: &[Option<kustomize_proof::Written<'_>>],
    ) -> Binding {
        let renames = image_chains.iter().any(|chain| chain.rename.is_some());
        let mut marks = super::marks::in_resources(self.wanted_image.rule, self.overlay);
        for (position, entry) in
            image_chains.iter().flat_map(|chain| &chain.entries.steps).filter(|(_, entry)| !entry.is_override)
        {
            let Some((file, document)) = &self.overlay.kustomizations[*position].file else { continue };
            for field in ["newTag", "digest"] {
                marks.extend(super::marks::in_file(file, document, 0, &entry.key(document, field)));
            }
        }
        // A new entry or a new name has not been seen to work.
        let proof = match written.iter().copied().collect::<Option<Vec<_>>>() {
            Some(entries) if !renames => kustomize_proof::of_entries(self.wanted_image.app, self.overlay, &entries),
            _ => Proof::Layers,
        };
        Binding { renames, marks, proof, ..Binding::new(file.map(|file| file.checkout.clone()), current, places) }
    }

    /// The binding, if its write is seen to work: by what runs, or else by trying it out on the files.
    fn tried(
        &self,
        binding: Binding,
        trial: impl FnOnce() -> Trial,
        names: &[&str],
        notes: &mut Notes,
    ) -> Result<Binding, Problem> {
        if binding.proof == Proof::Live {
            return Ok(binding);
        }
        Tryout { wanted_image: self.wanted_image, overlay: self.overlay }.entries(binding, &trial(), names, notes)
    }

    /// Writes the kustomization at `position`.
    pub(super) fn in_kustomization(&self, position: usize, notes: &mut Notes) -> Result<Binding, Problem> {
        let Some((file, document)) = &self.overlay.kustomizations[position].file else {
            return Err(self.no_kustomization());
        };
        let (image_chains, current) = self.image_chains(notes)?;
        let (list, mut places, mut written) = (ImageEntry::list_key(document), Vec::new(), Vec::new());
        let (mut on_trial, mut new_names) = (Vec::new(), Vec::new());
        for chain in &image_chains {
            let steps = &chain.entries.steps;
            let own =
                || steps.iter().filter(|(at, entry)| *at == position && !entry.is_override).map(|(_, entry)| entry);
            let entry = own().rfind(|entry| entry.sets_version()).or_else(|| own().next_back());
            self.check_unmasked(chain, position, entry, file)?;
            let name = entry.map_or_else(|| chain.name_at(position), |entry| &entry.name);
            if entry.is_none() && self.is_unused(position, name) {
                continue;
            }
            written.push(entry.map(|entry| (position, entry)));
            new_names.extend(entry.is_none().then_some(name));
            on_trial.push((entry, name, chain.rename.as_ref()));
            let place = |field: &'static str, form, now: Option<&String>| {
                let key = entry.map(|entry| entry.key(document, field));
                let scalar = key.as_ref().zip(document.root(0)).map(|(key, root)| root.scalar_id(key));
                Place {
                    file: Some(file.path.clone()),
                    document: 0,
                    label: format!("images[name={name}].{field}"),
                    scalar: scalar.unwrap_or_else(|| format!("images/{name}/{field}")),
                    effect: Effect::Image(name.to_owned()),
                    form,
                    now: now.cloned(),
                    seed: None,
                    setter: key.map_or_else(
                        || Setter::Field { list: list.clone(), name: name.to_owned(), field, forced: false },
                        Setter::Key,
                    ),
                }
            };
            let (tag, digest) = entry.map_or((None, None), |entry| (entry.new_tag.as_ref(), entry.digest.as_ref()));
            let with_digest = tag.is_some_and(|tag| tag.contains('@'));
            places.push(place("newTag", Form::Tag { with_digest }, tag));
            if !with_digest || digest.is_some() {
                places.push(place("digest", Form::Digest(None), digest));
            }
            if let Some(new) = &chain.rename {
                places.push(place("newName", Form::Name(new.clone()), entry.and_then(|entry| entry.new_name.as_ref())));
            }
        }
        if places.is_empty() {
            return Err(self.no_use(position, &image_chains));
        }
        let binding = self.binding(Some(file), &image_chains, current, places, &written);
        let trial = || {
            let mut entries = self.overlay.kustomizations[position].entries.clone();
            for (entry, name, rename) in on_trial {
                set_trial_tag(&mut entries, entry, name, rename);
            }
            Trial { entries: Some((position, entries)), ..Trial::default() }
        };
        self.tried(binding, trial, &new_names, notes)
    }

    fn check_unmasked(
        &self,
        chain: &ImageChain,
        position: usize,
        own: Option<&ImageEntry>,
        file: &File,
    ) -> Result<(), Problem> {
        let steps = &chain.entries.steps;
        let later = |(at, entry): &&(usize, ImageEntry)| {
            *at > position || (*at == position && (entry.is_override || own.is_some_and(|own| entry.is_after(own))))
        };
        // An override takes the place of the committed entry, even if it sets no tag.
        let hides = |(at, entry): &&(usize, ImageEntry)| {
            entry.sets_version() || chain.rename.is_some() || (entry.is_override && *at == position)
        };
        if let Some(mask) = steps.iter().filter(later).rfind(hides) {
            let cause =
                format!("{} is applied after {}, so a write there would not deploy", self.label(mask), file.path);
            return Err(Code::Masked.problem(cause, "remove that entry, or make it the target"));
        }
        match steps.first() {
            Some((start, _)) if !self.overlay.covers(position, *start) && !self.overlay.covers(*start, position) => {
                let cause =
                    format!("the image comes through {}, which {} does not build on", self.label(&steps[0]), file.path);
                Err(Code::NoEffect.problem(cause, "name that folder in `write-back-target`, or none"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn no_kustomization(&self) -> Problem {
        let cause = format!("{} has no kustomization file in git", self.resolved.label());
        Code::NoEffect.problem(cause, "correct the source's `path`, or choose another `write-back-target`")
    }

    /// Writes `kustomize.images`.
    pub(super) fn in_overrides(&self, settings_file: &SettingsFile, notes: &mut Notes) -> Result<Binding, Problem> {
        let (image_chains, current) = self.image_chains(notes)?;
        let (origin, overrides) = &self.overlay.overrides;
        let list = settings_file
            .list(self.resolved, ["kustomize", "images"], *origin, || overrides.iter().map(Value::text).collect())?;
        let (top, mut places, mut written) = (self.overlay.top(), Vec::new(), Vec::new());
        let (mut on_trial, mut new_names) = (overrides.clone(), Vec::new());
        for chain in &image_chains {
            let (name, spelling, index) = self.override_for(chain, &image_chains)?;
            if index.is_none() && self.is_unused(top, &name) {
                continue;
            }
            on_trial.push(format!("{spelling}:{TRIAL_TAG}"));
            new_names.extend(chain.entries.steps.is_empty().then_some(chain.entries.name.as_str()));
            // With `*` for its tag, an override leaves the tag to the committed entry.
            let gives_tag = |entry: &ImageEntry| {
                entry.is_override && Some(entry.index) == index && !overrides[entry.index].contains(":*")
            };
            written.push(chain.entries.setter().filter(|(_, entry)| gives_tag(entry)).map(|(_, entry)| (top, entry)));
            let setter =
                index.map_or_else(|| Setter::Item(list.path.clone()), |index| Setter::Key(list.path.index(index)));
            let place = list.place(
                &name,
                setter,
                Form::Reference { name: spelling, with_digest: true },
                index.map(|index| &*overrides[index]),
            );
            places.push(Place { label: format!("kustomize.images[{name}]"), ..place });
        }
        if places.is_empty() {
            return Err(self.no_use(top, &image_chains));
        }
        let file = settings_file.file.as_ref().map(|(file, ..)| file);
        let mut binding = self.binding(file, &image_chains, current, places, &written);
        if let Tree::Unread(Unread::Opaque(why)) = self.resolved.tree {
            binding.unchecked = Some(format!("the kustomization is {why}, so an entry of its own may be replaced"));
        }
        self.tried(binding, || Trial { overrides: Some(on_trial), ..Trial::default() }, &new_names, notes)
    }

    /// An override that gives this chain the new tag and changes no other image: the name that it acts on,
    /// its text up to the tag, and the position of the override that it replaces.
    ///
    /// It replaces a committed entry whole, so it repeats that entry's `newName`. It also makes Kustomize
    /// sort the entries and keep one of each name, which can change other images, so each candidate is tried out.
    fn override_for(
        &self,
        chain: &ImageChain,
        image_chains: &[ImageChain],
    ) -> Result<(String, String, Option<usize>), Problem> {
        let (overlay, top) = (self.overlay, self.overlay.top());
        let entering = ImageEntry { name: chain.name_at(top).to_owned(), ..ImageEntry::default() };
        let at_top = chain.entries.steps.iter().rev().filter(|(at, _)| *at == top).map(|(_, entry)| entry);
        let wanted = chain.rename.as_ref().unwrap_or(&chain.entries.name);
        let origin = |chain: &EntryChain| {
            chain.steps.first().map_or_else(|| (top, chain.name.clone()), |(at, entry)| (*at, entry.name.clone()))
        };
        let is_other = |chain: &&EntryChain| image_chains.iter().all(|ours| origin(&ours.entries) != origin(chain));
        // Only the first override changes the order, which matters only to a chain of several entries or with a new name.
        let may_be_reordered = |chain: &EntryChain| {
            overlay.overrides.1.is_empty()
                && (chain.steps.len() > 1 || chain.steps.iter().any(|(_, step)| step.new_name.is_some()))
        };
        let mut broken = None;
        for entry in at_top.chain([&entering]) {
            let index = entry.is_override.then_some(entry.index);
            let spelt_out = index.is_some_and(|index| overlay.overrides.1[index].contains('='));
            let spelling =
                if entry.name == *wanted && !spelt_out { wanted.clone() } else { format!("{}={wanted}", entry.name) };
            let mut trial = overlay.overrides.1.clone();
            trial.push(format!("{spelling}:{TRIAL_TAG}"));
            let entries = overlay.top_entries(&trial);
            let after = |chain: &EntryChain| {
                let (start, name) = origin(chain);
                overlay.follow_through(start, &name, &entries)
            };
            if after(&chain.entries).result() != (wanted, TRIAL_TAG.to_owned()) {
                continue;
            }
            let has_the_name = |chain: &EntryChain| {
                chain.name == entry.name || chain.steps.iter().any(|(_, step)| step.name == entry.name)
            };
            let mut others =
                overlay.chains().iter().filter(|chain| has_the_name(chain) || may_be_reordered(chain)).filter(is_other);
            broken = others.find(|other| after(other).result() != other.result() && overlay.may_act(other));
            // A later step may set that other image anyway.
            if broken.is_none() || are_harmless(overlay, &trial) {
                return Ok((entry.name.clone(), spelling, index));
            }
        }
        let remedy = "use `write-back-method: git` with `write-back-target: kustomization`";
        let own = &overlay.kustomizations[top].entries;
        let is_twice = |name: &&String| own.iter().filter(|entry| entry.name == **name).count() > 1;
        let mut names = broken.iter().flat_map(|chain| &chain.steps).map(|(_, entry)| &entry.name);
        Err(match names.find(is_twice) {
            Some(name) => Code::WouldBreak.problem(
                format!(
                    "an override makes Kustomize drop all but the first entry for `{name}`, which changes that image"
                ),
                format!("list it once, or {remedy}"),
            ),
            None => Code::NoEffect.problem(
                "an override makes Kustomize sort the `images` entries, and that would break their chain of renames",
                remedy,
            ),
        })
    }

    fn label(&self, step: &(usize, ImageEntry)) -> String {
        entry_label(self.resolved, self.overlay, step)
    }

    fn table(&self, chain: &EntryChain) -> Table {
        let row = |step: &(usize, ImageEntry)| {
            let (name, version) = (step.1.new_name.as_ref().map(|name| format!("renamed to {name}")), step.1.version());
            let value =
                [(!version.is_empty()).then_some(version), name].into_iter().flatten().collect::<Vec<_>>().join(", ");
            Row { layer: self.label(step), value, wins: chain.setter() == Some(step) }
        };
        let key_origin = if chain.steps.is_empty() { "no entry is about it yet" } else { "found by the image's name" };
        Table { key: format!("images: {}", chain.name), key_origin, rows: chain.steps.iter().map(row).collect() }
    }
}
