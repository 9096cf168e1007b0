//! Keeps glibc from holding memory that the process has freed. With another C library, nothing is done.

#![cfg_attr(
    all(target_os = "linux", target_env = "gnu"),
    expect(unsafe_code, reason = "`libc` has no safe form of these")
)]

/// By default each new thread may get an arena of its own, and each arena stays as large as it has ever been.
/// A daemon's memory would then rise for hours. Must be called before a thread is started.
pub fn limit_arenas() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if std::env::var_os("MALLOC_ARENA_MAX").is_none() {
        // SAFETY: it takes no pointer, and no other thread allocates yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
    }
}

pub fn return_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and locks each arena in turn.
    unsafe {
        libc::malloc_trim(0);
    }
}
