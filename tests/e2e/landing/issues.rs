//! An issue hears that the change which closed it is out again.

use anyhow::Result;

use crate::support::{
    assert_within_contract,
    scene::{COMPILER, OPEN, Scene, assert_has},
};

#[tokio::test(flavor = "multi_thread")]
async fn only_the_issues_that_a_reverted_change_closed_are_told_and_once() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let mut issues = Vec::new();
    for title in ["fixed", "fixed by a push", "only named", "closed before"] {
        issues.push(scene.stranger.open_issue(COMPILER, title, "").await?);
    }
    scene
        .land(COMPILER, "First", "Fixes #4", &[("first", "text\n")])
        .await?;
    let body = "Fixes #1, closes #4 and fixes #99. See #3.";
    let merged = scene
        .land(COMPILER, "Second", body, &[("second", "text\n")])
        .await?;
    let message = format!(
        "Third\n\nResolves: {}/{COMPILER}/issues/2",
        scene.github.url()
    );
    let pushed = (scene
        .author
        .commit(COMPILER, "main", &message, &[("third", "text\n")]))
    .await?;
    scene.tick().await?;

    let revert = scene
        .neighbour
        .revert(COMPILER, "main", &merged.sha)
        .await?;
    scene.neighbour.revert(COMPILER, "main", &pushed).await?;
    scene.tick().await?;
    scene.restart().await?;
    scene.tick().await?;
    for (issue, count) in issues.iter().zip([1, 1, 0, 0]) {
        assert_eq!(scene.said_on(issue).await?.len(), count, "{issue}");
    }
    assert_has(
        &scene.notice_on(&issues[0]).await?,
        &[&merged.pr.to_string(), &revert[..12]],
    );
    assert_within_contract(&scene.github);
    Ok(())
}
