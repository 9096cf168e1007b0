//! The targets for the pure folders.

pub mod annotations;
pub mod glob;
pub mod image_name;
pub mod key_path;
pub mod range;
pub mod regexp;
pub mod repository_url;
pub mod template;
pub mod yaml;
