//! HTTP for registries, git hosts and token services, and other programs: trust, proxies and limits exist once.

mod client;
mod error;
mod memo;
mod program;
mod reply;
mod tally;

pub use client::{Http, Profile, host_and_port};
pub use error::{Error, Failure};
pub use memo::{Memo, lock};
pub use program::{ProgramLimits, run_program, run_program_with};
pub use reply::{Reply, exchange, one_line};
pub use tally::Tally;
