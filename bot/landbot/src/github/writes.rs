//! Opens, labels and closes pull requests, by octocrab's typed calls.

use anyhow::{Result, anyhow, bail};
use http::StatusCode;
use landbot_core::{
    PrNumber, PrRef, RepoName,
    record::{Outcome, Proposal},
};
use octocrab::models::pulls::PullRequest;
use serde_json::json;

use super::GitHub;
use crate::{failure::root_cause, ports::Refusal};

impl GitHub {
    /// Tells GitHub's refusal of a write from a failure, after which the write may have happened.
    async fn attempt<T>(
        &self,
        repo: &RepoName,
        write: impl Future<Output = octocrab::Result<T>>,
    ) -> Result<Result<T, Refusal>> {
        let write = async {
            let error = match write.await {
                Ok(made) => return Ok(Ok(made)),
                Err(octocrab::Error::GitHub { source, .. }) => source,
                Err(error) => return Err(anyhow!(root_cause(error))),
            };
            let details = error.errors.iter().flatten();
            let details = details.filter_map(|it| it["message"].as_str());
            let why =
                Vec::from_iter([error.message.as_str()].into_iter().chain(details)).join(": ");
            match error.status_code {
                StatusCode::UNAUTHORIZED => Err(self.bad_credentials()),
                status if status.is_client_error() => Ok(Err(Refusal(why))),
                // The body of a gateway's error may be a whole web page.
                status => bail!("GitHub answered {status}"),
            }
        };
        self.unless_hanging(repo, "REST", write).await
    }

    pub(super) async fn open_pull(&self, proposal: &Proposal) -> Result<Outcome> {
        let repo = &proposal.onto.repo;
        let session = self.session(repo).1;
        let pulls = session.octocrab.pulls(repo.owner(), repo.name());
        let request = pulls.create(&proposal.title, &proposal.branch, &proposal.base);
        let request = request.body(&proposal.body).draft(proposal.draft);
        match self.attempt(repo, request.send()).await? {
            Ok(pull) => Ok(Outcome::Opened {
                pr: repo.pr(PrNumber(pull.number.try_into()?)),
                head: pull.head.sha.parse()?,
            }),
            Err(Refusal(why)) if why.contains("already exists") => {
                bail!("an earlier attempt has opened it after all")
            }
            Err(Refusal(why)) => Ok(Outcome::Refused(why)),
        }
    }

    pub(super) async fn add_labels(&self, pr: &PrRef, labels: &[String]) -> Result<Outcome> {
        let session = self.session(&pr.repo).1;
        let issues = session.octocrab.issues(pr.repo.owner(), pr.repo.name());
        let request = issues.add_labels(pr.number.0.into(), labels);
        self.attempt(&pr.repo, request).await.map(outcome)
    }

    /// octocrab's `update` would send the number in the body too, where GitHub describes no such field.
    pub(super) async fn close_pull(&self, pr: &PrRef) -> Result<Outcome> {
        let (session, body) = (self.session(&pr.repo).1, json!({ "state": "closed" }));
        let path = format!("/repos/{}/pulls/{}", pr.repo, pr.number);
        let request = (session.octocrab).patch::<PullRequest, _, _>(path, Some(&body));
        self.attempt(&pr.repo, request).await.map(outcome)
    }
}

fn outcome<T>(attempt: Result<T, Refusal>) -> Outcome {
    attempt.map_or_else(|Refusal(why)| Outcome::Refused(why), |_| Outcome::Done)
}
