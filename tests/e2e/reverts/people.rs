//! People win: their reverts, closings, holds and requests.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_revert_is_adopted_and_left_for_people_to_merge() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.build("logged").await?;
    scene.assert_nothing_opened().await?;
    assert!(!scene.is_merged(&theirs).await?);
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &[&format!("{theirs} reverts it")],
    );

    scene.say(&theirs, "land").await?;
    assert!(scene.is_merged(&theirs).await?);
    assert!(scene.opened(COMPILER, "Revert").await?.is_empty());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn landbots_revert_makes_way_for_a_persons_and_returns_if_that_becomes_something_else()
-> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.tick().await?;
    let own = scene.only(COMPILER, "Revert").await?;
    assert!(!own.open);
    assert_has(
        &scene.status_on(&own.pr).await?,
        &[&format!("{theirs} makes the same revert")],
    );

    let branch = scene.view(&theirs).await?.head_branch;
    scene
        .neighbour
        .commit(
            COMPILER,
            &branch,
            "Keep it",
            &[(SOURCE, &with_volume("dept"))],
        )
        .await?;
    scene.tick().await?;
    let open: Vec<bool> = scene
        .opened(COMPILER, "Revert")
        .await?
        .iter()
        .map(|pr| pr.open)
        .collect();
    assert_eq!(open, [false, true]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_closed_revert_comes_back_only_when_asked_for() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    scene
        .author
        .close(&scene.only(COMPILER, "Revert").await?.pr)
        .await?;
    scene.tick().await?;
    scene.restart().await?;
    scene.innocent(COMPILER).await?;
    scene.build("logged").await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["was closed, so I am leaving this to people"],
    );

    scene.say(&culprit.pr, "revert").await?;
    let open: Vec<bool> = scene
        .opened(COMPILER, "Revert")
        .await?
        .iter()
        .map(|pr| pr.open)
        .collect();
    assert_eq!(open, [false, true]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_keeps_the_revert_back_until_it_ends() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    scene
        .author
        .command(&culprit.pr, "/landbot hold 3h fix on its way")
        .await?;
    scene.build("logged").await?;
    scene.after_hours(2).await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["on hold: held by author until", "fix on its way"],
    );
    assert!(scene.engine.wake().is_some());

    scene.after_hours(1).await?;
    assert!(scene.only(COMPILER, "Revert").await?.merged_as.is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_someone_pushed_to_is_not_merged_by_policy() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    scene
        .neighbour
        .commit(
            COMPILER,
            &revert.head_branch,
            "Also",
            &[("lib/extra.c", "int extra;\n")],
        )
        .await?;
    scene.set_policy(COMPILER, MERGE)?;
    scene.tick().await?;
    assert!(!scene.is_merged(&revert.pr).await?);
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["someone has pushed to it"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_committer_can_ask_for_a_revert_of_what_broke_no_build() -> Result<()> {
    let mut scene = Scene::new("[revert]\nmode = \"comment\"", "").await?;
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    scene
        .stranger
        .command(&change.pr, "/landbot revert")
        .await?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;

    scene
        .reviewer
        .command(&change.pr, "/landbot revert it miscompiles")
        .await?;
    scene.say(&change.pr, "revert it miscompiles").await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_has(
        &revert.body,
        &[&change.sha, "Asked for by reviewer: `it miscompiles`"],
    );
    assert_has(
        &scene.notice_on(&change.pr).await?,
        &["@author", "A revert of this change was asked for"],
    );

    scene.say(&revert.pr, "land").await?;
    scene.say(&change.pr, "revert").await?;
    assert_has(&scene.notice_on(&change.pr).await?, &["reverted already"]);
    scene.only(COMPILER, "Revert").await?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_conflicts_is_answered_and_then_forgotten() -> Result<()> {
    let mut scene = Scene::new(MERGE, "").await?;
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    let later = scene
        .neighbour
        .commit(
            COMPILER,
            MAIN,
            "Double it",
            &[(SOURCE, &with_volume("depth * 2"))],
        )
        .await?;
    scene.say(&change.pr, "revert").await?;
    let status = scene.status_on(&change.pr).await?;
    assert_has(
        &status,
        &["conflicts in `lib/shape.c`", &later[..7], "by hand"],
    );
    assert!(!status.contains("/landbot revert"), "{status}");

    scene.neighbour.revert(COMPILER, MAIN, &later).await?;
    scene.tick().await?;
    assert!(scene.opened(COMPILER, "Revert").await?.is_empty());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_inexact_revert_is_given_time_before_landbot_opens_its_own() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    let branch = scene.view(&theirs).await?.head_branch;
    scene
        .author
        .commit(
            COMPILER,
            &branch,
            "Say why",
            &[("NEWS", "Volume is out again.\n")],
        )
        .await?;
    scene
        .author
        .set_title(&theirs, "Revert \"Add volume\"")
        .await?;
    scene.build("logged").await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("{theirs} sets out to revert it")],
    );

    scene.after_hours(2).await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn landbots_queued_revert_is_not_merged_after_a_persons() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let own = scene.only(COMPILER, "Revert").await?.pr;
    scene.say(&own, "hold 1h").await?;
    scene.say(&own, "land").await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.reviewer.merge(&theirs).await?;
    scene.after_hours(2).await?;
    let own = scene.view(&own).await?;
    assert!(!own.open && own.merged_as.is_none());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_closing_is_final_even_if_it_is_seen_with_a_cure() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    scene.author.close(&revert).await?;
    let header = format!("{HEADER_TEXT}extern int {TYPO};\n");
    scene
        .land(COMPILER, "Declare it", "", &[(HEADER, &header)])
        .await?;
    assert!(scene.build("logged").await?);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["was closed, so I am leaving this to people"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_came_to_nothing_does_not_keep_a_change_from_being_blamed() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let wider = with_volume(TYPO).replace("int base", "long base");
    scene
        .land(COMPILER, "Widen the base", "", &[(SOURCE, &wider)])
        .await?;
    scene.say(&culprit.pr, "revert").await?;
    scene.build("logged").await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["**Blamed.**"]);
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &["@author", "This change broke"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_on_a_revert_holds_the_next_one_too() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let own = scene.only(COMPILER, "Revert").await?.pr;
    scene.say(&own, "hold 3d").await?;
    scene.say(&own, "land").await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&own).await?,
        &["@reviewer", &format!("{theirs} makes the same revert")],
    );

    let branch = scene.view(&theirs).await?.head_branch;
    let files = [(SOURCE, &*with_volume("dept"))];
    scene
        .neighbour
        .commit(COMPILER, &branch, "Keep it", &files)
        .await?;
    scene.set_policy(COMPILER, MERGE)?;
    scene.after_hours(3).await?;
    scene.only(COMPILER, "Revert").await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["held by reviewer"]);

    scene.say(&culprit.pr, "release").await?;
    assert!(
        scene.opened(COMPILER, "Revert").await?[1]
            .merged_as
            .is_some()
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_counts_against_a_revert_that_people_have_taken_over() -> Result<()> {
    for is_reopened in [true, false] {
        let (mut scene, culprit) = Scene::red(OPEN).await?;
        let mut revert = scene.only(COMPILER, "Revert").await?.pr;
        scene.author.close(&revert).await?;
        scene.tick().await?;
        scene.say(&culprit.pr, "hold 1h").await?;
        if is_reopened {
            scene.neighbour.reopen(&revert).await?;
        } else {
            revert = scene.revert_by_hand(&culprit).await?;
        }
        scene.pass(1);
        scene.say(&revert, "land").await?;
        assert!(!scene.is_merged(&revert).await?, "{is_reopened}");
        assert_has(
            &scene.status_on(&revert).await?,
            &[&format!("{} is held by reviewer", culprit.pr)],
        );
        scene.after_hours(1).await?;
        assert!(scene.is_merged(&revert).await?, "{is_reopened}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_on_a_closed_revert_holds_a_persons_until_it_is_released() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let own = scene.only(COMPILER, "Revert").await?.pr;
    scene.say(&own, "hold 3d").await?;
    scene.author.close(&own).await?;
    scene.tick().await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.pass(1);
    scene.say(&theirs, "land").await?;
    assert_has(
        &scene.status_on(&theirs).await?,
        &[&format!("{own} is held by reviewer")],
    );
    scene.say(&culprit.pr, "release").await?;
    assert!(scene.is_merged(&theirs).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_counts_against_a_revert_that_someone_pushed_to() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    let files = [("lib/extra.c", "int extra;\n")];
    (scene.neighbour)
        .commit(COMPILER, &revert.head_branch, "Also", &files)
        .await?;
    scene.pass(1);
    scene.reviewer.approve(&revert.pr).await?;
    scene.say(&culprit.pr, "hold 1h").await?;
    scene.say(&revert.pr, "land").await?;
    assert!(!scene.is_merged(&revert.pr).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&revert.pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_queued_revert_stops_if_the_change_goes_out_and_comes_back() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let theirs = scene.revert_by_hand(&culprit).await?;
    scene.github.require_checks(COMPILER, &["pre-merge"])?;
    scene.pass(1);
    scene.say(&theirs, "land").await?;
    scene.github.require_checks(COMPILER, &[])?;
    scene.author.revert(COMPILER, MAIN, &culprit.sha).await?;
    let header = format!("{HEADER_TEXT}extern int {TYPO};\n");
    let files = [(SOURCE, &*with_volume(TYPO)), (HEADER, &header)];
    (scene.author)
        .commit(COMPILER, MAIN, "Reapply \"Add volume (#1)\"", &files)
        .await?;
    (scene.github).report_check(&theirs, "pre-merge", Conclusion::Success)?;
    scene.tick().await?;
    assert!(!scene.is_merged(&theirs).await?);
    assert_has(
        &scene.notice_on(&theirs).await?,
        &["reverted, and then reapplied"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plea_that_comes_too_late_for_the_merge_queue_says_so() -> Result<()> {
    let mut scene = Scene::green(&format!("maintainers = [\"neighbour\"]\n{MERGE}")).await?;
    let culprit = scene.land_typo().await?;
    scene.github.enable_merge_queue(COMPILER)?;
    scene.build("logged").await?;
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
        &["@neighbour This should now be held"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_would_bring_back_what_a_force_push_dropped_needs_review() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.innocent(COMPILER).await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    scene
        .github
        .move_branch(COMPILER, MAIN, &culprit.sha, "neighbour")?;
    scene.say(&revert, "land").await?;
    assert_has(&scene.status_on(&revert).await?, &["it needs an approval"]);
    assert!(!scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_waits_while_what_it_depends_on_is_asked_out() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let first = scene
        .land(COMPILER, "First", "", &[("docs/a", "text\n")])
        .await?;
    let body = format!("Depends-On: {}", first.pr);
    let second = scene
        .approved(COMPILER, "Second", &body, &[("docs/b", "text\n")])
        .await?;
    scene.say(&first.pr, "revert").await?;
    scene.say(&second, "land").await?;
    assert_has(
        &scene.status_on(&second).await?,
        &["is to be reverted, as a committer has asked"],
    );
    Ok(())
}
