//! Each incident's message in the channel.

use std::time::Duration;

use anyhow::Result;
use landbot_sandbox::{discord::Fault, story::wait_for};

use super::{AUTHOR, Chat, REVIEWER, STRANGER, UNKNOWN};
use crate::support::{
    breakage::{RIGHT, with_volume},
    failing_tests::{CRASH, GTEST_FILE, OPEN_FOR_TESTS, gtest_log},
    scene::{COMPILER, OPEN, SOURCE, Scene, TESTS, assert_has},
};

/// The build is red and the revert is open, but Discord has not heard.
async fn red() -> Result<Chat> {
    Chat::around(Scene::red(OPEN).await?.0).await
}

#[tokio::test(flavor = "multi_thread")]
async fn one_message_goes_from_red_to_reverted_to_reapplied() -> Result<()> {
    let mut chat = red().await?;
    chat.restart(|config| config.web.public_url = "http://127.0.0.1:1/bot/".parse().ok())
        .await?;
    chat.post().await?;
    let (red, site) = (chat.message(), chat.scene.github.url().to_owned());
    let revert = chat.scene.only(COMPILER, "Revert").await?.pr;
    let page = format!(
        "(<http://127.0.0.1:1/bot/incidents/{}>)",
        chat.scene.incidents().await?[0].id
    );
    let link = format!(
        "is open as [{revert}](<{site}/{COMPILER}/pull/{}>)",
        revert.number
    );
    assert_has(
        &red.content,
        &[
            "🔴 **Red:** compile error on [logged](<",
            "**Culprit:** [acme/compiler@",
            "`Add volume (#1)` by `",
            "dpeth",
            &link,
            &page,
        ],
    );
    assert_eq!(red.labels(), ["Hold the revert", "Land revert #2"]);

    let requests = chat.discord.exchanges().len();
    chat.scene.pass(600);
    chat.tick().await?;
    assert_eq!(chat.discord.exchanges().len(), requests);

    assert_has(
        &chat.press(UNKNOWN, &red, "Hold").await?.content,
        &["only read"],
    );
    assert_has(
        &chat.press(STRANGER, &red, "Land").await?.content,
        &["write access"],
    );
    assert_eq!(chat.message().edits, 0);
    assert_has(
        &chat.press(AUTHOR, &red, "Hold").await?.content,
        &["from `author`", "Held until"],
    );
    assert_has(&chat.message().content, &["it is held by author"]);
    assert_eq!(chat.message().labels(), [""; 0]);
    chat.slash(AUTHOR, "release", &[("pr", "1")]).await?;
    assert_eq!(chat.message().content, red.content);

    chat.press(REVIEWER, &chat.message(), "Land").await?;
    assert!(chat.scene.is_merged(&revert).await?);
    assert!(chat.scene.build("logged").await?);
    // The reapply comes when the incident is long over.
    chat.scene.pass(3 * 86_400);
    chat.tick().await?;
    assert_has(
        &chat.message().content,
        &["🟡 **Reverted:**", "Its reapply"],
    );

    let draft = chat.scene.only(COMPILER, "Reapply").await?;
    chat.scene
        .mend(&draft, &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    assert!(chat.scene.build("logged").await?);
    chat.post().await?;
    let last = chat.message();
    assert_has(&last.content, &["🟢 **Reapplied:**"]);
    assert_eq!(
        (last.id, last.buttons.len(), last.unfurls()),
        (red.id, 0, false)
    );
    chat.assert_within_contract();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_land_button_lands_only_the_head_that_was_shown() -> Result<()> {
    let mut chat = red().await?;
    chat.post().await?;
    let (seen, revert) = (chat.message(), chat.scene.only(COMPILER, "Revert").await?);
    let more = [("docs/more", "text\n")];
    chat.scene
        .author
        .commit(COMPILER, &revert.head_branch, "More", &more)
        .await?;
    chat.scene.reviewer.approve(&revert.pr).await?;
    let reply = chat.press(REVIEWER, &seen, "Land").await?;
    assert_has(&reply.content, &["has changed since that message"]);
    assert!(!chat.scene.is_merged(&revert.pr).await?);
    assert!(
        !chat
            .message()
            .labels()
            .iter()
            .any(|it| it.starts_with("Land"))
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_answer_and_a_crash_do_not_double_the_message() -> Result<()> {
    let mut chat = red().await?;
    // It lies on the second page of what is searched, behind a forgery.
    let footer = format!("x\n-# Incident {}", chat.scene.incidents().await?[0].id);
    (0..120).for_each(|_| chat.discord.say(UNKNOWN, &footer));
    chat.discord.fail([Fault::Down]);
    chat.post().await?;
    assert!(chat.discord.messages().is_empty());

    // Two pages are read, and then the answer to the second attempt is lost.
    chat.scene.pass(2);
    chat.discord
        .fail([Fault::None, Fault::None, Fault::LostAnswer]);
    chat.post().await?;
    let first = chat.message();

    // By now Discord has forgotten the nonce, and the message is out of date.
    chat.scene.pass(1800);
    let revert = chat.scene.only(COMPILER, "Revert").await?.pr;
    chat.scene.say(&revert, "land").await?;
    chat.restart(|_| {}).await?;
    chat.post().await?;
    assert_eq!(chat.message().id, first.id);
    assert_has(&chat.message().content, &["**Reverted:**"]);
    chat.assert_within_contract();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bot_that_may_not_read_the_history_is_saved_by_the_nonce() -> Result<()> {
    let mut chat = red().await?;
    chat.discord.hide_history();
    chat.discord.fail([Fault::LostAnswer]);
    chat.post().await?;
    chat.scene.pass(2);
    chat.post().await?;
    let posts = chat
        .discord
        .exchanges()
        .into_iter()
        .filter(|it| it.method == "POST" && it.path.ends_with("/messages"));
    assert_eq!((posts.count(), chat.discord.messages().len()), (2, 1));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rate_limit_is_obeyed_and_a_deletion_is_final() -> Result<()> {
    let mut chat = red().await?;
    chat.discord
        .fail([Fault::RateLimit(Duration::from_millis(30_500))]);
    chat.post().await?;
    let requests = chat.discord.exchanges().len();
    chat.scene.pass(30);
    chat.post().await?;
    assert_eq!(chat.discord.exchanges().len(), requests);
    chat.scene.pass(1);
    chat.post().await?;

    chat.discord.delete(&chat.message());
    for command in ["hold", "release"] {
        chat.slash(REVIEWER, command, &[("pr", "1")]).await?;
        assert!(chat.discord.messages().is_empty());
    }
    let refused = chat
        .discord
        .exchanges()
        .into_iter()
        .filter(|it| it.status == 404);
    assert_eq!(refused.count(), 1);
    chat.assert_within_contract();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stalled_discord_delays_no_command_and_no_merge() -> Result<()> {
    let mut chat = red().await?;
    let revert = chat.scene.only(COMPILER, "Revert").await?.pr;
    chat.discord.stall(true);
    let shared = chat.shared.clone();
    chat.server.spawn(async move {
        landbot::chat::keep_posting(shared.clone(), shared.store.clone()).await;
        Ok(())
    });
    let land = chat
        .discord
        .slash(REVIEWER, "land", &[("pr", &revert.to_string())])?;
    assert_eq!(chat.discord.deliver(&land).await?, 200);
    chat.scene.tick().await?;
    assert!(chat.scene.is_merged(&revert).await?);
    assert!(chat.discord.reply(&land).is_none() && chat.discord.messages().is_empty());

    chat.discord.stall(false);
    wait_for("Discord to catch up", || async {
        // On a slow machine a request times out, and the lane rests.
        chat.scene.pass(1);
        let is_reverted = chat
            .discord
            .messages()
            .iter()
            .any(|it| it.content.contains("**Reverted:**"));
        Ok(chat.discord.reply(&land).filter(|_| is_reverted))
    })
    .await?;
    chat.message();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_broke_long_before_the_channel_was_set_up_is_not_posted() -> Result<()> {
    let mut chat = red().await?;
    chat.scene.pass(2 * 3600);
    assert!(!chat.scene.build("logged").await?);
    chat.post().await?;
    assert!(chat.discord.messages().is_empty());

    chat.scene
        .fail_with("logged-arm", "a.c:1:1: error: something new\n")?;
    chat.tick().await?;
    assert_has(&chat.message().content, &["something new"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_private_repository_is_shown_only_if_allowed() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.github.set_private(TESTS, true)?;
    scene.restart().await?;
    let secret = scene
        .approved(TESTS, "Secret plans", "", &[("unit/a", "text\n")])
        .await?;
    let body = format!("Depends-On: {secret}");
    let public = scene
        .approved(COMPILER, "Public", &body, &[("docs/a", "text\n")])
        .await?;
    scene.land_typo().await?;
    assert!(!scene.build("logged").await?);

    let mut chat = Chat::around(scene).await?;
    let (secret, public) = (secret.to_string(), public.to_string());
    let refused = chat.slash(REVIEWER, "plan", &[("pr", &secret)]).await?;
    assert_has(&refused.content, &["I take no commands for"]);
    let withheld = chat.slash(REVIEWER, "plan", &[("pr", &public)]).await?;
    assert_has(&withheld.content, &["names a private repository"]);
    assert!(!withheld.content.contains("Secret") && chat.discord.messages().is_empty());

    chat.restart(|config| config.web.show_private.extend(TESTS.parse()))
        .await?;
    assert_has(
        &chat
            .slash(REVIEWER, "plan", &[("pr", &public)])
            .await?
            .content,
        &["Secret plans"],
    );
    assert_has(&chat.message().content, &["**Red:**"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_is_withdrawn_when_its_repository_turns_private() -> Result<()> {
    let mut chat = red().await?;
    chat.post().await?;
    assert_has(&chat.message().content, &["dpeth"]);
    chat.scene.github.set_private(COMPILER, true)?;
    chat.scene.innocent(COMPILER).await?;
    chat.tick().await?;
    let message = chat.message();
    assert_has(&message.content, &["no longer shown"]);
    assert!(!message.content.contains("dpeth") && message.labels().is_empty());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn failing_tests_and_crashes_get_the_same_message_and_buttons() -> Result<()> {
    let mut chat = Chat::around(Scene::green(OPEN_FOR_TESTS).await?).await?;
    for (index, (file, log, words)) in [
        (
            GTEST_FILE,
            &*gtest_log(2),
            ["**Red:** 2 failing tests on", "Area.Case1"],
        ),
        ("lib/Type.cpp", CRASH, ["**Red:** crash on", "Width > 0"]),
    ]
    .into_iter()
    .enumerate()
    {
        chat.scene.break_with("Grow", file, log).await?;
        chat.post().await?;
        let red = chat.discord.messages().remove(index);
        assert_has(
            &red.content,
            &[words[0], words[1], "**Culprit:**", "by `author`"],
        );
        assert_eq!(red.labels().len(), 2);
        chat.scene.merge_revert_and_pass().await?;
        chat.post().await?;
        assert_has(&chat.discord.messages()[index].content, &["**Reverted:**"]);
    }
    chat.assert_within_contract();
    Ok(())
}
