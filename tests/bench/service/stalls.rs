//! Times a command while a source that it does not need is stalled, and while none is.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use axum::{Router, body::Body, extract::State};
use futures_util::stream;
use landbot_sandbox::{MAIN, Options, Permission, Person, Pr, Sandbox, story::wait_for};
use tokio::{net::TcpListener, sync::watch};

use super::{free_port, ready, stage, timed_row};
use crate::measure::percentile;

const REPOS: usize = 50;
const COMMANDS: usize = 11;
const POLL: Duration = Duration::from_secs(5);
/// Longer than the service leaves between two turns.
const REST: Duration = Duration::from_millis(300);

fn repo(number: usize) -> String {
    format!("many/repo-{number:02}")
}

/// A master with no builders. While it trickles, a space a second goes before each answer.
async fn master(State(is_trickling): State<watch::Receiver<bool>>) -> Body {
    Body::from_stream(stream::unfold(Some(is_trickling), async |rest| {
        let is_trickling = rest?;
        if !*is_trickling.borrow() {
            return Some((anyhow::Ok(r#"{"builders": [], "builds": []}"#), None));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        Some((Ok(" "), Some(is_trickling)))
    }))
}

/// The median seconds from a `hold` until GitHub has the reply. It begins once a poll has met any stall.
async fn time_commands(github: &Sandbox, committer: &Person, pr: &Pr) -> Result<f64> {
    tokio::time::sleep(POLL + REST).await;
    let mut times = Vec::new();
    for _ in 0..COMMANDS {
        tokio::time::sleep(REST).await;
        let mut writes = github.hold_writes();
        let started = Instant::now();
        committer.comment(pr, "/landbot hold 1h").await?;
        let reply = async {
            while writes
                .next()
                .await
                .is_some_and(|it| it.path != pr.path("issues", "/comments"))
            {}
        };
        ensure!(
            tokio::time::timeout(12 * POLL, reply).await.is_ok(),
            "a command got no reply"
        );
        times.push(started.elapsed().as_secs_f64());
    }
    Ok(percentile(times, 50))
}

/// The commands are given in the first repository, whose builders are on Buildbot. The last one hangs.
pub async fn compare(landbot: &Path, data: &Path) -> Result<()> {
    let dir = tempfile::tempdir_in(data)?;
    let github = Sandbox::start(&dir.path().join("github"), Options::default()).await?;
    let (trickle, is_trickling) = watch::channel(false);
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let lab = format!(
        "buildbot = 'http://{}'\n[[builders]]\nnames = ['*']\nsource = 'buildbot'\n",
        listener.local_addr()?
    );
    tokio::spawn(
        axum::serve(
            listener,
            Router::new().fallback(master).with_state(is_trickling),
        )
        .into_future(),
    );

    let port = free_port()?;
    let timing = format!("poll = '{}s'\nwrite_spacing = '0s'\n", POLL.as_secs());
    let config = stage::configure(dir.path(), &github, port, &timing)?;
    let committer = github.add_user("committer", &[])?;
    for (number, name) in (0..REPOS).map(repo).enumerate() {
        github.create_repo(&name)?;
        github.set_permission(&name, committer.login(), Permission::Write)?;
        committer
            .commit(&name, MAIN, "Start", &[("a", "text\n")])
            .await?;
        let policy = format!("repo = '{name}'\n{}", if number == 0 { &lab } else { "" });
        fs::write(dir.path().join(format!("policies/{number}.toml")), policy)?;
    }
    let propose = async |repo: &str| {
        committer
            .commit(repo, "topic", "A change", &[("b", "text\n")])
            .await?;
        committer.open_pr(repo, "topic", "A change", "").await
    };
    let (pr, queued) = (propose(&repo(0)).await?, propose(&repo(REPOS - 1)).await?);

    let mut serve = stage::command(landbot, dir.path());
    let _service = serve.args(["serve", "--config"]).arg(config).spawn()?;
    github.set_webhook_url(Some(&ready(port).await?));
    // The repository that will hang has a landing, so each poll asks it for more than its feeds.
    committer.command(&queued, "/landbot land").await?;
    wait_for("a landing to be queued", || async {
        Ok((committer.comments(&queued).await?.len() > 2).then_some(()))
    })
    .await?;

    let baseline = time_commands(&github, &committer, &pr).await?;
    trickle.send_replace(true);
    let trickling = time_commands(&github, &committer, &pr).await?;
    trickle.send_replace(false);
    github.stall_requests_with(&format!("repo-{}", REPOS - 1));
    let hanging = time_commands(&github, &committer, &pr).await?;

    println!("\n| Work | Baseline | Wall, ms | Ratio | Goal |\n|---|---|---|---|---|");
    for (name, time) in [
        ("A command, while its Buildbot trickles", trickling),
        ("A command, while another of 50 repositories hangs", hanging),
    ] {
        timed_row(
            [name, "The same, with nothing stalled"],
            Some(2.0),
            [time, baseline],
        );
    }
    Ok(())
}
