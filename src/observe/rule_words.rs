//! A rule as sentences, one for each setting.

use crate::model::AppId;
use crate::rules::{Review, Rule, WriteBackTarget};
use crate::select::{Range, Strategy};

pub(super) fn rule_in_words(id: &AppId, rule: &Rule, group: Option<&str>) -> Vec<String> {
    let (policy, list) = (&rule.policy, |items: Vec<String>| items.join(", "));
    let limit = |range: Option<&Range>| match (range, policy.level) {
        (Some(range), _) => format!(" in {range}"),
        (None, Some(_)) => String::new(),
        (None, None) => ", within ^current".to_owned(),
    };
    let strategy = match &policy.strategy {
        Strategy::Semver(None) => "take the highest version (semver)".to_owned(),
        Strategy::Semver(Some(range)) => format!("take the highest version in {range} (semver)"),
        Strategy::Compatible(range) => {
            format!("take the highest tag of the current one's form{} (compatible)", limit(range.as_ref()))
        }
        Strategy::Chart(range) => format!("take the highest version{}", limit(range.as_ref())),
        Strategy::NewestBuild => "take the image that was built last (newest-build)".to_owned(),
        Strategy::Alphabetical => "take the tag that sorts last (alphabetical)".to_owned(),
        Strategy::Numeric => "take the tag that sorts last, with digits read as numbers (numeric)".to_owned(),
        Strategy::Digest(tag) => format!("follow the digest of the tag {tag} (digest)"),
    };
    let promotion = rule.promotion.as_deref();
    let lines = [
        policy.level.map(|level| format!("at most a {level} step (update-level)")),
        rule.chart_key.as_ref().map(|key| format!("the version is at `{key}` (helm.chart-version)")),
        policy.allow.as_ref().map(|pattern| format!("only tags that match `{pattern}` (allow-tags)")),
        (!policy.ignore.is_empty()).then(|| {
            format!("never {} (ignore-tags)", list(policy.ignore.iter().map(|glob| format!("`{glob}`")).collect()))
        }),
        (!policy.platforms.is_empty()).then(|| {
            format!("only images for {} (platforms)", list(policy.platforms.iter().map(ToString::to_string).collect()))
        }),
        policy.extract.as_ref().map(|part| format!("ordered by `{part}` of that match (extract)")),
        policy
            .min_age
            .map(|age| format!("only {}s older than {} (min-age)", rule.kind(), humantime::format_duration(age))),
        rule.cosign_key.as_ref().map(|source| format!("only images signed by {source} (verify.cosign-key)")),
        policy.pins().then(|| "write the digest too, and follow a new push of the tag".to_owned()),
        group.map(|name| format!("move together with the others of `{name}` (group)")),
        promotion.map(|promotion| {
            format!(
                "only what {} runs well (promote-from)",
                list(promotion.upstreams(id).map(|id| id.to_string()).collect())
            )
        }),
        promotion
            .and_then(|promotion| promotion.soak)
            .map(|soak| format!("once it has done so for {} (soak)", humantime::format_duration(soak))),
        rule.rollback.as_ref().map(|rollback| {
let [after, window] = [rollback.after, rollback.window].map(humantime::format_duration);
format!("undo an update if the Application turns bad within {window} of its sync, and stays so for {after} (rollback-after)")
}),
rule.automerge.map(|level| format!("have the host merge up to a {level} step once its checks pass (pull-request-automerge)")), rule.holds.window.as_ref().map(|window| format!("write only at `{window}` (update-window)")),
        rule.holds.paused.then(|| "write nothing (paused)".to_owned()),
        rule.force.then(|| "even if nothing uses the image (force-update)".to_owned()),
        rule.pull_secret.as_ref().map(|source| format!("log in with {source} (pull-secret)")),
        Some(match rule.target() {
            None => "write to the Application's spec (method argocd)".to_owned(),
            Some(WriteBackTarget::Inferred) => "commit to git, in the file that the source's kind calls for".to_owned(),
            Some(_) if rule.is_matched => "commit to git, where the version stands".to_owned(),
            Some(target) => format!("commit to git, with the target {target}"),
        }),
        rule.review().map(|review| match review {
            Review::SideBranch(name) => format!("push to the side branch `{}` (git-branch)", name.text()),
            Review::PullRequest { forge, .. } => format!("propose it on {forge} (pull-request)"),
        }),
    ];
    std::iter::once(strategy).chain(lines.into_iter().flatten()).collect()
}
