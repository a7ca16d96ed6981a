//! The endpoint, the replies, and setting Discord up.

use anyhow::Result;
use landbot::{chat, config::Config};
use landbot_sandbox::discord::{APPLICATION, CHANNEL, Discord, Fault};

use super::{Chat, REVIEWER, UNKNOWN, USERS};
use crate::support::{
    process::{Service, run},
    scene::{COMPILER, Scene, TESTS, assert_has},
};

async fn quiet() -> Result<Chat> {
    Chat::around(Scene::new("", "").await?).await
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_fresh_signature_of_the_whole_body_is_taken() -> Result<()> {
    let chat = quiet().await?;
    let good = chat.discord.slash(UNKNOWN, "pause", &[])?;
    let mut bad = vec![good.clone(); 5];
    bad[0].body = good
        .body
        .replace(&format!("\"{UNKNOWN}\""), &format!("\"{REVIEWER}\""));
    bad[1].timestamp = (chat.scene.github.now().timestamp() + 1).to_string();
    bad[2].signature = "00".repeat(64);
    bad[3].signature = "not hex".to_owned();
    bad[4].signature.clear();
    for interaction in &bad {
        assert_eq!(
            chat.discord.deliver(interaction).await?,
            401,
            "{interaction:?}"
        );
    }
    let mut large = good.clone();
    large.body = " ".repeat((256 << 10) + 1);
    assert_eq!(chat.discord.deliver(&large).await?, 413);
    chat.scene.pass(301);
    assert_eq!(chat.discord.deliver(&good).await?, 401);
    assert_eq!(chat.scene.store.pending_commands().await?, []);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_is_stored_before_it_is_deferred_and_its_reply_outlives_faults() -> Result<()> {
    let mut chat = quiet().await?;
    let pause = chat.discord.slash(REVIEWER, "pause", &[])?;
    assert_eq!(chat.discord.deliver(&pause).await?, 200);
    assert_eq!(chat.scene.store.pending_commands().await?.len(), 1);
    chat.post().await?;
    assert!(chat.discord.reply(&pause).is_none());

    chat.restart(|_| {}).await?;
    chat.discord.fail([Fault::Down, Fault::LostAnswer]);
    for _ in 0..4 {
        chat.tick().await?;
    }
    // The lost edit and the one after it, and none for a repeat.
    let reply = chat.send(&pause).await?;
    chat.tick().await?;
    assert_has(&reply.content, &["Paused"]);
    assert_eq!(chat.discord.reply(&pause).map(|it| it.edits), Some(2));

    // Too late for its reply, a command is still applied.
    let resume = chat.discord.slash(REVIEWER, "resume", &[])?;
    chat.discord.deliver(&resume).await?;
    chat.scene.pass(16 * 60);
    chat.tick().await?;
    let state = chat.scene.store.state(Default::default()).await?;
    assert!(state.pause_of(&COMPILER.parse()?).is_none());
    assert!(chat.discord.exchanges().iter().all(|it| it.status != 401));
    chat.assert_within_contract();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn options_are_read_as_people_type_them() -> Result<()> {
    let mut chat = quiet().await?;
    let pr = chat
        .scene
        .approved(TESTS, "A change", "", &[("unit/a", "text\n")])
        .await?;
    let (url, long) = (chat.scene.view(&pr).await?.url + "/files", "x".repeat(501));
    for (name, options, words) in [
        ("plan", &[("pr", " Tests#500 ")][..], "`A change`"),
        ("plan", &[("pr", &url)], "`A change`"),
        (
            "why",
            &[("pr", "#500"), ("repo", "ACME/tests")],
            "`A change`",
        ),
        ("why", &[], "no broken build of acme/compiler"),
        ("plan", &[("pr", "500")], "is not a pull request"),
        ("plan", &[("pr", "main")], "`main` is not a pull request"),
        (
            "status",
            &[("repo", "test")],
            "I work on acme/compiler and acme/tests",
        ),
        (
            "land",
            &[("pr", "tests#500"), ("arguments", "when green")],
            "I did not expect `when`",
        ),
        (
            "hold",
            &[("pr", "tests#500"), ("arguments", &long)],
            "at most 500 characters",
        ),
        (
            "hold",
            &[("pr", "tests#500"), ("arguments", "1h\n/landbot land")],
            "Held until",
        ),
    ] {
        assert_has(
            &chat.slash(REVIEWER, name, options).await?.content,
            &[words],
        );
    }
    assert!(!chat.scene.is_merged(&pr).await?);

    chat.restart(|config| config.default_repo = None).await?;
    assert_has(
        &chat.slash(REVIEWER, "pause", &[]).await?.content,
        &["Name the repository"],
    );
    // All of it fits in one message, and Discord has no tables.
    let help = chat.slash(REVIEWER, "help", &[]).await?.content;
    let rows = help.lines().filter(|line| line.starts_with("- `/landbot "));
    assert_eq!(
        rows.count(),
        landbot_core::command::COMMANDS.len(),
        "{help}"
    );
    assert!(!help.contains('|') && !help.contains("the rest"), "{help}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn strangers_are_limited_before_anything_is_stored() -> Result<()> {
    let chat = quiet().await?;
    let is_taken = async |by: u64| {
        let interaction = chat.discord.slash(by, "help", &[])?;
        chat.discord.deliver(&interaction).await?;
        let refusal = chat.discord.reply(&interaction);
        refusal
            .iter()
            .for_each(|it| assert_has(&it.content, &["too many commands"]));
        anyhow::Ok(refusal.is_none())
    };
    for by in UNKNOWN..UNKNOWN + 6 {
        for number in 0..11 {
            assert_eq!(is_taken(by).await?, number < 10);
        }
    }
    assert!(!is_taken(UNKNOWN + 6).await? && is_taken(REVIEWER).await?);
    assert_eq!(chat.scene.store.pending_commands().await?.len(), 61);
    chat.scene.pass(15 * 60 + 1);
    assert!(is_taken(UNKNOWN).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_slip_in_the_set_up_says_how_to_mend_it() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let register = async || run(&mut scene.cli(&["discord", "register"])).await;
    register().await.fails(2, &["no [discord]"]);

    let (discord, file) = (Discord::start(&scene.github).await?, scene.config_file());
    discord.configure(&file, &USERS)?;
    let good = std::fs::read_to_string(&file)?;
    let key = good
        .split("public_key = \"")
        .nth(1)
        .map_or("", |it| &it[..64]);
    let other_key = hex::encode(ed25519_dalek::SigningKey::from_bytes(&[7; 32]).verifying_key());
    for (right, wrong, code, words) in [
        ("\"discord-token\"", "\"secret\"", 1, "reset the token"),
        ("\"discord-token\"", "\"missing\"", 2, "cannot read"),
        (APPLICATION, "7", 1, "set `application_id = \"11"),
        (key, &other_key, 1, key),
        (key, "abc", 2, "64 hex digits"),
        (CHANNEL, "7", 1, "add the bot to its server"),
        (CHANNEL, "#builds", 2, "not a Discord id"),
        ("101 = ", "octocat = ", 2, "not a Discord id"),
        ("/api/v10", "/api/v10?a=b", 2, "`api_url`"),
    ] {
        std::fs::write(&file, good.replace(right, wrong))?;
        let ran = register().await;
        ran.fails(code, &[words]);
        assert!(!ran.err.contains(discord.token()));
    }
    std::fs::write(&file, &good)?;
    let config = Config::load(Some(&file))?;
    let check = async || {
        chat::check(&config)
            .await
            .unwrap_or_else(|error| error.to_string())
    };
    assert_has(&check().await, &["run `landbot discord register`"]);
    assert_has(&register().await.ok(), &["18 commands", "#builds"]);
    assert_has(&check().await, &["Interactions Endpoint URL"]);

    // A dry run leaves Discord alone.
    let service = Service::spawn(&file, &["--dry-run"]).await?;
    let refused = discord
        .set_endpoint(&format!("{}/webhooks/discord", service.url))
        .await;
    assert_has(&format!("{refused:?}"), &["404"]);
    service.kill().await?;

    std::fs::remove_file(file.with_file_name("discord-token"))?;
    run(&mut scene.cli(&["serve"]))
        .await
        .fails(2, &["discord-token"]);
    assert_eq!(landbot_contract::check_discord(&discord.exchanges()), []);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_contract_catches_what_discord_would_refuse_or_ignore() -> Result<()> {
    let mut chat = quiet().await?;
    assert_has(
        &chat::check(&chat.shared.config).await?,
        &["#builds", "4 users"],
    );
    chat.slash(REVIEWER, "status", &[]).await?;
    chat.assert_within_contract();
    let edit = chat.discord.exchanges().pop().expect("the reply");
    let changes: [fn(&mut landbot_sandbox::Exchange); 4] = [
        |it| it.request.as_mut().unwrap()["allowed_mentions"]["parses"] = 1.into(),
        |it| it.request.as_mut().unwrap()["content"] = "x".repeat(2001).into(),
        |it| it.reply.as_mut().unwrap()["id"] = 7.into(),
        |it| it.method = "PUT".to_owned(),
    ];
    for change in changes {
        let mut broken = edit.clone();
        change(&mut broken);
        assert_ne!(landbot_contract::check_discord(&[broken]), []);
    }
    Ok(())
}
