//! Works out which repository and which pull request the user means, with the help of the checkout that they are in.

use std::{path::PathBuf, process::Command, str::FromStr};

use anyhow::{Result, anyhow};
use landbot_core::{
    PrRef, RepoName,
    model::{CommitSpec, PrSpec},
    policy::Policies,
};

use crate::{
    config::{Config, policies},
    failure::bad_input,
    git::Lender,
    github::GitHub,
    ports::Forge,
};

#[derive(Clone, clap::Args)]
pub(super) struct RepoOption {
    /// The repository, in place of this checkout's
    #[arg(short = 'R', long, value_name = "OWNER/REPO")]
    pub repo: Option<RepoName>,
}

/// A pull request as `gh` takes one.
#[derive(Clone)]
pub(super) enum PullName {
    Number(PrSpec),
    /// The branch that it is from, perhaps as `owner:branch`.
    Branch(String),
}

impl FromStr for PullName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_branch = !text.contains("://")
            && !text.contains(['#', ' '])
            && !text.bytes().all(|it| it.is_ascii_digit());
        match text.parse() {
            Ok(spec) => Ok(Self::Number(spec)),
            Err(_) if is_branch => Ok(Self::Branch(text.to_owned())),
            Err(error) => Err(format!("{error}, or its branch")),
        }
    }
}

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

/// The repositories of this checkout's remotes, the likeliest upstream first.
fn remote_repos(config: &Config) -> Vec<RepoName> {
    let remotes = git(&["remote"]).unwrap_or_default();
    let mut remotes: Vec<&str> = remotes.lines().collect();
    remotes.sort_by_key(|remote| (*remote != "upstream", *remote != "origin"));
    (remotes
        .iter()
        .filter_map(|remote| remote_repo(remote, config)))
    .collect()
}

/// This checkout, if it is one of `repo` or of a fork with the same name.
pub(super) fn lender(repo: &RepoName, config: &Config) -> Option<Lender> {
    remote_repos(config)
        .iter()
        .find(|it| it.name() == repo.name())?;
    let paths = git(&[
        "rev-parse",
        "--path-format=absolute",
        "--git-path",
        "objects",
        "--git-path",
        "shallow",
    ])?;
    let mut paths = paths.lines().map(PathBuf::from);
    Some(Lender {
        repo: repo.clone(),
        objects: paths.next().filter(|it| it.is_dir())?,
        shallow: paths.next().filter(|it| it.exists()),
    })
}

/// The repository that this checkout's pull requests go to.
pub(super) fn upstream(config: &Config, known: &Policies) -> Option<RepoName> {
    let repos = remote_repos(config);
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

/// All that a short name is understood against.
pub(super) struct Scope<'a> {
    config: &'a Config,
    pub known: Policies,
    /// From `--repo`.
    named: Option<RepoName>,
}

impl<'a> Scope<'a> {
    pub fn new(config: &'a Config, option: RepoOption) -> Result<Self> {
        Ok(Self {
            config,
            known: policies::load(config)?,
            named: option.repo,
        })
    }

    fn named_or_upstream(&self) -> Option<RepoName> {
        (self.named.clone()).or_else(|| upstream(self.config, &self.known))
    }

    /// The repository that a bare number is of.
    fn here(&self) -> Result<RepoName> {
        (self.named_or_upstream()).map_or_else(|| policies::default_repo(self.config), Ok)
    }

    /// The repository for a command that names nothing else. That is never one of the compiled-in ones by default.
    pub fn project(&self) -> Result<RepoName> {
        match self.named_or_upstream() {
            Some(repo) => Ok(repo),
            None if self.config.file.is_some() => policies::default_repo(self.config),
            None => Err(bad_input(format!(
                "this is no checkout of a repository on {}; go to one, or give -R OWNER/REPO",
                self.config.github.git_url.authority()
            ))),
        }
    }

    pub fn resolve(&self, spec: &PrSpec) -> Result<PrRef> {
        if let Some(pr) = spec.absolute() {
            return Ok(pr);
        }
        let named = self
            .known
            .keys()
            .find(|repo| Some(repo.name()) == spec.repo_name());
        Ok(spec.seen_from(&named.cloned().map_or_else(|| self.here(), Ok)?))
    }

    /// The repository that a commit is of, worked out as for a pull request.
    pub fn repo_of(&self, spec: &CommitSpec) -> Result<RepoName> {
        let any_pull = format!("{}#1", spec.repo.as_deref().unwrap_or_default());
        Ok(self.resolve(&any_pull.parse().map_err(bad_input)?)?.repo)
    }

