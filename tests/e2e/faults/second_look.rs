//! What landbot reads again before it opens a revert.

use std::time::Duration;

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, Exchange, MAIN, story::wait_for};

use crate::{
    service::without_polls,
    support::{
        process::Service,
        scene::{COMPILER, Landed, OPEN, Scene, TESTS},
    },
};

fn seeks_branch(exchange: &Exchange) -> bool {
    exchange.query.iter().any(|(name, _)| name == "head")
}

/// Only the second look reads the comments. Returns once it has read all else, with no answer about those.
async fn looking() -> Result<(Scene, Service, Landed)> {
    let (scene, service) = without_polls(OPEN).await?;
    scene.github.set_webhook_url(Some(&service.webhook_url()));
    assert!(scene.build_unseen("logged").await?);
    let culprit = scene.land_typo().await?;
    (scene.github).stall_requests_with(&format!("{COMPILER}/issues/comments"));
    scene.github.take_transcript();
    assert!(!scene.build_unseen("logged").await?);

    let lists_pulls = |it: &&Exchange| format!("{:?}", it.request).contains("pullRequests(states");
    wait_for("the reads that go beside the comments", || async {
        let sent = scene.github.transcript().by(BOT_LOGIN).exchanges;
        let lists = sent.iter().filter(lists_pulls).count();
        Ok((lists >= 2 && sent.iter().any(seeks_branch)).then_some(()))
    })
    .await?;
    assert!(
        !service.log().contains("is taking more than"),
        "the comments were given up on first"
    );
    Ok((scene, service, culprit))
}

#[tokio::test(flavor = "multi_thread")]
async fn its_reads_go_side_by_side_and_nothing_is_pushed_before_the_last() -> Result<()> {
    let (scene, _service, _) = looking().await?;
    assert!(scene.github.pushed_objects().is_empty());
    scene.github.stall(false);
    scene.revert_of("Add volume").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_a_person_opens_while_it_is_kept_waiting_is_not_doubled() -> Result<()> {
    let (scene, service, culprit) = looking().await?;
    scene.github.set_webhook_url(None);
    let theirs = scene.revert_by_hand(&culprit).await?;
    // An answer elsewhere shows that the turn has stopped waiting for the comments.
    let elsewhere = scene.author.open_issue(TESTS, "Talk", "").await?;
    scene.pass(1);
    (scene.deliver(&service.webhook_url(), 1, &elsewhere, "/landbot help")).await?;
    wait_for("the answer", || async {
        Ok(scene.said_on(&elsewhere).await?.pop())
    })
    .await?;
    scene.github.stall(false);
    wait_for("landbot to follow their revert", || async {
        let said = scene.said_on(&culprit.pr).await?.join("\n");
        Ok(said.contains(&theirs.to_string()).then_some(()))
    })
    .await?;
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_is_sought_once_though_its_revert_is_worked_out_again_later() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    // The revert's commit then gets another date.
    let github = scene.github.clone();
    (scene.before_next_write(async move { github.advance(Duration::from_secs(5)) })).await;
    scene.github.take_transcript();
    scene.tick().await?;
    let sent = scene.github.transcript().by(BOT_LOGIN).exchanges;
    assert_eq!(sent.iter().filter(|it| seeks_branch(it)).count(), 1);
    scene.only(COMPILER, "Revert").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_that_has_not_moved_is_not_fetched_again() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    let github = scene.github.clone();
    (scene.before_next_write(async move { drop(github.take_transcript()) })).await;
    scene.tick().await?;
    let sent = scene.github.transcript().by(BOT_LOGIN).exchanges;
    let first_of_git = sent.iter().find(|it| it.path.contains(".git/")).unwrap();
    assert_eq!(first_of_git.query[0].1, "git-receive-pack");
    scene.only(COMPILER, "Revert").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_branch_whose_tip_cannot_be_read_is_fetched() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    let (github, author) = (scene.github.clone(), scene.author.clone());
    let theirs = async move {
        author.revert(COMPILER, MAIN, &culprit.sha).await.unwrap();
        github.fail_requests_with(&format!("{COMPILER}/branches/{MAIN}"));
    };
    scene.before_next_write(theirs).await;
    scene.tick().await?;
    let opened = scene.author.prs(COMPILER).await?;
    assert!(!opened.iter().any(|it| it.title.starts_with("Revert")));
    scene.only(COMPILER, "Reapply").await.map(drop)
}
