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
    difference("current-tag", "The current tag is read from git or the spec", "The current tag is the first one that is running", Everyone),
    difference("no-effect", "A write is refused if it would not deploy, or would change another Application or image", "The write is made, and reported as a success", Everyone),
    difference("no-step-back", "An older tag is written only if your range or filters exclude the current one", "The best tag is written, even if it is older",
        Images(|it| !matches!(it.rule.policy.strategy, Strategy::Digest(_)))),
    difference("lower-numbers", "Under `semver`, `rc10` is never replaced by `rc9`, nor `1.25.7.5604` by `0.9.17`. Dropping a variant such as `-alpine` gets a warning", "The highest version is written",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::Semver(_)))),
    difference("pre-releases", "With no range, a pre-release or a bare number is chosen only if no other tag qualifies", "Either can be chosen over a release",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::Semver(None)))),
    difference("build-time-tie", "If different images have the same build time, the update is `held`", "One of them is chosen",
        Images(|it| matches!(it.rule.policy.strategy, Strategy::NewestBuild))),
    difference("pins", "A pinned digest is updated with the tag", "Strategies other than `digest` drop the digest",
        Images(|it| it.rule.policy.strategy.goes_by_text() && it.app.live(it.rule.image).iter().any(|live| live.digest.is_some()))),
    difference("not-live", "An image that the values name is updated even if no Pod runs it", "It is skipped without `force-update`",
        Images(|it| !it.rule.force && it.app.status.is_some() && it.app.live(it.rule.image).is_empty())),
    difference("names", "`redis` and `docker.io/library/redis` are one image", "Only the same spelling matches",
        Images(|it| it.app.live_images().any(|(name, _)| it.rule.image.is(name) && name != it.rule.image.as_str()))),
    difference("ref-values", "The values file behind `$ref` is written, in that source's repository and branch", "`$ref` is not followed",
        Images(|it| it.rule.git().is_some() && it.app.sources.iter().flat_map(crate::model::Source::value_files).any(|file| file.starts_with('$')))),
    difference("chart-repository", "For a chart from a chart repository, the default target is your values file", "The default is an override file, which Argo CD does not read",
        Images(|it| it.rule.target() == Some(&WriteBackTarget::Inferred) && it.has_a_chart_repository())),
    difference("override-file", "A new list in an override file starts with the spec's entries", "v0.18 copies the spec's entries each time. v1 leaves them out, so they stop applying",
        Images(|it| matches!(it.rule.target(), Some(WriteBackTarget::Inferred | WriteBackTarget::OverrideFile(_))) && !it.has_a_chart_repository())),
    difference("values-file", "`helmvalues` alone means the last values file that sets the key", "It means the chart's `values.yaml`",
        Images(|it| it.rule.target() == Some(&WriteBackTarget::HelmValues(None)))),
    difference("helm-keys", "Without annotations for them, Helm keys are found by the image's name", "The keys default to `image.name` and `image.tag`",
        Images(|it| it.could_be(SourceType::Helm) && it.rule.helm.tag.is_none() && it.rule.helm.spec.is_none())),
    difference("name-key", "The image's name is written only if neither the values nor the chart give it yet", "It is always written",
        Images(|it| it.rule.helm.name.is_some())),
    difference("manifests", "The plain manifests of a directory source are updated too", "Only Helm, Kustomize and plugin sources are updated",
        Images(|it| it.rule.git().is_some() && it.app.sources.iter().any(|source| source.declared_type() == Some(SourceType::Directory)))),
    difference("formatting", "Only the tag changes in the file. A flat key such as `image.tag:` is left alone", "The whole file is rewritten, and a flat key is updated",
        Images(|it| it.rule.git().is_some())),
    difference("refresh", "After a push, the Application is asked to refresh", "Argo CD finds the commit at its next poll",
        Images(|it| it.rule.git().is_some() && it.rule.review().is_none())),
    difference("patches", "Only the changed values are patched. If the Application's owner undoes a patch, it is retried less and less often", "The whole spec is written again in each cycle",
        Images(|it| it.rule.git().is_none())),
    difference("side-branch", "A side branch is rebuilt on its base, the outcome is `pending`, and its name can use `.AppName`", "Commits are only added, the image counts as updated, and `.AppName` is empty",
        Images(|it| matches!(it.rule.review(), Some(Review::SideBranch(_))))),
    difference("pull-requests", "Each Application has one pull request, which is updated in place. Close those from before the switch yourself", "Each version gets a new pull request",
        Images(|it| matches!(it.rule.review(), Some(Review::PullRequest { .. })))),
    difference("signatures", "The best signed tag wins, and is pinned to its digest", "It is an error if the best tag is unsigned, and no digest is written",
        Images(|it| it.rule.policy.signed)),
    difference("host-checks", "TLS certificates and SSH host keys are always checked", "They are not checked with `git:secret:`",
        Images(|it| it.git_secret().is_some())),
    difference("credential-sources", "`env:`, `ext:` and other namespaces' Secrets need `--allow-credential-source`", "Any Application may name them",
        Images(|it| it.git_secret().is_some_and(|secret| it.is_anothers(secret)) || it.rule.pull_secret.as_deref().is_some_and(|source| match source {
            CredentialSource::Secret(secret, _) | CredentialSource::PullSecret(secret) => it.is_anothers(secret),
            _ => true,
        }))),
    difference("projects", "A repository that the AppProject, with its global projects, does not permit is not written", "Projects are not read",
        Images(|it| it.rule.git().is_some_and(|git| git.repository.is_some()))),
    difference("resources", "An image fails if two resources list it. No finalizer is added, `Reconciling` is never true, and metrics are by Application", "Both resources write the image, and metrics are by resource",
        Images(|it| it.listed.resource.is_some())),
    difference("bad-values", "A value that is not understood fails its image", "A default is used, or the next entry of `applicationRefs`", Mistakes),
    difference("expressions", "`ignore-tags` also takes `regexp:`. A glob that no tag can match gets a warning. An expression may have up to 64 KiB", "`regexp:` and such globs match nothing, without a warning. Expressions may be larger", Operators),
    difference("arguments", "A word that belongs to no flag is an error, except for the daemon in a Pod. A `--flag` is never taken as another flag's value. An empty `--match-application-name` matches nothing", "The word is ignored, the flag is taken as the value, and the empty name matches all", Operators),
    difference("exit-codes", "`--once` exits with 1 if an image failed, and bad configuration with 2", "Most failures exit with 0", Operators),
    difference("events", "Failures create events too, and a pending update creates only one", "Only updates create events, in every cycle until the new tag runs", Operators),
    difference("webhook-secrets", "Once any webhook secret is set, webhook types without a secret are refused", "v0.18 accepts them", Operators),
    difference("registries", "In `registries.conf`, prefixes match whole path segments, and the longest wins. `tagsortmode` has no effect", "An entry for a host hides the entries for paths on that host", Operators),
    difference("git-program", "No `git` or `ssh` program is run, so `/app/.ssh/config` has no effect", "Those programs are run, and the file applies", Operators),
    difference("argocd-api", "Argo CD's API is called over REST, and there are no metrics for those calls", "v0.18 uses gRPC", Operators),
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
    let (manual, head) =
        (include_str!("../../docs/migrating.md"), "| Name | tagwright | Argo CD Image Updater |\n|---|---|---|\n");
    let prose = manual.split(head).next().unwrap();
    crate::assert_generated("docs/migrating.md", &format!("{prose}{head}{}", rows.collect::<String>()));
}
