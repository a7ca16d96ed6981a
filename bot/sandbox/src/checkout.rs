//! How people commit: in a work tree, which reaches the sandbox by fetch and push alone, or on the server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::OwnedMutexGuard;

use crate::auth::Who;
use crate::git::{self, Signature};
use crate::{MAIN, Permission, Person};

impl Person {
    /// Commits files in the bare repository, with all the effects of a push and none of its thirty processes.
    /// It does nothing for the App or without write access: a real push then gets the server's real answer.
    pub(crate) async fn commit_on_server(
        &self,
        repo: &str,
        branch: &str,
        message: &str,
        files: &[(&str, &str)],
    ) -> Result<Option<String>> {
        let person = self.clone();
        let [repo, branch, message] = [repo, branch, message].map(str::to_owned);
        let own = |&(path, text): &(&str, &str)| (path.to_owned(), text.to_owned());
        let files: Vec<_> = files.iter().map(own).collect();
        let commit = move || {
            let mut world = person.sandbox.world();
            let id = world.named(&repo)?;
            let who = world.authenticate(Some(&format!("Bearer {}", person.token())));
            let repo = &world.repos[id];
            if !matches!(&who, Ok(who @ Who::User(_)) if repo.permission(who) >= Permission::Write)
            {
                return Ok(None);
            }
            let parent = repo
                .branches
                .get(&branch)
                .or(repo.branches.get(&repo.default_branch));
            let author = Signature::of(person.login(), world.now());
            let sha =
                (repo.git).commit_files(parent.map(String::as_str), &message, &files, &author)?;
            repo.git.set_ref(&format!("refs/heads/{branch}"), &sha)?;
            world.absorb_push(id, person.login())?;
            Ok(Some(sha))
        };
        tokio::task::spawn_blocking(commit).await?
    }
}

/// One branch, checked out. A [`Person`] and its clones have one at a time: drop it before the next.
pub struct Checkout {
    person: Person,
    dir: PathBuf,
    url: String,
    branch: String,
    _turn: OwnedMutexGuard<()>,
}

impl Checkout {
    pub(crate) async fn open(person: &Person, repo: &str, branch: &str) -> Result<Self> {
        let checkout = Self {
            _turn: person.desk.clone().lock_owned().await,
            dir: person.home.join(repo),
            url: person.sandbox.clone_url(repo),
            branch: branch.to_owned(),
            person: person.clone(),
        };
        if !checkout.dir.exists() {
            tokio::fs::create_dir_all(&checkout.dir).await?;
            checkout
                .git(&["init", "--quiet", "--template=", "--initial-branch", MAIN])
                .await?;
        }
        checkout
            .git(&[
                "fetch",
                "--quiet",
                "--prune",
                &checkout.url,
                "+refs/heads/*:refs/remotes/origin/*",
            ])
            .await?;
        let known = checkout
            .git(&[
                "for-each-ref",
                "--format=%(refname:lstrip=2)",
                "refs/remotes",
            ])
            .await?;
        let default = person.sandbox.default_branch(repo)?;
        let mut starts = [branch, &default]
            .into_iter()
            .map(|name| format!("origin/{name}"));
        // An empty repository has nothing to start from.
        if let Some(start) = starts.find(|start| known.lines().any(|name| name == start)) {
            checkout
                .git(&["checkout", "--quiet", "--force", "--detach", &start])
                .await?;
            checkout.git(&["clean", "--quiet", "-fd"]).await?;
        }
        Ok(checkout)
    }

    pub fn path(&self) -> &Path {
        &self.dir
    }

    /// Runs git here, as this person and at the sandbox's time. Branches are at `origin/NAME`.
    pub async fn git(&self, args: &[&str]) -> Result<String> {
        let basic = BASE64_STANDARD.encode(format!("x-access-token:{}", self.person.token()));
        let scope = format!("http.{}/.extraHeader", self.person.sandbox.url());
        let mut git = git::command(
            &self.dir,
            &[(&scope, &format!("Authorization: Basic {basic}"))],
        );
        let me = Signature::of(self.person.login(), self.person.sandbox.now());
        me.sign("AUTHOR", &mut git);
        me.sign("COMMITTER", &mut git);
        git.args(args);
        let output = tokio::process::Command::from(git)
            .kill_on_drop(true)
            .output()
            .await;
        Ok(git::stdout(args, &output.context("cannot run git")?)?
            .trim_end()
            .to_owned())
    }

    /// Fetches a branch or ref of any repository, such as a fork's upstream. Returns its commit.
    pub async fn fetch(&self, repo: &str, name: &str) -> Result<String> {
        self.git(&[
            "fetch",
            "--quiet",
            &self.person.sandbox.clone_url(repo),
            name,
        ])
        .await?;
        self.git(&["rev-parse", "FETCH_HEAD"]).await
    }

    pub async fn write(&self, files: &[(&str, &str)]) -> Result<()> {
        for (path, text) in files {
            let path = self.dir.join(path);
            tokio::fs::create_dir_all(path.parent().unwrap_or(&self.dir)).await?;
            tokio::fs::write(&path, text)
                .await
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Commits everything in the work tree.
    pub async fn commit(&self, message: &str) -> Result<()> {
        self.git(&["add", "--all"]).await?;
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message])
            .await
            .map(drop)
    }

    /// Returns the commit pushed.
    pub async fn push(&self) -> Result<String> {
        self.push_refspec(&format!("HEAD:refs/heads/{}", self.branch))
            .await
    }

    pub async fn force_push(&self) -> Result<String> {
        self.push_refspec(&format!("+HEAD:refs/heads/{}", self.branch))
            .await
    }

    async fn push_refspec(&self, refspec: &str) -> Result<String> {
        self.git(&["push", "--quiet", &self.url, refspec]).await?;
        self.git(&["rev-parse", "HEAD"]).await
    }
}
