//! The long-running process: when cycles run, and which replica runs them.
//!
//! A timer, a webhook, a watch event and a wake-up each only name a scope. What is done with it is the one pipeline.

mod cadence;
mod election;
mod forget;
mod idle;
mod listen;
mod liveness;
mod page;
mod probes;
mod publish;
mod run;
mod scheduler;
mod state;
mod tasks;
mod wake_ups;
mod webhook;
mod webhook_route;

pub use cadence::Cadence;
pub use election::LeaseName;
pub use listen::{Address, Tls, TlsVersion, bind};
pub use run::{Ended, run};
pub use state::Options;
pub use webhook::{Kind as WebhookKind, Options as Webhooks};
