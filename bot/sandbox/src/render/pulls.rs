//! Issues, pull requests, reviews and comments.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{all, escaped, joined, node_id, union};
use crate::git::ChangedFile;
use crate::world::issues::Comment;
use crate::world::pulls::{Review, Thread};
use crate::world::{Key, RepoId, World};

fn reactions(url: &str) -> Value {
    joined(
        all(
            "total_count +1 -1 laugh confused heart hooray eyes rocket",
            0,
        ),
        json!({"url": format!("{url}/reactions")}),
    )
}

fn hrefs(links: &[(&str, &str)]) -> Value {
    links
        .iter()
        .map(|(name, href)| (*name, json!({"href": href})))
        .collect()
}

impl World {
    pub fn issue_page(&self, key: Key) -> String {
        let kind = if self.is_pull(key) { "pull" } else { "issues" };
        format!("{}/{kind}/{}", self.web_url(key.repo), key.number)
    }

    fn pull_url(&self, key: Key) -> String {
        format!("{}/pulls/{}", self.api_url(key.repo), key.number)
    }

    fn issue_url(&self, key: Key) -> String {
        format!("{}/issues/{}", self.api_url(key.repo), key.number)
    }

    pub fn label_json(&self, repo: RepoId, name: &str) -> Value {
        let id = Sha256::digest(name)
            .iter()
            .take(5)
            .fold(0, |id, &byte| id << 8 | u64::from(byte));
        json!({
            "id": id,
            "node_id": node_id("LA", id),
            "url": format!("{}/labels/{}", self.api_url(repo), escaped(name)),
            "name": name,
            "description": "",
            "color": "ededed",
            "default": false,
            "archived_at": null,
            "archived_by": null,
        })
    }

    pub fn labels_json(&self, key: Key) -> Value {
        self.issue(key)
            .labels
            .iter()
            .map(|name| self.label_json(key.repo, name))
            .collect()
    }

    fn comment_count(&self, key: Key) -> usize {
        self.repos[key.repo]
            .comments
            .iter()
            .filter(|comment| comment.on == key.number)
            .count()
    }

    /// The fields that an issue and a PR have in common.
    fn topic_json(&self, key: Key) -> Value {
        let issue = self.issue(key);
        let own = json!({
            "id": issue.id,
            "number": key.number,
            "state": issue.state(),
            "title": issue.title,
            "body": (!issue.body.is_empty()).then_some(&issue.body),
            "user": self.user_json(&issue.author),
            "author_association": self.association(key.repo, &issue.author),
            "labels": self.labels_json(key),
            "created_at": issue.created_at,
            "updated_at": issue.updated_at,
            "closed_at": issue.closed_at,
            "node_id": node_id(if self.is_pull(key) { "PR" } else { "I" }, issue.id),
            "html_url": self.issue_page(key),
            "comments_url": format!("{}/comments", self.issue_url(key)),
            "locked": false,
            "assignees": [],
        });
        joined(
            own,
            all("assignee milestone active_lock_reason", Value::Null),
        )
    }

    fn pull_links(&self, key: Key) -> Value {
        let page = self.issue_page(key);
        json!({
            "url": self.pull_url(key),
            "html_url": page,
            "diff_url": format!("{page}.diff"),
            "patch_url": format!("{page}.patch"),
            "merged_at": self.pull(key).merged.as_ref().map(|merged| merged.at),
        })
    }

    pub fn issue_json(&self, key: Key) -> Value {
        let url = self.issue_url(key);
        let mut own = json!({
            "url": url,
            "repository_url": self.api_url(key.repo),
            "labels_url": format!("{url}/labels{{/name}}"),
            "events_url": format!("{url}/events"),
            "comments": self.comment_count(key),
            "reactions": reactions(&url),
        });
        if self.is_pull(key) {
            own["pull_request"] = self.pull_links(key);
            own["draft"] = json!(self.pull(key).draft);
        }
        joined(self.topic_json(key), own)
    }

    fn branch_json(&self, repo: RepoId, branch: &str, sha: &str) -> Value {
        let owner = &self.repos[repo].owner;
        json!({"label": format!("{owner}:{branch}"), "ref": branch, "sha": sha, "user": self.user_json(owner), "repo": self.repo_json(repo)})
    }

    /// A PR as lists have it, with nothing on whether it merges.
    pub fn pull_json(&self, key: Key) -> Value {
        let (pull, api, url, issue) = (
            self.pull(key),
            self.api_url(key.repo),
            self.pull_url(key),
            self.issue_url(key),
        );
        let (commits, reviews) = (format!("{url}/commits"), format!("{url}/comments"));
        let (review, statuses) = (
            format!("{api}/pulls/comments{{/number}}"),
            format!("{api}/statuses/{}", pull.head_sha),
        );
        let mut own = json!({
            "issue_url": issue,
            "commits_url": commits,
            "review_comments_url": reviews,
            "review_comment_url": review,
            "statuses_url": statuses,
            "_links": hrefs(&[
                ("self", &url), ("html", &self.issue_page(key)), ("issue", &issue),
                ("comments", &format!("{issue}/comments")), ("commits", &commits), ("statuses", &statuses),
                ("review_comments", &reviews), ("review_comment", &review),
            ]),
            "head": self.branch_json(pull.head_repo, &pull.head_branch, &pull.head_sha),
            "base": self.branch_json(key.repo, &pull.base_branch, &pull.base_sha),
            "draft": pull.draft,
            "merge_commit_sha": pull.merged.as_ref().map(|merged| &merged.sha),
            "auto_merge": null,
            "requested_reviewers": [],
            "requested_teams": [],
        });
        if let Some((stack, position)) = self.stack_of(key) {
            let tip = self.repos[key.repo]
                .branches
                .get(&stack.base)
                .unwrap_or(&pull.base_sha);
            let base = json!({"ref": stack.base, "sha": tip});
            own["stack"] = json!({"id": stack.id, "number": stack.number, "size": stack.pulls.len(), "position": position, "base": base});
        }
        union([self.topic_json(key), self.pull_links(key), own])
    }

