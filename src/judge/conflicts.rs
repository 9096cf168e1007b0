//! A place is written only if every rule bound to it wants that value, and no bystander would be changed.

use std::collections::HashMap;

use jiff::Timestamp;

use super::readers::Readers;
use crate::locate::{Binding, Place};
use crate::model::{Code, Outcome, Problem, Version};
use crate::rules::{RuleEntry, TrackedApp, WriteBackTarget};

/// What one rule wants.
pub struct Claim<'a> {
    pub tracked: &'a TrackedApp,
    pub listed: &'a RuleEntry,
    /// Its site, if that is in the place being written: this branch, or this spec.
    pub binding: Option<&'a Binding>,
    pub stance: Stance<'a>,
}

#[derive(Clone, Copy)]
pub enum Stance<'a> {
    Moves(&'a Version),
    Keeps(&'a Version),
    /// It ended so, and chose nothing.
    Blocks(Outcome),
}

#[derive(Clone)]
pub struct Objection {
    /// `Held` where a policy of the other rule stands in the way, else `Failed`.
    pub outcome: Outcome,
    pub problem: Problem,
}

impl Claim<'_> {
    fn name(&self) -> String {
        format!("{} ({})", self.tracked.id, self.listed.label())
    }
}

/// Why an image waits for another of its group, which has ended so.
pub fn held_with(other: &str, ended: Outcome) -> Problem {
    Code::Group.problem(format!("it moves only together with {other}, which is {ended}"), "clear that first")
}

/// For each claim, why it must not stand. `readers` is given for a branch; a spec has no others.
pub fn objections(claims: &[Claim<'_>], readers: Option<&Readers<'_>>, now: Timestamp) -> Vec<Option<Objection>> {
    let mut by_place: HashMap<_, Vec<(usize, &Place)>> = HashMap::new();
    let mut by_app: HashMap<usize, Vec<usize>> = HashMap::new();
    for (index, claim) in claims.iter().enumerate() {
        by_app.entry(claim.tracked.key()).or_default().push(index);
        for place in claim.binding.iter().flat_map(|binding| &binding.places) {
            by_place.entry(place.id()).or_default().push((index, place));
        }
    }
    let mut by_place: Vec<_> = by_place.into_iter().collect();
    by_place.sort_by_key(|(id, _)| *id);
    let mut court = ConflictCheck { claims, by_app, now, objections: vec![None; claims.len()] };
    // A rule that is stopped at one place now blocks the others that it is bound to.
    loop {
        let before = court.objections.iter().flatten().count();
        for (_, bound) in &by_place {
            court.settle(bound);
            if let Some(readers) = readers {
                court.protect_bystanders(bound, readers);
            }
        }
        court.keep_groups_together();
        if court.objections.iter().flatten().count() == before {
            return court.objections;
        }
    }
}

struct ConflictCheck<'a> {
    claims: &'a [Claim<'a>],
    by_app: HashMap<usize, Vec<usize>>,
    now: Timestamp,
    objections: Vec<Option<Objection>>,
}

fn describe(place: &Place) -> String {
    place.file.as_ref().map_or_else(|| format!("`{}`", place.label), |file| format!("`{}` in {file}", place.label))
}

