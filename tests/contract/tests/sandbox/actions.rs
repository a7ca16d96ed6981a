use landbot_sandbox::{Conclusion, Event, Job, NewRun, Step};
use serde_json::json;

use super::*;

fn failed_build() -> Job {
    let steps = vec![
        Step::new("Configure", Conclusion::Success, "done\n"),
        Step::new("Compile", Conclusion::Failure, "a.c:1:1: error: no\n"),
        Step::new("Test", Conclusion::Skipped, ""),
    ];
    Job {
        runner: "box-7".to_owned(),
        ..Job::new("Build", steps)
    }
}

#[tokio::test]
async fn a_run_has_jobs_check_runs_and_a_log_behind_a_short_lived_link() -> Result<()> {
    let s = Scene::new().await?;
    let run = s
        .github
        .start_run(REPO, NewRun::push("build.yml", "Build", &s.first))?;
    let path = format!("{API}/actions/runs/{}", run.0);
    assert_eq!(s.app.get(&path).await?["status"], "in_progress");
    let id = s.app.get(&format!("{path}/jobs")).await?["jobs"][0]["id"].take();
    let logs = format!("{API}/actions/jobs/{id}/logs");
    assert_eq!(status_of(&s.app, &logs).await?, 404);
    s.github.advance(MINUTE);
    s.github.finish_run(run, vec![failed_build()])?;
    assert_fails(s.github.finish_run(run, vec![]), "finished already");

    let done = s.app.get(&path).await?;
    assert_eq!(
        json!([
            done["conclusion"],
            done["updated_at"],
            done["actor"]["login"]
        ]),
        json!(["failure", s.github.now(), "author"])
    );
    let job = s.app.get(&format!("{API}/actions/jobs/{id}")).await?;
    assert_eq!(job["runner_name"], "box-7");
    assert_eq!(
        each(&job["steps"], "/conclusion"),
        json!(["success", "failure", "skipped"])
    );
    let check = s.app.get(&format!("{API}/commits/main/check-runs")).await?["check_runs"][0].take();
    assert_eq!(
        json!([check["id"], check["conclusion"], check["app"]["slug"]]),
        json!([id, "failure", "github-actions"])
    );
    assert!(
        s.bare(
            Method::GET,
            &job["html_url"].as_str().unwrap()[s.github.url().len()..]
        )?
        .send()
        .await?
        .text()
        .await?
        .contains("error: no")
    );

    assert_eq!(s.bare(Method::GET, &logs)?.send().await?.status(), 403);
    let redirect = s
        .bare(Method::GET, &logs)?
        .bearer_auth(s.app.token())
        .send()
        .await?;
    assert_eq!(redirect.status(), 302);
    let link = redirect.headers()["location"]
        .to_str()?
        .strip_prefix(s.github.url())
        .unwrap();
    let log = s.bare(Method::GET, link)?.send().await?.text().await?;
    let stamp = s.github.now().format("%FT%T.0000000Z");
    assert!(
        log.ends_with(&format!(
            "{stamp} a.c:1:1: error: no\n{stamp} ##[error]Process completed with exit code 1.\n"
        )),
        "{log}"
    );
    s.github.advance(MINUTE);
    assert_eq!(s.bare(Method::GET, link)?.send().await?.status(), 403);
    assert_eq!(
        s.hook_names("workflow_run."),
        ["requested", "in_progress", "completed"]
    );
    assert_eq!(s.hook_names("check_run."), ["created", "completed"]);
    s.conforms()
}

#[tokio::test]
async fn runs_are_filtered() -> Result<()> {
    let s = Scene::new().await?;
    let old = s
        .github
        .start_run(REPO, NewRun::push("build.yml", "Build", &s.first))?;
    s.github.finish_run(old, vec![failed_build()])?;
    s.github.advance(MINUTE);
    s.github
        .start_run(REPO, NewRun::push("docs.yml", "Docs", &s.first))?;
    s.github.add_workflow(REPO, "idle.yml", "Idle")?;
    let pr = s.pr("topic").await?;
    s.github.report_check(&pr, "test", Conclusion::Success)?;
    let now = s.github.now().format("%FT%TZ");
    for (query, names) in [
        (
            "runs".to_owned(),
            json!(["Pre-merge checks", "Docs", "Build"]),
        ),
        (
            "runs?branch=main&status=completed".to_owned(),
            json!(["Build"]),
        ),
        (
            "runs?status=success".to_owned(),
            json!(["Pre-merge checks"]),
        ),
        (
            format!("runs?event=push&created=%3E%3D{now}"),
            json!(["Docs"]),
        ),
        (format!("runs?created=%3C{now}"), json!(["Build"])),
        ("runs?created=2001-01-01..2001-01-02".to_owned(), json!([])),
        (
            format!("runs?head_sha={}", s.first),
            json!(["Docs", "Build"]),
        ),
        ("workflows/build.yml/runs".to_owned(), json!(["Build"])),
    ] {
        assert_eq!(
            each(
                &s.app.get(&format!("{API}/actions/{query}")).await?["workflow_runs"],
                "/name"
            ),
            names,
            "{query}"
        );
    }
    assert_eq!(
        s.app.get(&format!("{API}/actions/runs")).await?["workflow_runs"][0]["pull_requests"][0]["number"],
        1
    );
    assert_eq!(
        s.app.get(&format!("{API}/actions/workflows")).await?["total_count"],
        4
    );
    assert_eq!(
        status_of(&s.app, &format!("{API}/actions/workflows/absent.yml/runs")).await?,
        404
    );
    s.conforms()
}

