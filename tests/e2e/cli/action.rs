//! The steps of `deploy/action/action.yml`, run as a runner would, against the sandbox and a release on loopback.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use axum::{Router, extract, http::StatusCode, routing::get};
use regex::Regex;

use super::{at_github, bare, sh, source};
use crate::support::{
    assert_within_contract,
    process::{Ran, run, shell},
    scene::{COMPILER, Scene, assert_has},
};

/// Serves what the release workflow would publish. Returns its address.
async fn release(scene: &Scene) -> Result<String> {
    // The real binary would take seconds to compress, so the release has a script that runs it.
    let script = format!(
        "#!/bin/sh\nexec '{}' \"$@\"\n",
        env!("CARGO_BIN_EXE_landbot")
    );
    fs::write(scene.dir().join("binary"), script)?;
    let workflow = fs::read_to_string(source(".github/workflows/release.yml"))?;
    for target in Regex::new(r"target: ([\w-]+) \}")?.captures_iter(&workflow) {
        let (pack, version) = (source("deploy/release/pack.sh"), env!("CARGO_PKG_VERSION"));
        sh(
            scene,
            &format!(
                "'{}' binary {} releases/v{version}",
                pack.display(),
                &target[1]
            ),
        )
        .await?;
    }
    let root = scene.dir().join("releases");
    let file = async move |extract::Path(path): extract::Path<String>| {
        fs::read(root.join(path)).map_err(|_| StatusCode::NOT_FOUND)
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(axum::serve(listener, Router::new().route("/{*path}", get(file))).into_future());
    Ok(url)
}

/// Runs the steps until one fails. Returns the last, with the job's summary for its output.
async fn job(scene: &Scene, failed_run: &str, with: &[(&str, &str)]) -> Result<Ran> {
    let action = fs::read_to_string(source("deploy/action/action.yml"))?;
    let (inputs, steps) = action.split_once("\nruns:").context("no steps")?;
    let mut context = BTreeMap::from([
        ("github.event.workflow_run.html_url".to_owned(), failed_run),
        ("github.token".to_owned(), scene.neighbour.token()),
        // As for an action that is used by its path, so that nothing is asked of github.com.
        ("github.action_repository".to_owned(), ""),
    ]);
    fn expression(text: &str) -> Option<&str> {
        text.strip_prefix("${{ ")?.strip_suffix(" }}")
    }
    for input in Regex::new(r"(?m)^  (\w+):\n.*\n    default: (.*)")?.captures_iter(inputs) {
        let (_, [name, default]) = input.extract();
        let default = expression(default).map_or(default.trim_matches('"'), |it| context[it]);
        let given = with.iter().find(|(it, _)| *it == name);
        context.insert(
            format!("inputs.{name}"),
            given.map_or(default, |(_, it)| it),
        );
    }

    let temp = tempfile::tempdir()?;
    let [path, summary] = ["path", "summary"].map(|it| temp.path().join(it));
    let read = |file: &Path| fs::read_to_string(file).unwrap_or_default();
    let mut last = None;
    for step in steps.split("\n    - ").skip(1) {
        let (settings, script) = step.split_once("run: |\n").context("a step runs nothing")?;
        let mut command = shell(temp.path(), &format!("bash -eo pipefail -c '{script}'"))?;
        let added = read(&path).replace('\n', ":");
        at_github(scene, &mut command).env_remove("GITHUB_TOKEN");
        command.env("PATH", added + &std::env::var("PATH")?);
        command
            .env("GITHUB_ACTION_PATH", source("deploy/action"))
            .env("RUNNER_TEMP", temp.path());
        command
            .env("GITHUB_PATH", &path)
            .env("GITHUB_STEP_SUMMARY", &summary);
        for (name, value) in settings
            .lines()
            .filter_map(|it| it.strip_prefix("        ")?.split_once(": "))
        {
            command.env(name, context[expression(value).context("no expression")?]);
        }
        if last.insert(run(&mut command).await).code != 0 {
            break;
        }
    }
    Ok(Ran {
        out: read(&summary),
        ..last.context("no step ran")?
    })
}

async fn latest_red(scene: &Scene) -> String {
    let status = bare(scene, "", &["status", "-R", COMPILER, "--json"])
        .await
        .json();
    status["builders"][0]["url"].as_str().unwrap().to_owned()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_writes_the_summary_and_if_asked_tells_the_culprit_once() -> Result<()> {
    let scene = Scene::green("").await?;
    let innocent = scene
        .land(COMPILER, "Add a note", "", &[("a", "a\n")])
        .await?;
    let releases = release(&scene).await?;
    let (quiet, telling) = (
        [("releases", &*releases)],
        [("releases", &*releases), ("comment", "true")],
    );
    scene.fail_with("logged", "the frobnicator has given up\n")?;
    assert_has(
        &job(&scene, &latest_red(&scene).await, &telling).await?.ok(),
        &["A suspect is "],
    );
    assert!(scene.reviewer.comments(&innocent.pr).await?.is_empty());

    assert!(scene.build_unseen("logged").await?);
    let typo = [("lib/new.c", "int f(void) {\n  return missing;\n}\n")];
    let culprit = scene
        .land(COMPILER, "Add f for @everyone", "", &typo)
        .await?;
    scene.innocent(COMPILER).await?;
    assert!(!scene.build_unseen("logged").await?);
    let url = latest_red(&scene).await;
    let summary = job(&scene, &url, &quiet).await?.ok();
    assert_has(
        &summary,
        &[
            "broke the build",
            &url,
            "lib/new.c:2",
            &format!("git revert {}", culprit.sha),
        ],
    );
    assert!(!summary.contains("@everyone"), "{summary}");
    assert!(scene.reviewer.comments(&culprit.pr).await?.is_empty());

    let (one, other) = tokio::try_join!(job(&scene, &url, &telling), job(&scene, &url, &telling))?;
    assert_eq!([one.ok(), other.ok()], [summary.as_str(); 2]);
    assert!(!scene.build_unseen("logged").await?);
    job(&scene, &latest_red(&scene).await, &telling).await?.ok();
    let comments = scene.reviewer.comments(&culprit.pr).await?;
    assert!(
        comments.len() == 1 && comments[0].body.starts_with(summary.trim()),
        "{comments:#?}"
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wrong_input_or_a_damaged_download_fails_the_job_and_says_why() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let releases = release(&scene).await?;
    let fails = async |run: &str, with: &[(&str, &str)], words: &str| {
        let ran = job(&scene, run, with).await?;
        assert!(ran.code != 0 && ran.err.contains(words), "{ran:#?}");
        anyhow::Ok(())
    };
    let here = ("releases", releases.as_str());
    fails("", &[here], "no run to blame").await?;
    fails("x", &[here, ("comment", "yes")], "true or false").await?;
    fails("x", &[], "give it the input 'releases'").await?;
    fails(
        "x",
        &[("releases", &format!("{releases}/none"))],
        "Cannot download",
    )
    .await?;
    sh(
        &scene,
        "for file in releases/*/*.tar.gz; do echo more >> $file; done",
    )
    .await?;
    fails("x", &[here], "does not match its checksum").await
}
