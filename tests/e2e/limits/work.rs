//! What landbot spares itself when nothing that matters has happened.

use anyhow::Result;
use landbot::{engine::Reach, store::Hint};
use landbot_core::PrNumber;
use landbot_sandbox::{Channel, story::wait_for};

use super::take_requests;
use crate::support::scene::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_poll_fetches_nothing_and_costs_no_rest_quota() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    scene.tick().await?;
    scene.tick().await?;
    let before = scene.github.spent().rest;
    scene.github.take_transcript();
    scene.tick().await?;
    let all = scene.github.transcript().exchanges;
    assert!(all.iter().all(|it| it.channel != Channel::Git), "{all:#?}");
    assert_eq!(scene.github.spent().rest, before, "{all:#?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn green_builds_and_other_peoples_pull_requests_wait_for_the_poll() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let tip = Some(scene.tip(COMPILER).parse()?);
    take_requests(&scene);
    for (id, (event, pull, commit, failed)) in [
        ("workflow_run", None, tip.clone(), None),
        ("workflow_run", None, tip, Some("no builder")),
        (
            "status",
            None,
            Some("1".repeat(40).parse()?),
            Some("logged"),
        ),
        ("pull_request", Some(PrNumber(77)), None, None),
    ]
    .into_iter()
    .enumerate()
    {
        let hint = Hint {
            event: event.to_owned(),
            repo: COMPILER.parse()?,
            pull,
            commit,
            branch: None,
            failed: failed.map(str::to_owned),
        };
        let (id, now) = (id.to_string(), scene.github.now());
        scene.store.receive(&id, &hint, None, now).await?;
        scene.engine.turn(Reach::Hinted).await?;
        assert_eq!(take_requests(&scene).len(), 0, "{hint:?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_red_build_does_not_wait_for_the_poll() -> Result<()> {
    let (scene, service) = crate::service::without_polls(OPEN).await?;
    scene.github.set_webhook_url(Some(&service.webhook_url()));
    assert!(scene.build_unseen("logged").await?);
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    wait_for("the revert", || async {
        Ok(scene.opened(COMPILER, "Revert").await?.pop())
    })
    .await
    .map(drop)
}
