//! `run` without `--once`, and `webhook`: the daemon.

use std::process::ExitCode;

use super::run::{Args, Output};
use super::{Stop, terminal};
use crate::cycle::Engine;
use crate::daemon::{self, Cadence, Ended, Options};
use crate::model::SubjectResult;
use crate::runtime::limit_lifetimes;

pub(super) async fn run(args: Args, cadence: Cadence, webhooks_only: bool) -> Result<ExitCode, Stop> {
    let output = args.output()?;
    let notices = args.notices()?;
    let stop = terminal::interrupted()?;
    let setup = args.set_up(true).await?;
    if setup.backend.is_files() {
        return Err(Stop::Usage("`--file` needs `--once`".into()));
    }
    let serving = &args.serving;
    if let Some(longest) = serving.max_cache_lifetime {
        limit_lifetimes(longest);
    }
    let (metrics, secure_metrics) = serving.metrics();
    let engine = Engine::new(setup.backend.clone()).map_err(Stop::Usage)?;
    let webhooks = serving.webhooks(webhooks_only);
    if webhooks.is_some() && serving.has_unasked_tls() {
        tracing::warn!(
            "webhooks are taken over TLS, with a self-signed certificate; for plain HTTP, as in Argo CD Image Updater \
             v1.0 and v1.1, give `--disable-tls`"
        );
    }
    let options = Options {
        cadence,
        lease: serving.lease(&setup.argocd_namespace),
        rules_from: setup.rules_from,
        probes: serving.probes(webhooks_only),
        metrics,
        secure_metrics,
        webhooks,
        tls: serving.tls(),
        page: serving.page().map(|address| daemon::bind("the page", address)).transpose().map_err(Stop::Usage)?,
        notices,
        hang_after: serving.hang_after(),
        namespaces: setup.namespaces.clone(),
        resource_search: setup.resource_search(),
        scope: setup.scope.clone(),
        shard: setup.shard.clone(),
        print: Box::new(move |result| drop(print(result, output))),
        settings: Box::new(move || args.settings(&setup)),
    };
    match daemon::run(engine, options, stop).await.map_err(Stop::Usage)? {
        Ended::Stopped => Ok(ExitCode::SUCCESS),
        Ended::Failed(why) => Err(Stop::Failed(why)),
    }
}

/// A new result as a line of JSON, or a dry run's new diff.
fn print(result: &SubjectResult, output: Output) -> std::io::Result<()> {
    match output {
        Output::Json => terminal::print_exactly(&(serde_json::to_string(result)? + "\n")),
        Output::Text => terminal::print_exactly(result.diff.as_deref().unwrap_or_default()),
    }
}
