//! The images whose tag a Helm source's own values set. The name may come from the chart's defaults.

use std::collections::BTreeSet;

use super::helm_names::{name_at, name_keys_beside};
use super::keys::{VersionKey, WantedImage};
use super::set_tags::{is_set_by_user, keys_below, set_keys};
use super::sources::LoadedSource;
use super::standing::{Listing, Standing};
use crate::model::{Code, ImageName, Problem, split_reference};
use crate::rules::{ImageRule, Rule, WriteBackTarget};
use crate::source::{Halt, Overlay, Rank, Stack, View, chart_values};
use crate::yaml::{KeyPath, Node};

pub(super) struct HelmImages<'a> {
    pub view: &'a View<'a>,
    pub source: &'a LoadedSource<'a>,
    /// The wildcard's.
    pub rule: &'a Rule,
    /// The keys that other rules name.
    pub taken: &'a [&'a KeyPath],
}

pub(super) fn is_about_an_image(key: &VersionKey) -> bool {
    key.key().to_string().to_lowercase().contains("image")
}

/// The images that the values of a kustomization's `helmCharts` give with name and tag.
pub(super) fn in_chart_values(overlay: &Overlay) -> Result<Listing, Problem> {
    let mut listing = Listing::new();
    for of_chart in chart_values(overlay)? {
        let roots: Vec<_> = of_chart.iter().filter_map(|values| Some((&values.file.path, values.root()?))).collect();
        for &(path, root) in &roots {
            for key in keys_below(root).iter().filter(|key| is_about_an_image(key)) {
                let Some(image) = image_at(root, key) else { continue };
                let standing = if roots.iter().filter(|(_, root)| root.at(key.key()).is_some()).count() == 1 {
                    Standing::InGit(path.clone(), WriteBackTarget::HelmValues(Some(format!("/{path}"))))
                } else {
                    let cause = format!("`{}` is in several of the values of one of `helmCharts`", key.key());
                    Standing::Unclear(Code::UnclearKey.problem(cause, "keep it in one"))
                };
                listing.push((image, standing));
            }
        }
    }
    Ok(listing)
}

fn image_at(root: Node<'_>, key: &VersionKey) -> Option<ImageName> {
    let text = |key: &KeyPath| root.at(key)?.text();
    let name = match key {
        VersionKey::Whole(own) => split_reference(text(own)?).0,
        VersionKey::Tag(tag) => name_keys_beside(tag).find_map(|key| text(&key))?,
    };
    match key.key().sibling("registry").as_ref().and_then(text) {
        Some(host) => format!("{host}/{name}").parse().ok(),
        // The chart's defaults may put a registry before any other.
        None => name.parse().ok().filter(ImageName::has_registry),
    }
}

