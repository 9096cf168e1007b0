//! Renders side by side, one on each core, and equal jobs only once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use quick_cache::Weighter;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{output, run};
use crate::model::{RenderFailure, RenderJob, Rendered, fingerprint};
use crate::runtime::Cache;

const CACHE_BYTES: u64 = 4 << 20;
/// The machine may only have been busy.
const PAST_LIMIT_FOR: Duration = Duration::from_mins(10);

pub type RenderResult = Result<Arc<Rendered>, RenderFailure>;

#[derive(Clone)]
struct BySize;

impl Weighter<u64, (RenderResult, Instant)> for BySize {
    fn weight(&self, _: &u64, (result, _): &(RenderResult, Instant)) -> u64 {
        let size = |rendered: &Arc<Rendered>| {
            8 * rendered.words.len() + rendered.images.iter().map(String::len).sum::<usize>()
        };
        1024 + result.as_ref().map_or(0, size) as u64
    }
}

pub struct Renderer {
    results: Cache<u64, (RenderResult, Instant), BySize>,
    cores: Semaphore,
    jobs: Semaphore,
}

impl Default for Renderer {
    fn default() -> Self {
        let cores = crate::runtime::core_count();
        Self {
            results: Cache::with_weighter(32, CACHE_BYTES, BySize),
            cores: Semaphore::new(cores),
            jobs: Semaphore::new(2 * cores),
        }
    }
}

impl Renderer {
    /// A job holds all of its files, so only a few are made ahead of their turn.
    pub async fn wait_to_make_jobs(&self) -> Option<SemaphorePermit<'_>> {
        self.jobs.acquire().await.ok()
    }

    pub async fn render(&self, job: &RenderJob) -> RenderResult {
        let key = fingerprint(job);
        self.results.remove_if(&key, |(result, ended)| match result {
            Ok(_) | Err(RenderFailure::Refused(_)) => false,
            Err(RenderFailure::PastLimit(_)) => ended.elapsed() > PAST_LIMIT_FOR,
            Err(RenderFailure::MissingTool(_) | RenderFailure::Local(_)) => true,
        });
        let render = async {
            let _core = self.cores.acquire().await;
            let read = |manifests: String| Arc::new(tokio::task::block_in_place(|| output::read(&manifests)));
            Ok::<_, Infallible>((run::run(job).await.map(read), Instant::now()))
        };
        let Ok((result, _)) = self.results.get_or_insert_async(&key, render).await;
        result
    }
}
