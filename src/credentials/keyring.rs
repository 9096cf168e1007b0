//! The cluster's Secrets and trust settings, each read at most once a cycle.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;

use super::chart_access::{ChartAccess, ChartRequest};
use super::git_access::{GitAccess, GitRequest};
use super::helm;
use super::login::Fingerprint;
use super::login_cache::LoginCache;
use super::registry_login::RegistryLogin;
use crate::model::{Code, Problem, SecretName};
use crate::net::Memo;

/// Where the incumbent's Deployment mounts these ConfigMaps.
const TLS_MOUNT: &str = "/app/config/tls";
const SSH_MOUNT: &str = "/app/config/ssh/ssh_known_hosts";

pub struct Secret {
    pub name: SecretName,
    /// The label `argocd.argoproj.io/secret-type`.
    pub argocd_type: Option<String>,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Secret {
    /// A key's text, unless it is missing, empty or binary.
    pub fn text(&self, key: &str) -> Option<&str> {
        std::str::from_utf8(self.data.get(key)?).ok().filter(|text| !text.trim().is_empty())
    }

    /// True is spelt as Go's `ParseBool` takes it, or as YAML does.
    pub(super) fn is_true(&self, key: &str) -> bool {
        self.text(key)
            .is_some_and(|text| matches!(text.trim().to_ascii_lowercase().as_str(), "true" | "t" | "1" | "yes"))
    }
}

/// A cluster, as far as credentials need one.
pub trait Store: Send + Sync {
    fn secret<'a>(&'a self, name: &'a SecretName) -> BoxFuture<'a, Result<Secret, Problem>>;
    /// The Secrets of Argo CD's namespace that describe repositories.
    fn repository_secrets(&self) -> BoxFuture<'_, Result<Vec<Secret>, Problem>>;
    /// A ConfigMap of Argo CD's namespace; empty if it is missing or not ours to read.
    fn config_map<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<BTreeMap<String, String>, Problem>>;
}

type Shared<T> = Result<Arc<T>, Problem>;

/// Without a store, credentials come from the environment, as in CI.
pub struct Keyring {
    pub(super) login_cache: Arc<LoginCache>,
    pub(super) started: Instant,
    pub(super) store: Option<Arc<dyn Store>>,
    secrets: Memo<SecretName, Shared<Secret>>,
    repositories: Memo<(), Shared<Vec<Secret>>>,
    config_maps: Memo<&'static str, Shared<BTreeMap<String, String>>>,
    /// By source and subject, and by whether one from an earlier cycle is ruled out.
    pub(super) registry_logins: Memo<(Fingerprint, bool), Result<RegistryLogin, Problem>>,
    pub(super) git_access: Memo<GitRequest, Shared<GitAccess>>,
    pub(super) chart_access: Memo<ChartRequest, Shared<ChartAccess>>,
    pub(super) helm_repositories: Memo<(), Shared<Vec<helm::Repository>>>,
}

impl Keyring {
    pub fn new(store: Option<Arc<dyn Store>>, login_cache: Arc<LoginCache>) -> Self {
        Self {
            login_cache,
            started: Instant::now(),
            store,
            secrets: Memo::default(),
            repositories: Memo::default(),
            config_maps: Memo::default(),
            registry_logins: Memo::default(),
            git_access: Memo::default(),
            chart_access: Memo::default(),
            helm_repositories: Memo::default(),
        }
    }

    pub async fn secret(&self, name: &SecretName) -> Shared<Secret> {
        let no_cluster = || {
            Code::Credentials.problem(
                format!("there is no cluster to read the Secret {name} from"),
                "run with a kubeconfig and without `--file`, or use `env:`",
            )
        };
        let store = self.store.as_ref().ok_or_else(no_cluster)?;
        self.secrets.get(name.clone(), || async { store.secret(name).await.map(Arc::new) }).await
    }

    pub async fn repository_secrets(&self) -> Shared<Vec<Secret>> {
        let Some(store) = &self.store else { return Ok(Arc::default()) };
        self.repositories.get((), || async { store.repository_secrets().await.map(Arc::new) }).await
    }

    async fn config_map(&self, name: &'static str) -> Shared<BTreeMap<String, String>> {
        let Some(store) = &self.store else { return Ok(Arc::default()) };
        self.config_maps.get(name, || async { store.config_map(name).await.map(Arc::new) }).await
    }

    /// The CA bundle that Argo CD has for a host name.
    pub async fn roots(&self, host: &str) -> Result<Option<Arc<[u8]>>, Problem> {
        let listed = self.config_map("argocd-tls-certs-cm").await?.get(host).map(|pem| pem.as_bytes().into());
        Ok(listed
            .or_else(|| std::fs::read(Path::new(TLS_MOUNT).join(Path::new(host).file_name()?)).ok().map(Arc::from)))
    }

    /// All host keys that Argo CD, the mount and this machine's user know, in OpenSSH's format.
    pub(super) async fn known_hosts(&self) -> Result<String, Problem> {
        let listed = self.config_map("argocd-ssh-known-hosts-cm").await?.get("ssh_known_hosts").cloned();
        let own = std::env::home_dir().map(|home| home.join(".ssh/known_hosts"));
        let files = [SSH_MOUNT.into(), "/etc/ssh/ssh_known_hosts".into()].into_iter().chain(own);
        Ok(files.filter_map(|path| std::fs::read_to_string(path).ok()).chain(listed).collect::<Vec<_>>().join("\n"))
    }
}
