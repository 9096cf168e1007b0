//! A repository in a folder of this machine, which libgit2 reads and writes itself.

use std::cell::{Cell, RefCell};

use git2::{AutotagOption, FetchOptions, Oid, PushOptions, RemoteCallbacks, Repository};

use super::pack;
use super::ref_update::{HostReport, RefStatus, RefUpdate};
use super::refs::Refs;
use super::remote::Remote;

fn open(remote: &Remote) -> Result<Repository, git2::Error> {
    let path = url::Url::parse(remote.url()).ok().and_then(|url| url.to_file_path().ok());
    Repository::open(path.unwrap_or_else(|| remote.url().into()))
}

pub(super) fn list(remote: &Remote) -> Result<Refs, git2::Error> {
    let repository = open(remote)?;
    let head = repository.find_reference("HEAD")?;
    let default = head.symbolic_target_bytes().and_then(|name| str::from_utf8(name).ok()).map(str::to_owned);
    let mut heads = Vec::new();
    for reference in std::iter::once(Ok(head)).chain(repository.references()?) {
        let reference = reference?;
        if let (Ok(name), Ok(commit)) = (str::from_utf8(reference.name_bytes()), reference.peel_to_commit()) {
            heads.push((name.to_owned(), commit.id()));
        }
    }
    Ok(Refs::new(heads, default))
}

/// With all of their history. Gives the first one's commit, and the bytes that came.
///
/// A stale ref could be in the way of a new one, as `a` is of `a/b`; the retry with a new mirror mends that.
pub(super) fn fetch(mirror: &Repository, remote: &Remote, names: &[&str]) -> Result<(Option<Oid>, u64), git2::Error> {
    let own_name = |name: &str| format!("refs/mirror/{}", name.trim_start_matches("refs/"));
    let refspecs: Vec<_> = names.iter().map(|name| format!("+{name}:{}", own_name(name))).collect();
    let (received, mut callbacks, mut options) = (Cell::new(0), RemoteCallbacks::new(), FetchOptions::new());
    callbacks.transfer_progress(|progress| {
        received.set(progress.received_bytes());
        true
    });
    options.remote_callbacks(callbacks).download_tags(AutotagOption::None).update_fetchhead(false);
    mirror.remote_anonymous(remote.url())?.fetch(&refspecs, Some(&mut options), None)?;
    // The mirror keeps the ref of a branch that is gone.
    let origin = open(remote)?;
    let first = names.first().filter(|name| origin.find_reference(name).is_ok());
    let commit = first.and_then(|name| mirror.find_reference(&own_name(name)).ok()?.peel_to_commit().ok());
    Ok((commit.map(|commit| commit.id()), received.get() as u64))
}

pub(super) fn push(
    mirror: &Repository,
    remote: &Remote,
    update: &RefUpdate<'_>,
    pack: Option<&[u8]>,
) -> Result<HostReport, git2::Error> {
    let as_git = |error: std::io::Error| git2::Error::from_str(&error.to_string());
    // Only this one handle of the mirror reads the pack.
    let objects = tempfile::TempDir::new_in(&remote.home).map_err(as_git)?;
    if let Some(pack) = pack {
        pack::store(pack, &objects.path().join("pack")).map_err(as_git)?;
        mirror.odb()?.add_disk_alternate(&objects.path().to_string_lossy())?;
    }
    let (report, mut callbacks) = (RefCell::new(HostReport::default()), RemoteCallbacks::new());
    callbacks.push_negotiation(|updates| {
        updates.iter().try_for_each(|planned| update.confirm(planned.src())).map_err(git2::Error::from_str)
    });
    // A refusal is no error to libgit2: it shows only here.
    callbacks.push_update_reference(|_, refusal| {
        report.borrow_mut().status = refusal.map_or(RefStatus::Updated, |why| RefStatus::Refused(why.to_owned()));
        Ok(())
    });
    // The force goes only as far as `confirm` lets it.
    let refspec =
        if update.to.is_zero() { format!(":{}", update.name) } else { format!("+{}:{}", update.to, update.name) };
    mirror.remote_anonymous(remote.url())?.push(&[refspec], Some(PushOptions::new().remote_callbacks(callbacks)))?;
    Ok(report.take())
}
