//! Where a chart is to be had.

use std::fmt;

use super::RepoUrl;
use super::image_name::ImageName;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ChartAddress {
    /// As it is spelt: an HTTP URL, `oci://…`, a registry's host and path with no scheme, or a dependency's `@name` or `alias:name`.
    pub repository: RepoUrl,
    /// None for a source whose `oci://` URL is the chart's own. Its version is then a literal tag.
    pub name: Option<String>,
    /// A version or a range.
    pub version: String,
    /// The repository's login may follow the index to an archive on another host.
    pub pass_credentials: bool,
}

impl ChartAddress {
    /// The repository and the name, with no login.
    pub fn without_version(&self) -> String {
        let repository = self.repository_name().map_or_else(|| self.repository.to_string(), |name| format!("@{name}"));
        let repository = repository.split('?').next().unwrap_or_default().trim_end_matches('/');
        self.name.as_ref().map_or_else(|| repository.to_owned(), |name| format!("{repository}/{name}"))
    }

    /// The name under which a registry has it, if it is in one.
    pub fn in_registry(&self) -> Option<ImageName> {
        self.without_version().trim_start_matches("oci://").parse().ok().filter(ImageName::has_registry)
    }

    /// The name in a dependency's `@name` or `alias:name`.
    pub fn repository_name(&self) -> Option<&str> {
        let text = self.repository.expose();
        text.strip_prefix('@').or_else(|| text.strip_prefix("alias:"))
    }
}

impl fmt::Display for ChartAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { repository, name, version, .. } = self;
        match (name, self.repository_name()) {
            (Some(name), Some(repository)) => write!(f, "chart {name} {version} of @{repository}"),
            (Some(name), None) => write!(f, "chart {name} {version} of {repository}"),
            (None, _) => write!(f, "chart {repository} {version}"),
        }
    }
}
