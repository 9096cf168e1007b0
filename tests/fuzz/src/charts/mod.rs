#[path = "../../../../src/charts/index.rs"]
mod index;
#[path = "../../../../src/charts/index_lines.rs"]
mod index_lines;

pub mod indexes;
