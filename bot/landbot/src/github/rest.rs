//! GitHub as the engine's [`Forge`].

use anyhow::Result;
use async_trait::async_trait;
use http::{Method, StatusCode};
use landbot_core::{
    CommitRef, Login, PrNumber, PrRef, RepoName, Sha, Time,
    command::CommandMessage,
    model::{Branch, ClosedIssue, Details, MergeRules, PullCommit, Push},
    record::{MergeRequest, Outcome, Place, Proposal},
    world::IssueQuestion,
};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::Value;

use super::{
    GitHub,
    client::{MOST_PAGES, escaped},
    comments::User,
    reply::Reply,
};
use crate::ports::{Forge, Found, Lookup, Quota, Refusal};

#[derive(Deserialize)]
struct WirePull {
    number: PrNumber,
    user: Option<User>,
    merged_at: Option<Time>,
    #[serde(default)]
    base: Value,
}

#[derive(Deserialize)]
struct Activity {
    before: Sha,
    after: Sha,
    timestamp: Time,
    actor: Option<User>,
    activity_type: String,
}

pub(super) fn is_hidden(reply: &Reply) -> bool {
    matches!(reply.status, StatusCode::FORBIDDEN | StatusCode::NOT_FOUND)
}

pub(super) fn outcome(reply: &Reply) -> Result<Outcome> {
    match reply.refusal() {
        Some(why) => Ok(Outcome::Refused(why)),
        None => reply.json::<Value>().map(|_| Outcome::Done),
    }
}

impl GitHub {
    /// The open pull request in `repo` from a branch of `owner`.
    pub async fn open_pull_from(
        &self,
        repo: &RepoName,
        owner: &str,
        branch: &str,
    ) -> Result<Option<PrRef>> {
        Ok(self
            .pulls_from(repo, owner, branch, "open")
            .await?
            .first()
            .map(|pull| repo.pr(pull.number)))
    }

    /// The latest merged pull request in `repo` from a branch of `owner`. A branch that is called as the
    /// default one has none, because it goes on to other work.
    pub async fn merged_pull_from(
        &self,
        repo: &RepoName,
        owner: &str,
        branch: &str,
    ) -> Result<Option<PrRef>> {
        let pulls = self.pulls_from(repo, owner, branch, "closed").await?;
        let merged = (pulls.iter())
            .filter(|it| it.merged_at.is_some() && it.base["repo"]["default_branch"] != branch);
        Ok(merged
            .max_by_key(|it| it.merged_at)
            .map(|it| repo.pr(it.number)))
    }

    async fn pulls_from(
        &self,
        repo: &RepoName,
        owner: &str,
        branch: &str,
        state: &str,
    ) -> Result<Vec<WirePull>> {
        self.get(
            repo,
            &format!(
                "pulls?state={state}&head={}",
                escaped(&format!("{owner}:{branch}"))
            ),
        )
        .await?
        .json()
    }
}

#[async_trait]
impl Forge for GitHub {
    async fn look_up(&self, lookups: &[Lookup]) -> Result<Vec<Found>> {
        self.look_up_all(lookups).await.into_iter().collect()
    }

    async fn look_up_each(&self, lookups: &[Lookup]) -> Vec<Result<Found>> {
        self.look_up_all(lookups).await
    }

    async fn pushes(&self, branch: &Branch, since: Option<Time>) -> Result<Option<Vec<Push>>> {
        let first = self
            .get(
                &branch.repo,
                &format!(
                    "activity?per_page=100&ref={}",
                    escaped(&format!("refs/heads/{}", branch.name))
                ),
            )
            .await?;
        if is_hidden(&first) {
            return Ok(None);
        }
        // Older pushes are left out on purpose: what they would date is then unknown.
        let falls_short = |read: &[Activity]| {
            since
                .filter(|_| read.len() < MOST_PAGES * 100)
                .zip(read.last())
                .is_some_and(|(since, oldest)| oldest.timestamp > since)
        };
        let newest_first = self.pages(&branch.repo, first, None, falls_short).await?;
        let push = |it: Activity| Push {
            before: it.before,
            after: it.after,
            at: it.timestamp,
            by: it.actor.map(|actor| actor.login),
            is_forced: it.activity_type == "force_push",
        };
        Ok(Some(newest_first.into_iter().rev().map(push).collect()))
    }

