//! Every deliberate difference from Argo CD Image Updater, and whom each concerns. `docs/migrating.md` has this table.

use serde::Serialize;

use crate::model::{Application, CredentialSource, Kind, SecretName, SourceType};
use crate::rules::{ImageRule, Review, RuleEntry, TrackedApp, WriteBackTarget};
use crate::select::Strategy;

/// One image of one Application.
struct Subject<'a> {
    app: &'a Application,
    listed: &'a RuleEntry,
    rule: ImageRule<'a>,
    argocd_namespace: &'a str,
}

enum Concerns {
    Everyone,
    /// The process, whatever its Applications.
    Operators,
    Images(fn(&Subject<'_>) -> bool),
    /// Images whose rule is refused.
    Mistakes,
}

struct Difference {
    name: &'static str,
    here: &'static str,
    there: &'static str,
    concerns: Concerns,
}

impl Subject<'_> {
    fn could_be(&self, kind: SourceType) -> bool {
        self.app
            .sources
            .iter()
            .any(|source| source.renders() && source.declared_type().is_none_or(|declared| declared == kind))
    }

    fn has_a_chart_repository(&self) -> bool {
        self.app.sources.iter().any(crate::model::Source::is_from_chart_repository)
    }

    fn is_anothers(&self, secret: &SecretName) -> bool {
        ![self.argocd_namespace, &secret.namespace].contains(&&*self.app.id.namespace)
    }

    fn git_secret(&self) -> Option<&SecretName> {
        self.rule.git()?.secret.as_ref()
    }
}

const fn difference(name: &'static str, here: &'static str, there: &'static str, concerns: Concerns) -> Difference {
    Difference { name, here, there, concerns }
}

use Concerns::{Everyone, Images, Mistakes, Operators};

#[rustfmt::skip]
const DIFFERENCES: &[Difference] = &[
    difference("current-tag", "The current tag is read from git or the spec", "It is the first live one", Everyone),
    difference("no-effect", "A write that would not deploy, or would change a bystander, is refused", "It is made, and reported as a success", Everyone),
    difference("no-step-back", "No step backwards, unless your filters exclude the current tag", "Any different winner is written",
        Images(|it| !matches!(it.rule.policy.strategy, Strategy::Digest(_)))),
    difference("lower-numbers", "Under `semver`, `rc10` never becomes `rc9`, nor `1.25.7.5604` `0.9.17`; a dropped variant such as `-alpine` is a warning", "The highest version is written",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::Semver(_)))),
    difference("pre-releases", "With no range, pre-releases and bare numbers compete only if nothing else does", "They can win",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::Semver(None)))),
    difference("build-time-tie", "Different images with one build time are `held`", "One of them wins",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::NewestBuild))),
    difference("pins", "A digest beside the tag is kept up", "A tag strategy drops it",
        Images(|it| it.rule.policy.strategy.goes_by_text() && it.app.live(it.rule.image).iter().any(|live| live.digest.is_some()))),
    difference("not-live", "An image that the values name is updated even if no Pod runs it", "It is skipped without `force-update`",
        Images(|it| !it.rule.force && it.app.status.is_some() && it.app.live(it.rule.image).is_empty())),
    difference("names", "`redis` and `docker.io/library/redis` are one image", "Only the same spelling matches",
        Images(|it| it.app.live_images().any(|(name, _)| it.rule.image.is(name) && name != it.rule.image.as_str()))),
    difference("ref-values", "The values file behind `$ref` is written, in that source's repository and branch", "`$ref` is not followed",
        Images(|it| it.rule.git().is_some() && it.app.sources.iter().flat_map(crate::model::Source::value_files).any(|file| file.starts_with('$')))),
    difference("chart-repository", "With no target, a chart from a chart repository gets its values file edited", "An override file is written that nothing reads",
        Images(|it| it.rule.target() == Some(&WriteBackTarget::Inferred) && it.has_a_chart_repository())),
    difference("override-file", "A new list in an override file starts with the spec's entries", "v0.18 copies them each time, and v1 hides them",
        Images(|it| matches!(it.rule.target(), Some(WriteBackTarget::Inferred | WriteBackTarget::OverrideFile(_))) && !it.has_a_chart_repository())),
    difference("values-file", "`helmvalues` alone means the last values file that sets the key", "It means the chart's `values.yaml`",
        Images(|it| it.rule.target() == Some(&WriteBackTarget::HelmValues(None)))),
    difference("helm-keys", "Keys that are not named are found by the image's name", "They are `image.name` and `image.tag`",
        Images(|it| it.could_be(SourceType::Helm) && it.rule.helm.tag.is_none() && it.rule.helm.spec.is_none())),
    difference("name-key", "The name is written only if neither the values nor the chart give it yet", "It is always written",
        Images(|it| it.rule.helm.name.is_some())),
    difference("manifests", "A directory source has the image set in its manifests", "Only Helm, Kustomize and plugin sources are updated",
        Images(|it| it.rule.git().is_some() && it.app.sources.iter().any(|source| source.declared_type() == Some(SourceType::Directory)))),
    difference("formatting", "Only the tag's bytes change; a flat `a.b:` key is not taken for a nested one", "The file is rewritten, and a flat key is used",
        Images(|it| it.rule.git().is_some())),
    difference("refresh", "After a push, the Application is asked to refresh", "Argo CD finds the commit at its next poll",
        Images(|it| it.rule.git().is_some() && it.rule.review().is_none())),
    difference("patches", "The spec gets a patch of what changes, and one that its owner reverts is tried ever less often", "The whole spec is put back in each cycle",
        Images(|it| it.rule.git().is_none())),
    difference("side-branch", "A side branch is rebuilt on its base, is `pending`, and its template gets `.AppName`", "It is only added to, counts as updated, and `.AppName` is empty",
        Images(|it| matches!(it.rule.review(), Some(Review::SideBranch(_))))),
    difference("pull-requests", "One pull request for each Application is updated in place; close the old ones yourself", "Each version gets a new one",
        Images(|it| matches!(it.rule.review(), Some(Review::PullRequest { .. })))),
    difference("signatures", "The best signed tag wins, and is pinned to its digest", "An unsigned winner is an error, and no digest is written",
        Images(|it| it.rule.policy.signed)),
    difference("host-checks", "TLS certificates and SSH host keys are always checked", "Not with `git:secret:`",
        Images(|it| it.git_secret().is_some())),
    difference("credential-sources", "`env:`, `ext:` and other namespaces' Secrets need `--allow-credential-source`", "Any Application may name them",
        Images(|it| it.git_secret().is_some_and(|secret| it.is_anothers(secret)) || it.rule.pull_secret.as_deref().is_some_and(|source| match source {
            CredentialSource::Secret(secret, _) | CredentialSource::PullSecret(secret) => it.is_anothers(secret),
            _ => true,
        }))),
    difference("projects", "A repository that the AppProject, with its global projects, does not permit is not written", "Projects are not read",
        Images(|it| it.rule.git().is_some_and(|git| git.repository.is_some()))),
    difference("resources", "An image that two resources claim fails; no finalizer is added; `Reconciling` is never true; metrics go by Application", "Both write it; metrics go by resource",
        Images(|it| it.listed.resource.is_some())),
    difference("bad-values", "A value that is not understood fails its image", "A default is used, or the next reference", Mistakes),
    difference("expressions", "`ignore-tags` takes `regexp:` too, and a glob that no tag can match is a warning; an expression has at most 64 KiB", "Both match nothing, in silence; Go's limits are larger", Operators),
    difference("arguments", "A stray word is an error, except for the daemon in a Pod; a `--flag` is never another flag's value; an empty `--match-application-name` matches nothing", "The word is ignored, the flag is taken as the value, and the empty name matches all", Operators),
    difference("exit-codes", "`--once` exits with 1 if an image failed, and bad configuration with 2", "Most failures exit with 0", Operators),
    difference("events", "A failure is an event too, and a pending update is announced once", "Only updates are, in every cycle until they are live", Operators),
    difference("webhook-secrets", "Once one webhook secret is set, types without one are refused", "v0.18 accepts them", Operators),
    difference("registries", "Prefixes match whole segments, the longest first; `tagsortmode` has no effect", "A host's entry hides those for its paths", Operators),
    difference("git-program", "No `git` or `ssh` program is run, so `/app/.ssh/config` has no effect", "It is used", Operators),
    difference("argocd-api", "Argo CD's API is spoken to over REST, and has no metrics of its own", "v0.18 uses gRPC", Operators),
];

