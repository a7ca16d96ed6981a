//! The walk-through in docs/getting-started.md, typed into shells as it is written there.

use anyhow::{Context, Result};
use landbot_sandbox::story::wait_for;
use regex::Regex;
use serde_json::json;

use super::{Init, checkout};
use crate::support::{
    http,
    process::{run, shell},
    scene::assert_has,
    trial::Trial,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_new_user_gets_from_nothing_to_a_revert_that_mends_the_build() -> Result<()> {
    let page = std::fs::read_to_string(checkout().join("docs/getting-started.md"))?;
    let blocks = page
        .split("```sh\n")
        .skip(1)
        .filter_map(|rest| rest.split("```").next());
    let blocks: Vec<&str> = blocks.map(str::trim).collect();
    let [
        sandbox,
        init,
        doctor,
        mode,
        serve,
        breakage,
        land,
        broken_test,
        ..,
    ] = blocks[..]
    else {
        panic!("the page has too few steps: {blocks:#?}")
    };
    // No sandbox runs in this process to choose one.
    #[expect(deprecated, reason = "it is the one that landbot is built with")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let trial = Trial::start(sandbox).await?;

    // The one change: port 8080 may be taken. No other test uses this address, so the port stays free.
    let address = std::net::TcpListener::bind("127.0.0.2:0")?.local_addr()?;
    let (source, init) = init.split_once('\n').context("no `. trial/env`")?;
    let typed = |text: &str| {
        shell(
            trial.dir(),
            &format!("{source}\nLANDBOT_URL=http://{address}\n{text}"),
        )
    };
    let init = Init::start(&mut typed(&format!("exec {init} --listen {address}"))?).await?;
    let browse = format!("landbot sandbox --browse '{}'", init.page.url);
    run(&mut typed(&browse)?).await.ok();
    init.end().await?.ok();

    let findings = run(&mut typed(doctor)?).await.ok();
    assert!(!findings.contains("To mend"), "{findings}");
    run(&mut typed(mode)?).await.ok();
    let _service = typed(&format!("exec {serve}"))?.spawn()?;
    wait_for("the service to be ready", || async {
        let reply = http::get(format!("http://{address}/readyz")).await;
        Ok(reply.ok().filter(|reply| reply.status().is_success()))
    })
    .await?;

    run(&mut typed(breakage)?).await.ok();
    let told = trial.tells("landbot  proposes Revert \"").await?;
    assert_has(&told, &["main is RED at \"Build\""]);
    let link = told.split_whitespace().find(|word| word.contains("/pull/"));
    let revert = http::get(link.context("no link")?).await?.text().await?;
    assert_has(
        &revert,
        &[
            "src/widget.cpp",
            "error",
            "include/widget.h",
            "This reverts commit",
        ],
    );

    let metrics = async |name: &str| {
        wait_for(&format!("the metric {name}"), || async {
            let text = http::get(format!("http://{address}/metrics"))
                .await?
                .text()
                .await?;
            Ok(Some(text).filter(|text| text.contains(&format!("\n{name}"))))
        })
        .await
    };
    let mut scraped = metrics("landbot_revert_opened").await?;

    run(&mut typed(land)?).await.ok();
    trial.tells("main is green").await?;

    run(&mut typed(&format!("cd trial/widget\n{broken_test}"))?)
        .await
        .ok();
    trial.tells("again, and it is RED at \"Test\"").await?;
    wait_for("the culprit of the test", || async {
        let status = http::get(format!("http://{address}/api/v1/status")).await?;
        let mut status: serde_json::Value = status.json().await?;
        let newest = status["incidents"][0].take();
        let is_named =
            newest["verdict"] == "culprit" && newest["suspects"][0]["title"] == "Simplify the area";
        Ok(is_named.then_some(()))
    })
    .await?;

    // The service has now been in each state that an alert is about, but for a pause.
    let reach = run(&mut typed("echo $GITHUB_API_URL $GITHUB_TOKEN")?)
        .await
        .ok();
    let (api, token) = reach.trim().split_once(' ').context("no token")?;
    let comment = http::client().post(format!("{api}/repos/acme/widget/issues/1/comments"));
    let comment = comment.header("user-agent", "test").bearer_auth(token);
    comment
        .json(&json!({ "body": "/landbot pause" }))
        .send()
        .await?
        .error_for_status()?;
    scraped += &metrics("landbot_paused").await?;
    let alerts = std::fs::read_to_string(checkout().join("deploy/alerts.yml"))?;
    for name in Regex::new(r"landbot_\w+")?.find_iter(&alerts) {
        assert_has(&scraped, &[&format!("\n{}", name.as_str())]);
    }
    Ok(())
}
