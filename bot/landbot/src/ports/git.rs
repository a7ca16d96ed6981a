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

use super::Refusal;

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
    /// Makes the proposal's commit, which is the same each time.
    async fn commit(&self, proposal: &Proposal) -> Result<Sha>;
    /// Makes a new branch. One that is at `head` already is no refusal, and no other is ever moved.
    async fn push(&self, branch: &Branch, head: &Sha) -> Result<Result<(), Refusal>>;
}
