//! The checks of a pull request's head, from GraphQL's rollup and check suites.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    Time,
    model::{Check, CheckState},
};
use serde::Deserialize;
use serde_json::Value;

use super::{own_check, wire::nodes};

/// What to ask of a check suite.
pub(super) const SUITE: &str =
    "databaseId status conclusion app { slug } workflowRun { event workflow { databaseId name } }";

/// A check run or a commit status.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Context {
    database_id: Option<u64>,
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    started_at: Option<Time>,
    #[serde(alias = "createdAt")]
    completed_at: Option<Time>,
    #[serde(default)]
    is_required: bool,
    /// A status has none.
    check_suite: Option<Suite>,
}

/// One run of a workflow, or all that another App reports on a commit.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    database_id: Option<u64>,
    status: String,
    conclusion: Option<String>,
    app: Option<App>,
    workflow_run: Option<Run>,
}

#[derive(Clone, Deserialize)]
struct App {
    slug: String,
}

#[derive(Clone, Deserialize)]
struct Run {
    event: String,
    workflow: Workflow,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Workflow {
    database_id: Option<u64>,
    name: String,
}

impl Suite {
    /// Its App, workflow and event in words, and an id that tells it from a namesake.
    fn source(&self) -> (String, Option<u64>) {
        let app = self.app.as_ref().map_or("an App", |app| &app.slug);
        match &self.workflow_run {
            Some(run) => (
                format!("{} ({})", run.workflow.name, run.event),
                run.workflow.database_id,
            ),
            // An App has one suite. If a workflow cannot be read, each of its runs stands alone.
            None => (app.to_owned(), self.database_id),
        }
    }
}

impl Context {
    /// landbot's own check run only shows a plan.
    pub fn is_own(&self) -> bool {
        self.name == own_check::NAME && self.conclusion.as_deref() == Some("NEUTRAL")
    }

    fn source(&self) -> (String, Option<u64>) {
        let suite = self.check_suite.as_ref();
        suite.map_or_else(|| ("commit status".to_owned(), None), Suite::source)
    }

    fn suite_id(&self) -> Option<u64> {
        self.check_suite.as_ref()?.database_id
    }

    /// Whether it ended with no verdict on the code.
    fn is_skipped(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("SKIPPED" | "NEUTRAL"))
    }

    fn state(&self) -> CheckState {
        match self.conclusion.as_deref() {
            Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => CheckState::Passed,
            None | Some("PENDING" | "EXPECTED") => CheckState::Running,
            Some(_) => CheckState::Failed,
        }
    }

    /// Whether this is a later attempt at `other`, which has its name and source.
    ///
    /// Two jobs of one run can share a name, and then neither is an attempt at the other. That shows if they overlap
    /// in time, or if the run has failed and no job of another name explains why. A workflow that also runs for
    /// labels often skips its jobs then, and that must not wipe out a failure.
    fn supersedes(&self, other: &Self, all: &[Self]) -> bool {
        let is_other_failure = |it: &Self| {
            it.suite_id() == self.suite_id() && it.name != self.name && it.has_failed_last(all)
        };
        let has_run_failed = (self.check_suite.as_ref()).is_some_and(|it| {
            it.workflow_run.is_some() && it.conclusion.as_deref() == Some("FAILURE")
        });
        let is_rerun = self.follows(other)
            && (!has_run_failed
                || self.state() == CheckState::Failed
                || all.iter().any(is_other_failure));
        match (self.is_skipped(), other.is_skipped()) {
            (true, false) => false,
            (false, true) => true,
            _ if self.suite_id() == other.suite_id() => is_rerun,
            _ => self.suite_id() > other.suite_id(),
        }
    }

    fn follows(&self, other: &Self) -> bool {
        self.database_id > other.database_id
            && (other.completed_at).is_some_and(|end| self.started_at.is_none_or(|it| it >= end))
    }

    /// Whether it has failed, and no job of its name has run after it in its suite.
    fn has_failed_last(&self, all: &[Self]) -> bool {
        let is_later = |it: &Self| {
            (it.suite_id(), &it.name) == (self.suite_id(), &self.name)
                && !it.is_skipped()
                && it.follows(self)
        };
        self.state() == CheckState::Failed && !all.iter().any(is_later)
    }

    fn check(&self) -> Check {
        let (state, suite) = (self.state(), self.check_suite.as_ref());
        let run = suite.and_then(|suite| suite.workflow_run.as_ref());
        Check {
            name: self.name.clone(),
            source: self.source().0,
            workflow: run.map(|run| run.workflow.name.clone()),
            state,
            skipped: self.is_skipped(),
            awaits_approval: state == CheckState::Running
                && suite.is_some_and(|it| it.conclusion.as_deref() == Some("ACTION_REQUIRED")),
            finished: self.completed_at.filter(|_| state != CheckState::Running),
            enforced: self.is_required,
            log: self.database_id,
        }
    }
}

