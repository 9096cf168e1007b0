//! How to get into a git repository: Argo CD's Secrets by its own rules, a named Secret, or the environment.

use std::sync::Arc;

use super::git_access::{GitAccess, GitAuth, GitRequest};
use super::keyring::{Keyring, Secret};
use super::login::{Fingerprint, Login, TOKEN_USER};
use super::{github, program};
use crate::model::{Code, Problem, ProblemKind, RepoUrl, Transport, argo_cd_form};
use crate::net::{Failure, Profile};

const SUPPORTED_KEYS: [&str; 6] =
    ["username", "password", "bearerToken", "sshPrivateKey", "tlsClientCertData", github::KEY];
const UNSUPPORTED_KEYS: [&str; 3] =
    ["gcpServiceAccountKey", "useAzureWorkloadIdentity", "azureServicePrincipalClientSecret"];

fn credential_keys() -> impl Iterator<Item = &'static &'static str> {
    SUPPORTED_KEYS.iter().chain(&UNSUPPORTED_KEYS)
}

fn is_insecure(secret: &Secret) -> bool {
    secret.is_true("insecure") || secret.is_true("insecureIgnoreHostKey")
}

fn has_credentials(secret: &Secret) -> bool {
    credential_keys().any(|key| secret.text(key).is_some_and(|text| text.trim() != "false"))
}

/// Those for git, each with its URL as Argo CD compares it.
fn of_kind<'s>(secrets: &'s [Secret], kind: &str) -> impl Iterator<Item = (String, &'s Secret)> {
    let is_git = |secret: &Secret| secret.text("type").is_none_or(|kind| kind.trim() == "git");
    let typed = secrets.iter().filter(move |secret| secret.argocd_type.as_deref() == Some(kind) && is_git(secret));
    typed.filter_map(|secret| Some((argo_cd_form(secret.text("url")?), secret)))
}

/// The templates that Argo CD would match, the longest last.
fn templates<'s>(secrets: &'s [Secret], kind: &str, url: &RepoUrl) -> Vec<&'s Secret> {
    let wanted = argo_cd_form(url.expose());
    let mut found: Vec<_> = of_kind(secrets, kind).filter(|(prefix, _)| wanted.starts_with(prefix)).collect();
    found.sort_by_key(|(prefix, _)| prefix.len());
    found.into_iter().map(|(_, secret)| secret).collect()
}

/// Argo CD takes any string prefix. One that ends inside the host's name would serve a look-alike host.
fn is_for_host(template: &Secret, url: &RepoUrl) -> bool {
    template.text("url").is_some_and(|own| RepoUrl::new(own).covers_host_of(url))
}

/// The Secret with this very URL, and the one that supplies credentials: that one, or the longest template.
fn matching<'s>(
    secrets: &'s [Secret],
    kinds: [&str; 2],
    request: &GitRequest,
) -> (Option<&'s Secret>, Option<&'s Secret>) {
    let wanted = argo_cd_form(request.url.expose());
    let project = |secret: &'s Secret| secret.text("project").map(str::trim);
    let exact = of_kind(secrets, kinds[0])
        .filter(|(url, secret)| *url == wanted && project(secret).is_none_or(|own| own == request.project));
    let exact = exact.map(|(_, secret)| secret).max_by_key(|secret| project(secret).is_some());
    let template =
        templates(secrets, kinds[1], &request.url).into_iter().rfind(|secret| is_for_host(secret, &request.url));
    (exact, exact.filter(|secret| has_credentials(secret)).or(template))
}

impl Keyring {
    pub async fn git_access(&self, request: &GitRequest) -> Result<Arc<GitAccess>, Problem> {
        self.git_access.get(request.clone(), || async { self.find_access(request).await.map(Arc::new) }).await
    }

