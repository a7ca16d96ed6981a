//! `landbot init`.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result};
use landbot::config::{Config, policies};
use landbot_core::policy::Mode;
use landbot_sandbox::Visit;
use serde_json::Value;

use super::{REPO, Site, checkout, contents};
use crate::support::{assert_within_contract, process::run, scene::assert_has};

async fn refusal(visit: &Visit) -> String {
    format!("{:#}", visit.load().await.expect_err("a refusal"))
}

#[tokio::test(flavor = "multi_thread")]
async fn it_makes_the_app_of_the_manifest_and_keeps_its_secrets_private() -> Result<()> {
    let site = Site::new().await?;
    let url = "http://127.0.0.1:9/bot/";
    let init = site
        .start_init(&["Acme/Widget", REPO, "--url", url])
        .await?;
    let to_github = init.page.load().await?.context("no form")?;
    assert_eq!(
        to_github.url.path(),
        "/organizations/acme/settings/apps/new"
    );
    let sent: Value = serde_json::from_str(&to_github.form.as_ref().context("no form")?[0].1)?;
    let shipped = std::fs::read(checkout().join("deploy/app-manifest.json"))?;
    let shipped: Value = serde_json::from_slice(&shipped)?;
    for key in ["default_permissions", "default_events", "public"] {
        assert_eq!(sent[key], shipped[key]);
    }
    assert_eq!(
        sent["hook_attributes"]["url"],
        format!("{url}webhooks/github")
    );
    to_github.click_through().await?;

    let ran = init.end().await?;
    for (file, secret) in [
        ("app.pem", site.github.app_key()?),
        ("webhook-secret", site.github.webhook_secret()),
    ] {
        assert_eq!(site.read(file)?.trim(), secret.trim());
        assert_eq!(
            site.home.join(file).metadata()?.permissions().mode() & 0o777,
            0o600
        );
        let tail = &secret[secret.len() / 2..][..15];
        assert!(!format!("{ran:?}{}", site.read("landbot.toml")?).contains(tail));
    }
    assert_has(
        &ran.ok(),
        &[
            "/installations/new",
            "landbot doctor --config 'landbot.toml'",
        ],
    );
    let config = Config::load(Some(&site.home.join("landbot.toml")))?;
    assert_eq!(config.github.app_id, Some(site.github.app_id()));
    let modes = policies::load(&config)?
        .into_values()
        .map(|it| (it.repo, it.revert.mode));
    assert_eq!(modes.collect::<Vec<_>>(), [(REPO.parse()?, Mode::Observe)]);
    assert_within_contract(&site.github);

    let before = contents(&site.home)?;
    run(&mut site.cli(&["init", REPO]))
        .await
        .fails(2, &["landbot.toml exists", "overwrites nothing"]);
    run(&mut site.cli(&["init", REPO, "--config", "other.toml"]))
        .await
        .fails(2, &["app.pem exists"]);
    assert_eq!(contents(&site.home)?, before);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_person_may_own_the_app_and_go_without_webhooks() -> Result<()> {
    let site = Site::new().await?;
    site.github.create_repo("admin/gadget")?;
    let config = "a \"dir\"/bot.toml";
    let init = site
        .start_init(&[
            "admin/gadget",
            "--config",
            config,
            "--data-dir",
            "it's\\here",
        ])
        .await?;
    let to_github = init.page.load().await?.context("no form")?;
    assert_eq!(to_github.url.path(), "/settings/apps/new");
    to_github.click_through().await?;
    assert!(!init.end().await?.ok().contains("Transfer"));
    let loaded = Config::load(Some(&site.home.join(config)))?;
    assert!(loaded.data_dir.ends_with("a \"dir\"/it's\\here"));
    let said = run(&mut site.cli(&["doctor", "--config", config]))
        .await
        .out;
    assert_has(
        &said,
        &["admin/gadget: the App is installed", "the App sends none"],
    );
    assert_within_contract(&site.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_compiled_in_policy_is_the_starter_for_its_repository() -> Result<()> {
    let site = Site::new().await?;
    let shipped = policies::compiled_in();
    let repos: Vec<&str> = shipped.keys().map(|repo| repo.as_str()).collect();
    site.github.create_repo(repos[0])?;
    site.init(&repos).await?;
    assert_eq!(policies::read(&[site.home.join("policies")])?, shipped);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_browser_that_it_sent_out_is_let_back_in() -> Result<()> {
    let site = Site::new().await?;
    let init = site.start_init(&[REPO]).await?;
    let back = init.make_app().await?;
    let (_, code) = (back.url.query_pairs().find(|(name, _)| name == "code")).context("no code")?;
    for query in [
        "",
        &format!("code={code}"),
        &format!("code={code}&state=another"),
    ] {
        let mut visit = back.clone();
        visit.url.set_query(Some(query));
        assert_has(
            &refusal(&visit).await,
            &["403", "not of the running set-up"],
        );
    }
    assert!(!site.home.join("app.pem").exists());

    let mut stale = init.page.clone();
    stale.url.query_pairs_mut().append_pair("code", "spent");
    assert_has(
        &refusal(&stale).await,
        &["used up", "/organizations/acme/settings/apps"],
    );
    back.click_through().await?;
    init.end().await?.ok();
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_lost_to_a_failure_after_github_made_the_app() -> Result<()> {
    let site = Site::new().await?;
    let init = site.start_init(&[REPO, "--url", site.github.url()]).await?;
    let back = init.make_app().await?;

    site.github.set_rate_limit(0);
    assert_has(
        &refusal(&back).await,
        &["GitHub answered 403", "load this page again"],
    );
    site.github.set_rate_limit(5000);

    // GitHub gives the key only once, and now there is no room for it.
    std::fs::write(site.home.join("app.pem"), "someone's")?;
    assert_has(&refusal(&back).await, &["GitHub made the App", "app.pem"]);
    assert_eq!(site.read("app.pem")?, "someone's");
    assert_eq!(
        site.read("webhook-secret")?.trim(),
        site.github.webhook_secret()
    );

    std::fs::remove_file(site.home.join("app.pem"))?;
    back.click_through().await?;
    init.end().await?.ok();
    assert_eq!(site.read("app.pem")?, site.github.app_key()?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_work_is_refused_before_github_makes_anything() -> Result<()> {
    let site = Site::new().await?;
    std::fs::write(site.home.join("file"), "")?;
    for (arguments, words) in [
        (&[REPO, "other/gadget"][..], "does not belong to acme"),
        (&["nobody/gadget"], "no user or organisation nobody"),
        (
            &[REPO, "--config", "file/landbot.toml"],
            "cannot write file/",
        ),
    ] {
        run(site.cli(&["init"]).args(arguments))
            .await
            .fails(2, &[words]);
    }
    let ran = run(&mut site.cli(&["init", REPO, "--url", "landbot.example.org"])).await;
    assert_eq!(ran.code, 2);
    assert_has(&ran.err, &["write an address such as"]);
    assert_eq!(contents(&site.home)?.len(), 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_warns_of_a_mistyped_repository_before_github_makes_anything() -> Result<()> {
    let site = Site::new().await?;
    let init = site.start_init(&[REPO, "acme/wigdet"]).await?;
    assert_has(
        &init.said,
        &["warning: GitHub shows no public repository acme/wigdet"],
    );
    assert!(!init.said.contains(REPO), "{}", init.said);
    Ok(())
}
