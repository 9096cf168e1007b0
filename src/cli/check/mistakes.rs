//! What `check` reports, each with its file and line.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Serialize;

use crate::argocd::Files;
use crate::model::{AppId, Code, Problem};
use crate::rules::ManifestOrigin;
use crate::yaml::{Document, KeyPath, LineIndex};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(super) enum Level {
    /// `run` only warns about it
    Warning,
    /// It would fail in `run`
    Error,
}

/// Something wrong with a manifest, before its line is looked up.
pub(super) struct Fault {
    pub level: Level,
    /// The annotation that has it, if one does.
    pub annotation: Option<String>,
    /// It is shown at the first of these that is there, or else near the last.
    pub fields: Vec<KeyPath>,
    pub problem: Problem,
}

#[derive(Serialize, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mistake {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    pub code: Code,
    pub cause: String,
    pub remedy: String,
    pub level: Level,
}

/// The mistakes so far, and the files in which to look up their lines.
#[derive(Default)]
pub(super) struct Mistakes<'a> {
    documents: HashMap<&'a PathBuf, (&'a Document, LineIndex)>,
    found: Vec<Mistake>,
}

impl<'a> Mistakes<'a> {
    /// It starts with the files that cannot be read.
    pub(super) fn in_files(files: &'a Files) -> Self {
        let documents = files.documents.iter().map(|(file, document)| (file, (&**document, document.line_index())));
        let mut mistakes = Self { documents: documents.collect(), found: Vec::new() };
        for bad in &files.unreadable {
            mistakes.push(Some(&bad.file), bad.line, None, Level::Error, &bad.problem);
        }
        mistakes
    }

    pub(super) fn add(&mut self, id: Option<&AppId>, origin: Option<&ManifestOrigin>, faults: Vec<Fault>) {
        for fault in faults {
            let line = origin.and_then(|origin| self.line(origin, &fault.fields));
            self.push(origin.map(|origin| &origin.file), line, id, fault.level, &fault.problem);
        }
    }

    /// By file and line, and each once.
    pub(super) fn sorted(mut self) -> Vec<Mistake> {
        self.found.sort();
        self.found.dedup();
        self.found
    }

    fn push(
        &mut self,
        file: Option<&PathBuf>,
        line: Option<usize>,
        id: Option<&AppId>,
        level: Level,
        problem: &Problem,
    ) {
        self.found.push(Mistake {
            file: file.map(|file| file.display().to_string()),
            line,
            application: id.map(AppId::to_string),
            code: problem.code,
            cause: problem.cause.to_string(),
            remedy: problem.remedy.to_string(),
            level,
        });
    }

    fn line(&self, origin: &ManifestOrigin, fields: &[KeyPath]) -> Option<usize> {
        let (file, lines) = self.documents.get(&origin.file)?;
        let manifest = file.root(origin.document)?.at(&origin.prefix)?;
        let field = fields.iter().find(|field| manifest.at(field).is_some()).or(fields.last())?;
        Some(lines.line(manifest.nearest(field)))
    }
}
