//! Kustomize writes, judged by the real kustomize.
