//! How it is known that a write takes effect.

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    /// The real `helm` or `kustomize` gave the new version.
    Render,
    /// The place already gives the very reference that runs, and nothing that applies later could.
    Live,
    /// The layers that were read say so.
    Layers,
    /// What the source makes of the place cannot be known.
    None,
}
