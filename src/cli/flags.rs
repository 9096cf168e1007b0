//! The flags for registries, commits and logs, and the settings that are built from them.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Args;

use super::logging::{self, Format, Verbosity};
use super::setup::Setup;
use super::{Stop, exit_code};
use crate::credentials::Trust;
use crate::cycle::{CycleSettings, Prove};
use crate::deliver::{CommitMethod, CommitPer, CommitSettings, CommitTemplate};
use crate::git::{Author, SigningKey};
use crate::model::Tool;
use crate::observe::Report;
use crate::registry;
use crate::render::find_tool;
use crate::runtime::warn_once;

pub(super) const DEFAULT_AUTHOR: [&str; 2] = ["argocd-image-updater", "noreply@argoproj.io"];

#[derive(Args)]
#[command(next_help_heading = "Registries and git")]
pub(super) struct Access {
    /// The registries' settings; the file may be missing
    #[arg(long, value_name = "PATH", default_value = "/app/config/registries.conf")]
    registries_conf_path: PathBuf,
    /// Let annotations name these credentials too, as in `secret:shared/*`, `env:TOKEN` or `ext:/scripts/*`
    #[arg(long, value_name = "GLOB")]
    allow_credential_source: Vec<globset::Glob>,
    /// Which updates are rendered with helm or kustomize before they are written
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    prove: Prove,
    /// How many of a branch's last commits are searched for reverts; 0 turns that off
    #[arg(long, value_name = "COMMITS", default_value_t = 50)]
    revert_depth: u16,
    /// The name on commits
    #[arg(long, env = "GIT_COMMIT_USER", value_name = "NAME", default_value = DEFAULT_AUTHOR[0])]
    git_commit_user: String,
    /// The address on commits
    #[arg(long, env = "GIT_COMMIT_EMAIL", value_name = "ADDRESS", default_value = DEFAULT_AUTHOR[1])]
    git_commit_email: String,
    /// Make one commit for each Application, or one for each push
    #[arg(long, value_name = "UNIT", default_value = "application")]
    commit_per: CommitPer,
    /// With `api`, a GitHub App's commits are made, and signed, by GitHub
    #[arg(long, env = "GIT_COMMIT_METHOD", value_name = "METHOD", default_value = "git")]
    git_commit_method: CommitMethod,
    /// A Go template for commit messages; the file may be missing
    #[arg(long, value_name = "PATH", default_value = "/app/config/commit.template")]
    git_commit_message_path: PathBuf,
    /// Add a Signed-off-by line
    #[arg(long, env = "GIT_COMMIT_SIGN_OFF")]
    git_commit_sign_off: bool,
    /// Sign commits with this key: an id that gpg knows, or the path of an SSH private key
    #[arg(long, env = "GIT_COMMIT_SIGNING_KEY", value_name = "KEY")]
    git_commit_signing_key: Option<String>,
    /// Which kind of key that is
    #[arg(long, env = "GIT_COMMIT_SIGNING_METHOD", value_name = "METHOD", default_value = "openpgp")]
    git_commit_signing_method: SigningMethod,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum SigningMethod {
    Openpgp,
    Ssh,
}

impl Access {
    /// For a cycle that writes, and sends events.
    pub(super) fn settings(&self, setup: &Setup) -> Result<CycleSettings, String> {
        if self.prove == Prove::Always
            && [Tool::Helm, Tool::Kustomize].into_iter().all(|tool| find_tool(tool).is_none())
        {
            return Err(missing_tool("helm or kustomize"));
        }
        let key = self.git_commit_signing_key.clone().filter(|key| !key.is_empty()).map(|key| {
            match self.git_commit_signing_method {
                SigningMethod::Openpgp => SigningKey::OpenPgp(key),
                SigningMethod::Ssh => SigningKey::Ssh(key.into()),
            }
        });
        let author = Author { name: self.git_commit_user.clone(), email: self.git_commit_email.clone(), key };
        if !author.is_valid() {
            return Err("--git-commit-user and --git-commit-email must not be empty, or hold `<` or `>`".into());
        }
        let allowed = globset::GlobSet::new(&self.allow_credential_source)
            .map_err(|error| format!("--allow-credential-source: {error}"))?;
        Ok(CycleSettings {
            dry_run: false,
            explain: false,
            events: true,
            prove: self.prove,
            revert_depth: self.revert_depth,
            order: None,
            scan: None,
            commits: CommitSettings {
                author,
                sign_off: self.git_commit_sign_off,
                template: Arc::new(configuration(&self.git_commit_message_path, CommitTemplate::parse)?),
                per: self.commit_per,
                method: self.git_commit_method,
            },
            trust: Trust {
                argocd_namespace: setup.argocd_namespace.clone(),
                allowed,
                own_manifests: setup.backend.is_files(),
            },
            registries: Arc::new(configuration(&self.registries_conf_path, registry::Config::parse)?),
            live: None,
            repeats: false,
            pushed: None,
        })
    }
}

fn missing_tool(name: impl std::fmt::Display) -> String {
    format!("`--prove always` needs {name} on PATH; install it, or use `--prove auto`")
}

/// The exit code of a cycle. A tool that `--prove always` lacked is a mistake of the set-up.
pub(super) fn ending(report: &Report) -> Result<ExitCode, Stop> {
    match report.missing_tool {
        Some(tool) => Err(Stop::Usage(missing_tool(tool))),
        None => Ok(exit_code(report.counts().errors == 0)),
    }
}

/// A configuration file. One that is missing is empty.
pub(super) fn configuration<T>(
    path: &std::path::Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, String> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
        Err(error) if error.kind() == std::io::ErrorKind::IsADirectory => {
            // Kubernetes mounts a folder for a `subPath` that its ConfigMap lacks.
            warn_once(format!("{} is a folder, so the defaults apply; name a file", path.display()));
            Ok(String::new())
        }
        read => read.map_err(|error| error.to_string()),
    };
    text.and_then(|text| parse(&text)).map_err(|why| format!("{} cannot be used: {why}", path.display()))
}

#[derive(Args)]
#[command(next_help_heading = "Logs")]
pub(super) struct Logs {
    /// The least important messages to show
    #[arg(long, env = "IMAGE_UPDATER_LOGLEVEL", value_name = "LEVEL", default_value = "info", ignore_case = true)]
    loglevel: Verbosity,
    /// How log lines look; they always go to standard error
    #[arg(long, env = "IMAGE_UPDATER_LOGFORMAT", value_name = "FORMAT", default_value = "text", ignore_case = true)]
    logformat: Format,
}

impl Logs {
    pub(super) fn start(&self) {
        logging::start(self.loglevel, self.logformat);
    }
}
