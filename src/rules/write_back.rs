//! The fields that say how a change is written: the method, the repository, the branch and the review.

use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;

use super::fields::{RuleFields, Text};
use super::finding::{Findings, ValueOrigin};
use super::review::Review;
use super::target::WriteBackTarget;
use super::{GitRule, Method};
use crate::model::{GoTemplate, RepoUrl, SecretName, Transport};
use crate::select::Level;

/// The values of `write-back-method`.
enum MethodName {
    ArgoCd,
    /// With the login that Argo CD has for the repository.
    Git,
    GitWithSecret(SecretName),
}

impl MethodName {
    const FORMS: &str = "`argocd`, `git`, `git:repocreds` or `git:secret:<namespace>/<name>`";

    fn parse(text: &str, namespace: &str) -> Option<Self> {
        match text {
            "argocd" => Some(Self::ArgoCd),
            "git" | "git:repocreds" => Some(Self::Git),
            _ => SecretName::parse(text.strip_prefix("git:secret:")?, Some(namespace)).map(Self::GitWithSecret),
        }
    }
}

pub(super) fn method(fields: &RuleFields, namespace: &str, findings: &mut Findings) -> Method {
    let parse_name = |text: &str| MethodName::parse(text, namespace);
    let name = fields.write_back_method.and_then(|text| text.one_of(MethodName::FORMS, parse_name, findings));
    let target =
        fields.write_back_target.and_then(|text| text.one_of(WriteBackTarget::FORMS, WriteBackTarget::parse, findings));
    let target = target.unwrap_or(WriteBackTarget::Inferred);
    match name.unwrap_or(MethodName::ArgoCd) {
        MethodName::ArgoCd => {
            check_without_git(fields, findings);
            Method::Spec
        }
        MethodName::Git => Method::Git(git(fields, None, target, findings)),
        MethodName::GitWithSecret(secret) => Method::Git(git(fields, Some(secret), target, findings)),
    }
}

fn check_without_git(fields: &RuleFields, findings: &mut Findings) {
    // To pass over it would deploy what was to be reviewed.
    if let Some(request) = &fields.pull_request {
        findings.reject(
            request.origin,
            "the method `argocd` makes no commit to review",
            "set `write-back-method: git`",
        );
    }
    if let Some(target) = fields.write_back_target
        && findings.errors.is_empty()
    {
        let remedy = "set `write-back-method: git`, or remove it";
        findings.warn(target.origin, "it has no effect under the method `argocd`", remedy);
    }
}

fn git(fields: &RuleFields, secret: Option<SecretName>, target: WriteBackTarget, findings: &mut Findings) -> GitRule {
    let repository = fields.git_repository.and_then(|text| repository(text, findings));
    if let (WriteBackTarget::Application(Some(_)), Some(text), None) =
        (&target, fields.write_back_target, fields.git_repository)
    {
        // The repository is set for the whole Application, so the message names no alias.
        let origin = match text.origin {
            ValueOrigin::Annotation(_) => ValueOrigin::Annotation("write-back-target"),
            other => other,
        };
        let remedy =
            "add `git-repository` with the repository that holds this Application's manifest, or leave the path out";
        findings.reject(origin, "`application:` does not say in which repository the file is", remedy);
    }
    let (base, side) = fields.git_branch.map(split_branches).unwrap_or_default();
    let review = match (pull_request(fields, findings), side) {
        (Some(_), Some(side)) => {
            findings.reject(side.origin, "a pull request has a branch of its own", "name only the base");
            None
        }
        (None, Some(side)) => side_branch(side, findings),
        (request, None) => request,
    };
    GitRule { secret, repository, branch: base.map(str::to_owned), review: review.map(Box::new), target }
}

fn repository(text: Text, findings: &mut Findings) -> Option<RepoUrl> {
    let url = RepoUrl::new(text.value);
    if url.transport() == Transport::Other {
        findings.reject(text.origin, format!("`{url}` is not a git URL"), "use an HTTPS or SSH URL");
        return None;
    }
    Some(url)
}

/// `base:side`, where either may be left out. A side branch that is the base is none.
fn split_branches(text: Text<'_>) -> (Option<&str>, Option<Text<'_>>) {
    let (base, side) = text.value.split_once(':').unwrap_or((text.value, ""));
    // A URL is no branch. It is kept whole, so that the message which refuses it can hide its login.
    let side = if side.starts_with("//") { text.value } else { side };
    let base = base.trim();
    let base = base.strip_prefix("refs/heads/").unwrap_or(base);
    let side = Text::text(side, text.origin).filter(|side| side.value != base);
    ((!base.is_empty()).then_some(base), side)
}

fn side_branch(text: Text, findings: &mut Findings) -> Option<Review> {
    /// A fleet repeats a few templates thousands of times.
    static PARSED: LazyLock<Cache<String, Arc<GoTemplate>>> = LazyLock::new(|| Cache::new(256));
    let parsed = PARSED.get_or_insert_with(text.value, || GoTemplate::parse(text.value).map(Arc::new));
    let parsed = parsed.map_err(|why| format!("its template is malformed: {why}"));
    let template = findings.accept(text.origin, parsed, "correct it")?;
    findings.accept(text.origin, Review::side_branch(template), Review::TEMPLATE_REMEDY)
}

pub(super) fn automerge(fields: &RuleFields, findings: &mut Findings) -> Option<Level> {
    let text = fields.pull_request_automerge?;
    if fields.pull_request.is_none() && !text.origin.is_application_wide() {
        findings.warn(text.origin, "it has no effect without `pull-request`", "add that, or remove it");
    }
    let parse = |word: &str| {
        if word.eq_ignore_ascii_case("all") {
            Some(Level::Major)
        } else {
            Level::parse(word).filter(|level| *level != Level::Major)
        }
    };
    text.one_of("`patch`, `minor` or `all`", parse, findings)
}

fn pull_request(fields: &RuleFields, findings: &mut Findings) -> Option<Review> {
    let Some(request) = &fields.pull_request else {
        if let Some(labels) = &fields.pull_request_labels {
            findings.warn(labels.origin, "it has no effect without `pull-request`", "add that, or remove it");
        }
        return None;
    };
    let forge = request.accept("use `github`, `gitlab` or `gitea`", findings)?;
    let mut labels: Vec<String> =
        fields.pull_request_labels.iter().flat_map(|list| &list.value).map(|&label| label.into()).collect();
    labels.sort();
    labels.dedup();
    Some(Review::PullRequest { forge, labels })
}
