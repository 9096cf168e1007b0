//! Argo CD's status, revisions and projects.
