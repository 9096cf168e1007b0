//! The values of `write-back-target`.

use std::fmt;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum WriteBackTarget {
    /// None given: the override file for a source in git, a values file for a chart repository, the manifests
    /// for a directory source.
    Inferred,
    /// An `.argocd-source` file, by its path from the root.
    OverrideFile(String),
    HelmValues(Option<String>),
    Kustomization(Option<String>),
    /// Plain manifests: all that a source reads, or those in one file or folder.
    Manifests(Option<String>),
    /// The file that holds this Application's own manifest. With no path it is found through the parent.
    Application(Option<String>),
}

/// The names that Kustomize looks for, in its order.
pub fn is_kustomization_name(name: &str) -> bool {
    matches!(name, "kustomization.yaml" | "kustomization.yml" | "Kustomization")
}

impl WriteBackTarget {
    pub(super) const FORMS: &str =
        "`helmvalues[:FILE]`, `kustomization[:FOLDER]`, `manifests[:PATH]`, `application[:FILE]` or a YAML file's path";

    pub(super) fn parse(text: &str) -> Option<Self> {
        let (kind, path) = text.split_once(':').map_or((text, None), |(kind, path)| (kind.trim(), Some(path.trim())));
        let given = path.filter(|path| !path.is_empty()).map(str::to_owned);
        let file = text.rsplit('/').next().unwrap_or(text);
        match kind {
            "helmvalues" => Some(Self::HelmValues(given)),
            "kustomization" => Some(Self::Kustomization(given)),
            "manifests" => Some(Self::Manifests(given)),
            "application" => Some(Self::Application(given)),
            _ if path.is_some() || is_kustomization_name(file) => None,
            _ if file.starts_with(".argocd-source") => Some(Self::OverrideFile(from_root(text))),
            _ if [".yaml", ".yml"].iter().any(|end| file.ends_with(end)) => {
                Some(Self::HelmValues(Some(from_root(text))))
            }
            _ => None,
        }
    }

    /// Whether the user pointed at the place, rather than leaving it to be found.
    pub fn is_named_by_path(&self) -> bool {
        !matches!(
            self,
            Self::Inferred
                | Self::HelmValues(None)
                | Self::Kustomization(None)
                | Self::Manifests(None)
                | Self::Application(None)
        )
    }
}

fn from_root(path: &str) -> String {
    if path.starts_with(['/', '$']) { path.to_owned() } else { format!("/{path}") }
}

impl fmt::Display for WriteBackTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Inferred => f.write_str("inferred"),
            Self::OverrideFile(path) => f.write_str(path),
            Self::HelmValues(None) => f.write_str("helmvalues"),
            Self::HelmValues(Some(path)) => write!(f, "helmvalues:{path}"),
            Self::Kustomization(None) => f.write_str("kustomization"),
            Self::Kustomization(Some(path)) => write!(f, "kustomization:{path}"),
            Self::Manifests(None) => f.write_str("manifests"),
            Self::Manifests(Some(path)) => write!(f, "manifests:{path}"),
            Self::Application(None) => f.write_str("application"),
            Self::Application(Some(path)) => write!(f, "application:{path}"),
        }
    }
}
