//! The queue.

mod authority;
mod branch_rules;
mod issues;
mod methods;
mod order;
mod updates;

use anyhow::Result;
use landbot_sandbox::Pr;

use crate::support::scene::{COMPILER, Scene, TESTS};

const SOAK: &str = "[[soak]]\nbuilders = ['logged', 'silent']";

/// A test, and a compiler change whose description is `body`.
async fn pair(scene: &Scene, body: &str) -> Result<(Pr, Pr)> {
    let test = scene
        .approved(TESTS, "Test more", "", &[("unit/more.c", "int more;\n")])
        .await?;
    Ok((
        test,
        scene
            .approved(COMPILER, "Do more", body, &[("lib/more.c", "int more;\n")])
            .await?,
    ))
}

async fn change(scene: &Scene, name: &str, body: &str) -> Result<Pr> {
    scene
        .approved(COMPILER, name, body, &[(&format!("docs/{name}"), "text\n")])
        .await
}
