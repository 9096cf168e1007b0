//! `demo`: the real pipeline, on an embedded registry and a git repository in a temporary folder.

mod registry;
mod world;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use super::flags::DEFAULT_AUTHOR;
use super::logging::{self, Format, Verbosity};
use super::{Stop, exit_code, explain, terminal};
use crate::argocd::{AppBackend, Files};
use crate::credentials::Trust;
use crate::cycle::{CycleSettings, Engine, Prove};
use crate::deliver::{CommitMethod, CommitPer, CommitSettings, CommitTemplate};
use crate::git::Author;
use crate::registry::Config;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Where to leave the repository and the manifest; it must be empty or missing [default: a new temporary folder]
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
}

pub(super) async fn run(args: Args) -> Result<ExitCode, Stop> {
    logging::start(Verbosity::Warn, Format::Text);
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
    let registry = registry::serve().await?;
    world::write_manifests(&manifest, &repository, registry)?;
    let files = Arc::new(Files::read(std::slice::from_ref(&manifest), "argocd").map_err(Stop::Failed)?);

    let engine = Engine::new(AppBackend::Files(files.clone())).map_err(Stop::Failed)?;
    let git_failed = |error: git2::Error| Stop::Failed(format!("{}: {}", repository.display(), error.message()));
    world::create_repository(&repository, registry).map_err(git_failed)?;
    let settings = CycleSettings {
        order: None,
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
    };

    let report = engine.cycle(settings, files.applications.clone(), Arc::new(|_, _| true), Arc::default()).await;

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
