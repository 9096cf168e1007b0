//! Where a chart is to be had.

use super::RepoUrl;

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
