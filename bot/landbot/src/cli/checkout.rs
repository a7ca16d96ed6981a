//! Works out which pull request the user means, with the help of the checkout that they are in.

use std::process::Command;

use anyhow::{Result, anyhow};
use landbot_core::{
    PrRef, RepoName,
    model::{CommitSpec, PrSpec},
    policy::Policies,
};

use crate::{
    config::{Config, policies},
    failure::bad_input,
    github::GitHub,
};

/// The git program, because it reads every kind of checkout.
fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .ok()
        .filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

/// The repository at a remote's address, if that is on the configured GitHub.
fn repo_at(url: &str, config: &Config) -> Option<RepoName> {
    let mut parts = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    let host = config.github.git_url.host_str()?;
    parts
        .any(|part| part.rsplit('@').next().is_some_and(|it| it.ends_with(host)))
        .then(|| format!("{owner}/{name}").parse().ok())?
}

fn remote_repo(remote: &str, config: &Config) -> Option<RepoName> {
    repo_at(&git(&["remote", "get-url", "--", remote])?, config)
}

/// The repository that this checkout's pull requests go to.
fn upstream(config: &Config, known: &Policies) -> Option<RepoName> {
    let remotes = git(&["remote"])?;
    let mut remotes: Vec<&str> = remotes.lines().collect();
    remotes.sort_by_key(|remote| (*remote != "upstream", *remote != "origin"));
    let repos: Vec<RepoName> = remotes
        .iter()
        .filter_map(|remote| remote_repo(remote, config))
        .collect();
    // With only a fork for a remote, the repository of the same name that has a policy is meant.
    let forked = || {
        known
            .keys()
            .find(|known| repos.iter().any(|repo| repo.name() == known.name()))
    };
    repos
        .iter()
        .find(|repo| known.contains_key(repo))
        .or_else(forked)
        .or(repos.first())
        .cloned()
}

pub(super) fn resolve(spec: &PrSpec, config: &Config, known: &Policies) -> Result<PrRef> {
    if let Some(pr) = spec.absolute() {
        return Ok(pr);
    }
    let named = known
        .keys()
        .find(|repo| Some(repo.name()) == spec.repo_name())
        .cloned();
    Ok(spec.seen_from(&named.map_or_else(|| here(config, known), Ok)?))
}

/// The repository that a commit is of, worked out as for a pull request.
pub(super) fn repo_of(spec: &CommitSpec, config: &Config, known: &Policies) -> Result<RepoName> {
    let any_pull = format!("{}#1", spec.repo.as_deref().unwrap_or_default());
    Ok(resolve(&any_pull.parse().map_err(bad_input)?, config, known)?.repo)
}

/// The current checkout's upstream repository, or else the configured default.
pub(super) fn here(config: &Config, known: &Policies) -> Result<RepoName> {
    upstream(config, known).map_or_else(|| policies::default_repo(config), Ok)
}

/// With nothing written, it is the open pull request of the current branch.
pub(super) async fn pull_request(
    spec: Option<&PrSpec>,
    config: &Config,
    known: &Policies,
    github: &GitHub,
) -> Result<PrRef> {
    if let Some(spec) = spec {
        return resolve(spec, config, known);
    }
    let (Some(branch), Some(repo)) = (
        git(&["symbolic-ref", "--short", "HEAD"]),
        upstream(config, known),
    ) else {
        return Err(bad_input(
            "this is no branch of a checkout from GitHub; name a pull request, as in `landbot plan 123`",
        ));
    };
    let setting = |key: &str| git(&["config", &format!("branch.{branch}.{key}")]);
    let tracked = setting("merge").unwrap_or_default();
    // `gh pr checkout` tracks the pull request itself.
    if let Some(spec) = tracked
        .strip_prefix("refs/pull/")
        .and_then(|rest| rest.split('/').next()?.parse::<PrSpec>().ok())
    {
        return Ok(spec.seen_from(&repo));
    }
    let mut names = vec![branch.as_str()];
    names.extend(
        tracked
            .strip_prefix("refs/heads/")
            .filter(|name| *name != branch && known.get(&repo).is_none_or(|it| it.branch != *name)),
    );
    let remotes = git(&["remote"]).unwrap_or_default();
    let preferred = setting("pushRemote").or_else(|| setting("remote"));
    let mut owners: Vec<String> = preferred
        .as_deref()
        .into_iter()
        .chain(remotes.lines())
        .filter_map(|remote| Some(remote_repo(remote, config)?.owner().to_owned()))
        .collect();
    owners.dedup();
    for (owner, name) in owners
        .iter()
        .flat_map(|owner| names.iter().map(move |name| (owner, name)))
    {
        if let Some(pr) = github.open_pull_from(&repo, owner, name).await? {
            return Ok(pr);
        }
    }
    Err(anyhow!(
        "{repo} has no open pull request from the branch {branch}; open one, or name another"
    ))
}

pub(super) fn no_such(pr: &PrRef) -> anyhow::Error {
    bad_input(format!(
        "there is no pull request {pr} that this token can see; check the number, or write owner/repo#number"
    ))
}
