//! The user's own settings for Helm: `repositories.yaml`, and where `helm registry login` writes.

use std::path::PathBuf;

use serde::Deserialize;

use super::chart_access::ChartAccess;
use super::login::Login;
use super::registry_login::RegistryLogin;
use crate::model::{Code, Problem};

/// What `helm repo add` has stored.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Repository {
    pub name: String,
    pub url: String,
    username: Option<String>,
    password: Option<String>,
    #[serde(rename = "certFile")]
    cert_file: Option<String>,
    #[serde(rename = "keyFile")]
    key_file: Option<String>,
    #[serde(rename = "caFile")]
    ca_file: Option<String>,
    insecure_skip_tls_verify: bool,
    pass_credentials_all: bool,
}

/// The file that `variable` names, or else `name` in Helm's folder.
fn config_file(variable: &str, name: &str) -> Option<PathBuf> {
    let given = |variable: &str| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let all_programs = || given("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(usual)));
    let folder = || given("HELM_CONFIG_HOME").or_else(|| Some(all_programs()?.join("helm")));
    given(variable).or_else(|| Some(folder()?.join(name)))
}

/// It has the format of Docker's `config.json`.
pub(super) fn registry_config() -> Option<PathBuf> {
    config_file("HELM_REGISTRY_CONFIG", "registry/config.json")
}

/// A parser's message could quote a password, so none is kept.
pub(super) fn repositories() -> Result<Vec<Repository>, Problem> {
    #[derive(Deserialize)]
    struct File {
        repositories: Option<Vec<Repository>>,
    }
    let Some(path) = config_file("HELM_REPOSITORY_CONFIG", "repositories.yaml") else { return Ok(Vec::new()) };
    let Ok(text) = std::fs::read_to_string(&path) else { return Ok(Vec::new()) };
    let file = serde_saphyr::from_str::<Option<File>>(&text).map_err(|_| {
        let cause = format!("{} is not Helm's list of repositories", path.display());
        Code::Credentials.problem(cause, "correct it, or run `helm repo add` again")
    })?;
    Ok(file.and_then(|file| file.repositories).unwrap_or_default())
}

impl Repository {
    pub(super) fn apply(&self, access: &mut ChartAccess) -> Result<(), Problem> {
        let read = |path: &Option<String>| match path.as_deref() {
            None | Some("") => Ok(None),
            Some(path) => std::fs::read(path).map(Some).map_err(|error| {
                Code::Credentials.problem(format!("{path} cannot be read: {error}"), "correct Helm's repositories.yaml")
            }),
        };
        if let Some(password) = self.password.as_deref().filter(|password| !password.is_empty()) {
            access.login = RegistryLogin::Password(Login::new(self.username.as_deref().unwrap_or_default(), password));
        }
        if let Some(roots) = read(&self.ca_file)? {
            access.profile.roots = Some(roots.into());
        }
        if let Some((certificate, key)) = read(&self.cert_file)?.zip(read(&self.key_file)?) {
            access.profile.identity = Some([certificate, key].join(&b'\n').into());
        }
        access.profile.insecure = self.insecure_skip_tls_verify;
        access.pass_credentials = self.pass_credentials_all;
        Ok(())
    }
}
