//! A place is written only if every rule bound to it wants that value, and no other reader would be changed.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::readers::Readers;
use crate::decide::{Action, Blocker, Intent, Lane, Objection};
use crate::locate::{Effect, Place};
use crate::model::{Code, Kind, Name, Outcome, Problem, RepoPath, Tag, Version, last_segment};
use crate::rules::{AppKey, TrackedApp};

/// What one rule wants of a lane.
#[derive(Clone, Copy)]
enum Wanted<'a> {
    Change(&'a Version),
    Same(&'a Version),
    Nothing(Blocker),
}

impl<'a> Wanted<'a> {
    fn by(intent: &'a Intent, lane: &Lane, now: Timestamp) -> Self {
        if let Some(blocker) = intent.blocker(now) {
            return Self::Nothing(blocker);
        }
        let wants_review = intent.rule().is_some_and(|rule| rule.review().is_some());
        match (intent.action(), intent.binding()) {
            (Action::Update, _) if wants_review && matches!(lane, Lane::Branch(_)) => {
                Self::Nothing(Blocker::new(Outcome::Pending))
            }
            (Action::Update, _) => Self::Change(intent.to()),
            (Action::Keep | Action::AwaitMerge, Some(binding)) => Self::Same(&binding.current),
            _ => Self::Nothing(Blocker::new(Outcome::Skipped)),
        }
    }

    fn version(self) -> Option<&'a Version> {
        match self {
            Self::Change(version) | Self::Same(version) => Some(version),
            Self::Nothing(_) => None,
        }
    }
}

/// A rule that is bound to a place: its intent's position, and the place as that rule has it.
type Bound<'a> = (usize, &'a Place);

/// Stops the intents that conflict in `lane`. `readers` is given for a branch; a spec has no others.
pub(super) fn without_conflicts(
    intents: Vec<Intent>,
    lane: &Lane,
    readers: Option<&Readers>,
    now: Timestamp,
) -> Vec<Intent> {
    let objections = objections(&intents, lane, readers, now);
    let stop = |(intent, objection): (Intent, Option<Objection>)| match objection {
        Some(objection) => intent.stopped(&objection),
        None => intent,
    };
    intents.into_iter().zip(objections).map(stop).collect()
}

fn objections(intents: &[Intent], lane: &Lane, readers: Option<&Readers>, now: Timestamp) -> Vec<Option<Objection>> {
    let mut by_place: HashMap<_, Vec<Bound<'_>>> = HashMap::new();
    let mut by_app: HashMap<_, Vec<_>> = HashMap::new();
    for (index, intent) in intents.iter().enumerate() {
        by_app.entry(intent.subject().tracked.key()).or_default().push(index);
        for place in intent.binding_in(lane).iter().flat_map(|binding| &binding.places) {
            // A lane may have the specs of several Applications, and each has its own places.
            let owner = place.file.is_none().then(|| intent.subject().tracked.key());
            by_place.entry((owner, place.id())).or_default().push((index, place));
        }
    }
    let mut by_place: Vec<_> = by_place.into_iter().collect();
    by_place.sort_by(|(one, _), (other, _)| one.cmp(other));
    let wanted = intents.iter().map(|intent| Wanted::by(intent, lane, now)).collect();
    let mut check = ConflictCheck { intents, wanted, by_app, now, objections: vec![None; intents.len()] };
    // A rule that is stopped at one place now blocks the others that it is bound to.
    loop {
        let before = check.objections.iter().flatten().count();
        // It holds for one round: whatever would outdate it also causes another.
        let mut objectors = Objectors::default();
        for (_, bound) in &by_place {
            check.compare_rules(bound);
            if let Some(readers) = readers {
                check.protect_readers(bound, readers, &mut objectors);
            }
        }
        if check.objections.iter().flatten().count() == before {
            return check.objections;
        }
    }
}

struct ConflictCheck<'a> {
    intents: &'a [Intent],
    wanted: Vec<Wanted<'a>>,
    by_app: HashMap<AppKey, Vec<usize>>,
    now: Timestamp,
    objections: Vec<Option<Objection>>,
}

/// A file, and what decides who objects to a write there, whatever the place.
type WriteKind<'a> = (&'a RepoPath, &'a Name, Option<&'a Tag>, Option<&'a str>, bool);

/// Many Applications may each write a place of one file, and not all of its readers are asked for each.
#[derive(Default)]
struct Objectors<'a> {
    by_write: HashMap<WriteKind<'a>, Rc<[&'a TrackedApp]>>,
    by_file: HashMap<&'a RepoPath, FileReaders<'a>>,
}

