//! The allocator's settings.

/// glibc gives each thread an arena, and none uses what another has freed: a fifth of the peak at 10,000 Applications.
/// With only one, threads wait for each other.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc has no other way in")]
pub fn share_arenas() {
    // SAFETY: it takes no pointer, and is called before there is a second thread.
    unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn share_arenas() {}
