//! What commands and brakes do over time. `chat` tries each command from both services.

mod brakes;
mod late;
mod overrides;
mod replies;

use anyhow::Result;
use landbot_sandbox::{Person, Pr};

use crate::support::scene::Scene;

/// Gives a command, and returns landbot's reply to it.
async fn ask(scene: &mut Scene, who: &Person, pr: &Pr, command: &str) -> Result<String> {
    who.command(pr, &format!("/landbot {command}")).await?;
    scene.tick().await?;
    let said = scene.said_on(pr).await?;
    let reply = said.into_iter().rfind(|body| {
        body.starts_with(&format!("@{} ", who.login())) && body.contains("<!-- landbot reply")
    });
    Ok(reply.unwrap_or_default())
}
