//! What `plan` and `status` say of a change that was reverted.

use anyhow::Result;
use landbot_sandbox::MAIN;
use serde_json::{Value, json};

use super::bare;
use crate::support::{
    assert_within_contract,
    breakage::{RIGHT, with_volume},
    process::{Service, run},
    scene::{COMPILER, OPEN, SOURCE, Scene, assert_has},
};

/// The number, the state and what it replaces, for each step of a plan that is made with no service and no policy.
async fn steps(scene: &Scene, pr: &str) -> Value {
    let plan = bare(scene, "", &["plan", "-R", COMPILER, pr, "--json"])
        .await
        .json();
    let steps = plan["steps"].as_array().unwrap().iter();
    steps
        .map(|it| json!([it["number"], it["state"], it["replaces"]]))
        .collect()
}

async fn bury(scene: &Scene) -> Result<()> {
    let checkout = scene.neighbour.checkout(COMPILER, MAIN).await?;
    for _ in 0..101 {
        checkout
            .git(&["commit", "--allow-empty", "-m", "Go on"])
            .await?;
    }
    checkout.push().await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_with_no_service_knows_of_a_revert_and_a_reapply_however_old() -> Result<()> {
    let (mut scene, _, draft) = Scene::reverted(OPEN).await?;
    let reverted = json!([[1, "reverted", []]]);
    assert_eq!(steps(&scene, "1").await, reverted);
    bury(&scene).await?;
    assert_eq!(steps(&scene, "1").await, reverted);

    scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await?;
    if !scene.is_merged(&draft.pr).await? {
        scene.reviewer.merge(&draft.pr).await?;
    }
    assert_eq!(
        steps(&scene, "1").await,
        json!([[draft.pr.number, "landed", ["acme/compiler#1"]]])
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn status_lists_a_revert_only_until_it_is_merged() -> Result<()> {
    let (scene, _) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    let service = Service::spawn(&scene.config_file(), &[])
        .await?
        .ready()
        .await?;
    let status = async |words: &str| {
        landbot_sandbox::story::wait_for(words, || async {
            let text = run(&mut scene.cli(&["status", "--url", &service.url]))
                .await
                .ok();
            Ok(text.contains(words).then_some(text))
        })
        .await
    };
    assert_has(
        &status("acme/compiler#2 would revert acme/compiler#1").await?,
        &["\nrevert  "],
    );
    scene.reviewer.merge(&revert.pr).await?;
    let after = status("1 reverted change yet to be reapplied").await?;
    assert!(!after.contains("\nrevert  "), "{after}");
    Ok(())
}
