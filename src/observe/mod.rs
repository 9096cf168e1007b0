//! How people and the cluster learn of results: the report, logs, Kubernetes events, metrics and resources' status.

mod announce;
mod idle;
mod latest;
mod log;
mod metrics;
mod report;
mod status;

pub use announce::{announce_failures, announce_writes};
pub use idle::IdleLog;
pub use latest::LatestResults;
pub use log::{application_span, log_counts, log_result};
pub use metrics::{Metrics, Readings};
pub use report::Report;
pub use status::{StatusInput, update_status};
