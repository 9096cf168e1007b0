//! One run of `helm` or `kustomize`: all that goes in, and what is kept of the output.

use std::collections::BTreeMap;
use std::fmt;

use super::RepoPath;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tool {
    Helm,
    Kustomize,
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Helm => "helm",
            Self::Kustomize => "kustomize",
        })
    }
}

/// Equal jobs give equal images.
#[derive(Hash)]
pub struct RenderJob {
    pub tool: Tool,
    /// Kustomize is to run Helm.
    pub needs_helm: bool,
    /// Everything that the tool may read.
    pub files: BTreeMap<RepoPath, Vec<u8>>,
    /// Where among them it runs.
    pub folder: RepoPath,
    /// The arguments of each call. The last prints the manifests.
    pub calls: Vec<Vec<String>>,
}

impl RenderJob {
    /// Whether some template may look at the cluster's version or APIs. What is in an archive is not seen.
    pub fn may_read_capabilities(&self) -> bool {
        let has_it = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains("Capabilities");
        self.files.iter().any(|(path, bytes)| path.as_str().rsplit('.').next() == Some("tgz") || has_it(bytes))
    }
}

/// Only image references are compared, since charts make up passwords and certificates.
#[derive(Debug, Default)]
pub struct Rendered {
    /// The value of each `image` key, as often as it is there.
    pub images: Vec<String>,
    /// The sorted fingerprints of all that could be a tag. An operator may get its image's tag in any field.
    pub words: Box<[u64]>,
}

impl Rendered {
    pub fn mentions(&self, word: &str) -> bool {
        self.words.binary_search(&super::fingerprint(word)).is_ok()
    }
}

#[derive(Debug, Clone)]
pub enum RenderFailure {
    MissingTool(Tool),
    /// With the tool's words.
    Refused(String),
    /// It took too much time or memory, or printed too much. The text follows the tool's name.
    PastLimit(String),
    /// This machine failed, as with a full disk.
    Local(String),
}

/// What the destination cluster and Argo CD's configuration add to a render, as far as they are known.
#[derive(Debug, Default)]
pub struct RenderSettings {
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
    /// Whether Kustomize may read files outside a kustomization's folder.
    pub is_load_unrestricted: bool,
}
