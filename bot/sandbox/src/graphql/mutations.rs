//! The writes that only GraphQL offers.

use serde_json::Value;

use super::document::Field;
use super::execute::Executor;
use super::node::{Failure, Node, Out, Resolved, record, value};
use crate::world::merge::{HEAD_MOVED, Manner};
use crate::world::{Key, Permission};

fn unprocessable(message: impl Into<String>) -> Failure {
    Failure::local("UNPROCESSABLE", message)
}

impl Executor<'_> {
    pub fn mutate(&mut self, field: &Field) -> Resolved {
        let input = &field.args["input"];
        let (payload, name, out) = match field.name.as_str() {
            "markPullRequestReadyForReview" => (
                "MarkPullRequestReadyForReviewPayload",
                "pullRequest",
                self.mark_ready(input)?,
            ),
            "resolveReviewThread" => (
                "ResolveReviewThreadPayload",
                "thread",
                self.resolve_thread(input)?,
            ),
            "enqueuePullRequest" => (
                "EnqueuePullRequestPayload",
                "mergeQueueEntry",
                self.enqueue(input)?,
            ),
            _ => return Err(Failure::no_field("Mutation", field)),
        };
        Ok(record(
            payload,
            [
                (name, out),
                ("clientMutationId", value(&input["clientMutationId"])),
            ],
        ))
    }

    fn pull_in(&self, input: &Value) -> Result<Key, Failure> {
        match self.node(&input["pullRequestId"])? {
            Node::Pull(key) => Ok(key),
            _ => Err(Failure::not_found("a PullRequest with that global id")),
        }
    }

    /// The caller's login, if they have write access or are the `author` who may also do this.
    fn permitted(&self, key: Key, author: Option<&str>) -> Result<String, Failure> {
        let login = self
            .who
            .login()
            .filter(|&login| author == Some(login) || self.may(key.repo, Permission::Write));
        login.map(str::to_owned).ok_or_else(|| {
            Failure::local(
                "FORBIDDEN",
                "You do not have the correct permissions for this",
            )
        })
    }

    fn mark_ready(&mut self, input: &Value) -> Result<Out, Failure> {
        let key = self.pull_in(input)?;
        let actor = self.permitted(key, Some(&self.world.issue(key).author))?;
        if !self.world.issue(key).is_open() {
            return Err(unprocessable("Pull request is closed"));
        }
        self.world.mark_ready(key, &actor);
        Ok(Node::Pull(key).into())
    }

    fn resolve_thread(&mut self, input: &Value) -> Result<Out, Failure> {
        let Node::Thread(key, index) = self.node(&input["threadId"])? else {
            return Err(Failure::not_found(
                "a PullRequestReviewThread with that global id",
            ));
        };
        self.permitted(key, Some(&self.world.issue(key).author))?;
        self.world.pull_mut(key).threads[index].resolved = true;
        Ok(Node::Thread(key, index).into())
    }

    fn enqueue(&mut self, input: &Value) -> Result<Out, Failure> {
        let key = self.pull_in(input)?;
        let actor = self.permitted(key, None)?;
        if input["expectedHeadOid"]
            .as_str()
            .is_some_and(|sha| sha != self.world.pull(key).head_sha)
        {
            return Err(unprocessable(HEAD_MOVED));
        }
        if self.world.queue_position(key).is_some() {
            return Err(unprocessable("Pull request is already in the queue"));
        }
        self.world
            .land(key, &actor, &Manner::default(), true)?
            .map_err(unprocessable)?;
        Ok(self.queue_entry(key))
    }
}
