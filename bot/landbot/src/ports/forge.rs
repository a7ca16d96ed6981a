//! What the engine asks of GitHub.

use anyhow::Result;
use async_trait::async_trait;
use landbot_core::{
    CommitRef, Login, PrRef, RepoName, Sha, Time,
    command::CommandMessage,
    model::{Branch, ClosedIssue, Details, Glance, Mainline, MergeRules, Pull, PullCommit, Push},
    record::{MergeRequest, Outcome, Place, Proposal},
    world::IssueQuestion,
};
use secrecy::SecretString;

/// A question that can share a request with others.
#[derive(Clone, Debug)]
pub enum Lookup {
    Pull(PrRef),
    OpenInto(Branch),
    /// A branch's newest commits and its own policy file, for a caller with no mirror. An empty name
    /// means the default branch, and the answer has its name.
    Tip(Branch),
}

pub enum Found {
    Pull(PrRef, Option<Box<Pull>>),
    OpenInto(Branch, Vec<Glance>),
    Tip {
        branch: Branch,
        mainline: Mainline,
        own_policy: Option<String>,
        /// The answer to [`Forge::checks_pulls`], if it took no reading of workflows.
        checks_pulls: Option<bool>,
    },
}

/// A write that returns `Err` may or may not have happened. None is ever sent twice by itself.
#[async_trait]
pub trait Forge: Send + Sync {
    async fn look_up(&self, lookups: &[Lookup]) -> Result<Vec<Found>>;
    /// As [`Self::look_up`], but a lookup that fails does not take the others' answers with it.
    async fn look_up_each(&self, lookups: &[Lookup]) -> Vec<Result<Found>> {
        match self.look_up(lookups).await {
            Ok(found) => found.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        }
    }
    /// Oldest first: the last hundred, and as many more as reach back to `since`, up to 5,000.
    async fn pushes(&self, branch: &Branch, since: Option<Time>) -> Result<Option<Vec<Push>>>;
    /// The commit that the branch points at. `None` if only git can tell.
    async fn tip(&self, _: &Branch) -> Result<Option<Sha>> {
        Ok(None)
    }
    async fn can_write(&self, repo: &RepoName, who: &Login) -> Result<Option<bool>>;
    async fn pull_of(&self, commit: &CommitRef) -> Result<Option<PrRef>>;
    /// landbot's latest pull request, open or not, from a branch of the repository itself.
    async fn pull_from(&self, branch: &Branch) -> Result<Option<PrRef>>;
    /// The commands in comments since a time, and the time of the last comment of any kind.
    async fn commands_since(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<(Vec<CommandMessage>, Option<Time>)>;
    /// The id and text of each of landbot's own comments that ends with `marker`, oldest first.
    async fn find_comments(&self, place: &Place, marker: &str) -> Result<Vec<(u64, String)>>;
    /// The steps and errors of a failed check run. `None` if it has no log that can be read.
    async fn check_details(&self, repo: &RepoName, check_run: u64) -> Result<Option<Details>>;
    /// Whether anything but landbot checks the repository's pull requests.
    async fn checks_pulls(&self, repo: &RepoName) -> Result<bool>;
    /// `None` if the asker cannot see the repository.
    async fn default_branch(&self, repo: &RepoName) -> Result<Option<String>>;
    async fn merge_rules(&self, branch: &Branch) -> Result<MergeRules>;
    /// Oldest first. GitHub lists at most 250.
    async fn pull_commits(&self, pr: &PrRef) -> Result<Vec<PullCommit>>;
    async fn closed_issues(&self, question: &IssueQuestion) -> Result<Vec<ClosedIssue>>;
    async fn is_private(&self, repo: &RepoName) -> Result<bool>;
    /// Of the hourly limits on requests, points and writes, the one that is nearest its end.
    fn quota(&self) -> Option<Quota> {
        None
    }
    async fn git_token(&self, repo: &RepoName) -> Result<SecretString>;
    /// A token in place of one that git's server has refused. `None` if there can be no other.
    async fn next_git_token(
        &self,
        _: &RepoName,
        _refused: &SecretString,
    ) -> Result<Option<SecretString>> {
        Ok(None)
    }

    /// Makes a comment or a check run, or edits the one with `id`.
    async fn comment(
        &self,
        place: &Place,
        id: Option<u64>,
        body: &str,
    ) -> Result<Result<u64, Refusal>>;
    async fn delete_comment(&self, place: &Place, id: u64) -> Result<()>;
    /// Marks the comment that gave a command as accepted. It is no error if the comment is gone.
    async fn react(&self, said: &CommandMessage) -> Result<()>;
    async fn open(&self, proposal: &Proposal) -> Result<Outcome>;
    async fn label(&self, pr: &PrRef, labels: &[String]) -> Result<Outcome>;
    async fn close(&self, pr: &PrRef) -> Result<Outcome>;
    async fn merge(&self, merge: &MergeRequest) -> Result<Outcome>;
}

/// GitHub did not make a write, and would not if asked again.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Quota {
    pub remaining: u64,
    pub limit: u64,
    pub resets: Time,
}
