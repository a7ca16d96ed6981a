//! Issues and pull requests, with their reviews, timelines and stacks.

use anyhow::Context;

use super::document::Field;
use super::execute::Executor;
use super::node::{Failure, Node, Out, Resolved, connection, maybe, of, record, shouted, value};
use crate::git::ChangedFile;
use crate::render::node_id;
use crate::world::issues::{Closer, Comment, Happening, TimelineItem};
use crate::world::pulls::{MOST_FILES, Review, Verdict};
use crate::world::{Key, Permission};

/// The type of a timeline item, and its name in `itemTypes`.
fn event_type(what: &Happening) -> (&'static str, &'static str) {
    match what {
        Happening::CrossReferenced { .. } => ("CrossReferencedEvent", "CROSS_REFERENCED_EVENT"),
        Happening::Renamed { .. } => ("RenamedTitleEvent", "RENAMED_TITLE_EVENT"),
        Happening::BaseChanged { .. } => ("BaseRefChangedEvent", "BASE_REF_CHANGED_EVENT"),
        Happening::BaseFollowed { .. } => (
            "AutomaticBaseChangeSucceededEvent",
            "AUTOMATIC_BASE_CHANGE_SUCCEEDED_EVENT",
        ),
        Happening::ForcePushed => ("HeadRefForcePushedEvent", "HEAD_REF_FORCE_PUSHED_EVENT"),
        Happening::ReadyForReview => ("ReadyForReviewEvent", "READY_FOR_REVIEW_EVENT"),
        Happening::Closed(_) => ("ClosedEvent", "CLOSED_EVENT"),
        Happening::Reopened => ("ReopenedEvent", "REOPENED_EVENT"),
        Happening::Merged => ("MergedEvent", "MERGED_EVENT"),
    }
}

fn file(file: &ChangedFile) -> Out {
    record(
        "PullRequestChangedFile",
        [
            ("path", value(&file.path)),
            ("additions", value(file.count('+'))),
            ("deletions", value(file.count('-'))),
            (
                "changeType",
                shouted(file.status.replace("removed", "deleted")),
            ),
        ],
    )
}

