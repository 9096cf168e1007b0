//! Runs the one pipeline, from Applications to a report. `run`, `explain` and `demo` all go through it.
//!
//! It decides nothing itself. It calls the steps, fetches what they say they need, and holds the caches.

mod access;
mod alarm;
mod binding_cache;
mod chart_chooser;
mod chooser;
mod decider;
mod dispatch;
mod engine;
mod freezes;
mod orders;
mod scan;

mod lane;
mod live;
mod locator;
mod past;
mod planner;
mod promoter;
mod prover;
mod recheck;
mod renders;
mod settings;

pub use chooser::{Question, choose};
pub use engine::{Engine, cycle_span};
pub use live::LiveInventory;
pub use settings::{CycleSettings, Order, OrderKind, Prove, Pushed, Scope};
