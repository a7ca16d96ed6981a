//! From a revert to the change's return, or to giving it up.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN, Pr};

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn the_draft_credits_the_author_and_lands_once_mended_and_approved() -> Result<()> {
    let (mut scene, culprit, draft) = Scene::reverted(OPEN).await?;
    assert!(draft.draft);
    assert_eq!(draft.title, "Reapply \"Add volume (#1)\"");
    assert_has(
        &draft.body,
        &[
            &format!("This relands commit {}", culprit.sha),
            "it was blamed for breaking",
            TYPO,
        ],
    );
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &["@author", &draft.pr.to_string(), &draft.head_branch],
    );

    scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await?;
    assert_eq!(scene.file(COMPILER, SOURCE).await?, with_volume(RIGHT));
    let credit = scene
        .git(
            COMPILER,
            &["log", "-1", "--format=%(trailers:key=Co-authored-by)", MAIN],
        )
        .await?;
    assert_has(&credit, &["Co-authored-by: author <"]);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["**Reapplied** by acme/compiler#3"],
    );
    assert_eq!(scene.incidents().await?[0].ended, None);
    assert!(scene.build("logged").await?);
    assert!(scene.incidents().await?[0].ended.is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_author_without_write_access_gets_commands_that_work_from_a_fork() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let (stranger, fork) = (
        scene.stranger.clone(),
        scene.github.fork(COMPILER, "stranger")?,
    );
    stranger
        .commit(
            &fork,
            "volume",
            "Add volume",
            &[(SOURCE, &with_volume(TYPO))],
        )
        .await?;
    let original = stranger
        .open_pr(COMPILER, "stranger:volume", "Add volume", "")
        .await?;
    scene.reviewer.merge(&original).await?;
    scene.build("logged").await?;
    scene
        .say(&scene.only(COMPILER, "Revert").await?.pr, "land")
        .await?;
    assert!(scene.opened(COMPILER, "Reapply").await?.is_empty());
    assert_has(
        &scene.notice_on(&original).await?,
        &["@reviewer @stranger "],
    );

    let clone = stranger.checkout(&fork, MAIN).await?;
    for (remote, repo) in [("origin", fork.as_str()), ("upstream", COMPILER)] {
        clone
            .git(&["remote", "add", remote, &scene.github.clone_url(repo)])
            .await?;
    }
    for line in scene.status_on(&original).await?.lines() {
        if let Some(command) = line.strip_prefix("git ") {
            clone.git(&command.split(' ').collect::<Vec<_>>()).await?;
        } else if line.starts_with("# make the fix") {
            assert_eq!(
                std::fs::read_to_string(clone.path().join(SOURCE))?,
                with_volume(TYPO)
            );
            clone.write(&[(SOURCE, &with_volume(RIGHT))]).await?;
            clone.commit("Spell it right").await?;
        }
    }
    let head = format!(
        "stranger:{}",
        clone.git(&["branch", "--show-current"]).await?
    );
    let again = stranger
        .open_pr(COMPILER, &head, "Reapply \"Add volume (#1)\"", "")
        .await?;
    scene.reviewer.approve(&again).await?;
    scene.tick().await?;
    assert_has(
        &scene.status_on(&again).await?,
        &["**Reapplies** acme/compiler#1", "`/landbot land`"],
    );
    assert!(!scene.is_merged(&again).await?);

    scene.say(&again, "land").await?;
    assert_has(
        &scene.status_on(&original).await?,
        &[&format!("**Reapplied** by {again}")],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_on_the_original_is_heard_before_its_reapply_is_reverted() -> Result<()> {
    let (mut scene, culprit, draft) = Scene::reverted(OPEN).await?;
    let no_fix = with_volume(TYPO).replace("int base", "const int base");
    scene.mend(&draft, &[(SOURCE, &no_fix)]).await?;
    assert!(!scene.build_unseen("logged").await?);
    scene
        .neighbour
        .command(&culprit.pr, "/landbot hold 1h")
        .await?;
    scene.github.fail_requests_with("collaborators/neighbour");
    scene.tick_in_trouble().await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &[&format!("stopped by a command on {}", culprit.pr)],
    );

    scene.github.fail_requests(false);
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await?;
    scene.after_hours(1).await?;
    assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), 2);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_lands_right_after_a_force_push_gets_its_draft() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    scene
        .land(COMPILER, "Add a secret", "", &[("docs/secret", "text\n")])
        .await?;
    scene.tick().await?;

    let checkout = scene
        .neighbour
        .checkout(COMPILER, landbot_sandbox::MAIN)
        .await?;
    checkout.git(&["reset", "--hard", &change.sha]).await?;
    checkout.force_push().await?;
    drop(checkout);
    scene
        .neighbour
        .merge(&scene.revert_by_hand(&change).await?)
        .await?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Reapply").await?.draft);
    Ok(())
}

/// landbot's reapply is mended and approved, and waits only for its check.
async fn queued_reapply(policy: &str) -> Result<(Scene, Pr)> {
    let policy = format!("checks = [\"pre-merge\"]\n{OPEN}{policy}");
    let (mut scene, _, draft) = Scene::reverted(&policy).await?;
    scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await?;
    assert_has(
        &scene.status_on(&draft.pr).await?,
        &["`pre-merge` must run"],
    );
    Ok((scene, draft.pr))
}

/// The author pushes the change to main, just as the check of the queued reapply passes.
async fn come_back_by_hand(scene: &Scene, queued: &Pr) -> Result<()> {
    let files = [(SOURCE, &*with_volume(RIGHT))];
    let title = "Reapply \"Add volume (#1)\"";
    scene.author.commit(COMPILER, MAIN, title, &files).await?;
    (scene.github).report_check(queued, "pre-merge", Conclusion::Success)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queued_reapply_is_closed_if_the_change_comes_back_just_as_it_is_ready() -> Result<()> {
    // Nothing fails, or the closing does, or the reading of the change that decides on it.
    for failing in [
        None,
        Some(r#""state":"closed""#),
        Some("pullRequest(number: 1)"),
    ] {
        let (mut scene, pr) = queued_reapply("").await?;
        come_back_by_hand(&scene, &pr).await?;
        if let Some(text) = failing {
            scene.github.fail_requests_with(text);
            for _ in 0..5 {
                scene.tick_in_trouble().await?;
            }
            assert!(scene.view(&pr).await?.open, "{text}");
            scene.github.fail_requests(false);
        }
        scene.after_hours(1).await?;
        assert!(!scene.is_merged(&pr).await?, "{failing:?}");
        assert_has(
            &scene.status_on(&pr).await?,
            &["has brought the change back already"],
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reapply_that_cannot_be_closed_is_not_merged_instead() -> Result<()> {
    let (mut scene, pr) = queued_reapply("").await?;
    come_back_by_hand(&scene, &pr).await?;
    scene.github.fail_requests_with(r#""state":"closed""#);
    for _ in 0..12 {
        scene.tick_in_trouble().await?;
        scene.pass(2 * 3600);
    }
    scene.tick().await?;
    assert!(scene.view(&pr).await?.open);
    assert_has(
        &scene.notice_on(&pr).await?,
        &["meant to close it and could not"],
    );
    Ok(())
}
