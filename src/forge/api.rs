//! What a git host's API does for one repository.

use futures::future::BoxFuture;

use super::pull::{Pull, Text};
use crate::git::Commit;
use crate::model::{Code, Problem};

pub type Api = Box<dyn Forge>;

pub type Answer<'a, T> = BoxFuture<'a, Result<T, Problem>>;

pub trait Forge: Send + Sync {
    /// All pull requests that are open against `base`.
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>>;

    /// Those from `head` that were merged or closed, and perhaps others.
    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>>;

    /// Whether [`Self::closed`] gives those of every branch, so that one call serves all.
    fn lists_all_closed(&self) -> bool;

    /// Opens one, or rewrites `existing`. Labels that cannot be set are the warning.
    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        base_and_head: [&'a str; 2],
        text: &'a Text,
        labels: &'a [String],
    ) -> Answer<'a, (Pull, Option<Problem>)>;

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()>;

    /// Adds the commit to the branch, if that is still at the parent, and gives its id.
    fn commit<'a>(&'a self, _branch: &'a str, _parent: &'a str, _commit: &'a Commit) -> Answer<'a, String> {
        Box::pin(async { Err(Code::Git.problem("this host's API makes no commits", "use `--git-commit-method git`")) })
    }
}
