//! How to get into a chart repository: Argo CD's Secrets by its own rules or, with no cluster, Helm's and Docker's files.

use std::sync::Arc;

use super::chart_access::{ChartAccess, ChartRequest};
use super::docker::Config;
use super::helm;
use super::keyring::{Keyring, Secret};
use super::login::{Fingerprint, Login};
use super::registry_login::RegistryLogin;
use crate::model::{Code, Problem, ProblemKind, RepoUrl, Transport};
use crate::net::Profile;

/// A URL as it is compared. A registry is the same with and without `oci://`.
fn compared(url: &str) -> String {
    url.trim().to_lowercase().trim_start_matches("oci://").trim_end_matches('/').to_owned()
}

/// Those for charts that this project may use.
fn usable<'s>(secrets: &'s [Secret], kind: &str, project: &str) -> impl Iterator<Item = &'s Secret> {
    secrets.iter().filter(move |secret| {
        secret.argocd_type.as_deref() == Some(kind)
            && matches!(secret.text("type").map(str::trim), Some("helm" | "oci"))
            && secret.text("project").is_none_or(|own| own.trim() == project)
    })
}

fn has_credentials(secret: &Secret) -> bool {
    ["username", "password", "tlsClientCertData"].iter().any(|key| secret.text(key).is_some())
}

/// Whether `path` is `folder` or lies below it.
fn is_within(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The Secret with this very URL, and the one that supplies credentials: that one, the longest template, or for a
/// registry a Secret whose URL lies above or below.
fn matching<'s>(secrets: &'s [Secret], request: &ChartRequest) -> (Option<&'s Secret>, Option<&'s Secret>) {
    let is_registry = request.url.transport() != Transport::Http;
    let wanted = compared(request.url.expose());
    let chart = match &request.name {
        Some(name) if is_registry => compared(&format!("{wanted}/{name}")),
        _ => wanted.clone(),
    };
    // Argo CD takes any string prefix. One that ends inside the host's name would serve a look-alike host.
    let best = |kind, fits: &dyn Fn(&str, &Secret) -> bool| {
        let with_url = usable(secrets, kind, &request.project).filter_map(|secret| Some((secret.text("url")?, secret)));
        with_url
            .filter(|(url, _)| RepoUrl::new(url).covers_host_of(&request.url))
            .map(|(url, secret)| (compared(url), secret))
            .filter(|(url, secret)| fits(url, secret))
            .max_by_key(|(url, secret)| (secret.text("project").is_some(), url.len()))
            .map(|(_, secret)| secret)
    };
    let exact = best("repository", &|url, _| url == wanted || url == chart);
    let is_near = |url: &str, secret: &Secret| {
        is_registry && has_credentials(secret) && (is_within(&chart, url) || is_within(url, &wanted))
    };
    let supplier = exact
        .filter(|secret| has_credentials(secret))
        .or_else(|| best("repo-creds", &|url, _| chart.starts_with(url)))
        .or_else(|| best("repository", &is_near));
    (exact, supplier)
}

impl Keyring {
    /// The URL for a dependency's `@name` or `alias:name`.
    pub async fn named_chart_repository(&self, name: &str, project: &str) -> Result<RepoUrl, Problem> {
        let secrets = self.chart_secrets().await?;
        let named =
            usable(&secrets, "repository", project).filter(|secret| secret.text("name").map(str::trim) == Some(name));
        let secret = named.max_by_key(|secret| secret.text("project").is_some());
        let found = match secret.and_then(|secret| secret.text("url")) {
            Some(url) => Some(RepoUrl::new(url)),
            None => self
                .helm_repositories()
                .await?
                .iter()
                .find(|entry| entry.name == name)
                .map(|entry| RepoUrl::new(&entry.url)),
        };
        found.ok_or_else(|| {
            let remedy = "give a repository Secret of type `helm` that `name`, or with `--file` run `helm repo add`";
            Code::Credentials
                .problem(format!("no chart repository is named {name}"), remedy)
                .of_kind(ProblemKind::Denied)
        })
    }

    pub async fn chart_access(&self, request: &ChartRequest) -> Result<Arc<ChartAccess>, Problem> {
        self.chart_access.get(request.clone(), || async { self.find_chart_access(request).await.map(Arc::new) }).await
    }

    /// Most charts are public, so they are read without the right to list Secrets too.
    async fn chart_secrets(&self) -> Result<Arc<Vec<Secret>>, Problem> {
        match self.repository_secrets().await {
            Err(problem) if !problem.kind.is_temporary() => Ok(Arc::default()),
            listed => listed,
        }
    }

    /// None in a cluster.
    async fn helm_repositories(&self) -> Result<Arc<Vec<helm::Repository>>, Problem> {
        if self.store.is_some() {
            return Ok(Arc::default());
        }
        self.helm_repositories.get((), || async { helm::repositories().map(Arc::new) }).await
    }

