//! What the engine asks of git.

use anyhow::Result;
use async_trait::async_trait;
use landbot_blame::{Blame, BuildError, PossibleFix, SemanticConflict};
use landbot_core::{
    CommitRef, Sha,
    model::{Branch, Mainline},
    record::Proposal,
    world::{
        BlameQuestion, Change, ConflictQuestion, FixQuestion, Likeness, Symptoms, Trial, Update,
    },
};

use serde::{Deserialize, Serialize};

use super::Refusal;

/// A few lines of a commit's diff, all from one place in one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hunk {
    pub path: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffLine {
    /// `+`, `-`, or a space for a line that the commit left alone.
    pub sign: char,
    /// Its number after the commit. A line that was removed has none.
    pub number: Option<u32>,
    pub text: String,
    /// It is the failing line, or a changed line with a name that the error is about.
    pub is_named: bool,
}

/// The questions are those of [`landbot_core::Facts`], which says what each means.
#[async_trait]
pub trait Git: Send + Sync {
    /// Fetches a watched branch. `None` if it is still where `known` ends.
    async fn sync(&self, branch: &Branch, known: Option<&Mainline>) -> Result<Option<Mainline>>;
    async fn file(&self, commit: &CommitRef, path: &str) -> Result<Option<Vec<u8>>>;
    async fn paths(&self, commit: &CommitRef) -> Result<Vec<String>>;
    async fn touching(&self, commit: &CommitRef, tip: &Sha) -> Result<Vec<Sha>>;
    async fn undoes(&self, change: &Change, named: &[Sha]) -> Result<Vec<Sha>>;
    async fn likeness(&self, change: &Change, original: &Sha) -> Result<Likeness>;
    async fn is_clean_update(&self, update: &Update) -> Result<bool>;
    async fn trial(&self, onto: &CommitRef, undo: &[Sha]) -> Result<Trial>;
    async fn semantic_conflicts(
        &self,
        question: &ConflictQuestion,
    ) -> Result<Vec<SemanticConflict>>;
    async fn blame(&self, question: &BlameQuestion, symptoms: &Symptoms) -> Result<Blame>;
    async fn fixes(&self, question: &FixQuestion, error: &BuildError) -> Result<Vec<PossibleFix>>;
    /// The parts of a commit's diff that bear most on `error`. They are only shown, so there may be none.
    async fn hunks(&self, _commit: &CommitRef, _error: &BuildError) -> Result<Vec<Hunk>> {
        Ok(Vec::new())
    }
    /// Makes the proposal's commit, which is the same each time.
    async fn commit(&self, proposal: &Proposal) -> Result<Sha>;
    /// Makes a new branch. One that is at `head` already is no refusal, and no other is ever moved.
    async fn push(&self, branch: &Branch, head: &Sha) -> Result<Result<(), Refusal>>;
}
