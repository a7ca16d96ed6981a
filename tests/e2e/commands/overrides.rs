//! `mute`, `pause` and `resume`.

use anyhow::Result;

use super::ask;
use crate::support::{
    postgres::{execute, sqlite_url},
    scene::*,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_pause_outlasts_a_restart_and_keeps_the_queue() -> Result<()> {
    let mut scene = Scene::green(&format!("maintainers = [\"neighbour\"]\n{MERGE}")).await?;
    let (maintainer, committer) = (scene.neighbour.clone(), scene.reviewer.clone());
    let issue = maintainer.open_issue(COMPILER, "The bots", "").await?;
    assert_has(
        &ask(&mut scene, &committer, &issue, "pause").await?,
        &["Only the policy's maintainers"],
    );
    ask(&mut scene, &maintainer, &issue, "pause moving the lab").await?;
    scene.restart().await?;

    let pr = scene
        .approved(COMPILER, "Add a note", "", &[("note.txt", "a note\n")])
        .await?;
    assert_has(
        &ask(&mut scene, &committer, &pr, "land").await?,
        &["Queued", "neighbour has paused"],
    );
    let culprit = scene.land_typo().await?;
    scene.fail_twice().await?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;
    assert!(!scene.is_merged(&pr).await?);
    for waiting in [&pr, &culprit.pr] {
        assert_has(
            &scene.status_on(waiting).await?,
            &["moving the lab", "`/landbot resume`"],
        );
    }

    ask(&mut scene, &maintainer, &issue, "resume").await?;
    assert!(
        scene
            .is_merged(&scene.only(COMPILER, "Revert").await?.pr)
            .await?
    );
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mute_or_a_cancel_that_cannot_be_read_still_stops_the_revert() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let url = sqlite_url(&scene.database);
    let damage = |kind: &str, id: &str| {
        format!(
            "DELETE FROM records WHERE doc = '{{'; INSERT INTO records (kind, id, changed, doc) VALUES ('{kind}', '{id}', 0, '{{')"
        )
    };
    execute(&url, &damage("mute", &format!("{COMPILER} logged"))).await?;
    scene.restart().await?;
    scene.land_typo().await?;
    scene.fail_twice().await?;
    scene.tick_in_trouble().await?;
    scene.assert_nothing_opened().await?;

    execute(&url, &damage("landing", &format!("{COMPILER}#2"))).await?;
    scene.restart().await?;
    scene.tick_in_trouble().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}
