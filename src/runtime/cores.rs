//! Bounds on computation, so that registries' answers and the Lease never wait behind a whole fleet's.

use std::sync::LazyLock;

use tokio::sync::{Semaphore, SemaphorePermit};

const SHORT_STEPS_AT_ONCE: usize = 32;

/// The runtime has one worker for each.
pub fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// For a short step. A fetch wakes every Application at once, and they would all stand in the runtime's queue.
pub async fn wait_for_turn() -> Option<SemaphorePermit<'static>> {
    static TURNS: Semaphore = Semaphore::const_new(SHORT_STEPS_AT_ONCE);
    let turn = TURNS.acquire().await.ok();
    tokio::task::yield_now().await;
    turn
}

/// For a long step, such as a whole lane's edits. One runs on each core.
pub async fn compute<T>(work: impl FnOnce() -> T) -> T {
    static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(core_count()));
    let _core = CORES.acquire().await;
    tokio::task::block_in_place(work)
}
