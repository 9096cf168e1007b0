//! The daemon's background tasks. Each is meant to run for good, so the end of one ends the process.

use std::collections::HashMap;

use tokio::task::{Id, JoinSet};

#[derive(Default)]
pub(super) struct Tasks {
    running: JoinSet<String>,
    names: HashMap<Id, String>,
}

impl Tasks {
    /// Should `task` end, it gives the reason.
    pub(super) fn spawn(&mut self, name: impl Into<String>, task: impl Future<Output = String> + Send + 'static) {
        self.names.insert(self.running.spawn(task).id(), name.into());
    }

    /// Says which task ended first, and why.
    pub(super) async fn failure(&mut self) -> String {
        let (id, why) = match self.running.join_next_with_id().await {
            Some(Ok(ended)) => ended,
            Some(Err(error)) => (error.id(), error.to_string()),
            None => std::future::pending().await,
        };
        format!("{} has stopped: {why}", self.names.remove(&id).unwrap_or_default())
    }

    pub(super) async fn shut_down(mut self) {
        self.running.shutdown().await;
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_task_that_ends_or_panics_is_named() {
    let mut tasks = Tasks::default();
    tasks.spawn("the scheduler", std::future::pending());
    tasks.spawn("the Lease", async { panic!("a bug") });
    let failure = tasks.failure().await;
    assert!(failure.starts_with("the Lease has stopped: ") && failure.contains("a bug"), "{failure}");
    tasks.spawn("the watch", async { "its stream ended".to_owned() });
    assert_eq!(tasks.failure().await, "the watch has stopped: its stream ended");
}