    /// With nothing written, it is the pull request of the current branch.
    pub async fn pull_request(&self, name: Option<&PullName>, github: &GitHub) -> Result<PrRef> {
        let (repo, branch) = match name {
            Some(PullName::Number(spec)) => return self.resolve(spec),
            Some(PullName::Branch(branch)) => (self.project()?, branch.clone()),
            None => self.current_branch().ok_or_else(|| {
                bad_input("this is no branch of a checkout from GitHub; name a pull request by its number, its URL or its branch")
            })?,
        };
        let none =
            format!("{repo} has no open pull request from the branch {branch}, and no merged one");
        (self.pull_from(&repo, &branch, github).await?).ok_or_else(|| match name {
            Some(_) => bad_input(format!("{none}; check the name, or give the number")),
            None => anyhow!("{none}; open one, or name another"),
        })
    }

    pub fn current_branch(&self) -> Option<(RepoName, String)> {
        let branch = git(&["symbolic-ref", "--short", "HEAD"])?;
        Some((self.named_or_upstream()?, branch))
    }

    /// The open pull request from a branch, or else the latest that was merged. Anyone's fork may have
    /// a branch of that name, so it looks only at this checkout's remotes, the repository and the user's fork.
    pub async fn pull_from(
        &self,
        repo: &RepoName,
        branch: &str,
        github: &GitHub,
    ) -> Result<Option<PrRef>> {
        let heads = match branch.split_once(':') {
            Some((owner, name)) => vec![(owner.to_owned(), name.to_owned())],
            None => {
                // What a checkout tracks is about its own repository, and `--repo` may name another.
                let is_here = upstream(self.config, &self.known).as_ref() == Some(repo);
                let tracked = setting(branch, "merge")
                    .filter(|_| is_here)
                    .unwrap_or_default();
                // `gh pr checkout` tracks the pull request itself.
                let number = tracked.strip_prefix("refs/pull/");
                if let Some(spec) =
                    number.and_then(|it| it.split('/').next()?.parse::<PrSpec>().ok())
                {
                    return Ok(Some(spec.seen_from(repo)));
                }
                self.heads(repo, branch, tracked.strip_prefix("refs/heads/"), github)
                    .await?
            }
        };
        for (owner, name) in &heads {
            if let Some(pr) = github.open_pull_from(repo, owner, name).await? {
                return Ok(Some(pr));
            }
        }
        // A new branch is often cut from one that was merged, so what it tracks does not count here.
        for (owner, name) in heads
            .iter()
            .filter(|(_, name)| branch.contains(':') || name == branch)
        {
            if let Some(pr) = github.merged_pull_from(repo, owner, name).await? {
                return Ok(Some(pr));
            }
        }
        Ok(None)
    }

    /// Each owner and name that a branch may have on GitHub, the likeliest first.
    async fn heads(
        &self,
        repo: &RepoName,
        branch: &str,
        tracked: Option<&str>,
        github: &GitHub,
    ) -> Result<Vec<(String, String)>> {
        let mut names = vec![branch];
        if let Some(tracked) = tracked.filter(|it| *it != branch) {
            let base = match self.known.get(repo).filter(|it| !it.branch.is_empty()) {
                Some(policy) => Some(policy.branch.clone()),
                None => github.default_branch(repo).await?,
            };
            names.extend((base.as_deref() != Some(tracked)).then_some(tracked));
        }
        let preferred = setting(branch, "pushRemote").or_else(|| setting(branch, "remote"));
        let preferred = preferred.and_then(|remote| remote_repo(&remote, self.config));
        let repos = preferred.into_iter().chain(remote_repos(self.config));
        let mut owners: Vec<String> = repos.map(|it| it.owner().to_owned()).collect();
        owners.extend(github.user(repo).await?.map(|it| it.to_string()));
        owners.push(repo.owner().to_owned());
        let mut seen = std::collections::BTreeSet::new();
        owners.retain(|it| seen.insert(it.clone()));
        let heads = owners
            .iter()
            .flat_map(|owner| names.iter().map(|name| (owner.clone(), name.to_string())));
        Ok(heads.collect())
    }
}

fn setting(branch: &str, key: &str) -> Option<String> {
    git(&["config", &format!("branch.{branch}.{key}")])
}

pub(super) fn no_such(pr: &PrRef) -> anyhow::Error {
    bad_input(format!(
        "there is no pull request {pr} that this token can see; check the number, or write owner/repo#number"
    ))
}
