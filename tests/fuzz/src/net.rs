//! What the included files name of `net/`. No target connects to anything.

#[path = "../../../src/net/memo.rs"]
mod memo;

pub use memo::lock;

pub struct Profile;

pub fn host_and_port(url: &url::Url) -> &str {
    url.authority()
}
