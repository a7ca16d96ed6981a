//! History: the mirrors that answer what the engine asks of git.

mod cleared;
pub mod diff;
mod health;
pub mod history;
mod likeness;
mod mirror;
mod progress;
mod remote;
pub mod revert;
mod upkeep;
mod walk;

pub use self::{health::Health, mirror::Mirrors, upkeep::Patience};
