//! What the rules look at when they judge one revert.

use std::borrow::Cow;

use super::{fixes, rules::assess};
use crate::{
    model::{CommitRef, Pull, RepoName, Sha},
    policy::Policy,
    record::{Incident, Pin, PrKind, Reversal, Stage},
    revert::rules::{Objection, Waiver},
    world::{CommitStatus, Fetch, Trial, World},
};

pub(crate) struct RevertContext<'a> {
    pub world: World<'a>,
    pub policy: Cow<'a, Policy>,
    pub reversal: &'a Reversal,
    /// The revert's pull request, once there is one.
    pub revert: Option<&'a Pull>,
    /// The request to land that.
    pub pin: Option<&'a Pin>,
    /// The commands that people have given for it.
    pub waivers: Vec<Waiver>,
    /// The incidents that blame the change, and whose error has not gone away.
    pub accusers: Vec<&'a Incident>,
    /// What a revert opened now would undo, newest first: the change, those asked for along with it,
    /// and the fixes of it that failed.
    pub undo: Vec<Sha>,
    /// What undoing that on the branch's tip would do. `None` if landbot is not after this revert.
    pub trial: Option<&'a Trial>,
}

impl<'a> RevertContext<'a> {
    /// For a change that still stands, and whose reversal is under way.
    pub(super) fn of(
        world: World<'a>,
        reversal: &'a Reversal,
        revert: Option<&'a Pull>,
    ) -> Fetch<Self> {
        let (repo, accusers) = (&reversal.commit.repo, world.accusers(&reversal.commit)?);
        let along = reversal.along.iter().map(|sha| repo.commit(sha));
        let own = standing(world, repo, reversal.commits().chain(along))?;
        let mut undo = fixes::failed(world, reversal, &accusers)?;
        undo.retain(|sha| !own.contains(sha));
        undo.extend_from_slice(&own);
        let mainline = world.mainline(repo)?;
        undo.sort_by_key(|sha| std::cmp::Reverse(mainline.position(sha)));
        if undo != own && trial(world, repo, &undo)? != Some(&Trial::Clean) {
            undo = own;
        }
        let pin = revert.map_or(Ok(None), |it| world.queued(&it.pr))?;
        let waivers = [
            reversal.requested.as_ref().map(|_| Waiver::Revert),
            pin.and_then(Pin::asker).map(|_| Waiver::Land),
        ];
        Ok(Self {
            world,
            policy: world.policy(repo),
            reversal,
            revert,
            pin,
            waivers: waivers.into_iter().flatten().collect(),
            accusers,
            trial: trial(world, repo, &undo)?,
            undo,
        })
    }

    pub fn repo(&self) -> &'a RepoName {
        &self.reversal.commit.repo
    }

    /// What the revert undoes, or would if it were opened now.
    pub fn undone(&self) -> Fetch<Vec<CommitRef>> {
        match self.revert {
            Some(revert) => self.world.undone_by(revert),
            None => Ok(self
                .undo
                .iter()
                .map(|sha| self.repo().commit(sha))
                .collect()),
        }
    }

    /// The commits that it undoes besides the change itself.
    pub fn follow_ups(&self) -> Fetch<Vec<CommitRef>> {
        let mut undone = self.undone()?;
        undone.retain(|commit| !self.reversal.includes(commit));
        Ok(undone)
    }
}

/// The commits of the change that nothing has reverted, newest first.
pub(super) fn standing_commits(world: World<'_>, reversal: &Reversal) -> Fetch<Vec<Sha>> {
    standing(world, &reversal.commit.repo, reversal.commits())
}

fn standing(
    world: World<'_>,
    repo: &RepoName,
    commits: impl Iterator<Item = CommitRef>,
) -> Fetch<Vec<Sha>> {
    let (mainline, mut standing) = (world.mainline(repo)?, Vec::new());
    for commit in commits.filter(|it| mainline.get(&it.sha).is_some()) {
        if world.status_of(&commit)? == CommitStatus::Standing {
            standing.push(commit.sha);
        }
    }
    standing.sort_by_key(|sha| std::cmp::Reverse(mainline.position(sha)));
    Ok(standing)
}

/// What undoing `undo` on the branch's tip would do. `None` if there is no branch.
pub(crate) fn trial<'a>(
    world: World<'a>,
    repo: &RepoName,
    undo: &[Sha],
) -> Fetch<Option<&'a Trial>> {
    let tip = world.mainline(repo)?.tip();
    tip.map(|tip| world.facts.trials.get(&(repo.commit(tip), undo.to_vec())))
        .transpose()
}

/// What the rules have against landing `pull`, if it is a revert. Unless landbot itself has queued it, the
/// answer is that for a committer's `land`.
pub(crate) fn objections_to_landing(world: World<'_>, pull: &Pull) -> Fetch<Vec<Objection>> {
    let is_current = |it: &Reversal| it.revert().is_some_and(|revert| revert.pr == pull.pr);
    let followed = world.reversals_with(PrKind::Revert, &pull.pr)?;
    let followed = followed
        .iter()
        .copied()
        .find(|it| is_current(it))
        .or(followed.first().copied().filter(|_| pull.author.is_bot()));
    if let Some(reversal) = followed.filter(|it| is_current(it) && it.ended.is_none())
        && !standing_commits(world, reversal)?.is_empty()
        && !matches!(
            reversal.stage,
            Stage::Reverted { .. } | Stage::Reapplied { .. }
        )
    {
        let mut context = RevertContext::of(world, reversal, Some(pull))?;
        context
            .waivers
            .extend(context.pin.is_none().then_some(Waiver::Land));
        return assess(&context);
    }
    // Whatever else this is a revert of, only the rules that no command waives are for it.
    let unfollowed = world.undone_by(pull)?.last().map(Reversal::new);
    let Some(reversal) = followed.or(unfollowed.as_ref()) else {
        return Ok(Vec::new());
    };
    assess(&RevertContext {
        world,
        policy: world.policy(&pull.pr.repo),
        reversal,
        revert: Some(pull),
        pin: world.queued(&pull.pr)?,
        waivers: vec![Waiver::Revert, Waiver::Land],
        accusers: Vec::new(),
        undo: Vec::new(),
        trial: None,
    })
}
