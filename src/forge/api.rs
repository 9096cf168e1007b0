//! What a git host's API does for one repository.

use futures::future::BoxFuture;

use super::pull::{Pull, Text};
use crate::git::Commit;
use crate::model::{Code, Problem};
use crate::net::IsWanted;

pub type Api = Box<dyn Forge>;

pub type Answer<'a, T> = BoxFuture<'a, Result<T, Problem>>;

/// A write may have to wait for a rate limit, and is not sent if `is_wanted` then says no.
pub trait Forge: Send + Sync {
    /// All pull requests that are open against `base`.
    fn open<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Pull>>;

    /// Those from `head` that were merged or closed, and perhaps others.
    fn closed<'a>(&'a self, base: &'a str, head: &'a str) -> Answer<'a, Vec<Pull>>;

    /// Whether [`Self::closed`] gives those of every branch, so that one call serves all.
    fn lists_all_closed(&self) -> bool;

    /// Whether [`Self::propose`] sets labels. If not, they take a request of their own.
    fn proposes_with_labels(&self) -> bool;

    /// Opens one, or rewrites `existing`.
    fn propose<'a>(
        &'a self,
        existing: Option<&'a Pull>,
        base_and_head: [&'a str; 2],
        text: &'a Text,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Pull>;

    /// Gives those of `labels` that the host has set.
    fn add_labels<'a>(
        &'a self,
        pull: &'a Pull,
        labels: &'a [String],
        is_wanted: IsWanted<'a>,
    ) -> Answer<'a, Vec<String>>;

    /// As it is now, and not as it was listed.
    fn read_body<'a>(&'a self, pull: &'a Pull, is_wanted: IsWanted<'a>) -> Answer<'a, String>;

    fn write_body<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()>;

    fn close<'a>(&'a self, pull: &'a Pull, body: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()>;

    /// Asks the host to merge it at `tip` once its checks pass. It fails where the host has no check to wait for.
    fn request_merge<'a>(&'a self, pull: &'a Pull, tip: &'a str, is_wanted: IsWanted<'a>) -> Answer<'a, ()>;

    /// Takes that back. It is no error if there is no such request.
    fn cancel_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, ()>;

    /// Adds the commit to the branch, if that is still at the parent, and gives its id.
    fn commit<'a>(
        &'a self,
        _branch: &'a str,
        _parent: &'a str,
        _commit: &'a Commit,
        _is_wanted: IsWanted<'a>,
    ) -> Answer<'a, String> {
        Box::pin(async { Err(Code::Git.problem("this host's API makes no commits", "use `--git-commit-method git`")) })
    }
}
