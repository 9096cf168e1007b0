//! Tells libgit2 which kinds of key to ask a host for. It takes that only from one file for all hosts, and fails on any
//! line there that it cannot read. Whether a key is trusted is not decided by that file.

use std::path::Path;
use std::sync::Mutex;

use super::known_hosts::HostKey;
use crate::net::lock;

/// The oldest go first.
const MAX_LINES: usize = 1000;
const MAX_HOST: usize = 240;
/// Only a line's kind is looked at.
const NO_KEY: &str = "AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";

static WRITING: Mutex<()> = Mutex::new(());

/// `home` is libgit2's.
pub(super) fn publish(home: &Path, host: &str, port: u16, keys: &[HostKey]) -> std::io::Result<()> {
    if host.len() > MAX_HOST || !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:%".contains(&byte)) {
        return Ok(());
    }
    let name = format!("[{host}]:{port} ");
    let mut wanted: Vec<_> = keys.iter().map(|key| format!("{name}{} {NO_KEY}\n", key.kind)).collect();
    wanted.sort();
    wanted.dedup();

    let _writing = lock(&WRITING);
    let folder = home.join(".ssh");
    let path = folder.join("known_hosts");
    let present = std::fs::read_to_string(&path).unwrap_or_default();
    let (own, others): (Vec<_>, Vec<_>) = present.split_inclusive('\n').partition(|line| line.starts_with(&name));
    if own == wanted {
        return Ok(());
    }
    let kept = &others[others.len().saturating_sub(MAX_LINES)..];
    std::fs::create_dir_all(&folder)?;
    let file = tempfile::NamedTempFile::new_in(&folder)?;
    std::fs::write(&file, kept.concat() + &wanted.concat())?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

#[cfg(test)]
#[test]
fn a_host_replaces_its_own_lines_and_no_other() {
    let home = tempfile::tempdir().unwrap();
    for (host, kind) in [("a", "ssh-rsa"), ("b", "ssh-rsa"), ("a", "ssh-ed25519"), ("c\n|1|", "ssh-rsa")] {
        publish(home.path(), host, 22, &[HostKey { kind, bytes: Vec::new() }]).unwrap();
    }
    let text = std::fs::read_to_string(home.path().join(".ssh/known_hosts")).unwrap();
    assert_eq!(text, format!("[b]:22 ssh-rsa {NO_KEY}\n[a]:22 ssh-ed25519 {NO_KEY}\n"));
}
