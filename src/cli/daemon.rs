//! `run` without `--once`, and `webhook`: the daemon.

use std::process::ExitCode;
use std::sync::Arc;

use tokio::signal::unix::{SignalKind, signal};

use super::run::{Args, Output};
use super::{Stop, terminal};
use crate::cycle::{Engine, Report};
use crate::daemon::{self, Cadence, Options};

/// Ready at SIGTERM or SIGINT. From the call on, neither kills the process.
pub(super) fn interrupted() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

pub(super) async fn run(args: Args, cadence: Cadence, webhooks_only: bool) -> Result<ExitCode, Stop> {
    let stop = interrupted()?;
    let setup = args.set_up(true).await?;
    if setup.backend.is_files() {
        return Err(Stop::Usage("`--file` needs `--once`".into()));
    }
    let (serving, output) = (&args.serving, args.output);
    let (metrics, secure_metrics) = serving.metrics();
    let engine = Engine::new(setup.backend.clone()).map_err(Stop::Usage)?;
    setup.mention_resources().await;
    let options = Options {
        cadence,
        lease: serving.lease(&setup.argocd_namespace),
        rules_from: setup.rules_from,
        probes: serving.probes(webhooks_only),
        metrics,
        secure_metrics,
        webhooks: serving.webhooks(webhooks_only),
        tls: serving.tls(),
        hang_after: serving.hang_after(),
        namespaces: setup.namespaces.clone(),
        scope: setup.scope.clone(),
        print: Box::new(move |news| drop(print(news, output))),
        settings: Box::new({
            let (args, engine) = (Arc::new(args), engine.clone());
            move || args.settings(&setup, &engine)
        }),
    };
    daemon::run(engine, options, stop).await.map_err(Stop::Usage)?;
    Ok(ExitCode::SUCCESS)
}

/// Each new result as a line of JSON, or a dry run's new diffs.
fn print(news: &Report, output: Output) -> std::io::Result<()> {
    news.results().try_for_each(|result| match output {
        Output::Json => terminal::print_exactly(&(serde_json::to_string(result)? + "\n")),
        Output::Text => terminal::print_exactly(result.diff.as_deref().unwrap_or_default()),
    })
}
