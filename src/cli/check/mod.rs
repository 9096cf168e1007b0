//! `check`: mistakes in annotations, resources and sources, found without a registry or a git host.

mod faults;
mod idle;
mod mistakes;
mod output;

use std::process::ExitCode;

use serde_json::json;

use self::mistakes::{Level, Mistakes};
use super::run::{self, Format};
use super::{Stop, exit_code, migration, terminal};
use crate::argocd::{AppBackend, RulesFrom};
use crate::observe::IdleLog;
use crate::rules::Upstreams;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Also list the differences from Argo CD Image Updater that concern these Applications
    #[arg(long)]
    migration: bool,
    /// The lowest level of problem that ends in exit code 1
    #[arg(long, value_name = "LEVEL", default_value = "warning")]
    fail_on: Level,
    #[command(flatten)]
    pub run: run::Args,
}

pub(super) async fn run(Args { migration, fail_on, run: args }: Args) -> Result<ExitCode, Stop> {
    let setup = args.set_up(false).await?;
    let (mut listing, idle) = setup.list_with_idle().await?;
    let upstreams = Upstreams::among(&listing.everyone);
    listing.everyone.retain(|tracked| (setup.scope)(tracked, None));
    let mut mistakes = Mistakes::default();
    let mut ruled = listing.everyone.iter().filter(|tracked| tracked.rules.is_some()).count();
    if let AppBackend::Files(files) = &setup.backend {
        mistakes = Mistakes::in_files(files);
        let needs_list = setup.rules_from == RulesFrom::Annotations && files.resources.is_empty();
        for (template, origin) in &files.templates {
            mistakes.add(Some(&template.tracked.id), Some(origin), faults::of_template(template, needs_list));
            ruled += usize::from(template.tracked.rules.is_some());
        }
        // What is in the files is checked, whichever kind of rules a run would use.
        listing.resources.clone_from(&files.resources);
    }
    for tracked in &listing.everyone {
        mistakes.add(Some(&tracked.id), tracked.origin.as_deref(), faults::of_application(tracked));
        mistakes.add(Some(&tracked.id), tracked.origin.as_deref(), faults::of_promotions(tracked, &upstreams));
    }
    for resource in &listing.resources {
        mistakes.add(Some(&resource.id), resource.origin.as_ref(), faults::of_resource(resource));
    }
    let (counted, logged) = idle::counted_and_logged(&setup, idle);
    IdleLog::default().record(&logged);
    for idle in &counted {
        mistakes.add(idle.subject.as_ref(), idle.origin.as_ref(), vec![faults::of_idle(idle)]);
    }

    let (mistakes, resources) = (mistakes.sorted(), listing.resources.len());
    let differences = migration.then(|| migration::applying(&listing.everyone, &setup.argocd_namespace));
    if args.format == Format::Json {
        let mut report = json!({"applications": ruled, "resources": resources, "problems": mistakes});
        if migration {
            report["differences"] = json!(differences);
        }
        terminal::print_json(&report)?;
    } else {
        let mut text = differences.as_deref().map(migration::render).unwrap_or_default();
        text.extend(mistakes.iter().map(if args.format == Format::Github { output::github } else { output::text }));
        terminal::print(&(text + &output::summary(&mistakes, ruled, resources)))?;
    }
    Ok(exit_code(mistakes.iter().all(|mistake| mistake.level < fail_on)))
}
