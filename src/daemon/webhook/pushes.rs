//! The images that webhooks have named. Repeats merge, and too many become "all", so it is bounded.

use std::collections::BTreeSet;

use crate::model::ImageName;
use crate::registry;

/// With names of up to 500 bytes, this fits into an annotation.
const MAX_IMAGES: usize = 400;
const MAX_NAME: usize = 500;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(in crate::daemon) struct Pushes {
    /// Repository and registry, in lower case.
    images: BTreeSet<(String, String)>,
    all: bool,
}

/// The account and the region in any host of ECR: the usual, FIPS or dual-stack one, in any partition.
fn ecr_registry(host: &str) -> Option<(&str, &str)> {
    let (account, rest) = host.split_once('.')?;
    let forms = ["dkr.ecr.", "dkr.ecr-fips.", "dkr-ecr.", "dkr-ecr-fips."];
    let (region, _domain) = forms.iter().find_map(|form| rest.strip_prefix(form))?.split_once('.')?;
    Some((account, region))
}

/// An event of ECR names no host, so the one that is made for it stands for all of that registry's.
fn is_same_registry(pushed: &str, host: &str) -> bool {
    pushed == host || ecr_registry(pushed).is_some_and(|registry| ecr_registry(host) == Some(registry))
}

impl Pushes {
    pub(in crate::daemon) fn is_empty(&self) -> bool {
        self.images.is_empty() && !self.all
    }

    pub(in crate::daemon) fn merge(&mut self, mut other: Self) {
        self.images.append(&mut other.images);
        self.all |= other.all || self.images.len() > MAX_IMAGES;
        if self.all {
            self.images.clear();
        }
    }

    /// An image matches by its own registry, or by the host that serves it. One with no registry matches any.
    pub(in crate::daemon) fn concern(&self, image: &ImageName, registries: &registry::Config) -> bool {
        let in_repository = |path: &str| {
            let registries_named =
                self.images.range((path.to_owned(), String::new())..).take_while(|(repository, _)| repository == path);
            registries_named.into_iter().any(|(_, host)| {
                is_same_registry(host, image.registry())
                    || !image.has_registry()
                    || registries.api_host(image).is_some_and(|api| is_same_registry(host, &api))
            })
        };
        self.all || in_repository(image.repository()) || in_repository(image.path())
    }

    pub(in crate::daemon) fn to_text(&self) -> String {
        if self.all {
            "*".into()
        } else {
            self.images
                .iter()
                .map(|(repository, registry)| format!("{registry}/{repository}"))
                .collect::<Vec<_>>()
                .join(" ")
        }
    }

    pub(in crate::daemon) fn from_text(text: &str) -> Self {
        let names = text
            .split(' ')
            .filter_map(|name| name.split_once('/'))
            .map(|(registry, repository)| (registry.to_owned(), repository.to_owned()));
        Self { all: text == "*", ..names.collect() }
    }
}

/// From pairs of registry and repository. What cannot be an image's name is dropped.
impl FromIterator<(String, String)> for Pushes {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        let plausible = |(registry, repository): &(String, String)| {
            registry.len() + repository.len() < MAX_NAME
                && !registry.contains('/')
                && registry.chars().chain(repository.chars()).all(|character| character.is_ascii_graphic())
        };
        let images = pairs
            .into_iter()
            .filter(plausible)
            .map(|(registry, repository)| (repository.to_ascii_lowercase(), registry.to_ascii_lowercase()))
            .collect();
        let mut pushes = Self::default();
        pushes.merge(Self { images, all: false });
        pushes
    }
}
