//! What `blame`, `status` and `replay` need to work on a repository that has no policy.

use std::path::PathBuf;

use anyhow::{Context, Result};
use landbot_core::{
    RepoName,
    policy::{Builders, Policies, Policy, from_toml},
};

use crate::config::Config;

#[derive(clap::Args)]
pub(super) struct Cache {
    /// Where to keep what is fetched, for the next time [default: ~/.cache/landbot]
    #[arg(long = "cache", env = "LANDBOT_CACHE", value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl Cache {
    /// Each GitHub has its own directory.
    pub fn dir(&self, config: &Config) -> Result<PathBuf> {
        let root =
            (self.cache.clone()).or_else(|| Some(std::env::home_dir()?.join(".cache/landbot")));
        let root = root.context("there is no home directory; give --cache")?;
        Ok(root.join(config.github.git_url.authority().replace(':', "-")))
    }
}

/// Whether any of the builders of `policy` builds `repo`.
pub(super) fn builds(policy: &Policy, repo: &RepoName) -> bool {
    (policy.builders.iter())
        .any(|group| policy.repo == *repo || group.uses.iter().any(|it| it.repo == *repo))
}

/// Those of `known` that bear on the builds of `repo`. If they name none, every workflow of it counts.
pub(super) fn policies_of(repo: &RepoName, mut known: Policies) -> Policies {
    let homes: Vec<Policy> = known
        .values()
        .filter(|it| builds(it, repo))
        .cloned()
        .collect();
    known.retain(|name, _| {
        name == repo || homes.iter().any(|it| it.repo == *name || builds(it, name))
    });
    if homes.is_empty() {
        add_every_workflow(&mut known, repo);
    }
    known
}

/// A builder belongs to the first group that names it, so this changes none that the policy names.
pub(super) fn add_every_workflow(policies: &mut Policies, repo: &RepoName) {
    let all: Builders = from_toml("names = ['**']\nsource = 'actions'").expect("a valid group");
    let policy = policies.entry(repo.clone());
    policy
        .or_insert_with(|| Policy::plain(repo))
        .builders
        .push(all);
}
