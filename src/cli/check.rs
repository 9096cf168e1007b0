//! `check`: mistakes in annotations and sources, found without a registry or a git host.

use std::collections::HashMap;
use std::process::ExitCode;

use serde::Serialize;

use super::run::{self, Output};
use super::{Stop, exit_code, terminal};
use crate::argocd::Home;
use crate::model::{ANNOTATION_PREFIX, Code, Problem};
use crate::plan;
use crate::rules::Found;
use crate::yaml::{Document, KeyPath, Node};

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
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

impl Mistake {
    fn new(file: Option<String>, line: Option<usize>, application: Option<String>, problem: &Problem) -> Self {
        Self {
            file,
            line,
            application,
            code: problem.code,
            cause: problem.cause.to_string(),
            remedy: problem.remedy.to_string(),
        }
    }
}

/// Each fault with the field that has it. What `run` only warns of counts here too.
fn faults(found: &Found, manifest: Option<Node<'_>>) -> Vec<(KeyPath, Problem)> {
    let annotation = |key: &str| KeyPath::of(["metadata", "annotations", &format!("{ANNOTATION_PREFIX}{key}")]);
    let of_rules = found.images().iter().filter_map(|listed| listed.rule.as_ref().err()).flatten();
    let findings =
        found.warnings.iter().chain(found.rules.iter().filter_map(|rules| rules.as_ref().err())).chain(of_rules);
    let mut faults: Vec<_> = findings.map(|finding| (annotation(&finding.key), finding.problem.clone())).collect();
    match &found.app {
        _ if found.rules.is_none() => {}
        Err(problem) => faults.push((KeyPath::of(["spec"]), problem.clone())),
        Ok(app) => {
            faults.extend(plan::lint(app));
            for rule in found.images().iter().filter_map(|listed| listed.rule.as_ref().ok()) {
                for (key, problem) in plan::lint_rule(app, rule) {
                    let own = annotation(&rule.annotation(key));
                    faults.push((
                        if manifest.and_then(|node| node.at(&own)).is_some() { own } else { annotation(key) },
                        problem,
                    ));
                }
            }
        }
    }
    faults
}

pub(super) async fn run(Args { run: args }: Args) -> Result<ExitCode, Stop> {
    let setup = args.set_up().await?;
    let everyone: Vec<_> = setup.list().await?.0.into_iter().filter(|found| (setup.scope)(found, None)).collect();
    let mut mistakes = Vec::new();
    let mut documents: HashMap<_, &Document> = HashMap::new();
    if let Home::Files(files) = &setup.home {
        documents.extend(files.documents.iter().map(|(file, document)| (file, document)));
        mistakes.extend(
            files
                .unreadable
                .iter()
                .map(|bad| Mistake::new(Some(bad.file.display().to_string()), bad.line, None, &bad.problem)),
        );
    }
    for found in &everyone {
        let origin = found.origin.as_deref();
        let file = origin.and_then(|origin| documents.get(&origin.file));
        let manifest = origin.zip(file).and_then(|(origin, file)| file.root(origin.document)?.at(&origin.prefix));
        for (field, problem) in faults(found, manifest) {
            let line = file.zip(manifest).map(|(file, manifest)| file.line(manifest.nearest(&field)));
            mistakes.push(Mistake::new(
                origin.map(|origin| origin.file.display().to_string()),
                line,
                Some(found.id.to_string()),
                &problem,
            ));
        }
    }
    mistakes.sort();
    mistakes.dedup();
    let annotated = everyone.iter().filter(|found| found.rules.is_some()).count();
    match args.output {
        Output::Json => terminal::print_json(&serde_json::json!({"applications": annotated, "problems": mistakes}))?,
        Output::Text => terminal::print(&render(&mistakes, annotated))?,
    }
    Ok(exit_code(mistakes.is_empty()))
}

/// `file:line:` first, which editors and CI systems turn into links.
fn render(mistakes: &[Mistake], applications: usize) -> String {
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
    let summary =
        format!("{} in {}\n", counted(mistakes.len(), "problem"), counted(applications, "annotated Application"));
    mistakes.iter().map(entry).chain([summary]).collect()
}
