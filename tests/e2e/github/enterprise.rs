//! GitHub Enterprise Server, which has other addresses and fewer features.

use anyhow::Result;

use super::change;
use crate::support::{process::run, scene::*};

async fn move_to_enterprise_server(scene: &mut Scene) -> Result<()> {
    let config = std::fs::read_to_string(scene.config_file())?;
    let api_url = |url: &str| format!("api_url = \"{url}\"");
    let root = scene.github.become_enterprise_server();
    let config = config.replace(&api_url(scene.github.url()), &api_url(&root));
    std::fs::write(scene.config_file(), config)?;
    scene.restart().await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_reverts_and_lands_there_and_doctor_says_what_is_lacking() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    move_to_enterprise_server(&mut scene).await?;
    scene.land_typo().await?;
    assert!(!scene.build("logged").await?);
    let revert = scene.only(COMPILER, "Revert").await?;
    scene.say(&revert.pr, "land").await?;
    assert!(scene.is_merged(&revert.pr).await?);
    assert!(scene.build("logged").await?);

    // The command is on the second page of comments.
    let pr = change(&scene, "docs/a").await?;
    for _ in 0..100 {
        scene.neighbour.comment(&pr, "A remark").await?;
    }
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    let said = run(&mut scene.cli(&["doctor"])).await.out;
    assert_has(&said, &["ok       reads", "have no `stack`"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_enters_a_merge_queue_there() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    move_to_enterprise_server(&mut scene).await?;
    scene.github.enable_merge_queue(COMPILER)?;
    let pr = change(&scene, "docs/a").await?;
    scene.say(&pr, "land").await?;
    assert_eq!(scene.github.advance_merge_queue(COMPILER)?, Some(pr.number));
    scene.tick().await?;
    assert_has(&scene.status_on(&pr).await?, &["**Landed.**"]);

    let mut mutations = scene.github.transcript();
    let is_mutation = |body: &serde_json::Value| body.to_string().contains("enqueuePullRequest");
    (mutations.exchanges).retain(|it| it.request.as_ref().is_some_and(is_mutation));
    assert_eq!(
        (
            mutations.exchanges.len(),
            landbot_contract::check(&mutations)
        ),
        (1, Vec::new())
    );
    Ok(())
}
