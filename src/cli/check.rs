//! `check`: mistakes in annotations, resources and sources, found without a registry or a git host.

use std::collections::HashMap;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use super::run::{self, Output};
use super::{Stop, exit_code, migration, terminal};
use crate::argocd::{AppBackend, Files, RulesFrom};
use crate::locate;
use crate::model::{ANNOTATION_PREFIX, AppId, Code, Problem};
use crate::rules::{ManifestOrigin, TrackedApp};
use crate::yaml::{Document, KeyPath};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// Also list the differences from Argo CD Image Updater that concern these Applications
    #[arg(long)]
    migration: bool,
    #[command(flatten)]
    pub run: run::Args,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct Mistake {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    application: Option<String>,
    code: Code,
    cause: String,
    remedy: String,
}

/// The mistakes so far, and the files in which to look up their lines.
#[derive(Default)]
struct Mistakes<'a> {
    documents: HashMap<&'a PathBuf, &'a Document>,
    found: Vec<Mistake>,
}

impl Mistakes<'_> {
    fn push(&mut self, file: Option<&PathBuf>, line: Option<usize>, id: Option<&AppId>, problem: &Problem) {
        let (file, application) = (file.map(|file| file.display().to_string()), id.map(AppId::to_string));
        let (cause, remedy) = (problem.cause.to_string(), problem.remedy.to_string());
        self.found.push(Mistake { file, line, application, code: problem.code, cause, remedy });
    }

    /// It is shown at the first of `fields` that is there, or else near the last.
    fn add(&mut self, id: &AppId, origin: Option<&ManifestOrigin>, fields: &[KeyPath], problem: &Problem) {
        let line =
            origin.and_then(|origin| {
                let file = self.documents.get(&origin.file)?;
                let manifest = file.root(origin.document)?.at(&origin.prefix)?;
                Some(file.line(
                    manifest.nearest(fields.iter().find(|field| manifest.at(field).is_some()).or(fields.last())?),
                ))
            });
        self.push(origin.map(|origin| &origin.file), line, Some(id), problem);
    }

    /// What `run` only warns of counts here too. Faults of a resource are told once, with it.
    fn add_application(
        &mut self,
        tracked: &TrackedApp,
        origin: Option<&ManifestOrigin>,
        with_sources: bool,
        counts: impl Fn(Option<&str>, &Problem) -> bool,
    ) {
        let annotation = |key: &str| KeyPath::of(["metadata", "annotations", &format!("{ANNOTATION_PREFIX}{key}")]);
        let mut add = |key: Option<&str>, fields: &[KeyPath], problem: &Problem| {
            if counts(key, problem) {
                self.add(&tracked.id, origin, fields, problem);
            }
        };
        let of_rules = tracked.images().iter().filter_map(|listed| listed.rule.as_ref().err()).flatten();
        for finding in
            tracked.warnings.iter().chain(tracked.rules.iter().filter_map(|rules| rules.as_ref().err())).chain(of_rules)
        {
            if let Some(key) = &finding.annotation {
                add(Some(key), &[annotation(key)], &finding.problem);
            }
        }
        let app = match &tracked.app {
            _ if tracked.rules.is_none() || !with_sources => return,
            Err(problem) => return add(None, &[KeyPath::of(["spec"])], problem),
            Ok(app) => app,
        };
        for (field, problem) in locate::lint(app) {
            add(None, &[field], &problem);
        }
        for rule in tracked.images().iter().filter_map(|listed| listed.rule.as_ref().ok()) {
            for (key, problem) in locate::lint_rule(app, rule) {
                add(Some(key), &[annotation(&rule.annotation(key)), annotation(key)], &problem);
            }
        }
    }

    fn add_files(&mut self, files: &Files) {
        for bad in &files.unreadable {
            self.push(Some(&bad.file), bad.line, None, &bad.problem);
        }
        for (template, origin) in &files.templates {
            self.add_application(&template.tracked, Some(origin), !template.has_open_sources, |key, problem| {
                template.is_certain(key, problem)
            });
        }
    }
}

pub(super) async fn run(Args { migration, run: args }: Args) -> Result<ExitCode, Stop> {
    let setup = args.set_up(false).await?;
    let mut listing = setup.list().await?;
    listing.everyone.retain(|tracked| (setup.scope)(tracked, None));
    let (mut mistakes, mut ruled) =
        (Mistakes::default(), listing.everyone.iter().filter(|tracked| tracked.rules.is_some()).count());
    if let AppBackend::Files(files) = &setup.backend {
        mistakes.documents.extend(files.documents.iter().map(|(file, document)| (file, document)));
        mistakes.add_files(files);
        // What is in the files is checked, whichever kind of rules a run would use.
        listing.resources.clone_from(&files.resources);
        ruled += files.templates.len();
    }
    if setup.rules_from == RulesFrom::Annotations {
        setup.mention_resources().await;
    }
    for tracked in &listing.everyone {
        mistakes.add_application(tracked, tracked.origin.as_deref(), true, |_, _| true);
    }
    for resource in &listing.resources {
        for (field, problem) in resource.faults() {
            mistakes.add(&resource.id, resource.origin.as_ref(), &[field], &problem);
        }
    }
    let mut mistakes = mistakes.found;
    mistakes.sort();
    mistakes.dedup();
    let differences = migration.then(|| migration::applying(&listing.everyone, &setup.argocd_namespace));
    if args.output == Output::Json {
        let mut report = json!({"applications": ruled, "resources": listing.resources.len(), "problems": mistakes});
        if migration {
            report["differences"] = json!(differences);
        }
        terminal::print_json(&report)?;
    } else {
        let differences = differences.as_deref().map(migration::render).unwrap_or_default();
        terminal::print(&(differences + &render(&mistakes, ruled, listing.resources.len())))?;
    }
    Ok(exit_code(mistakes.is_empty()))
}

/// `file:line:` first, which editors and CI systems turn into links.
fn render(mistakes: &[Mistake], applications: usize, resources: usize) -> String {
    let (bold, red) = (anstyle::Style::new().bold(), anstyle::AnsiColor::Red.on_default().bold());
    let entry = |mistake: &Mistake| {
        let place = mistake
            .file
            .iter()
            .cloned()
            .chain(mistake.line.map(|line| line.to_string()))
            .map(|part| part + ":")
            .collect::<String>();
        let subject = mistake.application.as_ref().map(|name| format!("{name}: ")).unwrap_or_default();
        let [place, cause, remedy] =
            [place, subject + &mistake.cause, mistake.remedy.clone()].map(|text| terminal::printable(&text));
        format!(
            "{bold}{place}{bold:#}{}{red}error{red:#}: {cause}\n  hint: {remedy}\n",
            if place.is_empty() { "" } else { " " }
        )
    };
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let resources = if resources > 0 { format!(" and {}", counted(resources, "ImageUpdater")) } else { String::new() };
    let summary = format!(
        "{} in {}{resources}\n",
        counted(mistakes.len(), "problem"),
        counted(applications, "annotated Application")
    );
    mistakes.iter().map(entry).chain([summary]).collect()
}
