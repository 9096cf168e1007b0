//! When a Helm source's own layers leave something open about an image, so that its charts are read too.

use super::helm_names::name_keys_beside;
use super::helm_version::VersionReader;
use super::keys::{Mentions, VersionKey, WantedImage};
use super::value_index::LoneTags;
use crate::source::{Body, Halt, Rank, ResolvedSource, Stack, Unread, View};
use crate::yaml::KeyPath;

enum Need {
    Nothing,
    /// The charts' defaults for these keys.
    Keys(Vec<KeyPath>),
    /// The keys themselves, which any subchart may have.
    Everything,
    /// There may be more keys or a better message, but the own layers give an answer if a chart fails.
    IfPossible,
}

pub(super) struct ChartReader<'a> {
    pub wanted_image: &'a WantedImage<'a>,
    pub resolved: &'a ResolvedSource<'a>,
    /// The layers that are known without a chart, and where they name the image.
    pub stack: &'a Stack,
    pub mentions: &'a Mentions,
    pub lone_tags: &'a LoneTags,
}

impl ChartReader<'_> {
    /// The layers with those of the charts, if these decide something.
    pub(super) fn read(&self, view: &View<'_>) -> Result<Option<Stack>, Halt> {
        match self.need() {
            Need::Nothing => Ok(None),
            Need::Keys(keys) => {
                let stack = Stack::with_charts(view, self.resolved, Some(&keys))?;
                for layer in stack.layers.iter().filter(|layer| layer.rank.is_defaults()) {
                    if let Body::Unread(Unread::Failed(problem)) = &layer.body
                        && keys.iter().any(|key| layer.own_key(key).is_some())
                    {
                        return Err(problem.clone().into());
                    }
                }
                Ok(Some(stack))
            }
            Need::Everything => Stack::with_charts(view, self.resolved, None).map(Some),
            Need::IfPossible => match Stack::with_charts(view, self.resolved, None) {
                Ok(stack) if stack.read_failure().is_none() => Ok(Some(stack)),
                Ok(_) | Err(Halt::Failed(_)) => Ok(None),
                Err(needs) => Err(needs),
            },
        }
    }

    fn need(&self) -> Need {
        let annotated = self.wanted_image.annotated_key();
        let keys: Vec<_> = match &annotated {
            Some(key) => vec![key],
            None => self.mentions.version_keys.iter().collect(),
        };
        if keys.is_empty() {
            return Need::Everything;
        }
        if keys.iter().any(|key| self.is_open(key, annotated.is_some())) {
            return Need::Keys(keys.iter().map(|key| key.key().clone()).collect());
        }
        // A first write may have gone to several keys, of which the own layers name the image at only some.
        let is_another = |lone: &KeyPath| keys.iter().all(|key| key.key() != lone);
        let may_have_more_keys = annotated.is_none()
            && self.lone_tags.with_text(self.stack, keys[0].text(self.stack)).iter().any(is_another);
        if may_have_more_keys || keys.iter().any(|key| key.text(self.stack).is_empty()) {
            return Need::IfPossible;
        }
        Need::Nothing
    }

    /// Whether a chart could change what is written at this key, or whether anything is.
    fn is_open(&self, version_key: &VersionKey, is_annotated: bool) -> bool {
        let Self { wanted_image, stack, resolved, .. } = *self;
        let (key, live) = (version_key.key(), wanted_image.live);
        let Ok(version) = VersionReader { wanted_image, stack }.read(version_key, &mut Vec::new()) else {
            return false;
        };
        let stronger = stack.above(stack.winner(key).map(|(position, _)| position));
        let may_be_masked = resolved.source.is_from_chart_repository()
            && stronger
                .iter()
                .any(|layer| layer.rank == Rank::File { through_ref: false } && matches!(layer.body, Body::Unread(_)));
        let may_be_pinned = version.digest.is_none() && live.iter().any(|live| live.digest.is_some());
        let lacks_version = version.is_empty() && (live.is_empty() || !is_annotated);
        let may_be_anothers = is_annotated
            && matches!(version_key, VersionKey::Tag(_))
            && wanted_image.rule.helm.name.is_none()
            && (version.is_empty() || !wanted_image.runs_tag_of(&version))
            && name_keys_beside(key).all(|name_key| stack.text(&name_key).is_none())
            && wanted_image.other_images().next().is_some();
        may_be_masked || may_be_pinned || lacks_version || may_be_anothers
    }
}
