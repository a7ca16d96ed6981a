//! The caps, the breaker and outages.

use anyhow::Result;
use landbot_sandbox::MAIN;

use super::ask;
use crate::support::{breakage::*, scene::*};

/// Lands a file that does not compile.
async fn land_broken(scene: &Scene, name: &str) -> Result<Landed> {
    let (path, text) = (
        format!("lib/{name}.c"),
        format!("int {name}(void) {{\n  return no_{name};\n}}\n"),
    );
    scene
        .land(COMPILER, &format!("Add {name}"), "", &[(&path, &text)])
        .await
}

/// The same, and shows landbot a red build of it.
async fn break_anew(scene: &mut Scene, name: &str) -> Result<Landed> {
    let landed = land_broken(scene, name).await?;
    assert!(!scene.build("logged").await?);
    Ok(landed)
}

#[tokio::test(flavor = "multi_thread")]
async fn opening_and_merging_have_daily_caps_of_their_own() -> Result<()> {
    let mut scene = Scene::green(&format!(
        "{MERGE}max_opened_per_day = 2\nmax_merged_per_day = 1\n"
    ))
    .await?;
    break_anew(&mut scene, "first").await?;
    assert!(scene.build("logged").await?);
    break_anew(&mut scene, "second").await?;
    let reverts = scene.opened(COMPILER, "Revert").await?;
    assert_eq!(
        reverts.iter().map(|pr| pr.open).collect::<Vec<_>>(),
        [false, true]
    );
    assert_has(
        &scene.status_on(&reverts[1].pr).await?,
        &["as many reverts in 24 hours"],
    );
    scene.say(&reverts[1].pr, "land").await?;
    assert!(scene.build("logged").await?);

    scene.restart().await?;
    let third = break_anew(&mut scene, "third").await?;
    assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), 2);
    assert_has(
        &scene.status_on(&third.pr).await?,
        &["opened 2 reverts in 24 hours"],
    );
    scene.after_hours(24).await?;
    assert!(
        scene.opened(COMPILER, "Revert").await?[2]
            .merged_as
            .is_some()
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_of_too_many_commits_is_left_to_people() -> Result<()> {
    let mut scene = Scene::green(&format!("{OPEN}max_commits = 1\n")).await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    let (message, text) = (
        format!("Fix {}", culprit.sha),
        format!("{}/* Mended. */\n", with_volume(TYPO)),
    );
    scene
        .author
        .commit(COMPILER, MAIN, &message, &[(SOURCE, &text)])
        .await?;
    scene.build("logged").await?;
    scene.assert_nothing_opened().await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["takes 2 commits"]);
    Ok(())
}

/// The first error of the last red build, as its log had it.
async fn last_error(scene: &Scene) -> Result<String> {
    Ok(scene.incidents().await?[0].error.excerpt.join("\n") + "\n")
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_does_not_cure_trips_the_breaker_until_a_maintainer_resumes() -> Result<()> {
    let (mut scene, first) = Scene::red(&format!("maintainers = [\"neighbour\"]\n{MERGE}")).await?;
    scene.fail_with("logged", &last_error(&scene).await?)?;
    scene.tick().await?;
    let said = scene.said_on(&first.pr).await?.join("\n");
    assert_has(&said, &["@neighbour landbot was wrong", "did not cure"]);

    assert!(scene.build("logged").await?);
    scene.restart().await?;
    let second = break_anew(&mut scene, "second").await?;
    scene.only(COMPILER, "Revert").await?;
    assert_has(
        &scene.status_on(&second.pr).await?,
        &["only comments", "`/landbot resume`"],
    );
    let maintainer = scene.neighbour.clone();
    assert_has(
        &ask(&mut scene, &maintainer, &second.pr, "resume").await?,
        &["breaker is reset"],
    );
    assert!(
        scene.opened(COMPILER, "Revert").await?[1]
            .merged_as
            .is_some()
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_revert_is_opened_while_an_earlier_one_cannot_be_graded() -> Result<()> {
    let (mut scene, first) = Scene::red(MERGE).await?;
    scene
        .github
        .fail_requests_with(&format!("pullRequest(number: {})", first.pr.number));
    scene.fail_with("logged", &last_error(&scene).await?)?;
    assert!(scene.build_unseen("logged").await?);
    let second = land_broken(&scene, "second").await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.tick_in_trouble().await?;
    scene.only(COMPILER, "Revert").await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &["waiting to open Revert", "it could be stopped by incident"],
    );

    scene.github.fail_requests(false);
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await?;
    assert_has(&scene.status_on(&second.pr).await?, &["only comments"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dispute_that_proves_right_trips_the_breaker() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    scene.say(&culprit.pr, "not-me the worker is stale").await?;
    let passes =
        landbot_sandbox::Step::new("Build compiler", landbot_sandbox::Conclusion::Success, "");
    scene.finish_with(
        scene.start_build("logged", &scene.tip(COMPILER))?,
        vec![passes],
    )?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    assert_has(
        &scene.said_on(&culprit.pr).await?.join("\n"),
        &["was disputed, and proved wrong"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn many_unrelated_errors_at_once_blame_nobody() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let contact = scene.neighbour.open_issue(COMPILER, "The bots", "").await?;
    scene.set_policy(
        COMPILER,
        &format!("contact = \"{contact}\"\n{MERGE}outage_errors = 3\n"),
    )?;
    let culprit = scene.land_typo().await?;
    scene.fail_with("logged-disk", "ar: out.a: No space left on device\n")?;
    scene.fail_with(
        "logged-net",
        "fatal: unable to access 'https://example.org/': Could not resolve host: example.org\n",
    )?;
    scene.build("logged").await?;
    scene.assert_nothing_opened().await?;
    scene.assert_silent_on(&culprit.pr).await?;
    assert_eq!(scene.said_on(&contact).await?.len(), 1);
    assert_has(&scene.notice_on(&contact).await?, &["looks like an outage"]);

    // It does not pass, so the author hears of it after all, and the revert is for people to ask for.
    scene.after_hours(2).await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["3 unrelated errors", "`/landbot revert`"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_is_not_merged_for_an_error_that_the_latest_build_does_not_show() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    scene.innocent(COMPILER).await?;
    scene.fail_with(
        "logged",
        "/opt/other.c:1:1: error: unknown type name 'other'\n",
    )?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(revert.open);
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["no longer shows this error"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_whose_grade_is_settled_holds_up_no_other() -> Result<()> {
    let (mut scene, first) = Scene::red(MERGE).await?;
    assert!(scene.build("logged").await?);
    scene.after_hours(25).await?;
    (scene.github).fail_requests_with(&format!("pullRequest(number: {})", first.pr.number));
    land_broken(&scene, "second").await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.tick_in_trouble().await?;
    assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), 2);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_waits_for_a_mute_that_may_be_unread_in_the_builders_repository() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let broken = TEST_TEXT.replace("area(2, 2)", "area(2, side)");
    scene
        .land(TESTS, "Use a side", "", &[(TEST, &broken)])
        .await?;
    assert!(!scene.build_unseen("logged").await?);
    (scene.github).fail_requests_with(&format!("{COMPILER}/issues/comments"));
    scene.tick_in_trouble().await?;
    assert!(scene.opened(TESTS, "Revert").await?.is_empty());
    scene.github.fail_requests(false);
    scene.tick().await?;
    scene.only(TESTS, "Revert").await.map(drop)
}
