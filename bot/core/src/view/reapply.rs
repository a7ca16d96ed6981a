//! What landbot says in comments about a change that is reverted, and about its reapply.

use super::{
    description,
    reversal::{SECTION, original, people, place, status},
};
use crate::{
    model::{PrRef, Pull, Sha},
    record::{PrKind, Tracked},
    revert::step::{CloseReason, Dependents, Missing, ReversalStep},
    text::{block, code, mention, paragraphs},
    world::Fetch,
};

pub(super) fn reverted(
    step: &mut ReversalStep<'_>,
    revert: &Sha,
    missing: &[Missing],
    guesses: &[PrRef],
    dependents: &Dependents,
) -> Fetch<()> {
    let (world, reversal) = (step.world, &step.reversal);
    let is_own = reversal.reapply().is_some_and(Tracked::is_own);
    let reapply = reversal
        .reapply()
        .map_or(Ok(None), |it| world.pull(&it.pr))?;
    let next = match reapply {
        Some(pull) if is_own => format!(
            "{} is a reapply for you to push the fix to, on the branch {}.",
            pull.pr,
            code(&pull.head_branch)
        ),
        Some(pull) => format!(
            "{0} reapplies it. If that is wrong, a committer can comment `/landbot reapply not #{1}`.",
            pull.pr, pull.pr.number
        ),
        None => from_a_fork(step, revert),
    };
    let text = paragraphs([
        format!("**Reverted** in {revert}. {next}"),
        guessed(guesses),
        description::dependents(dependents),
    ]);
    step.decision.status(place(reversal), SECTION, text);
    if is_own || reapply.is_none() {
        let pointer = if is_own {
            &next
        } else {
            "The status comment says how it comes back."
        };
        let text = format!(
            "{}This change was reverted in {revert}. {pointer}",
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
    let next = if world.state.queued(&pull.pr).is_some() || (is_own && missing.is_empty()) {
        String::new()
    } else if is_own {
        let needs = missing.iter().map(|what| match what {
            Missing::Fix => "\n- a push with the fix (to land it unchanged, a committer comments `/landbot land`)",
            Missing::ReadyForReview => "\n- to be marked ready for review",
            Missing::Approval => "\n- an approval by someone else, given after the last push, edit or cancel",
        });
        format!(
            " Say in the description how it was fixed. I will queue it with no further command. It still needs:\n{}",
            String::from_iter(needs)
        )
    } else {
        " A committer's `/landbot land` queues it in the original's place.".to_owned()
    };
    let section = format!("reapply:{}", reversal.commit.sha.short());
    step.decision.status(
        &pull.pr,
        &section,
        format!("**Reapplies** {}.{next}", original(reversal)),
    );
    Ok(())
}

/// Tells each issue that the change closed. Whether to reopen it is left to people.
pub(super) fn fix_is_out(step: &mut ReversalStep<'_>, revert: &Sha) {
    let (reversal, repo) = (&step.reversal, &step.reversal.commit.repo);
    let change = (reversal.pr.as_ref()).map_or(reversal.commit.to_string(), PrRef::to_string);
    let text = format!(
        "{change}, which closed this issue, was reverted in {}. I will say there when it is back. \
         Until then, you may want to reopen this.",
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
            "I guess that {} may be the reapply, but a likeness is no proof, so what depends on this change still waits. \
             A committer can settle it here with `/landbot reapply is #{1}` or `/landbot reapply not #{1}`.",
            guesses.iter().map(PrRef::to_string).collect::<Vec<_>>().join(" or "),
            first.number,
        )
    })
}

fn from_a_fork(step: &ReversalStep<'_>, revert: &Sha) -> String {
    let branch = step.reversal.name(PrKind::Reapply);
    let commands = [
        format!("git fetch upstream {}", step.policy.branch),
        format!("git switch -c {branch} FETCH_HEAD"),
        // The revert may have landed as a merge commit. On any other, the option changes nothing.
        format!("git revert --no-edit -m 1 {revert}"),
        "# make the fix and commit it, then:".to_owned(),
        format!("git push origin {branch}"),
    ];
    format!(
        "To reapply it, run this in a clone of your fork in which `upstream` is {}. Then open a pull request with the title \
         `Reapply \"…\"` that names this one, and says what was wrong and how it is fixed. \
         A committer's `/landbot land` there puts it in this one's place.\n\n{}",
        step.reversal.commit.repo,
        block(&commands),
    )
}

/// It is always on the original, so that there is one reminder however the reapply changes hands.
pub(super) fn reminder(step: &mut ReversalStep<'_>) {
    let reversal = &step.reversal;
    let what = (reversal.reapply()).map_or("This change is still reverted".to_owned(), |it| {
        format!("The reapply, {}, is idle", it.pr)
    });
    let text = format!(
        "{}{what}. After {} without progress I stop following it, and close my draft if there is one.",
        mention([reversal.author.as_ref()]),
        step.policy.reapply.give_up_after
    );
    step.decision.notify(
        place(reversal),
        format!("reminder:{}", reversal.name(PrKind::Reapply)),
        text,
    );
}

pub(super) fn given_up(step: &mut ReversalStep<'_>) {
    let why = CloseReason::Idle(step.policy.reapply.give_up_after);
    status(
        step,
        format!(
            "**Reverted.** I have stopped following it, because {why}. `/landbot reapply` starts again."
        ),
    );
}

pub(super) fn reapplied(step: &mut ReversalStep<'_>, with: &Sha) {
    let by = step
        .reversal
        .reapply()
        .map(|it| format!(" by {}", it.pr))
        .unwrap_or_default();
    status(step, format!("**Reapplied**{by} in {with}."));
}
