//! What landbot reads from Buildbot and from Actions, where the answers are awkward.

use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::{
    Json,
    http::{StatusCode, Uri},
    response::{IntoResponse, Redirect},
};
use landbot::{
    ci::Actions,
    github::RunPage,
    ports::{Ci, Incomplete},
};
use landbot_blame::Class;
use landbot_core::{Time, model::Branch, policy::Policy};
use landbot_sandbox::NewRun;
use serde_json::json;

use crate::support::{process::run, scene::*, server::Server};

/// A master whose builder 1, `ours`, is idle, and whose builder 2, `theirs`, built `commit` at `at`.
/// Returns it with the queries that it gets.
async fn master(commit: String, at: i64) -> (Server, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let notes = asked.clone();
    let answer = move |uri: &Uri| {
        notes.lock().unwrap().push(uri.to_string());
        let builder =
            |id: u64, name: &str| json!({ "builderid": id, "name": name, "masterids": [1] });
        let properties = json!({ "revision": [commit, ""], "branch": ["main", ""] });
        let build = json!({ "buildid": 1, "builderid": 2, "number": 1, "started_at": at, "complete_at": at, "results": 0, "properties": properties });
        match uri.path() {
            "/api/v2/builders" => {
                Json(json!({ "builders": [builder(1, "ours"), builder(2, "theirs")] }))
                    .into_response()
            }
            "/api/v2/builds" | "/api/v2/builders/2/builds/1" => {
                Json(json!({ "builds": [build] })).into_response()
            }
            _ => Json(json!({ "builds": [], "steps": [] })).into_response(),
        }
    };
    (Server::start(answer).await, asked)
}

fn watching(master: &Server, builder: &str) -> String {
    format!(
        "buildbot = '{}'\n[[builders]]\nnames = ['{builder}']\nsource = 'buildbot'\n",
        master.url
    )
}

#[tokio::test(flavor = "multi_thread")]
async fn buildbots_cursor_passes_the_builds_of_other_builders() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let later = scene.github.now().timestamp() + 7200;
    let (master, asked) = master(scene.tip(COMPILER), later).await;
    scene.set_policy(COMPILER, &watching(&master, "ours"))?;
    for _ in 0..3 {
        scene.after_hours(1).await?;
    }
    let asked = asked.lock().unwrap();
    let last = asked.iter().rfind(|it| it.contains("complete_at__ge"));
    assert_has(
        last.unwrap(),
        &[&format!("complete_at__ge={}&", later - 60)],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_is_blamed_by_whichever_policy_on_its_master_names_it() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let (master, _) = master(scene.tip(COMPILER), scene.github.now().timestamp()).await;
    let url = format!("{}/#/builders/2/builds/1", master.url);
    let (ours, theirs) = (watching(&master, "ours"), watching(&master, "theirs"));
    let elsewhere = format!("branch = 'release'\n{theirs}");
    for (compiler, tests) in [(&theirs, &ours), (&ours, &theirs), (&elsewhere, &theirs)] {
        scene.set_policy(COMPILER, compiler)?;
        scene.set_policy(TESTS, tests)?;
        let said = run(&mut scene.cli(&["blame", &url])).await.ok();
        assert_has(&said, &["This build is green."]);
    }
    scene.set_policy(COMPILER, &ours)?;
    scene.set_policy(TESTS, &ours)?;
    let refused = run(&mut scene.cli(&["blame", &url])).await;
    refused.fails(2, &["does not name `theirs`"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_is_gone_hides_no_other_jobs_errors() -> Result<()> {
    let storage = Server::start(|uri| match uri.path() {
        "/log" => "a.c:1:1: error: unknown type name 'x'\n".into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    })
    .await;
    // Each run has job 1, whose log is there, and a job whose log is answered with the run's number.
    let link = storage.url.clone();
    let api = Server::start(move |uri| {
        let job =
            |id: u16| json!({ "id": id, "name": format!("job {id}"), "conclusion": "failure" });
        let number = uri.path().split('/').find_map(|it| it.parse().ok());
        match number.unwrap() {
            run if uri.path().ends_with("/jobs") => {
                Json(json!({ "jobs": [job(run), job(1)] })).into_response()
            }
            1 => Redirect::temporary(&format!("{link}/log")).into_response(),
            307 => Redirect::temporary(&format!("{link}/lost")).into_response(),
            status => StatusCode::from_u16(status).unwrap().into_response(),
        }
    })
    .await;
    let github = Arc::new(api.as_github()?.0);
    let read = async |run: &str| {
        let page = RunPage::parse(&format!("{}/{COMPILER}/actions/runs/{run}", api.url));
        github.failures_at(&page.unwrap()).await
    };
    for run in ["404", "410", "307"] {
        let classes = Vec::from_iter(read(run).await?.iter().map(|it| it.class));
        assert_eq!(classes, [Class::Unknown, Class::Compile], "{run}");
    }
    // The service reads such a run again, because the log may yet come.
    let build = json!({ "id": "actions/404/1", "builder": "ci", "url": "", "repo": COMPILER, "commit": "1".repeat(40),
        "started": Time::default(), "finished": Time::default(), "colour": "red" });
    let (repo, name) = (COMPILER.parse()?, "main".to_owned());
    let actions = Actions::new(github.clone(), Branch { repo, name });
    let error = actions
        .details(&serde_json::from_value(build)?, &[])
        .await
        .unwrap_err();
    assert_eq!(
        Incomplete::salvage(&error).map(|it| it.failures.len()),
        Some(2)
    );
    for run in ["502", "404/job/404"] {
        assert_has(
            &read(run).await.unwrap_err().to_string(),
            &["no log of the job"],
        );
    }
    Ok(())
}

/// Starts a whole page of runs that are no builds.
fn start_runs_for_comments(scene: &Scene) -> Result<()> {
    for _ in 0..100 {
        let run = NewRun {
            event: "issue_comment".to_owned(),
            ..NewRun::push("greet.yml", "greet", &scene.tip(COMPILER))
        };
        scene.github.start_run(COMPILER, run)?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_the_filtered_lists_lack_is_followed_to_its_end() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.github.stall_index_of_runs();
    let culprit = scene.land_typo().await?;
    let building = scene.start_build("logged", &culprit.sha)?;
    scene.tick().await?;
    start_runs_for_comments(&scene)?;
    scene.tick().await?;
    assert!(!scene.finish_build(building).await?);
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await?;

    // An ended run costs no more requests, and the filtered lists need no other to answer.
    scene.github.take_transcript();
    scene.github.fail_requests_with("exclude_pull_requests");
    scene.tick().await?;
    let sent = scene.github.take_transcript().exchanges;
    assert!(sent.iter().any(|it| it.status == 500));
    assert!(!sent.iter().any(|it| it.path.contains("/actions/runs/")));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_for_comments_do_not_crowd_out_the_builds() -> Result<()> {
    let scene = Scene::green("").await?;
    start_runs_for_comments(&scene)?;
    let config = landbot::config::Config::load(Some(&scene.config_file()))?;
    let github = landbot::github::GitHub::as_user(&config.github, scene.reviewer.token().into())?;
    let actions = Actions::new(
        Arc::new(github),
        Policy::parse(&format!("repo = '{COMPILER}'\nbranch = 'main'"))?.watched(),
    );
    assert_eq!(
        actions.finished(&|_| true, None).await?.builders,
        ["logged"]
    );
    Ok(())
}
