//! The spellings of a chart's repository, and of an archive's address in an index.

use url::Url;

use super::miss::Miss;
use crate::model::{RepoUrl, Transport};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    /// The repository's URL ends in `/`, and has no login.
    Http {
        repository: Url,
        name: String,
    },
    Oci(OciName),
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct OciName {
    /// With its port.
    pub host: String,
    /// With the chart's name.
    pub path: String,
}

/// Where an index says that an archive is.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum ArchiveUrl {
    Http(Url),
    /// With its tag or digest, if it has one.
    Oci(OciName, Option<String>),
}

/// Whether a chart repository could be there. A folder, or the scheme of a Helm plugin, is none.
pub fn is_remote(url: &RepoUrl) -> bool {
    let text = url.expose();
    let host = url.authority();
    let is_a_host = host.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '[')
        && (host.contains(['.', ':']) || host == "localhost");
    match url.transport() {
        Transport::Http => true,
        Transport::Other => url.is_oci() || (!text.contains("://") && is_a_host),
        Transport::Ssh | Transport::Local => false,
    }
}

impl Location {
    pub(super) fn of(repository: &RepoUrl, name: Option<&str>) -> Result<Self, Miss> {
        let unusable = || Miss::opaque("that is not the address of a chart", "use an `https://` or `oci://` URL");
        if repository.has_unescaped_login() || !is_remote(repository) {
            return Err(unusable());
        }
        if repository.transport() != Transport::Http {
            let text = repository.expose().trim_start_matches("oci://").trim_end_matches('/');
            let whole = name.map_or_else(|| text.to_owned(), |name| format!("{text}/{name}"));
            return OciName::parse(&whole).map(Self::Oci).ok_or_else(unusable);
        }
        let mut url = Url::parse(repository.expose()).map_err(|_| unusable())?;
        url.set_username("").and(url.set_password(None)).map_err(|()| unusable())?;
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        url.set_fragment(None);
        Ok(Self::Http { repository: url, name: name.ok_or_else(unusable)?.to_owned() })
    }
}

impl OciName {
    /// Reads `host/path`.
    fn parse(text: &str) -> Option<Self> {
        let (host, path) = text.split_once('/')?;
        let is_segment = |segment: &str| {
            segment.starts_with(|first: char| first.is_ascii_alphanumeric())
                && segment.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
        };
        let is_host =
            !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-:[]_".contains(&byte));
        (is_host && path.split('/').all(is_segment))
            .then(|| Self { host: host.to_ascii_lowercase(), path: path.into() })
    }
}

impl ArchiveUrl {
    /// A relative address counts from the repository, and inherits its query.
    pub(super) fn of(repository: &Url, address: &str) -> Result<Self, Miss> {
        let unusable =
            || Miss::opaque("the index gives it no `https://` or `oci://` address", "correct `urls` in the index");
        if let Some(reference) = address.strip_prefix("oci://") {
            let (name, digest) = reference.split_once('@').map_or((reference, None), |(name, hash)| (name, Some(hash)));
            let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
            let (name, tag) = tagged.map_or((name, None), |(name, tag)| (name, Some(tag)));
            return Ok(Self::Oci(OciName::parse(name).ok_or_else(unusable)?, digest.or(tag).map(str::to_owned)));
        }
        let mut url = repository.join(address).map_err(|_| unusable())?;
        if address.is_empty() || !matches!(url.scheme(), "http" | "https") {
            return Err(unusable());
        }
        let is_relative = Url::parse(address).is_err() && url.origin() == repository.origin();
        if is_relative && repository.query().is_some() {
            url.set_query(repository.query());
        }
        Ok(Self::Http(url))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn oci(host: &str, path: &str) -> OciName {
        OciName { host: host.into(), path: path.into() }
    }

    #[test]
    fn each_spelling_of_a_registry_names_one_chart() {
        for (url, name) in [
            ("reg.example/charts", Some("db")),
            ("oci://reg.example/charts/", Some("db")),
            ("oci://Reg.example/charts/db", None),
        ] {
            assert_eq!(Location::of(&RepoUrl::new(url), name).unwrap(), Location::Oci(oci("reg.example", "charts/db")));
        }
    }

    #[test]
    fn a_folder_is_no_repository() {
        for url in [
            "",
            "/charts",
            "../db",
            "./db",
            "charts/db",
            "file://../db",
            "s3://bucket/charts",
            "oci://reg.example/../x",
        ] {
            assert!(Location::of(&RepoUrl::new(url), Some("db")).is_err(), "{url}");
        }
    }

    #[test]
    fn an_archives_address_is_read_as_by_helm() {
        let Ok(Location::Http { repository, .. }) =
            Location::of(&RepoUrl::new("https://bob:pw@charts.example/stable?key=1"), Some("db"))
        else {
            panic!()
        };
        let read = |address| ArchiveUrl::of(&repository, address).ok();
        let http = |url| Some(ArchiveUrl::Http(Url::parse(url).unwrap()));
        assert_eq!(read("db-1.tgz"), http("https://charts.example/stable/db-1.tgz?key=1"));
        assert_eq!(read("/all/db-1.tgz"), http("https://charts.example/all/db-1.tgz?key=1"));
        assert_eq!(read("https://cdn.example/db-1.tgz"), http("https://cdn.example/db-1.tgz"));
        assert_eq!(read("//cdn.example/db-1.tgz"), http("https://cdn.example/db-1.tgz"));
        assert_eq!(
            read("oci://reg.example:5000/a/db:1.0.0"),
            Some(ArchiveUrl::Oci(oci("reg.example:5000", "a/db"), Some("1.0.0".into())))
        );
        assert_eq!(read("oci://reg.example:5000/db"), Some(ArchiveUrl::Oci(oci("reg.example:5000", "db"), None)));
        assert_eq!([read("file:///db-1.tgz"), read("")], [None, None]);
    }
}
