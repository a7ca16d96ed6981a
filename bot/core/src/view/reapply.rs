//! What landbot says in comments about a change that is reverted, and about its reapply.

use super::{
    description::{self, Order},
    reversal::{SECTION, original, people, place, status},
    summary,
};
use crate::{
    model::{PrRef, Pull, Sha, stamp},
    record::{AttemptState, PrKind, Stage, Tracked},
    revert::step::{Dependents, Missing, ReversalStep},
    text::{block, bullets, code, fold, mention, paragraphs},
    world::Fetch,
};

const CLEARED: &str = "Builds have since shown that it was not the cause.";

/// Whether builds have disproved all the blame that the change was reverted for.
fn is_cleared(step: &ReversalStep<'_>) -> bool {
    let mut incidents = step.world.state.incidents_of(&step.reversal).peekable();
    step.reversal.requested.is_none()
        && incidents.peek().is_some()
        && incidents.all(|it| summary::culprit(it).is_none())
}

pub(super) fn reverted(
    step: &mut ReversalStep<'_>,
    revert: &Sha,
    missing: &[Missing],
    guesses: &[PrRef],
    dependents: &Dependents,
) -> Fetch<()> {
    clear_ended_draft(step);
    let (world, reversal) = (step.world, &step.reversal);
    let is_own = reversal.reapply().is_some_and(Tracked::is_own);
    let reapply = reversal
        .reapply()
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    let next = match reapply {
        Some(pull) if is_own && reversal.may_return_unchanged => format!(
            "I have opened {} to reapply it. It needs no fix, and I will merge it once it is ready for review and approved.",
            pull.pr
        ),
        Some(pull) if is_own && is_cleared(step) => format!(
            "{CLEARED} I have opened {} to reapply it. To have it land with no fix, a committer can comment \
             `/landbot reapply unchanged`. I will then merge it once it is ready for review and approved.",
            pull.pr
        ),
        Some(pull) if is_own => format!(
            "I have opened {} to reapply it. Push your fix to its branch, {}, and mark it ready for review. \
             I will merge it once it is approved.",
            pull.pr,
            code(&pull.head_branch)
        ),
        Some(pull) => format!(
            "{0} would reapply it. If that is not a reapply of this change, a committer can comment `/landbot reapply not #{1}`.",
            pull.pr, pull.pr.number
        ),
        None => by_hand(step, revert),
    };
    let text = paragraphs([
        format!("**Reverted** in {revert}. {next}"),
        guessed(guesses),
        description::dependents(dependents, Order::After),
    ]);
    step.decision.status(place(reversal), SECTION, text);
    if is_own || reapply.is_none() {
        let text = format!(
            "{}This change was reverted in {revert}. {next}",
            mention(people(world, &reversal.commit, step.pull)?)
        );
        // Each new draft gets a notice of its own.
        let name = reversal.numbered(PrKind::Revert, reversal.attempts.reapplies.present().number);
        step.decision
            .notify(place(reversal), format!("reverted:{name}"), text);
    }
    if let Some(tracked) = reversal.revert()
        && world.pull(&tracked.pr)?.and_then(Pull::merge).is_some()
    {
        step.decision.status(
            &tracked.pr,
            SECTION,
            format!("**Reverted** {}.", original(reversal)),
        );
    }

    let Some(pull) = reapply.filter(|pull| pull.is_open()) else {
        return Ok(());
    };
    // Of the changes that share a draft, the one that it was opened for says what is left to do.
    let is_shared = is_own && reversal.attempts.reapplies.adopted.is_some();
    let next = if world.state.queued(&pull.pr).is_some()
        || is_shared
        || (is_own && missing.is_empty())
    {
        String::new()
    } else if is_own {
        let needs = missing.iter().map(|what| match what {
            Missing::Fix if is_cleared(step) => "Have a committer comment `/landbot reapply unchanged`, since builds have shown that the change was not the cause.",
            Missing::Fix => "Push the fix to this branch. To land the change with no fix, a committer can comment `/landbot land`.",
            Missing::ReadyForReview => "Mark it ready for review.",
            Missing::Approval => "Get an approval from a committer who neither wrote the change nor pushed here. Leave this until last: after a push, an edit of the title or description, or `/landbot cancel`, it needs a new approval.",
        });
        let describe = match reversal.may_return_unchanged || is_cleared(step) {
            true => "",
            false => {
                " Please say in the description how it was fixed, before you ask for an approval."
            }
        };
        format!(
            "{describe} I will queue it for merging, with no further command, once this is done:\n\n{}",
            bullets(needs)
        )
    } else {
        " To merge it, a committer can comment `/landbot land`.".to_owned()
    };
    on_reapply(step, &pull.pr, &next);
    Ok(())
}

