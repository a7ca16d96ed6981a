//! `landbot status`.

use std::time::Duration;

use anyhow::{Result, anyhow};
use landbot_blame::Verdict;
use landbot_core::{
    model::stamp,
    text::{count, list, one_line},
};

use super::{
    checkout::{RepoOption, Scope},
    print, print_json,
    render::{self, BOLD, GREEN, RED, YELLOW, hyperlink},
    settings::Settings,
    workflows,
};
use crate::{
    failure::root_cause,
    plain_http::plain_client,
    ports::{Clock, SystemClock},
    web::api::{
        BuildView, Health, IncidentView, RevertState, RevertView, Status, standing_in_queue,
    },
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The service. With none, or with --repo, the latest builds are read from GitHub
    #[arg(long, env = "LANDBOT_URL")]
    url: Option<String>,
    #[command(flatten)]
    repo: RepoOption,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn fetch(url: &str) -> Result<Status> {
    let request = plain_client(url, Duration::from_secs(10))?
        .get(format!("{}/api/v1/status", url.trim_end_matches('/')));
    let status = async { request.send().await?.error_for_status()?.json().await };
    status.await.map_err(|error| {
        anyhow!(
            "cannot reach the service at {url}: {}; check LANDBOT_URL, or unset it to ask GitHub alone",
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

/// `None` for one that is over, whether or not it was merged.
fn revert_under_way(it: &RevertView) -> Option<String> {
    use RevertState::*;
    let change = (it.pr.as_ref()).map_or(it.commit.to_string(), ToString::to_string);
    let what = match (it.state, &it.revert) {
        (Withdrawn | Dismissed | Reverted | Reapplied | GivenUp, _) => return None,
        (Proposed | Paused, Some(pr)) => {
            format!("{pr} would revert {change}, and is not merged yet")
        }
        (Proposed | Paused, None) => format!("a revert of {change} is not open yet"),
        _ => format!("landbot does not revert {change}"),
    };
    let why = it.why.as_ref().map(|why| format!(": {}", one_line(why)));
    Some(format!(
        "{YELLOW}revert{YELLOW:#}  {what}{}",
        why.unwrap_or_default()
    ))
}

pub(super) async fn run(args: Args, settings: &Settings) -> Result<()> {
    let url = (args.url.as_deref()).filter(|url| !url.is_empty() && args.repo.repo.is_none());
    let status = match url {
        // Before `landbot init`, the address is that of a service that is yet to be.
        Some(url) if settings.awaits_init() => fetch(url).await.ok(),
        Some(url) => Some(fetch(url).await?),
        None => None,
    };
    let Some(status) = status else {
        let config = settings.load_if_made()?;
        let repo = Scope::new(&config, args.repo)?.project()?;
        return workflows::run(&repo, args.json, &config).await;
    };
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
        lines.extend(it.unexplained.iter().map(|build| {
            format!(
                "{RED}red{RED:#}  {} failed, and landbot has not traced that to a commit. Its log is at {}",
                one_line(&build.builder),
                one_line(&build.url)
            )
        }));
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
            "{YELLOW}unknown{YELLOW:#}  the service is still reading the builds; try again in a minute"
        ));
    } else if lines.is_empty() {
        lines.push(format!("{GREEN}no build is broken{GREEN:#}"));
    }
    lines.extend(last_green);
    lines.extend(status.reverts.iter().filter_map(revert_under_way));
    let is_out = |it: &&RevertView| matches!(it.state, RevertState::Reverted);
    if let out @ 1.. = status.reverts.iter().filter(is_out).count() {
        lines.push(format!(
            "{} yet to be reapplied; --json has the list",
            count(out, "reverted change")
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
            render::table(&landing.plan, standing_in_queue, SystemClock.now())
        ));
    }
    if status.queue.is_empty() {
        lines.push("nothing is queued".to_owned());
    }
    print(&lines.join("\n"))
}
