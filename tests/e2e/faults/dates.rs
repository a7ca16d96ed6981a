//! Builds that are dated in the future, logs that are missing for a while, and a clock that steps back.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Json,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use landbot::{ci::buildbot, store::keys};
use landbot_core::Span;
use serde_json::{Value, json};

use crate::support::{
    breakage::TYPO,
    scene::{COMPILER, OPEN, SOURCE, Scene, assert_has},
    server::Server,
};

/// A master with one builder, whose builds have one step.
#[derive(Clone, Default)]
struct Lab(Arc<Mutex<Shown>>);

#[derive(Default)]
struct Shown {
    builds: Vec<Value>,
    /// The requests with this in their path get a 404.
    missing: Option<&'static str>,
}

impl Lab {
    /// Also returns a scene that watches it, in which it has built once.
    async fn start() -> Result<(Self, Server, Scene)> {
        let (lab, mut scene) = (Self::default(), Scene::new(OPEN, "").await?);
        let shown = lab.clone();
        let master = Server::start(move |uri: &Uri| match shown.answer(uri) {
            Some(answer) => Json(answer).into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        })
        .await;
        let policy = format!(
            "buildbot = '{}'\n{OPEN}[[builders]]\nnames = ['steady']\nsource = 'buildbot'\n",
            master.url
        );
        scene.set_policy(COMPILER, &policy)?;
        lab.build(&scene, false, 0);
        scene.tick().await?;
        Ok((lab, master, scene))
    }

    /// A build of the tip, which says that it ended `ahead` seconds from now.
    fn build(&self, scene: &Scene, is_red: bool, ahead: i64) {
        scene.pass(120);
        let (builds, now) = (
            &mut self.0.lock().unwrap().builds,
            scene.github.now().timestamp(),
        );
        let id = builds.len() + 1;
        builds.push(json!({
            "buildid": id, "builderid": 1, "number": id, "started_at": now - 60, "complete_at": now + ahead,
            "results": if is_red { 2 } else { 0 }, "properties": { "revision": [scene.tip(COMPILER), ""] },
        }));
    }

    fn answer(&self, uri: &Uri) -> Option<Value> {
        let shown = self.0.lock().unwrap();
        if shown.missing.is_some_and(|it| uri.path().contains(it)) {
            return None;
        }
        let mut query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let since = query.find(|(key, _)| key == "complete_at__ge");
        let since: i64 = since.map_or(0, |(_, it)| it.parse().unwrap());
        let error = format!(
            "o/w/{SOURCE}:15:17: error: '{TYPO}' undeclared (first use in this function)\n"
        );
        Some(match Vec::from_iter(uri.path().split('/').skip(3))[..] {
            ["builders"] => {
                json!({ "builders": [{ "builderid": 1, "name": "steady", "masterids": [1] }] })
            }
            [.., "builds"] => {
                let mut builds = shown.builds.clone();
                builds.retain(|it| it["complete_at"].as_i64() >= Some(since));
                builds.sort_by_key(|it| it["complete_at"].as_i64());
                json!({ "builds": builds })
            }
            ["builds", id, "steps"] => {
                let results = &shown.builds[id.parse::<usize>().ok()? - 1]["results"];
                json!({ "steps": [{ "stepid": 1, "name": "compile", "results": results }] })
            }
            ["steps", _, "logs"] => {
                json!({ "logs": [{ "logid": 1, "name": "stdio", "num_lines": 1, "type": "s" }] })
            }
            ["logs", _, "contents"] => json!({ "logchunks": [{ "content": error }] }),
            _ => return None,
        })
    }
}

fn troubles(scene: &Scene) -> String {
    format!("{:?}", scene.engine.troubles())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_is_dated_in_the_future_is_a_trouble_and_hides_no_other() -> Result<()> {
    let (lab, _master, mut scene) = Lab::start().await?;
    lab.build(&scene, false, 365 * 86_400);
    scene.tick_in_trouble().await?;
    assert_has(&troubles(&scene), &["builds/2 is dated", "in the future"]);

    scene.land_typo().await?;
    lab.build(&scene, true, 0);
    scene.tick_in_trouble().await?;
    scene.only(COMPILER, "Revert").await?;
    let builds = scene.store.builds(&COMPILER.parse()?, 9).await?;
    assert!(builds.len() == 3 && builds.iter().all(|it| it.finished <= scene.github.now()));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn cursors_that_are_in_the_future_go_back() -> Result<()> {
    let (lab, _master, mut scene) = Lab::start().await?;
    let (repo, now) = (COMPILER.parse()?, scene.github.now());
    let (store, tomorrow) = (&scene.store, now + Span::DAY);
    (store.set_mark(&keys::build_cursor(&buildbot::KIND, &repo), &tomorrow)).await?;
    (store.set_mark(&keys::comment_cursor(&repo), &(now, tomorrow))).await?;
    let culprit = scene.land_typo().await?;
    lab.build(&scene, true, 0);
    scene.pass(600);
    scene.say(&culprit.pr, "status").await?;
    assert_has(
        &scene.said_on(&culprit.pr).await?.concat(),
        &["**Red** since"],
    );
    scene.only(COMPILER, "Revert").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_is_missing_is_read_when_it_comes_however_late() -> Result<()> {
    let (lab, _master, mut scene) = Lab::start().await?;
    let culprit = scene.land_typo().await?;
    lab.build(&scene, true, 0);
    // It is left out at first, and then counts by its colour. A restart does not end the tries.
    for (missing, minutes, headline) in [
        ("/steps", 0, "**Unknown:**"),
        ("/contents", 20, "**Red**"),
        ("/logs", 1, "**Red**"),
    ] {
        lab.0.lock().unwrap().missing = Some(missing);
        scene.pass(minutes * 60);
        if minutes == 1 {
            scene.restart().await?;
        }
        scene
            .reviewer
            .command(&culprit.pr, "/landbot status")
            .await?;
        scene.tick_in_trouble().await?;
        assert_has(&troubles(&scene), &["logs of Buildbot builds", "404"]);
        assert_has(&scene.notice_on(&culprit.pr).await?, &[headline]);
    }
    lab.0.lock().unwrap().missing = None;
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_clock_that_steps_back_delays_nothing() -> Result<()> {
    let (lab, _master, mut scene) = Lab::start().await?;
    scene.ask_to_land(COMPILER).await?;
    scene.tick().await?;
    scene.set_clock_back(Span::seconds(5 * 60));
    scene.land_typo().await?;
    lab.build(&scene, true, 0);
    let pr = scene.ask_to_land(COMPILER).await?;
    let before = scene.github.now();
    scene.tick().await?;
    // Each of landbot's waits moves the scene's time.
    assert_eq!(Span::between(before, scene.github.now()), Span::seconds(2));
    assert!(scene.is_merged(&pr).await?);
    scene.only(COMPILER, "Revert").await.map(drop)
}
