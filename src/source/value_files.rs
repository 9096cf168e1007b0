//! From the entries of `valueFiles` to the files that Helm is given, in its order.

use std::cell::Cell;

use super::files::{Checkout, File};
use super::refs::{missing_ref_prefix, referenced_source, shown_part, unreadable_entry};
use super::resolved::ResolvedSource;
use super::variables::Variables;
use super::view::{Halt, Tree, Unread, View};
use crate::model::{Entry, Problem, RepoPath, Shape};

pub struct Input {
    /// The entry as written.
    pub(super) entry: String,
    pub(super) through_ref: bool,
    pub content: Content,
}

pub enum Content {
    /// If the file is missing, `absence` is why Argo CD then fails; it is `None` where that is tolerated.
    File {
        file: File,
        absence: Option<Problem>,
    },
    Unread(Unread),
    /// Argo CD cannot resolve it.
    Broken(Problem),
}

fn is_url(path: &str) -> bool {
    path.split_once(':').is_some_and(|(scheme, _)| {
        scheme.starts_with(|first: char| first.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c))
    })
}

/// One entry that cannot be resolved does not hide the others.
pub fn inputs(view: &View<'_>, source: &ResolvedSource<'_>) -> Result<Vec<Input>, Halt> {
    let entries =
        source.setting(|settings| settings.helm.as_ref()?.value_files.as_deref()).map_or(&[][..], |(_, list)| list);
    let ignore_missing =
        source.setting(|settings| settings.helm.as_ref()?.ignore_missing_value_files).is_some_and(|(_, on)| on);
    let resolver = Resolver { view, source, ignore_missing, seen_by_globs: Cell::new(0) };
    let mut resolved = Vec::new();
    for entry in entries {
        let (contents, kind) = match resolver.entry(entry) {
            Ok(found) => found,
            Err(Halt::Failed(problem)) => (vec![Content::Broken(problem)], EntryKind::Literal),
            Err(needs) => return Err(needs),
        };
        let through_ref = entry.starts_with('$') && view.app.shape == Shape::Multiple;
        resolved
            .extend(contents.into_iter().map(|content| (kind, Input { entry: entry.clone(), through_ref, content })));
    }
    Ok(without_repeats(resolved))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EntryKind {
    Literal,
    Glob,
    /// Split by Helm, so Argo CD never sees the pieces.
    Joined,
}

/// A file keeps its first position, but a literal mention beats one by a glob.
fn without_repeats(resolved: Vec<(EntryKind, Input)>) -> Vec<Input> {
    let identity = |input: &Input| match &input.content {
        Content::File { file, .. } => Some((file.checkout.url.id().clone(), file.path.clone())),
        _ => None,
    };
    let literal =
        resolved.iter().filter(|(kind, _)| *kind == EntryKind::Literal).filter_map(|(_, input)| identity(input));
    let literal: std::collections::HashSet<_> = literal.collect();
    let mut seen = std::collections::HashSet::new();
    let kept = resolved.into_iter().filter(|(kind, input)| match (kind, identity(input)) {
        (EntryKind::Joined, _) | (_, None) => true,
        (kind, Some(file)) => (*kind == EntryKind::Literal || !literal.contains(&file)) && seen.insert(file),
    });
    kept.map(|(_, input)| input).collect()
}

struct Resolver<'a> {
    view: &'a View<'a>,
    source: &'a ResolvedSource<'a>,
    ignore_missing: bool,
    seen_by_globs: Cell<usize>,
}

impl Resolver<'_> {
    fn entry(&self, entry: &str) -> Result<(Vec<Content>, EntryKind), Halt> {
        let (app, own) = (self.view.app, self.source);
        let reference = referenced_source(app, entry)?;
        let revision = match &own.tree {
            Tree::Git(checkout) if !own.source.is_from_chart_repository() => checkout.snapshot.commit(),
            _ => &own.source.revision,
        };
        let variables = Variables { app, source: own.source, instance_name: self.view.instance_name, revision };
        let path = variables.substitute(reference.map_or(entry, |(_, rest)| rest));
        let (tree, folder) = match reference {
            Some((owner, _)) => (self.view.tree(owner)?, RepoPath::root()),
            None if is_url(&path) => return Ok((vec![Content::Unread(Unread::Opaque("a URL"))], EntryKind::Literal)),
            None => (own.tree.clone(), own.folder_as_written()),
        };
        let checkout = match tree {
            Tree::Git(checkout) => checkout,
            Tree::Unread(unread) => return Ok((vec![Content::Unread(unread)], EntryKind::Literal)),
        };
        let path = folder.join(&path).filter(|path| !path.is_root());
        let path =
            path.ok_or_else(|| unreadable_entry(entry, "it names no file inside the repository", "correct the path"))?;
        if path.as_str().contains(['*', '?', '[']) {
            let files = checkout.glob(&path, &shown_part(entry, &path), &self.seen_by_globs)?;
            if files.is_empty() && !self.ignore_missing {
                return Err(unreadable_entry(
                    entry,
                    "no file matches it",
                    "correct it, or set `ignoreMissingValueFiles`",
                )
                .into());
            }
            return Ok((
                files.into_iter().map(|file| Content::File { file, absence: None }).collect(),
                EntryKind::Glob,
            ));
        }
        match path.as_str().split_once(',') {
            None => Ok((vec![self.file(entry, &checkout, &RepoPath::root(), path.as_str())?], EntryKind::Literal)),
            // Argo CD looks for one file of the whole name, and drops the entry.
            Some(_) if self.ignore_missing => Ok((Vec::new(), EntryKind::Joined)),
            Some((first, rest)) => {
                let mut pieces = vec![self.file(entry, &checkout, &RepoPath::root(), first)?];
                for piece in rest.split(',') {
                    pieces.push(self.later_piece(entry, piece)?);
                }
                Ok((pieces, EntryKind::Joined))
            }
        }
    }

    /// After a comma, Helm counts from the chart's folder, and nothing resolves a `$ref`.
    fn later_piece(&self, entry: &str, piece: &str) -> Result<Content, Problem> {
        if piece.starts_with(['/', ' ']) {
            let why = format!("after the comma, Helm looks for `{}` exactly as it stands", shown_part(entry, piece));
            return Err(unreadable_entry(entry, &why, "give each file an entry of its own"));
        }
        match &self.source.tree {
            Tree::Git(checkout) => self.file(entry, checkout, &self.source.folder, piece),
            Tree::Unread(unread) => Ok(Content::Unread(unread.clone())),
        }
    }

    fn file(&self, entry: &str, checkout: &Checkout, folder: &RepoPath, path: &str) -> Result<Content, Problem> {
        let file = checkout.find(folder, path)?;
        if file.entry == Some(Entry::Submodule) {
            return Ok(Content::Unread(Unread::Opaque("in a submodule")));
        }
        let absence = (file.entry.is_none() && !self.ignore_missing).then(|| {
            let remedy = "add the file, correct the entry, or set `ignoreMissingValueFiles`";
            missing_ref_prefix(self.view.app, entry).unwrap_or_else(|| {
                unreadable_entry(
                    entry,
                    &format!("there is no {} in {}", shown_part(entry, &file.path), checkout.url),
                    remedy,
                )
            })
        });
        Ok(Content::File { file, absence })
    }
}
