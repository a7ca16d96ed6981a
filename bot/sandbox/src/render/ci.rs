//! Statuses, check runs and Actions.

use serde_json::{Value, json};

use super::{commit_summary, joined, links, node_id};
use crate::world::actions::{Conclusion, Job, Run, Workflow};
use crate::world::checks::{CheckRun, Status};
use crate::world::{Key, RepoId, World};

impl World {
    pub fn status_json(&self, repo: RepoId, status: &Status) -> Value {
        json!({
            "id": status.id,
            "node_id": node_id("SC", status.id),
            "url": format!("{}/statuses/{}", self.api_url(repo), status.sha),
            "avatar_url": null,
            "state": status.state,
            "context": status.context,
            "description": status.description,
            "target_url": status.target_url,
            "created_at": status.created_at,
            "updated_at": status.created_at,
            "creator": self.user_json(&status.creator),
        })
    }

    /// The open PRs at `sha`. GitHub leaves out those from forks.
    fn pulls_at(&self, repo: RepoId, sha: &str) -> Value {
        let home = json!({"id": self.repos[repo].id, "url": self.api_url(repo), "name": self.repos[repo].name});
        let brief = |key: Key| {
            let pull = self.pull(key);
            (pull.head_sha == sha && pull.head_repo == repo).then(|| {
                json!({
                    "id": self.issue(key).id,
                    "number": key.number,
                    "url": format!("{}/pulls/{}", self.api_url(repo), key.number),
                    "head": {"ref": pull.head_branch, "sha": sha, "repo": home},
                    "base": {"ref": pull.base_branch, "sha": pull.base_sha, "repo": home},
                })
            })
        };
        self.open_pulls(repo)
            .into_iter()
            .filter_map(brief)
            .collect()
    }

    pub fn check_run_json(&self, repo: RepoId, check: &CheckRun) -> Value {
        let url = format!("{}/check-runs/{}", self.api_url(repo), check.id);
        let own_page = format!("{}/runs/{}", self.web_url(repo), check.id);
        let details = check.details_url.as_ref().unwrap_or(&own_page);
        json!({
            "id": check.id,
            "node_id": node_id("CR", check.id),
            "name": check.name,
            "head_sha": check.sha,
            "external_id": check.external_id,
            "url": url,
            "html_url": if check.app == crate::BOT_LOGIN { &own_page } else { details },
            "details_url": details,
            "status": check.status(),
            "conclusion": check.conclusion(),
            "started_at": check.started_at,
            "completed_at": check.completed_at(),
            "output": {
                "title": check.output["title"],
                "summary": check.output["summary"],
                "text": check.output["text"],
                "annotations_count": 0,
                "annotations_url": format!("{url}/annotations"),
            },
            "check_suite": {"id": check.suite},
            "app": self.app_json(check.app),
            "pull_requests": self.pulls_at(repo, &check.sha),
        })
    }

    pub fn workflow_json(&self, repo: RepoId, workflow: &Workflow) -> Value {
        let page = format!("{}/actions/workflows/{}", self.web_url(repo), workflow.file);
        json!({
            "id": workflow.id,
            "node_id": node_id("W", workflow.id),
            "name": workflow.name,
            "path": format!(".github/workflows/{}", workflow.file),
            "state": "active",
            "created_at": workflow.created_at,
            "updated_at": workflow.created_at,
            "url": format!("{}/actions/workflows/{}", self.api_url(repo), workflow.id),
            "html_url": page,
            "badge_url": format!("{page}/badge.svg"),
        })
    }

    pub fn run_json(&self, repo: RepoId, run: &Run) -> Value {
        let api = self.api_url(repo);
        let url = format!("{api}/actions/runs/{}", run.id);
        let own = json!({
            "id": run.id,
            "node_id": node_id("WFR", run.id),
            "name": run.workflow.name,
            "path": format!(".github/workflows/{}", run.workflow.file),
            "display_title": run.title.as_deref().unwrap_or(run.commit.title()),
            "workflow_id": run.workflow.id,
            "run_number": run.number,
            "run_attempt": run.attempt,
            "event": run.event,
            "status": run.status(),
            "conclusion": run.conclusion(),
            "head_branch": run.branch,
            "head_sha": run.commit.sha,
            "head_commit": commit_summary(&run.commit),
            "created_at": run.created_at,
            "run_started_at": run.started_at,
            "updated_at": run.result.map_or(run.started_at, |(_, at)| at),
            "actor": self.user_json(&run.actor),
            "triggering_actor": self.user_json(&run.actor),
            "repository": self.repo_json(repo),
            "head_repository": self.repo_json(run.head_repo),
            "pull_requests": self.pulls_at(repo, &run.commit.sha),
            "check_suite_id": run.suite,
            "check_suite_node_id": node_id("CS", run.suite),
            "check_suite_url": format!("{api}/check-suites/{}", run.suite),
            "workflow_url": format!("{api}/actions/workflows/{}", run.workflow.id),
            "previous_attempt_url": null,
            "url": url,
            "html_url": format!("{}/actions/runs/{}", self.web_url(repo), run.id),
        });
        joined(
            own,
            links(
                &url,
                "jobs=jobs logs=logs artifacts=artifacts cancel=cancel rerun=rerun",
            ),
        )
    }

    pub fn job_json(&self, repo: RepoId, (run, job, check): (&Run, &Job, &CheckRun)) -> Value {
        let api = self.api_url(repo);
        let (label, group_id, group) = match job.is_self_hosted {
            true => ("self-hosted", 1, "Default"),
            false => ("ubuntu-latest", 0, "GitHub Actions"),
        };
        let has_run = check.conclusion() != Some(Conclusion::Skipped);
        let steps = job
            .steps
            .iter()
            .filter(|_| has_run)
            .zip(1..)
            .map(|(step, number)| {
                json!({
                    "number": number,
                    "name": step.name,
                    "status": "completed",
                    "conclusion": step.conclusion,
                    "started_at": check.started_at,
                    "completed_at": check.completed_at(),
                })
            });
        json!({
            "id": check.id,
            "node_id": node_id("CR", check.id),
            "name": job.name,
            "run_id": run.id,
            "run_attempt": run.attempt,
            "workflow_name": run.workflow.name,
            "head_branch": run.branch,
            "head_sha": check.sha,
            "status": check.status(),
            "conclusion": check.conclusion(),
            "created_at": run.created_at,
            "started_at": check.started_at,
            "completed_at": check.completed_at(),
            "steps": steps.collect::<Vec<_>>(),
            "labels": [label],
            "runner_id": 1,
            "runner_name": job.runner,
            "runner_group_id": group_id,
            "runner_group_name": group,
            "url": format!("{api}/actions/jobs/{}", check.id),
            "run_url": format!("{api}/actions/runs/{}", run.id),
            "check_run_url": format!("{api}/check-runs/{}", check.id),
            "html_url": check.details_url,
        })
    }
}
