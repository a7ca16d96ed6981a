//! What the queue lands first, and what it waits for.

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, MAIN, NewPr};

use super::{SOAK, change, pair};
use crate::support::{
    assert_within_contract,
    scene::{COMPILER, Scene, TESTS, assert_has},
};

#[tokio::test(flavor = "multi_thread")]
async fn a_declared_dependency_lands_and_soaks_first() -> Result<()> {
    let mut scene = Scene::new("", SOAK).await?;
    let (test, compiler) = pair(&scene, "Why.\r\n\r\nDepends-On: acme/tests#500").await?;
    let unrelated = change(&scene, "unrelated", "").await?;
    // This build ends after the test lands, but nothing shows that it held it.
    let too_early = scene.start_build("silent", &scene.tip(COMPILER))?;
    scene.say(&compiler, "land").await?;
    assert!(scene.is_merged(&test).await?);
    assert_has(
        &scene.notice_on(&compiler).await?,
        &["@reviewer Queued: acme/tests#500, then acme/compiler#1."],
    );

    scene.finish_build(too_early).await?;
    scene.build("logged").await?;
    assert_has(
        &scene.status_on(&compiler).await?,
        &[
            "needs 1 green build on `silent` (",
            "the next commit to acme/compiler does",
            "/landbot cancel",
        ],
    );
    scene.say(&unrelated, "land").await?;
    assert!(
        scene.is_merged(&unrelated).await? && !scene.is_merged(&compiler).await?,
        "a soak blocks only what depends on it"
    );

    scene.restart().await?;
    scene.build("silent").await?;
    let landed = scene
        .git(COMPILER, &["log", "-1", "--format=%an%n%B"])
        .await?;
    assert_eq!(
        landed.trim_end(),
        "author\nDo more (#1)\n\nWhy.\n\nDepends-On: acme/tests#500"
    );
    assert_eq!(
        scene.said_on(&compiler).await?.len(),
        2,
        "one reply and one status comment"
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_freeze_and_a_hold_end_by_themselves_and_a_revert_goes_first() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let (from, until) = (
        scene.github.now(),
        scene.github.now() + chrono::TimeDelta::hours(1),
    );
    let freeze = format!(
        "[[freeze]]\nfrom = '{}'\nuntil = '{}'\nreason = 'branching'",
        from.to_rfc3339(),
        until.to_rfc3339()
    );
    scene
        .neighbour
        .commit(
            COMPILER,
            MAIN,
            "Freeze",
            &[(".github/landbot.toml", &freeze)],
        )
        .await?;
    let bad = scene
        .land(COMPILER, "Bad", "", &[("docs/bad", "text\n")])
        .await?;
    // A pull request's own copy of the file counts for nothing.
    let first = scene
        .approved(COMPILER, "First", "", &[(".github/landbot.toml", "")])
        .await?;
    let held = change(&scene, "held", "").await?;
    scene.reviewer.command(&first, "/landbot land").await?;
    scene.reviewer.command(&held, "/landbot land").await?;
    scene.say(&held, "hold 3h thinking").await?;
    assert_has(
        &scene.status_on(&first).await?,
        &["the branch is frozen (`branching`) until"],
    );
    assert_has(
        &scene.status_on(&held).await?,
        &["held by reviewer until", "`thinking`"],
    );

    scene.author.revert(COMPILER, "undo", &bad.sha).await?;
    let revert = scene.author.open_pr(COMPILER, "undo", "Undo", "").await?;
    scene.reviewer.command(&revert, "/landbot land").await?;
    scene.after_hours(1).await?;
    assert_eq!(
        scene.git(COMPILER, &["log", "-2", "--format=%s"]).await?,
        "First (#2)\nUndo (#4)\n"
    );
    scene.after_hours(2).await?;
    assert!(scene.is_merged(&held).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broken_policy_leaves_the_last_good_one_in_force() -> Result<()> {
    let mut scene = Scene::new("checks = ['ci']", "").await?;
    let own = ".github/landbot.toml";
    scene
        .neighbour
        .commit(
            TESTS,
            MAIN,
            "Close",
            &[(
                own,
                "\u{feff}[[window]]\r\nopens = '0 0 29 2 *'\r\nlasts = '1s'\r\nzone = 'UTC'\r\n",
            )],
        )
        .await?;
    scene.tick().await?;
    scene
        .neighbour
        .commit(TESTS, MAIN, "Slip", &[(own, "\n[[windwo]]")])
        .await?;
    scene.restart().await?;
    scene.set_policy(COMPILER, "cheks = []")?;
    let (test, compiler) = pair(&scene, "").await?;
    for pr in [&test, &compiler] {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick_in_trouble().await?;
    assert_has(&scene.status_on(&compiler).await?, &["`ci` must run"]);
    assert_has(
        &scene.status_on(&test).await?,
        &["the landing window is closed until"],
    );
    let troubles = format!("{:?}", scene.engine.troubles());
    assert_has(
        &troubles,
        &[
            "acme-compiler.toml:2: unknown key `cheks`",
            "line 2: unknown key `windwo`",
            "last good",
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_queue_is_entered_one_at_a_time_and_followed() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    scene.github.enable_merge_queue(COMPILER)?;
    let (first, second) = (
        change(&scene, "first", "").await?,
        change(&scene, "second", "").await?,
    );
    scene.reviewer.command(&first, "/landbot land").await?;
    scene.say(&second, "land").await?;
    assert_has(
        &scene.status_on(&first).await?,
        &["it is in GitHub's merge queue"],
    );
    assert_has(
        &scene.status_on(&second).await?,
        &["acme/compiler#1 is ahead of it"],
    );

    assert_eq!(scene.github.advance_merge_queue(COMPILER)?, Some(1));
    scene.tick().await?;
    assert_has(&scene.status_on(&first).await?, &["**Landed.**"]);
    scene.github.eject_from_merge_queue(&second)?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&second).await?,
        &["dropped from GitHub's merge queue"],
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stack_lands_from_the_bottom_and_only_as_far_as_asked() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let bottom = change(&scene, "bottom", "").await?;
    let base = scene.view(&bottom).await?.head_branch;
    scene
        .author
        .branch_from(COMPILER, "users/author/top", &base)
        .await?;
    scene
        .author
        .commit(
            COMPILER,
            "users/author/top",
            "top",
            &[("docs/top", "text\n")],
        )
        .await?;
    let top = scene
        .author
        .open(
            COMPILER,
            NewPr {
                base: &base,
                ..NewPr::new("users/author/top", "top", "")
            },
        )
        .await?;
    scene.reviewer.approve(&top).await?;
    scene
        .github
        .create_stack(COMPILER, &[bottom.number, top.number])?;
    scene.say(&top, "land").await?;
    assert_has(
        &scene.status_on(&top).await?,
        &[
            "acme/compiler#2 is stacked on it",
            "acme/compiler#1 must land first",
        ],
    );
    assert!(!scene.is_merged(&bottom).await?);

    scene.say(&bottom, "land").await?;
    assert!(scene.is_merged(&bottom).await?);
    // GitHub rebases the rest of the stack, and nobody has seen that head.
    assert_has(
        &scene.status_on(&top).await?,
        &["**Not landed:**", "pushed to after it was queued"],
    );
    scene.say(&top, "land").await?;
    assert!(scene.is_merged(&top).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_write_whose_answer_is_lost_is_not_made_again() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = change(&scene, "change", "").await?;
    scene.github.expire_tokens();
    scene.github.fail_after_writes(10);
    scene.reviewer.command(&pr, "/landbot land").await?;
    scene.tick_in_trouble().await?;
    scene.tick().await?;
    let sent = scene.github.transcript().by(BOT_LOGIN).exchanges;
    let writes: Vec<String> = sent
        .iter()
        .filter(|it| it.wrote && it.path.starts_with("/repos"))
        .map(|it| format!("{} {}", it.method, it.status))
        .collect();
    // The reaction, the merge, the reply, the check run and the status comment.
    assert_eq!(
        writes,
        ["POST 500", "PUT 500", "POST 500", "POST 500", "POST 500"]
    );
    assert_has(&scene.status_on(&pr).await?, &["**Landed.**"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_lands_while_the_builders_that_it_soaks_on_cannot_be_read() -> Result<()> {
    let lab = "buildbot = 'http://127.0.0.1:1'\n[[builders]]\nnames = ['far']\nsource = 'buildbot'\n[[soak]]\npaths = ['lib/']\nbuilders = ['far']";
    let mut scene = Scene::new("", "").await?;
    scene.set_policy(COMPILER, lab)?;
    let ((_, soaking), other) = (pair(&scene, "").await?, change(&scene, "other", "").await?);
    for pr in [&soaking, &other] {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick_in_trouble().await?;
    assert_has(
        &scene.status_on(&soaking).await?,
        &["Buildbot cannot be reached"],
    );
    assert!(scene.is_merged(&other).await? && !scene.is_merged(&soaking).await?);
    Ok(())
}
