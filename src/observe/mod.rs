//! How people and the cluster learn of results: the report, logs, Kubernetes events, notices, metrics and resources' status.

mod announce;
mod changed_lines;
mod idle;
mod latest;
mod log;
mod metrics;
mod notices;
mod progress;
mod report;
mod row;
mod rule_words;
mod sections;
mod status;

pub use announce::{announce_failures, announce_writes};
pub use changed_lines::{changed_lines, without_other_lines};
pub use idle::IdleLog;
pub use latest::{Latest, LatestResults, RecentChange};
pub use log::{application_span, log_counts, log_result};
pub use metrics::{Metrics, Readings};
pub use notices::{Notices, Receiver};
pub use progress::Progress;
pub use report::{Report, ReportJson};
pub use row::{Row, RowCounts, rough};
pub use sections::Section;
pub use status::{StatusInput, update_status};
