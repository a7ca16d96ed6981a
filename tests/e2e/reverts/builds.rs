//! Which builds count.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Job, NewRun, Step};

use crate::support::{breakage::*, scene::*};

const ERROR: &str = "/w/lib/shape.c:15:17: error: use of undeclared identifier 'dpeth'\n";

fn report(scene: &Scene, run: NewRun, steps: Vec<Step>) -> Result<()> {
    let job = Job::new(&run.name, steps);
    let run = scene.github.start_run(COMPILER, run)?;
    scene.pass(60);
    scene.github.finish_run(run, vec![job])
}

#[tokio::test(flavor = "multi_thread")]
async fn only_named_builds_of_the_branch_itself_count() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let run = || NewRun::push("logged.yml", "logged", &culprit.sha);
    for run in [
        NewRun {
            event: "pull_request".to_owned(),
            ..run()
        },
        NewRun {
            event: "workflow_dispatch".to_owned(),
            ..run()
        },
        NewRun {
            branch: "release".to_owned(),
            ..run()
        },
        NewRun {
            head_repo: Some(scene.github.fork(COMPILER, "stranger")?),
            ..run()
        },
        NewRun::push("other.yml", "other", &culprit.sha),
    ] {
        report(
            &scene,
            run,
            vec![Step::new("Build compiler", Conclusion::Failure, ERROR)],
        )?;
    }
    scene.tick().await?;
    assert_eq!(scene.incidents().await?, []);

    scene.fail_with("logged", ERROR)?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn check_runs_and_statuses_are_builds_and_an_echo_is_not() -> Result<()> {
    let policy = format!("{OPEN}[[builders]]\nnames = [\"ci/*\"]\nsource = \"checks\"");
    let mut scene = Scene::new(&policy, "").await?;
    scene
        .neighbour
        .set_status(COMPILER, &scene.tip(COMPILER), "ci/mac", "success", None)
        .await?;
    scene.check_run("ci/linux", None).await?;
    let culprit = scene.land_typo().await?;
    let url = scene.check_run("ci/linux", Some(ERROR)).await?;
    scene
        .neighbour
        .set_status(COMPILER, &culprit.sha, "ci/echo", "failure", Some(&url))
        .await?;
    scene.tick().await?;
    scene.tick().await?;

    assert_has(&scene.only(COMPILER, "Revert").await?.body, &[&url, TYPO]);
    let builds = scene.store.builds(&COMPILER.parse()?, 10).await?;
    let mut builders: Vec<&str> = builds.iter().map(|build| build.builder.as_str()).collect();
    builders.sort_unstable();
    assert_eq!(builders, ["ci/linux", "ci/linux", "ci/mac"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_that_can_be_read_only_after_a_long_time_still_gets_its_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.tick().await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.github.fail_requests_with("/jobs");
    for _ in 0..2 {
        scene.pass(3600);
        scene.tick_in_trouble().await?;
    }
    scene.assert_nothing_opened().await?;
    scene.github.fail_requests(false);
    scene.tick().await?;
    assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), 1);
    Ok(())
}
