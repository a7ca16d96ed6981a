//! The files that `init` leaves. None of them replaces anything.

use std::{
    collections::BTreeSet,
    fs::Permissions,
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow, ensure};
use landbot_core::RepoName;
use tempfile::NamedTempFile;
use toml::Value;

use super::Args;
use crate::{
    config::{GitHubConfig, check_writable, policies},
    failure::bad_input,
    github::app::NewApp,
};

const KEY: &str = "app.pem";
const WEBHOOK_SECRET: &str = "webhook-secret";
const POLICIES: &str = "policies";
const SECRET: u32 = 0o600;
const PUBLIC: u32 = 0o644;

pub struct Files {
    pub config: PathBuf,
    key: PathBuf,
    pub webhook_secret: PathBuf,
    /// One for each repository, in order.
    policies: Vec<PathBuf>,
    written: BTreeSet<PathBuf>,
}

pub fn random_hex() -> Result<String> {
    let mut bytes = [0; 20];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("cannot get random bytes: {error}"))?;
    Ok(hex::encode(bytes))
}

fn dir_of(path: &Path) -> io::Result<PathBuf> {
    Ok(std::path::absolute(path)?.with_file_name(""))
}

fn create(path: &Path, mode: u32, text: &str) -> io::Result<()> {
    let dir = dir_of(path)?;
    std::fs::create_dir_all(&dir)?;
    // It starts with mode 600, and gets its name only once it is whole.
    let mut file = NamedTempFile::new_in(dir)?;
    file.write_all(text.as_bytes())?;
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(())
}

impl Files {
    /// Finds out what would fail while GitHub has made nothing yet.
    pub fn check(config: &Path, repos: &[RepoName]) -> Result<Self> {
        let beside = |name: &str| config.with_file_name(name);
        let policy = |repo: &RepoName| beside(POLICIES).join(format!("{}.toml", repo.name()));
        let files = Self {
            config: config.to_owned(),
            key: beside(KEY),
            webhook_secret: beside(WEBHOOK_SECRET),
            policies: repos.iter().map(policy).collect(),
            written: BTreeSet::new(),
        };
        if let Some(taken) = files.all().find(|path| path.symlink_metadata().is_ok()) {
            return Err(bad_input(format!(
                "{} exists, and `init` overwrites nothing; move it away, or give a --config in another directory",
                taken.display()
            )));
        }
        for path in files.all() {
            check_writable(&dir_of(path)?).map_err(|error| {
                bad_input(format!(
                    "cannot write {}: {error}; give a --config in a directory of your own",
                    path.display()
                ))
            })?;
        }
        Ok(files)
    }

    pub fn all(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.config, &self.key, &self.webhook_secret]
            .into_iter()
            .chain(&self.policies)
    }

    /// Writes each file that is not written yet, even if another fails.
    pub fn write(
        &mut self,
        new: &NewApp,
        github: &GitHubConfig,
        args: &Args,
        branches: &[Option<String>],
    ) -> Result<()> {
        // The service takes no unsigned webhook, so it needs a secret even if GitHub made none.
        let secret = match &new.webhook_secret {
            Some(secret) => secret.clone(),
            None => random_hex()?,
        };
        let policies = args.repos.iter().zip(branches).zip(&self.policies);
        let policies =
            policies.map(|((repo, branch), path)| (path, PUBLIC, policy(repo, branch.as_deref())));
        let files = [
            (&self.key, SECRET, new.pem.clone()),
            (&self.webhook_secret, SECRET, secret + "\n"),
            (&self.config, PUBLIC, config(new, github, args)),
        ];
        let mut failures = Vec::new();
        for (path, mode, text) in files.into_iter().chain(policies) {
            if !self.written.contains(path) {
                match create(path, mode, &text) {
                    Ok(()) => drop(self.written.insert(path.clone())),
                    Err(error) => failures.push(format!("{}: {error}", path.display())),
                }
            }
        }
        ensure!(
            failures.is_empty(),
            "GitHub made the App, but landbot cannot write {}",
            failures.join(", nor ")
        );
        Ok(())
    }
}

fn config(new: &NewApp, github: &GitHubConfig, args: &Args) -> String {
    let repos: Vec<&str> = args.repos.iter().map(RepoName::as_str).collect();
    let workflows = Value::from(args.rerun.clone());
    let reruns = (repos.iter().filter(|_| !args.rerun.is_empty()))
        .map(|repo| format!("\n[[rebuilds.reruns]]\nrepo = \"{repo}\"\nworkflows = {workflows}\n"));
    let reruns = String::from_iter(reruns);
    format!(
        r#"# Paths are relative to this file. `landbot doctor` checks it.
listen = "{listen}"
data_dir = {data_dir}
repos = {repos}
policies = "{POLICIES}"

[github]
app_id = {id}
private_key_file = "{KEY}"
webhook_secret_file = "{WEBHOOK_SECRET}"
commit_email = {email}
api_url = {api_url}
git_url = {git_url}
{reruns}"#,
        listen = args.listen,
        data_dir = Value::from(&*args.data_dir.to_string_lossy()),
        repos = Value::from(repos),
        id = new.app.id,
        email = Value::from(format!("{}[bot]@users.noreply.github.com", new.app.slug)),
        api_url = Value::from(github.api_url.as_str()),
        git_url = Value::from(github.git_url.as_str()),
    )
}

/// A file replaces a compiled-in policy whole, so it starts as a copy of that.
fn policy(repo: &RepoName, branch: Option<&str>) -> String {
    if let Some(text) = policies::compiled_in_text(repo) {
        let lines = text.lines().filter(|line| !line.starts_with("#:schema"));
        return lines.map(|line| format!("{line}\n")).collect();
    }
    format!(
        r#"# `landbot policy check` shows every key, with its default.
repo = "{repo}"
{branch}
# The checks that a pull request must pass before it lands, by name.
checks = []

# Every workflow that runs on a push to the branch. Narrow it to those that build the code.
[[builders]]
names = ["**"]
source = "actions"

# Once it knows a culprit, landbot records it (observe), tells its author (comment),
# opens a revert (open), or also merges that (merge).
[revert]
mode = "observe"
"#,
        branch = branch.map_or(String::new(), |it| format!(
            "branch = {}\n",
            Value::from(it)
        ))
    )
}