struct FileReaders<'a> {
    /// By the last segment of the images that they have rules for.
    by_image: HashMap<&'a str, Vec<&'a TrackedApp>>,
    projects: HashSet<Option<&'a str>>,
    is_any_held: bool,
}

fn project(tracked: &TrackedApp) -> Option<&str> {
    tracked.app.as_ref().ok().map(|app| &*app.project)
}

fn describe(place: &Place) -> String {
    match &place.file {
        Some(file) => format!("`{}` in {file}", place.label),
        None => format!("`{}`", place.label),
    }
}

fn conflict(cause: String, remedy: &str) -> Problem {
    Code::Conflict.problem(cause, remedy)
}

impl<'a> ConflictCheck<'a> {
    fn name(&self, index: usize) -> String {
        let subject = self.intents[index].subject();
        format!("{} ({})", subject.tracked.id, subject.label())
    }

    fn stop(&mut self, index: usize, objection: Objection) {
        self.wanted[index] = Wanted::Nothing(objection.blocker());
        self.objections[index] = Some(objection);
    }

    /// The rules that would change this place, with their new version.
    fn writers(&self, bound: &[Bound<'a>]) -> Vec<(usize, &'a Place, &'a Version)> {
        let writes = |&(index, place): &Bound<'a>| match self.wanted[index] {
            Wanted::Change(to) if place.change(to).is_some() => Some((index, place, to)),
            _ => None,
        };
        bound.iter().filter_map(writes).collect()
    }

