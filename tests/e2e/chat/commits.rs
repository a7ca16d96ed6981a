//! Commands about commits that were pushed directly: in their comments, in Discord and from the CLI.

use anyhow::Result;
use http::Method;
use landbot_sandbox::{BOT_LOGIN, MAIN, WebhookFault};
use serde_json::json;

use super::{Chat, REVIEWER};
use crate::support::{assert_within_contract, breakage::with_volume, process::run, scene::*};

/// landbot's replies on a commit, oldest first.
async fn replies(scene: &Scene, sha: &str) -> Result<Vec<String>> {
    let comments = scene
        .reviewer
        .commit_comments(COMPILER, sha)
        .await?
        .into_iter();
    let own =
        comments.filter(|it| it.author == BOT_LOGIN && it.body.contains("<!-- landbot reply"));
    Ok(own.map(|it| it.body).collect())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_on_a_commit_is_stored_at_its_webhook_and_answered_once() -> Result<()> {
    let mut chat = Chat::around(Scene::green(MERGE).await?).await?;
    let scene = &mut chat.scene;
    let typo = [(SOURCE, &*with_volume("dpeth"))];
    let sha = scene
        .neighbour
        .commit(COMPILER, MAIN, "Add volume", &typo)
        .await?;
    assert!(!scene.build("logged").await?);
    let revert = scene.only(COMPILER, "Revert").await?;

    scene
        .github
        .set_webhook_url(Some(&format!("{}/github", chat.url)));
    scene.github.set_webhook_fault(WebhookFault::Repeat);
    let id = scene
        .neighbour
        .comment_on_commit(COMPILER, &sha, "/landbot not-me")
        .await?;
    scene.github.webhooks_delivered().await;
    assert_eq!(scene.store.pending_commands().await?.len(), 1);
    assert!(!scene.build("logged").await?);
    scene.restart().await?;
    scene.tick().await?;
    let said = replies(scene, &sha).await?;
    assert!(
        matches!(&said[..], [only] if only.contains("Held until")),
        "{said:?}"
    );
    assert!(!scene.is_merged(&revert.pr).await?);
    let reaction = format!("/repos/{COMPILER}/comments/{id}/reactions");
    assert!(
        scene
            .github
            .transcript()
            .exchanges
            .iter()
            .any(|it| it.path == reaction && it.wrote)
    );

    scene
        .reviewer
        .comment_on_commit(COMPILER, &sha, "/landbot release")
        .await?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert.pr).await?);
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_poll_finds_commands_on_any_page_of_commit_comments_and_minds_who_edited_them()
-> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let (old, sha) = (
        scene.innocent(COMPILER).await?,
        scene.innocent(COMPILER).await?,
    );
    let talk = async |scene: &Scene, count| {
        for _ in 0..count {
            scene
                .author
                .comment_on_commit(COMPILER, &old, "A remark")
                .await?;
        }
        anyhow::Ok(())
    };
    // The first page is full, and stays in the cache with no link to a second.
    talk(&scene, 100).await?;
    scene.tick().await?;

    let (author, reviewer) = (&scene.author, &scene.reviewer);
    for (command, editor) in [("revert", author), ("hold", reviewer), ("hold 5h", author)] {
        let id = author
            .comment_on_commit(COMPILER, &sha, "/landbot status")
            .await?;
        scene.pass(5);
        let (path, body) = (
            format!("/repos/{COMPILER}/comments/{id}"),
            format!("/landbot {command}"),
        );
        editor
            .api(Method::PATCH, &path, json!({ "body": body }))
            .await?;
    }
    scene
        .stranger
        .comment_on_commit(COMPILER, &sha, "/landbot revert")
        .await?;
    talk(&scene, 100).await?;
    scene.tick().await?;
    scene.tick().await?;
    let said = replies(&scene, &sha).await?;
    let expected = [
        "was edited",
        "Someone else edited",
        "Held until",
        "needs write access",
    ];
    assert_eq!(said.len(), expected.len(), "{said:#?}");
    for (reply, words) in said.iter().zip(expected) {
        assert_has(reply, &[words]);
    }
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn discord_and_the_cli_take_commit_ids() -> Result<()> {
    let mut chat = Chat::around(Scene::new(OPEN, "").await?).await?;
    let mut shas = Vec::new();
    for _ in 0..4 {
        shas.push(chat.scene.innocent(COMPILER).await?);
    }
    chat.tick().await?;
    let short = |at: usize| &shas[at][..9];

    let options = [
        ("pr", &*format!("{}, {}", short(0), short(1))),
        ("arguments", "too chatty"),
    ];
    let reply = chat.slash(REVIEWER, "revert", &options).await?;
    assert_has(&reply.content, &["I will open a revert"]);
    let reply = chat.slash(REVIEWER, "hold", &[("pr", short(0))]).await?;
    assert_has(&reply.content, &["40 digits"]);
    let reply = chat.slash(REVIEWER, "hold", &[("pr", &shas[0])]).await?;
    assert_has(&reply.content, &["Held until"]);
    chat.assert_within_contract();

    let scene = &mut chat.scene;
    let named = format!("compiler@{}", short(2));
    let said = run(&mut scene.cli(&["revert", &named, short(3), "too", "chatty"]))
        .await
        .ok();
    assert_has(&said, &[&format!("/commit/{}#commitcomment-", shas[2])]);
    scene.tick().await?;
    let reverts = scene.opened(COMPILER, "Revert").await?;
    assert_eq!(reverts.len(), 2);
    for (revert, undone) in reverts.iter().zip(shas.chunks(2)) {
        assert_has(&revert.body, &[&undone[0], &undone[1], "too chatty"]);
    }
    for (arguments, words) in [
        (
            &["revert", "compiler@0123abcd"][..],
            "has no commit 0123abcd",
        ),
        (&["revert", "compiler#1", short(0)], "not both"),
    ] {
        run(&mut scene.cli(arguments)).await.fails(2, &[words]);
    }
    assert_within_contract(&scene.github);
    Ok(())
}
