//! `outdated`: a dry run that also judges what has no rule, as a list of what is behind.

mod formats;
mod suggest;

use std::io::IsTerminal;
use std::process::ExitCode;
use std::sync::Arc;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use tracing::Instrument;

use self::suggest::{Suggestion, Trials};
use super::run::{self, Format};
use super::stop::exit_code;
use super::{Stop, terminal};
use crate::argocd::RulesFrom;
use crate::cycle::{CycleSettings, Engine, cycle_span};
use crate::observe::{IdleLog, Progress, Row, RowCounts};
use crate::rules::IdleKind;
use crate::web;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Also list what is up to date
    #[arg(long)]
    all: bool,
    /// Print the annotations that would keep each listed Application up to date
    #[arg(long)]
    suggest: bool,
    /// Exit with 1 if something is behind
    #[arg(long)]
    exit_code: bool,
    #[command(flatten)]
    pub run: run::Args,
}

pub(super) fn with_formats(command: clap::Command) -> clap::Command {
    let names = [PossibleValue::new("table").alias("text"), "json".into(), "markdown".into(), "html".into()];
    let format = |name: String| match name.as_str() {
        "json" => Format::Json,
        "markdown" => Format::Markdown,
        "html" => Format::Html,
        _ => Format::Text,
    };
    command.mut_arg("format", |arg| {
        arg.value_parser(PossibleValuesParser::new(names).map(format))
            .default_value("table")
            .help("What goes to standard output")
    })
}

pub(super) async fn run(Args { all, suggest, exit_code: fails_if_behind, run: args }: Args) -> Result<ExitCode, Stop> {
    let setup = args.set_up(false).await?;
    if suggest && setup.rules_from == RulesFrom::Resources {
        let why = "`--suggest` gives annotations, which have no effect where rules come from resources; give `--rules-from annotations`";
        return Err(Stop::Usage(why.into()));
    }
    let (engine, progress) = (Engine::new(setup.backend.clone()).map_err(Stop::Usage)?, Arc::new(Progress::default()));
    let settings = CycleSettings { dry_run: true, ..args.settings(&setup).map_err(Stop::Usage)? };
    let work = async {
        let (listing, mut idle) = setup.list_with_idle().await?;
        idle.retain(|idle| matches!(idle.kind, IdleKind::ApplicationSet | IdleKind::NoApplication));
        IdleLog::default().record(&idle);
        let scan = CycleSettings { scan: Some(setup.scope.clone()), ..settings.clone() };
        let mut report = engine.cycle(scan, listing.everyone.clone(), setup.scope.clone(), progress.clone()).await;
        report.others.extend(setup.unusable(&listing.resources));
        let results = report.into_results();
        let trials = Trials { engine: &engine, settings: &settings, everyone: &listing.everyone, progress: &progress };
        let suggestions = if suggest { Some(trials.suggestions(&results, all).await) } else { None };
        Ok((results, suggestions))
    };
    let (results, suggestions) = terminal::with_progress(progress.clone(), work.instrument(cycle_span())).await?;
    let rows = results.iter().map(|result| Row { result, is_real: false }).filter(|row| !row.is_void());
    let counts = RowCounts::of(rows.clone());
    let rows: Vec<_> = rows.filter(|row| all || !row.is_up_to_date()).collect();
    print(args.format, &rows, counts, suggestions.as_deref())?;
    Ok(exit_code(!fails_if_behind || counts.behind == 0))
}

fn print(
    format: Format,
    rows: &[Row<'_>],
    counts: RowCounts,
    suggestions: Option<&[Suggestion]>,
) -> std::io::Result<()> {
    let (now, yaml) = (Timestamp::now(), suggestions.map(suggest::yaml));
    match (format, &yaml) {
        (Format::Json, _) => terminal::print_json(&formats::json(rows, suggestions, now)),
        (Format::Markdown, _) => terminal::print_exactly(&formats::markdown(rows, counts, yaml.as_deref(), now)),
        (Format::Html, _) => terminal::print_exactly(&web::outdated_file(rows, counts, yaml.as_deref(), now)),
        // Nothing else, so that it can be applied as it is printed.
        (_, Some(yaml)) => terminal::print_exactly(yaml),
        (_, None) if std::io::stdout().is_terminal() => terminal::print(&format!(
            "{}{}{counts}\n",
            formats::table(rows, now),
            if rows.is_empty() { "" } else { "\n" }
        )),
        (_, None) => {
            tracing::info!("{counts}");
            terminal::print(&formats::table(rows, now))
        }
    }
}
