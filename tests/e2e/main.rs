//! The built program against real servers on loopback: Kubernetes, a Distribution registry, git, Helm and Kustomize.
//!
//! Tests that need those are marked as ignored. `tests/run` installs the servers and includes them.

#![expect(
    clippy::unwrap_used,
    clippy::panic,
    clippy::print_stdout,
    reason = "the helpers of tests may fail as tests do"
)]

mod argocd_api;
mod automerge;
mod browser;
mod caches;
mod chart_versions;
mod charts;
mod commands;
mod credentials;
mod daemon;
mod dependencies;
mod deploy;
mod faults;
mod from_ci;
mod git;
mod gitea;
mod going_back;
mod hosts;
mod identities;
mod idle;
mod image;
mod incumbent;
mod kustomize;
mod lab;
mod lost_answers;
mod main_job;
mod manifests;
mod manual;
mod notices;
mod odd_input;
mod outages;
mod outdated;
mod page;
mod parents;
mod policies;
mod projects;
mod promotion;
mod proof;
mod pull_requests;
mod pulling;
mod races;
mod registries;
mod registry_redirects;
mod rendering;
mod resources;
mod rollback_after;
mod side_branches;
mod signatures;
mod ssh;
mod trust;
mod url_logins;
mod waiting;
mod wildcards;