impl Executor<'_> {
    pub fn subject(&self, key: Key) -> Out {
        if self.world.is_pull(key) {
            Node::Pull(key)
        } else {
            Node::Issue(key)
        }
        .into()
    }

    pub fn state(&self, key: Key) -> &'static str {
        match self.world.issue(key).is_open() {
            true => "OPEN",
            false if self.world.is_pull(key) && self.world.pull(key).merged.is_some() => "MERGED",
            false => "CLOSED",
        }
    }

    /// The fields of an issue, all of which a PR has too.
    pub fn issue(&self, key: Key, type_name: &str, field: &Field) -> Resolved {
        let issue = self.world.issue(key);
        Ok(match field.name.as_str() {
            "id" => value(node_id(
                if self.world.is_pull(key) { "PR" } else { "I" },
                issue.id,
            )),
            "number" => value(key.number),
            "url" => value(self.world.issue_page(key)),
            "title" => value(&issue.title),
            "body" => value(&issue.body),
            "state" => value(self.state(key)),
            "closed" => value(!issue.is_open()),
            "createdAt" => value(issue.created_at),
            "updatedAt" => value(issue.updated_at),
            "lastEditedAt" => value(issue.edited_at),
            "closedAt" => value(issue.closed_at),
            "author" => self.actor(&issue.author),
            "authorAssociation" => value(self.world.association(key.repo, &issue.author)),
            "repository" => Node::Repository(key.repo).into(),
            "labels" => connection(of!("Label"), field, &issue.labels, |name| {
                record("Label", [("name", value(name))])
            })?,
            "comments" => {
                let own = self.world.repos[key.repo]
                    .comments
                    .iter()
                    .filter(|comment| comment.on == key.number);
                connection(of!("IssueComment"), field, own, |comment| {
                    self.comment("IssueComment", "IC", comment)
                })?
            }
            "timelineItems" => {
                let since = field
                    .text("since")
                    .and_then(|text| text.parse::<crate::clock::Time>().ok());
                let wanted = self.world.issue(key).timeline.iter().filter(|item| {
                    let hidden = matches!(item.what, Happening::CrossReferenced { source } if !self.may(source.repo, Permission::Read));
                    !hidden && field.admits("itemTypes", event_type(&item.what).1) && since.is_none_or(|since| item.at >= since)
                });
                let kind = match self.world.is_pull(key) {
                    true => of!("PullRequestTimelineItems"),
                    false => of!("IssueTimelineItems"),
                };
                connection(kind, field, wanted, |item| self.event(key, item))?
            }
            _ => return Err(Failure::no_field(type_name, field)),
        })
    }

    pub fn comment<On>(&self, type_name: &'static str, prefix: &str, comment: &Comment<On>) -> Out {
        record(
            type_name,
            [
                ("id", value(node_id(prefix, comment.id))),
                ("fullDatabaseId", value(comment.id.to_string())),
                ("author", self.actor(&comment.author)),
                ("body", value(&comment.body)),
                ("createdAt", value(comment.created_at)),
                ("updatedAt", value(comment.updated_at)),
                (
                    "editor",
                    maybe(comment.editor.as_ref().map(|it| self.actor(it))),
                ),
                (
                    "lastEditedAt",
                    value(comment.editor.as_ref().map(|_| comment.updated_at)),
                ),
            ],
        )
    }

    pub fn pull(&mut self, key: Key, field: &Field) -> Resolved {
        let pull = self.world.pull(key);
        let merged = pull.merged.as_ref();
        Ok(match field.name.as_str() {
            "isDraft" => value(pull.draft),
            "merged" => value(merged.is_some()),
            "mergedAt" => value(merged.map(|merged| merged.at)),
            "mergedBy" => maybe(merged.map(|merged| self.actor(&merged.by))),
            "mergeCommit" => maybe(merged.map(|merged| Node::Commit(key.repo, merged.sha.clone()))),
            "headRefOid" => value(&pull.head_sha),
            "headRefName" => value(&pull.head_branch),
            "headRef" => self.branch_named(pull.head_repo, &pull.head_branch),
            "headRepository" => Node::Repository(pull.head_repo).into(),
            "headRepositoryOwner" => self.actor(&self.world.repos[pull.head_repo].owner),
            "baseRefOid" => value(&pull.base_sha),
            "baseRefName" => value(&pull.base_branch),
            "baseRef" => self.branch_named(key.repo, &pull.base_branch),
            "baseRepository" => Node::Repository(key.repo).into(),
            "isCrossRepository" => value(pull.head_repo != key.repo),
            "additions" => value(pull.lines('+')),
            "deletions" => value(pull.lines('-')),
            "changedFiles" => value(pull.files.len()),
            "mergeable" => value(match self.world.mergeable(key)? {
                Some(true) => "MERGEABLE",
                Some(false) => "CONFLICTING",
                None => "UNKNOWN",
            }),
            // Only the App is shown a block that is for want of its permission.
            "mergeStateStatus"
                if self.who.is_bot()
                    && self
                        .world
                        .forbidden_workflow(key, crate::BOT_LOGIN)
                        .is_some() =>
            {
                value("BLOCKED")
            }
            "mergeStateStatus" => value(self.world.merge_state(key)?),
            "reviewDecision" => value(self.world.review_decision(key)),
            "isMergeQueueEnabled" => value(self.world.uses_queue(key)),
            "isInMergeQueue" => value(self.world.queue_position(key).is_some()),
            "mergeQueueEntry" => self.queue_entry(key),
            "stack" => maybe(self.world.stack_of(key).map(|_| Node::Stack(key))),
            "stackEntry" => self.stack_entry(key),
            "statusCheckRollup" => self.rollup_of(key.repo, &pull.head_sha),
            _ => self.pull_list(key, field)?,
        })
    }

    fn pull_list(&self, key: Key, field: &Field) -> Resolved {
        let pull = self.world.pull(key);
        match field.name.as_str() {
            "files" => connection(
                of!("PullRequestChangedFile"),
                field,
                pull.files.iter().take(MOST_FILES),
                file,
            ),
            "commits" => {
                let mut commits: Vec<&String> = pull.commits.iter().collect();
                if self.world.quirks.misorders_commits {
                    commits.reverse();
                }
                connection(of!("PullRequestCommit"), field, commits, |sha| {
                    record(
                        "PullRequestCommit",
                        [("commit", Node::Commit(key.repo, sha.clone()).into())],
                    )
                })
            }
            "reviews" => {
                let submitted = pull
                    .reviews
                    .iter()
                    .filter(|review| review.verdict != Verdict::Pending);
                let wanted = submitted.filter(|review| {
                    field.admits("author", &review.author)
                        && serde_json::json!(review.verdict)
                            .as_str()
                            .is_some_and(|state| field.admits("states", state))
                });
                connection(of!("PullRequestReview"), field, wanted, |review| {
                    self.review(key, review)
                })
            }
            "latestOpinionatedReviews" => {
                let everyone = field.args["writersOnly"] != true;
                let wanted = pull
                    .opinions()
                    .into_iter()
                    .filter(|review| everyone || self.can_push(key, review));
                connection(of!("PullRequestReview"), field, wanted, |review| {
                    self.review(key, review)
                })
            }
            "reviewThreads" => connection(
                of!("PullRequestReviewThread"),
                field,
                0..pull.threads.len(),
                |index| Node::Thread(key, index).into(),
            ),
            "closingIssuesReferences" => {
                let mut issues = self.world.closing_references(key);
                issues.retain(|it| self.may(it.repo, Permission::Read));
                connection(of!("Issue"), field, issues, |it| Node::Issue(it).into())
            }
            _ => self.issue(key, "PullRequest", field),
        }
    }

    fn can_push(&self, key: Key, review: &Review) -> bool {
        self.world.repos[key.repo].permission_of(&review.author) >= Permission::Write
    }

    fn review(&self, key: Key, review: &Review) -> Out {
        record(
            "PullRequestReview",
            [
                ("id", value(node_id("PRR", review.id))),
                ("author", self.actor(&review.author)),
                (
                    "authorCanPushToRepository",
                    value(self.can_push(key, review)),
                ),
                ("state", value(review.verdict)),
                ("body", value(&review.body)),
                ("commit", Node::Commit(key.repo, review.sha.clone()).into()),
                ("submittedAt", value(review.submitted_at)),
            ],
        )
    }

    fn event(&self, key: Key, item: &TimelineItem) -> Out {
        let mut fields = match &item.what {
            Happening::CrossReferenced { source } => vec![
                ("source", self.subject(*source)),
                ("target", self.subject(key)),
                ("isCrossRepository", value(source.repo != key.repo)),
                ("referencedAt", value(item.at)),
            ],
            Happening::Renamed { from, to } => {
                vec![("previousTitle", value(from)), ("currentTitle", value(to))]
            }
            Happening::BaseChanged { from, to } => vec![
                ("previousRefName", value(from)),
                ("currentRefName", value(to)),
            ],
            Happening::BaseFollowed { from, to } => {
                vec![("oldBase", value(from)), ("newBase", value(to))]
            }
            Happening::Closed(closer) => {
                let closer = closer.as_ref().map(|closer| match closer {
                    Closer::Pull(key) => Node::Pull(*key),
                    Closer::Commit(repo, sha) => Node::Commit(*repo, sha.clone()),
                });
                vec![("closer", maybe(closer))]
            }
            _ => Vec::new(),
        };
        fields.extend([
            ("id", value(node_id("E", item.id))),
            ("actor", self.actor(&item.actor)),
            ("createdAt", value(item.at)),
        ]);
        record(event_type(&item.what).0, fields)
    }

    pub fn thread(&self, key: Key, index: usize, field: &Field) -> Resolved {
        let pull = self.world.pull(key);
        let thread = &pull.threads[index];
        Ok(match field.name.as_str() {
            "id" => value(node_id("PRRT", thread.id)),
            "isResolved" => value(thread.resolved),
            "isOutdated" => value(pull.is_outdated(thread)),
            "path" => value(&thread.path),
            "line" => value(thread.line.filter(|_| !pull.is_outdated(thread))),
            "comments" => connection(
                of!("PullRequestReviewComment"),
                field,
                &thread.comments,
                |comment| self.comment("PullRequestReviewComment", "PRRC", comment),
            )?,
            _ => return Err(Failure::no_field("PullRequestReviewThread", field)),
        })
    }

    pub fn queue_entry(&self, key: Key) -> Out {
        maybe(self.world.queue_position(key).map(|position| {
            let entry = &self.world.repos[key.repo].queue[position - 1];
            record(
                "MergeQueueEntry",
                [
                    ("id", value(node_id("MQE", entry.id))),
                    ("position", value(position)),
                    ("state", value("QUEUED")),
                    ("enqueuedAt", value(entry.at)),
                    ("enqueuer", self.actor(&entry.by)),
                    ("pullRequest", Node::Pull(key).into()),
                ],
            )
        }))
    }

    fn stack_entry(&self, key: Key) -> Out {
        maybe(self.world.stack_of(key).map(|(_, position)| {
            record(
                "PullRequestStackEntry",
                [
                    ("id", value(node_id("PRSE", self.world.issue(key).id))),
                    ("position", value(position)),
                    ("pullRequest", Node::Pull(key).into()),
                    ("stack", Node::Stack(key).into()),
                ],
            )
        }))
    }

    pub fn stack(&self, key: Key, field: &Field) -> Resolved {
        let (stack, _) = self.world.stack_of(key).context("the stack is gone")?;
        Ok(match field.name.as_str() {
            "id" => value(node_id("PRS", stack.id)),
            "number" => value(stack.number),
            "size" => value(stack.pulls.len()),
            "baseRefName" => value(&stack.base),
            "entries" => connection(
                of!("PullRequestStackEntry"),
                field,
                &stack.pulls,
                |&number| self.stack_entry(Key { number, ..key }),
            )?,
            _ => return Err(Failure::no_field("PullRequestStack", field)),
        })
    }
}
