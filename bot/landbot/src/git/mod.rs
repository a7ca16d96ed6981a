//! History: the mirrors that answer what the engine asks of git.

mod borrow;
mod cleared;
pub mod diff;
#[cfg(test)]
mod fixture;
mod health;
pub mod history;
mod hunks;
mod likeness;
mod mirror;
mod packs;
mod progress;
mod remote;
mod restores;
pub mod revert;
mod undone;
mod update;
mod upkeep;
mod walk;

pub use self::{borrow::Lender, health::Health, mirror::Mirrors, remote::Deadlines};
