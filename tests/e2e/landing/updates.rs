//! To bring a pull request up to date is not to write it.

use anyhow::Result;
use landbot_sandbox::{MAIN, Pr};

use super::change;
use crate::support::{
    assert_within_contract,
    scene::{COMPILER, SOURCE, SOURCE_TEXT, Scene, assert_has},
};

/// The reviewer merges `other` into the pull request, with `files` changed in the same commit.
async fn push_merge(scene: &Scene, pr: &Pr, other: &str, files: &[(&str, &str)]) -> Result<()> {
    let branch = scene.view(pr).await?.head_branch;
    let checkout = scene.reviewer.checkout(COMPILER, &branch).await?;
    checkout
        .git(&["merge", "--no-commit", "--no-ff", other])
        .await?;
    checkout.write(files).await?;
    checkout.commit("Merge branch 'main'").await?;
    checkout.push().await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_clean_merge_of_the_base_keeps_its_pushers_approval() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let edit = SOURCE_TEXT.replace("width * height", "height * width");
    let pressed = scene
        .approved(COMPILER, "pressed", "", &[(SOURCE, &edit)])
        .await?;
    let pushed = change(&scene, "pushed", "").await?;
    let smuggled = change(&scene, "smuggled", "").await?;
    let foreign = change(&scene, "foreign", "").await?;
    let edit = SOURCE_TEXT.replace("- 4", "- 2 * 2");
    (scene
        .neighbour
        .commit(COMPILER, "main", "Explain 4", &[(SOURCE, &edit)]))
    .await?;
    (scene
        .reviewer
        .commit(COMPILER, "side", "Mine", &[("mine", "text\n")]))
    .await?;

    scene.reviewer.update_branch(&pressed).await?;
    push_merge(&scene, &pushed, "origin/main", &[]).await?;
    push_merge(&scene, &smuggled, "origin/main", &[("extra", "text\n")]).await?;
    push_merge(&scene, &foreign, "origin/side", &[]).await?;
    for pr in [&pressed, &pushed, &smuggled, &foreign] {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick().await?;
    assert!(scene.is_merged(&pressed).await? && scene.is_merged(&pushed).await?);
    for pr in [&smuggled, &foreign] {
        assert_has(&scene.status_on(pr).await?, &["it needs an approval"]);
    }
    assert!(
        !scene
            .git(COMPILER, &["log"])
            .await?
            .contains("Co-authored-by")
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_from_a_commit_that_a_force_push_has_dropped_is_not_merged() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let kept = scene.tip(COMPILER);
    let dropped = scene.innocent(COMPILER).await?;
    let pr = (scene.approved(COMPILER, "A change", "", &[("docs/a", "text\n")])).await?;
    (scene.github).move_branch(COMPILER, MAIN, &kept, scene.reviewer.login())?;
    scene.tick().await?;
    scene.say(&pr, "land").await?;
    assert_eq!(scene.tip(COMPILER), kept);
    assert_has(
        &scene.status_on(&pr).await?,
        &["Not landed", &dropped[..7], "force-push"],
    );
    Ok(())
}
