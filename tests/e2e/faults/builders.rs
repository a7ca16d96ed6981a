//! A Buildbot builder that has no master for a while.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{Json, http::Uri, response::IntoResponse};
use serde_json::json;

use crate::support::{scene::*, server::Server};

/// What the master shows. Builder 1 is `steady` and builder 2 is `fickle`.
#[derive(Default)]
struct Lab {
    is_fickle_down: bool,
    /// The builder and the end of each green build.
    builds: Vec<(u64, i64)>,
}

async fn master(commit: String, lab: Arc<Mutex<Lab>>) -> Server {
    Server::start(move |uri: &Uri| {
        let lab = lab.lock().unwrap();
        let masters = Vec::from_iter((!lab.is_fickle_down).then_some(1));
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let since = query.into_iter().find(|(key, _)| key == "complete_at__ge");
        let since: i64 = since.map_or(0, |(_, it)| it.parse().unwrap());
        let builds = (1..).zip(&lab.builds).filter(|(_, (_, at))| *at >= since);
        let builds = builds.map(|(id, (builder, at)): (u64, _)| {
            json!({ "buildid": id, "builderid": builder, "number": id, "started_at": at, "complete_at": at, "results": 0, "properties": { "revision": [commit, ""] } })
        });
        Json(match uri.path() {
            "/api/v2/builders" => json!({ "builders": [
                { "builderid": 1, "name": "steady", "masterids": [1] },
                { "builderid": 2, "name": "fickle", "masterids": masters },
            ] }),
            "/api/v2/builds" => json!({ "builds": Vec::from_iter(builds) }),
            _ => json!({ "builds": [] }),
        })
        .into_response()
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builder_that_loses_its_master_counts_for_an_hour_and_comes_back_with_its_builds()
-> Result<()> {
    let (mut scene, repo) = (Scene::new("", "").await?, COMPILER.parse()?);
    let lab = Arc::new(Mutex::new(Lab::default()));
    let master = master(scene.tip(COMPILER), lab.clone()).await;
    let policy = format!(
        "buildbot = '{}'\n[[builders]]\nnames = ['steady', 'fickle']\nsource = 'buildbot'\n",
        master.url
    );
    scene.set_policy(COMPILER, &policy)?;
    scene.tick().await?;

    // Each step says how many builds of `fickle` the page then has, or `None` if it does not count.
    for (minutes, is_down, builder, expected) in [
        (5, false, 2, Some(1)),
        (5, true, 2, Some(2)),
        (5, true, 1, Some(2)),
        (60, true, 1, None),
        (5, false, 2, Some(3)),
    ] {
        scene.pass(minutes * 60);
        let now = scene.github.now().timestamp();
        lab.lock().unwrap().is_fickle_down = is_down;
        // A build of a builder that is not on the list has the list read again.
        lab.lock()
            .unwrap()
            .builds
            .extend([(builder, now), (3, now)]);
        scene.tick().await?;
        let counts = scene.store.snapshot().await?.branches[&repo]
            .builders
            .contains_key("fickle");
        let builds = scene.store.row(&repo, "fickle").await?.builds.len();
        assert_eq!(counts.then_some(builds), expected);
    }
    Ok(())
}
