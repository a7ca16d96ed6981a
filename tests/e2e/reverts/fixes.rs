//! Later commits that may make a revert needless.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use crate::support::{breakage::*, scene::*};

/// The culprit drops a declaration that a test needs, and then `files` are pushed to `repo`.
async fn after_a_possible_fix(
    repo: &str,
    message: &str,
    files: &[(&str, &str)],
    why: &str,
) -> Result<(Scene, Landed)> {
    let (mut scene, _) = Scene::with_cells(OPEN).await?;
    let header = header_with("int size");
    let culprit = scene
        .land(COMPILER, "Rename it", "", &[(HEADER, &header)])
        .await?;
    assert!(!scene.build_unseen("logged").await?);
    let fix = scene.neighbour.commit(repo, MAIN, message, files).await?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&fix[..7], "may be a fix", why, "until"],
    );
    Ok((scene, culprit))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_names_the_culprit_earns_one_bounded_wait() -> Result<()> {
    let (mut scene, _) = after_a_possible_fix(
        COMPILER,
        "Mend the build after #2",
        &[("notes/a", "a\n")],
        "names this change",
    )
    .await?;
    scene.pass(3600);
    scene
        .neighbour
        .commit(COMPILER, MAIN, "Try again after #2", &[("notes/b", "b\n")])
        .await?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;
    scene.after_hours(1).await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_on_the_errors_line_is_waited_for_until_a_build_fails_with_it() -> Result<()> {
    let test = CELLS_TEST.replace("(2) != 4", "(3) != 9");
    let (mut scene, _) = after_a_possible_fix(
        TESTS,
        "Try three",
        &[(TEST, &test)],
        "which the error names",
    )
    .await?;
    assert!(!scene.build("logged").await?);
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_on_the_culprits_hunk_that_stays_untried_ends_in_a_conflict() -> Result<()> {
    let header = header_with("long size");
    let (mut scene, culprit) = after_a_possible_fix(
        COMPILER,
        "Widen",
        &[(HEADER, &header)],
        "that the culprit changed",
    )
    .await?;
    scene.after_hours(2).await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["the revert conflicts"],
    );
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_restores_the_name_and_builds_green_ends_the_matter() -> Result<()> {
    let header = header_with("int size") + "int cell_count(int side);\n";
    let (mut scene, culprit) = after_a_possible_fix(
        COMPILER,
        "Keep the old one",
        &[(HEADER, &header)],
        "declaration of `cell_count`",
    )
    .await?;
    assert!(scene.build("logged").await?);
    scene.after_hours(3).await?;
    for said in scene.said_on(&culprit.pr).await? {
        assert_has(&said, &["No revert is needed"]);
    }
    assert!(scene.incidents().await?[0].ended.is_some());
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_that_lands_between_the_decision_and_the_write_stops_the_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    let author = scene.author.clone();
    scene
        .before_next_write(async move {
            author
                .commit(
                    COMPILER,
                    MAIN,
                    "Spell it right",
                    &[(SOURCE, &with_volume(RIGHT))],
                )
                .await
                .unwrap();
        })
        .await;
    scene.tick().await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["may be a fix"]);
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_untried_fix_keeps_a_queued_revert_from_merging_by_policy() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    scene.land_typo().await?;
    scene.github.require_checks(COMPILER, &["enforced"])?;
    scene.build("logged").await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    let header = format!("{HEADER_TEXT}extern int {TYPO};\n");
    let fix = scene
        .propose_as(
            &scene.author,
            COMPILER,
            "Declare it",
            "",
            &[(HEADER, &header)],
        )
        .await?;
    scene
        .github
        .report_check(&fix, "enforced", Conclusion::Success)?;
    scene.author.merge(&fix).await?;
    scene
        .github
        .report_check(&revert, "enforced", Conclusion::Success)?;
    scene.tick().await?;
    assert!(!scene.is_merged(&revert).await?);
    scene.after_hours(3).await?;
    assert!(!scene.is_merged(&revert).await?);
    assert_has(
        &scene.status_on(&revert).await?,
        &["no build has tried it", "`/landbot land`"],
    );
    Ok(())
}
