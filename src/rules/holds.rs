//! Times at which nothing is to be written.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Code, Crontab, Problem};

#[derive(Debug, Clone, Default)]
pub struct Holds {
    pub paused: bool,
    /// The minutes in which writes may happen.
    pub window: Option<Arc<Crontab>>,
    /// Of the Application's AppProject. Only a cycle knows it.
    pub freeze: Option<Arc<Freeze>>,
}

/// The `paused` and `update-window` of an AppProject, which hold all of its Applications.
#[derive(Debug)]
pub struct Freeze {
    project: String,
    holds: Holds,
}

impl Freeze {
    /// `None` if the project has neither.
    pub fn new(project: &str, holds: Holds) -> Option<Self> {
        (holds.paused || holds.window.is_some()).then(|| Self { project: project.to_owned(), holds })
    }

    pub fn at(&self, now: Timestamp) -> Option<(Problem, Option<Timestamp>)> {
        let (hold, until) = self.holds.at(now)?;
        let cause = match &self.holds.window {
            Some(window) if !self.holds.paused => {
                format!("the update-window `{window}` of its AppProject {} is closed", self.project)
            }
            _ => format!("its AppProject {} is paused", self.project),
        };
        let remedy = if self.holds.paused {
            "remove the annotation `paused` there, or correct a value that is not understood".into()
        } else {
            hold.remedy
        };
        Some((hold.code.problem(cause, remedy), until))
    }
}

impl Holds {
    pub fn are_in_force(&self, now: Timestamp) -> bool {
        self.paused
            || self.window.as_ref().is_some_and(|window| !window.contains(now))
            || self.freeze.as_ref().is_some_and(|freeze| freeze.holds.are_in_force(now))
    }

    /// What stops a write at `now`, and when that ends by itself.
    pub fn at(&self, now: Timestamp) -> Option<(Problem, Option<Timestamp>)> {
        if self.paused {
            return Some((Code::Paused.problem("it is paused", "remove the annotation `paused` to go on"), None));
        }
        if let Some(hold) = self.freeze.as_ref().and_then(|freeze| freeze.at(now)) {
            return Some(hold);
        }
        let window = self.window.as_ref().filter(|window| !window.contains(now))?;
        let opens = window.next_minute(now);
        let remedy =
            opens.map_or_else(|| "it does not open again".to_owned(), |at| format!("it next opens at {at:.0}"));
        Some((Code::OutsideWindow.problem(format!("its update-window `{window}` is closed"), remedy), opens))
    }
}
