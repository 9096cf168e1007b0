//! Shallow bare mirrors, commits built without a work tree, and pushes that state the commit they replace.
//!
//! libgit2 and libssh2 block and cannot be cancelled, so they run on a bounded pool and every read has a timeout.
//! Mirrors are caches in a temporary folder: deleting one loses nothing.

mod arrival;
mod commit;
mod folders;
mod history;
mod http;

mod known_hosts;
mod library;
mod local;
mod mirror;
mod mirror_state;
mod mirrors;
mod pack;
mod protocol;
mod push;
mod read_times;
mod receive_pack;
mod recent;
mod ref_update;
mod refs;
mod remote;
mod session;
mod signing;
mod snapshot;
mod ssh;
mod tree;
mod upload_pack;
mod workspace;

pub use arrival::Arrival;
pub use commit::{Author, Commit};
pub use history::{PastCommit, Side};
pub use mirrors::{KeptSnapshots, Mirrors};
pub use push::Push;
pub use read_times::ReadTimes;
pub use session::{PushError, Session};
pub use signing::SigningKey;
