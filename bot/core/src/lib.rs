//! The decisions of landbot. Nothing here does I/O or reads a clock: a decision is a function of a
//! [`World`], and says what it still [`Needs`] to know when the facts at hand are not enough.
//!
//! The modules are layers, and each imports only those before it: `model`, `policy` and `text`;
//! `record`; `world`; `incident`; `revert`; `landing`; `view`; `decide` and `command`.

pub mod command;
pub mod decide;
pub mod incident;
pub mod landing;
pub mod model;
pub mod policy;
pub mod record;
pub mod revert;
pub mod text;
pub mod view;
pub mod world;

pub use model::{CommitRef, Login, PrNumber, PrRef, RepoName, Sha, Span, Time};
pub use world::{Facts, Fetch, Need, Needs, World};
