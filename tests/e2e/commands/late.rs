//! Commands that landbot reads late, along with what has happened since.

use anyhow::Result;

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_late_revert_command_spares_the_fixed_reapply() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    scene
        .reviewer
        .command(&culprit.pr, "/landbot revert")
        .await?;
    // landbot is down, so people do it themselves.
    scene
        .reviewer
        .merge(&scene.revert_by_hand(&culprit).await?)
        .await?;
    let files = [(SOURCE, &*with_volume(RIGHT))];
    let fixed = scene
        .land(COMPILER, "Reapply \"Add volume (#1)\"", "", &files)
        .await?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &[&fixed.sha, "after you asked"],
    );

    scene.say(&culprit.pr, "revert").await?;
    assert_has(&scene.only(COMPILER, "Revert").await?.body, &[&fixed.sha]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_revert_command_spares_a_change_that_was_fixed_in_place() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    scene
        .reviewer
        .command(&culprit.pr, "/landbot revert")
        .await?;
    let text = format!("extern int {TYPO};\n{}", with_volume(TYPO));
    let fixed = scene
        .land(COMPILER, "Mend it", "", &[(SOURCE, &text)])
        .await?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &[&fixed.sha, "after you asked"],
    );
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_of_yesterday_still_stops_things_and_starts_none() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    // The refusal of the first must not drop the others unread.
    for command in ["cancel", "hold 1h", "release", "land"] {
        scene
            .reviewer
            .command(&pr, &format!("/landbot {command}"))
            .await?;
    }
    scene.after_hours(25).await?;
    let said = scene.said_on(&pr).await?.join("\n");
    assert_has(&said, &["not queued", "Held until"]);
    assert_eq!(said.matches("I do not act on it now").count(), 2, "{said}");
    scene.after_hours(1).await?;
    assert!(!scene.is_merged(&pr).await?);
    Ok(())
}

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
async fn a_late_reapply_command_does_not_answer_a_later_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene
        .reviewer
        .command(&culprit.pr, "/landbot reapply unchanged")
        .await?;
    let revert = scene.revert_by_hand(&culprit).await?;
    scene.pass(1);
    scene.reviewer.merge(&revert).await?;
    scene.tick().await?;
    assert_has(
        &scene.said_on(&culprit.pr).await?.join("\n"),
        &["after you asked"],
    );
    assert!(scene.only(COMPILER, "Reapply").await?.draft);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_command_does_not_outlast_a_quarter_of_an_hour() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    scene
        .reviewer
        .command(&culprit.pr, "/landbot revert")
        .await?;
    let fix = header_with(&format!("extern int {TYPO};\nint unused"));
    scene
        .land(COMPILER, "Mend it", "", &[(HEADER, &fix)])
        .await?;
    scene.pass(15 * 60);
    scene.tick().await?;
    assert_has(&scene.notice_on(&culprit.pr).await?, &["more than 15m ago"]);
    scene.assert_nothing_opened().await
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
    scene.neighbour.command(&pr, "/landbot hold 1h").await?;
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
