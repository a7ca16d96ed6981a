//! The issues that a reverted change had closed.

use std::collections::BTreeSet;

use crate::{
    model::{Closer, PrRef},
    revert::step::ReversalStep,
    text::links,
    world::{Fetch, IssueQuestion},
};

/// Bounds the question to GitHub, and the comments that one revert brings.
const MOST_ISSUES: usize = 20;

/// Those that are still closed, and that GitHub says this very change closed. Messages only say where to look.
pub(super) fn closed_by(step: &ReversalStep<'_>) -> Fetch<Vec<PrRef>> {
    let (world, reversal) = (step.world, &step.reversal);
    let repo = &reversal.commit.repo;
    let (mut commits, mut named) = (BTreeSet::new(), BTreeSet::new());
    for commit in reversal.commits() {
        named.extend(links::closing(world.message_of(&commit)?, repo));
        commits.insert(commit.sha);
    }
    // Under a merge commit, the pull request's own commits reach the branch too.
    if let Some(pr) = &reversal.pr {
        for commit in world.facts.pull_commits.get(pr)? {
            named.extend(links::closing(&commit.message, repo));
            commits.insert(commit.sha.clone());
        }
    }
    named.retain(|issue| world.watches(&issue.repo));
    if named.is_empty() && reversal.pr.is_none() {
        return Ok(Vec::new());
    }
    let question = IssueQuestion {
        repo: repo.clone(),
        pr: reversal.pr.clone(),
        issues: named.into_iter().take(MOST_ISSUES).collect(),
    };
    let closed = world.facts.closed_issues.get(&question)?.iter();
    let closed = closed.filter(|it| match &it.by {
        Closer::Pull(pr) => reversal.pr.as_ref() == Some(pr),
        Closer::Commit(sha) => commits.contains(sha),
    });
    let issues: BTreeSet<&PrRef> = closed.map(|it| &it.issue).collect();
    let watched = issues.into_iter().filter(|it| world.watches(&it.repo));
    Ok(watched.take(MOST_ISSUES).cloned().collect())
}
