//! An image's site in a Kustomize source: an entry of a kustomization, or of `kustomize.images`.

use super::binding::{Binding, Effect, Form, Place, Setter, agreed, read_version};
use super::keys::WantedImage;
use super::settings_file::SettingsFile;
use super::trace::{Notes, Row, Table};
use crate::model::{Code, Problem, Version};
use crate::rules::Rule;
use crate::source::{File, Flow, ImageEntry, Overlay, ResolvedSource, Tree, Unread};
use crate::yaml::{KeyPath, Value};

/// Stands for the new tag when a write is tried out.
const TRIAL_TAG: &str = "tagwright-trial";

/// Whether some entry is about this image, by either of its names.
pub(super) fn names(overlay: &Overlay, rule: &Rule) -> bool {
    let about = |name: &String| rule.image.is(name) || rule.kustomize_name.as_ref() == Some(name);
    overlay.flows().iter().any(|flow| about(&flow.name) || flow.steps.iter().any(|(_, entry)| about(&entry.name)))
}

pub(super) struct Kustomize<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    pub overlay: &'a Overlay,
}

/// A flow that is to end in the image, and the name that it must be given to do so.
struct Route {
    flow: Flow,
    rename: Option<String>,
}

impl Route {
    /// The name with which it enters the kustomization at `position`.
    fn name_at(&self, position: usize) -> &str {
        self.flow.steps.iter().find(|(at, _)| *at >= position).map_or(&self.flow.name, |(_, entry)| &entry.name)
    }
}

