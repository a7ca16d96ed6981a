//! The branch does not stand still around a culprit.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use crate::support::{breakage::*, process::run, scene::*};

const RING: &str = "lib/ring.c";
const RING_TEXT: &str =
    "#include \"shape.h\"\n\nint ring(int side) {\n  return border(side, side);\n}\n";

#[tokio::test(flavor = "multi_thread")]
async fn the_fix_lands_while_the_revert_is_open() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    // The revert would still apply cleanly on top of this.
    scene
        .land(
            COMPILER,
            "Declare it",
            "",
            &[(HEADER, &format!("{HEADER_TEXT}extern int {TYPO};\n"))],
        )
        .await?;
    scene.say(&revert, "land").await?;
    assert!(!scene.is_merged(&revert).await?);
    assert_has(&scene.status_on(&revert).await?, &["may be a fix"]);

    assert!(scene.build("logged").await?);
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(!revert.open && revert.merged_as.is_none());
    assert_has(&scene.status_on(&revert.pr).await?, &["no longer needed"]);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["No revert is needed"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_break_is_fixed_while_another_keeps_the_builder_red() -> Result<()> {
    let (mut scene, first) = Scene::red(OPEN).await?;
    let second = scene
        .land(
            COMPILER,
            "Add ring",
            "",
            &[(RING, &RING_TEXT.replace("side);", "sdie);"))],
        )
        .await?;
    assert!(!scene.build("logged").await?);
    let fix = scene
        .land(
            COMPILER,
            "Spell it right",
            "",
            &[(SOURCE, &with_volume(RIGHT))],
        )
        .await?;
    assert!(!scene.build("logged").await?);

    let [mended, standing] = &scene.opened(COMPILER, "Revert").await?[..] else {
        panic!("not two reverts")
    };
    assert!(mended.body.contains(&first.sha) && !mended.open);
    assert!(standing.body.contains(&second.sha) && standing.open);
    assert_has(
        &scene.status_on(&first.pr).await?,
        &["no longer has the error"],
    );
    scene.assert_silent_on(&fix.pr).await
}

#[tokio::test(flavor = "multi_thread")]
async fn later_commits_are_in_the_way_of_the_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let wider = with_volume(TYPO).replace("int base", "long base");
    let first = scene
        .land(COMPILER, "Widen the base", "", &[(SOURCE, &wider)])
        .await?;
    let second = scene
        .land(
            COMPILER,
            "Widen the result",
            "",
            &[(SOURCE, &wider.replace("int volume", "long volume"))],
        )
        .await?;
    let unrelated = scene.innocent(COMPILER).await?;
    scene.build("logged").await?;

    let notice = scene.notice_on(&culprit.pr).await?;
    assert_has(&notice, &["@author", "conflicts in `lib/shape.c`"]);
    let place = |sha: &str| notice.find(&sha[..7]);
    assert!(
        place(&second.sha).is_some() && place(&second.sha) < place(&first.sha),
        "{notice}"
    );
    assert_eq!(place(&unrelated), None);
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clean_revert_breaks_what_had_come_to_need_the_change() -> Result<()> {
    let (mut scene, change) = Scene::with_cells(MERGE).await?;
    let revert = scene.revert_by_hand(&change).await?;
    scene.neighbour.merge(&revert).await?;
    assert!(!scene.build("logged").await?);

    assert_has(
        &scene.notice_on(&revert).await?,
        &["@neighbour", "This change broke", "itself a revert"],
    );
    for repo in [COMPILER, TESTS] {
        assert!(scene.opened(repo, "Revert").await?.is_empty());
    }

    // People choose to bring the change back, and nobody is asked to repeat the revert.
    let draft = scene.only(COMPILER, "Reapply").await?;
    scene.author.mark_ready(&draft.pr).await?;
    scene.author.merge(&draft.pr).await?;
    assert!(scene.build("logged").await?);
    assert_has(&scene.status_on(&revert).await?, &["**Undone**"]);
    assert!(scene.incidents().await?[0].ended.is_some());
    Ok(())
}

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

#[tokio::test(flavor = "multi_thread")]
async fn the_culprit_started_no_build_because_of_a_path_filter() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let trigger = scene
        .land(COMPILER, "Add ring", "", &[(RING, RING_TEXT)])
        .await?;
    scene.build("logged").await?;
    assert_has(
        &scene.only(COMPILER, "Revert").await?.body,
        &[&format!("Reverts {}", culprit.pr)],
    );
    scene.assert_silent_on(&trigger.pr).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_that_fails_is_offered_for_revert_along_with_the_culprit() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let no_fix = with_volume(TYPO).replace("int base", "long base");
    let fix = scene
        .land(
            COMPILER,
            "Mend the build after #1",
            "",
            &[(SOURCE, &no_fix)],
        )
        .await?;
    scene.set_policy(COMPILER, MERGE)?;
    scene.tick().await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["may be a fix"]);
    assert!(!scene.build("logged").await?);

    let [first, both] = &scene.opened(COMPILER, "Revert").await?[..] else {
        panic!("not two reverts")
    };
    assert!(!first.open && both.open);
    assert_has(
        &both.body,
        &[&format!(
            "This reverts commit {}.\nThis reverts commit {}.",
            fix.sha, culprit.sha
        )],
    );
    assert_has(
        &scene.status_on(&both.pr).await?,
        &["takes out more than the culprit"],
    );
    scene.say(&both.pr, "land").await?;
    assert_eq!(scene.file(COMPILER, SOURCE).await?, SOURCE_TEXT);
    assert_has(
        &scene.only(COMPILER, "Reapply").await?.body,
        &[&culprit.sha, &fix.sha],
    );
    Ok(())
}
