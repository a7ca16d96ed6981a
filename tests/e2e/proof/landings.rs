//! Pull requests that must wait: for their checks, a soak or a dependency.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Job, NewRun, Step};

use crate::support::{assert_within_contract, scene::*};

const FILE: &[(&str, &str)] = &[("a.txt", "a\n")];

#[tokio::test(flavor = "multi_thread")]
async fn a_red_pull_request_is_held_though_the_policy_names_no_check() -> Result<()> {
    let mut scene = Scene::new("checks = []", "").await?;
    let pr = scene.approved(COMPILER, "Add a", "", FILE).await?;
    scene
        .github
        .report_check(&pr, "unit", Conclusion::Failure)?;
    scene
        .github
        .report_check(&pr, "docs", Conclusion::Skipped)?;
    scene.say(&pr, "land").await?;
    assert!(!scene.is_merged(&pr).await?);
    assert_has(&scene.status_on(&pr).await?, &["`unit`", "failed"]);

    scene
        .github
        .report_check(&pr, "unit", Conclusion::Success)?;
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_head_waits_for_checks_that_are_yet_to_start() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let workflow = [(".github/workflows/ci.yml", "on: pull_request\n")];
    scene.land(COMPILER, "Set up CI", "", &workflow).await?;
    let pr = scene.approved(COMPILER, "Add a", "", FILE).await?;
    scene.say(&pr, "land").await?;
    assert!(!scene.is_merged(&pr).await?);

    // A quick workflow passes while the slow one is still queued.
    let queued = scene.github.start_pull_run(&pr, "CI", &[])?;
    scene
        .github
        .report_check(&pr, "label", Conclusion::Success)?;
    scene.tick().await?;
    assert!(!scene.is_merged(&pr).await?);
    let job = Job::new("build", vec![Step::new("Make", Conclusion::Success, "")]);
    scene.github.finish_run(queued, vec![job])?;
    scene.tick().await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_check_is_not_hidden_by_a_namesake() -> Result<()> {
    let mut scene = Scene::new("checks = ['build']", "").await?;
    let pr = scene.approved(COMPILER, "Add a", "", FILE).await?;
    let head = scene.view(&pr).await?.head_sha;
    scene
        .github
        .report_check(&pr, "build", Conclusion::Failure)?;
    scene.pass(60);
    let other = scene.github.start_pull_run(&pr, "Docs", &["build"])?;
    let job = Job::new("build", vec![Step::new("Make", Conclusion::Success, "")]);
    scene.github.finish_run(other, vec![job])?;
    (scene.github).report_app_check(COMPILER, &head, "build", Conclusion::Success, "")?;
    (scene.neighbour)
        .set_status(COMPILER, &head, "build", "success", None)
        .await?;
    scene.say(&pr, "land").await?;
    assert!(!scene.is_merged(&pr).await?);
    assert_has(&scene.status_on(&pr).await?, &["`build`", "failed"]);
    Ok(())
}

const SOAK: &str = "[[soak]]\npaths = ['z/**']\nbuilders = ['logged']\n";

#[tokio::test(flavor = "multi_thread")]
async fn a_soak_applies_to_a_file_beyond_the_end_of_githubs_list() -> Result<()> {
    let mut scene = Scene::new(SOAK, "").await?;
    assert!(scene.build("logged").await?);
    let paths: Vec<String> = (0..3005).map(|number| format!("data/{number}")).collect();
    let paths = paths.iter().map(String::as_str).chain(["z/last"]);
    let files: Vec<_> = paths.map(|path| (path, "")).collect();
    let big = scene.approved(COMPILER, "Add data", "", &files).await?;
    let body = format!("Depends-On: {big}");
    let dependent = scene.approved(TESTS, "Use data", &body, FILE).await?;
    scene.say(&dependent, "land").await?;
    assert!(scene.is_merged(&big).await? && !scene.is_merged(&dependent).await?);
    assert!(scene.build("logged").await?);
    assert!(scene.is_merged(&dependent).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_skipped_the_build_passes_no_soak() -> Result<()> {
    let mut scene = Scene::new(SOAK, "").await?;
    assert!(scene.build("logged").await?);
    let first = scene.land(COMPILER, "Add z", "", &[("z/a", "a\n")]).await?;
    let body = format!("Depends-On: {}", first.pr);
    let dependent = scene.approved(TESTS, "Use z", &body, FILE).await?;
    let run = NewRun::push("logged.yml", "logged", &first.sha);
    let run = scene.github.start_run(COMPILER, run)?;
    let filter = Job::new(
        "changes",
        vec![Step::new("Filter", Conclusion::Success, "")],
    );
    scene
        .github
        .finish_run(run, vec![filter, Job::skipped("logged")])?;
    scene.say(&dependent, "land").await?;
    assert!(!scene.is_merged(&dependent).await?);
    assert!(scene.build("logged").await?);
    assert!(scene.is_merged(&dependent).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dependency_that_is_spelt_otherwise_holds_its_pull_request() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let first = (scene.propose_as(&scene.author, COMPILER, "Add a", "", FILE)).await?;
    for (line, reason) in [
        (format!("Depends-On #{}", first.number), first.to_string()),
        (
            "**Blocked by:** the parser".to_owned(),
            "names no pull request".to_owned(),
        ),
    ] {
        let pr = scene
            .approved(COMPILER, "Add b", &line, &[("b", "b\n")])
            .await?;
        scene.say(&pr, "land").await?;
        assert!(!scene.is_merged(&pr).await?);
        assert_has(&scene.said_on(&pr).await?.concat(), &[&reason]);
    }
    Ok(())
}
