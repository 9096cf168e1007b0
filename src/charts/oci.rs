//! A chart in a registry: from a pin to a tag, and from a tag to the layer that is its archive.

use super::feed::app_version;
use super::miss::Miss;
use super::version::{as_range, pick};
use crate::model::{ChartArchive, Digest, Problem, ProblemKind, RawJson, Release, Tag};
use crate::registry::Artifacts;
use crate::select::SemVer;

/// The second is that of Helm before 3.7.
const CHART_LAYERS: [&str; 2] = ["application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"];

/// Who resolves a pin, which decides what it may mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Resolver {
    /// For a source. Its ranges admit tags with a `v`.
    ArgoCd,
    /// For a dependency. Its ranges pass over them.
    Helm,
}

/// The registry's remedies are about images, so only the cause is kept.
pub(super) fn miss(problem: &Problem) -> Miss {
    let cause = &problem.cause;
    match problem.kind {
        ProblemKind::Denied => Miss::denied(cause),
        ProblemKind::Unreachable => Miss::no_route(cause),
        ProblemKind::Invalid => Miss::opaque(cause, "check the chart's URL, and the registry's CA"),
        ProblemKind::Unavailable => Miss::unavailable(cause),
    }
}

/// Whether a pin always means the same archive.
pub(super) fn is_fixed(pin: &str) -> bool {
    SemVer::is_exact(&pin.replace('_', "+")) || pin.parse::<Digest>().is_ok()
}

/// Whether the list of tags is needed to know what a pin means.
pub(super) fn is_range(pin: &str) -> bool {
    !is_fixed(pin) && as_range(pin).is_some()
}

/// The version that a range means, with `+` where its tag has `_`.
pub(super) fn resolve<'a>(pin: &str, tags: impl Iterator<Item = &'a Tag>, resolver: Resolver) -> Option<String> {
    let versions = tags.map(|tag| tag.as_str().replace('_', "+"));
    let counts =
        |version: &String| resolver == Resolver::ArgoCd || (SemVer::is_exact(version) && !version.starts_with('v'));
    pick(pin, &versions.filter(counts).collect::<Vec<_>>(), String::as_str).cloned()
}

/// What the manifest and the configuration say of a version. `None` if no chart is there.
pub(super) async fn release(registry: &Artifacts, version: &Tag) -> Result<Option<Release>, Miss> {
    let artifact = registry.artifact(&version.as_str().replace('+', "_")).await.map_err(|problem| miss(&problem))?;
    let Some(artifact) = artifact else { return Ok(None) };
    let is_a_chart = artifact.layers.iter().any(|layer| CHART_LAYERS.contains(&&*layer.media_type));
    let (true, Some(config)) = (is_a_chart, artifact.config) else { return Ok(None) };
    let config = registry.blob(&config).await.map_err(|problem| miss(&problem))?;
    let config = RawJson::new(&config);
    Ok(Some(Release {
        created: artifact.created,
        app_version: config.get("appVersion").text().as_deref().and_then(app_version),
        is_deprecated: config.get("deprecated").is_true(),
        ..Release::default()
    }))
}

/// The digest of the archive of a version, a tag or a manifest's digest.
pub(super) async fn chart_layer(registry: &Artifacts, version: &str) -> Result<Digest, Miss> {
    let reference = version.replace('+', "_");
    if reference.parse::<Tag>().is_err() && reference.parse::<Digest>().is_err() {
        return Err(Miss::no_such_version());
    }
    let artifact = registry.artifact(&reference).await.map_err(|problem| miss(&problem))?;
    let layers = artifact.ok_or_else(Miss::no_such_version)?.layers;
    let layer = CHART_LAYERS.iter().find_map(|kind| layers.iter().find(|layer| layer.media_type == *kind));
    let layer = layer.ok_or_else(|| Miss::opaque("that tag is not a Helm chart", "publish it with `helm push`"))?;
    if layer.size > ChartArchive::MAX_BYTES as u64 {
        return Err(Miss::bad_archive(format!("is larger than {} MiB", ChartArchive::MAX_BYTES >> 20)));
    }
    layer.digest.parse().map_err(|_| Miss::unavailable("its manifest gives the archive no valid digest"))
}

#[cfg(test)]
#[test]
fn a_range_goes_over_the_tags() {
    let tags = ["1.2.0_b.3", "v1.3.0", "latest", "2.0.0"].map(|tag| tag.parse::<Tag>().unwrap());
    assert_eq!(resolve("1.x", tags.iter(), Resolver::ArgoCd).as_deref(), Some("v1.3.0"));
    assert_eq!(resolve("1.x", tags.iter(), Resolver::Helm).as_deref(), Some("1.2.0+b.3"));
    assert_eq!(["1.x", "1.2", "1.2.0_b.3", "latest"].map(is_range), [true, true, false, false]);
    assert_eq!(["1.2.0_b.3", "v1.3.0", "latest"].map(is_fixed), [true, true, false]);
}
