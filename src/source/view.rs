//! Which repository and revision stands for each source, given a rule's `git-repository` and `git-branch`.

use std::sync::Arc;

use super::files::Checkout;
use super::refs::referenced_source;
use crate::model::{Application, ChartAddress, Problem, RepoUrl, Snapshot, Source};
use crate::rules::{GitRule, WriteBackTarget};

/// A snapshot that planning asks for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SnapshotAddress {
    Git(GitAddress),
    Chart(ChartAddress),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GitAddress {
    pub url: RepoUrl,
    pub revision: String,
    pub tag_prefix: Option<String>,
    pub role: Role,
}

/// What a rule may do to a repository, which decides the credentials that go there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    Write,
    /// Only read, but on a host that the rule's own credentials are for.
    SameHost,
    Read,
}

#[derive(Clone)]
pub enum Fetched {
    Read(Arc<dyn Snapshot>),
    /// Not to be had, and the plan is to go on without it.
    Opaque,
    Failed(Problem),
}

impl Fetched {
    /// Whether planning would find the same in both.
    pub fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Read(own), Self::Read(other)) => Arc::ptr_eq(own, other),
            (Self::Opaque, Self::Opaque) => true,
            _ => false,
        }
    }
}

/// Why a step did not finish.
#[derive(Debug)]
pub enum Halt {
    /// Fetch this, and call again.
    Needs(SnapshotAddress),
    Failed(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// A source's files.
#[derive(Clone)]
pub enum Tree {
    Git(Checkout),
    Unread(Unread),
}

#[derive(Clone)]
pub enum Unread {
    /// Not in git, or not for us to read; the text says which.
    Opaque(&'static str),
    Failed(Problem),
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub app: &'a Application,
    pub instance_name: &'a str,
    pub git: Option<&'a GitRule>,
    pub supply: &'a dyn Fn(&SnapshotAddress) -> Option<Fetched>,
    /// Sources at this checkout are read at this other branch instead. `HEAD` is the default branch.
    pub other_branch: Option<(&'a Checkout, &'a str)>,
}

impl View<'_> {
    /// The rule's `git-repository`, if it is none of the sources.
    pub fn other_repository(&self) -> Option<&RepoUrl> {
        let url = self.git?.repository.as_ref()?;
        let known =
            self.app.sources.iter().any(|source| !source.is_from_chart_repository() && source.url.id() == url.id());
        (!known).then_some(url)
    }

    pub fn tree(&self, index: usize) -> Result<Tree, Halt> {
        let source = &self.app.sources[index];
        if source.is_from_chart_repository() {
            return Ok(Tree::Unread(Unread::Opaque("in the chart's archive")));
        }
        let mut address = GitAddress {
            url: source.url.clone(),
            revision: source.revision.clone(),
            tag_prefix: if source.renders() { source.tag_prefix.clone() } else { None },
            role: self.role(index),
        };
        if let Some(git) = self.git {
            if self.other_repository().is_some() && matches!(git.target, WriteBackTarget::HelmValues(Some(_))) {
                return Ok(Tree::Unread(Unread::Opaque("not in `git-repository`")));
            }
            if address.role == Role::Write
                && let Some(url) = &git.repository
            {
                address.url = url.clone();
                if self.other_repository().is_some()
                    && let Some(branch) = &git.branch
                {
                    address.revision.clone_from(branch);
                    address.tag_prefix = None;
                }
            }
        }
        match (self.fetch(&address, Some(index))?, self.other_branch) {
            (Tree::Git(tracked), Some((from, branch))) if tracked.is(from) => {
                let revision = if branch == "HEAD" { branch.to_owned() } else { format!("refs/heads/{branch}") };
                self.fetch(&GitAddress { revision, tag_prefix: None, ..address }, Some(index))
            }
            (tree, _) => Ok(tree),
        }
    }

    /// A repository that is to be written though no source reads it.
    pub fn destination(&self, url: &RepoUrl, revision: &str) -> Result<Checkout, Halt> {
        let revision = self.git.and_then(|git| git.branch.as_deref()).unwrap_or(revision).to_owned();
        let address = GitAddress { url: url.clone(), revision, tag_prefix: None, role: Role::Write };
        match self.fetch(&address, None)? {
            Tree::Git(checkout) => Ok(checkout),
            Tree::Unread(Unread::Failed(problem)) => Err(problem.into()),
            Tree::Unread(Unread::Opaque(_)) => Err(Halt::Needs(SnapshotAddress::Git(address))),
        }
    }

    /// A chart's archive, with the chart at its root. This may cost a download, so only what decides something is asked for.
    pub fn chart(&self, address: ChartAddress) -> Result<Result<Checkout, Unread>, Halt> {
        let url = address.repository.clone();
        let wanted = SnapshotAddress::Chart(address);
        Ok(match (self.supply)(&wanted).ok_or(Halt::Needs(wanted))? {
            Fetched::Read(snapshot) => Ok(Checkout { url, snapshot, source: None }),
            Fetched::Opaque => Err(Unread::Opaque("in the chart's archive")),
            Fetched::Failed(problem) => Err(Unread::Failed(problem)),
        })
    }

    fn fetch(&self, address: &GitAddress, source: Option<usize>) -> Result<Tree, Halt> {
        let wanted = SnapshotAddress::Git(address.clone());
        Ok(match (self.supply)(&wanted).ok_or(Halt::Needs(wanted))? {
            Fetched::Read(snapshot) => Tree::Git(Checkout { url: address.url.clone(), snapshot, source }),
            Fetched::Opaque => Tree::Unread(Unread::Opaque("in a repository that cannot be read")),
            Fetched::Failed(problem) => Tree::Unread(Unread::Failed(problem)),
        })
    }

    fn role(&self, index: usize) -> Role {
        let Some(git) = self.git else { return Role::SameHost };
        let (sources, own) = (&self.app.sources, self.app.sources[index].url.id());
        let likely =
            || (0..sources.len()).filter(|&other| self.may_own_target(git, other)).map(|other| sources[other].url.id());
        let (writes, beside) = match &git.repository {
            Some(url) if matches!(git.target, WriteBackTarget::Application(_)) => {
                (false, url.id().host() == own.host())
            }
            Some(url) => (
                url.id() == own || (self.other_repository().is_some() && likely().any(|id| id == own)),
                url.id().host() == own.host(),
            ),
            // Its manifest is in a repository of its parent.
            None if matches!(git.target, WriteBackTarget::Application(_)) => (false, false),
            None => (likely().any(|id| id == own), likely().any(|id| id.host() == own.host())),
        };
        match (writes, beside) {
            (true, _) => Role::Write,
            (false, true) => Role::SameHost,
            (false, false) => Role::Read,
        }
    }

    /// Judged from the spec alone, before any file is read.
    fn may_own_target(&self, git: &GitRule, index: usize) -> bool {
        let source = &self.app.sources[index];
        let through_ref = |entry: &String| referenced_source(self.app, entry).ok().flatten().map(|(owner, _)| owner);
        let serves = |consumer: &Source| consumer.value_files().iter().any(|entry| through_ref(entry) == Some(index));
        let serves_a_chart = source.ref_name.is_some()
            && self
                .app
                .sources
                .iter()
                .any(|other| other.is_from_chart_repository() && (serves(other) || other.value_files().is_empty()));
        let files = source.value_files();
        let only_refs = !files.is_empty() && files.iter().all(|entry| through_ref(entry).is_some());
        !source.is_from_chart_repository()
            && match &git.target {
                WriteBackTarget::HelmValues(Some(path)) if path.starts_with('$') => through_ref(path) == Some(index),
                WriteBackTarget::HelmValues(path) => {
                    let relative = path.as_ref().is_some_and(|path| !path.starts_with('/'));
                    serves_a_chart
                        || self.app.sources.iter().any(serves)
                        || (source.renders() && (relative || !only_refs))
                }
                WriteBackTarget::Inferred => source.renders() || serves_a_chart,
                _ => source.renders(),
            }
    }
}