impl Kustomize<'_> {
    fn routes(&self, notes: &mut Notes) -> Result<(Vec<Route>, Version), Problem> {
        let (app, rule) = (self.wanted_image.app, self.wanted_image.rule);
        let all = self.overlay.flows();
        let matching = |test: &dyn Fn(&Flow) -> bool| {
            Some(all.iter().filter(|flow| test(flow)).cloned().collect::<Vec<_>>()).filter(|flows| !flows.is_empty())
        };
        let passes = |flow: &Flow, test: &dyn Fn(&str) -> bool| flow.steps.iter().any(|(_, entry)| test(&entry.name));
        let fresh = |name: &str| vec![Flow { steps: Vec::new(), name: name.to_owned() }];
        let ending_in_image = || matching(&|flow| rule.image.is(&flow.name));
        let flows = match &rule.kustomize_name {
            Some(given) => matching(&|flow| passes(flow, &|name| name == given))
                .or_else(|| ending_in_image().filter(|_| app.live_images().all(|(name, _)| name != given)))
                .unwrap_or_else(|| fresh(given)),
            None => ending_in_image()
                .or_else(|| matching(&|flow| passes(flow, &|name| rule.image.is(name))))
                .unwrap_or_else(|| {
                    let live = app.live_images().map(|(name, _)| name).find(|name| rule.image.is(name));
                    fresh(live.unwrap_or(rule.image.as_str()))
                }),
        };
        if let Some(trace) = &mut notes.trace {
            trace.tables = flows.iter().map(|flow| self.table(flow)).collect();
        }
        let (mut routes, mut versions) = (Vec::new(), Vec::new());
        for flow in flows {
            let label = flow.setter().map_or_else(|| format!("the entry `{}`", flow.name), |step| self.label(step));
            versions.push((label.clone(), read_version(&flow.result().1, &label)?));
            let rename = match rule.kustomize_name {
                _ if rule.image.is(&flow.name) => None,
                Some(_) => Some(rule.image.to_string()),
                // A mirror of the same image keeps its name.
                None if rule.image.ends_like(&flow.name) => None,
                None => {
                    let cause = format!("Kustomize replaces {} with {}, which is another image", rule.image, flow.name);
                    return Err(Code::UnclearKey.problem(cause, format!("list {} in `image-list` instead", flow.name)));
                }
            };
            routes.push(Route { flow, rename });
        }
        let remedy = format!("make them agree, or name one with `{}`", rule.annotation("kustomize.image-name"));
        Ok((routes, agreed(versions, remedy)?))
    }

    fn binding(&self, file: Option<&File>, routes: &[Route], current: Version, places: Vec<Place>) -> Binding {
        let renames = routes.iter().any(|route| route.rename.is_some());
        let mut setters = routes.iter().filter_map(|route| route.flow.setter()).filter(|(_, entry)| !entry.is_override);
        let hold = setters.find_map(|(position, entry)| {
            let (file, document) = self.overlay.kustomizations[*position].file.as_ref()?;
            let key = |field| KeyPath::of(["images"]).index(entry.index).key(field);
            ["newTag", "digest"].into_iter().find_map(|field| super::hold::at(document, 0, &key(field), &file.path))
        });
        Binding { renames, hold, ..Binding::new(file.map(|file| file.checkout.clone()), current, places) }
    }

    /// Writes the kustomization at `position`.
    pub(super) fn in_kustomization(&self, position: usize, notes: &mut Notes) -> Result<Binding, Problem> {
        let Some((file, document)) = &self.overlay.kustomizations[position].file else {
            return Err(self.no_kustomization());
        };
        let (routes, current) = self.routes(notes)?;
        let (list, mut places) = (KeyPath::of(["images"]), Vec::new());
        for route in &routes {
            let steps = &route.flow.steps;
            let own =
                || steps.iter().filter(|(at, entry)| *at == position && !entry.is_override).map(|(_, entry)| entry);
            let entry = own().rfind(|entry| entry.sets_version()).or_else(|| own().next_back());
            self.check_unmasked(route, position, entry, file)?;
            let name = entry.map_or_else(|| route.name_at(position), |entry| &entry.name);
            let place = |field: &'static str, form, now: Option<&String>| {
                let key = entry.map(|entry| list.index(entry.index).key(field));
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
            places.extend((!with_digest || digest.is_some()).then(|| place("digest", Form::Digest(None), digest)));
            places.extend(
                route
                    .rename
                    .clone()
                    .map(|new| place("newName", Form::Name(new), entry.and_then(|entry| entry.new_name.as_ref()))),
            );
        }
        Ok(self.binding(Some(file), &routes, current, places))
    }

    fn check_unmasked(
        &self,
        route: &Route,
        position: usize,
        own: Option<&ImageEntry>,
        file: &File,
    ) -> Result<(), Problem> {
        let steps = &route.flow.steps;
        let later = |(at, entry): &&(usize, ImageEntry)| {
            *at > position || (*at == position && (entry.is_override || own.is_some_and(|own| entry.index > own.index)))
        };
        // An override takes the place of the committed entry, even if it sets no tag.
        let hides = |(at, entry): &&(usize, ImageEntry)| {
            entry.sets_version() || route.rename.is_some() || (entry.is_override && *at == position)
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
        let (routes, current) = self.routes(notes)?;
        let (origin, overrides) = &self.overlay.overrides;
        let list = settings_file.list(
            self.resolved,
            ["kustomize", "images"],
            *origin,
            overrides.iter().map(Value::text).collect(),
        )?;
        let mut places = Vec::new();
        for route in &routes {
            let (name, spelling, index) = self.override_for(route, &routes)?;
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
        let mut binding = self.binding(settings_file.file.as_ref().map(|(file, ..)| file), &routes, current, places);
        if let Tree::Unread(Unread::Opaque(why)) = self.resolved.tree {
            binding.unchecked = Some(format!("the kustomization is {why}, so an entry of its own may be replaced"));
        }
        Ok(binding)
    }

    /// An override that gives this route the new tag and changes no other image: the name that it acts on,
    /// its text up to the tag, and the position of the override that it replaces.
    ///
    /// It replaces a committed entry whole, so it repeats that entry's `newName`. It also makes Kustomize
    /// sort the entries, which can break a chain of renames, so each candidate is tried out.
    fn override_for(&self, route: &Route, routes: &[Route]) -> Result<(String, String, Option<usize>), Problem> {
        let (overlay, top) = (self.overlay, self.overlay.top());
        let entering = ImageEntry { name: route.name_at(top).to_owned(), ..ImageEntry::default() };
        let at_top = route.flow.steps.iter().rev().filter(|(at, _)| *at == top).map(|(_, entry)| entry);
        let wanted = route.rename.as_ref().unwrap_or(&route.flow.name);
        let origin = |flow: &Flow| {
            flow.steps.first().map_or_else(|| (top, flow.name.clone()), |(at, entry)| (*at, entry.name.clone()))
        };
        let others: Vec<_> = overlay
            .flows()
            .into_iter()
            .filter(|flow| routes.iter().all(|ours| origin(&ours.flow) != origin(flow)))
            .collect();
        for entry in at_top.chain([&entering]) {
            let index = entry.is_override.then_some(entry.index);
            let spelt_out = index.is_some_and(|index| overlay.overrides.1[index].contains('='));
            let spelling =
                if entry.name == *wanted && !spelt_out { wanted.clone() } else { format!("{}={wanted}", entry.name) };
            let mut trial = overlay.overrides.1.clone();
            trial.push(format!("{spelling}:{TRIAL_TAG}"));
            let after = |flow: &Flow| {
                let (start, name) = origin(flow);
                overlay.follow(start, &name, &trial)
            };
            if after(&route.flow).result() == (wanted, TRIAL_TAG.to_owned())
                && others.iter().all(|flow| after(flow).result() == flow.result())
            {
                return Ok((entry.name.clone(), spelling, index));
            }
        }
        Err(Code::NoEffect.problem(
            "an override makes Kustomize sort the `images` entries, and that would break their chain of renames",
            "use `write-back-method: git` with `write-back-target: kustomization`",
        ))
    }

    fn label(&self, (position, entry): &(usize, ImageEntry)) -> String {
        let settings_file = match &self.overlay.kustomizations[*position].file {
            Some((file, _)) if !entry.is_override => file.path.to_string(),
            _ => format!("`kustomize.images` of {}", self.resolved.origin_label(self.overlay.overrides.0)),
        };
        format!("the entry `{}` in {settings_file}", entry.name)
    }

    fn table(&self, flow: &Flow) -> Table {
        let row = |step: &(usize, ImageEntry)| {
            let (name, version) = (step.1.new_name.as_ref().map(|name| format!("renamed to {name}")), step.1.version());
            let value =
                [(!version.is_empty()).then_some(version), name].into_iter().flatten().collect::<Vec<_>>().join(", ");
            Row { layer: self.label(step), value, wins: flow.setter() == Some(step) }
        };
        let provenance = if flow.steps.is_empty() { "no entry is about it yet" } else { "found by the image's name" };
        Table { key: format!("images: {}", flow.name), provenance, rows: flow.steps.iter().map(row).collect() }
    }
}
