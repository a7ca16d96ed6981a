//! The world as the story finds it: the repositories, the people and three open pull requests.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, bail, ensure};
use tokio::task::JoinSet;

use super::changes::{self, Change};
use super::worker::{self, Worker};
use super::{
    HEADER_PR, PRE_MERGE_CHECK, PROJECT, SPIRV_PR, SUITE, TEST_PR, actions, repos, short_name,
    wait_for,
};
use crate::{MAIN, Options, Permission, Person, Pr, Sandbox, lock};

pub struct Stage {
    pub github: Sandbox,
    /// Absolute. The repositories are `llvm-project.git` and `llvm-test-suite.git` in it.
    pub dir: PathBuf,
    pub author: Person,
    pub reviewer: Person,
    /// Lands innocent commits, and has the SPIR-V pull request open.
    pub neighbour: Person,
    pre_merge: Mutex<JoinSet<Result<()>>>,
}

impl Stage {
    /// Starts a sandbox in `dir` and fills it. All that it did is in an earlier second once it returns.
    pub async fn set(dir: &Path) -> Result<Self> {
        Self::set_with(dir, Options::default()).await
    }

    pub async fn set_with(dir: &Path, options: Options) -> Result<Self> {
        worker::check_tools().await?;
        for repo in [PROJECT, SUITE] {
            let taken = dir.join(format!("{}.git", short_name(repo)));
            ensure!(
                !taken.exists(),
                "{} exists already: remove it, or choose another directory",
                taken.display()
            );
        }
        let github = Sandbox::start(dir, options).await?;
        github.create_repo(PROJECT)?;
        github.create_repo(SUITE)?;
        let committer = |login| {
            github.add_user(
                login,
                &[(PROJECT, Permission::Write), (SUITE, Permission::Write)],
            )
        };
        let stage = Self {
            dir: dir.canonicalize()?,
            author: committer("author")?,
            reviewer: committer("reviewer")?,
            neighbour: committer("neighbour")?,
            pre_merge: Mutex::default(),
            github,
        };
        let worker = Worker::new(&stage.github, &stage.dir.join("workers/pre-merge"));
        let checks =
            actions::check_pull_requests(stage.reviewer.clone(), worker, stage.github.events());
        lock(&stage.pre_merge).spawn(checks);
        // Making the App's key takes a while, so it is done beside the rest.
        let github = stage.github.clone();
        let key = tokio::task::spawn_blocking(move || github.app_key());
        stage.fill().await?;
        key.await??;
        stage.github.next_second().await;
        Ok(stage)
    }

    async fn fill(&self) -> Result<()> {
        self.neighbour
            .commit(PROJECT, MAIN, "Start the compiler", repos::PROJECT_FILES)
            .await?;
        let wrapper = self
            .open(&changes::WRAPPER, HEADER_PR, &self.author)
            .await?;
        self.neighbour
            .commit(SUITE, MAIN, "Start the test suite", repos::SUITE_FILES)
            .await?;
        let test = self.open(&changes::TEST, TEST_PR, &self.author).await?;
        let spirv = self
            .open(&changes::SPIRV, SPIRV_PR, &self.neighbour)
            .await?;
        self.reviewer.approve(&wrapper).await?;
        self.reviewer.approve(&test).await?;
        self.discuss(&spirv).await?;
        self.pre_merge_passes(&wrapper).await?;
        self.pre_merge_passes(&spirv).await
    }

    async fn open(&self, change: &Change, number: u64, by: &Person) -> Result<Pr> {
        self.github.set_next_number(change.repo, number)?;
        change.propose(by).await
    }

    /// Review talk that holds a command's words, though nobody gives one.
    async fn discuss(&self, pr: &Pr) -> Result<()> {
        let doubt = "What about a width of zero? I would write:\n\n```cpp\nif (Bits <= 1)\n  return 1;\n```";
        self.reviewer
            .start_thread(pr, changes::SPIRV_TYPES, 4, doubt)
            .await?;
        let advice = "Once that is settled, this will merge it:\n\n```\n/landbot land\n```";
        self.reviewer.comment(pr, advice).await?;
        let answer = "> /landbot land\n\nNot yet. I want to try this first:\n\n```cpp\nassert(Bits != 0 && \"no such type\");\n```";
        self.neighbour.comment(pr, answer).await.map(drop)
    }

    /// Waits for the pre-merge check on the present head, and fails unless it is green.
    pub async fn pre_merge_passes(&self, pr: &Pr) -> Result<()> {
        let head = self.reviewer.pr(pr).await?.head_sha;
        let path = format!("/repos/{}/commits/{head}/check-runs", pr.repo);
        let check = wait_for(&format!("{PRE_MERGE_CHECK} on {pr}"), || async {
            if let Some(ended) = lock(&self.pre_merge).try_join_next() {
                ended??;
                bail!("the pre-merge builder has stopped");
            }
            let checks = self.reviewer.get(&path).await?;
            let mut checks = checks["check_runs"].as_array().into_iter().flatten();
            Ok(checks
                .find(|check| check["name"] == PRE_MERGE_CHECK && check["status"] == "completed")
                .cloned())
        })
        .await?;
        if check["conclusion"] != "success" {
            let log = format!("/repos/{}/actions/jobs/{}/logs", pr.repo, check["id"]);
            let log = self
                .reviewer
                .request(reqwest::Method::GET, &log)
                .send()
                .await?
                .text()
                .await?;
            bail!("{PRE_MERGE_CHECK} failed on {pr}:\n{log}");
        }
        Ok(())
    }

    /// The commit that `repo`'s main is at.
    pub fn tip(&self, repo: &str) -> Result<String> {
        self.github
            .branch(repo, MAIN)?
            .with_context(|| format!("{repo} has no main"))
    }
}
