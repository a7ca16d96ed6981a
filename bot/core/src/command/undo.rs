//! `/landbot revert` and `/landbot reapply`.

use crate::{
    command::{Answer, Call},
    model::{CommitRef, PrRef, Pull, Status},
    policy::Mode,
    record::{Decision, RequestedBy, Stage, Tracked},
    revert,
    world::{CommitStatus, Fetch, Trial, World},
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

/// The newest commit of the same pull request that has not been reverted with `commit`.
fn still_in(world: World<'_>, commit: &CommitRef) -> Fetch<Option<CommitRef>> {
    for sha in world.commits_of_change(commit)? {
        let other = commit.repo.commit(&sha);
        if world.status_of(&other)? == CommitStatus::Standing {
            return Ok(Some(other));
        }
    }
    Ok(None)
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
    let commit = match world.status_of(&commit)? {
        CommitStatus::Reverted { by } => match still_in(world, &commit)? {
            Some(rest) => rest,
            None => {
                return Ok(Answer::refused(format!(
                    "It was reverted already, in {by}."
                )));
            }
        },
        _ => commit,
    };
    let earlier = world.state.reversal_of(&commit);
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
    let mut reversal = revert::under_way(world, &commit)?;
    if reversal.siblings.is_empty()
        && revert::trial(world, &commit.repo, std::slice::from_ref(&commit.sha))?
            == Some(&Trial::Empty)
    {
        return Ok(Answer::refused(
            "There is nothing to revert: undoing it would change no file.",
        ));
    }
    reversal.request_revert(
        RequestedBy {
            by: by.clone(),
            reason,
        },
        call.said.at,
    );
    let what = match reversal.siblings.len() {
        0 => commit.sha.to_string(),
        others => format!("all {} commits of this pull request", others + 1),
    };
    decision.records.push(reversal.into());
    Ok(Answer::done(format!(
        "I will open a revert of {what}, unless one is open already."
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
    let mut reversal = revert::under_way(world, &commit)?;
    reversal.request_reapply(
        RequestedBy {
            by: by.clone(),
            reason: String::new(),
        },
        call.said.at,
    );
    reversal.may_return_unchanged |= unchanged;
    let reply = match reversal.reapply() {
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

/// `/landbot reapply is PR` and `/landbot reapply not PR`, on the change that was reverted.
pub(super) fn state_reapply(
    call: &Call<'_>,
    reapply: &PrRef,
    is_it: bool,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let Call { world, pull, .. } = *call;
    let refuse = |why: String| Ok(Answer::refused(why));
    let Some(commit) = pull.merge().map(|merge| pull.pr.repo.commit(&merge.commit)) else {
        return refuse("Please say that on the pull request that was reverted.".to_owned());
    };
    let (CommitStatus::Reverted { by }
    | CommitStatus::Reapplied {
        reverted_by: by, ..
    }) = world.status_of(&commit)?
    else {
        return refuse("This change has not been reverted.".to_owned());
    };
    let other = match reapply.repo == commit.repo && *reapply != pull.pr {
        true => world.pull(reapply)?,
        false => None,
    };
    let mainline = world.mainline(&commit.repo)?;
    // To deny what was never believed must not start a finished reversal again.
    let came_back_as = match world.status_of(&commit)? {
        CommitStatus::Reapplied { with, .. } => Some(
            world
                .facts
                .pull_of
                .get(&commit.repo.commit(&with))?
                .as_ref(),
        ),
        _ => None,
    };
    let is_moot = !is_it && came_back_as.is_some_and(|pr| pr != Some(reapply));
    let mut reversal = match world.state.reversal_of(&commit).filter(|_| is_moot) {
        Some(finished) => finished.clone(),
        None => revert::under_way(world, &commit)?,
    };
    match other.map(|it| &it.status) {
        None => {
            return refuse(format!(
                "{reapply} is no other pull request of {}.",
                commit.repo
            ));
        }
        Some(Status::Closed) if is_it => return refuse(format!("{reapply} is closed.")),
        Some(Status::Merged(merge))
            if is_it && (merge.commit == by || !mainline.contains(&merge.commit, &by)) =>
        {
            return refuse(format!("{reapply} did not land after the revert, {by}."));
        }
        _ if !is_it
            && reversal
                .reapply()
                .is_some_and(|it| it.pr == *reapply && it.is_own()) =>
        {
            return refuse(format!(
                "{reapply} is my own reapply. Close it if it is not wanted."
            ));
        }
        _ => {}
    }
    let stated = &mut reversal.stated_reapplies;
    stated.retain(|_, other| !(is_it && *other));
    stated.insert(reapply.clone(), is_it);
    if is_it || reversal.reapply().is_some_and(|it| it.pr == *reapply) {
        let own = reversal
            .attempts
            .reapplies
            .present()
            .pull
            .as_ref()
            .map(|it| &it.pr);
        let theirs = other.filter(|it| is_it && own != Some(&it.pr));
        reversal
            .attempts
            .reapplies
            .adopt(theirs.map(Tracked::of_person));
    }
    decision.records.push(reversal.into());
    Ok(Answer::done(match is_it {
        true => format!(
            "Noted: {reapply} is the reapply. What depends on this change may land once that has."
        ),
        false => format!(
            "Noted: {reapply} is not the reapply, and nothing that depends on this change lands on its account."
        ),
    }))
}
