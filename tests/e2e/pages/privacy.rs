//! Nothing of a private repository is shown unless the operator allows it.

use anyhow::Result;

use super::{PAGES, Site};
use crate::support::{
    breakage::TYPO,
    http,
    scene::{COMPILER, OPEN, Scene, TESTS, assert_has},
};

/// Every page, API reply and metric.
async fn everything(site: &Site, incident: &str) -> Result<String> {
    let api =
        ["status", "incidents", "builders", "commands", "record"].map(|it| format!("api/v1/{it}"));
    let others = [
        "metrics".to_owned(),
        format!("incidents/{incident}"),
        format!("api/v1/incidents/{incident}"),
    ];
    let mut all = String::new();
    for path in PAGES
        .map(str::to_owned)
        .into_iter()
        .chain(api)
        .chain(others)
    {
        all.push_str(&http::get(site.at(&path)).await?.text().await?);
    }
    Ok(all)
}

/// A red compiler, with a held culprit, a plan across both repositories, and a broken policy file in each.
async fn busy() -> Result<(Scene, String)> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    scene.say(&culprit.pr, "hold 9h compiler-reason").await?;
    let test = (scene.propose_as(
        &scene.author,
        TESTS,
        "tests-title",
        "",
        &[("unit/a.txt", "a\n")],
    ))
    .await?;
    let body = format!("Depends-On: {test}");
    let change = scene
        .approved(COMPILER, "compiler-title", &body, &[("docs/a", "a\n")])
        .await?;
    scene.say(&change, &format!("land with {test}")).await?;
    scene.say(&test, "hold 9h tests-reason").await?;
    for (repo, text) in [(COMPILER, "compiler-key = 1\n"), (TESTS, "tests-key = 1\n")] {
        let file = (landbot_core::policy::OWN_POLICY_PATH, text);
        scene
            .neighbour
            .commit(repo, landbot_sandbox::MAIN, "Set a policy", &[file])
            .await?;
    }
    scene.tick_in_trouble().await?;
    let id = scene.incidents().await?.remove(0).id;
    Ok((scene, id))
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_that_turns_private_leaves_every_route() -> Result<()> {
    let (mut scene, incident) = busy().await?;
    let site = Site::of(&scene).await?;
    let of_compiler = [
        COMPILER,
        "compiler#",
        "compiler-title",
        "compiler-reason",
        "compiler-key",
        "logged",
        TYPO,
    ];
    let of_tests = [TESTS, "tests#", "tests-title", "tests-reason", "tests-key"];
    for (private, secrets, public) in [
        (
            TESTS,
            &of_tests[..],
            &["is <em>red</em>", "compiler-reason", "compiler-key"][..],
        ),
        (COMPILER, &of_compiler, &["tests-reason", "tests-key"]),
    ] {
        for repo in [COMPILER, TESTS] {
            scene.github.set_private(repo, repo == private)?;
        }
        scene.pass(301);
        scene.tick_in_trouble().await?;
        let all = everything(&site, &incident).await?;
        for secret in secrets {
            assert!(!all.contains(secret), "{secret:?} is shown:\n{all}");
        }
        assert_has(&all, public);
        assert_has(&site.get("").await?, &["private repository is left out"]);
        assert_eq!(site.code(&format!("incidents/{incident}")).await?, 404);

        let allowed = Site::with(&scene, |it| {
            it.web.show_private = vec![private.parse().unwrap()]
        })
        .await?;
        assert_has(&everything(&allowed, &incident).await?, secrets);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_that_follows_the_turn_to_private_is_shown() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let site = Site::of(&scene).await?;
    let incident = site.incident().await?;
    for news in ["command", "push", "webhook"] {
        scene.github.set_private(COMPILER, false)?;
        scene.pass(301);
        scene.tick().await?;
        assert_has(&everything(&site, &incident).await?, &[TYPO]);

        scene.github.set_private(COMPILER, true)?;
        match news {
            "command" => scene.say(&culprit.pr, "hold 9h secret").await?,
            "push" => {
                let file = ("docs/a", "text\n");
                (scene
                    .neighbour
                    .commit(COMPILER, landbot_sandbox::MAIN, "secret", &[file]))
                .await?;
                scene.tick().await?;
            }
            _ => {
                let payload =
                    serde_json::json!({ "repository": { "full_name": COMPILER, "private": true } });
                let (hint, _) = landbot::github::webhook::read("status", &payload).unwrap();
                scene
                    .store
                    .receive("1", &hint, None, scene.github.now())
                    .await?;
                scene.engine.turn(landbot::engine::Reach::Hinted).await?;
            }
        }
        let all = everything(&site, &incident).await?;
        assert!(
            ["secret", TYPO, COMPILER]
                .iter()
                .all(|it| !all.contains(it)),
            "{news}: {all}"
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_of_unknown_visibility_is_hidden() -> Result<()> {
    let (scene, _) = Scene::red(OPEN).await?;
    let (site, incident) = (
        Site::of(&scene).await?,
        scene.incidents().await?.remove(0).id,
    );
    let mut snapshot = scene.store.snapshot().await?;
    snapshot.private.values_mut().for_each(|it| *it = None);
    // The second is how things stand before the engine's first turn has ended.
    for snapshot in [snapshot, Default::default()] {
        scene.store.set_snapshot(&snapshot).await?;
        let all = everything(&site, &incident).await?;
        assert!(!all.contains("acme/") && !all.contains(TYPO), "{all}");
        assert_has(&all, &["Unknown", "show_private"]);
    }
    Ok(())
}
