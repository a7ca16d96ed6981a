//! Answers that a real Buildbot master cannot be made to give at will: lost ones, huge ones, odd codebases.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use axum::{
    Json,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use landbot::{ci::buildbot::Buildbot, ports::Ci};
use landbot_blame::Class;
use landbot_core::{
    Time,
    model::{Branch, Failure},
};
use serde_json::{Value, json};

use crate::support::{scene::*, server::Server};

const ERROR: &str = "olib/shape.c:4:10: error: use of undeclared identifier 'dpeth'\n";

/// A master with one red build of one step.
#[derive(Clone)]
struct Lab {
    properties: Value,
    stamps: Value,
    finished: i64,
    lines: u64,
    /// The line of the log that holds the error.
    error_at: u64,
    /// The log is sent only up to the error.
    is_cut: Arc<Mutex<bool>>,
    /// The end of a path, and whether that gets 404 or an empty list.
    lost: Arc<Mutex<Option<(&'static str, bool)>>>,
}

impl Lab {
    fn of(commit: &str, finished: i64) -> Self {
        Self {
            properties: json!({ "revision": [commit, ""] }),
            stamps: Value::Null,
            finished,
            lines: 3,
            error_at: 2,
            is_cut: Arc::default(),
            lost: Arc::default(),
        }
    }

    /// The kind of list that `uri` asks for, and its one item.
    fn item(&self, uri: &Uri) -> (&'static str, Value) {
        match uri.path().trim_start_matches("/api/v2/") {
            "builders" => (
                "builders",
                json!({ "builderid": 1, "name": "lab", "masterids": [1] }),
            ),
            "buildrequests/1" => ("buildrequests", json!({ "buildsetid": 1 })),
            "buildsets/1" => ("buildsets", json!({ "sourcestamps": self.stamps })),
            "builds/1/steps" => (
                "steps",
                json!({ "stepid": 1, "name": "build", "results": 2 }),
            ),
            "steps/1/logs" => (
                "logs",
                json!({ "logid": 1, "name": "stdio", "num_lines": self.lines, "type": "s" }),
            ),
            "logs/1/contents" => {
                let query = url::form_urlencoded::parse(uri.query().unwrap().as_bytes());
                let numbers = Vec::from_iter(query.map(|(_, it)| it.parse::<u64>().unwrap()));
                let lines = numbers[0]..self.lines.min(numbers[0] + numbers[1]);
                let is_cut = *self.is_cut.lock().unwrap();
                let lines = lines.filter(|it| !is_cut || *it < self.error_at);
                let text = lines.map(|it| if it == self.error_at { ERROR } else { "o\n" });
                ("logchunks", json!({ "content": text.collect::<String>() }))
            }
            _ => (
                "builds",
                json!({ "buildid": 1, "builderid": 1, "buildrequestid": 1, "number": 1, "results": 2,
                "started_at": self.finished, "complete_at": self.finished, "properties": self.properties }),
            ),
        }
    }