    async fn find_access(&self, request: &GitRequest) -> Result<GitAccess, Problem> {
        let url = &request.url;
        if url.has_unescaped_login() {
            return Err(Code::Git.problem(
                format!("git repository {url}: its URL has an `@` after a `/`, `?` or `#`, so its host is unclear"),
                "move the login to a Secret, or escape those in it as `%2F`, `%3F` and `%23`; in a path, write `@` as `%40`",
            ));
        }
        let mut access = GitAccess {
            url: url.clone(),
            auth: GitAuth::Anonymous,
            profile: Profile::default(),
            known_hosts: String::new(),
            origin: "no credentials".into(),
            fingerprint: Fingerprint::of(&[url.expose()]),
            github_app: None,
            refusal_kind: ProblemKind::Denied,
            grant: None,
        };
        match url.transport() {
            Transport::Http => access.profile.roots = self.roots(url.id().host()).await?,
            Transport::Ssh => access.known_hosts = self.known_hosts().await?,
            Transport::Local | Transport::Other => return Ok(access),
        }
        if self.store.is_none() {
            access.take_from_environment(request.own_host).await;
            return Ok(access);
        }
        // With a Secret of its own, a rule does not depend on the right to list Argo CD's.
        let all = self
            .repository_secrets()
            .await
            .or_else(|problem| if request.secret.is_some() { Ok(Arc::default()) } else { Err(problem) })?;
        let (described, reader) = matching(&all, ["repository", "repo-creds"], request);
        let (_, writer) = if request.writes {
            matching(&all, ["repository-write", "repo-write-creds"], request)
        } else {
            (None, None)
        };
        let own = match &request.secret {
            Some(name) if request.writes || reader.is_none() => Some(self.secret(name).await?),
            _ => None,
        };
        let supplier = own.as_deref().or(writer).or(reader);
        if request.tenants_secret
            && let Some(secret) = &own
        {
            access.refuse_operators_settings(secret)?;
        }
        for secret in [described, supplier].into_iter().flatten() {
            access.take_settings(secret)?;
        }
        if let Some(secret) = supplier {
            access.take_credentials(self, secret, own.is_some() && request.writes).await?;
        } else if let Some(unused) = templates(&all, "repo-creds", url).pop() {
            access.origin =
                format!("no credentials (the `url` of the Secret {} names only a part of this host)", unused.name);
        }
        Ok(access)
    }
}

impl GitAccess {
    fn unusable(&self, secret: &Secret, what: &str, remedy: &str) -> Problem {
        Code::Credentials.problem(format!("the Secret {} {what}", secret.name), format!("{remedy}, for {}", self.url))
    }

    /// Mirrors are shared. A tenant who chose the proxy and switched checks off could fill one with other files.
    fn refuse_operators_settings(&self, secret: &Secret) -> Result<(), Problem> {
        let set = if is_insecure(secret) { Some("insecure") } else { secret.text("proxy").map(|_| "proxy") };
        set.map_or(Ok(()), |key| {
            let remedy = "remove it; the operator can set it in Argo CD's own Secret";
            let problem = self.unusable(secret, &format!("sets `{key}`, which only the operator may"), remedy);
            Err(Problem { code: Code::NotPermitted, ..problem }.of_kind(ProblemKind::Denied))
        })
    }

    fn take_settings(&mut self, secret: &Secret) -> Result<(), Problem> {
        self.profile.insecure |= is_insecure(secret);
        if let Some(proxy) = secret.text("proxy") {
            if self.url.transport() == Transport::Ssh {
                return Err(self.unusable(
                    secret,
                    "sets a `proxy`, which is not supported for SSH",
                    "remove it, or use an HTTPS URL",
                ));
            }
            self.profile.proxy = Some((proxy.trim().into(), secret.text("noProxy").unwrap_or_default().into()));
        }
        Ok(())
    }

    async fn take_credentials(&mut self, keyring: &Keyring, secret: &Secret, required: bool) -> Result<(), Problem> {
        let trimmed = |key| secret.text(key).map(str::trim);
        let mut parts = vec![self.url.expose()];
        let keys = credential_keys().chain(&["githubAppID", "githubAppInstallationID"]);
        parts.extend(keys.map(|key| secret.text(key).unwrap_or_default()));
        self.fingerprint = Fingerprint::of(&parts);
        self.origin = format!("the Secret {}", secret.name);
        if self.url.transport() == Transport::Ssh {
            let key = trimmed("sshPrivateKey")
                .ok_or_else(|| self.unusable(secret, "has no `sshPrivateKey`", "add one, or use an HTTPS URL"))?;
            self.auth = GitAuth::SshKey(format!("{}\n", key.replace("\r\n", "\n")).into());
            return Ok(());
        }
        if let Some((certificate, key)) = trimmed("tlsClientCertData").zip(trimmed("tlsClientCertKey")) {
            self.profile.identity = Some(format!("{certificate}\n{key}\n").into_bytes().into());
        }
        let unsupported = UNSUPPORTED_KEYS.iter().find(|key| trimmed(key).is_some_and(|text| text != "false"));
        let header = match (trimmed("bearerToken"), trimmed("password"), unsupported) {
            (Some(token), ..) => Login::header("Bearer", token)
                .ok_or_else(|| self.unusable(secret, "has a malformed `bearerToken`", "correct it"))?,
            (None, Some(password), _) => Login::new(trimmed("username").unwrap_or(TOKEN_USER), password).basic(),
            (None, None, Some(key)) => {
                return Err(self.unusable(
                    secret,
                    &format!("uses `{key}`, which is not supported"),
                    "give it a `password` or a `bearerToken`",
                ));
            }
            (None, None, None) if trimmed(github::KEY).is_some() => {
                let (app, grant) = keyring.github_app(secret, &self.url, &self.profile).await.map_err(|why| {
                    let remedy = "check the App's ID and key, and that it is installed";
                    self.unusable(secret, &format!("gave no GitHub App token: {why}"), remedy).of_kind(why.kind)
                })?;
                self.github_app = Some(app);
                self.grant.insert(grant).login.basic()
            }
            (None, None, None) if required && self.profile.identity.is_none() => {
                return Err(self.unusable(
                    secret,
                    "has no `password`",
                    "add `username` and `password`, or name an SSH URL in `git-repository`",
                ));
            }
            (None, None, None) => return Ok(()),
        };
        self.auth = GitAuth::Header(header);
        Ok(())
    }