impl HelmImages<'_> {
    pub(super) fn list(&self, own: &Stack) -> Result<Listing, Halt> {
        let (mut open, mut found) = (set_keys(own), Listing::new());
        // A `version` elsewhere may be anything's.
        open.retain(|key| key.key().last_key() != Some("version") || is_about_an_image(key));
        open.retain(|key| !self.taken.contains(&key.key()));
        self.add_live(own, &mut open, &mut found);
        self.add_named(own, &mut open, &mut found, false);
        if open.is_empty() {
            return Ok(found);
        }
        let mut with_charts = None;
        if !own.has_charts() && self.source.unchecked.is_none() {
            let keys: Vec<_> = open.iter().map(|key| key.key().clone()).collect();
            with_charts = Some(Stack::with_charts(self.view, &self.source.resolved, Some(&keys))?);
        }
        let stack = with_charts.as_ref().unwrap_or(own);
        if let Some(problem) = stack.read_failure() {
            return Err(problem.clone().into());
        }
        self.add_live(stack, &mut open, &mut found);
        self.add_named(stack, &mut open, &mut found, true);
        for key in open.iter().filter(|key| name_keys_beside(key.key()).all(|name| stack.text(&name).is_none())) {
            self.add_by_tag(stack, key, &mut found);
        }
        Ok(found)
    }

    /// What runs tells the whole name, where the values give only a part.
    fn add_live(&self, stack: &Stack, open: &mut BTreeSet<VersionKey>, found: &mut Listing) {
        for image in self.view.app.live_images().filter_map(|(name, _)| name.parse().ok()) {
            self.add(stack, image, open, found);
        }
    }

    /// Until the chart is read, a name with no registry could still get one from there.
    fn add_named(&self, stack: &Stack, open: &mut BTreeSet<VersionKey>, found: &mut Listing, is_complete: bool) {
        for key in open.clone() {
            let name_keys: Vec<_> = match &key {
                VersionKey::Whole(own) => vec![own.clone()],
                VersionKey::Tag(tag) => name_keys_beside(tag).collect(),
            };
            for image in name_keys.iter().filter_map(|name_key| name_at(stack, name_key)?.parse::<ImageName>().ok()) {
                let is_whole = is_complete || matches!(key, VersionKey::Whole(_));
                if open.contains(&key) && (image.has_registry() || (is_whole && is_about_an_image(&key))) {
                    self.add(stack, image, open, found);
                }
            }
        }
    }

    fn add(&self, stack: &Stack, image: ImageName, open: &mut BTreeSet<VersionKey>, found: &mut Listing) {
        let (app, live) = (self.view.app, self.view.app.live(&image));
        let mentions =
            WantedImage { app, rule: ImageRule::new(&image, self.rule), live: &live, entries: &[] }.mentions(stack);
        let keys: Vec<_> = mentions.version_keys.iter().filter(|key| is_set_by_user(stack, key)).collect();
        for key in &keys {
            open.remove(key);
        }
        if let Some(first) = keys.first()
            && !keys.iter().any(|key| self.taken.contains(&key.key()))
            && !found.iter().any(|(known, _)| *known == image)
        {
            found.push((image, self.standing(stack, first.key())));
        }
    }

    /// No layer that was read has a name for the key. An image that runs with its tag may be the one.
    fn add_by_tag(&self, stack: &Stack, key: &VersionKey, found: &mut Listing) {
        let running = self.view.app.live_images().filter(|(_, runs)| *runs == key.text(stack));
        let mut images: Vec<ImageName> = running.filter_map(|(name, _)| name.parse().ok()).collect();
        images.retain(|image| !found.iter().any(|(known, _)| known == image));
        let standing = if images.len() == 1 && *key.key() == KeyPath::of(["image", "tag"]) {
            self.standing(stack, key.key())
        } else {
            let cause =
                format!("it runs with the tag of `{}`, but no layer that was read names the image there", key.key());
            Standing::Unclear(
                Code::UnclearKey.problem(cause, "give it an entry with its name, and `<alias>.helm.image-tag`"),
            )
        };
        found.extend(images.into_iter().map(|image| (image, standing.clone())));
    }

    fn standing(&self, stack: &Stack, key: &KeyPath) -> Standing {
        let resolved = &self.source.resolved;
        let Some((position, _)) = stack.winner(key) else { return Standing::InSpec };
        let layer = &stack.layers[position];
        match (layer.rank, &layer.file) {
            (Rank::Values(origin) | Rank::ValuesObject(origin) | Rank::Parameter(origin, _), _) => {
                Standing::of_setting(resolved, origin)
            }
            (_, None) => Standing::InSpec,
            (rank, Some(file)) => Standing::InGit(
                file.path.clone(),
                match rank {
                    Rank::Defaults => WriteBackTarget::HelmValues(Some("values.yaml".into())),
                    // It means a values file there, and the sources have been read for it already.
                    _ if resolved.source.is_from_chart_repository() => WriteBackTarget::Inferred,
                    _ => WriteBackTarget::HelmValues(None),
                },
            ),
        }
    }
}
