//! What the service is measured against: the sandbox with the big repository in it, a lab and people.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use git2::{FileMode, Repository, Signature, build::TreeUpdateBuilder};
use landbot_sandbox::{MAIN, Options, Permission, Person, Pr, Sandbox};
use tempfile::TempDir;

use super::{
    hooks::Hooks,
    lab::{Build, Lab, Step},
};
use crate::big_repo;

pub const PROJECT: &str = "big/project";
pub const SUITE: &str = "big/suite";
/// The pre-merge check that the policy asks for.
pub const CHECK: &str = "Build and Test";
/// Builders come in sets of this many, and a breakage fails one set.
pub const SET: usize = 20;
/// So many people take turns at pushing, and at breaking the build. A commit by a culprit's author is a possible fix.
const TEAM: usize = 10;
const SUITE_STEP: &str = "Checkout test-suite";

type Files = Vec<(String, String)>;

/// Of each set, one builder logs which commit of the suite it took and one leaves that to an estimate.
pub fn builder_name(number: usize) -> String {
    let kind = match number % SET {
        0 => "logged",
        1 => "estimated",
        _ => "plain",
    };
    format!("{kind}-{number}")
}

/// A variable in a header, and a source file that uses it. To rename it in the header alone is a breakage.
#[derive(Clone, Copy)]
pub struct Feature(pub usize);

impl Feature {
    fn header(self, word: &str) -> (String, String) {
        let n = self.0;
        let text = format!("extern int feature{n}_{word};\n");
        (format!("include/features/Feature{n}.h"), text)
    }

    pub fn source(self, word: &str) -> (String, String) {
        let n = self.0;
        let text = format!(
            "#include \"features/Feature{n}.h\"\n\nint use{n}() {{\n  return feature{n}_{word};\n}}\n"
        );
        (format!("lib/features/Use{n}.cpp"), text)
    }

    pub fn title(self) -> String {
        format!("Rename the count of feature {}", self.0)
    }

    /// A build's log, with the error after `lines` of progress.
    pub fn log(self, lines: usize) -> String {
        let n = self.0;
        let error = big_repo::LOG
            .replace("Last", &format!("features/Use{n}"))
            .replace("lane", &format!("feature{n}"));
        progress(lines) + &error
    }
}

pub fn progress(lines: usize) -> String {
    let line = |n| format!("[{n}/{lines}] Building CXX object lib/Part/Module{n}.cpp.o\n");
    (1..=lines).map(line).collect()
}

/// Writes all of a service's files but its policies. Returns its configuration file.
pub fn configure(dir: &Path, github: &Sandbox, port: u16, timing: &str) -> Result<PathBuf> {
    let (url, app) = (github.url(), github.app_id());
    let config = format!(
        "listen = \"127.0.0.1:{port}\"\ndata_dir = \"service\"\npolicies = \"policies\"\n\
         [github]\napi_url = \"{url}\"\ngit_url = \"{url}\"\napp_id = {app}\n\
         private_key_file = \"app.pem\"\nwebhook_secret_file = \"secret\"\n[timing]\n{timing}"
    );
    fs::create_dir(dir.join("policies"))?;
    for (name, text) in [
        ("landbot.toml", config),
        ("app.pem", github.app_key()?),
        ("secret", github.webhook_secret()),
        // In the foreground, git's housekeeping of the mirror is counted and ends with the run.
        (
            ".gitconfig",
            "[gc]\nautoDetach = false\n[maintenance]\nautoDetach = false\n".to_owned(),
        ),
    ] {
        fs::write(dir.join(name), text)?;
    }
    Ok(dir.join("landbot.toml"))
}

/// `program`, cut off from the settings of whoever runs the benchmark.
pub fn command(program: &Path, home: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(program);
    command.env_clear().env("HOME", home);
    command.envs(std::env::vars_os().filter(|(name, _)| name == "PATH"));
    command.env("LANDBOT_LOG", "warn").kill_on_drop(true);
    command
}

pub struct Stage {
    pub github: Sandbox,
    pub author: Person,
    pub reviewer: Person,
    team: Vec<Person>,
    pub lab: Lab,
    pub hooks: Hooks,
    repo: Repository,
    sets: usize,
    changes: usize,
    // Last, so that the master ends before its files go.
    dir: TempDir,
}

impl Stage {
    /// There is a feature for each set of builders, and each builder has built once, green.
    pub async fn new(dir: TempDir, big: &Path, sets: usize, options: Options) -> Result<Self> {
        let github = Sandbox::start(&dir.path().join("github"), options).await?;
        github.limit_writes(80, 500);
        for repo in [PROJECT, SUITE] {
            github.create_repo(repo)?;
        }
        let committer = |login: &str| {
            github.add_user(
                login,
                &[(PROJECT, Permission::Write), (SUITE, Permission::Write)],
            )
        };
        let (author, reviewer) = (committer("author")?, committer("reviewer")?);
        let team = (0..TEAM).map(|number| committer(&format!("member{number}")));
        let team = team.collect::<Result<_>>()?;
        let git_dir = github.git_dir(PROJECT)?;
        fs::write(
            git_dir.join("objects/info/alternates"),
            big.join("objects").as_os_str().as_encoded_bytes(),
        )?;
        let tip = Repository::open_bare(big)?.refname_to_id("refs/heads/main")?;
        github.move_branch(PROJECT, MAIN, &tip.to_string(), author.login())?;
        author
            .commit(SUITE, MAIN, "Start", &[("test.c", "")])
            .await?;

        let builders: Vec<String> = (0..sets * SET).map(builder_name).collect();
        let mut stage = Self {
            lab: Lab::start(&dir.path().join("master"), &builders).await?,
            hooks: Hooks::new(github.webhook_secret()).await?,
            repo: Repository::open_bare(git_dir)?,
            sets,
            changes: big_repo::COMMITS,
            github,
            author,
            reviewer,
            team,
            dir,
        };
        let features = (0..sets).map(Feature);
        let files = features.flat_map(|it| [it.header("count"), it.source("count")]);
        stage.commit(&stage.author, MAIN, "Add the features", files.collect())?;
        stage.github.next_second().await;
        for builder in builders {
            let build = stage.start_build(builder)?;
            stage.lab.finish(&build, stage.github.now()).await?;
        }
        Ok(stage)
    }

