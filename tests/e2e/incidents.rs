//! The branch does not stand still around a culprit.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use crate::support::{breakage::*, process::run, scene::*};

const RING: &str = "lib/ring.c";
const RING_TEXT: &str =
    "#include \"shape.h\"\n\nint ring(int side) {\n  return border(side, side);\n}\n";

#[tokio::test(flavor = "multi_thread")]
async fn two_changes_that_each_passed_their_checks_collide() -> Result<()> {
    let mut scene = Scene::green(&format!("checks = [\"pre-merge\"]\n{OPEN}")).await?;
    let later = scene
        .approved(COMPILER, "Add ring", "", &[(RING, RING_TEXT)])
        .await?;
    scene
        .github
        .report_check(&later, "pre-merge", Conclusion::Success)?;
    let plan = run(&mut scene.cli(&["plan", &later.to_string()]))
        .await
        .ok();
    assert_has(&plan, &["pre-merge", " ago"]);

    let [header, source] = [HEADER_TEXT, SOURCE_TEXT].map(|text| text.replace("border", "edge"));
    let earlier = scene
        .land(
            COMPILER,
            "Rename border",
            "",
            &[(HEADER, &header), (SOURCE, &source)],
        )
        .await?;
    let sha = scene.author.merge(&later).await?;
    assert!(!scene.build("logged").await?);
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_has(
        &revert.body,
        &[
            &format!("This reverts commit {sha}"),
            &format!("collides with {}", &earlier.sha[..7]),
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pushed_commit_ends_in_the_number_of_another_pull_request() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let other = scene
        .land(COMPILER, "Add ring", "", &[(RING, RING_TEXT)])
        .await?;
    let culprit = scene
        .neighbour
        .commit(
            COMPILER,
            MAIN,
            "Add volume (#1)",
            &[(SOURCE, &with_volume(TYPO))],
        )
        .await?;
    scene.build("logged").await?;

    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(
        revert.body.contains(&culprit) && !revert.body.contains("Reverts acme"),
        "{}",
        revert.body
    );
    let said = scene.reviewer.commit_comments(COMPILER, &culprit).await?;
    assert!(
        said.iter()
            .any(|it| it.body.starts_with("@neighbour This change broke")),
        "{said:#?}"
    );
    scene.say(&revert.pr, "land").await?;
    assert_eq!(scene.file(COMPILER, SOURCE).await?, SOURCE_TEXT);
    scene.assert_silent_on(&other.pr).await
}
