//! The queue, as a reader sees it on a desktop and a phone.

use anyhow::Result;

use super::{Site, browser::Browser};
use crate::support::{
    process::run,
    scene::{COMPILER, OPEN, Scene, TESTS, assert_has},
};

#[tokio::test(flavor = "multi_thread")]
async fn the_queue_says_what_will_land_and_what_will_not() -> Result<()> {
    let mut scene = Scene::new(OPEN, "[[soak]]\nbuilders = ['logged']").await?;
    assert!(scene.build("logged").await?);
    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);
    a_step_that_nobody_queued_says_so(&mut scene, &site, &browser).await?;
    a_soak_has_no_estimate_until_its_commit_comes(&mut scene, &site, &browser).await?;
    a_mistyped_address_still_leads_somewhere(&site, &browser).await?;
    Ok(browser.page.close().await?)
}

async fn a_step_that_nobody_queued_says_so(
    scene: &mut Scene,
    site: &Site,
    browser: &Browser,
) -> Result<()> {
    let first = scene
        .approved(COMPILER, "Add rulers", "", &[("a", "a\n")])
        .await?;
    let second = scene
        .approved(COMPILER, "Use rulers", "", &[("b", "b\n")])
        .await?;
    let (queue, advice) = (
        site.at("queue"),
        ["not queued", "can comment /landbot land"],
    );
    scene.say(&second, &format!("land after {first}")).await?;
    browser
        .expect(&queue, "not-queued", &advice, &["ready"])
        .await?;
    assert_eq!(
        browser.all(".plan .badge", "innerText").await?,
        ["not queued", "waiting"]
    );
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    assert_has(&status, &[&format!("{first}  not queued  Add rulers")]);
    let plan = run(&mut scene.cli(&["plan", &first.to_string()]))
        .await
        .ok();
    assert_has(&plan, &[&format!("{first}  ready  Add rulers")]);

    // Two commands have now asked for one plan.
    scene.say(&first, "hold 1h wait").await?;
    scene.say(&first, "land").await?;
    browser
        .expect(&queue, "one-plan", &["Queued by reviewer"], &advice)
        .await?;
    assert_eq!(
        browser.all(".plan .badge", "innerText").await?,
        ["held", "waiting"]
    );
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    assert_eq!(status.matches("Add rulers").count(), 1, "{status}");

    assert_eq!(
        site.api("status").await?["queue"].as_array().map(Vec::len),
        Some(2)
    );

    scene.say(&first, "cancel").await?;
    browser.expect(&queue, "cancelled", &advice, &[]).await?;
    assert_eq!(
        browser.all(".plan .badge", "innerText").await?[0],
        "not queued"
    );
    assert_has(&site.get("queue?q=use+rulers").await?, &["Add rulers"]);
    assert_has(
        &site.get("queue?author=neighbour").await?,
        &["Nothing here matches"],
    );
    scene.say(&second, "cancel").await
}

async fn a_soak_has_no_estimate_until_its_commit_comes(
    scene: &mut Scene,
    site: &Site,
    browser: &Browser,
) -> Result<()> {
    let test = scene
        .approved(TESTS, "Test more", "", &[("unit/a", "a\n")])
        .await?;
    let body = format!("Depends-On: {test}");
    let change = scene
        .approved(COMPILER, "Do more", &body, &[("c", "c\n")])
        .await?;
    scene.say(&change, "land").await?;
    assert!(scene.is_merged(&test).await?);
    let queue = site.at("queue");
    browser
        .expect(&queue, "soak", &["soaking"], &["Can land in"])
        .await?;
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    assert!(
        status.contains("soaking") && !status.contains("can land in"),
        "{status}"
    );

    scene.innocent(COMPILER).await?;
    scene.tick().await?;
    browser
        .expect(&queue, "soak-estimate", &["Can land in about 60s"], &[])
        .await
}

async fn a_mistyped_address_still_leads_somewhere(site: &Site, browser: &Browser) -> Result<()> {
    let says = ["page must be a number", "Incidents", "Builders"];
    browser
        .expect(
            &site.at("queue?page=x"),
            "bad-page",
            &says,
            &["deserialize"],
        )
        .await?;
    browser
        .expect(
            &site.at("queue/?q=more"),
            "slash",
            &["Do more"],
            &["Not found"],
        )
        .await?;
    assert_eq!(
        browser.page.current_url().await?.as_str(),
        site.at("queue?q=more")
    );
    Ok(())
}
