//! Reverts that meet a merge queue or a force-push.

use anyhow::Result;
use landbot_sandbox::MAIN;

use crate::support::scene::*;

#[tokio::test(flavor = "multi_thread")]
async fn a_plea_that_comes_too_late_for_the_merge_queue_says_so() -> Result<()> {
    let mut scene = Scene::green(&format!("maintainers = [\"neighbour\"]\n{MERGE}")).await?;
    let culprit = scene.land_typo().await?;
    scene.github.enable_merge_queue(COMPILER)?;
    scene.fail_twice().await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    scene.say(&culprit.pr, "fixing").await?;
    assert_has(
        &scene.said_on(&culprit.pr).await?.join("\n"),
        &[&format!(
            "does not stop {revert}. It is in GitHub's merge queue"
        )],
    );
    assert_has(
        &scene.notice_on(&revert).await?,
        &["@neighbour This pull request should now wait"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_would_bring_back_what_a_force_push_dropped_is_not_merged() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.innocent(COMPILER).await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    scene
        .github
        .move_branch(COMPILER, MAIN, &culprit.sha, "neighbour")?;
    scene.neighbour.approve(&revert).await?;
    scene.say(&revert, "land").await?;
    assert_has(
        &scene.status_on(&revert).await?,
        &["Not landed", "force-push"],
    );
    assert!(!scene.is_merged(&revert).await?);
    Ok(())
}
