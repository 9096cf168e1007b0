//! How far a cycle has come.

use std::sync::atomic::{AtomicUsize, Ordering};

/// Applications in scope, and how many of them have been decided.
#[derive(Debug, Default)]
pub struct Progress {
    total: AtomicUsize,
    decided: AtomicUsize,
}

impl Progress {
    pub fn add_application(&self) {
        self.total.fetch_add(1, Ordering::Relaxed);
    }

    pub fn add_decided(&self) {
        self.decided.fetch_add(1, Ordering::Relaxed);
    }

    pub fn total(&self) -> usize {
        self.total.load(Ordering::Relaxed)
    }

    pub fn decided(&self) -> usize {
        self.decided.load(Ordering::Relaxed)
    }
}