impl<'a> ConflictCheck<'a> {
    fn stance(&self, index: usize) -> Stance<'a> {
        self.objections[index].as_ref().map_or(self.claims[index].stance, |objection| Stance::Blocks(objection.outcome))
    }

    /// The claims that would change this place, with their new version.
    fn writers(&self, bound: &[(usize, &'a Place)]) -> Vec<(usize, &'a Place, &'a Version)> {
        let writes = |&(index, place): &(usize, &'a Place)| match self.stance(index) {
            Stance::Moves(to) => place.change(to).map(|_| (index, place, to)),
            _ => None,
        };
        bound.iter().filter_map(writes).collect()
    }

    fn settle(&mut self, bound: &[(usize, &'a Place)]) {
        let writers = self.writers(bound);
        if bound.len() < 2 || writers.is_empty() {
            return;
        }
        let wish = |&(index, place): &(usize, &'a Place)| match self.stance(index) {
            Stance::Moves(version) | Stance::Keeps(version) => {
                Some((index, place, place.text(version).unwrap_or_default()))
            }
            Stance::Blocks(_) => None,
        };
        let wishes: Vec<_> = bound.iter().filter_map(wish).collect();
        if let Some((first, rival)) =
            wishes.first().and_then(|first| Some((first, wishes.iter().find(|other| other.2 != first.2)?)))
        {
            for (index, place, text) in &wishes {
                let other = if *text == first.2 { rival } else { first };
                let (ours, theirs) = (self.claims[*index].name(), self.claims[other.0].name());
                let cause = format!(
                    "two rules disagree on {}: {ours} wants {text}, and {theirs} wants {}",
                    describe(place),
                    other.2
                );
                let problem =
                    Code::Conflict.problem(cause, "give each a key or a file of its own, or make their rules agree");
                self.objections[*index] = Some(Objection { outcome: Outcome::Failed, problem });
            }
        } else if let Some((blocker, ended)) = bound.iter().find_map(|&(index, _)| {
            if let Stance::Blocks(ended) = self.stance(index) { Some((index, ended)) } else { None }
        }) {
            for (index, place, _) in writers {
                self.objections[index] = Some(self.blocked(place, blocker, ended));
            }
        }
    }

    fn keep_groups_together(&mut self) {
        for (index, claim) in self.claims.iter().enumerate().filter(|(_, claim)| claim.listed.group.is_some()) {
            let mut own = self.by_app.get(&claim.tracked.key()).into_iter().flatten();
            let problem = own.find_map(|&other| match (self.stance(index), self.stance(other)) {
                (Stance::Moves(_), Stance::Blocks(ended @ (Outcome::Held | Outcome::Failed))) => {
                    let listed = self.claims[other].listed;
                    (listed.group == claim.listed.group).then(|| held_with(listed.label(), ended))
                }
                _ => None,
            });
            if let Some(problem) = problem {
                self.objections[index] = Some(Objection { outcome: Outcome::Held, problem });
            }
        }
    }

    fn blocked(&self, place: &Place, blocker: usize, ended: Outcome) -> Objection {
        let state = if ended == Outcome::Pending { "wants a review".to_owned() } else { format!("is {ended}") };
        let cause =
            format!("{} also decides the image of {}, which {state}", describe(place), self.claims[blocker].name());
        let outcome = if matches!(ended, Outcome::Held | Outcome::Pending) { Outcome::Held } else { Outcome::Failed };
        Objection {
            outcome,
            problem: Code::Conflict.problem(cause, "clear that first, or give each a key or a file of its own"),
        }
    }

    /// Looks at the Applications that read the file, but have no rule bound to this place.
    fn protect_bystanders(&mut self, bound: &[(usize, &'a Place)], readers: &Readers<'_>) {
        let writers = self.writers(bound);
        let Some((place, file)) = writers.first().and_then(|(_, place, _)| Some((*place, place.file.as_ref()?))) else {
            return;
        };
        let involved: std::collections::HashSet<_> =
            bound.iter().map(|(index, _)| self.claims[*index].tracked.key()).collect();
        for other in readers.of_file(file).iter().filter(|other| !involved.contains(&other.key())) {
            let Ok(app) = &other.app else { continue };
            let objections: Vec<_> = writers
                .iter()
                .filter(|(index, ..)| self.objections[*index].is_none())
                .filter_map(|&(index, place, to)| Some((index, self.on_behalf_of(other, index, place, to)?)))
                .collect();
            if !objections.is_empty() && readers.is_changed(app, place) {
                for (index, objection) in objections {
                    self.objections[index] = Some(objection);
                }
            }
        }
    }

    /// What `other` has against being changed by this write.
    fn on_behalf_of(&self, other: &TrackedApp, writer: usize, place: &Place, to: &Version) -> Option<Objection> {
        let claim = &self.claims[writer];
        let rule = claim.listed.rule.as_ref().ok()?;
        let theirs = self.by_app.get(&other.key()).into_iter().flatten().copied();
        let theirs: Vec<_> = theirs.filter(|&index| rule.image.is(&self.claims[index].listed.spelled)).collect();
        if theirs.is_empty() {
            if let Some((hold, _)) = other.holds.at(self.now) {
                let cause = format!("{} is also read by {}, and {}", describe(place), other.id, hold.cause);
                return Some(Objection { outcome: Outcome::Held, problem: Code::Conflict.problem(cause, hold.remedy) });
            }
            let project = |tracked: &'_ TrackedApp| tracked.app.as_ref().ok().map(|app| app.project.clone());
            let named = rule.target().is_some_and(WriteBackTarget::is_named_by_path);
            let remedy = match named {
                true if project(other) == project(claim.tracked) => return None,
                true => "give this Application a file of its own, since the two are in different AppProjects",
                false => {
                    "give this Application a file of its own or, if both are to change, name the file in `write-back-target`"
                }
            };
            let cause = format!(
                "{} is also read by {}, which did not ask for updates of {}",
                describe(place),
                other.id,
                rule.image
            );
            return Some(Objection { outcome: Outcome::Failed, problem: Code::Shared.problem(cause, remedy) });
        }
        theirs.into_iter().find_map(|index| match self.stance(index) {
            Stance::Blocks(ended) => Some(self.blocked(place, index, ended)),
            Stance::Moves(version) | Stance::Keeps(version) => (version.tag != to.tag).then(|| {
                let cause = format!(
                    "{} is also read by {}, which wants {version} and not {to}",
                    describe(place),
                    self.claims[index].name()
                );
                Objection {
                    outcome: Outcome::Failed,
                    problem: Code::Conflict.problem(cause, "give each a file of its own, or make their rules agree"),
                }
            }),
        })
    }
}
