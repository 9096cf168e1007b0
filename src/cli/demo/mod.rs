//! `demo`: the real pipeline, on an embedded registry and a git repository in a temporary folder.

mod fleet;
mod registry;
mod serve;
mod world;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use self::fleet::Fleet;
use super::flags::DEFAULT_AUTHOR;
use super::logging::{self, Format, Verbosity};
use super::serving::bind_address;
use super::{Stop, exit_code, explain, terminal};
use crate::argocd::{AppBackend, Files};
use crate::credentials::Trust;
use crate::cycle::{CycleSettings, Engine, Prove};
use crate::daemon::Address;
use crate::deliver::{CommitMethod, CommitPer, CommitSettings, CommitTemplate};
use crate::git::Author;
use crate::registry::Config;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Where to leave the repository and the manifest; it must be empty or missing [default: a new temporary folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// Serve the page for a sample fleet, until it is stopped
    #[arg(long)]
    serve: bool,
    /// Where to serve it; port 0 takes any that is free
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0", value_parser = bind_address)]
    ui_address: Address,
}

pub(super) async fn run(args: Args) -> Result<ExitCode, Stop> {
    let folder = match args.dir {
        Some(folder) if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) => {
            return Err(Stop::Usage(format!("{} is not empty; name a new folder", folder.display())));
        }
        Some(folder) => std::fs::create_dir_all(&folder)
            .and_then(|()| folder.canonicalize())
            .map_err(|error| Stop::Usage(format!("{} cannot be made: {error}", folder.display())))?,
        None => tempfile::TempDir::with_prefix("tagwright-demo-")?.keep(),
    };
    let (repository, manifest) = (folder.join("config.git"), folder.join("application.yaml"));
    let git_failed = |error: git2::Error| Stop::Failed(format!("{}: {}", repository.display(), error.message()));
    let fleet = if args.serve { Some(Fleet::read().map_err(Stop::Failed)?) } else { None };
    let registry = registry::serve(fleet.as_ref().map(|fleet| fleet.images.clone()).unwrap_or_default()).await?;
    let (manifests, in_git) = match &fleet {
        Some(fleet) => (fleet.manifests(&repository, registry), fleet.files()),
        None => (world::shop_manifests(&repository, registry), world::shop_files(&repository, registry)),
    };
    std::fs::write(&manifest, manifests)?;
    let files = Arc::new(Files::read(std::slice::from_ref(&manifest), "argocd").map_err(Stop::Failed)?);
    let engine = Engine::new(AppBackend::Files(files.clone())).map_err(Stop::Failed)?;
    world::create_repository(&repository, &in_git).map_err(git_failed)?;
    if args.serve {
        let note =
            format!("Its Applications and their repository are in {}. Press Ctrl-C to stop.\n", folder.display());
        return serve::serve(engine, settings(registry)?, args.ui_address, note).await;
    }
    logging::start(Verbosity::Warn, Format::Text);
    let report =
        engine.cycle(settings(registry)?, files.applications.clone(), Arc::new(|_, _| true), Arc::default()).await;
    for tracked in files.applications.iter().filter(|tracked| tracked.rules.is_some()) {
        terminal::print(&explain::render(tracked, &report).map_err(std::io::Error::other)?)?;
    }
    let mut commits: Vec<_> = report.results().filter_map(|result| result.commit.as_deref()).collect();
    commits.dedup();
    for commit in commits {
        let (header, diff) = world::show(&repository, commit).map_err(git_failed)?;
        terminal::print(&format!("\n{header}\n{}", terminal::coloured_diff(&diff, "")))?;
    }
    let (manifest, repository) = (manifest.display(), repository.display());
    terminal::print(&format!(
        "\nThe Application is in {manifest}. To look at the repository:\n  git -C {repository} log -p\n"
    ))?;
    Ok(exit_code(report.counts().errors == 0))
}

fn settings(registry: SocketAddr) -> Result<CycleSettings, Stop> {
    Ok(CycleSettings {
        order: None,
        scan: None,
        revert_depth: 0,
        dry_run: false,
        explain: true,
        events: false,
        prove: Prove::Never,
        commits: CommitSettings {
            author: Author { name: DEFAULT_AUTHOR[0].into(), email: DEFAULT_AUTHOR[1].into(), key: None },
            sign_off: false,
            template: Arc::new(CommitTemplate::parse("").map_err(Stop::Failed)?),
            per: CommitPer::Application,
            method: CommitMethod::Git,
        },
        live: None,
        repeats: false,
        pushed: None,
        trust: Trust { argocd_namespace: "argocd".into(), own_manifests: true, ..Trust::default() },
        registries: Arc::new(Config::parse(&registry::configuration(registry)).map_err(Stop::Failed)?),
    })
}
