//! A bare `landbot blame` in a checkout, against a script that only downloads the failed job's log and fetches.

use std::{path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use landbot_sandbox::{
    MAIN, Options,
    story::{Playground, WIDGET},
};

use crate::measure::{compare, output};

const LATENCY: Duration = Duration::from_millis(50);
const GOAL: f64 = 2.0;
/// It is given the job's id, which landbot has to find.
const SCRIPT: &str = r#"curl -fsSL -H "Authorization: Bearer $GITHUB_TOKEN" "$GITHUB_API_URL/repos/$0/actions/jobs/$1/logs" && git fetch -q"#;

pub async fn print(landbot: &Path) -> Result<()> {
    let (dir, landbot) = (tempfile::tempdir()?, std::path::absolute(landbot)?);
    let mut playground = Playground::set(dir.path(), Options::default()).await?;
    let (github, user) = (playground.github.clone(), playground.user.clone());
    let checkout = user.checkout(WIDGET, MAIN).await?;
    for (title, path, text) in [
        ("Add a note", "NOTES.md", "A note.\n"),
        (
            "Break it",
            "src/widget.cpp",
            "int size() { return missing; }\n",
        ),
        ("Add another note", "MORE.md", "Another.\n"),
    ] {
        checkout.write(&[(path, text)]).await?;
        checkout.commit(title).await?;
    }
    checkout.push().await?;
    let built = tokio::sync::Notify::new();
    tokio::select! {
        ended = playground.run_builds(|line| if line.text.contains("RED") { built.notify_one() }) => ended?,
        () = built.notified() => {}
    }
    let runs = user.get(&format!("/repos/{WIDGET}/actions/runs")).await?;
    let jobs = format!(
        "/repos/{WIDGET}/actions/runs/{}/jobs",
        runs["workflow_runs"][0]["id"]
    );
    let job = user.get(&jobs).await?["jobs"][0]["id"]
        .as_u64()
        .context("the run has no job")?;

    let command = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&playground.clone)
            .env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .env("HOME", dir.path())
            .env("GITHUB_TOKEN", user.token());
        command.envs(["GITHUB_API_URL", "GITHUB_SERVER_URL"].map(|name| (name, github.url())));
        command
    };
    let says = |mut command: Command, words: &str| {
        let printed = output(&mut command)?;
        ensure!(printed.contains(words), "{command:?} printed:\n{printed}");
        Ok(())
    };
    github.set_latency(LATENCY);
    let [ours, script] = tokio::task::block_in_place(|| {
        compare(
            &mut || says(command(&landbot, &["blame"]), "\nculprit "),
            &mut || {
                says(
                    command("sh".as_ref(), &["-c", SCRIPT, WIDGET, &job.to_string()]),
                    "missing",
                )
            },
        )
    })?;
    // Both mostly wait for GitHub, so here the wall time decides.
    let ratio = ours.wall / script.wall;
    println!(
        "\nWith {} ms added to each request, a bare `blame` takes {:.0} ms, and a script that downloads the log and fetches takes {:.0} ms. \
         That is {ratio:.2} times as long. The goal is {GOAL}: {}.",
        LATENCY.as_millis(),
        ours.wall * 1e3,
        script.wall * 1e3,
        crate::verdict(ratio <= GOAL)
    );
    Ok(())
}
