//! What a reader is told, and how the page behaves under their hands.

use anyhow::Result;
use fantoccini::{Locator, key::Key};
use landbot_sandbox::story::wait_for;
use serde_json::json;

use super::{
    PAGES, Site,
    browser::{Browser, PHONE},
};
use crate::support::{
    breakage::{TYPO, with_volume},
    process::run,
    scene::{COMPILER, OPEN, SOURCE, Scene, assert_has},
};

#[tokio::test(flavor = "multi_thread")]
async fn only_fresh_green_builds_make_the_branch_green() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let site = Site::of(&scene).await?;
    assert_has(&site.get("").await?, &["is <em>unknown</em>", "no builder"]);

    let old = scene.tip(COMPILER);
    assert!(scene.build("logged").await?);
    scene.innocent(COMPILER).await?;
    scene.tick().await?;
    assert_has(
        &site.get("").await?,
        &["is <em>green</em>", "the last commit"],
    );

    scene.pass(600);
    assert_has(
        &site.get("").await?,
        &["is <em>unknown</em>", "may be out of date"],
    );
    assert_has(
        &site.get("metrics").await?,
        &[r#"landbot_branch_state{repo="acme/compiler",state="green"} 0"#],
    );
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    assert_has(&status, &["unknown", "has not read the builders lately"]);
    assert!(!status.contains("no build is broken"), "{status}");

    scene.land_typo().await?;
    assert!(!scene.build("logged").await?);
    let red = site.branch().await?;
    assert_eq!(
        (&red["state"], &red["incidents"]),
        (&json!("red"), &json!([site.incident().await?]))
    );

    // Neither a second red build nor a late green one of an older commit changes since when.
    scene.innocent(COMPILER).await?;
    assert!(!scene.build("logged").await?);
    assert!(scene.build_of("logged", &old).await?);
    scene.tick().await?;
    assert_eq!(site.branch().await?["since"], red["since"]);
    let since: landbot_core::Time = serde_json::from_value(red["since"].clone())?;
    assert_has(
        &site.get("metrics").await?,
        &[
            &format!(
                r#"landbot_red_since_timestamp_seconds{{repo="acme/compiler"}} {}"#,
                since.timestamp()
            ),
            r#"landbot_revert_opened_timestamp_seconds{repo="acme/compiler"} "#,
            r#"landbot_open_incidents{repo="acme/compiler"} 1"#,
            "landbot_pending_commands 0",
        ],
    );
    let grid = site.api("builders").await?["grids"][0].take();
    let builds = grid["builders"][0]["builds"].as_array().unwrap();
    let colours: Vec<_> = builds.iter().map(|it| it["colour"].as_str()).collect();
    assert_eq!(colours, [Some("red"), Some("red"), None, Some("green")]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn pauses_mutes_and_holds_are_on_the_page_and_in_the_terminal() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    for command in ["hold 2h looking", "mute logged 1d", "pause"] {
        scene.say(&culprit.pr, command).await?;
    }
    let site = Site::of(&scene).await?;
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    for text in [site.get("").await?, status] {
        assert_has(
            &text,
            &[
                "reviewer has paused",
                "muted by reviewer",
                "held by reviewer",
                "looking",
            ],
        );
    }
    let pr = (scene.approved(COMPILER, "Another", "", &[("docs/a", "text\n")])).await?;
    let plan = run(&mut scene.cli(&["plan", &pr.to_string(), "--url", &site.url])).await;
    assert_has(&plan.ok(), &["reviewer has paused"]);
    // With its one builder muted, nothing speaks for the branch.
    assert_eq!(site.branch().await?["state"], "unknown");
    assert_has(
        &site.get("metrics").await?,
        &[r#"landbot_paused{repo="acme/compiler",by="maintainer"} 1"#],
    );
    let incident = site
        .get(&format!("incidents/{}", site.incident().await?))
        .await?;
    assert_has(&incident, &["/landbot hold 2h looking"]);
    Ok(())
}

const MARKUP: &str =
    "<img src=x onerror=alert(1)></pre><script>alert(2)</script> ``` @everyone Fixes #1";

#[tokio::test(flavor = "multi_thread")]
async fn titles_logs_and_commands_stay_text() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let long = "w".repeat(120);
    let source = with_volume(&format!("{TYPO} /* {MARKUP} {long} */"));
    let title = format!("{MARKUP} {long}");
    let culprit = scene
        .land(COMPILER, &title, "", &[(SOURCE, &source)])
        .await?;
    assert!(!scene.build("logged").await?);
    let queued =
        (scene.propose_as(&scene.author, COMPILER, &title, "", &[("docs/a", "text\n")])).await?;
    scene.say(&queued, "land").await?;
    scene
        .say(&culprit.pr, "hold 1h <b>mine</b> & `<i>yours`")
        .await?;
    // Any CI system may give any address for its build.
    let mut incident = scene.incidents().await?.remove(0);
    incident.streaks[0].first.url = "javascript:alert(3)".to_owned();
    let path = format!("incidents/{}", incident.id);
    super::scale::store(&scene, vec![incident]).await?;

    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);
    for page in PAGES.into_iter().chain([path.as_str()]) {
        let text = browser
            .open(
                &site.at(page),
                PHONE,
                &format!("markup-{}", page.replace('/', "-")),
            )
            .await?;
        if !["builders", "reverts"].contains(&page) {
            assert_has(&text, &[MARKUP]);
        }
        let live = "return document.querySelectorAll('main :is(img, script, b, i, [href^=javascript])').length";
        assert_eq!(browser.run(live).await?, 0, "{page}");
    }
    let excerpt = browser.page.find(Locator::Id("excerpt")).await?;
    assert_has(&excerpt.text().await?, &[MARKUP]);
    Ok(browser.page.close().await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refresh_keeps_the_readers_place_and_says_when_it_fails() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);
    let url = site.at(&format!("incidents/{}", site.incident().await?));
    browser.open(&url, PHONE, "refresh").await?;
    let summary = browser
        .page
        .find(Locator::Css("#first-builds summary"))
        .await?;
    summary.send_keys(&Key::Enter.to_string()).await?;
    browser
        .run("scrollTo(0, 150); document.getElementById('excerpt').scrollLeft = 40")
        .await?;
    let place = "return [scrollY, document.getElementById('excerpt').scrollLeft,
        document.activeElement.parentElement.id, document.getElementById('first-builds').open]";
    assert_eq!(
        browser.run(place).await?,
        json!([150, 40, "first-builds", true])
    );

    let shows = async |text: &str| Ok(browser.text().await?.contains(text).then_some(()));
    scene.say(&culprit.pr, "hold 1h looking").await?;
    wait_for("the page to refresh itself", || {
        shows("/landbot hold 1h looking")
    })
    .await?;
    assert_eq!(
        browser.run(place).await?,
        json!([150, 40, "first-builds", true])
    );
    assert_eq!(browser.console().await?, [json!(null); 0]);

    browser.cut_off().await?;
    browser
        .run("document.dispatchEvent(new Event('visibilitychange'))")
        .await?;
    wait_for("the banner", || shows("landbot does not answer")).await?;
    assert_eq!(browser.page.title().await?, "? landbot does not answer");
    Ok(browser.page.close().await?)
}
