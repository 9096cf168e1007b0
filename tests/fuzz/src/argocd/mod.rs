#[path = "../../../../src/argocd/project_patterns.rs"]
mod project_patterns;

pub mod globs;
