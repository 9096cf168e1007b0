//! A repository's URL, and its identity: URLs with one host and path are one repository.

use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, LazyLock};

use quick_cache::sync::Cache;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transport {
    Http,
    Ssh,
    /// A folder on this machine.
    Local,
    /// Not git as we speak it: `oci://`, a chart registry's bare host, `git://`.
    Other,
}

/// Host and path, whatever the scheme, user, port, case or `.git`.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RepoId(Arc<str>);

impl RepoId {
    pub fn path(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, path)| path)
    }

    pub fn host(&self) -> &str {
        self.0.split('/').next().unwrap_or_default()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BranchId {
    pub repository: RepoId,
    pub name: String,
}

/// A URL as its author spelt it. Printing leaves out a password or token in it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct RepoUrl {
    spelled: Arc<str>,
    id: RepoId,
}

/// A URL's transport, its `user@host:port` and its path.
fn dissect(url: &str) -> (Transport, &str, &str) {
    match url.split_once("://") {
        Some((scheme, rest)) => {
            let transport = match scheme.to_ascii_lowercase().as_str() {
                "http" | "https" => Transport::Http,
                "ssh" => Transport::Ssh,
                "file" => Transport::Local,
                _ => Transport::Other,
            };
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            (transport, authority, path)
        }
        None if url.starts_with('/') => (Transport::Local, "", url),
        None => {
            match url.split_once(':').filter(|(authority, _)| authority.contains('@') && !authority.contains('/')) {
                Some((authority, path)) => (Transport::Ssh, authority, path),
                None => url
                    .split_once('/')
                    .map_or((Transport::Other, url, ""), |(host, path)| (Transport::Other, host, path)),
            }
        }
    }
}

impl RepoUrl {
    pub fn new(url: &str) -> Self {
        /// A fleet repeats a few URLs thousands of times, so each is held once.
        static KNOWN: LazyLock<Cache<String, RepoUrl>> = LazyLock::new(|| Cache::new(512));
        let Ok(known) = KNOWN.get_or_insert_with(url, || Ok::<_, Infallible>(Self::read(url.trim())));
        known
    }

    fn read(url: &str) -> Self {
        let (transport, authority, path) = dissect(url);
        let host = authority.rsplit('@').next().unwrap_or(authority);
        let host = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(host, _)| host);
        let id = format!("{host}/{}", path.trim_matches('/'));
        let id = if transport == Transport::Local { id } else { id.to_lowercase() };
        Self { spelled: url.into(), id: RepoId(id.strip_suffix(".git").unwrap_or(&id).into()) }
    }

    pub fn id(&self) -> &RepoId {
        &self.id
    }

    pub fn transport(&self) -> Transport {
        dissect(&self.spelled).0
    }

    /// The host and port.
    pub fn authority(&self) -> &str {
        let authority = dissect(&self.spelled).1;
        authority.rsplit('@').next().unwrap_or(authority)
    }

    /// The whole URL, to connect with. It may hold a secret.
    pub fn expose(&self) -> &str {
        &self.spelled
    }

    pub fn is_oci(&self) -> bool {
        self.spelled.starts_with("oci://")
    }
}

/// The form in which Argo CD compares URLs. Unlike [`RepoId`], it keeps HTTPS and SSH apart.
pub fn argo_cd_form(url: &str) -> String {
    let url = url.trim().to_lowercase();
    let scp = !url.contains("://") && dissect(&url).0 == Transport::Ssh;
    let url = if scp { url.replacen(':', "/", 1) } else { url };
    let url = url.strip_suffix(".git").unwrap_or(&url);
    url.strip_prefix("ssh://").unwrap_or(url).to_owned()
}

impl fmt::Display for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let spelled = self.spelled.split('?').next().unwrap_or_default();
        let (transport, authority, _) = dissect(spelled);
        match authority.rsplit_once('@') {
            // Over HTTP a token may stand in the user's place.
            Some((user, _)) if transport != Transport::Ssh || user.contains(':') => {
                f.write_str(&spelled.replacen(&format!("{user}@"), "", 1))
            }
            _ => f.write_str(spelled),
        }
    }
}

impl fmt::Debug for RepoUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// `text`, without the logins and queries of the HTTP URLs in it.
pub fn hide_logins(text: &str) -> String {
    let hide = |word: &str| {
        let Some((before, url)) = word.split_once("://").filter(|(before, _)| !before.ends_with("ssh")) else {
            return word.to_owned();
        };
        let end = url.find(|letter: char| letter.is_whitespace() || "\"'".contains(letter)).unwrap_or(url.len());
        let (url, after) = url.split_at(end);
        let (url, query) = url.split_once('?').map_or((url, ""), |(url, _)| (url, "?[hidden]"));
        let host = url.split('/').next().and_then(|authority| authority.rfind('@'));
        let (login, rest) = host.map_or(("", url), |at| ("[hidden]", &url[at..]));
        format!("{before}://{login}{rest}{query}{after}")
    };
    text.split_inclusive([' ', '\n', ',']).map(hide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_host_and_path_is_one_repository() {
        for url in [
            "https://Git.example/Ops/cfg.git",
            "http://bot:pw@git.example:8080/ops/cfg/",
            "git@git.example:ops/cfg.git",
            "ssh://git@git.example:2222/ops/cfg.git/",
        ] {
            assert_eq!(RepoUrl::new(url).id().0.as_ref(), "git.example/ops/cfg", "{url}");
        }
        assert_eq!(RepoUrl::new("https://[::1]:8443/a").id(), RepoUrl::new("ssh://git@[::1]/a").id());
        assert_ne!(RepoUrl::new("https://git.example/ops/cfg").id(), RepoUrl::new("https://git.example/ops/cfg2").id());
    }

    #[test]
    fn a_password_is_never_printed() {
        assert_eq!(RepoUrl::new("https://bot:p@ss@git.example/a.git").to_string(), "https://git.example/a.git");
        assert_eq!(format!("{:?}", RepoUrl::new("https://t0ken@git.example/a")), "https://git.example/a");
        assert_eq!(RepoUrl::new("git@git.example:a.git").to_string(), "git@git.example:a.git");
    }

    #[test]
    fn argo_cd_unifies_only_the_two_ssh_forms() {
        assert_eq!(argo_cd_form("git@Git.example:Ops/Cfg.git"), argo_cd_form("ssh://git@git.example/ops/cfg"));
        assert_eq!(argo_cd_form("https://git.example/ops/cfg.git/"), "https://git.example/ops/cfg.git/");
        assert_eq!(argo_cd_form("ssh://git@git.example:22/ops/cfg"), "git@git.example:22/ops/cfg");
    }
}
