//! What GitHub hides or fails to work out is unknown, and holds up nothing else.

use anyhow::Result;
use landbot::ports::{Forge, Found, Lookup};
use landbot_core::model::CheckState;
use landbot_sandbox::{MAIN, NewPr};

use super::{as_app, change};
use crate::support::scene::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_error_in_one_pull_request_stops_that_one_and_no_other() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let (odd, other) = (
        change(&scene, "docs/a").await?,
        change(&scene, "docs/b").await?,
    );
    scene.neighbour.request_changes(&odd, "Not yet").await?;
    let (github, prs) = (as_app(&scene).await?, [&odd, &other]);
    let lookups = prs.map(|pr| Lookup::Pull(pr.to_string().parse().unwrap()));
    for field in ["latestOpinionatedReviews", "statusCheckRollup", "baseRef"] {
        scene.github.fail_field(&odd, Some(field))?;
        let before = scene.github.spent().graphql;
        let found = github.look_up_each(&lookups).await;
        assert!(
            matches!(found[..], [Err(_), Ok(Found::Pull(_, Some(_)))]),
            "{field}"
        );
        assert_eq!(scene.github.spent().graphql, before + 1);
    }

    scene
        .github
        .fail_field(&odd, Some("latestOpinionatedReviews"))?;
    for pr in prs {
        scene.reviewer.command(pr, "/landbot land").await?;
    }
    scene.tick_in_trouble().await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &["Something went wrong"],
    );
    assert!(scene.is_merged(&other).await? && !scene.is_merged(&odd).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_fork_behind_an_ip_allow_list_hides_nothing_else_and_can_land() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let (stranger, fork) = (
        scene.stranger.clone(),
        scene.github.fork(COMPILER, "stranger")?,
    );
    let files = [("docs/a", "text\n")];
    stranger.commit(&fork, "topic", "A change", &files).await?;
    let pr = (stranger.open_pr(COMPILER, "stranger:topic", "A change", "")).await?;
    scene.reviewer.approve(&pr).await?;
    // The fork syncs by a pull request from main, which GitHub lists with every pull request into main.
    scene.innocent(COMPILER).await?;
    let head = format!("acme:{MAIN}");
    stranger.open(&fork, NewPr::new(&head, "Sync", "")).await?;
    scene.github.wall_off("stranger", true);

    scene.say(&pr, "land").await?;
    assert!(
        scene.is_merged(&pr).await?,
        "{:#?}",
        scene.said_on(&pr).await?
    );
    let replies = scene.github.transcript().exchanges.into_iter();
    let errors: String = replies
        .filter_map(|it| Some(it.reply?.get("errors")?.to_string()))
        .collect();
    assert_has(&errors, &["headRepository", "associatedPullRequests"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_in_a_repository_that_github_hides_for_a_while_is_not_taken_for_gone() -> Result<()>
{
    let (mut scene, _) = Scene::red(MERGE).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    let github = as_app(&scene).await?;
    scene.github.wall_off("acme", true);
    let found = github
        .look_up(&[Lookup::Pull(revert.to_string().parse()?)])
        .await;
    assert_has(&format!("{:#}", found.err().unwrap()), &["IP allow list"]);
    scene.tick_in_trouble().await?;
    scene.github.wall_off("acme", false);
    assert!(!scene.build("logged").await?);
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_that_github_does_not_list_yet_is_not_called_a_late_one() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = change(&scene, "docs/a").await?;
    scene.github.hide_pushes(true);
    scene.say(&pr, "land").await?;
    assert_has(
        &scene.notice_on(&pr).await?,
        &["lists no push", "in a minute"],
    );
    scene.github.hide_pushes(false);
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_queued_runs_are_the_heads_whichever_commit_is_listed_last() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let pr = change(&scene, "docs/a").await?;
    let branch = scene.view(&pr).await?.head_branch;
    (scene
        .author
        .commit(COMPILER, &branch, "More", &[("docs/b", "text\n")]))
    .await?;
    scene.github.start_pull_run(&pr, "Queued", &[])?;
    scene.github.misorder_commits();
    let lookup = [Lookup::Pull(pr.to_string().parse()?)];
    let Some(Found::Pull(_, Some(pull))) = as_app(&scene).await?.look_up(&lookup).await?.pop()
    else {
        panic!("{pr} was not found");
    };
    let checks = Vec::from_iter(pull.checks.iter().map(|it| (&*it.name, it.state)));
    assert_eq!(checks, [("Queued", CheckState::Running)]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_is_served_from_when_the_app_is_installed_on_it() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let (github, repo) = (as_app(&scene).await?, "other/library".parse()?);
    scene.github.create_repo("other/library")?;
    scene.github.set_private("other/library", true)?;
    scene.github.set_installed("other/library", false)?;
    assert_has(
        &github.git_token(&repo).await.unwrap_err().to_string(),
        &["not installed"],
    );
    assert!(github.is_private(&repo).await?);
    scene.github.set_installed("other/library", true)?;
    github.git_token(&repo).await?;
    github
        .commands_since(&repo, scene.github.now())
        .await
        .map(drop)
}
