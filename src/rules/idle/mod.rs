//! Rules and manifests that lead to no result, each with the cause. `run` logs them, and `check` lists them.

mod applications;
mod references;
mod survey;
#[cfg(test)]
mod tests;
mod warning;

pub(super) use applications::without_list;
pub use references::selecting_nothing;
pub use survey::Survey;
pub use warning::{Idle, IdleKind};
