//! Keeps what a registry said from overwriting what someone has learnt from it since.
//!
//! Lanes share a registry's answers, so one may be older than the commit that a lane has read. A write states what it
//! replaces. It is therefore enough that its answers were asked for after that was read.

use std::collections::HashMap;
use std::time::Instant;

use futures::StreamExt;

use super::planner::AppPlanner;
use crate::decide::{Action, Intent, Located};
use crate::deliver::Overwritten;
use crate::git::ReadTimes;
use crate::locate::Notes;
use crate::model::{Code, Purpose};

/// Applications of one lane that wait for a registry.
const AT_ONCE: usize = 64;

/// After a lost race: whether the winner has written a version that we neither found nor wanted, and so knows more.
pub(super) fn has_unforeseen_version(before: &[Intent], now: &[Intent]) -> bool {
    let before: HashMap<_, _> = before.iter().map(|intent| (intent.subject().key(), intent)).collect();
    let is_foreseen = |new: &Intent| {
        before.get(&new.subject().key()).is_some_and(|old| new.from() == old.from() || new.from() == old.to())
    };
    !now.iter().all(is_foreseen)
}

/// Whether the intents come to the same versions by answers that are recent enough. As a rule that takes no request.
pub(super) async fn are_still_chosen(planner: &AppPlanner, intents: &[Intent], overwritten: Overwritten) -> bool {
    let applications: Vec<_> = intents.chunk_by(Intent::has_same_app).collect();
    let check = |index: usize| check_application(planner, applications[index], overwritten);
    // All are asked, so that the next plan has every new answer.
    let checks = futures::stream::iter(0..applications.len()).map(check).buffer_unordered(AT_ONCE);
    checks.collect::<Vec<_>>().await.into_iter().all(|is_same| is_same)
}

async fn check_application(planner: &AppPlanner, own: &[Intent], overwritten: Overwritten) -> bool {
    let Some(times) = read_times(planner, own) else { return true };
    let needed = |intent: &Intent| needs_answers_since(intent, times, overwritten);
    let Some(since) = own.iter().filter_map(needed).max() else { return true };
    let in_doubt = || own.iter().filter(|intent| needed(intent).is_some());
    let is_in_their_group = |intent: &Intent| {
        intent.subject().group().is_some_and(|group| in_doubt().any(|other| other.subject().group() == Some(group)))
    };
    let chosen: Vec<_> = own.iter().filter(|intent| needed(intent).is_some() || is_in_their_group(intent)).collect();
    let located = |intent: &&Intent| Located {
        subject: intent.subject().clone(),
        binding: Ok(intent.binding().cloned()),
        notes: Notes::default(),
    };
    let again = planner.chooser.asking_since(since).decide(chosen.iter().map(located).collect()).await;
    let is_same = |(old, new): (&&Intent, &Intent)| {
        needed(old).is_none() || (new.action() != Action::Fail && new.to() == old.to())
    };
    chosen.iter().zip(&again).all(is_same)
}

/// Of all repositories from which the Application's versions may have been read. Its spec was read before any answer.
fn read_times(planner: &AppPlanner, own: &[Intent]) -> Option<ReadTimes> {
    let app = own.first()?.subject().tracked.app.as_ref().ok()?;
    let written = own.iter().filter_map(Intent::checkout).map(|checkout| &checkout.url);
    let urls = app.sources.iter().map(|source| &source.url).chain(written);
    urls.filter_map(|url| planner.locator.git.read_times(url.id())).reduce(ReadTimes::or_later)
}

fn needs_answers_since(intent: &Intent, times: ReadTimes, overwritten: Overwritten) -> Option<Instant> {
    match overwritten {
        // No registry has chosen any other version.
        _ if intent.purpose() != Purpose::Update => None,
        Overwritten::Proposal if intent.action() == Action::Fail => None,
        Overwritten::Proposal => Some(times.listed),
        // A chart never takes a step back.
        Overwritten::Versions if !intent.is_update() || intent.chart().is_some() => None,
        // Digests have no order, so an old one cannot be told from a new one.
        Overwritten::Versions if intent.code() == Code::NewDigest => Some(times.first_seen),
        // An old list gives no step back by itself. It is asked for again only if the commit is seen to be later, as
        // is one that rolls back a deleted tag, since each slow repository would otherwise cost a listing.
        Overwritten::Versions => times.committed,
    }
}
