//! The operating system and processor that an image is built for.

use std::fmt;
use std::str::FromStr;

use super::Invalid;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Platform {
    pub os: String,
    pub architecture: String,
    pub variant: Option<String>,
}

impl Platform {
    /// Linux on this process's processor: the images run in a cluster, even when we run on a laptop.
    pub fn own() -> Self {
        let architecture = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "aarch64" => "arm64",
            "powerpc64" => "ppc64le",
            other => other,
        };
        Self { os: "linux".into(), architecture: architecture.into(), variant: None }
    }

    /// With no variant of its own, a platform accepts any.
    pub fn accepts(&self, built: &Self) -> bool {
        (&self.os, &self.architecture) == (&built.os, &built.architecture)
            && (self.variant.is_none() || self.variant == built.variant)
    }
}

impl FromStr for Platform {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts: Vec<_> = text.split('/').collect();
        let plain = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.');
        match parts[..] {
            [os, architecture, ref variant @ ..] if variant.len() <= 1 && parts.iter().all(plain) => Ok(Self {
                os: os.into(),
                architecture: architecture.into(),
                variant: variant.first().map(|&variant| variant.into()),
            }),
            _ => Err(Invalid::new(text, "is not a platform (`os/arch[/variant]`, such as `linux/arm64`)")),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.as_ref().map_or(Ok(()), |variant| write!(f, "/{variant}"))
    }
}
