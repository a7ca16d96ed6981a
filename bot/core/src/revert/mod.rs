//! A reversal follows one landed commit out and back in: accused, reverted, reapplied.

mod context;
mod exemptions;
mod fixes;
mod follow_ups;
mod guards;
mod late;
mod lifecycle;
mod reapply;
mod waits;
mod words;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use self::context::refusal_to_close;
pub use self::late::{Late, late};

use crate::{
    model::{CommitRef, Login, PrRef, Pull, RepoName, Time},
    record::{Decision, Incident, Outcome, Record, RequestedBy, Reversal, Stage, Streak, Tracked},
    revert::context::{PrKind, RevertContext},
    world::{ChangeKind, CommitStatus, Fetch, Needs, State, World},
};

impl Reversal {
    pub(crate) fn new(commit: &CommitRef) -> Self {
        Self {
            commit: commit.clone(),
            pr: None,
            author: None,
            stage: Stage::Proposed,
            attempt: 1,
            requested: None,
            reapply_requested: None,
            may_return_unchanged: false,
            fix_wait: None,
            considered: BTreeSet::new(),
            told: false,
            opened: BTreeMap::new(),
            revert: None,
            reverts: BTreeSet::new(),
            reapply: None,
            ended: None,
        }
    }

    /// As much of a reversal as a plan needs, for a caller that has it only from the service's API.
    pub fn outline(commit: &CommitRef, pr: Option<PrRef>, reapply: Option<&PrRef>) -> Self {
        let reapply = reapply.map(|pr| Tracked {
            pr: pr.clone(),
            pushed: None,
            head: commit.sha.clone(),
        });
        Self {
            pr,
            reapply,
            ..Self::new(commit)
        }
    }

    /// The reversal of `commit`, made anew or started afresh if it is not under way.
    pub(crate) fn under_way(world: World<'_>, commit: &CommitRef) -> Self {
        match world.state.reversals.get(commit) {
            Some(it) if it.ended.is_none() => it.clone(),
            Some(it) => Self {
                attempt: it.attempt + 1,
                fix_wait: it.fix_wait,
                opened: it.opened.clone(),
                reverts: it.reverts.clone(),
                pr: it.pr.clone(),
                ..Self::new(commit)
            },
            None => Self::new(commit),
        }
    }

    /// A revert that was withdrawn, or asked for in vain, comes back only with a new red build.
    /// One that a person closed never does.
    pub(crate) fn accuse(
        world: World<'_>,
        culprit: &CommitRef,
        incident: &Incident,
    ) -> Option<Record> {
        let is_news = world.state.reversals.get(culprit).is_none_or(|it| {
            let is_new = |streak: &Streak| !it.considered.contains(&streak.last.build);
            it.ended.is_some()
                && matches!(it.stage, Stage::Withdrawn { .. } | Stage::Declined { .. })
                && incident.streaks.iter().any(is_new)
        });
        is_news.then(|| Self::under_way(world, culprit).into())
    }

    /// A person's `/landbot revert`. What GitHub refused before is tried again under a new name.
    pub(crate) fn ask_revert(&mut self, word: RequestedBy) {
        if self.revert.is_none() && matches!(self.stage, Stage::Declined { .. }) {
            self.attempt += 1;
        }
        self.stage = Stage::Proposed;
        self.requested = Some(word);
    }

    /// A person's `/landbot reapply`. It brings a new draft even if the last one was closed.
    pub(crate) fn ask_reapply(&mut self, word: RequestedBy) {
        if self.reapply.is_none() && matches!(self.stage, Stage::Reverted { .. }) {
            self.attempt += 1;
        }
        self.reapply_requested = Some(word);
    }

    /// Names the branch, the intent and the notices of this attempt.
    fn name(&self, own: PrKind) -> String {
        let verb = match own {
            PrKind::Revert => "revert",
            PrKind::Reapply => "reapply",
        };
        match self.attempt {
            ..=1 => format!("{verb}-{}", self.commit.sha.short()),
            attempt => format!("{verb}-{}-{attempt}", self.commit.sha.short()),
        }
    }

    fn key(&self, own: PrKind) -> String {
        format!("open:{}:{}", self.commit.repo, self.name(own))
    }

    /// Whether this attempt has opened a revert unasked that `opened` does not show yet.
    fn has_just_opened(&self, world: World<'_>) -> bool {
        let outcome = world.state.outcomes.get(&self.key(PrKind::Revert));
        self.requested.is_none()
            && self.ended.is_none()
            // While the answer is lost, its own pull request passes for a person's.
            && !self.revert.as_ref().is_some_and(Tracked::is_own)
            && !self.opened.contains_key(&self.attempt)
            && matches!(outcome, Some(Outcome::Opened { .. }))
    }

    pub(crate) fn opened_since(&self, world: World<'_>, since: Time) -> usize {
        self.opened.values().filter(|at| **at > since).count()
            + usize::from(self.has_just_opened(world))
    }

    /// The change and its reverts, past and present. A hold on any of them holds the revert.
    pub fn threads(&self) -> impl Iterator<Item = &PrRef> {
        let revert = self.revert.as_ref().map(|it| &it.pr);
        let earlier = self.reverts.iter().filter(move |pr| Some(*pr) != revert);
        self.pr.iter().chain(revert).chain(earlier)
    }

