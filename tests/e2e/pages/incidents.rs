//! Incidents and reverts, as a reader sees them on a desktop and a phone.

use anyhow::Result;
use fantoccini::Locator;
use landbot_sandbox::{MAIN, NewRun, story::wait_for};

use super::{Site, browser::Browser};
use crate::support::{
    breakage::TYPO,
    failing_tests::{GTEST_FILE, gtest_log},
    process::run,
    scene::{Building, COMPILER, Landed, OPEN, Scene, TESTS, assert_has},
};

/// Lands a file that uses the undeclared `name`, and `logged` fails.
async fn break_again(scene: &mut Scene, name: &str) -> Result<Landed> {
    let text = format!(
        "#include \"shape.h\"\n\nint of_{name}(int side) {{\n  return area(side, {name});\n}}\n"
    );
    let (title, file) = (format!("Add the {name} shape"), format!("lib/{name}.c"));
    let change = scene.land(COMPILER, &title, "", &[(&file, &text)]).await?;
    assert!(!scene.build("logged").await?);
    Ok(change)
}

#[tokio::test(flavor = "multi_thread")]
async fn of_three_breakages_the_live_one_leads_and_each_tells_its_story() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    scene
        .reviewer
        .merge(&scene.only(COMPILER, "Revert").await?.pr)
        .await?;
    let second = break_again(&mut scene, "ring").await?;
    let by_hand = scene.neighbour.revert(COMPILER, MAIN, &second.sha).await?;
    let third = break_again(&mut scene, "tile").await?;
    let [_, overtaken, open] = &scene.opened(COMPILER, "Revert").await?[..] else {
        panic!("landbot has not opened three reverts");
    };
    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);

    let shown = [
        "Add the tile shape",
        "by author",
        "Reverted: ",
        "Last green",
    ];
    browser
        .expect(&site.at(""), "three", &shown, &["more incident"])
        .await?;
    let parts = browser.all(".branch > :not(header)", "innerText").await?;
    assert_has(&parts[0], &["'tile' undeclared", "Culprit"]);
    assert!(
        parts[1..].iter().all(|it| !it.contains("Culprit")),
        "{parts:#?}"
    );

    browser
        .expect(
            &site.at("reverts?q=ring"),
            "by-hand",
            &["Reverted in", "by neighbour"],
            &["tile"],
        )
        .await?;
    let links = browser.all(".rows a", "href").await?;
    assert!(
        links
            .iter()
            .any(|it| it.ends_with(&format!("/commit/{by_hand}"))),
        "{links:#?}"
    );
    assert!(
        links
            .iter()
            .all(|it| !it.ends_with(&format!("/pull/{}", overtaken.pr.number))),
        "{links:#?}"
    );
    browser.check(&site.at("reverts"), "reverts").await?;

    // The clock stands still between these two.
    for command in ["/landbot hold 1h looking", "/landbot release"] {
        scene.reviewer.command(&third.pr, command).await?;
    }
    scene.tick().await?;
    scene.reviewer.close(&open.pr).await?;
    scene.tick().await?;
    let failing = "return area(side, tile);";
    browser
        .expect(&site.incident_page().await?, "closed", &[failing], &[])
        .await?;
    let events = browser.all(".timeline li", "innerText").await?;
    let last = [
        "/landbot hold",
        "/landbot release",
        "Someone closed the revert",
    ];
    for (event, words) in events[events.len() - last.len()..].iter().zip(last) {
        assert_has(event, &[words]);
    }
    assert_has(
        &browser.all("#change .named", "innerText").await?[0],
        &["4 +", failing],
    );
    let is_beside = "const [log, diff] = ['#excerpt', '#change pre'].map(it => document.querySelector(it).getBoundingClientRect());
        return log.right <= diff.left && diff.top < log.bottom";
    assert_eq!(browser.run(is_beside).await?, true);
    Ok(browser.page.close().await?)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_was_not_the_cause_is_cleared_and_can_be_searched_for() -> Result<()> {
    let browser = Browser::start().await?;
    let (mut scene, blamed) = Scene::red(OPEN).await?;
    let site = Site::of(&scene).await?;
    let first = site.incident_page().await?;
    scene
        .say(&scene.only(COMPILER, "Revert").await?.pr, "land")
        .await?;
    // The worker is told to build the revert, and gets the same error.
    let run_id = (scene.github).start_run(
        COMPILER,
        NewRun::push("logged.yml", "logged", &scene.tip(COMPILER)),
    )?;
    assert!(
        !scene
            .finish_build(Building::of(run_id, &blamed.sha, &scene.tip(TESTS)))
            .await?
    );
    scene.tick().await?;
    for (url, name) in [
        (site.at(""), "home"),
        (site.at("incidents"), "list"),
        (first, "incident"),
    ] {
        let shown = ["Cleared", "Add volume", "blame was wrong"];
        browser
            .expect(
                &url,
                &format!("cleared-{name}"),
                &shown,
                &["Culprit", "culprit"],
            )
            .await?;
    }
    let status = run(&mut scene.cli(&["status", "--url", &site.url]))
        .await
        .ok();
    assert!(!status.contains("culprit  "), "{status}");

    every_suspect_is_named(&mut scene, &site, &browser).await?;
    lists_can_be_searched(&site, &browser, &blamed).await?;
    Ok(browser.page.close().await?)
}

