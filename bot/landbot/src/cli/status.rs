//! `landbot status`.

use std::time::Duration;

use anyhow::{Result, anyhow};
use landbot_blame::Verdict;
use landbot_core::{
    model::stamp,
    text::{list, one_line},
};

use super::{
    print, print_json,
    render::{self, BOLD, GREEN, RED, YELLOW, hyperlink},
};
use crate::{
    failure::{bad_input, root_cause},
    plain_http::plain_client,
    ports::{Clock, SystemClock},
    web::api::{BuildView, Health, IncidentView, Status},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The service
    #[arg(long, env = "LANDBOT_URL")]
    url: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn fetch(url: &str) -> Result<Status> {
    let request = plain_client(Duration::from_secs(10))?
        .get(format!("{}/api/v1/status", url.trim_end_matches('/')));
    let status = async { request.send().await?.error_for_status()?.json().await };
    status.await.map_err(|error| {
        anyhow!(
            "cannot reach the service at {url}: {}; check LANDBOT_URL",
            root_cause(error)
        )
    })
}

fn builders(builds: &[BuildView]) -> String {
    list(
        builds
            .iter()
            .map(|it| hyperlink(&one_line(&it.builder), &it.url)),
    )
}

pub(super) async fn run(args: Args) -> Result<()> {
    let url = args
        .url
        .filter(|url| !url.is_empty())
        .ok_or_else(|| bad_input("the status is the service's; set LANDBOT_URL to its address"))?;
    let status = fetch(&url).await?;
    if args.json {
        return print_json(&status);
    }
    let mut lines = Vec::new();
    // One builder may have got past an error while a slower one still shows it.
    let is_red = |it: &&IncidentView| {
        !it.gone
            || status
                .branches
                .iter()
                .any(|branch| branch.incidents.contains(&it.id))
    };
    for incident in status.incidents.iter().filter(is_red) {
        let builders = builders(&incident.builds);
        lines.push(format!(
            "{RED}red{RED:#}  {builders}, since {}: {}",
            stamp(incident.opened),
            one_line(&incident.message)
        ));
        let (word, shown) = if incident.verdict == Verdict::Culprit {
            ("culprit", 1)
        } else {
            ("suspect", 3)
        };
        lines.extend(incident.suspects.iter().take(shown).map(|it| {
            format!(
                "    {word}  {}@{}  {}",
                it.repo,
                it.sha.short(),
                one_line(&it.title)
            )
        }));
        lines.extend(
            incident
                .explanation
                .first()
                .filter(|_| incident.verdict != Verdict::Culprit)
                .map(|why| format!("    {}", one_line(why))),
        );
        lines.extend(
            incident
                .next
                .iter()
                .map(|next| format!("    next     {}", one_line(next))),
        );
    }
    let mut last_green = Vec::new();
    for it in &status.branches {
        let name = format!("{} {}", it.repo, it.branch);
        if !it.unexplained.is_empty() {
            lines.push(format!(
                "{RED}red{RED:#}  {}, with no incident to show",
                builders(&it.unexplained)
            ));
        }
        last_green.extend(it.last_green.iter().map(|green| {
            let commit = hyperlink(&green.commit.summary.commit.to_string(), &green.url);
            format!(
                "{GREEN}last green{GREEN:#}  {commit}  {}",
                green.description()
            )
        }));
        if let Some(doubt) = it.doubt.as_ref().filter(|_| it.state == Health::Unknown) {
            lines.push(format!("{YELLOW}unknown{YELLOW:#}  {name}: {doubt}"));
        }
    }
    if status.withheld {
        lines.push("whatever involves a private repository is left out; see `show_private` in the service's configuration".to_owned());
    } else if status.stale && status.branches.is_empty() {
        lines.push(format!(
            "{YELLOW}unknown{YELLOW:#}  the service has not caught up yet"
        ));
    } else if lines.is_empty() {
        lines.push(format!("{GREEN}no build is broken{GREEN:#}"));
    }
    lines.extend(last_green);
    for it in &status.reverts {
        let change = it
            .pr
            .as_ref()
            .map_or(it.commit.to_string(), ToString::to_string);
        let others = [("revert", &it.revert), ("reapply", &it.reapply)].map(|(word, pr)| {
            pr.as_ref()
                .map(|pr| format!(", {word} {pr}"))
                .unwrap_or_default()
        });
        let why = it
            .why
            .as_ref()
            .map(|why| format!(": {}", one_line(why)))
            .unwrap_or_default();
        lines.push(format!(
            "{YELLOW}revert{YELLOW:#}  {change} {}{}{why}",
            it.state,
            others.concat()
        ));
    }
    lines.extend(status.holds.iter().map(|hold| {
        format!(
            "{YELLOW}hold{YELLOW:#}  {} is {}",
            hold.on,
            one_line(&hold.to_string())
        )
    }));
    lines.extend(
        status
            .pauses
            .iter()
            .map(|it| format!("{RED}pause{RED:#}  {}", one_line(&it.to_string()))),
    );
    lines.extend(
        status
            .mutes
            .iter()
            .map(|it| format!("{YELLOW}mute{YELLOW:#}  {}", one_line(&it.to_string()))),
    );
    lines.extend(status.troubles.iter().map(|(what, why)| {
        format!(
            "{RED}trouble{RED:#}  {}",
            one_line(&format!("{what}: {why}"))
        )
    }));
    for landing in status.queue.iter().filter(|it| it.part_of.is_none()) {
        let by = landing
            .by
            .as_ref()
            .map_or("the policy".to_owned(), ToString::to_string);
        lines.push(format!(
            "\n{BOLD}queued{BOLD:#} by {by}\n{}",
            render::table(&landing.plan, SystemClock.now())
        ));
    }
    if status.queue.is_empty() {
        lines.push("nothing is queued".to_owned());
    }
    print(&lines.join("\n"))
}
