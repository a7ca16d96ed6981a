//! From a revert to the change's return, or to giving it up.

use anyhow::Result;
use landbot::engine::Reach;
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
            "What was wrong",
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
async fn each_condition_alone_keeps_the_reapply_out() -> Result<()> {
    let (mut scene, _, draft) =
        Scene::reverted(&format!("checks = [\"pre-merge\"]\n{OPEN}")).await?;
    let (pr, branch) = (&draft.pr, &draft.head_branch);
    let waits_for = async |scene: &mut Scene, what: &str| -> Result<()> {
        scene.tick().await?;
        assert!(!scene.is_merged(pr).await?);
        let status = scene.status_on(pr).await?;
        let items = status
            .lines()
            .filter(|line| line.trim_start().starts_with("- ") && !line.contains("in place of"));
        assert!(
            matches!(items.collect::<Vec<_>>()[..], [item] if item.contains(what)),
            "not just {what:?} in:\n{status}"
        );
        Ok(())
    };
    let push = async |scene: &Scene, factor: &str| -> Result<()> {
        scene
            .author
            .commit(COMPILER, branch, "Work", &[(SOURCE, &with_volume(factor))])
            .await?;
        scene.pass(1);
        scene
            .github
            .report_check(pr, "pre-merge", Conclusion::Success)
    };

    push(&scene, RIGHT).await?;
    scene.reviewer.approve(pr).await?;
    waits_for(&mut scene, "marked ready").await?;

    // The approval is of an older head, and those of the author and a stranger do not count.
    push(&scene, "(depth)").await?;
    scene.author.mark_ready(pr).await?;
    scene.author.approve(pr).await?;
    scene.stranger.approve(pr).await?;
    waits_for(&mut scene, "an approval by someone else").await?;

    push(&scene, TYPO).await?;
    scene.reviewer.approve(pr).await?;
    waits_for(&mut scene, "a push with the fix").await?;

    scene
        .author
        .commit(
            COMPILER,
            branch,
            "Mend it",
            &[(SOURCE, &with_volume(RIGHT))],
        )
        .await?;
    scene.pass(1);
    scene.reviewer.approve(pr).await?;
    waits_for(&mut scene, "`pre-merge` must run").await?;

    scene.author.command(pr, "/landbot cancel").await?;
    scene
        .github
        .report_check(pr, "pre-merge", Conclusion::Success)?;
    waits_for(&mut scene, "an approval by someone else").await?;

    scene.reviewer.approve(pr).await?;
    scene.tick().await?;
    assert!(scene.is_merged(pr).await?);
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
        .open_pr(COMPILER, &head, "Measure boxes", "")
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
async fn the_authors_own_reapply_replaces_the_draft_and_a_strangers_does_not() -> Result<()> {
    let (mut scene, culprit, draft) = Scene::reverted(OPEN).await?;
    let files = [(SOURCE, &*with_volume(RIGHT))];
    let fork = scene.github.fork(COMPILER, "stranger")?;
    scene
        .stranger
        .commit(&fork, "mine", "Add volume", &files)
        .await?;
    scene
        .stranger
        .open_pr(COMPILER, "stranger:mine", "Reland #1", "")
        .await?;
    scene.tick().await?;
    assert!(scene.view(&draft.pr).await?.open);

    let own = scene
        .approved(COMPILER, "Add volume (take 2)", "", &files)
        .await?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Reapply").await?.open);
    assert_has(
        &scene.status_on(&draft.pr).await?,
        &[&format!("{own} reapplies the change instead")],
    );
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("{own} reapplies it")],
    );
    assert!(!scene.is_merged(&own).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reapply_that_breaks_again_is_a_new_culprit_with_the_same_author() -> Result<()> {
    let (mut scene, culprit, draft) = Scene::reverted(OPEN).await?;
    let no_fix = with_volume(TYPO).replace("int base", "const int base");
    scene.mend(&draft, &[(SOURCE, &no_fix)]).await?;
    let reapply = scene.tip(COMPILER);
    // No build has been green since before the original.
    assert!(!scene.build("logged").await?);

    let reverts = scene.opened(COMPILER, "Revert").await?;
    assert_eq!(reverts.len(), 2, "{:#?}", scene.incidents().await?);
    assert!(
        reverts[1]
            .body
            .starts_with(&format!("This reverts commit {reapply}.\n\n")),
        "{}",
        reverts[1].body
    );
    assert_has(
        &scene.notice_on(&draft.pr).await?,
        &["@author @reviewer This change broke"],
    );

    scene.say(&reverts[1].pr, "land").await?;
    let drafts = scene.opened(COMPILER, "Reapply").await?;
    assert_eq!(drafts.len(), 2);
    assert!(
        drafts[1].body.ends_with(draft.body.lines().last().unwrap()),
        "{}",
        drafts[1].body
    );
    assert!(!drafts[1].body.contains(&culprit.sha));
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
async fn a_draft_that_is_rewritten_whole_is_still_the_reapply() -> Result<()> {
    let (mut scene, culprit, draft) = Scene::reverted(OPEN).await?;
    let rewritten = format!("{SOURCE_TEXT}\n#define VOLUME(w, h, d) ((w) * (h) * (d))\n");
    scene.mend(&draft, &[(SOURCE, &rewritten)]).await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["**Reapplied**"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_draft_gets_one_reminder_and_is_then_closed() -> Result<()> {
    let policy = format!("{OPEN}[reapply]\nremind_after = \"24h\"\ngive_up_after = \"72h\"");
    let (mut scene, culprit, draft) = Scene::reverted(&policy).await?;
    for (hours, reminders) in [(23, 0), (2, 1), (30, 1)] {
        scene.after_hours(hours).await?;
        let said = scene.said_on(&culprit.pr).await?;
        assert_eq!(
            said.iter().filter(|it| it.contains("is idle")).count(),
            reminders
        );
    }
    assert!(scene.view(&draft.pr).await?.open);
    scene.after_hours(18).await?;
    assert!(!scene.only(COMPILER, "Reapply").await?.open);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["stopped following", "`/landbot reapply`"],
    );

    scene.say(&culprit.pr, "reapply").await?;
    assert!(scene.opened(COMPILER, "Reapply").await?[1].open);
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

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_revert_with_no_incident_gets_a_draft_that_stays_closed_until_asked_for()
-> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    scene
        .neighbour
        .merge(&scene.revert_by_hand(&change).await?)
        .await?;
    scene.tick().await?;
    let draft = scene.only(COMPILER, "Reapply").await?;
    assert!(!draft.body.contains("What was wrong"));

    scene.author.close(&draft.pr).await?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Reapply").await?.open);
    scene.say(&change.pr, "reapply").await?;
    assert!(scene.opened(COMPILER, "Reapply").await?[1].open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_draft_brings_back_all_that_one_revert_took_out() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let first = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    let second = scene
        .land(
            COMPILER,
            "Double it",
            "",
            &[(SOURCE, &with_volume("depth * 2"))],
        )
        .await?;
    scene
        .neighbour
        .commit(COMPILER, MAIN, "Revert #1 and #2", &[(SOURCE, SOURCE_TEXT)])
        .await?;
    scene.tick().await?;
    let draft = scene.only(COMPILER, "Reapply").await?;
    assert_has(&draft.body, &[&first.sha, &second.sha]);

    // A push that changes nothing is no fix.
    scene.mend(&draft, &[]).await?;
    assert!(!scene.is_merged(&draft.pr).await?);
    scene
        .author
        .commit(
            COMPILER,
            &draft.head_branch,
            "Mend it",
            &[(SOURCE, &with_volume("depth * 3"))],
        )
        .await?;
    scene.reviewer.approve(&draft.pr).await?;
    scene.tick().await?;
    for original in [first, second] {
        assert_has(
            &scene.status_on(&original.pr).await?,
            &[&format!("**Reapplied** by {}", draft.pr)],
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn words_alone_make_no_revert_and_a_workaround_is_not_brought_back() -> Result<()> {
    let mut scene = Scene::new(OPEN, "").await?;
    let files = [
        (SOURCE, &*with_volume(RIGHT)),
        ("lib/extra.c", "int extra;\n"),
    ];
    let change = scene.land(COMPILER, "Add volume", "", &files).await?;
    let says_so = format!("This reverts commit {}.", change.sha);
    scene
        .land(COMPILER, "Tidy the notes", &says_so, &[("notes/a", "a\n")])
        .await?;
    scene
        .land(
            COMPILER,
            "Revert \"Add volume (#1)\"",
            &says_so,
            &[(SOURCE, SOURCE_TEXT)],
        )
        .await?;
    let workaround = scene
        .land(
            COMPILER,
            "Hide border for now",
            "",
            &[(HEADER, "int area(int, int);\n")],
        )
        .await?;
    scene
        .land(COMPILER, "Show border again", "", &[(HEADER, HEADER_TEXT)])
        .await?;
    scene.tick().await?;
    scene.assert_silent_on(&change.pr).await?;
    scene.assert_silent_on(&workaround.pr).await?;
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_of_a_revert_is_a_reapply_and_needs_review() -> Result<()> {
    let (mut scene, culprit, _) = Scene::reverted(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    let nested = scene
        .revert_by_hand(&Landed {
            pr: revert.pr.clone(),
            sha: revert.merged_as.unwrap(),
        })
        .await?;
    scene.say(&nested, "land").await?;
    assert_has(&scene.status_on(&nested).await?, &["needs an approval"]);

    scene.reviewer.approve(&nested).await?;
    scene.tick().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("**Reapplied** by {nested}")],
    );
    assert!(!scene.only(COMPILER, "Reapply").await?.open);

    // It is the same change again, and so is a culprit again.
    assert!(!scene.build("logged").await?);
    let reverts = scene.opened(COMPILER, "Revert").await?;
    assert_eq!(reverts.len(), 2, "{:#?}", scene.incidents().await?);
    assert_has(
        &reverts[1].body,
        &[&format!("This reverts commit {}.", scene.tip(COMPILER))],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_culprit_whose_body_speaks_of_a_revert_is_reverted_like_any_other() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let change = scene
        .land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(RIGHT))])
        .await?;
    let revert = scene.neighbour.revert(COMPILER, MAIN, &change.sha).await?;
    scene.build_unseen("logged").await?;
    let body = format!(
        "This reverts commit {revert}.\n\n* Revert \"Debug\"\n\nThis reverts commit {}.",
        "1234abcd".repeat(5)
    );
    let culprit = scene
        .land(
            COMPILER,
            "Add volume",
            &body,
            &[(SOURCE, &with_volume(TYPO))],
        )
        .await?;
    scene.build("logged").await?;
    assert_has(&scene.only(COMPILER, "Revert").await?.body, &[&culprit.sha]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approval_keeps_what_an_earlier_land_asked_for() -> Result<()> {
    let (mut scene, _, draft) = Scene::reverted(OPEN).await?;
    assert!(scene.build("logged").await?);
    let mut others = Vec::new();
    for name in ["first", "companion"] {
        others.push(
            scene
                .propose_as(&scene.author, COMPILER, name, "", &[(name, "text\n")])
                .await?,
        );
    }
    let (first, companion) = (&others[0], &others[1]);
    scene.pass(1);
    scene
        .say(&draft.pr, &format!("land with {companion} after {first}"))
        .await?;
    scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await?;
    assert_has(
        &scene.status_on(&draft.pr).await?,
        &["on the approval of reviewer", &format!("after {first}")],
    );
    assert!(!scene.is_merged(&draft.pr).await?);

    scene.reviewer.merge(first).await?;
    scene.reviewer.approve(companion).await?;
    for _ in 0..2 {
        scene.build("logged").await?;
    }
    assert!(scene.is_merged(&draft.pr).await? && scene.is_merged(companion).await?);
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
async fn a_queued_reapply_outlasts_the_time_to_give_up_and_leaves_landbot_at_rest() -> Result<()> {
    let (mut scene, pr) =
        queued_reapply("[reapply]\nremind_after = \"24h\"\ngive_up_after = \"72h\"").await?;
    scene.pass(73 * 3600);
    scene.engine.turn(Reach::Everything).await?;
    let wake = scene.engine.wake();
    assert!(
        wake.is_none_or(|wake| wake > scene.github.now()),
        "{wake:?}"
    );
    (scene.github).report_check(&pr, "pre-merge", Conclusion::Success)?;
    scene.tick().await?;
    assert!(scene.is_merged(&pr).await?);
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
