//! `/landbot revert` and `/landbot reapply`.

use crate::{
    command::{Answer, Call},
    model::{CommitRef, Pull},
    policy::Mode,
    record::{Decision, RequestedBy, Reversal, Stage},
    world::{CommitStatus, Fetch, World},
};

/// The commit that carries a landed pull request's change now, or why there is none to work on.
fn landed(world: World<'_>, pull: &Pull) -> Fetch<Result<CommitRef, &'static str>> {
    let repo = &pull.pr.repo;
    let Some(merge) = pull.merge() else {
        return Ok(Err("This pull request has not landed."));
    };
    Ok(if world.policy(repo).revert.mode == Mode::Observe {
        Err("On this repository I only observe, and open no reverts or reapplies.")
    } else if world.mainline(repo)?.position(&merge.commit).is_none() {
        Err("Its commit is not among the recent ones of the branch that I watch.")
    } else {
        Ok(world.latest_form(&repo.commit(&merge.commit))?.0)
    })
}

/// After an outage or a restore a command is applied late, and whoever gave it did not see what has landed since.
fn is_newer_than_command(call: &Call<'_>, commit: &CommitRef) -> Fetch<bool> {
    let pull = call.world.pull_of(commit)?;
    let landed = call.world.merged_or_landed_at(commit, pull)?;
    Ok(landed.is_some_and(|at| at > call.said.at))
}

pub(super) fn revert(call: &Call<'_>, reason: String, decision: &mut Decision) -> Fetch<Answer> {
    let Call {
        world, pull, by, ..
    } = *call;
    let commit = match landed(world, pull)? {
        Ok(commit) => commit,
        Err(why) => return Ok(Answer::refused(why)),
    };
    if let CommitStatus::Reverted { by } = world.status_of(&commit)? {
        return Ok(Answer::refused(format!(
            "It was reverted already, in {by}."
        )));
    }
    let earlier = world.state.reversals.get(&commit);
    if earlier.is_some_and(|it| it.stage == Stage::Dismissed && it.ended > Some(call.said.at)) {
        return Ok(Answer::refused(
            "Someone has just closed its revert. If the change is still to go out, please say it again.",
        ));
    }
    // It may be a reapply with the fix, or a fix in place.
    let latest = world.touching(&commit)?.last().unwrap_or(&commit.sha);
    if is_newer_than_command(call, &commit.repo.commit(latest))? {
        return Ok(Answer::refused(format!(
            "{latest} changed these files after you asked. If the change is still to go out, please say it again."
        )));
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_revert(RequestedBy {
        by: by.clone(),
        reason,
    });
    decision.records.push(reversal.into());
    Ok(Answer::done(format!(
        "I will open a revert of {}, unless one is open already.",
        commit.sha
    )))
}

pub(super) fn reapply(call: &Call<'_>, unchanged: bool, decision: &mut Decision) -> Fetch<Answer> {
    let Call {
        world, pull, by, ..
    } = *call;
    // The word may be given on the original or on its reapply.
    let on_reapply = world
        .state
        .reapplied_by(&pull.pr)
        .find(|it| it.ended.is_none())
        .map(|it| Ok(it.commit.clone()));
    let commit = match on_reapply.map_or_else(|| landed(world, pull), Ok)? {
        Ok(commit) => commit,
        Err(why) => return Ok(Answer::refused(why)),
    };
    let CommitStatus::Reverted { by: revert } = world.status_of(&commit)? else {
        return Ok(Answer::refused("This change is not reverted."));
    };
    if is_newer_than_command(call, &commit.repo.commit(&revert))? {
        return Ok(Answer::refused(format!(
            "It was reverted in {revert} after you asked. If it is still to come back, please say it again."
        )));
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_reapply(RequestedBy {
        by: by.clone(),
        reason: String::new(),
    });
    reversal.may_return_unchanged |= unchanged;
    let reply = match &reversal.reapply {
        Some(reapply) if unchanged => format!(
            "{} may land with no fix, once it is ready and approved.",
            reapply.pr
        ),
        Some(reapply) => format!("{} reapplies it.", reapply.pr),
        None => "I will open a reapply, or say here how to make one if it conflicts.".to_owned(),
    };
    decision.records.push(reversal.into());
    Ok(Answer::done(reply))
}