    async fn can_write(&self, repo: &RepoName, who: &Login) -> Result<Option<bool>> {
        let reply = self
            .get(
                repo,
                &format!("collaborators/{}/permission", escaped(who.as_str())),
            )
            .await?;
        // A deleted account has no access. Any other 404 may mean that the asker cannot see the repository.
        if reply.status == StatusCode::NOT_FOUND && reply.message().ends_with("is not a user") {
            return Ok(Some(false));
        }
        if is_hidden(&reply) {
            return Ok(None);
        }
        // A stranger gets 200 too, and `role_name` may be anything.
        Ok(Some(matches!(
            reply.json::<Value>()?["permission"].as_str(),
            Some("admin" | "write")
        )))
    }

    async fn pull_of(&self, commit: &CommitRef) -> Result<Option<PrRef>> {
        self.origin_of(commit).await
    }

    async fn check_details(&self, repo: &RepoName, check_run: u64) -> Result<Option<Details>> {
        self.details_of_check(repo, check_run).await
    }

    async fn checks_pulls(&self, repo: &RepoName) -> Result<bool> {
        self.has_pull_checks(repo).await
    }

    async fn pull_from(&self, branch: &Branch) -> Result<Option<PrRef>> {
        let pulls = self
            .pulls_from(&branch.repo, branch.repo.owner(), &branch.name, "all")
            .await?;
        let own = pulls.iter().filter(|it| self.is_own(it.user.as_ref()));
        Ok(own.map(|pull| branch.repo.pr(pull.number)).max())
    }

    async fn commands_since(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<(Vec<CommandMessage>, Option<Time>)> {
        self.read_commands(repo, since).await
    }

    async fn find_comments(&self, place: &Place, marker: &str) -> Result<Vec<(u64, String)>> {
        match place {
            Place::Check(head) => self.own_checks(head, marker).await,
            _ => self.own_comments(place, marker).await,
        }
    }

    async fn default_branch(&self, repo: &RepoName) -> Result<Option<String>> {
        self.default_branch_of(repo).await
    }

    async fn tip(&self, branch: &Branch) -> Result<Option<Sha>> {
        let path = format!("branches/{}", escaped(&branch.name));
        let about: Value = self.get(&branch.repo, &path).await?.json()?;
        Ok(Some(Sha::deserialize(&about["commit"]["sha"])?))
    }

    async fn merge_rules(&self, branch: &Branch) -> Result<MergeRules> {
        self.rules_of(branch).await
    }

    async fn pull_commits(&self, pr: &PrRef) -> Result<Vec<PullCommit>> {
        self.commits_of(pr).await
    }

    async fn closed_issues(&self, question: &IssueQuestion) -> Result<Vec<ClosedIssue>> {
        self.closers_of(question).await
    }

    async fn is_private(&self, repo: &RepoName) -> Result<bool> {
        let path = format!("/repos/{repo}");
        let reply = self.request(repo, Method::GET, &path, None).await?;
        // GitHub shows a public repository to anyone, so one that it does not show is not public.
        Ok(reply.status == StatusCode::NOT_FOUND || reply.json::<Value>()?["private"] != false)
    }

    fn quota(&self) -> Option<Quota> {
        self.scarcest_quota()
    }

    async fn delete_comment(&self, place: &Place, id: u64) -> Result<()> {
        self.remove_comment(place, id).await
    }

    async fn react(&self, said: &CommandMessage) -> Result<()> {
        self.react_to(said).await
    }

    async fn git_token(&self, repo: &RepoName) -> Result<SecretString> {
        self.token(repo).await
    }

    async fn next_git_token(
        &self,
        repo: &RepoName,
        refused: &SecretString,
    ) -> Result<Option<SecretString>> {
        self.token_after(repo, refused).await
    }

    async fn comment(
        &self,
        place: &Place,
        id: Option<u64>,
        body: &str,
    ) -> Result<Result<u64, Refusal>> {
        match place {
            Place::Check(head) => self.put_check(head, id, body).await,
            _ => self.put_comment(place, id, body).await,
        }
    }

    async fn open(&self, proposal: &Proposal) -> Result<Outcome> {
        self.open_pull(proposal).await
    }

    async fn label(&self, pr: &PrRef, labels: &[String]) -> Result<Outcome> {
        self.add_labels(pr, labels).await
    }

    async fn close(&self, pr: &PrRef) -> Result<Outcome> {
        self.close_pull(pr).await
    }

    async fn merge(&self, merge: &MergeRequest) -> Result<Outcome> {
        self.merge_pull(merge).await
    }
}
