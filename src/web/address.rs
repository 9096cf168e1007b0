//! The addresses that the page links to.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::model::{AppId, RepoUrl, SubjectResult, Transport};

const IN_A_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) fn of_application(id: &AppId) -> String {
    let [namespace, name] = [&id.namespace, &id.name].map(|text| utf8_percent_encode(text, IN_A_SEGMENT));
    format!("/applications/{namespace}/{name}")
}

/// A host's answer may name any address, such as a script's.
fn on_the_web(text: &str) -> Option<String> {
    let url = Url::parse(text).ok()?;
    (matches!(url.scheme(), "https" | "http") && url.username().is_empty() && url.password().is_none())
        .then(|| url.into())
}

pub(super) fn of_pull_request(result: &SubjectResult) -> Option<String> {
    on_the_web(result.pull_request.as_deref()?)
}

/// GitHub, GitLab, Gitea and Bitbucket all lead from this address to the commit.
pub(super) fn of_commit(result: &SubjectResult) -> Option<String> {
    let (text, commit) = result.target.as_ref()?.repository.as_ref().zip(result.commit.as_ref())?;
    let repository = RepoUrl::new(text);
    let home = match repository.transport() {
        Transport::Http => text.trim_end_matches('/').trim_end_matches(".git").to_owned(),
        Transport::Ssh => format!("https://{}/{}", repository.id().host(), repository.id().path()),
        Transport::Local | Transport::Other => return None,
    };
    on_the_web(&format!("{home}/commit/{commit}"))
}

#[cfg(test)]
#[test]
fn only_addresses_on_the_web_become_links() {
    use crate::model::{Code, Outcome, ReportedTarget};
    let result = |url: &str| SubjectResult {
        target: Some(ReportedTarget { repository: Some(url.into()), ..ReportedTarget::default() }),
        commit: Some("c0".into()),
        pull_request: Some(url.into()),
        ..SubjectResult::new(
            AppId { namespace: "".into(), name: "".into() },
            Outcome::Updated,
            Code::NewerTag,
            String::new(),
        )
    };
    for url in [
        "https://git.example/team/config.git",
        "git@git.example:team/config.git",
        "ssh://git@git.example:2222/team/config",
    ] {
        assert_eq!(of_commit(&result(url)).unwrap(), "https://git.example/team/config/commit/c0");
    }
    for url in ["/srv/config.git", "javascript:alert(1)", "https://token@git.example/pulls/1"] {
        assert_eq!((of_commit(&result(url)), of_pull_request(&result(url))), (None, None), "{url}");
    }
}