/// One check for each name and source, by its latest attempt.
pub(super) fn checks(contexts: &Value, suites: &Value) -> Result<Vec<Check>> {
    let mut contexts: Vec<Context> = nodes(contexts)?;
    contexts.retain(|it| !it.is_own());
    contexts.extend(awaited_runs(&nodes(suites)?, &contexts));
    let mut attempts: BTreeMap<_, Vec<&Context>> = BTreeMap::new();
    for it in &contexts {
        attempts
            .entry((&it.name, it.source()))
            .or_default()
            .push(it);
    }
    let worst = |all: &Vec<&Context>| {
        let standing = all
            .iter()
            .filter(|it| !all.iter().any(|other| other.supersedes(it, &contexts)));
        standing.max_by_key(|it| it.state()).map(|it| it.check())
    };
    Ok(attempts.values().filter_map(worst).collect())
}

/// The rollup shows only jobs. A workflow run has none while it is queued or awaits approval, or if it
/// could not start, so it stands in for them under its own name.
fn awaited_runs(suites: &[Suite], contexts: &[Context]) -> Vec<Context> {
    let stand_in = |suite: &Suite| {
        let run = suite.workflow_run.as_ref()?;
        let jobs = || (contexts.iter()).filter(|it| it.suite_id() == suite.database_id);
        let is_replaced = (suites.iter())
            .any(|it| it.database_id > suite.database_id && it.source() == suite.source());
        let conclusion = match suite.conclusion.as_deref() {
            _ if is_replaced => return None,
            _ if suite.status != "COMPLETED" && jobs().all(|it| it.conclusion.is_some()) => None,
            _ if jobs().next().is_some() => return None,
            Some("ACTION_REQUIRED") => None,
            Some("FAILURE" | "STARTUP_FAILURE" | "CANCELLED") => suite.conclusion.clone(),
            _ => return None,
        };
        Some(Context {
            database_id: None,
            name: run.workflow.name.clone(),
            conclusion,
            started_at: None,
            completed_at: None,
            is_required: false,
            check_suite: Some(suite.clone()),
        })
    };
    suites.iter().filter_map(stand_in).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The state of `build`, given its check runs as suite, conclusion, and minutes of start and end.
    fn state(runs: &[(u64, &str, u32, u32)]) -> CheckState {
        let at = |minute| format!("2030-01-01T00:{minute:02}:00Z");
        let context = |(&(suite, conclusion, start, end), id): (&(u64, &str, u32, u32), u64)| {
            let run =
                json!({ "event": "pull_request", "workflow": { "databaseId": 1, "name": "CI" } });
            json!({
                "databaseId": id, "name": "build", "conclusion": conclusion,
                "startedAt": at(start), "completedAt": at(end),
                "checkSuite": { "databaseId": suite, "status": "COMPLETED", "workflowRun": run },
            })
        };
        let nodes: Vec<Value> = runs.iter().zip(1..).map(context).collect();
        let found = checks(&json!({ "nodes": nodes }), &Value::Null).unwrap();
        assert_eq!(found.len(), 1);
        found[0].state
    }

    #[test]
    fn a_namesake_that_ran_later_does_not_hide_why_its_run_failed() {
        let build_among = |jobs: &[(&str, &str)]| {
            let run =
                json!({ "event": "pull_request", "workflow": { "databaseId": 1, "name": "CI" } });
            let context = |((name, conclusion), id): (&(&str, &str), u32)| {
                let at = format!("2030-01-01T00:{id:02}:00Z");
                json!({
                    "databaseId": id, "name": name, "conclusion": conclusion, "startedAt": at, "completedAt": at,
                    "checkSuite": { "databaseId": 1, "status": "COMPLETED", "conclusion": "FAILURE", "workflowRun": run },
                })
            };
            let nodes = Vec::from_iter(jobs.iter().zip(1..).map(context));
            checks(&json!({ "nodes": nodes }), &Value::Null).unwrap()[0].state
        };
        let (failed, passed) = (("build", "FAILURE"), ("build", "SUCCESS"));
        assert_eq!(build_among(&[failed, passed]), CheckState::Failed);
        assert_eq!(
            build_among(&[failed, passed, ("lint", "FAILURE")]),
            CheckState::Passed
        );
    }

    #[test]
    fn a_run_that_awaits_approval_says_so() {
        let run = json!({ "event": "pull_request", "workflow": { "databaseId": 1, "name": "CI" } });
        let suite = json!({ "databaseId": 1, "status": "COMPLETED", "conclusion": "ACTION_REQUIRED", "workflowRun": run });
        let found = checks(&Value::Null, &json!({ "nodes": [suite] })).unwrap();
        assert_eq!(
            (found[0].state, found[0].awaits_approval),
            (CheckState::Running, true)
        );
    }

    #[test]
    fn only_a_later_attempt_that_ran_replaces_a_failure() {
        let failure = (1, "FAILURE", 0, 2);
        for (other, expected) in [
            ((1, "SUCCESS", 3, 9), CheckState::Passed),
            ((2, "SUCCESS", 1, 9), CheckState::Passed),
            ((1, "SUCCESS", 0, 9), CheckState::Failed),
            ((2, "SKIPPED", 3, 3), CheckState::Failed),
        ] {
            assert_eq!(state(&[failure, other]), expected, "{other:?}");
        }
        // A run that a newer one cancels may end after that one has.
        let cancelled = [(1, "CANCELLED", 0, 9), (2, "SUCCESS", 1, 5)];
        assert_eq!(state(&cancelled), CheckState::Passed);
    }
}
