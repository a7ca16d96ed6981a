//! The public JSON, whole. Other programs read it, so a field may be added but never renamed or removed.
//!
//! `UPDATE_EXPECT=1` rewrites the files in `json/`.

use anyhow::Result;
use expect_test::expect_file;
use landbot_sandbox::{Conclusion, Pr};
use regex::Regex;
use serde_json::Value;

use super::Site;
use crate::{
    support::{
        process::run,
        scene::{COMPILER, OPEN, Scene},
    },
    upgrade::past,
};

/// Takes out what differs from run to run. The story's times are fixed, and stay.
fn redact(scene: &Scene, json: &Value) -> Result<String> {
    let mut text = format!("{json:#}\n").replace(scene.github.url(), "[github]");
    for (pattern, name) in [
        (r"\b[0-9a-f]{40}\b", "[sha]"),
        (r"\b[0-9a-f]{12}\b", "[short sha]"),
        (r"\b\d{10}\b", "[id]"),
    ] {
        text = Regex::new(pattern)?.replace_all(&text, name).into_owned();
    }
    Ok(text)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_api_and_the_command_line_keep_their_json() -> Result<()> {
    let mut scene = past::restore().await?;
    // With a check and a soak, the plan has every kind of part.
    (scene.github).report_check(&Pr::new(COMPILER, 8), "build", Conclusion::Success)?;
    scene.set_policy(COMPILER, &format!("{OPEN}[[soak]]\nbuilders = ['logged']"))?;
    scene.tick().await?;
    let site = Site::of(&scene).await?;
    let incident = format!("incidents/{}", site.incident().await?);
    for (route, expected) in [
        ("status", expect_file!["json/status.json"]),
        ("incidents", expect_file!["json/incidents.json"]),
        (&incident, expect_file!["json/incident.json"]),
        ("builders", expect_file!["json/builders.json"]),
        ("commands", expect_file!["json/commands.json"]),
        ("record", expect_file!["json/record.json"]),
    ] {
        expected.assert_eq(&redact(&scene, &site.api(route).await?)?);
    }

    let status = run(&mut scene.cli(&["status", "--json", "--url", &site.url])).await;
    assert_eq!(status.json(), site.api("status").await?);
    let plan = ["plan", "acme/tests#500", "--json", "--url", &site.url];
    let plan = run(&mut scene.cli(&plan)).await.json();
    expect_file!["json/plan.json"].assert_eq(&redact(&scene, &plan)?);
    Ok(())
}
