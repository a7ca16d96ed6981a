//! `/landbot status`, the API and the metrics agree on whether the branch is green.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Pr, Step};

use super::Site;
use crate::support::scene::{COMPILER, OPEN, Scene, assert_has};

/// Asks each surface. `headline` is the first words of the comment.
async fn assert_branch_is(
    scene: &mut Scene,
    issue: &Pr,
    state: &str,
    headline: &str,
) -> Result<()> {
    scene.say(issue, "status").await?;
    assert_has(&scene.notice_on(issue).await?, &[headline]);
    let site = Site::of(scene).await?;
    assert_eq!(site.branch().await?["state"], state);
    let gauge = format!(r#"landbot_branch_state{{repo="{COMPILER}",state="{state}"}} 1"#);
    assert_has(&site.get("metrics").await?, &[&gauge]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_muted_or_retired_builder_counts_on_no_surface() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let issue = scene.reviewer.open_issue(COMPILER, "The bots", "").await?;
    scene.fail_with("logged-arm", "No space left on device\n")?;
    assert_branch_is(&mut scene, &issue, "red", "**Red**").await?;

    scene.say(&issue, "mute logged-arm 1h").await?;
    assert_branch_is(&mut scene, &issue, "green", "**Green:**").await?;
    scene.say(&issue, "mute logged 1h").await?;
    assert_branch_is(&mut scene, &issue, "unknown", "**Unknown:**").await?;
    scene.after_hours(2).await?;
    assert_branch_is(&mut scene, &issue, "red", "**Red**").await?;

    scene.after_hours(8 * 24).await?;
    assert!(scene.build("logged").await?);
    assert_branch_is(&mut scene, &issue, "green", "**Green:**").await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_run_that_skipped_the_failing_step_leaves_the_branch_red() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let issue = scene.reviewer.open_issue(COMPILER, "The bots", "").await?;
    let building = scene.start_build("logged", &scene.innocent(COMPILER).await?)?;
    let skipped = Step::new("Build compiler", Conclusion::Skipped, "");
    scene.finish_with(building, vec![skipped])?;
    scene.tick().await?;
    assert_branch_is(&mut scene, &issue, "red", "**Red** since").await?;

    let revert = scene.only(COMPILER, "Revert").await?;
    scene.reviewer.merge(&revert.pr).await?;
    assert!(scene.build("logged").await?);
    assert_branch_is(&mut scene, &issue, "green", "**Green:**").await
}
