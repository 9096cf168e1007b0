//! What a fetch and a push have in common, in version 0 of git's `gitprotocol-pack`, which every host speaks.

use std::io::{self, Read};

use super::refs::Refs;

/// Of a list of refs.
const MAX_LIST_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
pub(super) enum Service {
    Fetch,
    Push,
}

impl Service {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Fetch => "git-upload-pack",
            Self::Push => "git-receive-pack",
        }
    }
}

/// One use of a service. Reading gives the host's list of refs and, once a request is sent, the answer to that.
pub(super) trait Connection: Read {
    fn send(&mut self, request: Vec<u8>) -> io::Result<()>;

    /// Whether another connection to the same URL can send its request without reading the list again.
    fn is_stateless(&self) -> bool;
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error(transparent)]
    Connection(#[from] io::Error),
    #[error("{}", .0.message())]
    Mirror(#[from] git2::Error),
}

/// Ends a section.
pub(super) const FLUSH: &str = "0000";

pub(super) fn as_line(text: &str) -> String {
    format!("{:04x}{text}", text.len() + FLUSH.len())
}

/// The next line, which starts with its length in four hex digits. `None` at the end of a section.
pub(super) fn line(from: &mut (impl Read + ?Sized)) -> io::Result<Option<Vec<u8>>> {
    let mut digits = [0; 4];
    from.read_exact(&mut digits)?;
    let length = usize::from_str_radix(&String::from_utf8_lossy(&digits), 16)
        .map_err(|_| io::Error::other("the answer is not in git's protocol"))?;
    let Some(length) = length.checked_sub(digits.len()) else { return Ok(None) };
    let mut line = vec![0; length];
    from.read_exact(&mut line)?;
    match line.strip_prefix(b"ERR ") {
        Some(words) => Err(io::Error::other(String::from_utf8_lossy(words))),
        None => Ok(Some(line)),
    }
}

/// A ref whose name is not UTF-8 is left out.
pub(super) fn read_refs(from: &mut (impl Read + ?Sized)) -> io::Result<Refs> {
    let mut next = line(from)?;
    if next.as_ref().is_some_and(|first| first.starts_with(b"# service=")) {
        while line(from)?.is_some() {}
        next = line(from)?;
    }
    let (mut heads, mut abilities, mut bytes) = (Vec::new(), Vec::new(), 0);
    while let Some(text) = next {
        bytes += text.len();
        if bytes > MAX_LIST_BYTES {
            return Err(io::Error::other(format!("the list of refs is larger than {} MiB", MAX_LIST_BYTES >> 20)));
        }
        let mut parts = text.trim_ascii_end().splitn(2, |&byte| byte == 0);
        let entry = parts.next().and_then(|entry| str::from_utf8(entry).ok()?.split_once(' '));
        if let Some(listed) = parts.next() {
            abilities = String::from_utf8_lossy(listed).split(' ').map(str::to_owned).collect();
        }
        if let Some((id, name)) = entry.filter(|(_, name)| name.starts_with("refs/") || *name == "HEAD") {
            let id = id.parse().map_err(|_| io::Error::other("its objects are not named by SHA-1"))?;
            heads.push((name.to_owned(), id));
        }
        next = line(from)?;
    }
    let default = abilities.iter().find_map(|ability| ability.strip_prefix("symref=HEAD:")).map(str::to_owned);
    let mut refs = Refs::new(heads, default);
    refs.abilities = abilities;
    Ok(refs)
}

#[cfg(test)]
#[test]
fn a_list_of_refs_is_read_whole_or_not_at_all() {
    let [a, b] = ["a", "b"].map(|digit| digit.repeat(40));
    let lines = [
        format!("{a} HEAD\0shallow symref=HEAD:refs/heads/main\n"),
        format!("{a} refs/heads/main\n"),
        format!("{a} refs/heads/next"),
        format!("{b} refs/tags/v1\n"),
        format!("{a} refs/tags/v1^{{}}\n"),
        format!("shallow {b}\n"),
    ];
    let list = lines.map(|line| as_line(&line)).concat() + FLUSH;
    for text in [list.clone(), format!("001e# service=git-upload-pack\n0000{list}")] {
        let refs = read_refs(&mut text.as_bytes()).unwrap();
        assert_eq!(refs.default.as_deref(), Some("refs/heads/main"));
        assert_eq!((refs.tip("refs/heads/next"), refs.tip("refs/tags/v1")), (a.parse().ok(), a.parse().ok()));
        assert_eq!(refs.objects("refs/tags/v1"), [b.parse().unwrap()]);
        assert!(refs.can("shallow") && !refs.can("thin-pack"));
        assert!((0..text.len()).all(|length| read_refs(&mut &text.as_bytes()[..length]).is_err()));
    }
    let empty = as_line(&format!("{} capabilities^{{}}\0shallow\n", "0".repeat(40))) + FLUSH;
    assert!(read_refs(&mut empty.as_bytes()).unwrap().resolve("HEAD", None).is_err());
    assert_eq!(read_refs(&mut &b"000aERR no"[..]).unwrap_err().to_string(), "no");
}
