//! What libgit2 offers only to unsafe code: its process-wide settings, and refs whose names are not UTF-8.

#![expect(unsafe_code, reason = "`git2` has no safe form of these")]

use std::ffi::{CStr, CString, c_char, c_int};
use std::path::Path;
use std::sync::OnceLock;

use git2::{Binding, ConfigLevel, ObjectType, Oid, opts};

use super::refs::Head;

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

/// The refs of a connected remote. One whose name is not UTF-8 is left out; `git2`'s own accessors would panic on it.
pub(super) fn advertised<'a>(remote: &'a git2::Remote<'_>) -> Result<Vec<Head<'a>>, git2::Error> {
    let mut heads = std::ptr::null_mut();
    let mut count = 0;
    // SAFETY: libgit2 gives `count` pointers to heads, whose texts are null or end in NUL. They stay until the remote
    // connects again or is dropped, and the borrow rules both out.
    unsafe {
        let status = libgit2_sys::git_remote_ls(&raw mut heads, &raw mut count, remote.raw());
        if status < 0 {
            return Err(git2::Error::last_error(status));
        }
        let text = |text: *mut c_char| (!text.is_null()).then(|| CStr::from_ptr(text).to_str().ok())?;
        let heads = (0..count).map(|index| &**heads.add(index));
        Ok(heads
            .filter_map(|head| Some((text(head.name)?, Oid::from_raw(&raw const head.oid), text(head.symref_target))))
            .collect())
    }
}
