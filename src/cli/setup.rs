//! The flags that say where Applications and their rules are, and which of them to write for.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;

use super::Stop;
use super::selector::Selector;
use super::serving::pod_namespace;
use crate::argocd::{AppBackend, Cluster, Files, Inventory, LiveFiles, RulesFrom, Server};
use crate::cycle::{LiveInventory, Scope};
use crate::model::{AppId, Glob, Invalid, SubjectResult};
use crate::rules::{Idle, Resource, Survey, TrackedApp};

/// Where Argo CD is assumed to be when there is no cluster to ask.
const USUAL_NAMESPACE: &str = "argocd";

/// The incumbent reads the list as CSV, so quotes that no shell has removed do not count.
fn name_pattern(text: &str) -> Result<Glob, Invalid> {
    text.trim_matches('"').parse()
}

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
    #[arg(long, value_name = "GLOB", value_delimiter = ',', value_parser = name_pattern)]
    match_application_name: Vec<Glob>,
    /// Update only Applications that match this label selector
    #[arg(long, value_name = "SELECTOR", value_parser = super::selector::parse)]
    match_application_label: Option<Selector>,
    /// Whether rules are read from annotations, or from ImageUpdater resources [default: annotations; v1: resources]
    #[arg(long, value_name = "KIND")]
    rules_from: Option<RulesFrom>,
    #[command(flatten)]
    server: ServerFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Argo CD's API")]
struct ServerFlags {
    /// Through which API Applications are listed and patched
    #[arg(long, env = "APPLICATIONS_API", value_name = "API", default_value = "kubernetes")]
    applications_api: Api,
    /// Argo CD's host, with its port and path if need be [default: argocd-server.<its namespace>]
    #[arg(long, env = "ARGOCD_SERVER", value_name = "ADDRESS")]
    argocd_server_addr: Option<String>,
    /// An account's or a project role's token
    #[arg(long, env = "ARGOCD_TOKEN", value_name = "TOKEN", hide_env_values = true)]
    argocd_auth_token: Option<String>,
    /// Do not check its TLS certificate
    #[arg(long, env = "ARGOCD_INSECURE")]
    argocd_insecure: bool,
    /// Talk plain HTTP to it
    #[arg(long, env = "ARGOCD_PLAINTEXT")]
    argocd_plaintext: bool,
    /// Use no cluster beside it, not even the daemon's own
    #[arg(long)]
    disable_kubernetes: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Api {
    Kubernetes,
    Argocd,
}

/// Where the Applications are, and which of them to write for.
pub(super) struct Setup {
    pub backend: AppBackend,
    pub argocd_namespace: String,
    /// `None` stands for all.
    pub namespaces: Vec<Option<String>>,
    pub scope: Scope,
    /// The flags that narrow the scope, if there are any.
    pub shard: Option<String>,
    pub rules_from: RulesFrom,
    /// `--rules-from` was not given.
    pub has_default_rules: bool,
    /// Only its own namespace is watched, and no flag says so.
    has_default_namespace: bool,
}

/// What there is for one cycle.
pub(super) struct Listing {
    pub everyone: Vec<Arc<TrackedApp>>,
    /// Those that rules come from.
    pub resources: Vec<Arc<Resource>>,
    pub live: Option<Arc<LiveInventory>>,
}

impl Applications {
    /// Gives Argo CD's namespace too.
    async fn backend(&self, is_daemon: bool) -> Result<(AppBackend, String), String> {
        let (given, flags) = (self.argocd_namespace.as_deref().filter(|namespace| !namespace.is_empty()), &self.server);
        let connect = async || Cluster::connect(self.kubeconfig.as_deref(), given).await.map(Arc::new);
        if !self.file.is_empty() {
            let namespace = given.unwrap_or(USUAL_NAMESPACE);
            return Ok((AppBackend::Files(Arc::new(Files::read(&self.file, namespace)?)), namespace.to_owned()));
        }
        if flags.applications_api == Api::Kubernetes {
            return connect()
                .await
                .map(|cluster| (AppBackend::Cluster(cluster.clone()), cluster.argocd_namespace.clone()));
        }
        // A CI job's pod has an account too, but not one that may read Argo CD's Secrets.
        let has_cluster = self.kubeconfig.is_some() || (is_daemon && pod_namespace().is_some());
        let cluster = if has_cluster && !flags.disable_kubernetes { Some(connect().await?) } else { None };
        let namespace =
            cluster.as_ref().map_or(given.unwrap_or(USUAL_NAMESPACE), |cluster| &cluster.argocd_namespace).to_owned();
        let address = flags.argocd_server_addr.clone().filter(|address| !address.is_empty());
        let address = address.unwrap_or_else(|| format!("argocd-server.{namespace}"));
        let server = Server::new(
            &address,
            flags.argocd_auth_token.as_deref(),
            flags.argocd_plaintext,
            flags.argocd_insecure,
            &namespace,
        )?;
        Ok((AppBackend::Server(Arc::new(server), cluster), namespace))
    }

