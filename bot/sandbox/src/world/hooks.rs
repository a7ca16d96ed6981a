//! The payload of each webhook.

use serde_json::{Value, json};

use super::checks::{CheckRun, Status};
use super::issues::Comment;
use super::pulls::Review;
use super::refs::{Activity, Move};
use super::{Key, RepoId, World};
use crate::git::Commit;
use crate::render::{commit_summary, joined, node_id};

impl World {
    fn hook(&self, repo: RepoId, event: &str, sender: &str, payload: impl FnOnce() -> Value) {
        let is_wanted = self.repos[repo].has_app() && self.app.accepted.events.contains(event);
        if is_wanted && self.outbox.has_audience() {
            let installation = self.installation_id(&self.repos[repo].owner);
            let common = json!({
                "repository": self.repo_json(repo),
                "sender": self.user_json(sender),
                "installation": {"id": installation, "node_id": node_id("II", installation)},
            });
            self.outbox.post(event, joined(common, payload()));
        }
    }

    /// Does nothing for a plain issue.
    pub fn pull_hook(&self, key: Key, action: &str, sender: &str, extra: Value) {
        if self.is_pull(key) {
            self.hook(key.repo, "pull_request", sender, || {
                let pull = self.full_pull_json(key, None, "unknown");
                joined(
                    json!({"action": action, "number": key.number, "pull_request": pull}),
                    extra,
                )
            });
        }
    }

    pub fn review_hook(&self, key: Key, review: &Review, action: &str, sender: &str) {
        self.hook(key.repo, "pull_request_review", sender, || {
            let mut review = self.review_json(key, review);
            // REST has the state in capitals, and webhooks do not.
            review["state"] = json!(review["state"].as_str().map(str::to_lowercase));
            json!({"action": action, "review": review, "pull_request": self.pull_json(key)})
        });
    }

    pub fn comment_hook(
        &self,
        repo: RepoId,
        comment: &Comment<u64>,
        action: &str,
        sender: &str,
        extra: Value,
    ) {
        self.hook(repo, "issue_comment", sender, || {
            let issue = self.issue_json(Key { repo, number: comment.on });
            joined(json!({"action": action, "issue": issue, "comment": self.comment_json(repo, comment)}), extra)
        });
    }

    /// GitHub tells only of a new one, not of an edit.
    pub fn commit_comment_hook(&self, repo: RepoId, comment: &Comment<String>) {
        self.hook(
            repo,
            "commit_comment",
            &comment.author,
            || json!({"action": "created", "comment": self.commit_comment_json(repo, comment)}),
        );
    }

    pub(super) fn push_hook(&self, repo: RepoId, push: &Activity, newest_first: &[Commit]) {
        self.hook(repo, "push", &push.actor, || {
            let web = self.web_url(repo);
            let commit = |commit: &Commit| {
                joined(commit_summary(commit), json!({"distinct": true, "url": format!("{web}/commit/{}", commit.sha)}))
            };
            // In this event alone, these two times are numbers.
            let times = json!({"created_at": self.repos[repo].created_at.timestamp(), "pushed_at": push.at.timestamp()});
            json!({
                "ref": format!("refs/heads/{}", push.branch),
                "before": push.before,
                "after": push.after,
                "created": push.kind == Move::BranchCreation,
                "deleted": push.kind == Move::BranchDeletion,
                "forced": push.kind == Move::ForcePush,
                "base_ref": null,
                "compare": format!("{web}/compare/{}...{}", push.before, push.after),
                "commits": newest_first.iter().rev().map(commit).collect::<Vec<_>>(),
                "head_commit": newest_first.first().map(commit),
                "pusher": {"name": push.actor, "email": null},
                "repository": joined(self.repo_json(repo), times),
            })
        });
    }

    pub fn status_hook(&self, repo: RepoId, status: &Status, commit: &Commit) {
        self.hook(repo, "status", &status.creator, || {
            let tips = self.repos[repo].branches.iter().filter(|(_, tip)| **tip == commit.sha);
            let branches = tips.map(|(name, tip)| json!({"name": name, "commit": self.commit_link(repo, tip), "protected": *name == self.repos[repo].default_branch}));
            json!({
                "id": status.id,
                "sha": status.sha,
                "name": self.repos[repo].full_name(),
                "context": status.context,
                "state": status.state,
                "description": status.description,
                "target_url": status.target_url,
                "created_at": status.created_at,
                "updated_at": status.created_at,
                "branches": branches.collect::<Vec<_>>(),
                "commit": self.commit_json(repo, commit),
            })
        });
    }

    pub fn check_hook(&self, repo: RepoId, check: &CheckRun, action: &str) {
        self.hook(
            repo,
            "check_run",
            check.app,
            || json!({"action": action, "check_run": self.check_run_json(repo, check)}),
        );
    }

    pub(super) fn run_hook(&self, repo: RepoId, index: usize, action: &str) {
        let run = &self.repos[repo].runs[index];
        self.hook(repo, "workflow_run", &run.actor, || {
            json!({"action": action, "workflow_run": self.run_json(repo, run), "workflow": self.workflow_json(repo, &run.workflow)})
        });
    }
}
