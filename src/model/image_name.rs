//! An image's name: compared in its normal form, written as the user spelt it.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use super::Invalid;

const DOCKER_HUB: &str = "docker.io";
const HUB_ALIASES: [&str; 2] = ["index.docker.io", "registry-1.docker.io"];
const MAX_LENGTH: usize = 255;

/// A repository in a registry, with no tag. `redis` equals `docker.io/library/redis`.
#[derive(Debug, Clone)]
pub struct ImageName(Arc<Parts>);

#[derive(Debug)]
struct Parts {
    spelled: String,
    registry: String,
    repository: String,
}

impl ImageName {
    pub fn as_str(&self) -> &str {
        &self.0.spelled
    }

    /// The registry's host and port, `docker.io` if the name has none.
    pub fn registry(&self) -> &str {
        &self.0.registry
    }

    /// The path in normal form: `library/redis` for `redis`.
    pub fn repository(&self) -> &str {
        &self.0.repository
    }

    /// Whether the user spelt a registry.
    pub fn has_registry(&self) -> bool {
        split_host(self.as_str()).0.is_some()
    }

    /// The name as spelt, less its registry.
    pub fn path(&self) -> &str {
        split_host(self.as_str()).1
    }

    pub fn last_segment(&self) -> &str {
        last_segment(self.as_str())
    }

    /// Whether `name` is a spelling of this image.
    pub fn is(&self, name: &str) -> bool {
        name == self.as_str() || (self.ends_like(name) && name.parse::<Self>().is_ok_and(|other| other == *self))
    }

    /// Whether `name` could be this image under another registry or project.
    pub fn ends_like(&self, name: &str) -> bool {
        last_segment(name) == self.last_segment()
    }
}

pub fn last_segment(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn split_host(name: &str) -> (Option<&str>, &str) {
    match name.split_once('/') {
        Some((host, path)) if host.contains(['.', ':']) || host == "localhost" => (Some(host), path),
        _ => (None, name),
    }
}

/// Cuts `name[:tag][@digest]` after the name. The rest is `tag`, `tag@digest`, `@digest` or empty.
///
/// A colon before the last slash belongs to the registry's port.
pub fn split_reference(text: &str) -> (&str, &str) {
    let digest = text.find('@').unwrap_or(text.len());
    let segment = text[..digest].rfind('/').map_or(0, |slash| slash + 1);
    match text[segment..digest].find(':') {
        Some(colon) => (&text[..segment + colon], &text[segment + colon + 1..]),
        None => text.split_at(digest),
    }
}

impl FromStr for ImageName {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let invalid = || Invalid::new(text, "is not an image name (`[host[:port]/]path`, with the path in lower case)");
        let (host, path) = split_host(text);
        if text.len() > MAX_LENGTH || !host.is_none_or(is_host) || !path.split('/').all(is_component) {
            return Err(invalid());
        }
        let host = host.map(str::to_ascii_lowercase).filter(|host| !HUB_ALIASES.contains(&host.as_str()));
        let registry = host.unwrap_or_else(|| DOCKER_HUB.into());
        let repository =
            if registry == DOCKER_HUB && !path.contains('/') { format!("library/{path}") } else { path.into() };
        Ok(Self(Arc::new(Parts { spelled: text.to_owned(), registry, repository })))
    }
}

/// A DNS name or an IPv4 address, perhaps with a port.
fn is_host(text: &str) -> bool {
    let (name, port) = text.split_once(':').unwrap_or((text, "443"));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    name.split('.').all(is_label) && !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit())
}

/// Lower-case letters and digits, parted by `.`, `_`, `__` or dashes.
fn is_component(text: &str) -> bool {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let parts = |between: &str| matches!(between, "." | "_" | "__") || between.bytes().all(|byte| byte == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(parts)
}

impl PartialEq for ImageName {
    fn eq(&self, other: &Self) -> bool {
        (self.registry(), self.repository()) == (other.registry(), other.repository())
    }
}

impl Eq for ImageName {}

impl Hash for ImageName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.registry(), self.repository()).hash(state);
    }
}

impl fmt::Display for ImageName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn names_are_read_as_the_reference_grammar_reads_them(text in "(h\\.io/|h-1\\.io:50/|localhost/|docker\\.io/|index\\.docker\\.io/)?[a1][a1A._/-]{0,4}[a1_]") {
        let (ours, theirs) = (text.parse::<ImageName>().ok(), oci_client::Reference::try_from(text.as_str()).ok());
        // The crate is laxer in one thing: it takes a host's spelling for the first part of a path, and the reverse.
        let theirs = theirs.filter(|name| !name.repository().contains('A') && !name.registry().contains('_'));
        proptest::prop_assert_eq!(
            ours.as_ref().map(|name| (name.registry().to_owned(), name.repository())),
            theirs.as_ref().map(|name| (name.registry().to_ascii_lowercase(), name.repository()))
        );
    }
}
