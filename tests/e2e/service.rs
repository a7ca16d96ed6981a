//! The service as a process: its routes, its webhooks and its start.

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, WebhookFault, story::wait_for};
use serde_json::json;

use crate::support::{
    process::{Service, deliver, landbot, run},
    scene::{COMPILER, Scene, assert_has},
};

/// A scene whose service polls once, so that it hears of the rest only by webhook.
pub async fn without_polls(policy: &str) -> Result<(Scene, Service)> {
    let scene = Scene::new(policy, "").await?;
    let config = std::fs::read_to_string(scene.config_file())?;
    std::fs::write(scene.config_file(), config.replace("200ms", "1h"))?;
    let service = Service::spawn(&scene.config_file(), &[])
        .await?
        .ready()
        .await?;
    scene.pass(3600);
    Ok((scene, service))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bad_signature_gets_401_and_changes_nothing() -> Result<()> {
    let (scene, service) = without_polls("").await?;
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    scene.pass(1);
    let deliver = async |id: u64, text: &str, secret: Option<&str>| {
        let now = scene.github.now();
        let comment = json!({ "id": id, "body": text, "user": { "login": "reviewer" }, "created_at": now, "updated_at": now, "issue_url": "/issues/1" });
        let body = json!({ "action": "created", "comment": comment, "repository": { "full_name": COMPILER } });
        deliver(&service.webhook_url(), id, &body, secret).await
    };
    assert_eq!(deliver(1, "/landbot land", Some("a guess")).await?, 401);
    assert_eq!(deliver(2, "/landbot land", None).await?, 401);
    // Commands are applied in order, so once this is answered the others would have been.
    assert_eq!(
        deliver(3, "/landbot cancel", Some(&scene.github.webhook_secret())).await?,
        202
    );
    let said = wait_for("an answer", || async {
        Ok(scene.said_on(&pr).await?.pop())
    })
    .await?;
    assert_has(&said, &["not queued"]);
    assert!(!scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn webhooks_alone_land_a_change_once_however_they_arrive() -> Result<()> {
    let (scene, service) = without_polls("").await?;
    scene.github.set_webhook_url(Some(&service.webhook_url()));
    for fault in [WebhookFault::Repeat, WebhookFault::Reorder] {
        scene.github.set_webhook_fault(fault);
        let pr = scene
            .propose_as(
                &scene.author,
                COMPILER,
                "A change",
                "",
                &[(&format!("docs/{fault:?}"), "text\n")],
            )
            .await?;
        scene.reviewer.command(&pr, "/landbot land").await?;
        let says = async |text: &str| {
            Ok(scene
                .status_on(&pr)
                .await
                .ok()
                .filter(|status| status.contains(text)))
        };
        wait_for("the wait for an approval", || says("needs an approval")).await?;
        scene
            .reviewer
            .post(
                &pr.path("pulls", "/reviews"),
                json!({ "event": "APPROVE", "body": "/landbot cancel" }),
            )
            .await?;
        wait_for("the landing", || says("**Landed.**")).await?;
        let said = wait_for("the answer to the review", || async {
            Ok(Some(scene.said_on(&pr).await?).filter(|said| said.len() > 2))
        })
        .await?;
        assert_eq!(
            (
                said.len(),
                said.iter()
                    .filter(|it| it.contains("not from reviews"))
                    .count()
            ),
            (3, 1)
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_only_logs_its_writes() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let service = Service::spawn(&scene.config_file(), &["--dry-run"])
        .await?
        .ready()
        .await?;
    scene.pass(3600);
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    scene.reviewer.command(&pr, "/landbot land").await?;
    service.logs("would merge acme/compiler#1").await?;
    service.logs("would comment on acme/compiler#1").await?;
    assert!(
        !scene
            .github
            .transcript()
            .by(BOT_LOGIN)
            .exchanges
            .iter()
            .any(|it| it.wrote && it.path.starts_with("/repos"))
    );
    run(&mut scene.cli(&["serve"]))
        .await
        .fails(1, &["another landbot is using"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_without_the_app_stops_no_other() -> Result<()> {
    let scene = Scene::new("", "").await?;
    std::fs::write(scene.dir().join("policies/gone.toml"), "repo = 'acme/gone'")?;
    let only = [("data_dir", "repos = ['acme/gone']\ndata_dir")];
    let mut alone = scene.cli(&["serve"]);
    alone.env("LANDBOT_CONFIG", scene.instance("alone", "", &only)?);
    run(&mut alone)
        .await
        .fails(1, &["not installed on acme/gone"]);

    let service = scene.serve("service", "", &[]).await?;
    scene.lands_in(COMPILER).await?;
    service
        .logs("mirror of acme/gone: the App is not installed")
        .await
}

#[tokio::test]
async fn an_address_of_github_may_hold_no_login() -> Result<()> {
    let dir = tempfile::tempdir()?;
    for key in ["api_url", "git_url"] {
        let config = format!("[github]\n{key} = 'http://me:hunter2@127.0.0.1:1'");
        std::fs::write(dir.path().join("landbot.toml"), config)?;
        let ran =
            run(landbot(dir.path()).args(["policy", "check", "--config", "landbot.toml"])).await;
        ran.fails(2, &["[github]", key, "no login"]);
        assert!(!ran.err.contains("hunter2"));
    }
    Ok(())
}