    async fn serve(self) -> Server {
        Server::start(move |uri: &Uri| {
            let (kind, item) = self.item(uri);
            match (self.lost.lock().unwrap()).filter(|(end, _)| uri.path().ends_with(end)) {
                Some((_, true)) => StatusCode::NOT_FOUND.into_response(),
                Some((_, false)) => Json(json!({ kind: [] })).into_response(),
                None => Json(json!({ kind: [item] })).into_response(),
            }
        })
        .await
    }
}

fn reader(master: &Server) -> Result<Buildbot> {
    let (repo, name) = (COMPILER.parse()?, "main".to_owned());
    Buildbot::new(&master.url, Branch { repo, name })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_red_build_whose_steps_or_log_are_lost_or_cut_is_read_again() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let lab = Lab::of(&scene.tip(COMPILER), scene.github.now().timestamp());
    let master = lab.clone().serve().await;
    let policy = format!(
        "buildbot = '{}'\n[[builders]]\nnames = ['lab']\nsource = 'buildbot'\n",
        master.url
    );
    scene.set_policy(COMPILER, &policy)?;
    for lost in [
        ("/builds", true),
        ("/steps", true),
        ("/steps", false),
        ("/logs", true),
        ("/contents", true),
        ("/contents", false),
    ] {
        *lab.lost.lock().unwrap() = Some(lost);
        scene.tick_in_trouble().await?;
        assert_has(&format!("{:?}", scene.engine.troubles()), &["Buildbot at"]);
        assert!(scene.incidents().await?.is_empty(), "{lost:?}");
    }
    *lab.lost.lock().unwrap() = None;
    *lab.is_cut.lock().unwrap() = true;
    scene.tick_in_trouble().await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &["only a part of the log"],
    );
    *lab.is_cut.lock().unwrap() = false;
    scene.tick().await?;
    assert_has(&scene.incidents().await?[0].error.message, &["dpeth"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn of_a_log_too_long_the_end_is_read_and_the_cut_is_reported() -> Result<()> {
    const LINES: u64 = 9_000_000;
    for (error_at, class, words) in [
        (LINES - 1, Class::Compile, "dpeth"),
        (6_000_000, Class::Unknown, "too long"),
    ] {
        let lab = Lab {
            lines: LINES,
            error_at,
            ..Lab::of(&"1".repeat(40), 0)
        };
        let master = lab.serve().await;
        let reader = reader(&master)?;
        let builds = reader.finished(&|_| true, None).await?.builds;
        let Failure {
            class: found,
            errors,
            ..
        } = reader.details(&builds[0], &[]).await?.failures.remove(0);
        assert_eq!(found, class);
        assert_has(&errors[0].message, &[words]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_of_codebases_counts_only_if_it_is_of_the_branch_itself() -> Result<()> {
    let [asked, got] = ["1", "2"].map(|it| it.repeat(40));
    let own = json!({ "codebase": "a", "repository": "https://me:secret@git.example/Acme/compiler.git", "branch": "main", "revision": asked });
    let other =
        json!({ "codebase": "b", "repository": "git.example:fork/compiler", "branch": null });
    let with = |stamp: &Value, key: &str, value: Value| {
        let mut stamp = stamp.clone();
        stamp[key] = value;
        stamp
    };
    let read = async |stamps: Value, got_revision: Value| {
        let lab = Lab {
            properties: json!({ "got_revision": got_revision }),
            stamps,
            ..Lab::of("", 0)
        };
        let master = lab.serve().await;
        let builds = reader(&master)?.finished(&|_| true, None).await?.builds;
        assert!(!format!("{builds:?}").contains("secret"));
        anyhow::Ok(builds.first().map(|it| it.commit.to_string()))
    };
    let checked_out = json!([{ "a": got, "b": "3".repeat(40) }, ""]);
    let mirrored = with(&own, "repository", json!("/mirrors/compiler.git"));
    for (stamps, commit) in [
        (json!([other, own]), Some(&got)),
        (json!([mirrored]), Some(&got)),
        (json!([other, with(&own, "branch", json!("release"))]), None),
        (
            json!([with(&other, "branch", json!("refs/pull/1/merge")), own]),
            None,
        ),
        (json!([with(&other, "patch", json!({})), own]), None),
    ] {
        assert_eq!(read(stamps, checked_out.clone()).await?.as_ref(), commit);
    }
    assert_eq!(read(json!([other, own]), Value::Null).await?, Some(asked));
    let ambiguous = read(json!([other, mirrored]), checked_out)
        .await
        .unwrap_err();
    assert_has(
        &ambiguous.to_string(),
        &["no codebase of `lab` is acme/compiler"],
    );
    Ok(())
}

/// A master whose builds have the ids from 1, and end at these times. It notes how many each listing had to read.
async fn master_of(ends: Arc<Mutex<Vec<Option<i64>>>>, read: Arc<Mutex<usize>>) -> Server {
    Server::start(move |uri: &Uri| {
        let lab = Lab::of(&"1".repeat(40), 0);
        let (kind, item) = lab.item(uri);
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query = HashMap::<_, _>::from_iter(query);
        let least = |name: &str| query.get(name).map(|it| it.parse::<i64>().unwrap());
        let mut builds = Vec::from_iter((1..).zip(ends.lock().unwrap().clone()));
        builds.retain(|(id, _)| Some(*id) >= least("buildid__ge"));
        *read.lock().unwrap() = builds.len();
        builds.retain(|(_, end)| *end >= least("complete_at__ge"));
        builds.retain(|(_, end)| end.is_none() || !query.contains_key("complete"));
        if query.get("order").is_some_and(|it| it == "-buildid") {
            builds.reverse();
        }
        let build = |(id, end)| {
            let mut build = item.clone();
            (build["buildid"], build["complete_at"]) = (json!(id), json!(end));
            build
        };
        Json(match kind {
            "builds" => json!({ kind: Vec::from_iter(builds.into_iter().map(build)) }),
            _ => json!({ kind: [item] }),
        })
        .into_response()
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_poll_spares_the_master_its_old_builds_and_misses_no_slow_one() -> Result<()> {
    let ends = vec![Some(100), Some(200), None, Some(300), Some(1000)];
    let (ends, read) = (Arc::new(Mutex::new(ends)), Arc::default());
    let master = master_of(ends.clone(), Arc::clone(&read)).await;
    let reader = reader(&master)?;
    let ends_since = async |since| {
        let listing = reader.finished(&|_| true, Time::from_timestamp(since, 0));
        let builds = listing.await?.builds;
        anyhow::Ok(Vec::from_iter(
            builds.iter().map(|it| it.finished.timestamp()),
        ))
    };
    assert_eq!(ends_since(1000).await?, [1000]);
    ends.lock().unwrap()[2] = Some(2000);
    assert_eq!(ends_since(2000).await?, [2000]);
    assert_eq!(*read.lock().unwrap(), 3);
    // A log that could not be read takes the cursor back.
    assert!(ends_since(200).await?.contains(&200));
    Ok(())
}