    fn shard(&self) -> Option<String> {
        let names = self.match_application_name.iter().map(|glob| format!("name {glob}"));
        let labels = self
            .match_application_label
            .iter()
            .filter(|selector| !selector.text.is_empty())
            .map(|selector| format!("label {}", selector.text));
        let filters: Vec<_> = names.chain(labels).collect();
        (!filters.is_empty()).then(|| filters.join(", "))
    }

    pub(super) async fn set_up(&self, is_v1: bool, is_daemon: bool) -> Result<Setup, Stop> {
        let (backend, argocd_namespace) = self.backend(is_daemon).await.map_err(Stop::Usage)?;
        let given = self.watch_namespaces.iter().chain(&self.application_namespace).map(|name| name.trim().to_owned());
        let mut given: BTreeSet<_> = given.filter(|name| !name.is_empty()).collect();
        let own_cluster = backend.cluster().filter(|_| is_v1 && given.is_empty());
        let has_default_namespace = own_cluster.is_some();
        if let Some(cluster) = own_cluster {
            given.insert(pod_namespace().unwrap_or_else(|| cluster.own_namespace().to_owned()));
        }
        let namespaces: Vec<_> =
            if given.is_empty() || given.contains("*") { vec![None] } else { given.into_iter().map(Some).collect() };
        let rules_from = self.rules_from.unwrap_or(if is_v1 { RulesFrom::Resources } else { RulesFrom::Annotations });
        let (names, labels, within) =
            (self.match_application_name.clone(), self.match_application_label.clone(), namespaces.clone());
        let scope: Scope = Arc::new(move |tracked, _| {
            (names.is_empty() || names.iter().any(|glob| glob.matches(&tracked.id.name)))
                && labels.as_ref().is_none_or(|selector| selector.matches(&tracked.labels))
                && within.iter().any(|namespace| namespace.as_deref().is_none_or(|name| *name == *tracked.id.namespace))
        });
        Ok(Setup {
            backend,
            argocd_namespace,
            namespaces,
            scope,
            shard: self.shard(),
            rules_from,
            has_default_rules: self.rules_from.is_none(),
            has_default_namespace,
        })
    }
}

impl Setup {
    pub(super) async fn list(&self) -> Result<Listing, Stop> {
        if let AppBackend::Files(files) = &self.backend {
            let (files, everyone, resources) = LiveFiles::new(files.clone(), self.rules_from);
            return Ok(Listing { everyone, resources, live: Some(LiveInventory::of_files(files)) });
        }
        let inventory = Inventory::list(self.backend.clone(), &self.namespaces, self.rules_from).await?;
        let resources = inventory.resources();
        let (live, everyone) = LiveInventory::of_api(inventory, || true);
        Ok(Listing { everyone, resources, live: Some(live) })
    }

    /// The results of resources and manifests that cannot be used.
    pub(super) fn unusable(&self, resources: &[Arc<Resource>]) -> Vec<Arc<SubjectResult>> {
        let of_resources = resources.iter().filter_map(|resource| resource.failure());
        of_resources.chain(self.unreadable_manifests()).map(Arc::new).collect()
    }

    /// A file stands where the Application's name would.
    pub(super) fn unreadable_manifests(&self) -> Vec<SubjectResult> {
        let AppBackend::Files(files) = &self.backend else { return Vec::new() };
        let id = |file: &std::path::Path| AppId { namespace: "".into(), name: file.display().to_string().into() };
        files
            .unreadable
            .iter()
            .map(|unreadable| SubjectResult::failed(id(&unreadable.file), &unreadable.problem))
            .collect()
    }

    /// The namespaces in which to look for resources that give no rules, in order to warn of them.
    pub(super) fn resource_search(&self) -> Vec<Option<String>> {
        match self.rules_from {
            RulesFrom::Annotations => self.namespaces.clone(),
            // The incumbent's v1.0 and v1.1 watched all, with the same arguments.
            RulesFrom::Resources if self.has_default_namespace => vec![None],
            RulesFrom::Resources => Vec::new(),
        }
    }

    /// The listing, and what leads to no result.
    pub(super) async fn list_with_idle(&self) -> Result<(Listing, Vec<Idle>), Stop> {
        let search = self.resource_search();
        let (listing, visible) = tokio::join!(self.list(), self.backend.visible_resources(&search));
        let (listing, visible) = (listing?, visible.unwrap_or_default());
        let survey = Survey {
            everyone: &listing.everyone,
            resources: &listing.resources,
            // Files are read whatever their namespace.
            namespaces: if self.backend.is_files() { &[None] } else { &self.namespaces },
            is_in_scope: &|tracked| (self.scope)(tracked, None),
        };
        let mut idle = match self.rules_from {
            RulesFrom::Annotations => Survey { resources: &visible, ..survey }.under_annotations(),
            RulesFrom::Resources => survey.under_resources(&visible),
        };
        if let AppBackend::Files(files) = &self.backend {
            idle.extend(files.idle());
        }
        Ok((listing, idle))
    }
}