async fn every_suspect_is_named(scene: &mut Scene, site: &Site, browser: &Browser) -> Result<()> {
    let mut text = "TEST(Area, Case0) {\n".to_owned();
    let good = scene
        .neighbour
        .commit(COMPILER, MAIN, "Test areas", &[(GTEST_FILE, &text)])
        .await?;
    assert!(scene.build("logged-arm").await?);
    let checkout = scene.neighbour.checkout(COMPILER, MAIN).await?;
    let titles = Vec::from_iter((1..=7).map(|it| format!("Check side {it}")));
    for title in &titles {
        text.push_str(&format!("  EXPECT_EQ(check(\"{title}\"), 6);\n"));
        checkout.write(&[(GTEST_FILE, &text)]).await?;
        checkout.commit(title).await?;
    }
    let bad = checkout.push().await?;
    drop(checkout);
    scene.fail_with("logged-arm", &gtest_log(1))?;
    scene.tick().await?;

    let shown = Vec::from_iter(titles.iter().map(|it| format!("“{it}” by neighbour")));
    let shown = Vec::from_iter(
        shown
            .iter()
            .map(String::as_str)
            .chain(["Area.Case0", "--gtest_filter"]),
    );
    browser
        .expect(&site.incident_page().await?, "suspects", &shown, &[])
        .await?;
    assert_eq!(browser.all("#facts .commit a", "href").await?.len(), 7);
    let compare = format!("{}/{COMPILER}/compare/{good}...{bad}", scene.github.url());
    assert!(browser.all("#facts a", "href").await?.contains(&compare));
    browser
        .expect(
            &site.at(""),
            "suspects-home",
            &["Suspects", "4 more", "Range"],
            &[],
        )
        .await
}

async fn lists_can_be_searched(site: &Site, browser: &Browser, blamed: &Landed) -> Result<()> {
    let ids = async || browser.all(".rows a[href^=incidents]", "innerText").await;
    browser.check(&site.at("incidents"), "list").await?;
    let all = ids().await?;
    let (test, wrong) = (&all[0], &all[2]);
    let grade = browser.page.find(Locator::Id("filter-grade")).await?;
    grade.select_by_value("wrong").await?;
    browser
        .page
        .find(Locator::Css(".filter button"))
        .await?
        .click()
        .await?;
    wait_for("the search", || async {
        Ok((ids().await? == [wrong.clone()]).then_some(()))
    })
    .await?;
    browser
        .expect(
            &site.at("incidents?grade=wrong"),
            "search",
            &[wrong, "Show all"],
            &[test],
        )
        .await?;

    for (query, found) in [
        ("builder=ARM", vec![test]),
        ("kind=test&author=neighbour", vec![test]),
        ("q=area.case0", vec![test]),
        ("grade=wrong&author=@author", vec![wrong]),
        (
            &format!("grade=wrong&q={TYPO}+{}", &blamed.sha[..7]),
            vec![wrong],
        ),
        (
            &format!("grade=wrong&q=%23{}", blamed.pr.number),
            vec![wrong],
        ),
        ("grade=wrong&author=neighbour", vec![]),
    ] {
        let page = site.api(&format!("incidents?{query}")).await?;
        let ids = page["incidents"].as_array().into_iter().flatten();
        let ids = Vec::from_iter(ids.filter_map(|it| it["id"].as_str()));
        assert_eq!(ids, found, "{query}");
    }
    browser
        .expect(
            &site.at("builders?q=arm"),
            "builders",
            &["1 builder", "logged-arm"],
            &[],
        )
        .await?;

    // A refresh keeps what has been typed.
    browser.run("document.getElementById('filter-q').value = 'half typed'; document.querySelector('h1').id = 'old';
        document.dispatchEvent(new Event('visibilitychange'))").await?;
    wait_for("a refresh", || async {
        Ok(browser.all("#old", "id").await?.is_empty().then_some(()))
    })
    .await?;
    assert_eq!(browser.all("#filter-q", "value").await?, ["half typed"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_page_stays_true_when_landbot_only_observes_and_after_a_force_push() -> Result<()> {
    let (mut scene, _) = Scene::red("[revert]\nmode = \"observe\"\n").await?;
    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);
    let shown = ["only observes", "not reverted"];
    browser
        .expect(&site.at(""), "observe", &shown, &["declined"])
        .await?;

    let checkout = scene.neighbour.checkout(COMPILER, MAIN).await?;
    checkout.git(&["reset", "--hard", "HEAD~"]).await?;
    checkout.write(&[("docs/new", "text\n")]).await?;
    checkout.commit("Start afresh").await?;
    checkout.force_push().await?;
    drop(checkout);
    scene.tick().await?;
    let shown = [
        "Was blamed",
        "“Add volume (#1)” by author",
        "A force-push has since removed it",
    ];
    let absent = ["Culprit", "no commit", "is unknown"];
    browser
        .expect(&site.incident_page().await?, "force-push", &shown, &absent)
        .await?;
    Ok(browser.page.close().await?)
}