    /// Writes the service's files. Returns its configuration file.
    pub fn configure(&self, port: u16, mode: &str, timing: &str) -> Result<PathBuf> {
        let dir = self.dir.path();
        let (config, lab) = (configure(dir, &self.github, port, timing)?, &self.lab.url);
        let sets = self.sets;
        let group = |kind: &str, uses: &str| {
            format!(
                "[[builders]]\nnames = [\"{kind}-*\"]\nsource = \"buildbot\"\nuses = [{uses}]\n"
            )
        };
        let project = [
            format!("repo = \"{PROJECT}\"\nchecks = [\"{CHECK}\"]\nbuildbot = \"{lab}\"\n"),
            group(
                "logged",
                &format!("{{ repo = \"{SUITE}\", step = \"{SUITE_STEP}\" }}"),
            ),
            group("estimated", &format!("{{ repo = \"{SUITE}\" }}")),
            group("plain", ""),
            format!("[revert]\nmode = \"{mode}\"\nlabels = [\"revert\"]\n"),
            // The brakes are set for a project of this size.
            format!("max_opened_per_day = {sets}\nmax_merged_per_day = {sets}\n"),
            format!("outage_errors = {}\n", (sets / 2).max(5)),
        ];
        fs::write(dir.join("policies/project.toml"), project.concat())?;
        fs::write(
            dir.join("policies/suite.toml"),
            format!("repo = \"{SUITE}\"\n"),
        )?;
        Ok(config)
    }

    pub fn command(&self, program: &Path) -> tokio::process::Command {
        command(program, self.dir.path())
    }

    pub fn tip(&self, repo: &str) -> Result<String> {
        self.github.branch(repo, MAIN)?.context("no main branch")
    }

    /// Commits to `branch`, which starts from main if it is new.
    pub fn commit(&self, by: &Person, branch: &str, title: &str, files: Files) -> Result<String> {
        let parent = self.github.branch(PROJECT, branch)?;
        let parent = parent.map_or_else(|| self.tip(PROJECT), Ok)?;
        let parent = self.repo.find_commit(parent.parse()?)?;
        let mut update = TreeUpdateBuilder::new();
        for (path, text) in files {
            update.upsert(path, self.repo.blob(text.as_bytes())?, FileMode::Blob);
        }
        let tree = update.create_updated(&self.repo, &parent.tree()?)?;
        let when = git2::Time::new(self.github.now().timestamp(), 0);
        let who = Signature::new(by.login(), &format!("{}@example.org", by.login()), &when)?;
        let tree = self.repo.find_tree(tree)?;
        let commit = (self.repo).commit(None, &who, &who, title, &tree, &[&parent])?;
        let commit = commit.to_string();
        (self.github).move_branch(PROJECT, branch, &commit, by.login())?;
        Ok(commit)
    }

    /// A title and six files that break nothing.
    pub fn next_change(&mut self) -> (String, Files) {
        self.changes += 1;
        let title = format!("Change {}", self.changes);
        (title, big_repo::change(self.changes))
    }

    pub fn push_change(&mut self) -> Result<()> {
        let (title, files) = self.next_change();
        let by = &self.team[self.changes % TEAM];
        self.commit(by, MAIN, &title, files).map(drop)
    }

    pub async fn propose(&self, by: &Person, title: &str, files: Files) -> Result<Pr> {
        let branch = title.replace(' ', "-");
        self.commit(by, &branch, title, files)?;
        by.open_pr(PROJECT, &branch, title, "").await
    }

    /// The breakage is merged by a person. Returns its commit.
    pub async fn break_feature(&mut self, feature: Feature) -> Result<String> {
        let (_, mut files) = self.next_change();
        files[0] = feature.header("total");
        let by = &self.team[feature.0 % TEAM];
        let pr = self.propose(by, &feature.title(), files).await?;
        self.reviewer.merge(&pr).await
    }

    pub fn is_broken(&self, feature: Feature, commit: &str) -> Result<bool> {
        let tree = self.repo.find_commit(commit.parse()?)?.tree()?;
        let has = |(path, text): (String, String)| -> Result<bool> {
            let blob = self.repo.find_blob(tree.get_path(path.as_ref())?.id())?;
            Ok(blob.content() == text.as_bytes())
        };
        Ok(has(feature.header("total"))? && has(feature.source("count"))?)
    }

    /// A build of main, which is green unless it is made to fail.
    pub fn start_build(&self, builder: String) -> Result<Build> {
        let checkout = Step {
            name: SUITE_STEP,
            has_failed: false,
            log: format!("HEAD is now at {} Latest\n", self.tip(SUITE)?),
        };
        let rest = ["Build", "Test"].map(|name| Step {
            name,
            has_failed: false,
            log: progress(1),
        });
        let checkout = builder.starts_with("logged").then_some(checkout);
        Ok(Build {
            steps: checkout.into_iter().chain(rest).collect(),
            commit: self.tip(PROJECT)?,
            started: self.github.now(),
            builder,
        })
    }
}
