//! The decisions of landbot. Nothing here does I/O or reads a clock: a decision is a function of a
//! [`World`], and says what it still [`Needs`] to know when the facts at hand are not enough.

pub mod admit;
mod brakes;
pub mod build;
pub mod command;
pub mod decision;
pub mod facts;
pub mod fate;
pub mod ids;
pub mod incident;
pub mod landing;
pub mod mainline;
pub mod outlook;
pub mod overrides;
pub mod plan;
pub mod policy;
pub mod pull;
pub mod reversal;
pub mod state;
pub mod text;
pub mod time;
mod world;

pub use facts::{Asked, Facts, Need, Needs};
pub use ids::{CommitRef, Login, PrNumber, PrRef, RepoName};
pub use landbot_blame::Sha;
pub use time::{Span, Time};
pub use world::World;
