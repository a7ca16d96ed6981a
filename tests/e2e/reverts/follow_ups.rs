//! Fixes that failed, and so are reverted along with the culprit.

use anyhow::Result;
use landbot_sandbox::{Permission, Pr};

use crate::support::{breakage::*, scene::*};

/// The neighbour changes the culprit's file, far from its lines, and mends nothing.
async fn follow_up(scene: &Scene, title: &str) -> Result<Landed> {
    let source = with_volume(TYPO).replace("width * height", "height * width");
    let files = [(SOURCE, source.as_str()), ("vendor/note", "a note\n")];
    let pr = scene
        .propose_as(&scene.neighbour, COMPILER, title, "", &files)
        .await?;
    let sha = scene.reviewer.merge(&pr).await?;
    Ok(Landed { pr, sha })
}

/// Returns a follow-up, and landbot's open revert of it and the culprit.
async fn revert_of_both() -> Result<(Scene, Pr, Pr)> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let fix = follow_up(&scene, "Mend #1").await?;
    scene.build("logged").await?;
    let both = scene.opened(COMPILER, "Revert").await?.remove(1);
    Ok((scene, fix.pr, both.pr))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_on_a_follow_up_is_heard_before_it_goes() -> Result<()> {
    let (mut scene, fix, both) = revert_of_both().await?;
    let holder = scene
        .github
        .add_user("holder", &[(COMPILER, Permission::Write)])?;
    holder.command(&fix, "/landbot hold 1h").await?;
    scene.reviewer.command(&both, "/landbot land").await?;
    scene.github.fail_requests_with("collaborators/holder");
    scene.tick_in_trouble().await?;
    assert!(!scene.is_merged(&both).await?);

    scene.github.fail_requests(false);
    scene.tick().await?;
    assert!(!scene.is_merged(&both).await?);
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&both).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_a_person_closes_just_before_landbot_would_is_not_made_anew() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    follow_up(&scene, "Mend #1").await?;
    scene.tick().await?;
    assert!(!scene.build_unseen("logged").await?);
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    let (reviewer, closed) = (scene.reviewer.clone(), revert.clone());
    let closing = async move { reviewer.close(&closed).await.unwrap() };
    scene.before_next_write(closing).await;
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await?;
    let status = scene.status_on(&revert).await?;
    assert!(!status.contains("I am opening"), "{status}");
    Ok(())
}
