//! The git program, run on one bare repository and kept apart from the user's configuration.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail, ensure};
use chrono::DateTime;

use crate::clock::Time;

pub const ZERO_SHA: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Debug)]
pub struct Signature {
    pub name: String,
    pub email: String,
    pub date: Time,
}

impl Signature {
    pub fn of(login: &str, date: Time) -> Self {
        Self {
            name: login.to_owned(),
            email: format!("{login}@users.noreply.github.com"),
            date,
        }
    }

    pub fn github(date: Time) -> Self {
        Self {
            name: "GitHub".to_owned(),
            email: "noreply@github.com".to_owned(),
            date,
        }
    }

    /// Makes this the `AUTHOR` or `COMMITTER` of what `command` commits.
    pub fn sign(&self, role: &str, command: &mut Command) {
        command
            .env(format!("GIT_{role}_NAME"), &self.name)
            .env(format!("GIT_{role}_EMAIL"), &self.email)
            .env(
                format!("GIT_{role}_DATE"),
                format!("@{} +0000", self.date.timestamp()),
            );
    }

    fn parse(name: &str, email: &str, seconds: &str) -> Option<Self> {
        let date = DateTime::from_timestamp(seconds.parse().ok()?, 0)?;
        Some(Self {
            name: name.to_owned(),
            email: email.to_owned(),
            date,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub sha: String,
    pub tree: String,
    pub parents: Vec<String>,
    pub author: Signature,
    pub committer: Signature,
    pub message: String,
}

impl Commit {
    const FORMAT: &str = "--format=%H%n%T%n%P%n%an%n%ae%n%at%n%cn%n%ce%n%ct%n%B";

    fn parse(record: &str) -> Option<Self> {
        let mut fields = record.splitn(10, '\n');
        let mut next = || fields.next();
        Some(Self {
            sha: next()?.to_owned(),
            tree: next()?.to_owned(),
            parents: next()?.split_whitespace().map(str::to_owned).collect(),
            author: Signature::parse(next()?, next()?, next()?)?,
            committer: Signature::parse(next()?, next()?, next()?)?,
            message: next()?.trim_end().to_owned(),
        })
    }

    pub fn title(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

#[derive(Clone, Debug)]
pub struct ChangedFile {
    pub path: String,
    pub previous_path: Option<String>,
    /// In REST's spelling: `added`, `removed`, `renamed` or `modified`.
    pub status: &'static str,
    pub blob: String,
    /// The hunks, without the file's header. Empty for a binary file or a pure rename.
    pub patch: String,
}

impl ChangedFile {
    /// How many lines are added (`+`) or removed (`-`).
    pub fn count(&self, sign: char) -> usize {
        self.patch
            .lines()
            .filter(|line| line.starts_with(sign))
            .count()
    }
}

/// `git`, with nothing of the environment but `PATH`, and the given settings.
pub fn command(dir: &Path, settings: &[(&str, &str)]) -> Command {
    let mut git = Command::new("git");
    git.current_dir(dir)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_TERMINAL_PROMPT", "0");
    // Background maintenance would outlive the directory, and a sandbox need not survive a power cut.
    let always = [
        ("gc.auto", "0"),
        ("maintenance.auto", "false"),
        ("core.fsync", "none"),
    ];
    git.env(
        "GIT_CONFIG_COUNT",
        (always.len() + settings.len()).to_string(),
    );
    for (index, (key, value)) in always.iter().chain(settings).enumerate() {
        git.env(format!("GIT_CONFIG_KEY_{index}"), key)
            .env(format!("GIT_CONFIG_VALUE_{index}"), value);
    }
    git
}

/// Runs `command` to its end with `input` on its standard input.
pub fn feed(command: &mut Command, input: &[u8]) -> Result<Output> {
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = command.spawn().context("cannot run git")?;
    let mut stdin = child.stdin.take().context("git has no standard input")?;
    std::thread::scope(|scope| {
        // If git stops reading early, its own output says why.
        scope.spawn(move || stdin.write_all(input));
        Ok(child.wait_with_output()?)
    })
}

/// What a successful git printed.
pub fn stdout(args: &[&str], output: &Output) -> Result<String> {
    let complaint = String::from_utf8_lossy(&output.stderr);
    let text = String::from_utf8_lossy(&output.stdout).into_owned();
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        args.join(" "),
        format!("{text}{complaint}").trim()
    );
    Ok(text)
}

#[derive(Clone)]
pub struct Git {
    pub dir: PathBuf,
}

impl Git {
    pub fn init(dir: PathBuf) -> Result<Self> {
        ensure!(
            !dir.exists(),
            "{} already exists: use an empty directory",
            dir.display()
        );
        std::fs::create_dir_all(&dir)?;
        let git = Self { dir };
        git.run(&[
            "init",
            "--quiet",
            "--bare",
            "--template=",
            "--initial-branch",
            crate::MAIN,
        ])?;
        Ok(git)
    }

    fn output(&self, args: &[&str]) -> Result<Output> {
        command(&self.dir, &[])
            .args(args)
            .output()
            .context("cannot run git")
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        stdout(args, &self.output(args)?)
    }

    pub fn fetch(&self, from: &Git, refspec: &str) -> Result<()> {
        self.run(&[
            "fetch",
            "--quiet",
            "--no-tags",
            &from.dir.to_string_lossy(),
            refspec,
        ])
        .map(drop)
    }

    pub fn branches(&self) -> Result<BTreeMap<String, String>> {
        let list = self.run(&[
            "for-each-ref",
            "--format=%(refname:lstrip=2) %(objectname)",
            "refs/heads",
        ])?;
        let pairs = list.lines().filter_map(|line| line.split_once(' '));
        Ok(pairs
            .map(|(name, sha)| (name.to_owned(), sha.to_owned()))
            .collect())
    }

    /// At most `limit` commits of `range`, newest first.
    pub fn log(&self, range: &str, limit: usize) -> Result<Vec<Commit>> {
        let limit = format!("--max-count={limit}");
        let log = self.run(&[
            "log",
            "-z",
            Commit::FORMAT,
            &limit,
            "--end-of-options",
            range,
            "--",
        ])?;
        Ok(log.split('\0').filter_map(Commit::parse).collect())
    }

    /// The id and type of the object that a revision expression names.
    pub fn object(&self, expression: &str) -> Result<Option<(String, String)>> {
        let args = [
            "cat-file",
            "--batch-check=found %(objectname) %(objecttype)",
        ];
        let output = feed(command(&self.dir, &[]).args(args), expression.as_bytes())?;
        let line = stdout(&args, &output)?;
        let found = line
            .trim_end()
            .strip_prefix("found ")
            .and_then(|rest| rest.split_once(' '));
        Ok(found.map(|(id, kind)| (id.to_owned(), kind.to_owned())))
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Option<String> {
        self.run(&["merge-base", a, b])
            .ok()
            .map(|sha| sha.trim().to_owned())
    }

    /// What `head` changes since it left `base`.
    pub fn changed_files(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>> {
        let range = format!("{base}...{head}");
        let diff = self.run(&[
            "diff",
            "-z",
            "--raw",
            "--no-abbrev",
            "--patch",
            "-M",
            &range,
        ])?;
        let (raw, patch) = diff.split_once("\0\0").unwrap_or_default();
        let mut hunks = patch.split("\ndiff --git ").map(|file| {
            file.find("\n@@")
                .map_or("", |start| file[start + 1..].trim_end_matches('\n'))
        });
        let (mut fields, mut files) = (raw.split('\0'), Vec::new());
        while let (Some(entry), Some(first)) = (fields.next(), fields.next()) {
            let [_, _, old, new, letter] = entry.split(' ').collect::<Vec<_>>()[..] else {
                bail!("cannot read git's diff entry {entry:?}");
            };
            let (status, blob) = match letter.as_bytes().first() {
                Some(b'A') => ("added", new),
                Some(b'D') => ("removed", old),
                Some(b'R') => ("renamed", new),
                _ => ("modified", new),
            };
            let second = (status == "renamed").then(|| fields.next()).flatten();
            // A change of type is printed as a removal and an addition.
            let parts = if letter == "T" { 2 } else { 1 };
            files.push(ChangedFile {
                path: second.unwrap_or(first).to_owned(),
                previous_path: second.map(|_| first.to_owned()),
                status,
                blob: blob.to_owned(),
                patch: hunks.by_ref().take(parts).collect::<Vec<_>>().join("\n"),
            });
        }
        Ok(files)
    }

    /// The tree of a three-way merge, or `None` on a conflict.
    pub fn merge_tree(
        &self,
        ours: &str,
        theirs: &str,
        base: Option<&str>,
    ) -> Result<Option<String>> {
        // Two children of `base` have it for their merge base. `--merge-base` is newer than Debian 12's git.
        let side = |commit: &str| match base {
            Some(base) => self.commit_tree(
                &format!("{commit}^{{tree}}"),
                base,
                commit,
                &Signature::github(Time::UNIX_EPOCH),
                Time::UNIX_EPOCH,
            ),
            None => Ok(commit.to_owned()),
        };
        let (ours, theirs) = (side(ours)?, side(theirs)?);
        let args = ["merge-tree", "--write-tree", &ours, &theirs];
        let output = self.output(&args)?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(stdout(&args, &output)?.trim().to_owned()))
    }

    /// Commits `tree` as GitHub itself does, on someone's behalf.
    pub fn commit_tree(
        &self,
        tree: &str,
        parent: &str,
        message: &str,
        author: &Signature,
        now: Time,
    ) -> Result<String> {
        let args = ["commit-tree", tree, "-p", parent];
        let mut git = command(&self.dir, &[]);
        author.sign("AUTHOR", &mut git);
        Signature::github(now).sign("COMMITTER", &mut git);
        let output = feed(
            git.args(args),
            format!("{}\n", message.trim_end()).as_bytes(),
        )?;
        Ok(stdout(&args, &output)?.trim().to_owned())
    }
}
