//! Names, times, builds, commits and pull requests: what the outside is made of.

mod build;
mod failure;
mod health;
mod ids;
mod mainline;
mod merging;
mod paths;
mod pull;
mod target;
mod time;

pub use landbot_blame::Sha;

pub(crate) use self::paths::{is_build_file, is_logged_as};
pub use self::{
    build::*, failure::*, health::*, ids::*, mainline::*, merging::*, pull::*, target::*, time::*,
};
