//! `run`: its flags, and with `--once` one cycle and its report.

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use tracing::Instrument;

use super::flags::{Access, Logs, ending};
use super::serving::Serving;
use super::setup::{Applications, Listing, Setup};
use super::{Stop, table, terminal};
use crate::cycle::{CycleSettings, Engine, cycle_span};
use crate::daemon::Cadence;
use crate::observe::{
    IdleLog, Notices, Progress, Receiver, Report, StatusInput, log_counts, log_result, update_status,
};
use crate::rules::Shard;
use crate::runtime::warn_once;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Format {
    /// A table at a terminal, and otherwise only the log
    Text,
    /// The report; from the daemon, each new result as a line
    Json,
    /// Workflow commands of GitHub Actions
    Github,
    // Only `outdated` takes these.
    #[value(skip)]
    Markdown,
    #[value(skip)]
    Html,
}

/// The formats that every subcommand has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Run one cycle and exit
    #[arg(long)]
    once: bool,
    /// Write nothing, and print each change as a unified diff
    #[arg(long)]
    dry_run: bool,
    /// What goes to standard output, where only `check` takes `github`
    #[arg(long = "output", short = 'o', value_name = "FORMAT", default_value = "text")]
    pub format: Format,
    /// Create no Kubernetes events. As in Argo CD Image Updater, `true` in the variable turns them off
    #[arg(long, env = "IMAGE_UPDATER_KUBE_EVENTS")]
    disable_kube_events: bool,
    /// Send notices of updates and failures to `slack=URL`, `teams=URL` or `json=URL`; it may be repeated. The URL is a secret
    #[arg(long, env = "TAGWRIGHT_NOTIFY", value_name = "SERVICE=URL", hide_env_values = true)]
    notify: Vec<String>,
    #[command(flatten)]
    applications: Applications,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    pub logs: Logs,
    #[command(flatten)]
    pub serving: Serving,
}

impl Args {
    /// `None` for a single cycle.
    pub(super) fn cadence(&self) -> Result<Option<Cadence>, Stop> {
        let cadence = self.serving.cadence()?;
        Ok(if self.once { None } else { cadence })
    }

    pub(super) fn output(&self) -> Result<Output, Stop> {
        match self.format {
            Format::Text => Ok(Output::Text),
            Format::Json => Ok(Output::Json),
            Format::Github | Format::Markdown | Format::Html => {
                Err(Stop::Usage("`--output github` is only for `check`; use `text` or `json`".into()))
            }
        }
    }

    pub(super) fn notices(&self) -> Result<Notices, Stop> {
        Ok(Notices::new(Receiver::parse_all(&self.notify).map_err(Stop::Usage)?))
    }

    pub(super) async fn set_up(&self, is_daemon: bool) -> Result<Setup, Stop> {
        self.applications.set_up(self.serving.is_v1(), is_daemon).await
    }

    /// Reads the configuration files as they are now.
    pub(super) fn settings(&self, setup: &Setup) -> Result<CycleSettings, String> {
        let settings = self.access.settings(setup)?;
        settings.registries.notices.iter().for_each(warn_once);
        Ok(CycleSettings { dry_run: self.dry_run, events: !self.disable_kube_events, ..settings })
    }
}

pub(super) async fn run(args: Args) -> Result<ExitCode, Stop> {
    let (output, notices) = (args.output()?, args.notices()?);
    let setup = args.set_up(false).await?;
    let (engine, progress) = (Engine::new(setup.backend.clone()).map_err(Stop::Usage)?, Arc::new(Progress::default()));
    let settings = args.settings(&setup).map_err(Stop::Usage)?;
    let cycle = async {
        let (Listing { everyone, resources, live }, idle) = setup.list_with_idle().await?;
        IdleLog::default().record(&idle);
        let members = everyone.iter().map(|tracked| (tracked.entries(), (setup.scope)(tracked, None)));
        let shard = setup.shard.as_ref().map(|name| Shard::new(name, members));
        let mut report =
            engine.cycle(CycleSettings { live, ..settings }, everyone, setup.scope.clone(), progress.clone()).await;
        if !report.dry_run
            && let Some(cluster) = setup.backend.cluster()
        {
            let results: Vec<_> = report.results().collect();
            let input = StatusInput { latest: &results, just_now: &results, idle: &idle, shard };
            update_status(cluster, &resources, &input, |_| true).await;
        }
        report.others = setup.unusable(&resources);
        Ok(report)
    };
    let span = cycle_span();
    let report = terminal::with_progress(progress.clone(), cycle.instrument(span.clone())).await?;
    notices.tell(&report);
    let presented = span.in_scope(|| present(&report, output));
    terminal::unless_interrupted(notices.sent()).await?;
    presented?;
    // It holds every Application, and the process is about to end.
    ending(&std::mem::ManuallyDrop::new(report))
}

pub(super) fn present(report: &Report, output: Output) -> Result<(), Stop> {
    let at_terminal = output == Output::Text && std::io::stdout().is_terminal();
    if !(at_terminal && std::io::stderr().is_terminal()) {
        report.results().for_each(|result| log_result(result, report.dry_run));
    }
    log_counts(report.counts());
    let diffs: String = report.results().filter_map(|result| result.diff.as_deref()).collect();
    match output {
        Output::Json => terminal::print_json(report)?,
        Output::Text if at_terminal => {
            terminal::print(&format!("{}\n{}", terminal::coloured_diff(&diffs, ""), table::render(report)))?
        }
        Output::Text => terminal::print_exactly(&diffs)?,
    }
    Ok(())
}
