//! The service under load: a day and ten times that, the time to a revert, and webhooks.

mod day;
mod hooks;
mod lab;
pub mod puppet;
mod race;
pub mod receipts;
mod stage;
pub mod stalls;

use std::{net::TcpListener, path::Path, time::Duration};

use anyhow::Result;
use landbot_sandbox::{Options, story::wait_for};

use self::{
    day::{Load, Outcome},
    race::Lap,
    stage::{Feature, Stage},
};
use crate::{TENFOLD, measure::percentile, verdict};

const HOURLY_QUOTA: f64 = 5000.0;
const MOST_PERCENT: f64 = 20.0;
/// At the largest scale.
const MOST_PERCENT_AT_LAST: f64 = 50.0;
const MOST_MEGABYTES: f64 = 200.0;
/// A guess at what a request to the real GitHub adds, beside loopback's nothing.
const DELAYS: [Duration; 2] = [Duration::ZERO, Duration::from_millis(50)];

fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

fn webhook_url(port: u16) -> String {
    format!("http://127.0.0.1:{port}/webhooks/github")
}

async fn ready(port: u16) -> Result<String> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    wait_for("a server to be ready", || async {
        let reply = client.get(format!("http://127.0.0.1:{port}/readyz")).send();
        let is_ready = reply.await.is_ok_and(|it| it.status().is_success());
        Ok(is_ready.then(|| webhook_url(port)))
    })
    .await
}

/// Plays `hours` of a day at each of `scales`. The stricter goals are for LLVM's own load, if that is the first.
pub async fn days(big: &Path, hours: u8, scales: &[u8]) -> Result<()> {
    let mut days = Vec::new();
    for &scale in scales {
        let (scale, hours) = (scale.into(), hours.into());
        days.push(day::play(big, Load { scale, hours }).await?);
    }
    let (Some(first), Some(last)) = (days.first(), days.last()) else {
        return Ok(());
    };
    let row = |name: &str, cell: &dyn Fn(&Outcome) -> String, goal: &str| {
        let cells: Vec<String> = days.iter().map(cell).collect();
        println!("| {name} | {} | {goal} |", cells.join(" | "));
    };
    let names: Vec<String> = scales.iter().map(|scale| format!("{scale}x")).collect();
    println!("\n| {hours} hours | {} | Goal |", names.join(" | "));
    println!("|---|{}---|", "---|".repeat(scales.len()));
    let load = |it: &Outcome| {
        let counts = [it.builders, it.commits, it.builds, it.webhooks];
        counts.map(|count| count.to_string()).join(", ")
    };
    row("Builders, commits, builds, webhooks", &load, "");
    let reverts = |it: &Outcome| format!("{}, {}", it.breakages, it.merged_reverts);
    row("Breakages with exactly one revert; merged", &reverts, "");
    let is_scaled = scales[0] > 1;
    let quota = |name: &str, of: fn(&Outcome) -> u64| {
        let percent = |it: &Outcome| 100.0 * of(it) as f64 / HOURLY_QUOTA;
        let is_met = verdict(
            (is_scaled || percent(first) < MOST_PERCENT) && percent(last) < MOST_PERCENT_AT_LAST,
        );
        let cell = |it: &Outcome| format!("{} ({:.1}%)", of(it), percent(it));
        row(
            name,
            &cell,
            &format!("{MOST_PERCENT}%, then {MOST_PERCENT_AT_LAST}%, {is_met}"),
        );
    };
    quota("REST requests, worst hour", |it| it.worst_hour.rest);
    quota("GraphQL points, worst hour", |it| it.worst_hour.graphql);
    let writes = |it: &Outcome| it.worst_hour.writes.to_string();
    row("Writes, worst hour", &writes, "");
    let is_met = verdict(is_scaled || first.peak_megabytes < MOST_MEGABYTES);
    let peak = |it: &Outcome| format!("{:.0}", it.peak_megabytes);
    row(
        "Peak memory, MB",
        &peak,
        &format!("{MOST_MEGABYTES} at 1x, {is_met}"),
    );
    let (ratio, goal) = (
        last.cpu_seconds / first.cpu_seconds,
        TENFOLD / 10.0 * last.builders as f64 / first.builders as f64,
    );
    row(
        "CPU, s",
        &|it| format!("{:.1}", it.cpu_seconds),
        &format!("ratio {ratio:.1} of {goal:.0}, {}", verdict(ratio <= goal)),
    );
    let is_met = verdict(first.idle_requests == last.idle_requests);
    row(
        "Buildbot requests in an idle minute",
        &|it| it.idle_requests.to_string(),
        &format!("equal, {is_met}"),
    );
    Ok(())
}

fn timed_row(names: [&str; 2], goal: Option<f64>, [ours, baseline]: [f64; 2]) {
    let ratio = ours / baseline;
    let goal = goal.map(|goal| format!("{goal}, {}", verdict(ratio <= goal)));
    println!(
        "| {} | {:.1} / {:.1} | {ratio:.2} | {} |",
        names.join(" | "),
        ours * 1e3,
        baseline * 1e3,
        goal.unwrap_or_default()
    );
}

/// Times the real binary on the real clock, with its database under `data`.
pub async fn latencies(landbot: &Path, data: &Path, big: &Path, rounds: usize) -> Result<()> {
    let options = Options {
        virtual_time: false,
        record: true,
    };
    let (dir, bare_dir) = (tempfile::tempdir_in(data)?, tempfile::tempdir_in(data)?);
    let mut stage = Stage::new(dir, big, rounds * DELAYS.len(), options).await?;
    let (port, bare_port) = (free_port()?, free_port()?);
    // No poll may get to a red build before its webhook does.
    let config = stage.configure(port, "open", "poll = \"1h\"\nwrite_spacing = \"0s\"\n")?;
    stage.github.limit_writes(500, 500);
    let mut serve = stage.command(landbot);
    let _service = serve.args(["serve", "--config"]).arg(config).spawn()?;
    let mut bare = stage.command(&std::env::current_exe()?);
    bare.arg(receipts::ROLE).arg(bare_dir.path().join("db"));
    let _bare = bare.arg(bare_port.to_string()).spawn()?;
    let (url, bare_url) = (ready(port).await?, ready(bare_port).await?);
    stage.github.set_webhook_url(Some(&url));

    println!("\n| Work | Baseline | Wall, ms | Ratio | Goal |\n|---|---|---|---|---|");
    for senders in [1, 8] {
        let name = format!("Webhooks, {senders} at a time, p99");
        let times = receipts::compare(&stage.hooks, [&url, &bare_url], senders, rounds).await?;
        timed_row([&name, "One durable insert"], Some(3.0), times);
    }
    let mut features = (0..).map(Feature);
    for delay in DELAYS {
        let mut races = Vec::new();
        for feature in features.by_ref().take(rounds) {
            races.push(race::round(&mut stage, &url, feature, delay).await?);
        }
        let medians = |of: fn(&Lap) -> f64| {
            [0, 1].map(|side| percentile(races.iter().map(|it| of(&it[side])).collect(), 50))
        };
        let name = format!("Red build to open revert, GitHub {delay:?} away");
        timed_row(
            [&name, "A script that is told the culprit"],
            Some(1.0),
            medians(|it| it.seconds),
        );
        // Without a delay, requests that are sent together do not overlap.
        if !delay.is_zero() {
            let [ours, theirs] = medians(|it| it.round_trips as f64);
            let ratio = ours / theirs;
            println!("| The same, in round trips | The same | {ours} / {theirs} | {ratio:.2} | |");
        }
    }
    Ok(())
}
