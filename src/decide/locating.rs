//! From an Application's entries to its located subjects: one for each name, and one for each match of a wildcard.

use std::sync::Arc;

use super::located::Located;
use crate::locate::{
    Binding, Context, Found, Matched, Notes, ReadSources, charts_matching, live_matching, locate_chart, with_sources,
};
use crate::model::{Application, Kind};
use crate::rules::{Rule, RuleName, Subject};
use crate::source::{Halt, SnapshotAddress};

pub struct Locating<'a> {
    pub app: &'a Application,
    pub context: &'a Context<'a>,
    pub explain: bool,
}

/// Otherwise one version that runs cannot stand for all that the files set.
fn runs_in_one_version(app: &Application, live: &Located) -> bool {
    let image = live.subject.rule().and_then(Rule::for_image);
    image.is_some_and(|rule| app.live(rule.image).windows(2).all(|pair| pair[0] == pair[1]))
}

impl Locating<'_> {
    /// Reads the sources once, and adds the subjects of one entry after the other to `found`. It stops at an entry
    /// that needs a snapshot which is not there, or that is of another kind.
    pub fn run(&self, entries: &[(Subject, &Rule)], found: &mut Vec<Vec<Located>>) -> Result<(), SnapshotAddress> {
        let Some((first, first_rule)) = entries.first() else { return Ok(()) };
        if first_rule.kind() == Kind::Chart {
            found.push(self.entry(first, first_rule, None)?);
            return Ok(());
        }
        let read = with_sources(self.app, first_rule.git(), self.context, |sources| {
            for (subject, rule) in entries.iter().take_while(|(_, rule)| rule.kind() == Kind::Image) {
                found.push(self.with_live(subject, self.entry(subject, rule, Some(sources))?));
            }
            Ok(())
        });
        read.unwrap_or_else(|halt| {
            self.located(first.clone(), |_| Err(halt)).map(|failed| found.push(self.with_live(first, vec![failed])))
        })
    }

    /// `sources` are given for an image.
    fn entry(
        &self,
        listed: &Subject,
        rule: &Rule,
        sources: Option<&ReadSources<'_>>,
    ) -> Result<Vec<Located>, SnapshotAddress> {
        let bind = |rule: &Rule, notes: &mut Notes| match sources.zip(rule.for_image()) {
            Some((sources, rule)) => sources.bind(rule, notes),
            None => locate_chart(self.app, rule, self.context, notes),
        };
        let (None, Some(position)) = (rule.one_name(), listed.position) else {
            return Ok(vec![self.located(listed.clone(), |notes| bind(rule, notes))?]);
        };
        let matching = sources
            .map_or_else(|| charts_matching(self.app, position, self.context), |sources| sources.matching(position));
        let all = match matching {
            Ok(all) if !all.is_empty() => all,
            none => return Ok(vec![self.located(listed.clone(), |_| none.map(|_| None))?]),
        };
        all.into_iter().map(|matched| self.matched(listed, matched, bind)).collect()
    }

    fn matched(
        &self,
        listed: &Subject,
        Matched { entry, found }: Matched,
        bind: impl Fn(&Rule, &mut Notes) -> Result<Option<Binding>, Halt>,
    ) -> Result<Located, SnapshotAddress> {
        let entry = Arc::new(entry);
        self.located(Subject { matched: Some(entry.clone()), ..listed.clone() }, |notes| match (found, &entry.rule) {
            (Found::Problem(problem), _) => Err(problem.into()),
            (Found::Version(version), _) => Ok(Some(Binding::new(None, version, Vec::new()))),
            (Found::Name, Ok(rule)) => bind(rule, notes),
            (Found::Name, Err(_)) => Ok(None),
        })
    }

    /// Where the files gave an assumed wildcard no answer, the version that runs is judged.
    fn with_live(&self, listed: &Subject, mut found: Vec<Located>) -> Vec<Located> {
        let (Some(position), Some(Rule { unmanaged: Some(_), name: RuleName::Wildcard(Kind::Image), .. })) =
            (listed.position, listed.rule())
        else {
            return found;
        };
        if found.iter().all(|located| located.binding.is_ok()) {
            return found;
        }
        let is_unread = found.iter().any(|located| located.subject.matched.is_none());
        for matched in live_matching(self.app, self.context.entries, position) {
            let Ok(live) = self.matched(listed, matched, |_, _| Ok(None)) else { continue };
            if is_unread {
                found.push(live);
            } else if let Some(failed) = found.iter_mut().find(|own| own.subject.name() == live.subject.name())
                && let Err(problem) = failed.binding.clone()
                && runs_in_one_version(self.app, &live)
            {
                *failed = Located { notes: Notes { warnings: vec![problem], trace: None }, ..live };
            }
        }
        found
    }

    fn located(
        &self,
        subject: Subject,
        bind: impl FnOnce(&mut Notes) -> Result<Option<Binding>, Halt>,
    ) -> Result<Located, SnapshotAddress> {
        let mut notes = Notes { warnings: Vec::new(), trace: self.explain.then(Arc::default) };
        let binding = match bind(&mut notes) {
            Ok(binding) => Ok(binding.map(Arc::new)),
            Err(Halt::Failed(problem)) => Err(problem),
            Err(Halt::Needs(address)) => return Err(address),
        };
        Ok(Located { subject, binding, notes })
    }
}
