//! landbot and the ways of the real GitHub: what it hides, cuts short and lacks, and what it has been seen to send.

mod enterprise;
mod hidden;
mod https;
mod lists;
mod recorded;

use anyhow::Result;
use landbot::{config::Config, github::GitHub};
use landbot_sandbox::Pr;

use crate::support::scene::{COMPILER, Scene};

async fn as_app(scene: &Scene) -> Result<GitHub> {
    let config = Config::load(Some(&scene.config_file()))?;
    GitHub::as_app(&config.github, [&COMPILER.parse()?]).await
}

/// An approved pull request that adds one file.
async fn change(scene: &Scene, file: &str) -> Result<Pr> {
    (scene.approved(COMPILER, "A change", "", &[(file, "text\n")])).await
}
