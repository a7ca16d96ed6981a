//! The listeners, the metrics and the log of the real binary.

use std::process::Stdio;

use anyhow::{Context, Result};
use landbot_sandbox::story::wait_for;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use super::Site;
use crate::support::{
    http,
    process::run,
    scene::{COMPILER, OPEN, Scene, assert_has},
};

fn configure(scene: &Scene, web: &str) -> Result<()> {
    let config = std::fs::read_to_string(scene.config_file())?;
    let rest = config.split("[web]").next().unwrap_or_default();
    Ok(std::fs::write(
        scene.config_file(),
        format!("{rest}[web]\n{web}\n"),
    )?)
}

#[tokio::test(flavor = "multi_thread")]
async fn the_second_listener_takes_webhooks_alone_and_the_log_is_json() -> Result<()> {
    let scene = Scene::green(OPEN).await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    configure(&scene, "webhook_listen = \"127.0.0.1:0\"")?;
    let mut serve = scene.cli(&["serve"]);
    let mut service = serve
        .env("LANDBOT_LOG_FORMAT", "json")
        .stderr(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(service.stderr.take().context("no log")?).lines();
    let mut log: Vec<Value> = Vec::new();
    let mut logged = async |start: &str| loop {
        let has_it = |it: &&Value| {
            it["message"]
                .as_str()
                .is_some_and(|it| it.starts_with(start))
        };
        if let Some(line) = log.iter().find(has_it) {
            return anyhow::Ok(line.clone());
        }
        let line = wait_a_while(lines.next_line())
            .await??
            .context("the service ended")?;
        log.push(serde_json::from_str(&line).context(line)?);
    };
    let address = |line: Value| {
        line["message"]
            .as_str()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap()
            .to_owned()
    };
    let pages = address(logged("listening on").await?);
    let hooks = address(logged("taking webhooks on").await?);
    let culprit = logged("the culprit is").await?;
    assert!(
        culprit["incident"].is_string() && culprit["timestamp"].is_string(),
        "{culprit}"
    );

    for path in [
        "",
        "api/v1/status",
        "metrics",
        "healthz",
        "readyz",
        "style.css",
    ] {
        assert_eq!(
            http::get(format!("{hooks}/{path}")).await?.status(),
            404,
            "{path}"
        );
    }
    let unsigned = http::client().post(format!("{hooks}/webhooks/github"));
    assert_eq!(unsigned.body("{}").send().await?.status(), 401);
    scene
        .github
        .set_webhook_url(Some(&format!("{hooks}/webhooks/github")));
    scene.innocent(COMPILER).await?;
    let metrics = wait_for("a delivery and a turn to be counted", || async {
        let text = http::get(format!("{pages}/metrics")).await?.text().await?;
        let none = [
            r#"service="github",outcome="accepted"} 0"#,
            "timestamp_seconds 0",
        ];
        Ok(Some(text).filter(|text| none.iter().all(|it| !text.contains(it))))
    })
    .await?;
    assert_has(
        &metrics,
        &[
            r#"landbot_webhooks_total{service="github",outcome="unauthorized"} 1"#,
            "landbot_leader 1",
            "landbot_database_up 1",
            "landbot_github_quota_remaining ",
        ],
    );
    Ok(())
}

fn wait_a_while<T>(work: impl Future<Output = T>) -> tokio::time::Timeout<impl Future<Output = T>> {
    tokio::time::timeout(std::time::Duration::from_secs(120), work)
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_settings_and_bad_addresses_get_a_clear_answer() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let site = Site::of(&scene).await?;
    for (path, code) in [
        ("healthz", 200),
        ("readyz", 503),
        ("incidents?before=yesterday", 400),
        ("api/v1/incidents?before=ended.1.%00", 400),
        ("builders?page=-1", 400),
        ("api/v1/incidents?grade=good", 400),
        ("incidents?q=%00%25&grade=&page=", 200),
        ("queue?page=0", 200),
        ("incidents/%ff", 404),
        ("incidents/%00", 404),
        ("api/v1/incidents/20200101-1", 404),
        ("no/such/page", 404),
    ] {
        assert_eq!(site.code(path).await?, code, "{path}");
    }
    let home = http::get(site.at("")).await?;
    assert_has(
        home.headers()["content-security-policy"].to_str()?,
        &["default-src 'none'"],
    );
    assert_eq!(http::client().post(site.at("")).send().await?.status(), 405);

    configure(&scene, "public_url = \"https://me:secret@status.example/\"")?;
    run(&mut scene.cli(&["serve"]))
        .await
        .fails(2, &["[web]", "`public_url`", "no login"]);
    configure(
        &scene,
        &format!(
            "webhook_listen = \"{}\"",
            site.url.trim_start_matches("http://")
        ),
    )?;
    let ran = run(&mut scene.cli(&["serve"])).await;
    assert_eq!(ran.code, 1);
    assert_has(&ran.err, &["cannot listen on", "`webhook_listen`"]);
    Ok(())
}
