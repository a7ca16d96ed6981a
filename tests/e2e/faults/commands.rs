//! Commands whose comments were edited before landbot read them, and callers whose access cannot be read.

use anyhow::Result;
use landbot_sandbox::Pr;
use serde_json::json;

use crate::support::scene::*;

async fn approved_change() -> Result<(Scene, Pr)> {
    let scene = Scene::new("", "").await?;
    let files = [("docs/a", "text\n")];
    let pr = scene.approved(COMPILER, "A change", "", &files).await?;
    Ok((scene, pr))
}

/// While landbot is down, the neighbour holds a change, the reviewer lands it, and the neighbour mends a typo.
async fn edited_hold() -> Result<(Scene, Pr)> {
    let (scene, pr) = approved_change().await?;
    let (neighbour, text) = (&scene.neighbour, "/landbot hold 1d the release");
    let hold = neighbour
        .command(&pr, "/landbot hold 1d teh release")
        .await?;
    scene.reviewer.command(&pr, "/landbot land").await?;
    scene.pass(5);
    neighbour.edit_comment(COMPILER, hold, text).await?;
    Ok((scene, pr))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hold_that_its_writer_edited_still_stops_a_landing() -> Result<()> {
    let (mut scene, pr) = edited_hold().await?;
    scene.tick().await?;
    assert!(!scene.is_merged(&pr).await?);
    assert_has(
        &scene.status_on(&pr).await?,
        &["held by neighbour", "the release"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_lands_while_the_editor_of_a_command_cannot_be_read() -> Result<()> {
    let (mut scene, pr) = edited_hold().await?;
    scene.github.fail_requests_with("on Comment {");
    scene.tick_in_trouble().await?;
    assert!(!scene.is_merged(&pr).await?);
    let troubles = scene.engine.troubles();
    assert_has(
        &troubles["comments of acme/compiler"],
        &["cannot tell who edited"],
    );

    scene.github.fail_requests(false);
    scene.tick().await?;
    assert!(!scene.is_merged(&pr).await?);
    assert_has(&scene.status_on(&pr).await?, &["held by neighbour"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nobody_gives_a_command_by_editing_the_comment_of_another() -> Result<()> {
    let (mut scene, pr) = approved_change().await?;
    for command in ["/landbot land", "/landbot hold 1d"] {
        let id = scene.reviewer.command(&pr, "Looks good").await?;
        scene.pass(5);
        scene.neighbour.edit_comment(COMPILER, id, command).await?;
        let before = scene.said_on(&pr).await?.len();
        scene.tick().await?;
        assert_eq!(scene.said_on(&pr).await?.len(), before + 1);
        assert_has(&scene.notice_on(&pr).await?, &["edited"]);
        assert!(!scene.is_merged(&pr).await?);
    }
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_edit_neither_repeats_a_command_nor_revives_one_from_before_the_first_start()
-> Result<()> {
    let (mut scene, pr) = approved_change().await?;
    let neighbour = scene.neighbour.clone();
    let old = neighbour.command(&pr, "/landbot hold 1d old").await?;
    scene.pass(5);
    scene.database = scene.dir().join("first.db");
    scene.restart().await?;
    let released = neighbour.command(&pr, "/landbot hold 1d new").await?;
    scene.say(&pr, "release").await?;
    let said = scene.said_on(&pr).await?;

    for id in [old, released] {
        neighbour
            .edit_comment(COMPILER, id, "/landbot hold 1d edited")
            .await?;
    }
    scene.tick().await?;
    assert_eq!(scene.said_on(&pr).await?, said);
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[test]
fn the_webhook_of_a_new_comment_has_its_writers_words_and_that_of_an_edit_has_no_command() {
    let command = |action: &str| {
        let comment = json!({
            "id": 7, "body": "/landbot land", "user": { "login": "reviewer" }, "issue_url": "issues/1",
            "created_at": "2025-01-01T00:00:00Z", "updated_at": "2025-01-01T00:00:01Z",
        });
        let payload = json!({ "action": action, "comment": comment, "repository": { "full_name": COMPILER } });
        landbot::github::webhook::read("issue_comment", &payload)
            .unwrap()
            .1
    };
    assert_eq!(command("created").map(|it| it.edited_by), Some(None));
    assert_eq!(command("edited"), None);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_whose_callers_access_is_unknown_is_never_refused_and_blocks_the_revert()
-> Result<()> {
    for stop in ["hold 3d", "pause"] {
        let mut scene = Scene::green(OPEN).await?;
        let culprit = scene.land_typo().await?;
        scene.github.hide_permissions(true);
        let text = format!("/landbot {stop}");
        scene.neighbour.command(&culprit.pr, &text).await?;
        assert!(!scene.build_unseen("logged").await?);
        for _ in 0..2 {
            scene.tick_in_trouble().await?;
            scene.assert_nothing_opened().await?;
            assert_eq!(scene.store.pending_commands().await?.len(), 1);
            let troubles = scene.engine.troubles();
            let why = &troubles["command of neighbour on acme/compiler#1"];
            assert_has(why, &["whether neighbour has write access"]);
            scene.pass(25 * 3600);
        }

        scene.github.hide_permissions(false);
        scene.tick().await?;
        let answer = scene.store.latest_commands(1).await?.remove(0).answer;
        assert_eq!(
            answer.map(|it| it.reception),
            Some(landbot_core::command::Reception::Done)
        );
        scene.assert_nothing_opened().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stop_from_an_account_that_is_gone_blocks_nothing() -> Result<()> {
    let (mut scene, pr) = approved_change().await?;
    let pause = json!({
        "id": "github-0", "on": pr.to_string(), "by": "departed",
        "at": scene.github.now(), "text": "/landbot pause", "in_review": false,
    });
    scene
        .store
        .add_commands(&[serde_json::from_value(pause)?])
        .await?;
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}
