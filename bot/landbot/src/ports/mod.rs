//! The outside as the engine sees it. Each trait has a real adapter, and others for replays and the simulation.

mod ci;
mod clock;
mod forge;
mod git;
mod rebuild;

use std::collections::BTreeMap;

pub use self::{ci::*, clock::*, forge::*, git::*, rebuild::*};

/// What is going wrong at present, in words for people, by what it is going wrong with.
pub type Troubles = BTreeMap<String, String>;
