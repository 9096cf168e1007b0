//! Warnings about the set-up, which would otherwise be logged for every Application in every cycle.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

const MAX_REMEMBERED: usize = 10_000;

pub fn warn_once(warning: impl std::fmt::Display) {
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let warning = warning.to_string();
    let mut logged = LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
    if logged.len() < MAX_REMEMBERED && !logged.contains(&warning) {
        tracing::warn!("{warning}");
        logged.insert(warning);
    }
}
