//! What the whole process shares: its allocator, its cores, the lifetime of its caches, and the warnings that it has already logged.

mod allocator;
mod cache;
mod cores;
mod lifetime;
mod warnings;

pub use allocator::{limit_arenas, return_freed_memory};
pub use cache::{Cache, forget_unused};
pub use cores::{compute, core_count, wait_for_turn};
pub use lifetime::{lifetime, limit_lifetimes};
pub use warnings::{Warned, warn_once};
