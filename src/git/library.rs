//! libgit2's process-wide settings, which it offers only to unsafe code.

#![expect(unsafe_code, reason = "`git2` has no safe form of these")]

use std::sync::OnceLock;

use git2::{ConfigLevel, opts};

const OBJECT_CACHE_BYTES: isize = 1 << 20;
/// Each fetch adds a pack, and by default each pack that was read keeps a descriptor.
const OPEN_PACKS: usize = 64;

/// A pack is mapped in pieces of this size, and at most that much at once. By default all of it could stay in memory.
const PACK_WINDOW_BYTES: usize = 1 << 20;
const MAPPED_BYTES: usize = 32 << 20;

/// Must be called before any other use of libgit2.
pub(super) fn set_up() -> Result<(), String> {
    static DONE: OnceLock<Result<(), String>> = OnceLock::new();
    let once = || -> Result<(), git2::Error> {
        // SAFETY: `OnceLock` runs this on one thread, and every other use of libgit2 comes after it.
        unsafe {
            // The user's git configuration is left out: an `insteadOf` there would change a URL.
            for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
                opts::set_search_path(level, "")?;
            }

            opts::set_cache_max_size(OBJECT_CACHE_BYTES)?;
            opts::set_mwindow_file_limit(OPEN_PACKS)?;
            opts::set_mwindow_size(PACK_WINDOW_BYTES)?;
            opts::set_mwindow_mapped_limit(MAPPED_BYTES)?;
        }
        // Each object was hashed when its pack came, and zlib's checksum shows if the disk has changed it since.
        opts::strict_hash_verification(false);
        Ok(())
    };
    DONE.get_or_init(|| once().map_err(|error| format!("libgit2 cannot be set up: {error}"))).clone()
}
