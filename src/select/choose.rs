//! Chooses a tag from the ranking, with the rules that hold under every strategy.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::choice::passed_over;
use super::{Choice, Decision, Query, Rejection, Strategy, Wait};
use crate::model::{Need, Tag, Version};

/// Tags that may be passed over for what their manifests say. Each costs requests in every cycle.
const MAX_EXAMINED: usize = 1000;

/// A fact that is lacking, and the position of the image that it is about.
type MemberNeed = (usize, Need);

/// Asks each member in turn.
fn each<'a, T>(group: &[Query<'a>], ask: impl Fn(&Query<'a>) -> Result<T, Need>) -> Result<Vec<T>, MemberNeed> {
    group.iter().enumerate().map(|(index, member)| ask(member).map_err(|need| (index, need))).collect()
}

/// Where the walk down the ranking ends.
enum End {
    /// With how the tag stands to each member's current one.
    At(Tag, Vec<Ordering>),
    /// For one member, which holds the others.
    Halted(usize, Choice),
    Exhausted,
}

/// Decides what each image of a group should become: the best tag that qualifies for all. Most groups have one member.
pub fn choose(group: &[Query<'_>]) -> Result<Vec<Choice>, MemberNeed> {
    let mut passed = Vec::new();
    let end = walk(group, &mut passed)?;
    let decide = |(index, member): (usize, &Query<'_>)| {
        let own = |(tag, at_fault, rejection): &(Tag, usize, Rejection)| {
            let of_another = || Rejection::OfAnother(group[*at_fault].name.to_owned(), Box::new(rejection.clone()));
            (tag.clone(), if *at_fault == index { rejection.clone() } else { of_another() })
        };
        let passed = passed.iter().map(own).collect();
        let choice = match &end {
            End::Halted(at, choice) if *at == index => {
                return Ok(member.with_latest(Choice { passed, ..choice.clone() }));
            }
            End::Halted(at, choice) => {
                let reason = format!("it moves only together with {}: {}", group[*at].name, choice.reason);
                return Ok(member.with_latest(Choice { passed, ..Decision::Wait(Wait::Group).because(reason) }));
            }
            End::At(tag, orders) => {
                let ahead = orders.iter().position(|order| order.is_lt()).map(|at| &group[at]);
                member.choice_at(tag, orders[index], ahead, passed)
            }
            End::Exhausted => member.no_candidate(passed),
        };
        let complete = |choice| member.with_latest(member.with_unpullable(member.with_stamps(with_waiting(choice))));
        choice.map(complete).map_err(|need| (index, need))
    };
    group.iter().enumerate().map(decide).collect()
}

/// Nothing below the current tag is looked at. `passed` gets each tag that is passed over, with the member at fault.
fn walk(group: &[Query<'_>], passed: &mut Vec<(Tag, usize, Rejection)>) -> Result<End, MemberNeed> {
    let mut rankings = Vec::new();
    for (index, ranking) in each(group, Query::ranking)?.into_iter().enumerate() {
        match ranking {
            Ok(ranking) => rankings.push(ranking),
            Err(choice) => return Ok(End::Halted(index, choice)),
        }
    }
    let Some((ranking, others)) = rankings.split_first() else { return Ok(End::Exhausted) };
    let others: Vec<HashSet<_>> = others.iter().map(|ranking| ranking.iter().collect()).collect();
    let lacking = |tag: &Tag| others.iter().position(|theirs| !theirs.contains(tag)).map(|index| index + 1);
    let rejection_of = |tag: &Tag| {
        let mut found = group.iter().enumerate().map(|(index, member)| match member.rejection_of(tag) {
            Ok(rejection) => Ok(rejection.map(|rejection| (index, rejection))),
            Err(need) => Err((index, need)),
        });
        lacking(tag)
            .map(|index| Ok((index, Rejection::Absent)))
            .or_else(|| found.find_map(Result::transpose))
            .transpose()
    };
    let mut examined = 0;
    for (position, tag) in ranking.iter().enumerate() {
        let mut orders = Vec::new();
        let comparisons =
            if lacking(tag).is_none() { each(group, |member| member.compare_with_current(tag))? } else { Vec::new() };
        for (index, order) in comparisons.into_iter().enumerate() {
            match order {
                Ok(order) => orders.push(order),
                // A tag that does not qualify need not be compared.
                Err(_) if rejection_of(tag)?.is_some() => orders.push(Ordering::Greater),
                Err(choice) => return Ok(End::Halted(index, choice)),
            }
        }
        let advances = orders.is_empty() || (orders.contains(&Ordering::Greater) && !orders.contains(&Ordering::Less));
        match if advances { rejection_of(tag)? } else { None } {
            // How old it is cannot be known, and to go on to an older tag would be a guess.
            Some((index, Rejection::Undated)) => {
                return Ok(End::Halted(index, waiting(Wait::Undated, tag, &Rejection::Undated)));
            }
            // Only a later version takes the place of one that was rolled back.
            Some((index, Rejection::RolledBack)) => {
                return Ok(End::Halted(index, waiting(Wait::RolledBack, tag, &Rejection::RolledBack)));
            }
            Some((index, rejection)) => {
                examined += usize::from(rejection.is_from_a_manifest());
                if examined > MAX_EXAMINED {
                    let reason =
                        format!("none of the best {MAX_EXAMINED} tags qualifies; narrow them with `allow-tags`");
                    return Ok(End::Halted(index, Decision::NoCandidate.because(reason)));
                }
                passed.push((tag.clone(), index, rejection));
            }
            None => {
                for other in group[0].tied_with(tag, &ranking[position + 1..]) {
                    if rejection_of(other)?.is_none() {
                        return Ok(End::Halted(0, group[0].tie(tag, other)));
                    }
                }
                return Ok(End::At(tag.clone(), orders));
            }
        }
    }
    Ok(End::Exhausted)
}

fn waiting(wait: Wait, tag: &Tag, rejection: &Rejection) -> Choice {
    Decision::Wait(wait).because(format!("{tag} is held back: {rejection}"))
}

/// Says which better tags a policy has stopped. If nothing else is to be done, that is the decision.
fn with_waiting(mut choice: Choice) -> Choice {
    let Some((tag, rejection, wait)) =
        choice.passed.iter().find_map(|(tag, rejection)| Some((tag, rejection, rejection.wait()?)))
    else {
        return choice;
    };
    let mut held = waiting(wait, tag, rejection);
    if let Some((at, sooner)) = choice.next_ready().filter(|(_, sooner)| *sooner != tag) {
        held.reason = format!("{}; {sooner} is old enough at {at:.0}", held.reason);
    }
    match choice.decision {
        Decision::Stay | Decision::Ahead | Decision::NoCandidate => {
            choice.decision = held.decision;
            choice.reason = held.reason;
        }
        _ => choice.reason = format!("{}; {}", choice.reason, held.reason),
    }
    choice
}

impl Query<'_> {
    /// The walk has ended at `tag`. `ahead` is a member for which that would be a step back.
    fn choice_at(
        &self,
        tag: &Tag,
        order: Ordering,
        ahead: Option<&Query<'_>>,
        passed: Vec<(Tag, Rejection)>,
    ) -> Result<Choice, Need> {
        let now = Version { digest: None, ..self.current.clone() };
        let why_best = self.why_best(tag);
        let why_best = if passed.is_empty() { why_best } else { format!("{why_best} that qualifies") };
        let choice = match (order, ahead) {
            (Ordering::Greater, None) => self.move_to(tag, why_best)?,
            (Ordering::Greater, Some(other)) => Decision::Wait(Wait::Group).because(format!(
                "{tag} is the best tag for its whole group, but would be a step back for {}, which has {}",
                other.name, other.current
            )),
            (Ordering::Equal, _) => Decision::Stay.because(why_best),
            (Ordering::Less, _) => {
                let mut reason = format!("{tag} is the {why_best}, but would be a step back from {now}");
                if self.unranked_current().is_some() {
                    reason += ", which is no semantic version; `update-strategy: numeric` follows such tags";
                }
                Decision::Ahead.because(reason)
            }
        };
        let choice = Choice { passed, ..choice };
        match self.promoted {
            _ if order.is_gt() => Ok(choice),
            Some(_) => self.keep_promoted_pin(tag, choice),
            None => self.keep_pin(choice),
        }
    }

    pub(super) fn move_to(&self, tag: &Tag, reason: String) -> Result<Choice, Need> {
        let follows_digest = matches!(self.policy.strategy, Strategy::Digest(_));
        if !self.writes_digest() {
            return Ok(Decision::Move(Version::new(tag.clone(), None)).because(reason));
        }
        Ok(match self.facts.digest(&self.reference(tag))? {
            Err(_) => Decision::Unknowable.because(format!("{tag} is listed, but has no manifest to pin")),
            Ok(digest) => Decision::Move(Version::new(tag.clone(), Some(digest.clone()))).because(if follows_digest {
                format!("{tag} has a new digest")
            } else {
                reason
            }),
        })
    }

    /// The tag stays. If its digest is followed, a new one is taken on the same terms as a new tag.
    fn keep_pin(&self, mut choice: Choice) -> Result<Choice, Need> {
        let tracked = if let Strategy::Digest(tracked) = &self.policy.strategy { Some(tracked) } else { None };
        let pinned = if self.policy.pins() { self.current.tag.as_ref() } else { None };
        let Some(tag) = tracked.or(pinned) else { return Ok(choice) };
        let Ok(digest) = self.facts.digest(tag)? else { return Ok(choice) };
        if self.current.digest.as_ref() == Some(digest) {
            choice.reason = tracked.map_or(choice.reason, |tag| format!("{tag} still has this digest"));
            return Ok(choice);
        }
        match self.rejection_of(tag)? {
            None => {
                let state = if self.current.digest.is_some() || tracked.is_some() {
                    "has a new digest"
                } else {
                    "is not pinned yet"
                };
                choice.reason = format!("{tag} {state}");
                choice.decision = Decision::Move(Version::new(tag.clone(), Some(digest.clone())));
            }
            Some(rejection) => {
                if tracked.is_some() {
                    choice = passed_over(tag, &rejection);
                }
                choice.passed.push((tag.clone(), rejection));
            }
        }
        Ok(choice)
    }

    fn with_latest(&self, choice: Choice) -> Choice {
        // With no current version, none is later.
        if matches!(choice.decision, Decision::Floating)
            || (self.is_limited_by_current()
                && choice.decision == Decision::NoCandidate
                && self.current.tag.as_ref().and_then(|tag| self.policy.key(tag)).is_none())
        {
            return choice;
        }
        let kept = if let Decision::Move(to) = &choice.decision { to } else { self.current };
        Choice { latest: self.latest_after(kept.tag.as_ref()), ..choice }
    }

    /// Says so if a chart is held only because its repository gives no real times.
    fn with_stamps(&self, mut choice: Choice) -> Choice {
        let release = choice.next_ready().and_then(|(_, version)| self.facts.release(version).ok()?);
        let is_stamped_anew = release.is_some_and(|release| release.is_stamped_anew);
        if choice.decision == Decision::Wait(Wait::TooYoung) && is_stamped_anew {
            choice.reason += "; all versions were `created` at one time, so the repository stamps them anew whenever it is indexed, and min-age starts again then";
        }
        choice
    }

    /// If nothing is to be done, says which tags could not be pulled: one of them may be the better one.
    fn with_unpullable(&self, mut choice: Choice) -> Choice {
        if !matches!(choice.decision, Decision::Stay | Decision::Ahead | Decision::NoCandidate) {
            return choice;
        }
        let unpullable = self.facts.unpullable();
        let Some((tag, why)) = unpullable.last_key_value() else { return choice };
        choice.reason = match unpullable.len() {
            1 => format!("{}; {tag} cannot be pulled, since {why}", choice.reason),
            count => format!("{}; {count} tags cannot be pulled, such as {tag}, since {why}", choice.reason),
        };
        if choice.decision == Decision::NoCandidate {
            choice.decision = Decision::Unknowable;
        }
        choice
    }

    fn no_candidate(&self, passed: Vec<(Tag, Rejection)>) -> Result<Choice, Need> {
        let choice = match (&self.policy.strategy, passed.first()) {
            (Strategy::Digest(_), Some((tag, rejection))) => passed_over(tag, rejection),
            (_, Some((tag, rejection))) if self.promoted.is_some() => {
                Decision::NoCandidate.because(format!("{tag} is passed over: {rejection}"))
            }
            _ if self.promoted.is_some() => Decision::NoCandidate.because("no tag qualifies for its whole group"),
            _ => Decision::NoCandidate.because(match self.facts.tags()?.count() {
                0 => "the registry lists no tags".to_owned(),
                _ if passed.iter().any(|(_, rejection)| *rejection.cause() == Rejection::Absent) => {
                    "no tag qualifies for its whole group".to_owned()
                }
                count if matches!(self.policy.strategy, Strategy::Chart(_)) => {
                    format!("none of the {count} versions qualifies{}", self.limit_in_words())
                }
                count => format!("none of the {count} tags qualifies under {}", self.policy.strategy),
            }),
        };
        Ok(Choice { passed, ..choice })
    }
}
