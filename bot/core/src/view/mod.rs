//! What people are shown. The command line, the page, comments and chat only format it.

pub mod actions;
pub(crate) mod description;
pub(crate) mod dispute;
pub mod health;
pub mod incident;
pub mod landing;
pub mod last_green;
mod original;
pub(crate) mod queued;
pub(crate) mod reapply;
pub(crate) mod reversal;
pub mod rulebook;
mod standing;
pub mod summary;