    pub fn full_pull_json(&self, key: Key, mergeable: Option<bool>, state: &str) -> Value {
        let pull = self.pull(key);
        let own = json!({
            "merged": pull.merged.is_some(),
            "merged_by": pull.merged.as_ref().map(|merged| self.user_json(&merged.by)),
            "mergeable": mergeable,
            "mergeable_state": state,
            "maintainer_can_modify": false,
            "comments": self.comment_count(key),
            "review_comments": pull.threads.iter().map(|thread| thread.comments.len()).sum::<usize>(),
            "commits": pull.commits.len(),
            "additions": pull.lines('+'),
            "deletions": pull.lines('-'),
            "changed_files": pull.files.len(),
        });
        joined(self.pull_json(key), own)
    }

    pub fn file_json(&self, key: Key, file: &ChangedFile) -> Value {
        let (web, head, path) = (
            self.web_url(key.repo),
            &self.pull(key).head_sha,
            escaped(&file.path),
        );
        let mut own = json!({
            "sha": file.blob,
            "filename": file.path,
            "status": file.status,
            "additions": file.count('+'),
            "deletions": file.count('-'),
            "changes": file.count('+') + file.count('-'),
            "blob_url": format!("{web}/blob/{head}/{path}"),
            "raw_url": format!("{web}/raw/{head}/{path}"),
            "contents_url": format!("{}/contents/{path}?ref={head}", self.api_url(key.repo)),
        });
        if !file.patch.is_empty() {
            own["patch"] = json!(file.patch);
        }
        if let Some(previous) = &file.previous_path {
            own["previous_filename"] = json!(previous);
        }
        own
    }

    pub fn review_json(&self, key: Key, review: &Review) -> Value {
        let (page, pull) = (
            format!("{}#pullrequestreview-{}", self.issue_page(key), review.id),
            self.pull_url(key),
        );
        let mut own = json!({
            "id": review.id,
            "node_id": node_id("PRR", review.id),
            "user": self.user_json(&review.author),
            "author_association": self.association(key.repo, &review.author),
            "body": review.body,
            "state": review.verdict,
            "commit_id": review.sha,
            "html_url": page,
            "pull_request_url": pull,
            "_links": hrefs(&[("html", &page), ("pull_request", &pull)]),
        });
        if let Some(at) = review.submitted_at {
            own["submitted_at"] = json!(at);
        }
        own
    }

    fn any_comment_json<On>(
        &self,
        repo: RepoId,
        comment: &Comment<On>,
        prefix: &str,
        url: &str,
        page: &str,
    ) -> Value {
        json!({
            "id": comment.id,
            "node_id": node_id(prefix, comment.id),
            "url": url,
            "html_url": page,
            "body": comment.body,
            "user": self.user_json(&comment.author),
            "author_association": self.association(repo, &comment.author),
            "created_at": comment.created_at,
            "updated_at": comment.updated_at,
            "reactions": reactions(url),
        })
    }

    pub fn comment_json(&self, repo: RepoId, comment: &Comment<u64>) -> Value {
        let key = Key {
            repo,
            number: comment.on,
        };
        let url = format!("{}/issues/comments/{}", self.api_url(repo), comment.id);
        let page = format!("{}#issuecomment-{}", self.issue_page(key), comment.id);
        let app = (comment.author == crate::BOT_LOGIN).then(|| self.app_json(&comment.author));
        let own = json!({"issue_url": self.issue_url(key), "performed_via_github_app": app});
        joined(self.any_comment_json(repo, comment, "IC", &url, &page), own)
    }

    pub fn commit_comment_json(&self, repo: RepoId, comment: &Comment<String>) -> Value {
        let url = format!("{}/comments/{}", self.api_url(repo), comment.id);
        let page = format!(
            "{}/commit/{}#commitcomment-{}",
            self.web_url(repo),
            comment.on,
            comment.id
        );
        let own = json!({"commit_id": comment.on, "path": null, "position": null, "line": null});
        joined(self.any_comment_json(repo, comment, "CC", &url, &page), own)
    }

    pub fn review_comment_json(&self, key: Key, thread: &Thread, comment: &Comment<u64>) -> Value {
        let url = format!("{}/pulls/comments/{}", self.api_url(key.repo), comment.id);
        let (page, pull) = (
            format!("{}#discussion_r{}", self.issue_page(key), comment.id),
            self.pull_url(key),
        );
        let mut own = json!({
            "pull_request_review_id": comment.on,
            "pull_request_url": pull,
            "path": thread.path,
            "diff_hunk": thread.patch,
            "commit_id": thread.sha,
            "original_commit_id": thread.sha,
            "_links": hrefs(&[("self", &url), ("html", &page), ("pull_request", &pull)]),
        });
        if let Some(line) = thread.line {
            own["line"] = json!(line);
        }
        if let Some(first) = thread
            .comments
            .first()
            .filter(|first| first.id != comment.id)
        {
            own["in_reply_to_id"] = json!(first.id);
        }
        joined(
            self.any_comment_json(key.repo, comment, "PRRC", &url, &page),
            own,
        )
    }
}
