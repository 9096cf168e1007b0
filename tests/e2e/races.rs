//! Runs that overlap, changes during a run, and answers that get lost.
