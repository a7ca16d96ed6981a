//! Races `landbot serve`, from the webhook of a red build, against a script that is told the culprit.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use landbot_sandbox::{BOT_LOGIN, Event, Exchange, MAIN, Sandbox, story::wait_for};

use super::stage::{Feature, PROJECT, SET, Stage, builder_name};

/// Commits on each side of the culprit: together, about what lands in an hour at the busiest.
const NEIGHBOURS: usize = 6;
const LOG_LINES: usize = 5_000;
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until the service has done what it had to.
async fn quiet(github: &Sandbox) {
    loop {
        github.webhooks_delivered().await;
        github.take_transcript();
        tokio::time::sleep(Duration::from_secs(1)).await;
        if github.take_transcript().exchanges.is_empty() {
            return;
        }
    }
}

/// What one side took until its revert was open.
pub struct Lap {
    pub seconds: f64,
    pub round_trips: usize,
}

impl Lap {
    /// Ends now. Requests that were answered after the opening are not counted.
    async fn since(started: Instant, github: &Sandbox) -> Result<Self> {
        let seconds = started.elapsed().as_secs_f64();
        let opens = |it: &Exchange| it.method == "POST" && it.path.ends_with("/pulls");
        let opening = wait_for("the opening's answer", || async {
            Ok(github.transcript().exchanges.iter().position(opens))
        })
        .await?;
        let mut sent = github.take_transcript();
        sent.exchanges.truncate(opening + 1);
        Ok(Self {
            seconds,
            round_trips: sent.round_trips(),
        })
    }
}

/// landbot's lap, then the script's. GitHub answers after `delay`.
pub async fn round(
    stage: &mut Stage,
    url: &str,
    feature: Feature,
    delay: Duration,
) -> Result<[Lap; 2]> {
    let github = stage.github.clone();
    let builder = builder_name(feature.0 * SET + SET - 1);
    let green = stage.start_build(builder.clone())?;
    stage.lab.finish(&green, github.now()).await?;
    (0..NEIGHBOURS).try_for_each(|_| stage.push_change())?;
    let culprit = stage.break_feature(feature).await?;
    (0..NEIGHBOURS).try_for_each(|_| stage.push_change())?;
    let branch = format!("undo-{}", feature.0);
    let checkout = stage.reviewer.checkout(PROJECT, &branch).await?;
    quiet(&github).await;

    let mut red = stage.start_build(builder.clone())?;
    red.fail("Build", feature.log(LOG_LINES));
    stage.lab.finish(&red, github.now()).await?;
    let letter = stage.hooks.status(&red.builder, &red.commit, "failure")?;
    let mut events = github.events();
    github.set_latency(delay);
    let started = Instant::now();
    stage.hooks.send(url, letter).await?;
    let opened = loop {
        let event = tokio::time::timeout(PATIENCE, events.recv()).await;
        if let Some(Event::PrHead { pr, .. }) = event.context("landbot opened no revert")? {
            break pr;
        }
    };
    let ours = Lap::since(started, &github).await?;
    let opened = stage.author.pr(&opened).await?;
    ensure!(
        opened.author == BOT_LOGIN && opened.body.contains(&format!("reverts commit {culprit}")),
        "landbot opened {opened:#?}"
    );
    github.set_latency(Duration::ZERO);
    quiet(&github).await;

    // With this, git trusts its index and reads no file again.
    checkout.git(&["status", "--short"]).await?;
    let (remote, target) = (
        github.clone_url(PROJECT),
        format!("HEAD:refs/heads/{branch}"),
    );
    github.set_latency(delay);
    let started = Instant::now();
    checkout.git(&["fetch", &remote, MAIN]).await?;
    checkout.git(&["revert", "--no-edit", &culprit]).await?;
    checkout.git(&["push", &remote, &target]).await?;
    let pr = (stage.reviewer.open_pr(PROJECT, &branch, "Revert", "")).await?;
    let theirs = Lap::since(started, &github).await?;
    github.set_latency(Duration::ZERO);

    // Errors that stayed red would add up to an outage, in which nothing is reverted.
    stage.reviewer.merge(&pr).await?;
    let mended = stage.start_build(builder)?;
    stage.lab.finish(&mended, github.now()).await?;
    Ok([ours, theirs])
}