    async fn take_from_environment(&mut self, own_host: bool) {
        if self.url.transport() == Transport::Ssh {
            self.auth = GitAuth::SshOwn;
            self.origin = "the SSH agent and the keys in ~/.ssh".into();
            return;
        }
        let variable = |name| std::env::var(name).ok().filter(|text| own_host && !text.is_empty());
        let found = match variable("GIT_PASSWORD") {
            Some(password) => Some((
                Login::new(variable("GIT_USERNAME").as_deref().unwrap_or(TOKEN_USER), &password),
                "GIT_USERNAME and GIT_PASSWORD",
            )),
            None => match from_helper(&self.url).await {
                Ok(login) => login.map(|login| (login, "git's credential helper")),
                // The repository may need no login.
                Err(why) if why.kind == ProblemKind::Unavailable => {
                    self.origin = format!("no credentials (git's credential helper {why})");
                    self.refusal_kind = why.kind;
                    None
                }
                Err(_) => None,
            },
        };
        if let Some((login, origin)) = found {
            self.auth = GitAuth::Header(login.basic());
            self.origin = origin.into();
            self.fingerprint = Fingerprint::of(&[self.url.expose(), origin]);
        }
    }
}

/// Helpers are configured in git and most are part of it, so git is asked. Without git there is no answer.
async fn from_helper(url: &RepoUrl) -> Result<Option<Login>, Failure> {
    let arguments = ["GIT_TERMINAL_PROMPT=0", "GCM_INTERACTIVE=never", "git", "credential", "fill"];
    let question = format!("url={}\n\n", url.expose().lines().next().unwrap_or_default());
    let output = program::run("env".as_ref(), &arguments, &question).await?;
    let field = |name| output.text.lines().find_map(|line| line.strip_prefix(name));
    match (field("username="), field("password=")) {
        (Some(user), Some(password)) if output.succeeded => Ok(Some(Login::new(user, password))),
        _ => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SecretName;

    fn secret(name: &str, kind: &str, fields: &[(&str, &str)]) -> Secret {
        let data = fields.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec())).collect();
        Secret {
            name: SecretName { namespace: "argocd".into(), name: name.into() },
            argocd_type: Some(kind.into()),
            data,
        }
    }

    #[test]
    fn secrets_match_by_argo_cds_rules() {
        let secrets = [
            secret("host", "repo-creds", &[("url", "https://git.example"), ("password", "x")]),
            secret("port", "repo-creds", &[("url", "https://ports.example:84"), ("password", "x")]),
            secret("ssh", "repo-creds", &[("url", "git@ports.example"), ("sshPrivateKey", "x")]),
            secret("team", "repo-creds", &[("url", "https://git.example/team"), ("password", "x")]),
            secret("anyone", "repository", &[("url", "https://git.example/team/A.git"), ("password", "x")]),
            secret(
                "blue",
                "repository",
                &[("url", "https://git.example/team/a"), ("project", "blue"), ("password", "x")],
            ),
            secret(
                "red-only",
                "repository",
                &[("url", "https://git.example/red"), ("project", "red"), ("password", "x")],
            ),
            secret("bare", "repository", &[("url", "https://git.example/team/b")]),
        ];
        for (url, project, wanted) in [
            ("https://git.example/team/a.git", "blue", Some("blue")),
            ("https://git.example/team/a.git", "green", Some("anyone")),
            ("https://git.example/red", "blue", Some("host")),
            ("https://git.example/team/b", "blue", Some("team")),
            ("https://git.example:8443/team/b", "blue", Some("host")),
            ("https://ports.example:8443/a", "blue", None),
            ("ssh://git@ports.example:2222/a", "blue", Some("ssh")),
            ("https://git.example:pw@evil.example/team/b", "blue", None),
            ("https://git.example.evil/team/b", "blue", None),
            ("https://git.example@evil.example/team/b", "blue", None),
            ("git@git.example:team/a.git", "blue", None),
        ] {
            let request = GitRequest {
                url: RepoUrl::new(url),
                project: project.into(),
                secret: None,
                tenants_secret: false,
                writes: false,
                own_host: false,
            };
            let found = matching(&secrets, ["repository", "repo-creds"], &request).1;
            assert_eq!(found.map(|secret| secret.name.name.as_str()), wanted, "{url} in {project}");
        }
    }
}