#[tokio::test]
async fn a_dispatch_queues_a_run() -> Result<()> {
    let s = Scene::new().await?;
    let path = format!("{API}/actions/workflows/rebuild.yml/dispatches");
    let body = json!({"ref": "main", "inputs": {"sha": s.first}});
    assert_eq!(
        send(&s.app, Method::POST, &path, body.clone()).await?.0,
        404
    );
    s.author
        .commit(
            REPO,
            "main",
            "Add CI",
            &[(".github/workflows/rebuild.yml", "on: workflow_dispatch\n")],
        )
        .await?;
    let mut events = s.github.events();
    assert_eq!(
        send(&s.app, Method::POST, &path, json!({"ref": s.first}))
            .await?
            .0,
        422
    );
    assert_eq!(send(&s.app, Method::POST, &path, body).await?.0, 204);

    let Event::Dispatch {
        workflow,
        inputs,
        run,
        ..
    } = events.try_recv()?
    else {
        panic!("not a dispatch")
    };
    assert_eq!(
        (workflow.as_str(), &inputs["sha"]),
        ("rebuild.yml", &json!(s.first))
    );
    let queued = s.app.get(&format!("{API}/actions/runs/{}", run.0)).await?;
    assert_eq!(
        json!([queued["status"], queued["event"]]),
        json!(["queued", "workflow_dispatch"])
    );
    s.github.finish_run(run, vec![failed_build()])?;
    assert_eq!(
        s.app
            .get(&format!("{API}/actions/runs/{}/jobs", run.0))
            .await?["total_count"],
        1
    );
    assert!(
        s.app
            .post(&path, json!({"ref": "main", "return_run_details": true}))
            .await?["workflow_run_id"]
            .as_u64()
            > Some(run.0)
    );
    s.conforms()
}

#[tokio::test]
async fn statuses_pile_up_and_combine() -> Result<()> {
    let s = Scene::new().await?;
    let combined = async || {
        anyhow::Ok(s.app.get(&format!("{API}/commits/main/status")).await?["state"].take())
    };
    assert_eq!(combined().await?, "pending");
    assert_fails(
        s.outsider
            .set_status(REPO, &s.first, "bot", "success", None)
            .await,
        "403",
    );
    s.author
        .set_status(
            REPO,
            &s.first,
            "bot",
            "error",
            Some("http://127.0.0.1/build/1"),
        )
        .await?;
    assert_eq!(combined().await?, "failure");
    s.author
        .set_status(REPO, &s.first, "bot", "success", None)
        .await?;
    assert_eq!(combined().await?, "success");
    assert_eq!(
        each(
            &s.app.get(&format!("{API}/commits/main/statuses")).await?,
            "/state"
        ),
        json!(["success", "error"])
    );
    assert_eq!(s.hooks("status")[0].1["branches"][0]["name"], "main");
    s.conforms()
}

#[tokio::test]
async fn only_an_app_makes_check_runs() -> Result<()> {
    let s = Scene::new().await?;
    let (path, new) = (
        format!("{API}/check-runs"),
        json!({"name": "landbot", "head_sha": s.first, "status": "in_progress"}),
    );
    assert_fails(s.author.post(&path, new.clone()).await, "403");
    s.app.post(&path, new.clone()).await?;
    let id = s.app.post(&path, new).await?["id"].take();
    let end = json!({"status": "completed", "conclusion": "neutral", "output": {"title": "Held", "summary": "Why"}});
    assert_eq!(
        s.app
            .api(Method::PATCH, &format!("{path}/{id}"), end)
            .await?["output"]["title"],
        "Held"
    );
    let states = async |query: &str| {
        anyhow::Ok(each(
            &s.app
                .get(&format!("{API}/commits/main/check-runs{query}"))
                .await?["check_runs"],
            "/status",
        ))
    };
    assert_eq!(states("").await?, json!(["completed"]));
    assert_eq!(
        states("?filter=all").await?,
        json!(["completed", "in_progress"])
    );
    assert_eq!(states("?check_name=other").await?, json!([]));
    s.conforms()
}

#[tokio::test]
async fn only_the_failed_jobs_of_a_finished_run_are_run_again() -> Result<()> {
    let s = Scene::new().await?;
    let run = s
        .github
        .start_run(REPO, NewRun::push("build.yml", "Build", &s.first))?;
    let path = format!("{API}/actions/runs/{}", run.0);
    let rerun = format!("{path}/rerun-failed-jobs");
    assert_fails(s.app.post(&rerun, json!({})).await, "already running");
    let docs = Job::new("Docs", vec![Step::new("Write", Conclusion::Success, "")]);
    s.github.finish_run(run, vec![failed_build(), docs])?;
    s.app.post(&rerun, json!({})).await?;
    assert_eq!(s.app.get(&path).await?["run_attempt"], 2);
    let jobs = s.app.get(&format!("{path}/jobs")).await?;
    assert_eq!(
        each(&jobs["jobs"], "/status"),
        json!(["completed", "in_progress"])
    );
    Ok(())
}
