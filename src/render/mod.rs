//! Runs the real `helm` or `kustomize` in a fresh folder, and gives the image references that come out.

mod output;
mod renderer;
mod run;

pub use renderer::{RenderResult, Renderer};
pub use run::find_tool;
