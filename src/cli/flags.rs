//! The flags that subcommands share, and what is built from them.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use futures::future::join_all;
use kube::core::{Selector, SelectorExt};

use super::Stop;
use super::logging::{self, Format, Verbosity};
use crate::argocd::{Cluster, Files, Home, Inventory};
use crate::credentials::Trust;
use crate::cycle::{CommitMethod, CommitPer, Guard, Scope, Settings, Template};
use crate::git::{Author, SigningKey};
use crate::image::Glob;
use crate::model::{AppId, Code, ImageResult};
use crate::registry;
use crate::rules::Found;

/// Where Argo CD is assumed to be when there is no cluster to ask.
const USUAL_NAMESPACE: &str = "argocd";
pub(super) const DEFAULT_AUTHOR: [&str; 2] = ["argocd-image-updater", "noreply@argoproj.io"];

#[derive(Args)]
#[command(next_help_heading = "Applications")]
pub(super) struct Applications {
    /// Read Applications from manifests instead of a cluster: files, folders, or `-` for standard input
    #[arg(long, short, value_name = "PATH", num_args = 1.., action = clap::ArgAction::Append)]
    file: Vec<PathBuf>,
    /// The cluster's kubeconfig [default: KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, value_name = "PATH")]
    kubeconfig: Option<PathBuf>,
    /// Where Argo CD keeps its repository Secrets and AppProjects [default: the pod's or the kubeconfig's; `argocd` with --file]
    #[arg(long, env = "ARGOCD_NAMESPACE", value_name = "NAME")]
    argocd_namespace: Option<String>,
    /// Look for Applications only in this namespace [default: all; v1: the pod's]
    #[arg(long, value_name = "NAME")]
    application_namespace: Option<String>,
    /// Look for Applications in these namespaces, or in all with `*`
    #[arg(long, env = "IMAGE_UPDATER_WATCH_NAMESPACES", value_name = "NAMES", value_delimiter = ',')]
    watch_namespaces: Vec<String>,
    /// Update only Applications whose name matches one of these globs
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    match_application_name: Vec<Glob>,
    /// Update only Applications that match this label selector
    #[arg(long, value_name = "SELECTOR", value_parser = super::selector::parse)]
    match_application_label: Option<Selector>,
    /// Where rules are read from. This release cannot carry out ImageUpdater resources [default: annotations; v1: resources]
    #[arg(long, value_name = "KIND")]
    rules_from: Option<RulesFrom>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum RulesFrom {
    Annotations,
    Resources,
}

/// Where the Applications are, and which of them to write for.
pub(super) struct Setup {
    pub home: Home,
    pub argocd_namespace: String,
    /// `None` stands for all.
    pub namespaces: Vec<Option<String>>,
    pub scope: Scope,
    rules_from: RulesFrom,
}

impl Applications {
    pub(super) async fn set_up(&self, is_v1: bool) -> Result<Setup, Stop> {
        let namespace = self.argocd_namespace.as_deref().filter(|namespace| !namespace.is_empty());
        let (home, argocd_namespace) = if self.file.is_empty() {
            let cluster = Cluster::connect(self.kubeconfig.as_deref(), namespace).await.map_err(Stop::Usage)?;
            let namespace = cluster.argocd_namespace.clone();
            (Home::Cluster(Arc::new(cluster)), namespace)
        } else {
            let namespace = namespace.unwrap_or(USUAL_NAMESPACE);
            (Home::Files(Arc::new(Files::read(&self.file, namespace).map_err(Stop::Usage)?)), namespace.to_owned())
        };
        let given = self.watch_namespaces.iter().chain(&self.application_namespace).map(|name| name.trim().to_owned());
        let mut given: BTreeSet<_> = given.filter(|name| !name.is_empty()).collect();
        let own = home.cluster().filter(|_| is_v1 && given.is_empty());
        given.extend(
            own.map(|cluster| super::serving::pod_namespace().unwrap_or_else(|| cluster.own_namespace().to_owned())),
        );
        let namespaces: Vec<_> =
            if given.is_empty() || given.contains("*") { vec![None] } else { given.into_iter().map(Some).collect() };
        let rules_from = self.rules_from.unwrap_or(if is_v1 { RulesFrom::Resources } else { RulesFrom::Annotations });
        let (names, labels, within) =
            (self.match_application_name.clone(), self.match_application_label.clone(), namespaces.clone());
        let scope: Scope = Arc::new(move |found, _| {
            rules_from == RulesFrom::Annotations
                && (names.is_empty() || names.iter().any(|glob| glob.matches(&found.id.name)))
                && labels.as_ref().is_none_or(|selector| selector.matches(&found.labels))
                && within.iter().any(|namespace| namespace.as_deref().is_none_or(|name| *name == *found.id.namespace))
        });
        Ok(Setup { home, argocd_namespace, namespaces, scope, rules_from })
    }
}

impl Setup {
    /// The Applications and, in a cluster, the means to see them change.
    pub(super) async fn list(&self) -> Result<(Vec<Arc<Found>>, Option<Guard>), Stop> {
        match &self.home {
            Home::Files(files) => Ok((files.applications.clone(), None)),
            Home::Cluster(cluster) => {
                let inventory = Inventory::list(cluster.clone(), &self.namespaces).await?;
                Ok((inventory.everyone().await?, Some(Guard { inventory, may_write: Arc::new(|| true) })))
            }
        }
    }

