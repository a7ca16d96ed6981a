//! The checks of a commit: its rollup, suites, check runs and statuses.

use std::collections::BTreeMap;

use super::document::Field;
use super::execute::Executor;
use super::node::{Failure, Node, Out, Resolved, connection, maybe, of, record, shouted, value};
use crate::render::node_id;
use crate::world::checks::{CheckRun, Status, progress};
use crate::world::{ACTIONS_LOGIN, Key, RepoId};

impl Executor<'_> {
    /// Null for a commit with no checks.
    pub fn rollup_of(&self, repo: RepoId, sha: &str) -> Out {
        maybe(
            self.world.repos[repo]
                .rollup(sha)
                .map(|_| Node::Rollup(repo, sha.to_owned())),
        )
    }

    pub fn rollup(&self, id: RepoId, sha: &str, field: &Field) -> Resolved {
        let repo = &self.world.repos[id];
        match field.name.as_str() {
            "state" => Ok(value(repo.rollup(sha))),
            "commit" => Ok(Node::Commit(id, sha.to_owned()).into()),
            "contexts" => {
                let runs = repo
                    .latest_check_runs(sha)
                    .into_iter()
                    .map(|run| Node::CheckRun(id, Box::new(run.clone())));
                let statuses = repo
                    .latest_statuses(sha)
                    .into_iter()
                    .map(|status| Node::Status(id, Box::new(status.clone())));
                connection(
                    of!("StatusCheckRollupContext"),
                    field,
                    runs.chain(statuses),
                    Out::from,
                )
            }
            _ => Err(Failure::no_field("StatusCheckRollup", field)),
        }
    }

    /// An Actions run is a suite from when it is queued, which may be long before it has a job.
    pub fn suites_of(&self, id: RepoId, sha: &str, field: &Field) -> Resolved {
        let repo = &self.world.repos[id];
        let runs = repo.runs.iter().filter(|run| run.commit.sha == sha);
        let checks = repo.check_runs.iter().filter(|check| check.sha == sha);
        let suites: BTreeMap<u64, &str> = (runs.map(|run| (run.suite, ACTIONS_LOGIN)))
            .chain(checks.map(|check| (check.suite, check.app)))
            .collect();
        connection(of!("CheckSuite"), field, suites, |(suite, app)| {
            self.suite(id, suite, app)
        })
    }

    fn suite(&self, repo: RepoId, id: u64, app: &str) -> Out {
        let repo = &self.world.repos[repo];
        let run = repo.runs.iter().rfind(|run| run.suite == id);
        let checks = repo.check_runs.iter().filter(|check| check.suite == id);
        let ends: Option<Vec<_>> = checks.map(CheckRun::conclusion).collect();
        let (status, conclusion) = match run {
            Some(run) => (run.status(), run.conclusion()),
            None => (
                progress(false, ends.is_some()),
                ends.into_iter().flatten().max(),
            ),
        };
        let run = run.map(|run| {
            let workflow = [
                ("databaseId", value(run.workflow.id)),
                ("name", value(&run.workflow.name)),
            ];
            record(
                "WorkflowRun",
                [
                    ("event", value(&run.event)),
                    ("workflow", record("Workflow", workflow)),
                ],
            )
        });
        record(
            "CheckSuite",
            [
                ("databaseId", value(id)),
                ("status", shouted(status)),
                ("conclusion", shouted(conclusion)),
                (
                    "app",
                    record("App", [("slug", value(app.trim_end_matches("[bot]")))]),
                ),
                ("workflowRun", maybe(run)),
            ],
        )
    }

    fn is_required(&self, repo: RepoId, name: &str, field: &Field) -> Resolved {
        let by_number = field.args["pullRequestNumber"]
            .as_u64()
            .map(|number| Key { repo, number });
        let key = match self.node(&field.args["pullRequestId"]) {
            Ok(Node::Pull(key)) => Some(key),
            _ => by_number.filter(|&key| self.world.is_pull(key)),
        };
        let key = key.ok_or_else(|| {
            Failure::fatal(
                Some("UNPROCESSABLE"),
                "A pull request ID or pull request number is required.",
            )
        })?;
        Ok(value(
            self.world
                .required_checks(key)
                .iter()
                .any(|required| required == name),
        ))
    }

    pub fn check_run(&self, repo: RepoId, check: &CheckRun, field: &Field) -> Resolved {
        Ok(match field.name.as_str() {
            "id" => value(node_id("CR", check.id)),
            "databaseId" => value(check.id),
            "name" => value(&check.name),
            "checkSuite" => self.suite(repo, check.suite, check.app),
            "status" => shouted(check.status()),
            "conclusion" => shouted(check.conclusion()),
            "startedAt" => value(check.started_at),
            "completedAt" => value(check.completed_at()),
            "detailsUrl" => value(&check.details_url),
            "isRequired" => self.is_required(repo, &check.name, field)?,
            _ => return Err(Failure::no_field("CheckRun", field)),
        })
    }

    pub fn status(&self, repo: RepoId, status: &Status, field: &Field) -> Resolved {
        Ok(match field.name.as_str() {
            "id" => value(node_id("SC", status.id)),
            "context" => value(&status.context),
            "state" => shouted(&status.state),
            "description" => value(&status.description),
            "targetUrl" => value(&status.target_url),
            "createdAt" => value(status.created_at),
            "creator" => self.actor(&status.creator),
            "isRequired" => self.is_required(repo, &status.context, field)?,
            _ => return Err(Failure::no_field("StatusContext", field)),
        })
    }
}
