//! What takes a pull request out of the queue.

use crate::{
    model::{MergeQueue, Pull, Status},
    record::{Authority, Outcome, Pin, Step, Wait, WaitKind},
    revert::refusal_to_close,
    world::{Fetch, World},
};

const WORKFLOWS: &str = ".github/workflows/";

/// Why a pull request leaves the queue.
pub(crate) struct Stop {
    pub why: String,
    pub way_on: WayOn,
}

/// How a pull request gets back into the queue.
pub(crate) enum WayOn {
    /// Asking again may land it as it is.
    AskAgain,
    /// Asking again is refused until the cause has gone.
    FixFirst,
    /// The reason itself says what to do.
    InReason,
}

/// A wait that only a change to the pull request, or a new command, can end.
pub(crate) fn dead_end<'a>(step: &'a Step, pull: &Pull) -> Option<&'a Wait> {
    // What it conflicts with, or is based on, may yet land or come back.
    let is_first = !step
        .waits
        .iter()
        .any(|wait| matches!(wait.kind, WaitKind::Dependency | WaitKind::Hold));
    step.waits.iter().find(|wait| match wait.kind {
        WaitKind::Problem | WaitKind::SoakTimeout => true,
        WaitKind::Conflict => is_first,
        WaitKind::Base => is_first && !pull.in_native_stack,
        _ => false,
    })
}

pub(super) fn reason_to_stop(
    world: World<'_>,
    pin: &Pin,
    pull: &Pull,
    step: Option<&Step>,
) -> Fetch<Option<Stop>> {
    let repo = &pull.pr.repo;
    let policy = world.policy(repo);
    let stop = |why: &str| {
        Ok(Some(Stop {
            why: why.to_owned(),
            way_on: WayOn::AskAgain,
        }))
    };
    if pull.status == Status::Closed {
        return stop("it was closed");
    }
    if let Some(why) = refusal_to_close(world, &pull.pr) {
        let why = format!(
            "I meant to close it and could not (`{why}`), so `/landbot land` does not merge it. Close it, or merge it on GitHub"
        );
        return Ok(Some(Stop {
            why,
            way_on: WayOn::InReason,
        }));
    }
    if pull.head != pin.head {
        return stop(&format!(
            "it was pushed to after it was queued, and I merge only the commit that was queued, {}",
            pin.head.short()
        ));
    }
    // GitHub itself moves a stacked pull request onto the branch when what it was stacked on lands.
    let mut unstacked = !pin.below.is_empty() && pull.base == policy.branch;
    for below in &pin.below {
        unstacked &= world
            .pull(below)?
            .is_some_and(|below| below.merge().is_some());
    }
    if pull.base != pin.base && !unstacked {
        return stop(&format!(
            "its base changed from `{}` to `{}` after it was queued",
            pin.base, pull.base
        ));
    }
    if pull.title != pin.title || pull.body != pin.body {
        return stop("its title or description changed after it was queued");
    }
    if let Some(who) = pin.asker()
        && world.permission(repo, who)? == Some(false)
    {
        return stop(&format!("{who} no longer has write access to {repo}"));
    }
    let Some(step) = step else {
        return stop("it is no longer part of the plan");
    };

    if pin.was_approved
        && step.approvals.is_empty()
        && step
            .waits
            .iter()
            .any(|wait| wait.kind == WaitKind::Approval)
    {
        return stop("its approval was dismissed or no longer counts");
    }
    if let Some(problem) = dead_end(step, pull) {
        return Ok(Some(Stop {
            why: problem.text.clone(),
            way_on: match problem.kind {
                WaitKind::SoakTimeout => WayOn::InReason,
                _ => WayOn::FixFirst,
            },
        }));
    }
    // A revert that landbot queued itself is held to its diff by the rules on reverts.
    if pin.authority != Authority::Policy
        && let Some(dropped) = world.dropped_base(pull)?
    {
        return Ok(Some(Stop {
            why: format!(
                "it is built on {}, which a force-push has removed from `{}`, and merging it would bring that back. Rebase it without the removed commits, or merge it on GitHub if they are wanted",
                dropped.short(),
                policy.branch
            ),
            way_on: WayOn::InReason,
        }));
    }
    let outcomes = [
        world.state.outcomes.get(&pin.merge_key(&pull.pr)),
        world.state.blocked_merges(pin, &pull.pr).pop(),
    ];
    let has_workflows = pull.paths.iter().any(|path| path.starts_with(WORKFLOWS));
    match outcomes {
        // No wait gives the App a permission.
        [Some(Outcome::Refused(why)), _] | [_, Some(Outcome::Refused(why))] if has_workflows => {
            Ok(Some(Stop {
                why: format!(
                    "{}. It changes `{WORKFLOWS}`, which GitHub lets an App do only with the `workflows` permission. \
                     If I lack that, merge it on GitHub",
                    refused(why)
                ),
                way_on: WayOn::AskAgain,
            }))
        }
        [Some(Outcome::Refused(why)), _] => stop(&refused(why)),
        [Some(Outcome::Enqueued), _] | [_, Some(Outcome::Enqueued)]
            if pull.merge_queue != MergeQueue::Inside =>
        {
            stop("it was dropped from GitHub's merge queue")
        }
        _ => Ok(None),
    }
}

/// A refusal in GitHub's own words, whose backticks would end the quote.
pub(crate) fn refused(why: &str) -> String {
    let words = Vec::from_iter(why.split_whitespace()).join(" ");
    format!("GitHub refused the merge: `{}`", words.replace('`', "'"))
}
