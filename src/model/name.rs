//! What a version is of: an image or a chart.

use std::fmt;
use std::sync::Arc;

use super::image_name::ImageName;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Image,
    Chart,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Name {
    Image(ImageName),
    /// The chart's own, or a dependency's alias.
    Chart(Arc<str>),
}

impl Name {
    /// `None` for a text that is no chart's name. Those that are have no markup, and fit into any message.
    pub fn of_chart(text: &str) -> Option<Self> {
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte);
        ((1..=255).contains(&text.len()) && text.bytes().all(is_legal)).then(|| Self::Chart(text.into()))
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Image(_) => Kind::Image,
            Self::Chart(_) => Kind::Chart,
        }
    }

    /// As it is spelt.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Image(image) => image.as_str(),
            Self::Chart(name) => name,
        }
    }

    /// Less an image's registry.
    pub fn path(&self) -> &str {
        match self {
            Self::Image(image) => image.path(),
            Self::Chart(name) => name,
        }
    }

    /// Whether `text` is a spelling of it.
    pub fn is(&self, text: &str) -> bool {
        match self {
            Self::Image(image) => image.is(text),
            Self::Chart(name) => **name == *text,
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
