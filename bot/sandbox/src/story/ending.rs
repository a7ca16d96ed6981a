//! How the story must end, checked with git alone.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::changes::{self, CUDA_LIST, CUDA_TEST, HEADER, SPIRV_TYPES};
use super::{HEADER_PR, PROJECT, SPIRV_PR, SUITE, TEST_PR, short_name};
use crate::{MAIN, git};

/// A file, and text in it that shows a change to be there.
type Sign = (&'static str, &'static str);

/// Checks the repositories in `dir`. Returns a line on each of the three pull requests.
pub fn verify_ending(dir: &Path) -> Result<Vec<String>> {
    let (suite, project) = (History::read(dir, SUITE)?, History::read(dir, PROJECT)?);
    let test = suite.round_trip(TEST_PR, (CUDA_LIST, "checked-index"), (CUDA_TEST, "main"))?;
    let wrapper = project.round_trip(
        HEADER_PR,
        (HEADER, "__assertion_failed"),
        (HEADER, "nothrow"),
    )?;
    ensure!(
        test.reapplied.time < wrapper.landed.time,
        "#{HEADER_PR} landed before #{TEST_PR} was back"
    );

    let added = project.git(&[
        "log",
        "--format=%s",
        &format!("{MAIN}..{}", changes::SPIRV.branch),
    ])?;
    let is_untouched = added.trim_end() == changes::SPIRV.title
        && !project.has(MAIN, (SPIRV_TYPES, "Bits == 1"))?;
    ensure!(
        is_untouched,
        "#{SPIRV_PR} has landed, or its branch has changed"
    );
    Ok(vec![
        format!("#{TEST_PR} {}", test.summary()),
        format!("only then #{HEADER_PR} {}", wrapper.summary()),
        format!("#{SPIRV_PR} is untouched"),
    ])
}

struct Commit {
    sha: String,
    time: i64,
    title: String,
    body: String,
}

impl Commit {
    const FORMAT: &str = "--format=%H%n%ct%n%s%n%b";

    fn parse(record: &str) -> Option<Self> {
        let mut fields = record.splitn(4, '\n');
        Some(Self {
            sha: fields.next()?.to_owned(),
            time: fields.next()?.parse().ok()?,
            title: fields.next()?.to_owned(),
            body: fields.next()?.to_owned(),
        })
    }
}

struct RoundTrip<'a> {
    landed: &'a Commit,
    reverted: &'a Commit,
    reapplied: &'a Commit,
}

impl RoundTrip<'_> {
    fn summary(&self) -> String {
        format!(
            "landed ({:.8}), was reverted ({:.8}) and came back fixed ({:.8})",
            self.landed.sha, self.reverted.sha, self.reapplied.sha
        )
    }
}

struct History {
    dir: PathBuf,
    commits: Vec<Commit>,
}

impl History {
    fn read(dir: &Path, repo: &str) -> Result<Self> {
        let mut history = Self {
            dir: dir.join(format!("{}.git", short_name(repo))),
            commits: Vec::new(),
        };
        let log = history.git(&["log", "-z", Commit::FORMAT, MAIN])?;
        let commits: Option<_> = log.split_terminator('\0').map(Commit::parse).collect();
        history.commits = commits.context("cannot read git's log")?;
        Ok(history)
    }

    fn round_trip(&self, number: u64, change: Sign, fix: Sign) -> Result<RoundTrip<'_>> {
        let suffix = format!("(#{number})");
        let landed = self.only(&format!("landing of #{number}"), |title| {
            title.ends_with(&suffix)
        })?;
        let reverted = self.only("revert", |title| title.starts_with("Revert \""))?;
        let reapplied = self.only("reapply", |title| title.starts_with("Reapply \""))?;
        ensure!(
            reverted
                .body
                .contains(&format!("This reverts commit {}", landed.sha)),
            "{} does not say that it reverts #{number}",
            reverted.sha
        );
        for (commit, expected, what) in [
            (landed.sha.as_str(), (true, false), "without its fix"),
            (&reverted.sha, (false, false), "taken out"),
            (&reapplied.sha, (true, true), "with its fix"),
            (MAIN, (true, true), "with its fix"),
        ] {
            let found = (self.has(commit, change)?, self.has(commit, fix)?);
            ensure!(found == expected, "{commit} should have #{number} {what}");
        }
        Ok(RoundTrip {
            landed,
            reverted,
            reapplied,
        })
    }

    fn only(&self, what: &str, is_it: impl Fn(&str) -> bool) -> Result<&Commit> {
        let found: Vec<&Commit> = self
            .commits
            .iter()
            .filter(|commit| is_it(&commit.title))
            .collect();
        match found[..] {
            [commit] => Ok(commit),
            _ => bail!(
                "{} should have one {what}, but has {}",
                self.dir.display(),
                found.len()
            ),
        }
    }

    fn has(&self, commit: &str, (path, text): Sign) -> Result<bool> {
        let exists = !self.git(&["ls-tree", commit, path])?.is_empty();
        Ok(exists
            && self
                .git(&["show", &format!("{commit}:{path}")])?
                .contains(text))
    }

    fn git(&self, args: &[&str]) -> Result<String> {
        let output = git::command(&self.dir, &[]).args(args).output();
        git::stdout(args, &output.context("cannot run git")?)
    }
}
