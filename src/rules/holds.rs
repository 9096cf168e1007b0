//! Times at which nothing is to be written.

use std::sync::Arc;

use jiff::Timestamp;

use crate::model::{Code, Crontab, Problem};

#[derive(Debug, Clone, Default)]
pub struct Holds {
    pub paused: bool,
    /// The minutes in which writes may happen.
    pub window: Option<Arc<Crontab>>,
}

impl Holds {
    pub fn are_in_force(&self, now: Timestamp) -> bool {
        self.paused || self.window.as_ref().is_some_and(|window| !window.contains(now))
    }

    /// What stops a write at `now`, and when that ends by itself.
    pub fn at(&self, now: Timestamp) -> Option<(Problem, Option<Timestamp>)> {
        if self.paused {
            return Some((Code::Paused.problem("it is paused", "remove the annotation `paused` to go on"), None));
        }
        let window = self.window.as_ref().filter(|window| !window.contains(now))?;
        let opens = window.next_minute(now);
        let remedy =
            opens.map_or_else(|| "it does not open again".to_owned(), |at| format!("it next opens at {at:.0}"));
        Some((Code::OutsideWindow.problem(format!("its update-window `{window}` is closed"), remedy), opens))
    }
}
