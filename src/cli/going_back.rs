//! `rollback` and `resume`: one cycle for one Application, which follows an order instead of looking for updates.

use std::process::ExitCode;
use std::sync::Arc;

use tracing::Instrument;

use super::explain::pick;
use super::flags::ending;
use super::stop::{Stop, exit_code};
use super::{run, terminal};
use crate::cycle::{CycleSettings, Engine, Order, OrderKind, cycle_span};
use crate::model::{Outcome, Version, marked_version};
use crate::observe::Progress;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct ResumeArgs {
    /// The Application, as NAME or NAMESPACE/NAME
    #[arg(value_name = "APP")]
    application: String,
    /// Only this image or chart, by its alias or its name
    #[arg(long)]
    alias: Option<String>,
    #[command(flatten)]
    pub run: run::Args,
}

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct RollbackArgs {
    /// The version to go back to, as TAG or TAG@DIGEST; by default the one before
    #[arg(long, value_name = "VERSION", value_parser = version)]
    pub to: Option<Version>,
    #[command(flatten)]
    pub common: ResumeArgs,
}

fn version(text: &str) -> Result<Version, &'static str> {
    marked_version(text).filter(|version| version.tag.is_some()).ok_or("give a tag, a chart's version, or TAG@DIGEST")
}

pub(super) async fn run(
    ResumeArgs { application, alias, run: args }: ResumeArgs,
    kind: OrderKind,
) -> Result<ExitCode, Stop> {
    let (output, notices) = (args.output()?, args.notices()?);
    let setup = args.set_up(false).await?;
    let (engine, progress) = (Engine::new(setup.backend.clone()).map_err(Stop::Usage)?, Arc::new(Progress::default()));
    let listing = setup.list().await?;
    let tracked = pick(&listing.everyone, &application)?;
    if tracked.rules.is_none() {
        return Err(Stop::Usage(format!(
            "{} has no rules, so it is not known where its versions are; give it an `image-list` or a `chart-list`",
            tracked.id
        )));
    }
    let (app, is_rollback) = (tracked.key(), matches!(kind, OrderKind::Rollback(_)));
    let order = Some(Order { app: app.clone(), alias: alias.clone(), kind });
    let settings = CycleSettings { live: listing.live, order, ..args.settings(&setup).map_err(Stop::Usage)? };
    let cycle =
        engine.cycle(settings, listing.everyone, Arc::new(move |other, _| other.key() == app), progress.clone());
    let report = terminal::with_progress(progress, async { Ok(cycle.instrument(cycle_span()).await) }).await?;
    if let Some(alias) = alias.filter(|alias| !report.finished.iter().any(|finished| finished.subject.is_called(alias)))
    {
        let known: Vec<_> = report.finished.iter().map(|finished| finished.subject.label()).collect();
        return Err(Stop::Usage(format!(
            "{} has no image or chart `{alias}`; it has {}",
            tracked.id,
            known.join(", ")
        )));
    }
    notices.tell(&report);
    let presented = run::present(&report, output);
    terminal::unless_interrupted(notices.sent()).await?;
    presented?;
    let is_held = report.results().any(|result| result.outcome == Outcome::Held);
    let is_in_vain =
        is_rollback && !report.results().any(|result| matches!(result.outcome, Outcome::Updated | Outcome::Pending));
    let code = ending(&report)?;
    Ok(if is_held || is_in_vain { exit_code(false) } else { code })
}
