#[path = "../../../../src/daemon/webhook/mod.rs"]
mod webhook;

pub mod deliveries;

mod listen {
    /// No target listens.
    pub struct Address;
}
