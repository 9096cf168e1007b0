//! The move of one ref, and what the host says to it.

use std::cell::Cell;

use git2::Oid;

/// What is kept of a hook's output.
const MAX_HOOK_OUTPUT: usize = 16 << 10;

pub(super) struct RefUpdate<'a> {
    pub name: String,
    pub from: Oid,
    pub to: Oid,
    pub is_wanted: &'a dyn Fn() -> bool,
    /// It was confirmed, so the host may have got it.
    pub is_sent: Cell<bool>,
}

impl RefUpdate<'_> {
    /// `tip` is where the host has the ref. This also stops us from bringing back a branch that was deleted or rewound.
    pub(super) fn confirm(&self, tip: Oid) -> Result<(), &'static str> {
        if tip == self.from && (self.is_wanted)() {
            self.is_sent.set(true);
            Ok(())
        } else {
            Err("the push was called off")
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) enum RefStatus {
    /// The host said nothing about the ref.
    #[default]
    Unknown,
    Updated,
    Refused(String),
}

#[derive(Default)]
pub(super) struct HostReport {
    pub status: RefStatus,
    pub hook_output: Vec<u8>,
}

impl HostReport {
    pub(super) fn add_hook_output(&mut self, output: &[u8]) {
        self.hook_output.extend(output.iter().take(MAX_HOOK_OUTPUT - self.hook_output.len()));
    }
}
