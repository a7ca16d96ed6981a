//! `/landbot status`, the API and the metrics agree on whether the branch is green.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Pr, Step};

use super::Site;
use crate::support::{
    process::run,
    scene::{COMPILER, OPEN, Scene, assert_has},
};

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

#[tokio::test(flavor = "multi_thread")]
async fn the_last_green_commit_is_one_that_every_builder_built_in_full() -> Result<()> {
    async fn last_green(scene: &mut Scene, site: &Site) -> Result<String> {
        scene.tick().await?;
        let sha = site.branch().await?["last_green"]["sha"].take();
        Ok(sha.as_str().unwrap_or("none").to_owned())
    }
    let mut scene = Scene::green(OPEN).await?;
    let issue = scene.reviewer.open_issue(COMPILER, "The bots", "").await?;
    let (site, start) = (Site::of(&scene).await?, scene.tip(COMPILER));
    let first = scene.innocent(COMPILER).await?;
    assert!(scene.build_unseen("silent").await?);
    assert_eq!(last_green(&mut scene, &site).await?, "none");
    assert_has(
        &site.get("").await?,
        &["No recent commit is known to have passed"],
    );
    assert!(scene.build_of("silent", &start).await?);
    assert_eq!(last_green(&mut scene, &site).await?, start);
    assert!(scene.build_unseen("logged").await?);
    assert_eq!(last_green(&mut scene, &site).await?, first);

    // Both runs are green, and one of them built nothing.
    let second = scene.innocent(COMPILER).await?;
    assert!(scene.build_unseen("logged").await?);
    let skipped = Step::new("Build compiler", Conclusion::Skipped, "");
    scene.finish_with(scene.start_build("silent", &second)?, vec![skipped])?;
    assert_eq!(last_green(&mut scene, &site).await?, first);
    let words = [&first[..8], "Add a note", "1 commit behind"];
    assert_has(&site.get("").await?, &words);
    assert_has(
        &run(&mut scene.cli(&["status", "--url", &site.url]))
            .await
            .ok(),
        &words,
    );
    scene.say(&issue, "status").await?;
    assert_has(&scene.notice_on(&issue).await?, &words[..2]);

    scene.say(&issue, "mute silent 1h").await?;
    assert_eq!(last_green(&mut scene, &site).await?, second);
    // A later red build of the same commit takes it back.
    scene.fail_with("logged", "No space left on device\n")?;
    assert_eq!(last_green(&mut scene, &site).await?, first);
    Ok(())
}
