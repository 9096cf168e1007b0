//! The servers. Kubernetes and the registry start once for all tests; each test has its own git host and registry gate.

mod browser;
mod charts;
mod cluster;
mod daemon;
mod forge;
pub mod git;
pub mod process;
mod registry;
mod render;
mod server;
pub mod sshd;
mod status;
mod world;

pub use browser::Browser;
pub use charts::{ChartRepo, Host, chart_archive, gzip, pack};
pub use cluster::CLUSTER;
pub use daemon::Daemon;
pub use forge::Forge;
pub use git::{PASSWORD, Repo, USER};
pub use process::{Process, free_port, sh, wait_for};
pub use registry::Registry;
pub use server::{Latch, Request, Response, Server, TLS, basic};
pub use status::ago;
pub use world::{PLANTED, PREFIX, Run, World, chart, chart_files, folder, reference, values};
