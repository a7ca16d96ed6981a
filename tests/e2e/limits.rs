//! The limits that landbot keeps to, and those that it holds others to.

mod hosts;
mod inputs;
mod quota;
mod work;

use landbot_sandbox::{BOT_LOGIN, Exchange};

use crate::support::scene::Scene;

/// What landbot has asked of GitHub since this was last called.
fn take_requests(scene: &Scene) -> Vec<Exchange> {
    scene.github.take_transcript().by(BOT_LOGIN).exchanges
}
