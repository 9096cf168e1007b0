//! Which destination a lane has.

use tokio::sync::RwLockReadGuard;

use super::branch::Branch;
use super::manifest_file::ManifestFile;
use super::planner::Planner;
use super::retry::RetryLoop;
use super::review::Reviews;
use super::spec::Spec;
use super::writer::Writer;
use crate::argocd::AppBackend;
use crate::decide::{Finished, Intent, Lane};

/// The process does not end while this is kept, so that the cluster can be told of the writes first.
pub struct Delivered<'a> {
    pub finished: Vec<Finished>,
    _writing: Option<RwLockReadGuard<'a, ()>>,
}

/// Judges and writes one lane's intents. For a spec they are all of one Application or, under `--file`, of one file.
pub async fn deliver<'a>(
    lane: &'a Lane,
    writer: &'a Writer,
    planner: &mut dyn Planner,
    intents: Vec<Intent>,
) -> Delivered<'a> {
    let (finished, writing) = match lane {
        Lane::Branch(branch) => {
            let _turn = writer.state.enter(lane).await;
            Box::pin(RetryLoop::run(lane, writer, planner, Branch { writer, branch }, intents)).await
        }
        Lane::Review(base) => {
            let _turn = writer.state.enter(lane).await;
            Box::pin(RetryLoop::run(lane, writer, planner, Reviews { writer, base }, intents)).await
        }
        Lane::Spec => match &writer.state.backend {
            AppBackend::Files(files) => {
                Box::pin(RetryLoop::run(lane, writer, planner, ManifestFile { writer, files }, intents)).await
            }
            _ => Box::pin(RetryLoop::run(lane, writer, planner, Spec { writer }, intents)).await,
        },
    };
    Delivered { finished, _writing: writing }
}
