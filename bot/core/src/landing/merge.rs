//! The merge of a step that is ready: its method, and the message that it lands with.

use super::blocked;
use crate::{
    model::{MergeMethod, MergeQueue, Pull, PullCommit},
    record::{Action, Intent, MergeRequest, Pin, Step},
    text::message::{self, Message},
    world::{Fetch, Needs, World},
};

pub(super) fn intent(world: World<'_>, pin: &Pin, pull: &Pull, step: &Step) -> Fetch<Intent> {
    let blocked_key = blocked::next_key(world, pin, pull);
    let (enqueues, is_blocked) = (pull.merge_queue != MergeQueue::Off, blocked_key.is_some());
    let (method, commits) = match enqueues {
        true => (MergeMethod::default(), &[][..]),
        false => method_and_commits(world, pull)?,
    };
    let (mut title, mut body) = (pin.title.clone(), message::without_hidden(&pin.body));
    if step.is_revert {
        // The build of a revert is what shows that the branch is mended.
        (title, body) = (
            message::without_skip_ci(&title),
            message::without_skip_ci(&body),
        );
    }
    if (world.state.reverted_by(&pull.pr))
        .is_some_and(|it| it.revert().is_some_and(|it| it.is_own()))
    {
        body = message::without_quotes(&body);
    }
    let mut message = Message::of(&body);
    message.credit(commits, &pull.author);
    Ok(Intent {
        key: blocked_key.unwrap_or_else(|| pin.merge_key(&pull.pr)),
        action: Action::Merge(MergeRequest {
            pr: pull.pr.clone(),
            head: pin.head.clone(),
            method,
            title: format!("{title} (#{})", pull.pr.number),
            body: message.to_string(),
            asynchronous: pull.in_native_stack || enqueues,
            enqueues,
            bypasses: is_blocked && !enqueues,
            is_revert: step.is_revert,
            queued: pin.at,
        }),
    })
}

/// The method, and the commits whose authors it would drop from history.
fn method_and_commits<'a>(world: World<'a>, pull: &Pull) -> Fetch<(MergeMethod, &'a [PullCommit])> {
    let commits = || world.facts.pull_commits.get(&pull.pr);
    let method = match world.policy(&pull.pr.repo).merge_method {
        Some(method) => method,
        None => {
            // It is mostly a squash, so both go out in one round.
            let mut needs = Needs::default();
            needs.gather(world.merge_rules(pull));
            needs.gather(commits());
            needs.settle()?;
            let allowed = world.merge_rules(pull)?.methods.first();
            allowed.copied().unwrap_or_default()
        }
    };
    Ok(match method {
        MergeMethod::Squash => (method, commits()?),
        MergeMethod::Rebase | MergeMethod::Merge => (method, &[]),
    })
}
