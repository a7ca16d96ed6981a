//! Fixes that failed, and so are reverted along with the culprit.

use anyhow::Result;
use landbot_sandbox::{MAIN, Permission, Pr};

use crate::support::{breakage::*, scene::*};

/// The neighbour changes the culprit's file, far from its lines, and mends nothing.
async fn follow_up(scene: &Scene, title: &str) -> Result<Landed> {
    let source = with_volume(TYPO).replace("width * height", "height * width");
    let files = [(SOURCE, source.as_str()), ("vendor/note", "a note\n")];
    let pr = scene
        .propose_as(&scene.neighbour, COMPILER, title, "", &files)
        .await?;
    let sha = scene.reviewer.merge(&pr).await?;
    Ok(Landed { pr, sha })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follow_up_that_the_policy_exempts_goes_only_when_asked_for() -> Result<()> {
    let mut scene = Scene::green("[revert]\nmode = \"comment\"").await?;
    let culprit = scene.land_typo().await?;
    scene.build("logged").await?;
    let fix = follow_up(&scene, "Mend #1").await?;
    scene.neighbour.label(&fix.pr, "keep").await?;
    scene.build("logged").await?;
    for (rule, why) in [
        ("comment_only = [\"vendor/**\"]", "`vendor/**`"),
        ("exempt_authors = [\"neighbour\"]", "changes by neighbour"),
        ("opt_out_label = \"keep\"", "the label `keep`"),
    ] {
        scene.set_policy(COMPILER, &format!("{OPEN}{rule}"))?;
        scene.tick().await?;
        scene.assert_nothing_opened().await?;
        assert_has(
            &scene.status_on(&culprit.pr).await?,
            &[&fix.pr.to_string(), why],
        );
    }

    scene.say(&culprit.pr, "revert").await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_has(&revert.body, &[&fix.sha]);
    assert_has(
        &scene.notice_on(&fix.pr).await?,
        &["@neighbour", &revert.pr.to_string()],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_on_a_follow_up_keeps_it_in() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let fix = follow_up(&scene, "Mend #1").await?;
    scene.say(&fix.pr, "hold 1h").await?;
    scene.build("logged").await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);

    scene.after_hours(1).await?;
    let both = scene.opened(COMPILER, "Revert").await?.remove(1);
    assert_has(&both.body, &[&fix.sha]);
    scene.say(&fix.pr, "hold 1h").await?;
    scene.say(&both.pr, "land").await?;
    assert!(!scene.is_merged(&both.pr).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&both.pr).await?);
    Ok(())
}

/// Returns a follow-up, and landbot's open revert of it and the culprit.
async fn revert_of_both() -> Result<(Scene, Pr, Pr)> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let fix = follow_up(&scene, "Mend #1").await?;
    scene.build("logged").await?;
    let both = scene.opened(COMPILER, "Revert").await?.remove(1);
    Ok((scene, fix.pr, both.pr))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_on_a_follow_up_counts_when_the_revert_is_left_to_people() -> Result<()> {
    let (mut scene, fix, both) = revert_of_both().await?;
    scene.set_policy(COMPILER, "[revert]\nmode = \"comment\"")?;
    scene.say(&fix, "hold 1h").await?;
    scene.say(&both, "land").await?;
    assert!(!scene.is_merged(&both).await?);
    assert_has(
        &scene.status_on(&both).await?,
        &[&format!("{fix} is held by reviewer")],
    );
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&both).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_on_a_follow_up_is_heard_before_it_goes() -> Result<()> {
    let (mut scene, fix, both) = revert_of_both().await?;
    let holder = scene
        .github
        .add_user("holder", &[(COMPILER, Permission::Write)])?;
    holder.command(&fix, "/landbot hold 1h").await?;
    scene.reviewer.command(&both, "/landbot land").await?;
    scene.github.fail_requests_with("collaborators/holder");
    scene.tick_in_trouble().await?;
    assert!(!scene.is_merged(&both).await?);

    scene.github.fail_requests(false);
    scene.tick().await?;
    assert!(!scene.is_merged(&both).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&both).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_only_shares_the_culprits_title_is_no_follow_up() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let namesake = follow_up(&scene, "Add volume").await?;
    scene.build("logged").await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    scene.assert_silent_on(&namesake.pr).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_a_committer_has_queued_is_not_replaced() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    follow_up(&scene, "Mend #1").await?;
    scene.say(&revert, "land").await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.build("logged").await?;
    assert!(scene.only(COMPILER, "Revert").await?.merged_as.is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queued_revert_of_both_goes_on_if_only_the_follow_up_is_taken_out() -> Result<()> {
    let (mut scene, fix, both) = revert_of_both().await?;
    scene.say(&both, "hold 3h").await?;
    scene.say(&both, "land").await?;
    let sha = scene.view(&fix).await?.merged_as.unwrap_or_default();
    scene.neighbour.revert(COMPILER, MAIN, &sha).await?;
    scene.build("logged").await?;
    scene.after_hours(4).await?;
    assert!(
        scene.is_merged(&both).await?,
        "{}",
        scene.status_on(&both).await?
    );
    Ok(())
}
