//! Which pull request or commit closed an issue.

use anyhow::Result;
use landbot_core::{
    PrNumber, PrRef, RepoName, Sha,
    model::{ClosedIssue, Closer},
    world::IssueQuestion,
};
use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, graphql::Query};

const ISSUE: &str = "number repository { nameWithOwner } state
    timelineItems(itemTypes: [CLOSED_EVENT], last: 1) { nodes { ... on ClosedEvent { closer {
        ... on PullRequest { number repository { nameWithOwner } } ... on Commit { oid } } } } }";

fn name(node: &Value) -> Option<PrRef> {
    let repo = RepoName::deserialize(&node["repository"]["nameWithOwner"]).ok()?;
    Some(repo.pr(PrNumber::deserialize(&node["number"]).ok()?))
}

/// `None` if it is open, hidden or no issue, or if a person closed it by hand.
fn closed(issue: &Value) -> Option<ClosedIssue> {
    let closer = &issue["timelineItems"]["nodes"][0]["closer"];
    let commit = || Sha::deserialize(&closer["oid"]).ok().map(Closer::Commit);
    Some(ClosedIssue {
        issue: name(issue).filter(|_| issue["state"] == "CLOSED")?,
        by: name(closer).map(Closer::Pull).or_else(commit)?,
    })
}

impl GitHub {
    pub(super) async fn closers_of(&self, question: &IssueQuestion) -> Result<Vec<ClosedIssue>> {
        let mut query = Query::default();
        for issue in &question.issues {
            let selection = format!("issue(number: {}) {{ {ISSUE} }}", issue.number);
            query.ask(&issue.repo, &selection);
        }
        // These are the ones in its description, and those that a person has linked by hand.
        if let Some(pr) = &question.pr {
            let linked = format!("closingIssuesReferences(first: 20) {{ nodes {{ {ISSUE} }} }}");
            let selection = format!("pullRequest(number: {}) {{ {linked} }}", pr.number);
            query.ask(&pr.repo, &selection);
        }
        let answers = self.run(&question.repo, query).await?;
        let issues = answers.iter().flat_map(|answer| {
            let linked = answer["pullRequest"]["closingIssuesReferences"]["nodes"].as_array();
            linked.into_iter().flatten().chain([&answer["issue"]])
        });
        Ok(issues.filter_map(closed).collect())
    }
}
