//! Keeps glibc from holding memory that the process has freed. With another C library, nothing is done.

#![cfg_attr(
    all(target_os = "linux", target_env = "gnu"),
    expect(unsafe_code, reason = "`libc` has no safe form of these")
)]

/// By default each new thread may get an arena of its own, and each arena stays as large as it has ever been, so a
/// daemon's memory would rise for hours. But workers that share an arena wait for its lock, and take a third more CPU.
/// So there is one for the main thread, and one for each of the first workers. Must be called before a thread is started.
pub fn limit_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        const MAX_WORKERS: u8 = 8;
        let workers = u8::try_from(super::core_count()).unwrap_or(u8::MAX).min(MAX_WORKERS);
        // SAFETY: it takes no pointer, and no other thread allocates yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (1 + workers).into()) };
    }
}

pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks each arena in turn.
    unsafe {
        libc::malloc_trim(0);
    }
}
