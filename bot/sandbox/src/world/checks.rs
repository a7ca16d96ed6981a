//! Commit statuses and check runs: two systems, which required checks and the rollup both read.

use serde_json::{Value, json};

use super::actions::Conclusion;
use super::{Key, OTHER_CI_LOGIN, Repo, RepoId, World};
use crate::clock::Time;

#[derive(Clone)]
pub struct Status {
    pub id: u64,
    pub sha: String,
    pub context: String,
    /// `pending`, `success`, `failure` or `error`.
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub creator: String,
    pub created_at: Time,
}

#[derive(Clone)]
pub struct CheckRun {
    pub id: u64,
    pub suite: u64,
    /// The bot login of the App that made it.
    pub app: &'static str,
    pub sha: String,
    pub name: String,
    pub queued: bool,
    pub started_at: Time,
    pub result: Option<(Conclusion, Time)>,
    pub details_url: Option<String>,
    pub external_id: String,
    pub output: Value,
}

/// The `status` of a check run, a job or a workflow run.
pub fn progress(queued: bool, finished: bool) -> &'static str {
    match (queued, finished) {
        (_, true) => "completed",
        (true, false) => "queued",
        (false, false) => "in_progress",
    }
}

impl CheckRun {
    pub fn status(&self) -> &'static str {
        progress(self.queued, self.result.is_some())
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        self.result.map(|(conclusion, _)| conclusion)
    }

    pub fn completed_at(&self) -> Option<Time> {
        self.result.map(|(_, at)| at)
    }
}

fn latest<'a, T, K: PartialEq>(
    items: impl Iterator<Item = &'a T>,
    key: impl Fn(&'a T) -> K,
) -> Vec<&'a T> {
    let mut kept: Vec<&T> = Vec::new();
    for item in items {
        kept.retain(|earlier| key(earlier) != key(item));
        kept.push(item);
    }
    kept
}

impl Repo {
    pub fn latest_statuses(&self, sha: &str) -> Vec<&Status> {
        latest(
            self.statuses.iter().filter(|status| status.sha == sha),
            |status| &status.context,
        )
    }

    /// The latest of each name in each suite. Every Actions run is a suite, so a name can repeat.
    pub fn latest_check_runs(&self, sha: &str) -> Vec<&CheckRun> {
        latest(self.check_runs.iter().filter(|run| run.sha == sha), |run| {
            (run.suite, &run.name)
        })
    }

    /// Each name on a commit, and whether it passed; `None` while it runs.
    fn outcomes(&self, sha: &str) -> Vec<(&str, Option<bool>)> {
        let runs = latest(self.latest_check_runs(sha).into_iter(), |run| &run.name).into_iter();
        let runs = runs.map(|run| (run.name.as_str(), run.conclusion().map(Conclusion::passes)));
        let statuses = self.latest_statuses(sha).into_iter();
        let statuses = statuses.map(|status| {
            (
                status.context.as_str(),
                (status.state != "pending").then(|| status.state == "success"),
            )
        });
        runs.chain(statuses).collect()
    }

    /// GraphQL's state of all checks together; `None` if there are none.
    pub fn rollup(&self, sha: &str) -> Option<&'static str> {
        let outcomes = self.outcomes(sha);
        let any = |wanted| outcomes.iter().any(|&(_, outcome)| outcome == wanted);
        [
            (Some(false), "FAILURE"),
            (None, "PENDING"),
            (Some(true), "SUCCESS"),
        ]
        .into_iter()
        .find_map(|(outcome, state)| any(outcome).then_some(state))
    }
}

impl World {
    /// A finished check run of an App that is neither landbot nor Actions.
    pub fn report_other_check(
        &mut self,
        repo: RepoId,
        sha: &str,
        name: &str,
        conclusion: Conclusion,
        output: &str,
    ) {
        let mut earlier = self.repos[repo].check_runs.iter();
        let suite = earlier.find(|it| it.app == OTHER_CI_LOGIN && it.sha == sha);
        let check = CheckRun {
            suite: suite.map(|it| it.suite).unwrap_or_else(|| self.new_id()),
            id: self.new_id(),
            app: OTHER_CI_LOGIN,
            sha: sha.to_owned(),
            name: name.to_owned(),
            queued: false,
            started_at: self.now(),
            result: Some((conclusion, self.now())),
            details_url: None,
            external_id: String::new(),
            output: json!({"title": name, "summary": output}),
        };
        self.check_hook(repo, &check, "completed");
        self.repos[repo].check_runs.push(check);
    }

    /// Those of the classic protection, which nobody bypasses.
    fn protected_by(&self, key: Key) -> &[String] {
        match self.is_for_default_branch(key) {
            true => &self.repos[key.repo].required_checks,
            false => &[],
        }
    }

    /// Those of the classic protection and of the rulesets.
    pub fn required_checks(&self, key: Key) -> Vec<String> {
        let of_rules = self.rulesets_on(key).flat_map(|set| set.required_checks());
        (self.protected_by(key).iter().cloned().chain(of_rules)).collect()
    }

    /// Why the classic protection stops this PR, in GitHub's words.
    pub fn unmet_check(&self, key: Key) -> Option<String> {
        self.unmet_of(key, self.protected_by(key))
    }

    pub(super) fn unmet_of(&self, key: Key, required: &[String]) -> Option<String> {
        let outcomes = self.repos[key.repo].outcomes(&self.pull(key).head_sha);
        required.iter().find_map(|required| {
            let own: Vec<_> = outcomes
                .iter()
                .filter(|(name, _)| name == required)
                .map(|&(_, outcome)| outcome)
                .collect();
            let problem = match own {
                _ if own.is_empty() => "expected",
                _ if own.contains(&Some(false)) => "failing",
                _ if own.contains(&None) => "in progress",
                _ => return None,
            };
            Some(format!(
                "Required status check \"{required}\" is {problem}."
            ))
        })
    }
}
