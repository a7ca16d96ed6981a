//! The usual breakage of a [`Scene`], a misspelt name in a new function, and what follows from it.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Pr, PrView, Step};

use super::scene::{COMPILER, Landed, OPEN, SOURCE, SOURCE_TEXT, Scene, TESTS};

pub const TYPO: &str = "dpeth";
pub const RIGHT: &str = "depth";

/// The function that the usual change adds. It compiles if `factor` is [`RIGHT`].
pub fn volume(factor: &str) -> String {
    format!(
        "\nint volume(int width, int height, int depth) {{\n  int base = area(width, height);\n  return base * {factor};\n}}\n"
    )
}

pub fn with_volume(factor: &str) -> String {
    format!("{SOURCE_TEXT}{}", volume(factor))
}

impl Scene {
    /// A scene in which `logged` has built once, green. Reverts in the tests are opened.
    pub async fn green(compiler_policy: &str) -> Result<Self> {
        let scene = Self::new(compiler_policy, OPEN).await?;
        assert!(scene.build_unseen("logged").await?);
        Ok(scene)
    }

    /// As [`Self::green`], and then landbot has seen `logged` fail with the typo.
    pub async fn red(compiler_policy: &str) -> Result<(Self, Landed)> {
        let mut scene = Self::green(compiler_policy).await?;
        let culprit = scene.land_typo().await?;
        assert!(!scene.build("logged").await?);
        Ok((scene, culprit))
    }

    /// As [`Self::red`], and then the revert has landed. Also returns landbot's draft of the reapply.
    pub async fn reverted(compiler_policy: &str) -> Result<(Self, Landed, PrView)> {
        let (mut scene, culprit) = Self::red(compiler_policy).await?;
        let revert = scene.only(COMPILER, "Revert").await?;
        scene.reviewer.merge(&revert.pr).await?;
        scene.tick().await?;
        let draft = scene.only(COMPILER, "Reapply").await?;
        Ok((scene, culprit, draft))
    }

    pub async fn land_typo(&self) -> Result<Landed> {
        self.land(COMPILER, "Add volume", "", &[(SOURCE, &with_volume(TYPO))])
            .await
    }

    /// A build that landbot has yet to look at. Returns whether it is green.
    pub async fn build_unseen(&self, builder: &str) -> Result<bool> {
        self.build_of(builder, &self.tip(COMPILER)).await
    }

    /// Two red builds of the tip, which is the proof that an unasked merge needs. landbot has yet to look at them.
    pub async fn fail_twice(&self) -> Result<()> {
        for _ in 0..2 {
            assert!(!self.build_unseen("logged").await?);
        }
        Ok(())
    }

    pub async fn build_of(&self, builder: &str, commit: &str) -> Result<bool> {
        self.finish_build(self.start_build(builder, commit)?).await
    }

    /// A build of the tip that fails with `log`, whatever the sources say.
    pub fn fail_with(&self, builder: &str, log: &str) -> Result<()> {
        let building = self.start_build(builder, &self.tip(COMPILER))?;
        self.finish_with(
            building,
            vec![Step::new("Build compiler", Conclusion::Failure, log)],
        )
    }

    /// Another CI system reports a build of the tip as a check run. Returns the build's address.
    pub async fn check_run(&self, name: &str, error: Option<&str>) -> Result<String> {
        self.pass(60);
        let sha = self.tip(COMPILER);
        let url = format!("{}/{name}/{sha}", self.github.url());
        let run = serde_json::json!({
            "name": name, "head_sha": sha, "details_url": url,
            "conclusion": error.map_or("success", |_| "failure"),
            "output": {"title": "Build", "summary": error.unwrap_or("Built")},
        });
        let app = self.github.as_app(COMPILER)?;
        app.post(&format!("/repos/{COMPILER}/check-runs"), run)
            .await?;
        Ok(url)
    }

    /// landbot's pull requests whose title starts with `verb`, oldest first.
    pub async fn opened(&self, repo: &str, verb: &str) -> Result<Vec<PrView>> {
        let mut prs = self.bot_prs(repo).await?;
        prs.retain(|pr| pr.title.starts_with(verb));
        Ok(prs)
    }

    /// The one such pull request. There must be no second.
    pub async fn only(&self, repo: &str, verb: &str) -> Result<PrView> {
        let mut prs = self.opened(repo, verb).await?;
        anyhow::ensure!(
            prs.len() == 1,
            "not one {verb} in {repo}: {prs:#?}\n{:#?}",
            self.findings().await?
        );
        Ok(prs.remove(0))
    }

    /// What landbot has made of each incident and reversal, for the message of a failing test.
    async fn findings(&self) -> Result<impl std::fmt::Debug> {
        let state = self.store.state(Default::default()).await?;
        let findings: Vec<_> = state
            .incidents
            .into_values()
            .map(|it| (it.signature, it.finding))
            .collect();
        let stages: Vec<_> = state.reversals.into_values().map(|it| it.stage).collect();
        Ok((findings, stages))
    }

    pub async fn incidents(&self) -> Result<Vec<landbot_core::record::Incident>> {
        let state = self.store.state(Default::default()).await?;
        Ok(state.incidents.into_values().collect())
    }

    pub async fn assert_nothing_opened(&self) -> Result<()> {
        for repo in [COMPILER, TESTS] {
            let prs = self.bot_prs(repo).await?;
            assert!(prs.is_empty(), "{prs:#?}");
        }
        Ok(())
    }

    pub async fn assert_silent_on(&self, pr: &Pr) -> Result<()> {
        assert_eq!(self.said_on(pr).await?, [""; 0]);
        Ok(())
    }

    /// The neighbour opens a `git revert` of `commit`.
    pub async fn revert_by_hand(&self, commit: &Landed) -> Result<Pr> {
        let (repo, branch) = (&commit.pr.repo, format!("undo-{}", commit.pr.number));
        self.neighbour.revert(repo, &branch, &commit.sha).await?;
        let body = format!("Reverts {}", commit.pr);
        let title = format!("Revert \"{}\"", self.view(&commit.pr).await?.title);
        self.neighbour.open_pr(repo, &branch, &title, &body).await
    }

    /// The author pushes `files` to landbot's draft and marks it ready, and the reviewer approves.
    pub async fn mend(&mut self, draft: &PrView, files: &[(&str, &str)]) -> Result<()> {
        self.author
            .commit(&draft.pr.repo, &draft.head_branch, "Mend it", files)
            .await?;
        self.author.mark_ready(&draft.pr).await?;
        self.pass(1);
        self.reviewer.approve(&draft.pr).await?;
        self.tick().await
    }

    /// The text of a file on the watched branch.
    pub async fn file(&self, repo: &str, path: &str) -> Result<String> {
        self.git(repo, &["show", &format!("HEAD:{path}")]).await
    }
}
