//! `/landbot revert` and `/landbot reapply`.

use super::{Answer, Call};
use crate::{
    Asked, CommitRef, World,
    decision::Decision,
    fate::Fate,
    policy::Mode,
    pull::Pull,
    reversal::{Reversal, Word},
};

/// The commit that carries a landed pull request's change now, or why there is none to work on.
fn landed(world: World<'_>, pull: &Pull) -> Asked<Result<CommitRef, &'static str>> {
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

pub(super) fn revert(call: &Call<'_>, reason: String, decision: &mut Decision) -> Asked<Answer> {
    let Call {
        world, pull, by, ..
    } = *call;
    let commit = match landed(world, pull)? {
        Ok(commit) => commit,
        Err(why) => return Ok(Answer::refused(why)),
    };
    if let Fate::Reverted { by } = world.fate(&commit)? {
        return Ok(Answer::refused(format!(
            "It was reverted already, in {by}."
        )));
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_revert(Word {
        by: by.clone(),
        reason,
    });
    decision.records.push(reversal.into());
    Ok(Answer::done(format!(
        "I will open a revert of {}, unless one is open already.",
        commit.sha
    )))
}

pub(super) fn reapply(call: &Call<'_>, unchanged: bool, decision: &mut Decision) -> Asked<Answer> {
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
    if !matches!(world.fate(&commit)?, Fate::Reverted { .. }) {
        return Ok(Answer::refused("This change is not reverted."));
    }
    let mut reversal = Reversal::under_way(world, &commit);
    reversal.ask_reapply(Word {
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
