//! `landbot policy check`.

use std::{collections::BTreeMap, fmt::Write, path::PathBuf};

use anyhow::Result;
use landbot_core::{
    RepoName, Time,
    policy::{OWN_POLICY_PATH, Policies, Policy, Source, Window},
};
use serde_json::json;

use super::{github_as_user, print, print_json};
use crate::{
    ci,
    config::{Config, policies, read_text},
    failure::bad_input,
    ports::{Clock, SystemClock},
};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Check policy files, and print them as understood
    Check {
        /// Files or directories; the policies in force if left out
        #[arg(value_name = "FILE|DIR")]
        paths: Vec<PathBuf>,
        /// Also warn of builder names that match no builder
        #[arg(long)]
        online: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub(super) async fn run(
    Command::Check {
        paths,
        online,
        json,
    }: Command,
    config: &Config,
) -> Result<()> {
    let checked = if paths.is_empty() {
        policies::load(config)?
    } else {
        read(&paths, config)?
    };
    if checked.is_empty() {
        return Err(bad_input(
            "there is no policy to check; name a .toml file, or a directory that has one",
        ));
    }
    // One file is checked among the others that it will be used with.
    let mut all = policies::load(config).unwrap_or_default();
    all.extend(checked.clone());
    let mut warnings: Vec<String> = checked
        .values()
        .flat_map(|policy| policies::warnings(policy, &all))
        .collect();
    if online {
        warnings.extend(unmatched_builders(&checked, &all, config).await?);
    }

    let now = SystemClock.now();
    for warning in &warnings {
        eprintln!("warning: {warning}");
    }
    if json {
        let of = |policy: &Policy| {
            policy
                .window
                .iter()
                .map(|window| openings(window, now))
                .collect::<Vec<_>>()
        };
        let openings: BTreeMap<&RepoName, _> = checked
            .iter()
            .map(|(repo, policy)| (repo, of(policy)))
            .collect();
        return print_json(
            &json!({ "policies": checked.values().collect::<Vec<_>>(), "openings": openings, "warnings": warnings }),
        );
    }
    let mut text = String::new();
    for policy in checked.values() {
        writeln!(text, "# {} is valid, and is understood as:", policy.repo)?;
        if policy.branch.is_empty() {
            text.push_str("# With no `branch`, it is for the repository's default branch.\n");
        }
        text.push_str(&toml::to_string(policy)?);
        for window in &policy.window {
            let times = openings(window, now).into_iter().map(|time| {
                time.with_timezone(&window.zone)
                    .format("%a %Y-%m-%d %H:%M %Z")
                    .to_string()
            });
            writeln!(
                text,
                "# The window \"{}\" next opens: {}",
                window.opens,
                times.collect::<Vec<_>>().join(", ")
            )?;
        }
        text.push('\n');
    }
    print(&text)
}

fn openings(window: &Window, now: Time) -> Vec<Time> {
    std::iter::successors(window.opening_after(now), |time| {
        window.opening_after(*time)
    })
    .take(3)
    .collect()
}

/// A repository's own file is read as the service reads it: over the policy of the checkout's repository.
fn read(paths: &[PathBuf], config: &Config) -> Result<Policies> {
    let is_own = |file: &PathBuf| {
        std::path::absolute(file).is_ok_and(|file| file.ends_with(OWN_POLICY_PATH))
    };
    let (own, plain): (Vec<_>, Vec<_>) = policies::files(paths)?.into_iter().partition(is_own);
    let mut checked = policies::read(&plain)?;
    for file in own {
        let (known, text) = (policies::load(config)?, read_text(&file)?);
        let named = text
            .parse::<toml::Table>()
            .ok()
            .and_then(|table| table.get("repo")?.as_str()?.parse().ok());
        let repo = named.or_else(|| super::checkout::upstream(config, &known));
        let repo = repo.map_or_else(|| policies::default_repo(config), Ok)?;
        let base = checked
            .get(&repo)
            .or(known.get(&repo))
            .cloned()
            .unwrap_or_else(|| Policy::plain(&repo));
        checked.insert(
            repo,
            base.with_own(&text)
                .map_err(|error| policies::broken(&file, &error))?,
        );
    }
    Ok(checked)
}

async fn unmatched_builders(
    checked: &Policies,
    all: &Policies,
    config: &Config,
) -> Result<Vec<String>> {
    let is_relevant = |home: &Policy| {
        checked.contains_key(&home.repo)
            || home
                .builders
                .iter()
                .flat_map(|group| &group.uses)
                .any(|uses| checked.contains_key(&uses.repo))
    };
    let mut homes = all.clone();
    homes.retain(|_, home| is_relevant(home) && !home.builders.is_empty());
    if homes.values().any(|home| {
        home.branch.is_empty() && home.builders.iter().any(|it| it.source != Source::Buildbot)
    }) {
        let github = github_as_user(config).await?;
        github.name_default_branches(&mut homes).await?;
    }
    let mut names = Vec::new();
    for policy in homes.values() {
        names.extend(ci::builder_names(policy, &|| Box::pin(github_as_user(config))).await?);
    }
    let mut warnings = Vec::new();
    for policy in checked.values() {
        let patterns = policy
            .builders
            .iter()
            .map(|group| &group.names)
            .chain(policy.soaks().map(|soak| &soak.builders));
        let unmatched: std::collections::BTreeSet<&str> =
            patterns.flat_map(|globs| globs.unmatched(&names)).collect();
        warnings.extend(
            unmatched
                .iter()
                .map(|pattern| format!("{}: `{pattern}` matches no builder", policy.repo)),
        );
    }
    Ok(warnings)
}
