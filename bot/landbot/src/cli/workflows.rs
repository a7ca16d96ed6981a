//! `landbot status` with no service: the colour of each workflow, its first error, and since when.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use landbot_blame::Class;
use landbot_core::{
    RepoName, Sha, Time,
    model::{Colour, stamp},
    text::{count, one_line},
};
use serde::Serialize;

use super::{
    diagnose, github_as_user, print, print_json, project,
    recent::{self, AT_ONCE, Builder},
    render::{BOLD, DIM, GREEN, RED},
};
use crate::config::{Config, policies};

/// Its JSON is public.
#[derive(Serialize)]
struct Row {
    repo: RepoName,
    branch: String,
    name: String,
    colour: Colour,
    /// It has not run for a week, while others have.
    idle: bool,
    /// The end of the first build that had this colour, or of the oldest that was read.
    since: Time,
    /// No build of another colour was read, so it may have been so for longer.
    or_earlier: bool,
    /// Of its latest build.
    url: String,
    commit: Sha,
    /// How many later builds skipped the step that failed.
    skipped: usize,
    class: Option<Class>,
    error: Option<String>,
}

async fn row(branch: &str, builder: &Builder) -> Row {
    let (latest, streak) = (builder.latest(), builder.streak());
    let (mut class, mut error) = (None, None);
    if builder.is_red() {
        error = Some(match recent::details(&*builder.ci, latest, &[]).await {
            Ok(details) => {
                let failure = details.failures.iter().find(|it| it.class != Class::None);
                class = failure.map(|it| it.class);
                let headline =
                    failure.and_then(|it| diagnose::first(&it.errors, it.failed_tests()));
                headline.unwrap_or_else(|| "landbot finds no error in its log".to_owned())
            }
            Err(error) => one_line(&format!("its log cannot be read: {error:#}")),
        });
    }
    Row {
        repo: latest.repo.clone(),
        branch: branch.to_owned(),
        name: one_line(&latest.builder),
        colour: latest.colour,
        idle: builder.is_idle,
        since: streak.last().unwrap_or(latest).finished,
        or_earlier: streak.len() == builder.builds.len(),
        url: latest.url.clone(),
        commit: latest.commit.clone(),
        skipped: builder.skipped,
        class,
        error,
    }
}

pub(super) async fn run(repo: &RepoName, json: bool, config: &Config) -> Result<()> {
    let mut policies = project::policies_of(repo, policies::load(config)?);
    let branches = recent::read(repo, &mut policies, &github_as_user(config).await?).await?;
    ensure!(
        branches.iter().any(|it| !it.builders.is_empty()),
        recent::nothing_built(&branches)
    );
    let (mut all, mut lines) = (Vec::new(), Vec::new());
    for now in branches.iter().filter(|it| !it.builders.is_empty()) {
        let rows = now.builders.iter().map(|it| row(&now.branch.name, it));
        let mut rows: Vec<Row> = stream::iter(rows).buffered(AT_ONCE).collect().await;
        rows.sort_by_key(|it| (it.idle, it.colour == Colour::Green));
        let is_red = now.builders.iter().any(Builder::is_red);
        let colour = if is_red { "red" } else { "green" };
        lines.push(format!("{BOLD}{} is {colour}.{BOLD:#}", now.name()));
        let width = rows.iter().map(|it| it.name.chars().count()).max();
        lines.extend(rows.iter().map(|it| text(it, width.unwrap_or(0))));
        if let Some(commits @ 1..) = now.unbuilt() {
            lines.push(format!(
                "No build has passed or failed yet with the last {}.",
                count(commits, "commit")
            ));
        }
        all.extend(rows);
    }
    if json {
        return print_json(&serde_json::json!({ "builders": all }));
    }
    if all.iter().any(|it| it.error.is_some()) {
        lines.push(format!(
            "To find the commit that broke it: landbot blame -R {repo}"
        ));
    }
    print(&lines.join("\n"))
}

fn text(row: &Row, width: usize) -> String {
    let (word, style) = match row.colour {
        Colour::Red => ("red", RED),
        _ => ("green", GREEN),
    };
    let mut text = format!(
        "{style}{word:<5}{style:#}  {:<width$}  since {}{}  {DIM}{}{DIM:#}",
        row.name,
        stamp(row.since),
        if row.or_earlier { " or earlier" } else { "" },
        one_line(&row.url)
    );
    let skipped = format!(
        "{} skipped the step that failed.",
        count(row.skipped, "later run")
    );
    let idle = "It has not run for over a week, so it does not count.".to_owned();
    let notes = [
        row.error.clone(),
        (row.skipped > 0).then_some(skipped),
        row.idle.then_some(idle),
    ];
    text.extend(
        notes
            .iter()
            .flatten()
            .map(|note| format!("\n       {note}")),
    );
    text
}
