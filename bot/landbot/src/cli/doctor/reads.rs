//! Makes each kind of read that the service makes of GitHub, by the same code, on the repository's newest commit
//! and pull request.

use anyhow::{Context, Result};
use landbot_core::{
    CommitRef, PrNumber, PrRef, RepoName, Span,
    model::{Branch, CheckState, Pull},
    policy::Policy,
    record::Place,
    text::list,
    world::IssueQuestion,
};
use serde::Deserialize;

use super::finding::Verdict;
use crate::{
    github::GitHub,
    ports::{Clock, Forge, Found, Lookup, SystemClock},
};

/// Any marker will do, since only the search is tried.
const MARKER: &str = "<!-- landbot doctor -->";

#[derive(Default)]
struct Reads {
    worked: Vec<&'static str>,
    failures: Vec<Verdict>,
}

impl Reads {
    fn note<T>(&mut self, what: &'static str, read: Result<T>) -> Option<T> {
        match &read {
            Ok(_) => self.worked.push(what),
            Err(error) => self.failures.push(Verdict::of_error(
                &anyhow::anyhow!("cannot read {what}: {error:#}"),
                "check the App's permissions and `api_url` under [github], or try again",
            )),
        }
        read.ok()
    }

    /// The same for a read that gives `None` if there is nothing to try it on.
    fn note_if_tried<T>(&mut self, what: &'static str, read: Result<Option<T>>) -> Option<T> {
        self.note(what, read.transpose()?)
    }
}

pub async fn examine(policy: &Policy, github: &GitHub) -> Vec<Verdict> {
    let (mut reads, mut remarks) = (Reads::default(), String::new());
    let tip = of_branch(&mut reads, policy, github).await;
    let newest = newest_pull(&policy.repo, github).await;
    match reads.note_if_tried("the newest pull request", newest) {
        Some(pull) => of_pull(&mut reads, &pull, tip.as_ref(), github).await,
        None => remarks += ". There is no pull request to try the other reads on",
    }
    let lacking = github.lacking_fields();
    if !lacking.is_empty() {
        let lacking = list(lacking.iter().map(|field| format!("`{field}`")));
        remarks +=
            &format!(". This server's pull requests have no {lacking}, so landbot does without");
    }
    if reads.failures.is_empty() {
        return vec![Verdict::ok(format!(
            "it can read {}{remarks}",
            list(reads.worked)
        ))];
    }
    reads.failures
}

/// Returns its newest commit.
async fn of_branch(reads: &mut Reads, policy: &Policy, github: &GitHub) -> Option<CommitRef> {
    let (repo, branch) = (&policy.repo, policy.watched());
    reads.note("visibility", github.is_private(repo).await);
    let pushes = github.pushes(&branch, None).await;
    reads.note(
        "pushes",
        pushes.and_then(|it| it.context("GitHub does not show them")),
    );
    let since = Span::hours(1).before(SystemClock.now());
    reads.note("commands", github.commands_since(repo, since).await);
    reads.note_if_tried("who edited a comment", github.try_an_edit(repo).await);
    let open = github.look_up(&[Lookup::OpenInto(branch.clone())]).await;
    reads.note("open pull requests", open);
    let own = Branch {
        name: format!("{}revert", policy.branch_prefix),
        ..branch.clone()
    };
    reads.note("landbot's pull requests", github.pull_from(&own).await);
    reads.note("workflows", github.checks_pulls(repo).await);
    let found = reads.note("history", github.look_up(&[Lookup::Tip(branch)]).await);
    let [Found::Tip { mainline, .. }] = found.as_deref()? else {
        return None;
    };
    let tip = repo.commit(mainline.tip()?);
    reads.note("a commit's origin", github.pull_of(&tip).await);
    Some(tip)
}

async fn newest_pull(repo: &RepoName, github: &GitHub) -> Result<Option<Box<Pull>>> {
    #[derive(Deserialize)]
    struct Listed {
        number: PrNumber,
    }
    let listed: Vec<Listed> = github
        .get(repo, "pulls?state=all&per_page=1")
        .await?
        .json()?;
    let Some(pr): Option<PrRef> = listed.first().map(|it| repo.pr(it.number)) else {
        return Ok(None);
    };
    match github.look_up(&[Lookup::Pull(pr.clone())]).await?.pop() {
        Some(Found::Pull(_, Some(pull))) => Ok(Some(pull)),
        _ => anyhow::bail!("REST lists {pr}, and GraphQL does not show it"),
    }
}

async fn of_pull(reads: &mut Reads, pull: &Pull, tip: Option<&CommitRef>, github: &GitHub) {
    let repo = &pull.pr.repo;
    let access = github.can_write(repo, &pull.author).await;
    reads.note(
        "write access",
        access.and_then(|it| it.context("GitHub does not say")),
    );
    for (what, place) in [
        ("landbot's comments", Place::Thread(pull.pr.clone())),
        ("landbot's check run", Place::Check(repo.commit(&pull.head))),
    ] {
        reads.note(what, github.find_comments(&place, MARKER).await);
    }
    reads.note(
        "a pull request's commits",
        github.pull_commits(&pull.pr).await,
    );
    reads.note("renamed files", github.former_paths(&pull.pr).await);
    if let Some(tip) = tip {
        let read = github.landed_below(&pull.pr, tip.sha.as_str(), tip).await;
        reads.note("rebased commits", read);
    }
    // A fork may hide these, and the service does without them then.
    if let Some(repo) = pull.head_repo.clone() {
        let name = pull.head_branch.clone();
        let pushes = github.pushes(&Branch { repo, name }, None).await;
        reads.note_if_tried("a pull request's pushes", pushes);
    }
    let question = IssueQuestion {
        repo: repo.clone(),
        pr: Some(pull.pr.clone()),
        issues: Vec::new(),
    };
    reads.note("closed issues", github.closed_issues(&question).await);
    let mut failed = (pull.checks.iter()).filter(|it| it.state == CheckState::Failed);
    if let Some(check_run) = failed.find_map(|it| it.log) {
        reads.note(
            "a failed check",
            github.check_details(repo, check_run).await,
        );
    }
}
