//! What a build ran, skipped and tolerated, as each source tells it.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json,
    http::{StatusCode, Uri},
    response::IntoResponse,
};
use landbot::{
    ci::{Actions, Checks, buildbot::Buildbot},
    config::Config,
    github::GitHub,
    ports::Ci,
};
use landbot_core::{
    model::{Branch, Build, Colour, Details},
    policy::Policy,
};
use landbot_sandbox::{Conclusion, Job, NewRun, RunId, Step};
use serde_json::json;

use crate::support::{breakage::*, process::run, scene::*, server::Server};

const ERROR: &str = "a.c:1:1: error: unknown type name 'x'\n";

fn job(name: &str, conclusion: Conclusion) -> Job {
    Job::new(name, vec![Step::new("Build", conclusion, ERROR)])
}

fn branch() -> Branch {
    Policy::parse(&format!("repo = '{COMPILER}'\nbranch = 'main'"))
        .unwrap()
        .watched()
}

/// Each build that `ci` lists with its details, oldest first.
async fn read(ci: &dyn Ci) -> Result<Vec<(Build, Details)>> {
    let mut all = Vec::new();
    for build in ci.finished(&|_| true, None).await?.builds {
        let details = ci.details(&build, &[]).await?;
        all.push((build, details));
    }
    all.sort_by_key(|(build, _)| build.finished);
    Ok(all)
}

impl Scene {
    fn client(&self) -> Result<Arc<GitHub>> {
        let config = Config::load(Some(&self.config_file()))?;
        Ok(Arc::new(GitHub::as_user(
            &config.github,
            self.reviewer.token().into(),
        )?))
    }

    /// A run of the workflow `plain` on the tip. The policy [`PLAIN`] reads its steps only when it needs them.
    fn run_jobs(&self, jobs: Vec<Job>) -> Result<RunId> {
        let new = NewRun {
            jobs: Vec::new(),
            ..NewRun::push("plain.yml", "plain", &self.tip(COMPILER))
        };
        self.pass(1);
        let run = self.github.start_run(COMPILER, new)?;
        self.pass(60);
        self.github.finish_run(run, jobs)?;
        self.pass(1);
        Ok(run)
    }

    /// A scene in which `plain` has passed, and then failed with a typo. Returns the red run.
    async fn with_open_revert() -> Result<(Self, Landed, RunId)> {
        let mut scene = Self::new(PLAIN, "").await?;
        scene.run_jobs(vec![job("linux", Conclusion::Success)])?;
        let culprit = scene.land_typo().await?;
        let run = scene.run_jobs(vec![failing_with_typo()])?;
        scene.tick().await?;
        assert!(scene.only(COMPILER, "Revert").await?.open);
        Ok((scene, culprit, run))
    }
}

const PLAIN: &str =
    "[revert]\nmode = 'open'\n[[builders]]\nnames = ['plain']\nsource = 'actions'\n";

fn failing_with_typo() -> Job {
    let line = with_volume(TYPO)
        .lines()
        .position(|it| it.contains(TYPO))
        .unwrap()
        + 1;
    let log = format!("/w/{SOURCE}:{line}:17: error: use of undeclared identifier '{TYPO}'\n");
    Job::new("linux", vec![Step::new("Build", Conclusion::Failure, &log)])
}

