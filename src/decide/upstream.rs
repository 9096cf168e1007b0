//! Which version of an image or a chart an upstream runs well.

use crate::model::{Application, Code, ImageName, Name, Problem, Tag, Version, split_reference};
use crate::rules::{RuleEntry, TrackedApp};
use crate::source::{Fetched, Halt, Pin, SnapshotAddress, View, locked_version, pins};

pub struct UpstreamReader<'a> {
    pub upstream: &'a TrackedApp,
    /// Of the rule that promotes.
    pub entry: &'a RuleEntry,
    pub argocd_namespace: &'a str,
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
}

impl UpstreamReader<'_> {
    /// A problem with the code `upstream-not-ready` is no error.
    pub fn version(&self) -> Result<Version, Halt> {
        let app = self.upstream.app.as_ref().map_err(|_| self.not_ready("has a malformed spec"))?;
        if let Some(trouble) = app.sync.trouble() {
            let mut problem = self.not_ready(&trouble);
            if app.status.is_none() && app.in_file.is_some() {
                problem.remedy =
                    "give `--file` its manifest with the status, as `kubectl get -o yaml` prints it".into();
            }
            return Err(problem.into());
        }
        for name in self.names() {
            let found = match name {
                Name::Image(image) => self.image(app, image)?,
                Name::Chart(chart) => self.chart(app, chart)?,
            };
            if let Some(version) = found {
                return Ok(version);
            }
        }
        let cause = format!(
            "the upstream {} is not seen to run the {} {}",
            self.upstream.id, self.entry.kind, self.entry.spelled
        );
        Err(Code::UpstreamNotReady
            .problem(cause, "if it has another name there, list it there under the same alias")
            .into())
    }

    fn not_ready(&self, trouble: &str) -> Problem {
        Code::UpstreamNotReady
            .problem(format!("the upstream {} {trouble}", self.upstream.id), "nothing is promoted until it runs well")
    }

    /// The rule's own, and then the one that has its alias in the upstream.
    fn names(&self) -> impl Iterator<Item = &Name> {
        let has_alias = |entry: &&RuleEntry| {
            let is_matched = self.entry.rule.as_ref().is_ok_and(|rule| rule.is_matched);
            !is_matched && entry.alias.is_some() && (entry.kind, &entry.alias) == (self.entry.kind, &self.entry.alias)
        };
        let entries = std::iter::once(self.entry).chain(self.upstream.entries().iter().find(has_alias));
        entries.filter_map(|entry| entry.rule.as_ref().ok()?.one_name())
    }

    /// The Pod of a finished Job keeps an old tag live, so of several the one that was last synced counts.
    fn image(&self, app: &Application, image: &ImageName) -> Result<Option<Version>, Problem> {
        let live = distinct(app.live(image));
        if live.len() <= 1 {
            return Ok(live.into_iter().next());
        }
        let synced = app
            .sync
            .synced_images
            .iter()
            .map(|reference| split_reference(reference))
            .filter(|(name, _)| image.is(name));
        match &distinct(synced.map(|(_, rest)| rest.parse().unwrap_or_default()).collect())[..] {
            [only] if live.contains(only) => Ok(Some(only.clone())),
            _ => Err(self.several(image.as_str(), &live)),
        }
    }

    fn several(&self, name: &str, versions: &[Version]) -> Problem {
        let shown: Vec<_> = versions.iter().map(ToString::to_string).collect();
        self.not_ready(&format!("runs {name} as {}", shown.join(" and as ")))
    }

    /// Git is read only if no source is that chart itself.
    fn chart(&self, app: &Application, name: &str) -> Result<Option<Version>, Halt> {
        let synced =
            at_synced_commits(app).ok_or_else(|| self.not_ready("has a status that names no synced revision"))?;
        let instance_name = app.instance_name(self.argocd_namespace);
        let view =
            View { app: &synced, instance_name: &instance_name, git: None, supply: self.supply, other_branch: None };
        for is_in_spec in [true, false] {
            let mut found = Vec::new();
            for index in
                (0..app.sources.len()).filter(|&index| app.sources[index].is_from_chart_repository() == is_in_spec)
            {
                found.extend(pins(&view, index)?.into_iter().filter(|pin| !pin.is_in_git()));
            }
            let has_own = found.iter().any(|pin| pin.key() == name);
            found.retain(|pin| if has_own { pin.key() == name } else { pin.name == name });
            let versions = distinct(found.iter().map(|pin| self.synced_version(app, pin)).collect::<Result<_, _>>()?);
            match &versions[..] {
                [] => {}
                [only] => return Ok(Some(only.clone())),
                _ => return Err(self.several(name, &versions).into()),
            }
        }
        Ok(None)
    }

    /// The revision of a `chart` source is its version. That of an `oci://` source is a digest.
    fn synced_version(&self, app: &Application, pin: &Pin) -> Result<Version, Problem> {
        let text = match app.settled_revision(pin.source) {
            Some(version) if pin.file().is_none() && pin.address.name.is_some() => Some(version.to_owned()),
            _ => locked_version(pin)?,
        };
        let tag = text.as_deref().and_then(Tag::of_chart);
        let is_unknown =
            || self.not_ready(&format!("pins {} to a range, and nothing says which version it took", pin.key()));
        Ok(Version::new(tag.ok_or_else(is_unknown)?, None))
    }
}

/// In Kubernetes, no tag means `latest`.
fn distinct(mut versions: Vec<Version>) -> Vec<Version> {
    for version in versions.iter_mut().filter(|version| version.is_empty()) {
        version.tag = "latest".parse().ok();
    }
    versions.sort_by(|one, other| (&one.tag, &one.digest).cmp(&(&other.tag, &other.digest)));
    versions.dedup();
    versions
}

fn at_synced_commits(app: &Application) -> Option<Application> {
    let mut sources = Vec::new();
    for (index, source) in app.sources.iter().enumerate() {
        let (mut json, revision) = (source.value(), app.settled_revision(index)?);
        if !source.is_from_chart_repository() {
            json.as_object_mut()?.insert("targetRevision".into(), revision.into());
        }
        sources.push(json);
    }
    app.with_sources(&sources).ok()
}
