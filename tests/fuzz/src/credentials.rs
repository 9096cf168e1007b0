//! The logins that a challenge is answered with.

#[path = "../../../src/credentials/login.rs"]
mod login;
#[path = "../../../src/credentials/registry_login.rs"]
mod registry_login;

pub use login::Login;
pub use registry_login::RegistryLogin;
