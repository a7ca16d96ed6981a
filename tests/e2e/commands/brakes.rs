//! The brakes, while what they rest on cannot be read.

use anyhow::Result;

use crate::support::scene::*;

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

/// The first error of the last red build, as its log had it.
async fn last_error(scene: &Scene) -> Result<String> {
    Ok(scene.incidents().await?[0].error.excerpt.join("\n") + "\n")
}

#[tokio::test(flavor = "multi_thread")]
async fn no_revert_is_opened_while_an_earlier_one_cannot_be_graded() -> Result<()> {
    let (mut scene, first) = Scene::red(MERGE).await?;
    assert!(!scene.build("logged").await?);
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
    assert_has(
        &scene.status_on(&second.pr).await?,
        &["automatic reverts are off"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_whose_grade_is_settled_holds_up_no_other() -> Result<()> {
    let (mut scene, first) = Scene::red(MERGE).await?;
    assert!(!scene.build("logged").await?);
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
