//! The worker is at fault.

use anyhow::Result;

use crate::support::{breakage::*, scene::*};

const INCREMENTAL: &str =
    "[revert]\nmode = \"merge\"\n[[builders]]\nnames = [\"incremental-*\"]\nsource = \"checks\"";

#[tokio::test(flavor = "multi_thread")]
async fn a_stale_build_directory_fails_on_a_line_that_the_tree_does_not_have() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    let log = "/w/lib/shape.c:15:17: error: use of undeclared identifier 'length'\n   15 |   return base * length;\n      |                 ^\n";
    scene.fail_with("logged", log)?;
    scene.tick().await?;
    assert_eq!(scene.incidents().await?[0].culprit(), None);
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn one_incremental_builder_is_not_enough_to_merge_and_the_change_may_return_unchanged()
-> Result<()> {
    let mut scene = Scene::new(INCREMENTAL, "").await?;
    scene.check_run("incremental-a", None).await?;
    // The name is made by the build, and this worker has kept an old copy of what holds it.
    let source = with_volume("DEPTH_SCALE");
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &source)])
        .await?;
    let error = "/w/lib/shape.c:15:17: error: use of undeclared identifier 'DEPTH_SCALE'\n";
    scene.check_run("incremental-a", Some(error)).await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(revert.open);
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["only one builder, which does not build clean"],
    );

    scene.check_run("incremental-b", Some(error)).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert.pr).await?);

    let draft = scene.only(COMPILER, "Reapply").await?;
    scene.author.mark_ready(&draft.pr).await?;
    scene.reviewer.approve(&draft.pr).await?;
    scene
        .stranger
        .command(&change.pr, "/landbot reapply unchanged")
        .await?;
    scene.tick().await?;
    assert_has(&scene.status_on(&draft.pr).await?, &["a push with the fix"]);
    scene.say(&change.pr, "reapply unchanged").await?;
    assert!(scene.is_merged(&draft.pr).await?);
    assert_eq!(scene.file(COMPILER, SOURCE).await?, source);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_incremental_builder_is_not_enough_to_show_that_a_fix_failed() -> Result<()> {
    let mut scene = Scene::new(INCREMENTAL, "").await?;
    let error = format!("/w/lib/shape.c:15:17: error: use of undeclared identifier '{TYPO}'\n");
    scene.check_run("incremental-a", None).await?;
    scene.land_typo().await?;
    for builder in ["incremental-a", "incremental-b"] {
        scene.check_run(builder, Some(&error)).await?;
    }
    let header = format!("{HEADER_TEXT}extern int {TYPO};\n");
    scene
        .land(COMPILER, "Declare it", "", &[(HEADER, &header)])
        .await?;
    scene.check_run("incremental-a", Some(&error)).await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(revert.open);
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["has tried a possible fix"],
    );

    scene.check_run("incremental-b", Some(&error)).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert.pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_worker_is_given_an_older_cmake() -> Result<()> {
    let mut scene = Scene::new(&format!("contact = \"acme/tests#500\"\n{OPEN}"), OPEN).await?;
    let contact = scene.neighbour.open_issue(TESTS, "Builders", "").await?;
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(compiler C)\n";
    scene
        .land(COMPILER, "Use CMake", "", &[("CMakeLists.txt", lists)])
        .await?;
    scene.build_unseen("logged").await?;
    let files = [(
        "CMakeLists.txt",
        &*format!("{lists}\nadd_library(shape lib/shape.c)\n"),
    )];
    let bystander = scene
        .land(COMPILER, "Build the library", "", &files)
        .await?;
    let log = "CMake Error at CMakeLists.txt:1 (cmake_minimum_required):\n  \
               CMake 3.20 or higher is required.  You are running version 3.16.3\n\n\n-- Configuring incomplete, errors occurred!\n";
    for _ in 0..2 {
        scene.fail_with("logged", log)?;
        scene.tick().await?;
    }
    let said = scene.said_on(&contact).await?;
    assert_eq!(said.len(), 1, "{:#?}", scene.incidents().await?);
    assert_has(
        &said[0],
        &["`logged`", "worker may need attention", "3.16.3"],
    );
    scene.assert_silent_on(&bystander.pr).await?;
    scene.assert_nothing_opened().await
}
