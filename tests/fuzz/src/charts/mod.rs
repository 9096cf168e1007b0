#[path = "../../../../src/charts/index.rs"]
mod index;

pub mod indexes;
