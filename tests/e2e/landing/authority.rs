//! The queue merges only what a committer saw and asked for.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN, Permission};

use super::{TESTS_FIRST, change, pair};
use crate::support::scene::{COMPILER, Scene, assert_has};

#[tokio::test(flavor = "multi_thread")]
async fn authority_is_checked_in_each_repository_and_again_at_the_merge() -> Result<()> {
    let mut scene = Scene::new("checks = ['ci']", "").await?;
    let (test, compiler) = pair(&scene, "Depends-On: acme/tests#500").await?;
    for _ in 0..2 {
        scene.stranger.command(&compiler, "/landbot land").await?;
        scene.tick().await?;
    }
    let said = scene.said_on(&compiler).await?;
    assert_eq!(said.len(), 1);
    assert_has(
        &said[0],
        &["@stranger That needs write access to acme/compiler."],
    );

    let half = scene
        .github
        .add_user("half", &[(COMPILER, Permission::Write)])?;
    half.command(&compiler, "/landbot land").await?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&compiler).await?,
        &["Nothing is queued", "needs write access to acme/tests"],
    );
    assert!(!scene.is_merged(&test).await?);

    scene.neighbour.command(&compiler, "/landbot land").await?;
    scene.tick().await?;
    scene
        .github
        .set_permission(COMPILER, "neighbour", Permission::Read)?;
    scene
        .github
        .report_check(&compiler, "ci", Conclusion::Success)?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&compiler).await?,
        &["@author @neighbour", "neighbour no longer has write access"],
    );
    assert!(!scene.is_merged(&compiler).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_after_the_request_stops_that_step_with_the_reason() -> Result<()> {
    let mut scene = Scene::new("checks = ['ci']", "").await?;
    scene.author.branch_from(COMPILER, "release", MAIN).await?;
    let needed = change(&scene, "needed", "").await?;
    let mut prs = Vec::new();
    for (name, body) in [
        ("pushed", ""),
        ("edited", ""),
        ("rebased", ""),
        ("orphaned", "This depends on #1."),
        ("cancelled", ""),
    ] {
        prs.push(change(&scene, name, body).await?);
    }
    prs.push(
        scene
            .propose_as(
                &scene.author,
                COMPILER,
                "dismissed",
                "",
                &[("docs/dismissed", "text\n")],
            )
            .await?,
    );
    let review = scene.neighbour.approve(&prs[5]).await?;
    for pr in &prs {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick().await?;

    scene
        .author
        .commit(
            COMPILER,
            &scene.view(&prs[0]).await?.head_branch,
            "More",
            &[("docs/pushed", "other\n")],
        )
        .await?;
    scene.author.set_body(&prs[1], "Other words").await?;
    scene.author.set_base(&prs[2], "release").await?;
    scene.author.close(&needed).await?;
    scene.author.command(&prs[4], "/landbot cancel").await?;
    scene
        .reviewer
        .dismiss_review(&prs[5], review, "Too soon")
        .await?;
    for pr in &prs {
        scene.github.report_check(pr, "ci", Conclusion::Success)?;
    }
    scene.tick().await?;
    let reasons = [
        "pushed to after",
        "description changed",
        "base changed",
        "#1 was closed without landing",
        "cancelled by author",
        "approval was dismissed",
    ];
    for (pr, reason) in prs.iter().zip(reasons) {
        assert!(!scene.is_merged(pr).await?);
        assert_has(&scene.status_on(pr).await?, &["**Not landed:**", reason]);
    }
    scene.say(&prs[0], "land").await?;
    assert!(
        scene.is_merged(&prs[0]).await?,
        "asking again pins the new head"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_or_an_edit_between_the_comment_and_its_reading_is_not_landed() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let (pushed, edited, reworded) = (
        change(&scene, "pushed", "").await?,
        change(&scene, "edited", "").await?,
        change(&scene, "reworded", "").await?,
    );
    scene.reviewer.command(&pushed, "/landbot land").await?;
    scene
        .author
        .commit(
            COMPILER,
            &scene.view(&pushed).await?.head_branch,
            "Sneak",
            &[("docs/pushed", "other\n")],
        )
        .await?;
    scene.reviewer.command(&edited, "/landbot land").await?;
    scene.author.set_title(&edited, "Sneak").await?;
    let comment = scene.reviewer.command(&reworded, "Looks fine").await?;
    scene.pass(1);
    scene
        .reviewer
        .edit_comment(COMPILER, comment, "/landbot land")
        .await?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&pushed).await?,
        &["Nothing is queued", "was pushed to"],
    );
    assert_has(
        &scene.notice_on(&edited).await?,
        &["Nothing is queued", "was edited"],
    );
    assert_eq!(scene.said_on(&reworded).await?, [""; 0]);
    assert_eq!(
        scene
            .git(COMPILER, &["rev-list", "--count", MAIN])
            .await?
            .trim(),
        "1"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_an_independent_committers_approval_counts() -> Result<()> {
    let mut scene = Scene::new("approval = 'at-head'\napproval_waiver = 'no-review'", "").await?;
    let pr = scene
        .propose_as(&scene.author, COMPILER, "Change", "", &[("docs/a", "1\n")])
        .await?;
    scene.reviewer.approve(&pr).await?;
    scene
        .neighbour
        .commit(
            COMPILER,
            &scene.view(&pr).await?.head_branch,
            "Help out",
            &[("docs/a", "2\n")],
        )
        .await?;
    scene.neighbour.approve(&pr).await?;
    scene.stranger.approve(&pr).await?;
    scene.say(&pr, "land").await?;
    assert_has(
        &scene.status_on(&pr).await?,
        &["needs an approval of its present head"],
    );
    scene.reviewer.approve(&pr).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&pr).await?);

    // The label waives the approval for a committer's change, and not for a stranger's.
    let own = scene
        .propose_as(&scene.author, COMPILER, "Obvious", "", &[("docs/b", "1\n")])
        .await?;
    let fork = scene.github.fork(COMPILER, "stranger")?;
    scene
        .stranger
        .commit(&fork, "topic", "Also obvious", &[("docs/c", "1\n")])
        .await?;
    let foreign = scene
        .stranger
        .open_pr(COMPILER, "stranger:topic", "Also obvious", "")
        .await?;
    for pr in [&own, &foreign] {
        scene.reviewer.label(pr, "no-review").await?;
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick().await?;
    assert_eq!(
        (
            scene.is_merged(&own).await?,
            scene.is_merged(&foreign).await?
        ),
        (true, false)
    );
    scene.reviewer.approve(&foreign).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&foreign).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn asking_again_keeps_the_order_and_lands_nothing_else() -> Result<()> {
    let mut scene = Scene::new(
        &format!("checks = ['ci']\n{TESTS_FIRST}"),
        "checks = ['ci']",
    )
    .await?;
    let (test, compiler) = pair(&scene, "").await?;
    scene.say(&compiler, "land with tests#500").await?;
    for pr in [&test, &compiler] {
        scene
            .author
            .commit(
                &pr.repo,
                &scene.view(pr).await?.head_branch,
                "More",
                &[("more", "text\n")],
            )
            .await?;
        scene.github.report_check(pr, "ci", Conclusion::Success)?;
    }
    scene.tick().await?;
    for command in ["land", "skip-soak the bots are down"] {
        scene.say(&compiler, command).await?;
        assert_has(
            &scene.status_on(&compiler).await?,
            &["acme/tests#500 must land first"],
        );
        assert!(!scene.is_merged(&test).await?);
    }
    scene.say(&compiler, "cancel").await?;
    scene.say(&compiler, "land").await?;
    assert!(scene.is_merged(&compiler).await? && !scene.is_merged(&test).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_land_as_it_stands_is_refused_and_a_failed_check_is_told() -> Result<()> {
    let mut scene = Scene::new("checks = ['ci']", "").await?;
    scene.author.branch_from(COMPILER, "release", MAIN).await?;
    let (strayed, elsewhere) = (
        change(&scene, "strayed", "").await?,
        change(&scene, "elsewhere", "").await?,
    );
    for pr in [&strayed, &elsewhere] {
        scene.author.set_base(pr, "release").await?;
    }
    scene.reviewer.merge(&strayed).await?;
    let (dependent, conflicting, failing) = (
        change(&scene, "dependent", "Depends-On: #1").await?,
        change(&scene, "clash", "").await?,
        change(&scene, "failing", "").await?,
    );
    scene
        .neighbour
        .commit(COMPILER, MAIN, "Clash", &[("docs/clash", "other\n")])
        .await?;
    scene
        .github
        .report_check(&failing, "ci", Conclusion::Failure)?;
    let told = [
        (&elsewhere, "its base is `release`"),
        (&dependent, "merged into another branch"),
        (&conflicting, "it conflicts with `main`"),
        (&failing, "@author @reviewer A check"),
    ];
    for (pr, _) in told {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick().await?;
    scene.tick().await?;
    for (pr, what) in told {
        assert_has(&scene.notice_on(pr).await?, &[what]);
    }
    Ok(())
}
