//! GitHub as it was. What it shows with no date is left out.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use async_trait::async_trait;
use landbot_core::{
    CommitRef, Login, PrRef, RepoName, Time,
    command::CommandMessage,
    model::{Branch, ClosedIssue, Details, MergeRules, Pull, PullCommit, Push, Status},
    policy::Policies,
    record::{MergeRequest, Outcome, Place, Proposal},
    text::spelling::split_number,
    world::IssueQuestion,
};
use secrecy::SecretString;

use super::{archive::Archive, no_writes, past::Then};
use crate::ports::{Clock, Forge, Found, Lookup, Refusal};

pub(super) struct ForgeThen {
    pub archive: Arc<Archive>,
    pub then: Arc<Then>,
    pub policies: Policies,
}

impl ForgeThen {
    /// Those of `prs` that had been opened, with no regard yet to the others that they are tied to.
    async fn opened(&self, prs: &[PrRef]) -> Result<BTreeMap<PrRef, Pull>> {
        let now = self.then.now();
        let pulls = self.archive.pulls(prs).await?.into_iter();
        let opened = pulls.filter(|pull| pull.created <= now);
        Ok(opened
            .map(|pull| (pull.pr.clone(), self.rewound(pull, now)))
            .collect())
    }

    fn rewound(&self, mut pull: Pull, now: Time) -> Pull {
        if pull.merge().is_none_or(|merge| merge.at > now) {
            pull.status = Status::Open;
        }
        // The words that it landed with are the only older ones on record.
        if pull.edited.take_if(|edited| *edited > now).is_some() {
            let commit = pull.merge().map(|it| pull.pr.repo.commit(&it.commit));
            let landed = commit.and_then(|commit| self.then.landed(&commit).ok());
            let message = landed.map_or("", |commit| &commit.message);
            let (title, body) = message.split_once('\n').unwrap_or((message, ""));
            pull.title = split_number(title).0.to_owned();
            pull.body = body.trim().to_owned();
        }
        pull.reviews.retain(|review| review.at <= now);
        pull.checks
            .retain(|check| check.finished.is_some_and(|at| at <= now));
        pull.labels.clear();
        pull
    }

    async fn pull(&self, pr: &PrRef) -> Result<Option<Box<Pull>>> {
        let Some(mut pull) = self.opened(std::slice::from_ref(pr)).await?.remove(pr) else {
            return Ok(None);
        };
        let writers = pull.named_by.iter().map(|(writer, _)| writer);
        let tied = writers.chain(&pull.below).chain(&pull.above);
        let tied = self.opened(&Vec::from_iter(tied.cloned())).await?;
        pull.below.retain(|other| tied.contains_key(other));
        pull.above.retain(|other| tied.contains_key(other));
        pull.named_by = (pull.named_by.into_iter())
            .filter_map(|(writer, _)| Some((writer.clone(), tied.get(&writer)?.body.clone())))
            .collect();
        Ok(Some(Box::new(pull)))
    }
}

#[async_trait]
impl Forge for ForgeThen {
    async fn look_up(&self, lookups: &[Lookup]) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        for lookup in lookups {
            found.push(match lookup {
                Lookup::Pull(pr) => Found::Pull(pr.clone(), self.pull(pr).await?),
                // GitHub cannot say which were open on a past day.
                Lookup::OpenInto(branch) => Found::OpenInto(branch.clone(), Vec::new()),
                Lookup::Tip(_) => bail!("a replay takes a branch from its mirror"),
            });
        }
        Ok(found)
    }

    async fn pushes(&self, branch: &Branch, since: Option<Time>) -> Result<Option<Vec<Push>>> {
        let policy = self.policies.get(&branch.repo);
        if policy.is_none_or(|policy| policy.branch != branch.name) {
            return Ok(None);
        }
        let pushes = self.then.pushes(&branch.repo)?;
        let older = pushes.partition_point(|push| since.is_none_or(|since| push.at < since));
        Ok(Some(pushes[older.saturating_sub(100)..].to_vec()))
    }

    async fn can_write(&self, repo: &RepoName, who: &Login) -> Result<Option<bool>> {
        self.archive.can_write(repo, who).await
    }

    async fn pull_of(&self, commit: &CommitRef) -> Result<Option<PrRef>> {
        self.then.landed(commit)?;
        self.archive.pull_of(commit).await
    }

    async fn pull_from(&self, _: &Branch) -> Result<Option<PrRef>> {
        Ok(None)
    }

    /// Commands answer what a landbot did, and this one did nothing.
    async fn commands_since(
        &self,
        _: &RepoName,
        _: Time,
    ) -> Result<(Vec<CommandMessage>, Option<Time>)> {
        Ok((Vec::new(), None))
    }

    async fn find_comments(&self, _: &Place, _: &str) -> Result<Vec<(u64, String)>> {
        Ok(Vec::new())
    }

    async fn check_details(&self, _: &RepoName, _: u64) -> Result<Option<Details>> {
        Ok(None)
    }

    /// Only a landing asks, and a replay lands nothing.
    async fn checks_pulls(&self, _: &RepoName) -> Result<bool> {
        Ok(false)
    }

    async fn default_branch(&self, repo: &RepoName) -> Result<Option<String>> {
        Ok(self.policies.get(repo).map(|it| it.branch.clone()))
    }

    /// A replay merges nothing and tells nobody, which is all that these three are read for.
    async fn merge_rules(&self, _: &Branch) -> Result<MergeRules> {
        Ok(MergeRules::default())
    }

    async fn pull_commits(&self, _: &PrRef) -> Result<Vec<PullCommit>> {
        Ok(Vec::new())
    }

    async fn closed_issues(&self, _: &IssueQuestion) -> Result<Vec<ClosedIssue>> {
        Ok(Vec::new())
    }

    /// Only the status page asks, and a replay has none.
    async fn is_private(&self, _: &RepoName) -> Result<bool> {
        Ok(true)
    }

    async fn git_token(&self, _: &RepoName) -> Result<SecretString> {
        no_writes()
    }

    async fn comment(&self, _: &Place, _: Option<u64>, _: &str) -> Result<Result<u64, Refusal>> {
        no_writes()
    }

    async fn delete_comment(&self, _: &Place, _: u64) -> Result<()> {
        no_writes()
    }

    async fn react(&self, _: &CommandMessage) -> Result<()> {
        no_writes()
    }

    async fn open(&self, _: &Proposal) -> Result<Outcome> {
        no_writes()
    }

    async fn label(&self, _: &PrRef, _: &[String]) -> Result<Outcome> {
        no_writes()
    }

    async fn close(&self, _: &PrRef) -> Result<Outcome> {
        no_writes()
    }

    async fn merge(&self, _: &MergeRequest) -> Result<Outcome> {
        no_writes()
    }
}
