//! The mirrors, with no commit that has yet to be pushed.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use async_trait::async_trait;
use landbot_blame::{Blame, BuildError, PossibleFix, SemanticConflict};
use landbot_core::{
    CommitRef, Sha,
    model::{Branch, Mainline, Ranges},
    policy::OWN_POLICY_PATH,
    record::Proposal,
    world::{
        BlameQuestion, Change, ConflictQuestion, FixQuestion, Likeness, Symptoms, Trial, Update,
    },
};
use tokio::sync::Mutex;

use super::{no_writes, past::Then};
use crate::ports::{Git, Refusal};

pub(super) struct GitThen {
    git: Arc<dyn Git>,
    then: Arc<Then>,
    /// Up to today. A walk from each tip of the past would take time in the square of their number.
    touching: Mutex<BTreeMap<CommitRef, Vec<Sha>>>,
}

impl GitThen {
    pub fn new(git: Arc<dyn Git>, then: Arc<Then>) -> Self {
        Self {
            git,
            then,
            touching: Mutex::default(),
        }
    }

    fn check(&self, ranges: &Ranges) -> Result<()> {
        let mut ends = ranges.iter().map(|(repo, (_, end))| repo.commit(end));
        ends.try_for_each(|end| self.then.landed(&end).map(drop))
    }

    /// The head that a pull request had at the time is not known.
    fn shows(&self, change: &Change) -> Result<bool> {
        match change {
            Change::Landed(commit) => self.then.landed(commit).map(|_| true),
            Change::Proposed(..) => Ok(false),
        }
    }
}

/// A repository's own file may lower the mode, and a replay is to show what `open` would do.
fn without_mode(file: &[u8]) -> Option<Vec<u8>> {
    let mut own: toml::Table = encoding_rs::UTF_8.decode(file).0.parse().ok()?;
    own.get_mut("revert")?.as_table_mut()?.remove("mode")?;
    Some(own.to_string().into_bytes())
}

#[async_trait]
impl Git for GitThen {
    async fn sync(&self, branch: &Branch, known: Option<&Mainline>) -> Result<Option<Mainline>> {
        let commits = self.then.commits(&branch.repo)?;
        let tip = commits.last().map(|commit| &commit.sha);
        let has_moved = known.is_none_or(|known| known.tip() != tip);
        Ok(has_moved.then(|| Mainline::new(commits.to_vec())))
    }

    async fn file(&self, commit: &CommitRef, path: &str) -> Result<Option<Vec<u8>>> {
        self.then.landed(commit)?;
        let file = self.git.file(commit, path).await?;
        let own_policy = file.as_deref().filter(|_| path == OWN_POLICY_PATH);
        Ok(own_policy.and_then(without_mode).or(file))
    }

    async fn paths(&self, commit: &CommitRef) -> Result<Vec<String>> {
        self.then.landed(commit)?;
        self.git.paths(commit).await
    }

    async fn touching(&self, commit: &CommitRef, tip: &Sha) -> Result<Vec<Sha>> {
        self.then.landed(&commit.repo.commit(tip))?;
        let today = self.then.today(&commit.repo)?;
        let mut touching = self.touching.lock().await;
        if !touching.contains_key(commit) {
            let all = self.git.touching(commit, today.tip().unwrap_or(tip));
            touching.insert(commit.clone(), all.await?);
        }
        let until_tip = touching[commit]
            .iter()
            .filter(|sha| today.contains(tip, sha));
        Ok(until_tip.cloned().collect())
    }

    async fn undoes(&self, change: &Change, named: &[Sha]) -> Result<Vec<Sha>> {
        if !self.shows(change)? {
            return Ok(Vec::new());
        }
        self.git.undoes(change, named).await
    }

    async fn likeness(&self, change: &Change, original: &Sha) -> Result<Likeness> {
        if !self.shows(change)? {
            return Ok(Likeness::default());
        }
        self.git.likeness(change, original).await
    }

    async fn is_clean_update(&self, update: &Update) -> Result<bool> {
        self.git.is_clean_update(update).await
    }

    async fn trial(&self, onto: &CommitRef, undo: &[Sha]) -> Result<Trial> {
        self.then.landed(onto)?;
        self.git.trial(onto, undo).await
    }

    async fn semantic_conflicts(
        &self,
        question: &ConflictQuestion,
    ) -> Result<Vec<SemanticConflict>> {
        self.check(&question.ranges)?;
        self.git.semantic_conflicts(question).await
    }

    async fn blame(&self, question: &BlameQuestion, symptoms: &Symptoms) -> Result<Blame> {
        self.check(&question.ranges)?;
        self.git.blame(question, symptoms).await
    }

    async fn fixes(&self, question: &FixQuestion, error: &BuildError) -> Result<Vec<PossibleFix>> {
        self.check(&question.later)?;
        self.git.fixes(question, error).await
    }

    async fn commit(&self, _: &Proposal) -> Result<Sha> {
        no_writes()
    }

    async fn push(&self, _: &Branch, _: &Sha) -> Result<Result<(), Refusal>> {
        no_writes()
    }
}
