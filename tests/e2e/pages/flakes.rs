//! Failing tests, from a run's log to the author and the page.

use anyhow::Result;
use serde_json::Value;

use super::Site;
use crate::support::{
    failing_tests::gtest_log,
    scene::{COMPILER, OPEN, Scene, assert_has},
};

#[tokio::test(flavor = "multi_thread")]
async fn thousands_of_failing_tests_are_one_incident_and_one_comment() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let change = scene
        .land(COMPILER, "Round areas", "", &[("NOTES", "Rounded.\n")])
        .await?;
    for _ in 0..2 {
        scene.fail_with("logged", &gtest_log(5000))?;
        scene.tick().await?;
    }
    assert_eq!(scene.incidents().await?.len(), 1);
    let said = scene.said_on(&change.pr).await?;
    assert_eq!(said.len(), 1, "{said:#?}");
    assert_has(
        &said[0],
        &["Area.Case0", "4995 more tests", "--gtest_filter"],
    );
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_that_passes_when_it_is_run_again_is_listed_as_flaky_after_a_restart() -> Result<()>
{
    let mut scene = Scene::green(OPEN).await?;
    scene.fail_with("logged", &gtest_log(1))?;
    scene.tick().await?;
    assert!(scene.build("logged").await?);
    scene.restart().await?;
    scene.tick().await?;
    let site = Site::of(&scene).await?;
    let status: Value = serde_json::from_str(&site.get("api/v1/status").await?)?;
    assert_eq!(status["flaky_tests"][0]["name"], "Area.Case0");
    assert_has(
        &site.get("").await?,
        &["Flakiest tests", "Area.Case0", "Failed 1 of 3 runs"],
    );
    assert!(scene.incidents().await?[0].history.is_flaky);
    Ok(())
}