/// Sets this change's section of the status comment on a reapply. One reapply may bring back several changes.
fn on_reapply(step: &mut ReversalStep<'_>, reapply: &PrRef, next: &str) {
    let section = format!("reapply:{}", step.reversal.commit.sha.short());
    let text = format!("**Reapplies** {}.{next}", original(&step.reversal));
    step.decision.status(reapply, &section, text);
}

/// Takes the list of what is left to do off a draft of landbot's that has been closed or merged.
pub(super) fn clear_ended_draft(step: &mut ReversalStep<'_>) {
    let attempt = step.reversal.attempts.reapplies.present();
    let ended = (attempt.pull.as_ref()).filter(|_| attempt.state != AttemptState::Open);
    if let Some(pr) = ended.map(|it| it.pr.clone()) {
        on_reapply(step, &pr, "");
    }
}

/// Takes back what a draft promises, if the change itself has left the branch.
pub(super) fn dropped(step: &mut ReversalStep<'_>) {
    clear_ended_draft(step);
    let attempt = step.reversal.attempts.reapplies.present();
    let open = (attempt.pull.as_ref()).filter(|_| attempt.state == AttemptState::Open);
    if let Some(pr) = open.map(|it| it.pr.clone()) {
        let text = " That change is no longer on the branch that I watch, so I will not queue this by myself. \
                    Once it is rebased, a committer can comment `/landbot land`.";
        on_reapply(step, &pr, text);
    }
}

/// Tells each issue that the change closed. Whether to reopen it is left to people.
pub(super) fn fix_is_out(step: &mut ReversalStep<'_>, revert: &Sha) {
    let (reversal, repo) = (&step.reversal, &step.reversal.commit.repo);
    let change = (reversal.pr.as_ref()).map_or(reversal.commit.to_string(), PrRef::to_string);
    let text = format!(
        "{change}, which closed this issue, was reverted in {}. The problem may be back, \
         so you may want to reopen this issue until the change is reapplied.",
        repo.commit(revert)
    );
    for issue in reversal.closed_issues.iter().flatten() {
        let name = format!("fix-reverted:{}", reversal.commit.sha.short());
        step.decision.notify(issue, name, text.clone());
    }
}

fn guessed(guesses: &[PrRef]) -> String {
    guesses.first().map_or(String::new(), |first| {
        format!(
            "{} looks like a reapply of this change, but I am not sure, so pull requests that depend on this change keep waiting. \
             A committer can comment here `/landbot reapply is #{1}` if it is one, or `/landbot reapply not #{1}` if it is not.",
            guesses.iter().map(PrRef::to_string).collect::<Vec<_>>().join(" or "),
            first.number,
        )
    })
}

