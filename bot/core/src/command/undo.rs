//! `/landbot revert` and `/landbot reapply`.

use super::topic::Topic;
use crate::{
    command::{Answer, Call},
    model::{CommitRef, CommitSpec, PrRef, Sha, Status},
    policy::Mode,
    record::{Decision, RequestedBy, Stage, Tracked},
    revert,
    text::{code, list},
    world::{CommitStatus, Fetch, Trial, World},
};

/// The commit that carries the change of `commit` now, or why there is none to work on.
fn landed(world: World<'_>, commit: Option<CommitRef>) -> Fetch<Result<CommitRef, &'static str>> {
    let Some(commit) = commit else {
        return Ok(Err(
            "This pull request has not landed, so there is nothing to revert or reapply.",
        ));
    };
    Ok(if world.policy(&commit.repo).revert.mode == Mode::Observe {
        Err("This repository's policy has me only observe, so I open no reverts or reapplies here.")
    } else if world
        .mainline(&commit.repo)?
        .position(&commit.sha)
        .is_none()
    {
        Err("Its commit is not among the recent ones of the branch that I watch.")
    } else {
        Ok(world.latest_form(&commit)?.0)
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

/// The commit to undo so that the change of `commit` goes out, or why it is not to.
fn to_undo(call: &Call<'_>, commit: Option<CommitRef>) -> Fetch<Result<CommitRef, String>> {
    let world = call.world;
    let commit = match landed(world, commit)? {
        Ok(commit) => commit,
        Err(why) => return Ok(Err(why.to_owned())),
    };
    let commit = match world.status_of(&commit)? {
        CommitStatus::Reverted { by } => match still_in(world, &commit)? {
            Some(rest) => rest,
            None => return Ok(Err(format!("It was reverted already, in {by}."))),
        },
        _ => commit,
    };
    let earlier = world.state.reversal_of(&commit);
    if earlier.is_some_and(|it| it.stage == Stage::Dismissed && it.ended > Some(call.said.at)) {
        return Ok(Err(
            "Someone has just closed its revert. If you still want it reverted, please repeat the command.".to_owned(),
        ));
    }
    // It may be a reapply with the fix, or a fix in place.
    let latest = world.touching(&commit)?.last().unwrap_or(&commit.sha);
    if is_newer_than_command(call, &commit.repo.commit(latest))? {
        return Ok(Err(format!(
            "{latest} changed these files after you asked. If you still want it reverted, please repeat the command."
        )));
    }
    Ok(Ok(commit))
}

pub(super) fn revert(
    call: &Call<'_>,
    topic: &Topic<'_>,
    reason: String,
    decision: &mut Decision,
) -> Fetch<Answer> {
    match to_undo(call, topic.landed())? {
        Ok(commit) => request_revert(call, &commit, Vec::new(), reason, decision),
        Err(why) => Ok(Answer::refused(why)),
    }
}

/// `/landbot revert` with commit ids. They get one revert, because a commit often cannot be undone without
/// a later one. Each takes the rest of its pull request along.
pub(super) fn revert_commits(
    call: &Call<'_>,
    named: &[CommitSpec],
    reason: String,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let (world, repo) = (call.world, call.said.on.repo());
    let (mainline, mut commits) = (world.mainline(repo)?, Vec::new());
    for spec in named {
        let refuse = |why: &str| {
            Ok(Answer::refused(format!(
                "I have done nothing. {}{why}",
                code(&spec.to_string())
            )))
        };
        if !spec.may_be_of(repo) {
            return refuse(&format!(
                " is not a commit of {repo}. Please ask in its own repository."
            ));
        }
        let mut found = mainline.commits().iter().filter(|it| spec.matches(&it.sha));
        let sha = match (found.next(), found.next()) {
            (Some(commit), None) => &commit.sha,
            (Some(_), Some(_)) => {
                return refuse(" matches several commits. Please give more digits.");
            }
            (None, _) => {
                let branch = code(&world.policy(repo).branch);
                return refuse(&match mainline.commits().iter().any(|it| it.is_merge) {
                    true => format!(
                        " is not a recent commit of {branch}, unless a merge commit brought it in. In that case, give the id of the merge commit."
                    ),
                    false => format!(" is not a recent commit of {branch}."),
                });
            }
        };
        match to_undo(call, Some(repo.commit(sha)))? {
            Ok(commit) => commits.push(commit),
            Err(why) => return refuse(&format!(": {why}")),
        }
    }
    commits.sort_by_key(|it| mainline.position(&it.sha));
    // A revert that is open stays as it is, so the new one belongs to a commit that has none.
    let has_revert = |commit: &CommitRef| {
        (world.state.reversal_of(commit))
            .is_some_and(|it| it.ended.is_none() && it.revert().is_some())
    };
    let Some(first) = commits
        .iter()
        .find(|it| !has_revert(it))
        .or(commits.first())
    else {
        return Ok(Answer::refused("Please say which commit you mean."));
    };
    let (own, mut along) = (world.commits_of_change(first)?, Vec::new());
    for commit in &commits {
        for sha in world.commits_of_change(commit)? {
            let is_in = world.status_of(&repo.commit(&sha))? == CommitStatus::Standing;
            if is_in && !own.contains(&sha) && !along.contains(&sha) {
                along.push(sha);
            }
        }
    }
    if has_revert(first) && !along.is_empty() {
        return Ok(Answer::refused(
            "Each of these has a revert open already. Land those, or close one and repeat the command.",
        ));
    }
    request_revert(call, first, along, reason, decision)
}

/// `along` are the commits of other changes that go out in the same revert.
fn request_revert(
    call: &Call<'_>,
    commit: &CommitRef,
    along: Vec<Sha>,
    reason: String,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let world = call.world;
    let mut reversal = revert::under_way(world, commit)?;
    if reversal.revert().is_none() {
        reversal.along = along;
    }
    if reversal.siblings.is_empty()
        && reversal.along.is_empty()
        && revert::trial(world, &commit.repo, std::slice::from_ref(&commit.sha))?
            == Some(&Trial::Empty)
    {
        return Ok(Answer::refused(
            "There is nothing to revert: undoing it would change no file.",
        ));
    }
    let by = call.by.clone();
    reversal.request_revert(RequestedBy { by, reason }, call.said.at);
    let mut what = vec![match (reversal.siblings.len(), world.pull_of(commit)?) {
        (others @ 1.., Some(pull)) if call.said.on.pr() != Some(&pull.pr) => {
            format!("all {} commits of {}", others + 1, pull.pr)
        }
        (others @ 1.., _) => format!("all {} commits of this pull request", others + 1),
        (0, _) => commit.sha.to_string(),
    }];
    what.extend(reversal.along.iter().map(Sha::to_string));
    let answer = match reversal.revert() {
        Some(open) => format!(
            "{} is open already to revert {}. {}",
            open.pr,
            list(what),
            match revert::awaits_land(world, &reversal)? {
                true => "To merge it, comment `/landbot land` there.",
                false => "I plan to merge it with no further command, once nothing holds it up.",
            }
        ),
        None => format!(
            "I will open a revert of {}, or explain why I cannot.",
            list(what)
        ),
    };
    decision.records.push(reversal.into());
    Ok(Answer::done(answer))
}

pub(super) fn reapply(
    call: &Call<'_>,
    topic: &Topic<'_>,
    unchanged: bool,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let Call { world, by, .. } = *call;
    // The word may be given on the original or on its reapply.
    let on_reapply = (topic.pull().into_iter())
        .flat_map(|pull| world.state.reapplied_by(&pull.pr))
        .find(|it| it.ended.is_none())
        .map(|it| Ok(it.commit.clone()));
    let commit = match on_reapply.map_or_else(|| landed(world, topic.landed()), Ok)? {
        Ok(commit) => commit,
        Err(why) => return Ok(Answer::refused(why)),
    };
    let CommitStatus::Reverted { by: revert } = world.status_of(&commit)? else {
        return Ok(Answer::refused(
            "This change is not reverted, so there is nothing to reapply.",
        ));
    };
    if is_newer_than_command(call, &commit.repo.commit(&revert))? {
        return Ok(Answer::refused(format!(
            "It was reverted in {revert} after you asked. If you still want it reapplied, please repeat the command."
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
        Some(reapply) => format!("{} is open already to reapply it.", reapply.pr),
        None => "I will open a reapply. If it conflicts, I will explain how to make one by hand."
            .to_owned(),
    };
    decision.records.push(reversal.into());
    Ok(Answer::done(reply))
}

/// `/landbot reapply is PR` and `/landbot reapply not PR`, on the change that was reverted.
pub(super) fn state_reapply(
    call: &Call<'_>,
    topic: &Topic<'_>,
    reapply: &PrRef,
    is_it: bool,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let world = call.world;
    let refuse = |why: String| Ok(Answer::refused(why));
    let Some(commit) = topic.landed() else {
        return refuse(
            "Please give that command on the pull request that was reverted.".to_owned(),
        );
    };
    let (CommitStatus::Reverted { by }
    | CommitStatus::Reapplied {
        reverted_by: by, ..
    }) = world.status_of(&commit)?
    else {
        return refuse("This change has not been reverted.".to_owned());
    };
    let other = match reapply.repo == commit.repo && topic.target().pr() != Some(reapply) {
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
                "{reapply} is not another pull request of {}, so it cannot be the reapply.",
                commit.repo
            ));
        }
        Some(Status::Closed) if is_it => {
            return refuse(format!("{reapply} is closed, so it cannot be the reapply."));
        }
        Some(Status::Merged(merge))
            if is_it && (merge.commit == by || !mainline.contains(&merge.commit, &by)) =>
        {
            return refuse(format!(
                "{reapply} did not land after the revert, {by}, so it cannot be the reapply."
            ));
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
            "Noted: {reapply} is the reapply. Pull requests that depend on this change can land after it."
        ),
        false => format!(
            "Noted: {reapply} is not the reapply. It will not unblock pull requests that depend on this change."
        ),
    }))
}
