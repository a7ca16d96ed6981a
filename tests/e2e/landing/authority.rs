//! The queue merges only what a committer saw and asked for.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use super::change;
use crate::support::scene::{COMPILER, Scene, assert_has};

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
        &["I have not queued this", "was pushed to"],
    );
    assert_has(
        &scene.notice_on(&edited).await?,
        &["I have not queued this", "was edited"],
    );
    assert_has(&scene.notice_on(&reworded).await?, &["was edited"]);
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
        &["needs an approval of its latest commit"],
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
