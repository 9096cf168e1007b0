//! HTTP for registries, git hosts and token services, and other programs: trust, proxies and limits exist once.

mod answers;
mod client;
mod error;
mod large_answers;
mod lost_answer;
mod memo;
mod no_proxy;
mod pauses;
mod program;
mod proxy;
mod redirect;
mod reply;
mod tally;
mod tls;

pub use answers::Answers;
pub use client::{Http, Profile, host_and_port};
pub use error::{Error, Failure};
pub use lost_answer::LOOK_AGAIN_AFTER;
pub use memo::{Memo, lock};
pub use pauses::{IsWanted, NotSent, Pauses, wait_a_moment};
pub use program::{ProgramLimits, run_program, run_program_with};
pub use redirect::{MAX_REDIRECTS, redirect_target, shares_login};
pub use reply::{Reply, exchange, one_line, retry_after};
pub use tally::Tally;
