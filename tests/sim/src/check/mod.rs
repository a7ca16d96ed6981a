//! Judges each write of landbot's by the truth of the world, with none of the engine's code.
//!
//! No client of GitHub can read and write in one step. So a write is right if each thing that it
//! needs was so at some moment since landbot began to work it out: since its turn began, or since
//! it last opened or merged something.

mod closings;
mod comments;
pub mod ending;
mod merges;
pub mod namings;
mod proof;
mod reverts;
mod truth;
mod words;

use landbot_core::{PrRef, model::Branch};

pub use self::{closings::close, comments::comment, merges::merge, reverts::open};
use crate::world::{
    World,
    hub::{Hub, LANDBOT},
};

/// Fails with the invariant that is broken.
pub type Judged<T = ()> = Result<T, String>;

macro_rules! require {
    ($holds:expr, $($violation:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($violation)+));
        }
    };
}
pub(crate) use require;

impl World {
    /// Whether something was so at any moment that landbot may have seen.
    fn ever(&self, was_so: impl Fn(&Hub) -> bool) -> bool {
        self.moments.iter().chain([&self.hub]).any(was_so)
    }
}

pub fn push(branch: &Branch) -> Judged {
    let name = &branch.name;
    require!(name.starts_with("landbot/"), "it pushed to {name}");
    Ok(())
}

pub fn is_own(world: &World, pr: &PrRef) -> Judged {
    let author = world.hub.prs[pr].author;
    require!(author == LANDBOT, "it closed or labelled {pr} of {author}");
    Ok(())
}