    /// What `helm registry login` or `docker login` has stored for a registry. None in a cluster.
    pub async fn users_chart_login(&self, url: &RepoUrl, name: Option<&str>) -> Result<RegistryLogin, Problem> {
        if self.store.is_some() {
            return Ok(RegistryLogin::Anonymous);
        }
        let chart = format!("{}/{}", compared(url.expose()), name.unwrap_or_default());
        for file in [helm::registry_config(), Config::own_path()] {
            let config = Config::read(file)?;
            if let Some(login) = config.ask_helper(&chart).await?.or_else(|| config.login(&chart)) {
                return Ok(login);
            }
        }
        Ok(RegistryLogin::Anonymous)
    }

    async fn find_chart_access(&self, request: &ChartRequest) -> Result<ChartAccess, Problem> {
        let url = &request.url;
        let mut access = ChartAccess {
            url: url.clone(),
            login: RegistryLogin::Anonymous,
            profile: Profile { roots: self.roots(url.id().host()).await?, ..Profile::default() },
            plain_http: false,
            pass_credentials: false,
            fingerprint: Fingerprint::default(),
        };
        if url.transport() == Transport::Http {
            access.login = login_in_url(url).map_or(RegistryLogin::Anonymous, RegistryLogin::Password);
            let wanted = compared(url.expose());
            if let Some(entry) = self.helm_repositories().await?.iter().find(|entry| compared(&entry.url) == wanted) {
                entry.apply(&mut access)?;
            }
        } else {
            access.login = self.users_chart_login(url, request.name.as_deref()).await?;
        }
        let secrets = self.chart_secrets().await?;
        let (described, supplier) = matching(&secrets, request);
        for secret in [described, supplier].into_iter().flatten() {
            take_settings(&mut access, secret);
        }
        if let Some(secret) = supplier {
            take_credentials(&mut access, secret);
        }
        Ok(access.with_fingerprint())
    }
}

fn login_in_url(url: &RepoUrl) -> Option<Login> {
    let url =
        url::Url::parse(url.expose()).ok().filter(|url| !url.username().is_empty() || url.password().is_some())?;
    let decode = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some(Login::new(&decode(url.username()), &decode(url.password().unwrap_or_default())))
}

fn take_settings(access: &mut ChartAccess, secret: &Secret) {
    access.profile.insecure |= secret.is_true("insecure");
    access.plain_http |= secret.is_true("insecureOCIForceHttp");
    if let Some(proxy) = secret.text("proxy") {
        access.profile.proxy = Some((proxy.trim().into(), secret.text("noProxy").unwrap_or_default().into()));
    }
}

fn take_credentials(access: &mut ChartAccess, secret: &Secret) {
    let trimmed = |key| secret.text(key).map(str::trim);
    if let Some((certificate, key)) = trimmed("tlsClientCertData").zip(trimmed("tlsClientCertKey")) {
        access.profile.identity = Some(format!("{certificate}\n{key}\n").into_bytes().into());
    }
    if let Some(password) = trimmed("password") {
        access.login = RegistryLogin::Password(Login::new(trimmed("username").unwrap_or_default(), password));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::SecretName;

    fn secret(name: &str, kind: &str, chart_type: &str, url: &str, project: &str) -> Secret {
        let fields = [("type", chart_type), ("url", url), ("project", project), ("password", "x")];
        Secret {
            name: SecretName { namespace: "argocd".into(), name: name.into() },
            argocd_type: Some(kind.into()),
            data: fields.iter().map(|(key, value)| ((*key).to_owned(), value.as_bytes().to_vec())).collect(),
        }
    }

    #[test]
    fn secrets_match_by_argo_cds_rules() {
        let secrets = [
            secret("git", "repository", "git", "https://other.example", ""),
            secret("host", "repo-creds", "helm", "https://charts.example", ""),
            secret("slash", "repo-creds", "helm", "https://slash.example/", ""),
            secret("anyone", "repository", "helm", "https://charts.example/a/", ""),
            secret("blue", "repository", "helm", "https://charts.example/a", "blue"),
            secret("bare", "repository", "helm", "reg.example/team", ""),
            secret("whole", "repository", "oci", "oci://reg.example/ops/db", "blue"),
        ];
        for (url, project, wanted) in [
            ("https://charts.example/a", "blue", Some("blue")),
            ("https://charts.example/a", "red", Some("anyone")),
            ("https://charts.example/b", "red", Some("host")),
            ("http://charts.example/a", "red", None),
            ("https://charts.example:8443/a", "red", Some("host")),
            ("https://slash.example:8443/a", "red", None),
            ("reg.example:5000/team", "red", None),
            ("https://charts.example.org/a", "red", None),
            ("https://other.example", "red", None),
            ("oci://reg.example/team", "red", Some("bare")),
            ("reg.example/team/sub", "red", Some("bare")),
            ("reg.example/team-b", "red", None),
            ("oci://reg.example/ops", "blue", Some("whole")),
            ("oci://reg.example/ops", "red", None),
        ] {
            let request = ChartRequest { url: RepoUrl::new(url), name: Some("db".into()), project: project.into() };
            let found = matching(&secrets, &request).1;
            assert_eq!(found.map(|secret| secret.name.name.as_str()), wanted, "{url} in {project}");
        }
    }
}