    fn compare_rules(&mut self, bound: &[Bound<'a>]) {
        if bound.len() < 2 {
            return;
        }
        let writers = self.writers(bound);
        if writers.is_empty() || self.fail_if_they_disagree(bound) {
            return;
        }
        for &(other, _) in bound {
            if let Wanted::Nothing(blocker) = self.wanted[other] {
                for (index, place, _) in writers {
                    self.stop(index, self.blocked(place, other, blocker));
                }
                return;
            }
        }
    }

    fn fail_if_they_disagree(&mut self, bound: &[Bound<'a>]) -> bool {
        let text = |&(index, place): &Bound<'a>| {
            Some((index, place, place.text(self.wanted[index].version()?).unwrap_or_default()))
        };
        let texts: Vec<_> = bound.iter().filter_map(text).collect();
        let Some(first) = texts.first() else { return false };
        let Some(different) = texts.iter().find(|other| other.2 != first.2) else { return false };
        for (index, place, text) in &texts {
            let (other, _, other_text) = if *text == first.2 { different } else { first };
            let (ours, theirs, place) = (self.name(*index), self.name(*other), describe(place));
            let cause = format!("two rules disagree on {place}: {ours} wants {text}, and {theirs} wants {other_text}");
            let remedy = if [index, other].iter().any(|&&index| self.intents[index].purpose().goes_back()) {
                "to take both back, revert the update in git"
            } else {
                "give each a key or a file of its own, or make their rules agree"
            };
            self.stop(*index, Objection::Fail(conflict(cause, remedy)));
        }
        true
    }

    fn blocked(&self, place: &Place, other: usize, blocker: Blocker) -> Objection {
        let kind = self.intents[other].subject().entry().map_or(Kind::Image, |entry| entry.kind);
        let state = match blocker.outcome {
            Outcome::Pending => "wants a review".to_owned(),
            outcome => format!("is {outcome}"),
        };
        let cause = format!("{} also decides the {kind} of {}, which {state}", describe(place), self.name(other));
        let problem = conflict(cause, "clear that first, or give each a key or a file of its own");
        match blocker.outcome {
            Outcome::Held | Outcome::Pending => blocker.hold(problem),
            _ => blocker.fail(problem),
        }
    }

    /// Looks at the Applications that read the file, but have no rule bound to this place.
    fn protect_readers(&mut self, bound: &[Bound<'a>], readers: &'a Readers, objectors: &mut Objectors<'a>) {
        let writers = self.writers(bound);
        let Some(&(_, place, _)) = writers.first() else { return };
        let Some(file) = &place.file else { return };
        let involved: HashSet<_> =
            bound.iter().map(|(index, _)| self.intents[*index].subject().tracked.key()).collect();
        if readers.of_file(file).iter().all(|reader| involved.contains(&reader.key())) {
            return;
        }
        let mut lists: Vec<Rc<[&TrackedApp]>> = Vec::new();
        for &(writer, place, to) in &writers {
            let list = self.objectors_to(writer, place, to, readers.of_file(file), objectors);
            if !list.is_empty() && !lists.iter().any(|known| Rc::ptr_eq(known, &list)) {
                lists.push(list);
            }
        }
        for &reader in lists.iter().flat_map(|list| &**list).filter(|reader| !involved.contains(&reader.key())) {
            if writers.iter().all(|(index, ..)| self.objections[*index].is_some()) {
                return;
            }
            let objections: Vec<_> = writers
                .iter()
                .filter(|(index, ..)| self.objections[*index].is_none())
                .filter_map(|&(index, place, to)| Some((index, self.objection_of(reader, index, place, to)?)))
                .collect();
            if !objections.is_empty() && readers.is_changed(reader, place) {
                for (index, objection) in objections {
                    self.stop(index, objection);
                }
            }
        }
    }

    /// Those of the file's readers that have something against being changed by such a write.
    fn objectors_to(
        &self,
        writer: usize,
        place: &'a Place,
        to: &'a Version,
        readers: &'a [Arc<TrackedApp>],
        Objectors { by_write, by_file }: &mut Objectors<'a>,
    ) -> Rc<[&'a TrackedApp]> {
        let intent = &self.intents[writer];
        let (Some(file), Some(rule), Some(name), [_, ..]) =
            (&place.file, intent.rule(), intent.subject().name(), readers)
        else {
            return Rc::default();
        };
        let objects = |reader: &&TrackedApp| self.objection_of(reader, writer, place, to).is_some();
        let (own_project, is_named) = (project(&intent.subject().tracked), rule.names_its_file());
        let find = || {
            let known = by_file.entry(file).or_insert_with(|| self.file_readers(readers));
            if is_named && !known.is_any_held && known.projects.iter().all(|project| *project == own_project) {
                known.by_image.get(last_segment(name.as_str())).into_iter().flatten().copied().filter(objects).collect()
            } else {
                readers.iter().map(Arc::as_ref).filter(objects).collect()
            }
        };
        by_write.entry((file, name, to.tag.as_ref(), own_project, is_named)).or_insert_with(find).clone()
    }

    fn file_readers(&self, readers: &'a [Arc<TrackedApp>]) -> FileReaders<'a> {
        let mut by_image = HashMap::<_, Vec<_>>::new();
        for reader in readers {
            let intents = self.by_app.get(&reader.key()).into_iter().flatten();
            for entry in intents.filter_map(|&index| self.intents[index].subject().entry()) {
                by_image.entry(last_segment(&entry.spelled)).or_default().push(&**reader);
            }
        }
        let projects = readers.iter().map(|reader| project(reader)).collect();
        FileReaders {
            by_image,
            projects,
            is_any_held: readers.iter().any(|reader| reader.holds.at(self.now).is_some()),
        }
    }

    /// What `reader` has against being changed by this write.
    fn objection_of(&self, reader: &TrackedApp, writer: usize, place: &Place, to: &Version) -> Option<Objection> {
        let name = self.intents[writer].subject().name()?;
        let is_for_the_image =
            |index: &usize| self.intents[*index].subject().entry().is_some_and(|entry| entry.names(name));
        let mut rules =
            self.by_app.get(&reader.key()).into_iter().flatten().copied().filter(is_for_the_image).peekable();
        if rules.peek().is_none() {
            return self.objection_without_a_rule(reader, &self.intents[writer], place);
        }
        rules.find_map(|index| match self.wanted[index] {
            Wanted::Nothing(blocker) => Some(self.blocked(place, index, blocker)),
            Wanted::Change(version) | Wanted::Same(version) if version.tag != to.tag => {
                let cause = format!(
                    "{} is also read by {}, which wants {version} and not {to}",
                    describe(place),
                    self.name(index)
                );
                Some(Objection::Fail(conflict(cause, "give each a file of its own, or make their rules agree")))
            }
            _ => None,
        })
    }

    fn objection_without_a_rule(&self, reader: &TrackedApp, writer: &Intent, place: &Place) -> Option<Objection> {
        let is_of_child = matches!(place.effect, Effect::Child { .. });
        let (rule, place) = (writer.rule()?, describe(place));
        if let Some((hold, until)) = reader.holds.at(self.now) {
            let cause = format!("{place} is also read by {}, and {}", reader.id, hold.cause);
            return Some(Objection::Hold(conflict(cause, &hold.remedy), until));
        }
        let remedy = if !rule.names_its_file() && (rule.for_image().is_none() || rule.is_matched || is_of_child) {
            "give that Application the same rule, or this one a value of its own"
        } else if !rule.names_its_file() {
            "give this Application a file of its own or, if both are to change, name the file in `write-back-target`"
        } else if project(reader) == project(&writer.subject().tracked) {
            return None;
        } else {
            "give this Application a file of its own, since the two are in different AppProjects"
        };
        let cause = format!(
            "{place} is also read by {}, which did not ask for updates of {}",
            reader.id,
            writer.subject().name()?
        );
        Some(Objection::Fail(Code::Shared.problem(cause, remedy)))
    }
}
