//! `hold`, `fixing` and `not-me` in answer to a blame.

use anyhow::Result;
use landbot_sandbox::{Permission, Pr};

use super::ask;
use crate::support::{breakage::*, scene::*};

/// The change of an author without write access is blamed, and its revert is open.
async fn blamed(policy: &str) -> Result<(Scene, Pr, Pr)> {
    let mut scene = Scene::green(policy).await?;
    let pr = scene.land_typo().await?.pr;
    scene
        .github
        .set_permission(COMPILER, "author", Permission::Read)?;
    scene.build("logged").await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    Ok((scene, pr, revert))
}

#[tokio::test(flavor = "multi_thread")]
async fn an_author_without_write_access_gets_one_bounded_plea_for_an_incident() -> Result<()> {
    let (mut scene, pr, revert) = blamed(OPEN).await?;
    let (author, passer_by) = (
        scene.author.clone(),
        scene.github.add_user("passer-by", &[])?,
    );
    assert_has(
        &ask(&mut scene, &passer_by, &pr, "hold").await?,
        &["needs write access"],
    );
    // It asks for a week, on the revert, and gets the policy's two hours.
    assert_has(
        &ask(&mut scene, &author, &revert, "hold 7d").await?,
        &["Held until"],
    );
    scene.say(&revert, "land").await?;
    scene.restart().await?;
    for again in ["hold", "fixing", "not-me"] {
        assert_has(
            &ask(&mut scene, &author, &pr, again).await?,
            &["works once"],
        );
    }
    scene.after_hours(1).await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plea_lengthens_a_committers_hold_and_cannot_end_it() -> Result<()> {
    let (mut scene, pr, revert) = blamed(OPEN).await?;
    let author = scene.author.clone();
    scene.say(&pr, "hold 1h").await?;
    scene.say(&revert, "land").await?;
    assert_has(
        &ask(&mut scene, &author, &pr, "fixing").await?,
        &["held by reviewer"],
    );
    assert_has(
        &ask(&mut scene, &author, &pr, "release").await?,
        &["needs write access"],
    );
    scene.after_hours(1).await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.say(&revert, "release").await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_wait_for_a_named_fix_ends_when_that_is_closed() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let fix = scene
        .approved(COMPILER, "Mend it", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    let author = scene.author.clone();
    assert_has(
        &ask(&mut scene, &author, &culprit.pr, "fixing #999").await?,
        &["no pull request"],
    );
    ask(&mut scene, &author, &culprit.pr, &format!("fixing {fix}")).await?;
    scene.set_policy(COMPILER, MERGE)?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(revert.open);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("for the fix in {fix}")],
    );

    author.close(&fix).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert.pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dispute_asks_the_merger_and_the_maintainers_and_is_no_fault_if_the_revert_cures()
-> Result<()> {
    let (mut scene, pr, revert) = blamed(&format!("maintainers = [\"neighbour\"]\n{OPEN}")).await?;
    let author = scene.author.clone();
    ask(
        &mut scene,
        &author,
        &pr,
        "not me, it builds for @everyone here",
    )
    .await?;
    let said = scene.said_on(&pr).await?;
    let question = said
        .iter()
        .find(|body| body.contains("landbot dispute:"))
        .unwrap();
    assert!(
        question.starts_with("@neighbour @reviewer author says"),
        "{question}"
    );
    assert_has(question, &[TYPO, "it builds for"]);
    assert!(!question.contains("@everyone"));

    scene.say(&revert, "land").await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.after_hours(2).await?;
    assert!(scene.build("logged").await?);
    assert!(
        scene
            .store
            .state(Default::default())
            .await?
            .pauses
            .is_empty()
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_on_the_change_stops_a_revert_that_only_a_committer_would_land() -> Result<()> {
    let (mut scene, culprit) = Scene::red("[revert]\nmode = \"comment\"\n").await?;
    let revert = scene.revert_by_hand(&culprit).await?;
    scene.say(&culprit.pr, "hold 1h").await?;
    scene.say(&revert, "land").await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dispute_outlasts_the_named_fix_and_is_not_the_authors_to_end() -> Result<()> {
    let (mut scene, pr, revert) = blamed(OPEN).await?;
    let files = [(SOURCE, &*with_volume(RIGHT))];
    let fix = scene
        .propose_as(&scene.neighbour, COMPILER, "Mend it", "", &files)
        .await?;
    let author = scene.author.clone();
    ask(&mut scene, &author, &pr, &format!("fixing {fix}")).await?;
    scene.say(&pr, "not-me").await?;
    scene.neighbour.close(&fix).await?;
    scene.set_policy(COMPILER, MERGE)?;
    ask(&mut scene, &author, &pr, "release").await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.after_hours(2).await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_its_holder_shortens_a_hold() -> Result<()> {
    let (mut scene, _, revert) = blamed(OPEN).await?;
    let neighbour = scene.neighbour.clone();
    scene.say(&revert, "hold 3d").await?;
    assert_has(
        &ask(&mut scene, &neighbour, &revert, "hold").await?,
        &["held by reviewer"],
    );
    scene.say(&revert, "land").await?;
    scene.after_hours(3).await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.say(&revert, "hold 1h").await?;
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}
