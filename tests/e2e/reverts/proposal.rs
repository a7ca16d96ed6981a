//! What the revert says, and how it lands.

use anyhow::Result;

use crate::support::{assert_within_contract, breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_says_what_broke_and_how_to_see_it() -> Result<()> {
    let mut scene = Scene::green(&format!("{OPEN}labels = [\"no-review\"]")).await?;
    scene.innocent(COMPILER).await?;
    let culprit = scene.land_typo().await?;
    scene.innocent(TESTS).await?;
    let built = scene.innocent(COMPILER).await?;
    assert!(!scene.build("logged").await?);

    let revert = scene.only(COMPILER, "Revert").await?;
    assert_eq!(revert.title, "Revert \"Add volume (#1)\"");
    assert_eq!(revert.labels, ["no-review"]);
    assert_eq!(
        revert.head_branch,
        format!(
            "landbot/revert-{}",
            culprit.sha.parse::<landbot_core::Sha>()?.short()
        )
    );
    assert_has(
        &revert.body,
        &[
            &format!("This reverts commit {}.", culprit.sha),
            "Reverts acme/compiler#1",
            "lib/shape.c:15:17: error:",
            TYPO,
            "/acme/compiler/actions/runs/",
            "Of the 4 commits between the last good build and the first bad one, only",
            &format!("git -C compiler checkout {built}"),
            &format!("git -C tests checkout {}", scene.tip(TESTS)),
            "Build compiler",
        ],
    );
    assert!(!revert.body.contains('@'), "{}", revert.body);
    assert_eq!(
        scene
            .git(
                COMPILER,
                &["show", &format!("{}:{SOURCE}", revert.head_sha)]
            )
            .await?,
        SOURCE_TEXT
    );
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["`/landbot land`", "needs no approval"],
    );

    // Neither another red build nor a restart tells anyone twice.
    scene.restart().await?;
    assert!(!scene.build("logged").await?);
    scene.only(COMPILER, "Revert").await?;
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), 2);
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &[
            "@author @reviewer ",
            "I have opened acme/compiler#2 to revert it",
        ],
    );
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["**This change broke", TYPO, "/landbot fixing"],
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_500_after_every_write_doubles_nothing() -> Result<()> {
    let mut scene = Scene::green(&format!("{MERGE}labels = [\"no-review\"]")).await?;
    let culprit = scene.land_typo().await?;
    scene.fail_twice().await?;
    scene.github.fail_after_writes(usize::MAX);
    for _ in 0..20 {
        scene.tick_in_trouble().await?;
        if !scene.opened(COMPILER, "Reapply").await?.is_empty() {
            break;
        }
    }
    scene.tick_in_trouble().await?;
    scene.github.fail_after_writes(0);
    scene.tick().await?;

    let (revert, draft) = (
        scene.only(COMPILER, "Revert").await?,
        scene.only(COMPILER, "Reapply").await?,
    );
    assert_eq!(revert.merged_as, Some(scene.tip(COMPILER)));
    assert_eq!(revert.labels, ["no-review"]);
    for (pr, comments) in [(&culprit.pr, 3), (&revert.pr, 1), (&draft.pr, 1)] {
        let said = scene.said_on(pr).await?;
        assert_eq!(said.len(), comments, "{said:#?}");
    }
    Ok(())
}
