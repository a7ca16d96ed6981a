//! Without landbot, the demo's repositories break and mend as the story says.

use anyhow::Result;
use landbot_sandbox::Pr;
use landbot_sandbox::story::{
    ActionsLab, BUILDERS, Failure, HEADER_PR, Lab, PROJECT, SUITE, Stage, TEST_PR, changes,
    verify_ending,
};

/// What failed on each builder, in a build of the present tips.
async fn failures(stage: &Stage, lab: &impl Lab) -> Result<Vec<Failure>> {
    let outcomes = lab.build_and_hold(&stage.tip(PROJECT)?).await?;
    assert_eq!(outcomes.len(), BUILDERS.len());
    Ok(outcomes
        .into_iter()
        .filter_map(|outcome| outcome.failure)
        .collect())
}

async fn expect_green(stage: &Stage, lab: &impl Lab) -> Result<()> {
    let failures = failures(stage, lab).await?;
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

async fn expect_red(
    stage: &Stage,
    lab: &impl Lab,
    step: &str,
    first_error_is_in: &str,
) -> Result<()> {
    let failures = failures(stage, lab).await?;
    assert_eq!(failures.len(), BUILDERS.len());
    for Failure { step: failed, log } in failures {
        assert_eq!(failed, step, "{log}");
        let first = log
            .lines()
            .find(|line| line.contains("CMake Error") || line.contains("error:"));
        assert!(
            first.is_some_and(|line| line.contains(first_error_is_in)),
            "{log}"
        );
    }
    Ok(())
}

/// A test-suite commit starts no build, so it takes one to llvm-project.
async fn ask_for_a_build(stage: &Stage) -> Result<()> {
    stage
        .neighbour
        .commit(PROJECT, "main", "Change nothing", &[])
        .await
        .map(drop)
}

async fn break_and_mend(stage: &Stage, lab: &impl Lab) -> Result<()> {
    let author = &stage.author;
    expect_green(stage, lab).await?;

    author.merge(&Pr::new(SUITE, TEST_PR)).await?;
    ask_for_a_build(stage).await?;
    ask_for_a_build(stage).await?;
    expect_red(
        stage,
        lab,
        "Configure test-suite",
        "cmake/modules/TestSuite.cmake",
    )
    .await?;

    author
        .merge(&changes::TEST_FIX.propose(author).await?)
        .await?;
    ask_for_a_build(stage).await?;
    expect_green(stage, lab).await?;

    author.merge(&Pr::new(PROJECT, HEADER_PR)).await?;
    let installed = "lib/clang/21/include/cuda_wrappers/bits/c++config.h";
    expect_red(stage, lab, "Build test-suite", installed).await?;

    author
        .merge(&changes::WRAPPER_FIX.propose(author).await?)
        .await?;
    expect_green(stage, lab).await
}

/// The logs of a workflow's runs, newest first.
async fn logs(stage: &Stage, builder: &str) -> Result<Vec<String>> {
    let (reader, actions) = (&stage.reviewer, format!("/repos/{PROJECT}/actions"));
    let runs = reader
        .get(&format!("{actions}/workflows/{builder}.yml/runs"))
        .await?;
    let mut logs = Vec::new();
    for run in runs["workflow_runs"].as_array().into_iter().flatten() {
        let jobs = reader
            .get(&format!("{actions}/runs/{}/jobs", run["id"]))
            .await?;
        let path = format!("{actions}/jobs/{}/logs", jobs["jobs"][0]["id"]);
        logs.push(
            reader
                .request(reqwest::Method::GET, &path)
                .send()
                .await?
                .text()
                .await?,
        );
    }
    Ok(logs)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_change_breaks_the_builders_and_its_fix_mends_them() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = Stage::set(dir.path()).await?;
    break_and_mend(&stage, &ActionsLab::start(&stage)?).await?;

    let suite_commit = format!("{:.7}", stage.tip(SUITE)?);
    for (builder, logs_it) in [("clang-cuda-t4", true), ("clang-cuda-l4", false)] {
        let logs = logs(&stage, builder).await?;
        assert_eq!(logs.len(), 5, "six commits collapse into five builds");
        assert_eq!(logs[0].contains(&suite_commit), logs_it, "{}", logs[0]);
    }

    let refusal = verify_ending(dir.path()).expect_err("fixing forward is not the story's ending");
    assert!(
        refusal
            .to_string()
            .contains("should have one revert, but has 0"),
        "{refusal}"
    );
    Ok(())
}
