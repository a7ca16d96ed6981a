//! A damaged mirror, and a rewritten branch.

use std::path::Path;

use anyhow::Result;
use landbot_sandbox::{MAIN, story::wait_for};
use tokio::process::Command;

use crate::support::scene::{COMPILER, OPEN, Scene};

async fn shell(dir: &Path, script: &str) -> Result<()> {
    let status = Command::new("sh")
        .args(["-c", script])
        .current_dir(dir)
        .status()
        .await?;
    assert!(status.success(), "{script}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_damaged_mirror_is_made_again() -> Result<()> {
    let scene = Scene::new(OPEN, "").await?;
    let service = scene.serve("service", "", &[]).await?;
    let mirror = scene.dir().join(format!("service/mirrors/{COMPILER}.git"));
    for damage in [
        "rm -r \"$PWD\"",
        "echo junk >HEAD; echo '[junk' >config",
        "echo junk >refs/landbot/watched",
        "touch refs/landbot/watched.lock",
        "find objects -type f -exec sh -c 'rm -f $0; echo junk >$0' {} ';'",
    ] {
        service.signal("STOP").await?;
        shell(&mirror, damage).await?;
        service.signal("CONT").await?;
        scene.lands_in(COMPILER).await?;
        service.untroubled().await?;
    }

    // No fetch notices that an old tree is gone. The revert that needs it does.
    let landed = scene
        .land(COMPILER, "Undo me", "", &[("docs/a", "text\n")])
        .await?;
    scene.lands_in(COMPILER).await?;
    let tree = scene
        .git(
            COMPILER,
            &["rev-parse", &format!("{}^{{tree}}", landed.sha)],
        )
        .await?;
    std::fs::remove_file(
        mirror
            .join("objects")
            .join(&tree[..2])
            .join(tree[2..].trim()),
    )?;
    scene
        .reviewer
        .command(&landed.pr, "/landbot revert")
        .await?;
    scene.revert_of("Undo me").await?;
    service.logs("is damaged, and is made again").await?;
    service.untroubled().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rewritten_main_is_followed_and_what_left_it_is_not_reverted() -> Result<()> {
    let scene = Scene::green(OPEN).await?;
    let service = scene.serve("service", "", &[]).await?;
    let good = scene.tip(COMPILER);
    let culprit = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    let revert = scene.revert_of("Add volume").await?;
    let late = scene.start_build("logged2", &culprit.sha)?;

    let checkout = scene.neighbour.checkout(COMPILER, MAIN).await?;
    checkout.git(&["reset", "--hard", &good]).await?;
    checkout.write(&[("docs/new", "text\n")]).await?;
    checkout.commit("Start afresh").await?;
    checkout.force_push().await?;
    // A late red build of the commit that has left must bring no second revert.
    assert!(!scene.finish_build(late).await?);
    assert!(scene.build_unseen("logged").await?);
    wait_for("the revert to be closed", || async {
        Ok((!scene.view(&revert.pr).await?.open).then_some(()))
    })
    .await?;
    scene.lands_in(COMPILER).await?;
    service.untroubled().await?;
    assert_eq!(scene.bot_prs(COMPILER).await?.len(), 1);
    assert!(!scene.is_merged(&revert.pr).await?);

    // A new mirror, as another instance's would be, has never had the commit.
    service.kill().await?;
    std::fs::remove_dir_all(scene.dir().join("service/mirrors"))?;
    let service = scene.serve("service", "", &[]).await?;
    scene.lands_in(COMPILER).await?;
    service.untroubled().await
}
