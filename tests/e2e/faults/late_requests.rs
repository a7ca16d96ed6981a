//! Requests that reach GitHub after landbot has taken them for lost.

use anyhow::Result;
use landbot_core::Sha;
use landbot_sandbox::{MAIN, Pr};

use crate::support::{breakage::*, scene::*};

/// A red scene in which the request to open the revert has got an error, and has had no effect yet.
async fn unanswered(policy: &str) -> Result<(Scene, Landed)> {
    let mut scene = Scene::green(policy).await?;
    let culprit = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.github.fail_requests_with("\"draft\":false");
    scene.tick_in_trouble().await?;
    scene.github.fail_requests(false);
    scene.assert_nothing_opened().await?;
    Ok((scene, culprit))
}

fn revert_branch(culprit: &Landed) -> Result<String> {
    Ok(format!(
        "landbot/revert-{}",
        culprit.sha.parse::<Sha>()?.short()
    ))
}

/// That request arrives.
async fn arrive(scene: &Scene, culprit: &Landed) -> Result<Pr> {
    let branch = revert_branch(culprit)?;
    let body = format!("This reverts commit {}.", culprit.sha);
    let app = scene.github.as_app(COMPILER)?;
    app.open_pr(COMPILER, &branch, "Revert \"Add volume (#1)\"", &body)
        .await
}

async fn fix(scene: &mut Scene) -> Result<()> {
    let files = [(SOURCE, &*with_volume(RIGHT))];
    scene
        .author
        .commit(COMPILER, MAIN, "Mend it", &files)
        .await?;
    assert!(scene.build("logged").await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_opens_a_second_time_is_closed_once() -> Result<()> {
    let (mut scene, culprit) = unanswered(OPEN).await?;
    scene.tick().await?;
    let first = scene.only(COMPILER, "Revert").await?.pr;
    scene.reviewer.close(&first).await?;
    scene.tick().await?;

    scene.restart().await?;
    let second = arrive(&scene, &culprit).await?;
    scene.tick().await?;
    assert!(!scene.view(&second).await?.open);
    assert_has(
        &scene.status_on(&second).await?,
        &[&format!("opened {first} a second time")],
    );

    scene.reviewer.reopen(&second).await?;
    scene.tick().await?;
    assert!(scene.view(&second).await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_opens_after_the_fix_is_closed_unless_someone_has_pushed_to_it() -> Result<()>
{
    for is_pushed_to in [false, true] {
        let (mut scene, culprit) = unanswered(OPEN).await?;
        fix(&mut scene).await?;
        let late = scene.view(&arrive(&scene, &culprit).await?).await?;
        if is_pushed_to {
            let files = [("docs/a", "text\n")];
            scene
                .neighbour
                .commit(COMPILER, &late.head_branch, "More", &files)
                .await?;
        }
        scene.tick().await?;
        assert_eq!(scene.only(COMPILER, "Revert").await?.open, is_pushed_to);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_opens_during_a_hold_is_still_landbots_own() -> Result<()> {
    let (mut scene, culprit) = unanswered(MERGE).await?;
    scene.say(&culprit.pr, "hold 1h").await?;
    let late = arrive(&scene, &culprit).await?;
    assert!(!scene.build("logged").await?);
    assert!(scene.view(&late).await?.open);
    scene.say(&culprit.pr, "release").await?;
    assert!(scene.only(COMPILER, "Revert").await?.merged_as.is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_pull_request_from_a_branch_of_the_same_name_is_not_landbots() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let branch = revert_branch(&culprit)?;
    let neighbour = scene.neighbour.clone();
    neighbour
        .commit(COMPILER, &branch, "Mine", &[("docs/a", "text\n")])
        .await?;
    let theirs = neighbour.open_pr(COMPILER, &branch, "Mine", "").await?;
    assert!(!scene.build("logged").await?);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["GitHub refused my revert"],
    );
    fix(&mut scene).await?;
    assert!(scene.view(&theirs).await?.open);
    scene.assert_silent_on(&theirs).await
}
