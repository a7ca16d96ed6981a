//! The command line with nothing set up, its verbs, and the Action that runs it.

mod action;
mod bare;
mod readme;
mod reverted;
mod verbs;

use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::process::Command;

use crate::support::{
    process::{self, Ran, run},
    scene::{COMPILER, Scene},
};

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// What a token and Actions' two variables give, and no more.
fn at_github<'a>(scene: &Scene, command: &'a mut Command) -> &'a mut Command {
    let addresses = ["GITHUB_API_URL", "GITHUB_SERVER_URL"].map(|it| (it, scene.github.url()));
    command
        .envs(addresses)
        .env("GITHUB_TOKEN", scene.reviewer.token())
}

/// The binary with no configuration and no policy, in a directory of the scene.
async fn bare(scene: &Scene, dir: &str, arguments: &[&str]) -> Ran {
    let mut command = process::landbot(scene.dir());
    command.current_dir(scene.dir().join(dir)).args(arguments);
    run(at_github(scene, &mut command)).await
}

/// Clones the compiler into `dir`.
async fn clone(scene: &Scene, dir: &str, flags: &str) -> Result<()> {
    let url = scene.github.clone_url(COMPILER);
    sh(scene, &format!("git clone -q {flags} {url} {dir}"))
        .await
        .map(drop)
}

async fn sh(scene: &Scene, script: &str) -> Result<String> {
    Ok(run(&mut process::shell(scene.dir(), script)?).await.ok())
}