    /// A file stands where the Application's name would.
    pub(super) fn unreadable_manifests(&self) -> Vec<ImageResult> {
        let Home::Files(files) = &self.home else { return Vec::new() };
        let id = |file: &std::path::Path| AppId { namespace: "".into(), name: file.display().to_string().into() };
        files
            .unreadable
            .iter()
            .map(|unreadable| ImageResult::failed(id(&unreadable.file), &unreadable.problem))
            .collect()
    }

    /// A failure for each `ImageUpdater` that rules were to come from. Where they were not, those are mentioned in the log.
    pub(super) async fn unsupported_resources(&self) -> Vec<ImageResult> {
        let lists =
            self.home.cluster().into_iter().flat_map(|cluster| {
                self.namespaces.iter().map(|namespace| cluster.image_updaters(namespace.as_deref()))
            });
        let resources = join_all(lists).await.concat();
        let problem = Code::Unsupported.problem(
            "this release cannot carry out ImageUpdater resources",
            "annotate the Applications, and give `--rules-from annotations`",
        );
        match (self.rules_from, resources.first()) {
            (RulesFrom::Resources, Some(_)) => {
                return resources.into_iter().map(|id| ImageResult::failed(id, &problem)).collect();
            }
            (RulesFrom::Resources, None) => {
                tracing::warn!("rules are to come from resources, so nothing is updated: {problem}")
            }
            (RulesFrom::Annotations, Some(first)) => tracing::warn!(
                "{} ImageUpdater resources, such as {first}, are passed over: rules come from annotations",
                resources.len()
            ),
            (RulesFrom::Annotations, None) => {}
        }
        Vec::new()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Registries and git")]
pub(super) struct Access {
    /// The registries' settings; the file may be missing
    #[arg(long, value_name = "PATH", default_value = "/app/config/registries.conf")]
    registries_conf_path: PathBuf,
    /// Let annotations name these credentials too, as in `secret:shared/*`, `env:TOKEN` or `ext:/scripts/*`
    #[arg(long, value_name = "GLOB")]
    allow_credential_source: Vec<globset::Glob>,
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
    pub(super) fn settings(&self, setup: &Setup) -> Result<Settings, String> {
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
        Ok(Settings {
            dry_run: false,
            explain: false,
            events: true,
            author,
            sign_off: self.git_commit_sign_off,
            template: Arc::new(configuration(&self.git_commit_message_path, Template::parse)?),
            commit_per: self.commit_per,
            commit_method: self.git_commit_method,
            trust: Trust {
                argocd_namespace: setup.argocd_namespace.clone(),
                allowed,
                own_manifests: setup.home.cluster().is_none(),
            },
            registries: Arc::new(configuration(&self.registries_conf_path, registry::Config::parse)?),
            guard: None,
            repeats: false,
        })
    }
}

/// A configuration file. One that is missing is empty.
pub(super) fn configuration<T>(
    path: &std::path::Path,
    parse: impl FnOnce(&str) -> Result<T, String>,
) -> Result<T, String> {
    let text = match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(String::new()),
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