    /// The change, and its present revert and reapply.
    pub fn pulls(&self) -> impl Iterator<Item = &PrRef> {
        let tracked = self.revert.iter().chain(&self.reapply);
        self.pr.iter().chain(tracked.map(|it| &it.pr))
    }

    /// Whether `pr` is its reapply, or is landbot's own that another has taken the place of.
    pub fn is_reapplied_by(&self, state: &State, pr: &PrRef) -> bool {
        let own = state.outcomes.get(&self.key(PrKind::Reapply));
        self.reapply.as_ref().is_some_and(|it| it.pr == *pr)
            || matches!(own, Some(Outcome::Opened { pr: own, .. }) if own == pr)
    }

    pub fn is_given_up(&self) -> bool {
        self.stage == Stage::GivenUp
    }
}

/// Starts to follow each change that a new commit reverts, whoever made that commit.
pub fn notice_reverts(world: World<'_>, repo: &RepoName) -> Fetch<Vec<Record>> {
    let mut records = Vec::new();
    let mut needs = Needs::default();
    let mainline = world.mainline(repo)?;
    let mut scanned = world.state.scanned.get(repo);
    // What has landed since a force-push is news. What the force-push itself brought is not.
    if let Some(dropped) = scanned.filter(|it| mainline.position(it).is_none()) {
        let tips = world.branch_pushes(repo)?.iter().map(|push| &push.after);
        scanned = tips
            .skip_while(|tip| *tip != dropped)
            .find(|tip| mainline.position(tip).is_some());
    }
    for commit in scanned.map_or(&[][..], |scanned| mainline.after(scanned)) {
        let Some(ChangeKind::Revert(undone)) =
            needs.gather(world.kind_of_commit(&repo.commit(&commit.sha)))
        else {
            continue;
        };
        records.extend(
            undone
                .iter()
                .map(|sha| Reversal::under_way(world, &repo.commit(sha)).into()),
        );
    }
    records.extend(mainline.tip().map(|tip| Record::Scanned(repo.commit(tip))));
    needs.settle().map(|()| records)
}

/// Ends the reversal of a commit that has left the branch. landbot's revert of it is closed first:
/// merging that would bring the dropped history's other changes back.
fn withdraw_stray(world: World<'_>, mut it: Reversal) -> Fetch<Decision> {
    const WHY: &str = "the commit is no longer on the watched branch";
    let mut decision = Decision::default();
    let own = match world.state.outcomes.get(&it.key(PrKind::Revert)) {
        Some(Outcome::Opened { pr, head }) if world.watches(&pr.repo) => {
            world.pull(pr)?.filter(|pull| pull.head == *head)
        }
        _ => None,
    };
    if own.is_none_or(|pull| context::close(world, pull, WHY, &mut decision)) {
        it.stage = Stage::Withdrawn {
            why: WHY.to_owned(),
        };
        it.ended = Some(world.now);
    }
    decision.records.push(it.into());
    Ok(decision)
}

pub(crate) fn decide(world: World<'_>, reversal: &Reversal) -> Fetch<Decision> {
    let commit = &reversal.commit;
    let mainline = world.mainline(&commit.repo)?;
    let mut it = reversal.clone();
    if it.has_just_opened(world) {
        it.opened.insert(it.attempt, world.now);
    }
    let (Some(policy), Some(landed), Some(tip)) = (
        world.policies.get(&commit.repo),
        mainline.get(&commit.sha),
        mainline.tip(),
    ) else {
        return withdraw_stray(world, it);
    };
    let pull = match &it.pr {
        Some(pr) => world.pull(pr)?,
        None => world.pull_of(commit)?,
    };
    it.pr = pull.map(|pull| pull.pr.clone());
    it.author = pull.map(|pull| author_of(world, pull).clone());
    let mut case = RevertContext {
        world,
        policy,
        landed,
        tip: commit.repo.commit(tip),
        pull,
        it,
        decision: Decision::default(),
    };
    match world.status_of(commit)? {
        CommitStatus::Standing => lifecycle::advance(&mut case)?,
        // To undo a revert is to reapply, and nobody wants the revert back.
        CommitStatus::Reverted { by } if case.is_exact_revert()? => {
            case.it.stage = Stage::GivenUp;
            if case.close(PrKind::Revert, &format!("{by} has done the same"))? {
                case.it.ended = Some(world.now);
            }
            if case.it.told {
                let text = format!("**Undone** in {by}.");
                case.decision.status(case.place(), "reversal", text);
            }
        }
        CommitStatus::Reverted { by } => reapply::advance(&mut case, &by)?,
        CommitStatus::Reapplied { reverted_by, with } => {
            reapply::finish(&mut case, &reverted_by, &with)?
        }
    }
    case.label_revert();
    case.decision.records.push(case.it.into());
    Ok(case.decision)
}

/// landbot's own reapply is the work of whoever wrote the original.
fn author_of<'a>(world: World<'a>, pull: &'a Pull) -> &'a Login {
    let mut originals = world.state.reapplied_by(&pull.pr);
    let original = originals.find_map(|it| it.author.as_ref());
    original
        .filter(|_| pull.author.is_bot())
        .unwrap_or(&pull.author)
}
