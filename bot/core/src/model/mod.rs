//! Names, times, builds, commits and pull requests: what the outside is made of.

mod build;
mod ids;
mod mainline;
mod pull;
mod target;
mod time;

pub use landbot_blame::Sha;

pub use self::{build::*, ids::*, mainline::*, pull::*, target::*, time::*};
