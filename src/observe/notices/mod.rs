//! One message for each cycle that has news, to Slack, Teams or any JSON endpoint.

mod message;
mod news;
mod receiver;
mod send;

pub use receiver::Receiver;
pub use send::Notices;
