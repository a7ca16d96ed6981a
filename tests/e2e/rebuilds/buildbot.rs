//! The service and the force scheduler of a real master.

use std::{fs, path::Path, sync::Arc};

use anyhow::Result;
use landbot::{config::Config, github::GitHub};
use landbot_blame::BuildError;
use landbot_core::record::{Outcome, RebuildJob, RebuildOrder};
use landbot_sandbox::{
    BOT_LOGIN, MAIN,
    story::{Lab, PROJECT, SUITE, Stage, wait_for},
};
use serde_json::Value;

use crate::support::{
    http,
    lab::{BuildbotLab, Codebases, PASSWORD, Release, USER},
    process::Service,
    scene::assert_has,
};

/// One builder that does not build clean, so that only rebuilds can make the revert safe to merge.
const BUILDER: &str = "clang-cuda-l4";
/// The number of lanes comes from a data file, of which the log says nothing.
const CMAKE: &str = "cmake_minimum_required(VERSION 3.20)
project(LLVM CXX)
set(LLVM_VERSION_MAJOR 21)
file(STRINGS tuning.txt lanes)
add_library(LLVMTarget OBJECT check.cpp)
target_compile_definitions(LLVMTarget PRIVATE LANES=${lanes})
add_subdirectory(../clang tools/clang)
";

#[tokio::test(flavor = "multi_thread")]
async fn forced_builds_on_buildbot_3_with_codebases_prove_a_culprit() -> Result<()> {
    prove_a_culprit_and_merge_its_revert(Release::V3, Codebases::Two).await
}

#[tokio::test(flavor = "multi_thread")]
async fn forced_builds_on_buildbot_4_prove_a_culprit() -> Result<()> {
    prove_a_culprit_and_merge_its_revert(Release::V4, Codebases::One).await
}

async fn prove_a_culprit_and_merge_its_revert(
    release: Release,
    codebases: Codebases,
) -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = Stage::set(dir.path()).await?;
    let push = async |title, files: &[(&str, &str)]| {
        stage.neighbour.commit(PROJECT, MAIN, title, files).await
    };
    let check = "static_assert(LANES < 10, \"too many\");\n";
    let good = push(
        "Add lanes",
        &[
            ("llvm/CMakeLists.txt", CMAKE),
            ("llvm/check.cpp", check),
            ("llvm/tuning.txt", "4\n"),
        ],
    )
    .await?;
    let lab = BuildbotLab::start(&stage, release, codebases).await?;
    assert!(
        lab.build_and_hold(&good)
            .await?
            .iter()
            .all(|it| it.failure.is_none())
    );
    let culprit = push("Widen", &[("llvm/tuning.txt", "16\n")]).await?;
    let bad = push("Add a note", &[("note.txt", "a note\n")]).await?;
    assert!(
        lab.build_and_hold(&bad)
            .await?
            .iter()
            .all(|it| it.failure.is_some())
    );

    let url = lab.url();
    let file = stage.write_config("127.0.0.1:0".parse()?, Some(url))?;
    let policy = format!(
        "repo = \"{PROJECT}\"\nbuildbot = \"{url}\"\n[revert]\nmode = \"merge\"\n\
         [[builders]]\nnames = [\"{BUILDER}\"]\nsource = \"buildbot\"\nuses = [{{ repo = \"{SUITE}\" }}]\n"
    );
    fs::write(dir.path().join("policies/llvm-project.toml"), policy)?;
    fs::write(dir.path().join("password"), PASSWORD)?;
    let config = format!(
        "{}\n[[rebuilds.buildbot]]\nrepo = \"{PROJECT}\"\nbuilders = [\"clang-*\"]\nurl = \"{url}\"\nscheduler = \"force\"\n\
         user = \"{USER}\"\npassword_file = \"password\"\ntarget_property = \"target\"\n",
        fs::read_to_string(&file)?
    );
    for (right, wrong, words) in [
        (
            "\"password\"",
            "\"webhook-secret\"",
            "did not accept the login",
        ),
        ("\"force\"", "\"nonesuch\"", "no force scheduler"),
        ("\"target\"", "\"project\"", "takes no project"),
    ] {
        fs::write(&file, config.replace(right, wrong))?;
        assert_has(&refusal(&file, &good).await?, &[words]);
    }
    fs::write(&file, config)?;

    let service = Service::spawn(&file, &[]).await?.ready().await?;
    service.logs("done: start landbot-rebuild-").await?;
    service.kill().await?;
    let service = Service::spawn(&file, &[]).await?.ready().await?;
    service.logs("the culprit is").await?;
    let revert = wait_for("the revert to be merged", || async {
        let mut prs = stage.reviewer.prs(PROJECT).await?.into_iter();
        Ok(prs.find(|pr| pr.author == BOT_LOGIN && pr.merged_as.is_some()))
    });
    assert_has(
        &revert.await?.body,
        &[
            &format!("This reverts commit {culprit}"),
            "Confirmed by rebuilds",
            url,
        ],
    );

    let builds = format!("{url}api/v2/builds?property=reason&property=target");
    let builds: Value = http::get(builds).await?.json().await?;
    let builds = builds["builds"].as_array().unwrap().iter();
    let forced: Vec<&Value> = builds
        .map(|it| &it["properties"])
        .filter(|it| !it["reason"].is_null())
        .collect();
    assert_eq!(forced.len(), 3, "{forced:#?}");
    assert_has(&forced[0]["target"][0].to_string(), &["check.cpp.o"]);
    let incidents = &service.get("/api/v1/incidents").await?["incidents"];
    assert_eq!(incidents.as_array().map(Vec::len), Some(1), "{incidents:#}");
    assert_eq!(
        incidents[0]["builds"].as_array().map(Vec::len),
        Some(1),
        "{incidents:#}"
    );
    Ok(())
}

/// Why the rebuilder that the configuration in `file` names will not build `commit`.
async fn refusal(file: &Path, commit: &str) -> Result<String> {
    let config = Config::load(Some(file))?;
    let github = Arc::new(GitHub::as_user(&config.github, "unused".into())?);
    let commits = [(PROJECT.to_owned(), commit.parse()?)].into();
    let job = RebuildJob {
        repo: PROJECT.parse()?,
        branch: MAIN.to_owned(),
        builder: BUILDER.to_owned(),
        order: RebuildOrder::new("test", commits, &BuildError::default(), chrono::Utc::now()),
    };
    match landbot::ci::rebuilders(&config.rebuilds, &github)?
        .start(&job)
        .await?
    {
        Outcome::Refused(why) => Ok(why),
        other => anyhow::bail!("not refused: {other:?}"),
    }
}
