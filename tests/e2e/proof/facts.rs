//! What the GitHub adapter makes of checks, cut lists and pull requests of several commits.

use anyhow::Result;
use landbot::{
    config::Config,
    github::GitHub,
    ports::{Forge, Found, Lookup},
};
use landbot_core::{
    RepoName,
    model::{CheckState::*, Pull},
};
use landbot_sandbox::{Conclusion, Job, MAIN, NewPr, Pr, Step};
use serde_json::json;

use crate::support::{assert_within_contract, scene::*};

const ERROR: &str = "lib/shape.c:1:1: error: unknown type name 'x'";

fn forge(scene: &Scene) -> Result<GitHub> {
    let config = Config::load(Some(&scene.config_file()))?;
    GitHub::as_user(&config.github, scene.reviewer.token().into())
}

async fn read(scene: &Scene, pr: &Pr) -> Result<Pull> {
    let lookup = Lookup::Pull(pr.to_string().parse()?);
    match forge(scene)?.look_up(&[lookup]).await?.pop() {
        Some(Found::Pull(_, Some(pull))) => Ok(*pull),
        _ => anyhow::bail!("{pr} was not found"),
    }
}

async fn post_own_check(scene: &Scene, pr: &Pr) -> Result<()> {
    let head = scene.view(pr).await?.head_sha;
    let run = json!({ "name": "landbot", "head_sha": head, "conclusion": "neutral" });
    let path = format!("/repos/{COMPILER}/check-runs");
    scene
        .github
        .as_app(COMPILER)?
        .post(&path, run)
        .await
        .map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn checks_are_told_apart_by_their_source_and_their_logs_are_read() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let (github, repo) = (&scene.github, COMPILER.parse::<RepoName>()?);
    let pr = scene
        .approved(COMPILER, "Add a", "", &[("a", "a\n")])
        .await?;
    let head = scene.view(&pr).await?.head_sha;
    let failing = Job::new("build", vec![Step::new("Make", Conclusion::Failure, ERROR)]);
    let passing = Job::new("build", vec![Step::new("Make", Conclusion::Success, "")]);
    for (workflow, job) in [
        ("Linux", failing.clone()),
        ("Mac", failing),
        ("Mac", passing),
        ("Windows", Job::skipped("build")),
    ] {
        github.finish_run(github.start_pull_run(&pr, workflow, &["build"])?, vec![job])?;
    }
    github.start_pull_run(&pr, "Queued", &[])?;
    github.report_app_check(COMPILER, &head, "build", Conclusion::Failure, ERROR)?;
    (scene.neighbour)
        .set_status(COMPILER, &head, "build", "success", None)
        .await?;
    post_own_check(&scene, &pr).await?;

    let checks = read(&scene, &pr).await?.checks;
    let seen = checks
        .iter()
        .map(|it| (&*it.name, &*it.source, it.state, it.skipped));
    assert_eq!(
        Vec::from_iter(seen),
        [
            ("Queued", "Queued (pull_request)", Running, false),
            ("build", "Linux (pull_request)", Failed, false),
            ("build", "Mac (pull_request)", Passed, false),
            ("build", "Windows (pull_request)", Passed, true),
            ("build", "commit status", Passed, false),
            ("build", "other-ci", Failed, false),
        ]
    );
    assert_eq!(checks[1].workflow.as_deref(), Some("Linux"));
    let forge = forge(&scene)?;
    for (check, step) in [(&checks[1], "build / Make"), (&checks[5], "build")] {
        let details = forge.check_details(&repo, check.log.unwrap()).await?;
        let failure = details.unwrap().failures.remove(0);
        assert_eq!((&*failure.step, failure.errors[0].line), (step, Some(1)));
    }
    assert_within_contract(github);
    scene.pass(1);
    github.expire_logs();
    assert_eq!(
        forge.check_details(&repo, checks[1].log.unwrap()).await?,
        None
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_on_a_later_page_of_checks_is_seen() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let pr = scene
        .approved(COMPILER, "Add a", "", &[("a", "a\n")])
        .await?;
    for number in 0..120 {
        (scene.github).report_check(&pr, &format!("job {number}"), Conclusion::Success)?;
    }
    scene
        .github
        .report_check(&pr, "last", Conclusion::Failure)?;
    let checks = read(&scene, &pr).await?.checks;
    assert_eq!((checks.len(), checks[120].state), (121, Failed));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn pull_requests_get_checks_if_recent_ones_did_or_a_workflow_says_so() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let forge = forge(&scene)?;
    let gets_checks = async |repo: &str| forge.checks_pulls(&repo.parse()?).await;
    let pr = scene
        .approved(COMPILER, "Add a", "", &[("a", "a\n")])
        .await?;
    post_own_check(&scene, &pr).await?;
    assert!(!gets_checks(COMPILER).await?);
    scene
        .github
        .report_check(&pr, "build", Conclusion::Success)?;
    assert!(gets_checks(COMPILER).await?);

    for (workflow, expected) in [("on: push\n", false), ("on: [push, pull_request]\n", true)] {
        let files = [(".github/workflows/ci.yml", workflow)];
        scene
            .neighbour
            .commit(TESTS, MAIN, "Set up CI", &files)
            .await?;
        assert_eq!(gets_checks(TESTS).await?, expected);
    }
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_renamed_file_counts_under_both_its_paths() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let checkout = scene.author.checkout(COMPILER, "move").await?;
    checkout.git(&["mv", SOURCE, "shape.c"]).await?;
    checkout.commit("Move it").await?;
    checkout.push().await?;
    let pr = scene
        .author
        .open_pr(COMPILER, "move", "Move it", "")
        .await?;
    let pull = read(&scene, &pr).await?;
    assert_eq!(pull.paths, ["shape.c", SOURCE]);
    assert!(!pull.has_more_paths);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_commit_that_a_pull_request_became_leads_to_it() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let (forge, repo) = (forge(&scene)?, COMPILER.parse::<RepoName>()?);
    let pull_of = async |name: &str| {
        let sha = scene.git(COMPILER, &["rev-parse", name]).await?;
        let pr = forge.pull_of(&repo.commit(&sha.trim().parse()?)).await?;
        anyhow::Ok(pr.map(|pr| u64::from(pr.number.0)))
    };
    scene.github.allow_all_merge_methods(COMPILER)?;
    scene.author.branch_from(COMPILER, "release", MAIN).await?;
    scene.innocent(COMPILER).await?;
    for file in ["a", "b", "c"] {
        (scene.author)
            .commit(COMPILER, "three", file, &[(file, "new\n")])
            .await?;
    }
    let pr = scene
        .author
        .open_pr(COMPILER, "three", "Add three", "")
        .await?;
    scene.reviewer.merge_by(&pr, "rebase").await?;
    assert_eq!(read(&scene, &pr).await?.commit_count, 3);

    // This one only carries main's commits on.
    let onward = NewPr {
        base: "release",
        ..NewPr::new(MAIN, "Release", "")
    };
    let onward = scene.author.open(COMPILER, onward).await?;
    scene.reviewer.merge_by(&onward, "merge").await?;
    for name in ["main", "main~1", "main~2"] {
        assert_eq!(pull_of(name).await?, Some(pr.number), "{name}");
    }
    assert_eq!(pull_of("main~3").await?, None);
    assert_eq!(pull_of("release").await?, Some(onward.number));
    assert_within_contract(&scene.github);
    Ok(())
}
