//! libgit2's process-wide settings, which are the only unsafe code in this program.

#![expect(unsafe_code, reason = "libgit2's global options are not synchronised")]

use std::ffi::{CString, c_int};
use std::path::Path;
use std::sync::OnceLock;

use git2::{ConfigLevel, ObjectType, opts};

/// For SSH, per read or write. HTTP has its own.
const SSH_TIMEOUT_MS: c_int = 60_000;
const SSH_CONNECT_TIMEOUT_MS: c_int = 10_000;
/// By default only trees below 4 KiB are cached, so each lookup in a large folder would inflate it again.
const LARGEST_CACHED_TREE: usize = 8 << 20;
/// One tree may be larger than this, and is still kept.
const OBJECT_CACHE_BYTES: isize = 1 << 20;
/// Each fetch adds a pack, and by default each pack that was read keeps a descriptor.
const OPEN_PACKS: usize = 64;

/// A pack is mapped in pieces of this size, and at most that much at once. By default all of it could stay in memory.
const PACK_WINDOW_BYTES: usize = 1 << 20;
const MAPPED_BYTES: usize = 32 << 20;

/// Must be called before any other use of libgit2. It reads `.ssh/known_hosts` from `home`, and from nowhere else.
pub(super) fn set_up(home: &Path) -> Result<(), String> {
    static DONE: OnceLock<Result<(), String>> = OnceLock::new();
    let once = || -> Result<(), Box<dyn std::error::Error>> {
        let home = CString::new(home.as_os_str().as_encoded_bytes())?;
        // SAFETY: `OnceLock` runs this on one thread, and every other use of libgit2 comes after it.
        // libgit2 copies the string.
        unsafe {
            for scheme in ["http", "https"] {
                git2::transport::register(scheme, super::http::transport)?;
            }
            // The user's git configuration is left out: an `insteadOf` there would send credentials to another host.
            for level in [ConfigLevel::System, ConfigLevel::XDG, ConfigLevel::Global] {
                opts::set_search_path(level, "")?;
            }
            opts::set_server_timeout_in_milliseconds(SSH_TIMEOUT_MS)?;
            opts::set_server_connect_timeout_in_milliseconds(SSH_CONNECT_TIMEOUT_MS)?;
            opts::set_cache_object_limit(ObjectType::Tree, LARGEST_CACHED_TREE)?;
            opts::set_cache_max_size(OBJECT_CACHE_BYTES)?;
            opts::set_mwindow_file_limit(OPEN_PACKS)?;
            opts::set_mwindow_size(PACK_WINDOW_BYTES)?;
            opts::set_mwindow_mapped_limit(MAPPED_BYTES)?;
            if libgit2_sys::git_libgit2_opts(libgit2_sys::GIT_OPT_SET_HOMEDIR.try_into()?, home.as_ptr()) < 0 {
                return Err("its home folder cannot be set".into());
            }
        }
        Ok(())
    };
    DONE.get_or_init(|| once().map_err(|error| format!("libgit2 cannot be set up: {error}"))).clone()
}
