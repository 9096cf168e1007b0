//! What the whole process shares: its cores, and the warnings that it has already logged.

mod cores;
mod warnings;

pub use cores::{compute, wait_for_turn};
pub use warnings::warn_once;
