//! Commands that landbot reads late, along with what has happened since.

use anyhow::Result;

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_plea_that_is_read_along_with_its_red_build_holds_the_revert() -> Result<()> {
    for plea in ["fixing", "not-me the worker is stale"] {
        let mut scene = Scene::green(MERGE).await?;
        let culprit = scene.land_typo().await?;
        assert!(!scene.build_unseen("logged").await?);
        scene
            .author
            .command(&culprit.pr, &format!("/landbot {plea}"))
            .await?;
        scene.tick().await?;
        assert_has(
            &scene.said_on(&culprit.pr).await?.join("\n"),
            &["Held until"],
        );
        scene.assert_nothing_opened().await?;
        scene.after_hours(2).await?;
        scene.only(COMPILER, "Revert").await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_that_is_read_along_with_the_approval_stops_the_reapply() -> Result<()> {
    for is_queued_at_an_older_head in [false, true] {
        let (mut scene, _, draft) = Scene::reverted(OPEN).await?;
        if is_queued_at_an_older_head {
            scene.say(&draft.pr, "land").await?;
        }
        let files = [(SOURCE, &*with_volume(RIGHT))];
        scene
            .author
            .commit(COMPILER, &draft.head_branch, "Mend it", &files)
            .await?;
        scene.author.mark_ready(&draft.pr).await?;
        scene.pass(1);
        scene.reviewer.approve(&draft.pr).await?;
        scene.say(&draft.pr, "cancel").await?;
        assert_has(
            &scene.said_on(&draft.pr).await?.join("\n"),
            &["@reviewer Cancelled."],
        );
        scene.after_hours(1).await?;
        assert!(!scene.is_merged(&draft.pr).await?);

        scene.reviewer.approve(&draft.pr).await?;
        scene.tick().await?;
        assert!(scene.is_merged(&draft.pr).await?);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_of_nothing_does_not_undo_a_later_land() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let test = scene
        .approved(TESTS, "A test", "", &[("docs/a", "text\n")])
        .await?;
    let change = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    scene.reviewer.command(&test, "/landbot cancel").await?;
    scene.say(&change, &format!("land with {test}")).await?;
    assert!(scene.is_merged(&test).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_command_gives_way_to_a_later_closing() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    // Its refusal has the closing noticed before the next command is applied.
    scene.reviewer.command(&revert, "/landbot cancel").await?;
    scene
        .reviewer
        .command(&culprit.pr, "/landbot revert")
        .await?;
    scene.reviewer.close(&revert).await?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plea_waits_while_its_incident_cannot_be_decided() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let suspect = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    scene.fail_with(
        "logged",
        "/w/lib/shape.c:4:3: error: the register allocator ran out of registers\n",
    )?;
    scene.author.command(&suspect.pr, "/landbot fixing").await?;
    scene
        .github
        .fail_requests_with(&format!("commits/{}/pulls", suspect.sha));
    scene.tick_in_trouble().await?;
    scene.assert_silent_on(&suspect.pr).await?;
    scene.github.fail_requests(false);
    scene.pass(60);
    scene.tick().await?;
    assert_has(
        &scene.said_on(&suspect.pr).await?.join("\n"),
        &["Held until"],
    );
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_is_tried_for_a_day_however_old_it_is() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    scene.neighbour.command(&pr, "/landbot land").await?;
    scene.github.fail_requests_with("collaborators/neighbour");
    scene.pass(25 * 3600);
    scene.tick_in_trouble().await?;
    scene.assert_silent_on(&pr).await?;
    scene.after_hours(25).await?;
    assert_has(&scene.notice_on(&pr).await?, &["I could not read"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mute_covers_the_red_build_that_is_read_along_with_it() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.tick().await?;
    let culprit = scene.land_typo().await?;
    scene
        .neighbour
        .command(&culprit.pr, "/landbot mute logged 1h")
        .await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.github.fail_requests_with("collaborators/neighbour");
    scene.tick_in_trouble().await?;
    scene.github.fail_requests(false);
    scene.tick().await?;
    scene.after_hours(2).await?;
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_that_comes_in_during_a_turn_follows_a_land_whose_webhook_was_lost() -> Result<()>
{
    let mut scene = Scene::new("", "").await?;
    let first = scene
        .approved(COMPILER, "First", "", &[("docs/a", "text\n")])
        .await?;
    let second = scene
        .approved(COMPILER, "Second", "", &[("docs/b", "text\n")])
        .await?;
    scene.reviewer.command(&first, "/landbot land").await?;
    let (github, reviewer, store) = (
        scene.github.clone(),
        scene.reviewer.clone(),
        scene.store.clone(),
    );
    let mut writes = github.hold_writes();
    let meanwhile = async {
        let _merge = loop {
            if let Some(write) = writes.next().await.filter(|it| it.path.ends_with("/merge")) {
                break write;
            }
        };
        drop(writes);
        reviewer.command(&second, "/landbot land").await?;
        let id = reviewer.command(&second, "/landbot cancel").await?;
        let cancel = serde_json::json!({
            "id": format!("github-{id:020}"), "on": second.to_string(), "by": "reviewer",
            "at": github.now(), "text": "/landbot cancel", "in_review": false,
        });
        store.add_commands(&[serde_json::from_value(cancel)?]).await
    };
    tokio::try_join!(scene.tick(), meanwhile)?;
    scene.tick().await?;
    assert_has(&scene.status_on(&second).await?, &["cancelled by reviewer"]);
    Ok(())
}
