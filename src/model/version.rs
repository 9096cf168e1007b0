//! Tags and digests. Both are checked on creation, so text from a registry stays text.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use sha2::{Digest as _, Sha256};

use super::Invalid;

/// A tag that fits the OCI grammar, or a chart's version. Ordered by its bytes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Tag(Arc<str>);

impl Tag {
    /// A chart's version, which may also hold a `+`.
    pub fn of_chart(text: &str) -> Option<Self> {
        text.replace('+', "_").parse::<Self>().ok().map(|_| Self(text.into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Signatures, attestations and build caches live under tags too, but cannot be run.
    pub fn is_artifact(&self) -> bool {
        let text = self.as_str();
        let attached =
            text.strip_prefix("sha256-").is_some_and(|rest| is_hex(rest.split('.').next().unwrap_or(rest), 64));
        attached || text == "cache" || text.contains("buildcache") || text.contains("build-cache")
    }
}

impl FromStr for Tag {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let legal = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-');
        if (1..=128).contains(&text.len()) && text.bytes().all(legal) && !text.starts_with(['.', '-']) {
            Ok(Self(text.into()))
        } else {
            Err(Invalid::new(text, "is not a tag (up to 128 letters, digits, `_`, `.` and `-`)"))
        }
    }
}

impl serde::Serialize for Tag {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A content digest, such as `sha256:` and 64 hex digits.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Digest(Arc<str>);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(Sha256::digest(bytes))).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn algorithm(&self) -> &str {
        self.0.split(':').next().unwrap_or_default()
    }

    /// A registry takes it wherever it takes a tag.
    pub fn as_reference(&self) -> Tag {
        Tag(self.0.clone())
    }

    /// The digits, less the algorithm.
    pub fn hex(&self) -> &str {
        self.0.split_once(':').map_or(&self.0, |(_, digits)| digits)
    }

    /// Whether `bytes` could have this digest. Only SHA-256 is computed.
    pub fn fits(&self, bytes: &[u8]) -> bool {
        !self.0.starts_with("sha256:") || *self == Self::of(bytes)
    }
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

impl FromStr for Digest {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once(':') {
            Some(("sha256", digits)) if is_hex(digits, 64) => Ok(Self(text.into())),
            Some(("sha512", digits)) if is_hex(digits, 128) => Ok(Self(text.into())),
            _ => Err(Invalid::new(text, "is not a digest (`sha256:` and 64 hex digits)")),
        }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What follows an image's name: a tag, a digest that pins it, both, or (as read) neither.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Version {
    pub tag: Option<Tag>,
    pub digest: Option<Digest>,
}

impl Version {
    pub fn new(tag: Tag, digest: Option<Digest>) -> Self {
        Self { tag: Some(tag), digest }
    }

    pub fn is_empty(&self) -> bool {
        self.tag.is_none() && self.digest.is_none()
    }

    /// The whole reference of the image called `name`.
    pub fn after(&self, name: &str) -> String {
        format!("{name}{}{self}", if self.tag.is_some() { ":" } else { "" })
    }

    /// For a table: a digest is cut to the length that people compare by eye.
    pub fn short(&self) -> String {
        let tag = self.tag.as_ref().map(ToString::to_string).unwrap_or_default();
        match &self.digest {
            Some(digest) => format!("{tag}@{}", digest.hex().get(..12).unwrap_or_default()),
            None if tag.is_empty() => "-".into(),
            None => tag,
        }
    }

    /// As commit messages and events show it: the digest alone, where there is one.
    pub fn brief(&self) -> &str {
        let digest = self.digest.as_ref().map(Digest::as_str);
        digest.or(self.tag.as_ref().map(Tag::as_str)).unwrap_or_default()
    }
}

impl FromStr for Version {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let (tag, digest) = text.split_once('@').map_or((text, None), |(tag, digest)| (tag, Some(digest)));
        Ok(Self {
            tag: (!tag.is_empty()).then(|| tag.parse()).transpose()?,
            digest: digest.map(str::parse).transpose()?,
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(tag) = &self.tag {
            write!(f, "{tag}")?;
        }
        self.digest.as_ref().map_or(Ok(()), |digest| write!(f, "@{digest}"))
    }
}

impl serde::Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