/// A difference, and those of the user's images that it concerns.
#[derive(Serialize)]
pub(super) struct Applying {
    name: &'static str,
    here: &'static str,
    there: &'static str,
    applications: Vec<String>,
}

pub(super) fn applying(everyone: &[std::sync::Arc<TrackedApp>], argocd_namespace: &str) -> Vec<Applying> {
    let concerns = |difference: &Difference, tracked: &TrackedApp, listed: &RuleEntry| match (
        &difference.concerns,
        &tracked.app,
        &listed.rule,
    ) {
        (Mistakes, _, Err(_)) | (Everyone, ..) => true,
        (Images(test), Ok(app), Ok(rule)) => {
            rule.for_image().is_some_and(|rule| test(&Subject { app, listed, rule, argocd_namespace }))
        }
        _ => false,
    };
    let applying = |difference: &Difference| {
        let concerned = everyone.iter().filter(|tracked| {
            tracked.entries().iter().any(|listed| listed.kind == Kind::Image && concerns(difference, tracked, listed))
        });
        let (applications, &Difference { name, here, there, .. }): (Vec<_>, _) =
            (concerned.map(|tracked| tracked.id.to_string()).collect(), difference);
        (!applications.is_empty()).then_some(Applying { name, here, there, applications })
    };
    DIFFERENCES.iter().filter_map(applying).collect()
}

pub(super) fn render(applying: &[Applying]) -> String {
    const MAX_NAMED: usize = 10;
    let bold = anstyle::Style::new().bold();
    let entry = |Applying { name, here, there, applications }: &Applying| {
        let named = super::terminal::printable(&applications[..applications.len().min(MAX_NAMED)].join(", "));
        let more = (applications.len() > MAX_NAMED).then(|| format!(" and {} more", applications.len() - MAX_NAMED));
        format!("{bold}{name}{bold:#}: {named}{}\n  here:  {here}\n  there: {there}\n", more.unwrap_or_default())
    };
    let summary = format!(
        "Differences from Argo CD Image Updater that apply: {}. docs/migrating.md also has those of flags, metrics and webhooks.\n\n",
        applying.len()
    );
    applying.iter().map(entry).chain([summary]).collect()
}

#[cfg(test)]
#[test]
fn the_manual_has_the_whole_table() {
    let rows =
        DIFFERENCES.iter().map(|Difference { name, here, there, .. }| format!("| `{name}` | {here} | {there} |\n"));
    let (manual, head) = (include_str!("../../docs/migrating.md"), "| Name | Here | There |\n|---|---|---|\n");
    let prose = manual.split(head).next().unwrap();
    crate::assert_generated("docs/migrating.md", &format!("{prose}{head}{}", rows.collect::<String>()));
}