#[tokio::test(flavor = "multi_thread")]
async fn actions_tells_what_passed_what_was_skipped_and_what_was_tolerated() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let steps = vec![
        Step::new("Build", Conclusion::Success, ""),
        Step::new("Upload", Conclusion::Skipped, ""),
    ];
    let nightly = job("nightly", Conclusion::Failure).tolerated();
    scene.run_jobs(vec![
        Job::new("docs", steps),
        Job::skipped("linux"),
        nightly,
    ])?;
    let (build, details) = read(&Actions::new(scene.client()?, branch()))
        .await?
        .remove(0);
    let names = |name: &str| vec![name.to_owned()];
    let expected = Details {
        passed_steps: names("docs / Build"),
        skipped_steps: names("docs / Upload"),
        tolerated_steps: names("nightly / Build"),
        passed_jobs: names("docs"),
        skipped_jobs: names("linux"),
        ..Details::default()
    };
    assert_eq!((build.colour, details), (Colour::Green, expected));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_is_fresh_only_if_github_hosted_every_job_that_failed() -> Result<()> {
    let scene = Scene::new("", "").await?;
    for own in [Conclusion::Success, Conclusion::Failure] {
        scene.run_jobs(vec![
            job("hosted", Conclusion::Failure),
            job("own", own).self_hosted(),
        ])?;
    }
    let builds = read(&Actions::new(scene.client()?, branch())).await?;
    assert_eq!(
        Vec::from_iter(builds.iter().map(|(_, it)| it.is_fresh)),
        [true, false]
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_attempt_of_a_run_is_a_build_with_only_its_own_failures() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let run = scene.run_jobs(vec![
        job("a", Conclusion::Failure),
        job("b", Conclusion::Failure),
    ])?;
    for name in ["a", "b"] {
        scene.pass(60);
        scene.github.rerun(run, &[name])?;
        scene.pass(60);
        let conclusion = if name == "a" {
            Conclusion::Failure
        } else {
            Conclusion::Success
        };
        scene.github.finish_run(run, vec![job(name, conclusion)])?;
    }
    let builds = read(&Actions::new(scene.client()?, branch())).await?;
    let failed = |(_, details): &(_, Details)| {
        Vec::from_iter(details.failures.iter().map(|it| it.step.clone()))
    };
    assert_eq!(
        Vec::from_iter(builds.iter().map(failed)),
        [&["a / Build", "b / Build"][..], &["a / Build"], &[]]
    );
    for (attempt, (build, _)) in (1..).zip(&builds) {
        assert!(
            build.url.ends_with(&format!("/attempts/{attempt}")),
            "{build:?}"
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_check_run_passes_the_step_that_a_red_one_fails() -> Result<()> {
    let scene = Scene::new("", "").await?;
    scene.check_run("other-ci", Some(ERROR)).await?;
    scene.innocent(COMPILER).await?;
    scene.check_run("other-ci", None).await?;
    let builds = read(&Checks::new(scene.client()?, branch())).await?;
    let (red, green) = (&builds[0].1, &builds[1].1);
    assert_eq!(green.passed_steps, [red.failures[0].step.clone()]);
    assert!(red.passed_steps.is_empty() && !red.is_fresh);
    Ok(())
}

/// A master with one build, which ended with warnings.
async fn master() -> Server {
    Server::start(|uri: &Uri| {
        let properties = json!({ "revision": ["1".repeat(40), ""] });
        let build = json!({ "buildid": 1, "builderid": 1, "number": 1, "started_at": 0, "complete_at": 0, "results": 1, "properties": properties });
        let step = |id: u64, name: &str, results: u64| json!({ "stepid": id, "name": name, "results": results });
        Json(match uri.path() {
            "/api/v2/builders" => json!({ "builders": [{ "builderid": 1, "name": "lab", "masterids": [1] }] }),
            "/api/v2/builders/1/builds" => json!({ "builds": [build] }),
            "/api/v2/builds/1/steps" => json!({ "steps": [step(1, "clean", 3), step(2, "build", 1), step(3, "lint", 2)] }),
            _ => return StatusCode::NOT_FOUND.into_response(),
        })
        .into_response()
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn buildbot_tells_what_passed_what_was_skipped_and_what_was_tolerated() -> Result<()> {
    let master = master().await;
    let (build, details) = read(&Buildbot::new(&master.url, branch())?)
        .await?
        .remove(0);
    let expected = Details {
        passed_steps: vec!["build".to_owned()],
        skipped_steps: vec!["clean".to_owned()],
        tolerated_steps: vec!["lint".to_owned()],
        ..Details::default()
    };
    assert_eq!((build.colour, details), (Colour::Green, expected));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_run_closes_a_revert_only_if_it_ran_the_step_that_failed() -> Result<()> {
    let (mut scene, ..) = Scene::with_open_revert().await?;
    for linux in [Job::skipped("linux"), failing_with_typo().tolerated()] {
        scene.innocent(COMPILER).await?;
        scene.run_jobs(vec![job("docs", Conclusion::Success), linux])?;
        scene.tick().await?;
        assert!(scene.only(COMPILER, "Revert").await?.open);
    }
    scene.innocent(COMPILER).await?;
    scene.run_jobs(vec![job("linux", Conclusion::Success)])?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_run_whose_jobs_cannot_be_read_proves_nothing_until_they_can() -> Result<()> {
    let (mut scene, ..) = Scene::with_open_revert().await?;
    scene.innocent(COMPILER).await?;
    let run = scene.run_jobs(vec![job("linux", Conclusion::Success)])?;
    scene.github.fail_requests_with(&format!("runs/{}/", run.0));
    scene.tick_in_trouble().await?;
    assert_has(
        &format!("{:?}", scene.engine.troubles()),
        &["cannot read the steps"],
    );
    scene.after_hours(1).await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);

    scene.github.fail_requests(false);
    scene.after_hours(1).await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_has_expired_proves_nothing() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let run = scene.run_jobs(vec![job("linux", Conclusion::Success)])?;
    let actions = Actions::new(scene.client()?, branch());
    let (build, _) = read(&actions).await?.remove(0);
    scene.github.delete_run(run);
    assert_eq!(actions.details(&build, &[]).await?, Details::default());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn blame_looks_past_a_green_run_that_skipped_the_failing_job() -> Result<()> {
    let (scene, culprit, _) = Scene::with_open_revert().await?;
    scene.innocent(COMPILER).await?;
    scene.run_jobs(vec![
        job("docs", Conclusion::Success),
        Job::skipped("linux"),
    ])?;
    scene.innocent(COMPILER).await?;
    let red = scene.run_jobs(vec![failing_with_typo()])?;
    let url = format!("{}/{COMPILER}/actions/runs/{}", scene.github.url(), red.0);
    let blame = run(&mut scene.cli(&["blame", &url, "--json"])).await.json();
    assert_eq!(blame["verdict"], "culprit");
    assert_eq!(blame["suspects"][0]["sha"], culprit.sha);
    Ok(())
}
