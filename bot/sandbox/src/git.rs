//! One bare repository.
//!
//! The git program, kept apart from the user's configuration, makes diffs, merges and transfers, so that
//! landbot's libgit2 is held against another implementation. Refs and plain objects go through libgit2,
//! because a process for each would be most of a test's time.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use chrono::DateTime;
use git2::{Index, IndexEntry, IndexTime, Oid, Repository, RepositoryInitOptions};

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

    fn read(signature: &git2::Signature<'_>) -> Self {
        Self {
            name: text(signature.name_bytes()),
            email: text(signature.email_bytes()),
            date: DateTime::from_timestamp(signature.when().seconds(), 0).unwrap_or_default(),
        }
    }

    fn to_git2(&self) -> Result<git2::Signature<'static>> {
        let date = git2::Time::new(self.date.timestamp(), 0);
        Ok(git2::Signature::new(&self.name, &self.email, &date)?)
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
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
    fn read(commit: &git2::Commit<'_>) -> Self {
        Self {
            sha: commit.id().to_string(),
            tree: commit.tree_id().to_string(),
            parents: commit.parent_ids().map(|id| id.to_string()).collect(),
            author: Signature::read(&commit.author()),
            committer: Signature::read(&commit.committer()),
            message: text(commit.message_bytes()).trim_end().to_owned(),
        }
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
    program("git", dir, settings)
}

/// As [`command`], for any of git's own programs.
pub fn program(name: &str, dir: &Path, settings: &[(&str, &str)]) -> Command {
    // Given a bare name and a changed `PATH`, Rust starts the program with `fork`, which copies the page
    // tables of this whole process. With a full path it uses `posix_spawn`.
    static PROGRAMS: LazyLock<PathBuf> = LazyLock::new(|| {
        let answer = Command::new("git").arg("--exec-path").output();
        (answer.map(|output| text(&output.stdout).trim_end().into())).unwrap_or_default()
    });
    let mut git = Command::new(PROGRAMS.join(name));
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
        let mut options = RepositoryInitOptions::new();
        (options.bare(true).external_template(false)).initial_head(crate::MAIN);
        Repository::init_opts(&dir, &options)?;
        Ok(Self { dir })
    }

    fn open(&self) -> Result<Repository> {
        Ok(Repository::open_bare(&self.dir)?)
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
        let mut branches = BTreeMap::new();
        for branch in self.open()?.branches(Some(git2::BranchType::Local))? {
            let (branch, _) = branch?;
            let tip = branch.get().peel_to_commit()?.id();
            branches.insert(text(branch.name_bytes()?), tip.to_string());
        }
        Ok(branches)
    }

    /// Points the ref `name` at a commit. [`ZERO_SHA`] deletes it.
    pub fn set_ref(&self, name: &str, to: &str) -> Result<()> {
        let repo = self.open()?;
        if to == ZERO_SHA {
            repo.find_reference(name)?.delete()?;
        } else {
            repo.reference(name, find_commit(&repo, to)?.id(), true, "")?;
        }
        Ok(())
    }

    /// At most `limit` commits of `range`, which is `A..B` or one revision, newest first.
    pub fn log(&self, range: &str, limit: usize) -> Result<Vec<Commit>> {
        let repo = self.open()?;
        let mut walk = repo.revwalk()?;
        if range.contains("..") {
            walk.push_range(range)?;
        } else {
            walk.push(find_commit(&repo, range)?.id())?;
        }
        walk.take(limit)
            .map(|id| Ok(Commit::read(&repo.find_commit(id?)?)))
            .collect()
    }

    /// The id and type of the object that a revision expression names.
    pub fn object(&self, expression: &str) -> Result<Option<(String, String)>> {
        let repo = self.open()?;
        let object = repo.revparse_single(expression).ok();
        Ok(object.and_then(|found| Some((found.id().to_string(), found.kind()?.to_string()))))
    }

    pub fn merge_base(&self, a: &str, b: &str) -> Option<String> {
        let repo = self.open().ok()?;
        let id = |name| Some(find_commit(&repo, name).ok()?.id());
        Some(repo.merge_base(id(a)?, id(b)?).ok()?.to_string())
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
                &[base],
                commit,
                &Signature::github(Time::UNIX_EPOCH),
                Time::UNIX_EPOCH,
            ),
            None => Ok(commit.to_owned()),
        };
        let (ours, theirs) = (side(ours)?, side(theirs)?);
        if self.merge_base(&ours, &theirs).as_ref() == Some(&ours) {
            let tree = find_commit(&self.open()?, &theirs)?.tree_id();
            return Ok(Some(tree.to_string()));
        }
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
        parents: &[&str],
        message: &str,
        author: &Signature,
        now: Time,
    ) -> Result<String> {
        let repo = self.open()?;
        let parents = parents.iter().map(|parent| find_commit(&repo, parent));
        let parents = parents.collect::<Result<Vec<_>>>()?;
        let commit = repo.commit(
            None,
            &author.to_git2()?,
            &Signature::github(now).to_git2()?,
            &format!("{}\n", message.trim_end()),
            &repo.revparse_single(tree)?.peel_to_tree()?,
            &Vec::from_iter(&parents),
        )?;
        Ok(commit.to_string())
    }

    /// Commits `(path, text)` files on top of `parent`, as `git add` and `git commit` would.
    pub fn commit_files(
        &self,
        parent: Option<&str>,
        message: &str,
        files: &[(String, String)],
        author: &Signature,
    ) -> Result<String> {
        const PLAIN_FILE: u32 = 0o100_644;
        let (repo, mut index) = (self.open()?, Index::new()?);
        let parent = parent.map(|sha| find_commit(&repo, sha)).transpose()?;
        if let Some(parent) = &parent {
            index.read_tree(&parent.tree()?)?;
        }
        for (path, text) in files {
            let old = index.get_path(Path::new(path), 0);
            let entry = old.unwrap_or_else(|| IndexEntry {
                ctime: IndexTime::new(0, 0),
                mtime: IndexTime::new(0, 0),
                dev: 0,
                ino: 0,
                mode: PLAIN_FILE,
                uid: 0,
                gid: 0,
                file_size: 0,
                id: Oid::ZERO_SHA1,
                flags: 0,
                flags_extended: 0,
                path: path.clone().into_bytes(),
            });
            let id = repo.blob(text.as_bytes())?;
            index.add(&IndexEntry { id, ..entry })?;
        }
        let (author, tree) = (author.to_git2()?, index.write_tree_to(&repo)?);
        let commit = repo.commit(
            None,
            &author,
            &author,
            &git2::message_prettify(message, None)?,
            &repo.find_tree(tree)?,
            &Vec::from_iter(&parent),
        )?;
        Ok(commit.to_string())
    }
}

fn find_commit<'r>(repo: &'r Repository, revision: &str) -> Result<git2::Commit<'r>> {
    Ok(repo.revparse_single(revision)?.peel_to_commit()?)
}