/// How to reapply a change for which no reapply is open.
fn by_hand(step: &ReversalStep<'_>, revert: &Sha) -> String {
    let (reversal, repo) = (&step.reversal, &step.reversal.commit.repo);
    let is_from_fork = (step.pull).is_some_and(|pull| pull.head_repo.as_ref() != Some(repo));
    let (remote, clone) = match is_from_fork {
        true => (
            "upstream",
            format!("your fork, in which the remote `upstream` is {repo}"),
        ),
        false => ("origin", repo.to_string()),
    };
    let branch = reversal.name(PrKind::Reapply);
    let mut commands = vec![
        format!("git fetch {remote} {}", step.policy.branch),
        format!("git switch -c {branch} FETCH_HEAD"),
        // The revert may have landed as a merge commit. On any other, the option changes nothing.
        format!("git revert --no-edit -m 1 {revert}"),
        "# if that conflicts, resolve the conflicts and run: git revert --continue".to_owned(),
        "# make the fix and commit it".to_owned(),
    ];
    commands.extend(step.pull.map(|_| format!("git push origin {branch}")));
    let then = match step.pull {
        Some(_) => "open a pull request",
        None => "push it, or open a pull request, as you normally do",
    };
    let steps = format!(
        "Run this in a clone of {clone}:\n\n{}\n\nThen {then}. Start its title with `Reapply`, mention {}, \
         and say what was wrong and how you fixed it.",
        block(&commands),
        original(reversal),
    );
    let is_unopened = reversal.attempts.reapplies.present().state == AttemptState::Planned;
    let offer = match &reversal.reapply_requested {
        Some(_) if is_unopened && step.world.state.halt_of(repo).is_some() => {
            "I will open the reapply when a maintainer ends my pause with `/landbot resume`. You can also follow the steps below."
        }
        Some(_) if is_unopened => {
            "I cannot open the reapply, because the change no longer applies cleanly. Please follow the steps below."
        }
        _ if is_cleared(step) => {
            return format!(
                "{CLEARED} To bring it back with no fix, a committer can comment `/landbot reapply unchanged`."
            );
        }
        _ => {
            "To reapply it with a fix, follow the steps below. A committer can instead comment `/landbot reapply`, and I will open a draft."
        }
    };
    paragraphs([offer.to_owned(), fold("How to reapply it by hand", &steps)])
}

/// It is always on the original, so that there is one reminder however the reapply changes hands.
pub(super) fn reminder(step: &mut ReversalStep<'_>) -> Fetch<()> {
    let (world, reversal) = (step.world, &step.reversal);
    let Stage::Reverted { idle_since, .. } = reversal.stage else {
        return Ok(());
    };
    let (what, progress, closing) = match reversal.reapply() {
        Some(it) => {
            let is_draft = it.is_own() && world.pull(&it.pr)?.is_some_and(|pull| pull.draft);
            (
                format!("its reapply, {}, is idle", it.pr),
                "that gets a push or a review",
                if is_draft { "close it and " } else { "" },
            )
        }
        None => ("I know of no reapply".to_owned(), "one is opened", ""),
    };
    let text = format!(
        "{}This change is still reverted, and {what}. Unless {progress} by {}, I will {closing}stop tracking the change.",
        mention([reversal.author.as_ref()]),
        stamp(idle_since + step.policy.reapply.give_up_after),
    );
    let name = format!("reminder:{}", reversal.name(PrKind::Reapply));
    step.decision.notify(place(reversal), name, text);
    Ok(())
}

pub(super) fn given_up(step: &mut ReversalStep<'_>) {
    clear_ended_draft(step);
    let text = format!(
        "**Reverted**, and not reapplied. Nothing has happened for {}, so I have stopped tracking it. \
         To have me open a new reapply, a committer can comment `/landbot reapply`.",
        step.policy.reapply.give_up_after
    );
    status(step, text);
}

pub(super) fn reapplied(step: &mut ReversalStep<'_>, with: &Sha) {
    clear_ended_draft(step);
    let by = step
        .reversal
        .reapply()
        .map(|it| format!(" by {}", it.pr))
        .unwrap_or_default();
    status(step, format!("**Reapplied**{by} in {with}."));
}
