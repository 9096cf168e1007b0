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
use crate::rules::{ApplicationSetTemplate, ManifestOrigin, TrackedApp};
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

/// Something wrong with an Application, before its line is looked up.
struct Fault {
    /// The annotation that has it, if one does.
    annotation: Option<String>,
    /// It is shown at the first of these that is there, or else near the last.
    fields: Vec<KeyPath>,
    problem: Problem,
}

fn annotation_path(key: &str) -> KeyPath {
    KeyPath::of(["metadata", "annotations", &format!("{ANNOTATION_PREFIX}{key}")])
}

/// What `run` only warns of counts here too. Faults of a resource are told once, with it.
fn annotation_faults(tracked: &TrackedApp) -> Vec<Fault> {
    let of_list = tracked.rules.as_ref().and_then(|rules| rules.as_ref().err());
    let of_rules = tracked.images().iter().filter_map(|entry| entry.rule.as_ref().err()).flatten();
    let mut faults = Vec::new();
    for finding in tracked.warnings.iter().chain(of_list).chain(of_rules) {
        if let Some(key) = &finding.annotation {
            let fields = vec![annotation_path(key)];
            faults.push(Fault { annotation: Some(key.clone()), fields, problem: finding.problem.clone() });
        }
    }
    faults
}

/// Those of the sources, and of each rule together with them.
fn source_faults(tracked: &TrackedApp) -> Vec<Fault> {
    if tracked.rules.is_none() {
        return Vec::new();
    }
    let in_spec = |(field, problem)| Fault { annotation: None, fields: vec![field], problem };
    let app = match &tracked.app {
        Ok(app) => app,
        Err(problem) => return vec![in_spec((KeyPath::of(["spec"]), problem.clone()))],
    };
    let mut faults: Vec<_> = locate::lint(app).into_iter().map(in_spec).collect();
    for rule in tracked.images().iter().filter_map(|entry| entry.rule.as_ref().ok()) {
        for (key, problem) in locate::lint_rule(app, rule) {
            let fields = vec![annotation_path(&rule.annotation(key)), annotation_path(key)];
            faults.push(Fault { annotation: Some(key.to_owned()), fields, problem });
        }
    }
    faults
}

/// Those that are faults whatever the generators fill in.
fn template_faults(template: &ApplicationSetTemplate) -> Vec<Fault> {
    let [mut faults, with_alternative] = [&template.tracked, &template.alternative].map(|tracked| {
        let mut faults = annotation_faults(tracked);
        if !template.has_open_sources {
            faults.extend(source_faults(tracked));
        }
        faults
    });
    faults.retain(|fault| with_alternative.iter().any(|other| other.problem.cause == fault.problem.cause));
    faults.retain(|fault| fault.annotation.as_ref().is_none_or(|key| template.is_known(key)));
    faults
}

/// The mistakes so far, and the files in which to look up their lines.
#[derive(Default)]
struct Mistakes<'a> {
    documents: HashMap<&'a PathBuf, &'a Document>,
    found: Vec<Mistake>,
}

impl Mistakes<'_> {
    fn push(&mut self, file: Option<&PathBuf>, line: Option<usize>, id: Option<&AppId>, problem: &Problem) {
        self.found.push(Mistake {
            file: file.map(|file| file.display().to_string()),
            line,
            application: id.map(AppId::to_string),
            code: problem.code,
            cause: problem.cause.to_string(),
            remedy: problem.remedy.to_string(),
        });
    }

    fn line(&self, origin: &ManifestOrigin, fields: &[KeyPath]) -> Option<usize> {
        let file = self.documents.get(&origin.file)?;
        let manifest = file.root(origin.document)?.at(&origin.prefix)?;
        let field = fields.iter().find(|field| manifest.at(field).is_some()).or(fields.last())?;
        Some(file.line(manifest.nearest(field)))
    }

    fn add(&mut self, id: &AppId, origin: Option<&ManifestOrigin>, fields: &[KeyPath], problem: &Problem) {
        let line = origin.and_then(|origin| self.line(origin, fields));
        self.push(origin.map(|origin| &origin.file), line, Some(id), problem);
    }

    fn add_files(&mut self, files: &Files) {
        for bad in &files.unreadable {
            self.push(Some(&bad.file), bad.line, None, &bad.problem);
        }
        for (template, origin) in &files.templates {
            for fault in template_faults(template) {
                self.add(&template.tracked.id, Some(origin), &fault.fields, &fault.problem);
            }
        }
    }
}

pub(super) async fn run(Args { migration, run: args }: Args) -> Result<ExitCode, Stop> {
    let setup = args.set_up(false).await?;
    let mut listing = setup.list().await?;
    listing.everyone.retain(|tracked| (setup.scope)(tracked, None));
    let mut mistakes = Mistakes::default();
    let mut ruled = listing.everyone.iter().filter(|tracked| tracked.rules.is_some()).count();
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
        for fault in annotation_faults(tracked).into_iter().chain(source_faults(tracked)) {
            mistakes.add(&tracked.id, tracked.origin.as_deref(), &fault.fields, &fault.problem);
        }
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
