//! What the revert and the reapply of one commit both need to know and do.

use std::collections::BTreeSet;

use super::author_of;
use crate::{
    model::{Commit, CommitRef, PrRef, Pull, Time},
    policy::Policy,
    record::{Action, Decision, Outcome, Place, Reversal, Stage, Tracked},
    text::mention,
    world::{ChangeKind, Fetch, Needs, World},
};

/// One reversal while it is being decided.
pub(super) struct RevertContext<'a> {
    pub world: World<'a>,
    pub policy: &'a Policy,
    pub landed: &'a Commit,
    /// The branch's tip.
    pub tip: CommitRef,
    pub pull: Option<&'a Pull>,
    pub it: Reversal,
    pub decision: Decision,
}

/// The two pull requests that landbot may open for a reversal.
#[derive(Clone, Copy)]
pub(super) enum PrKind {
    Revert,
    Reapply,
}

impl<'a> RevertContext<'a> {
    pub fn place(&self) -> Place {
        Place::of(&self.it.commit, self.it.pr.as_ref())
    }

    pub fn people(&self) -> Fetch<String> {
        self.people_of(&self.it.commit, self.pull)
    }

    /// Mentions the author, and whoever merged the change, asked landbot to, or pushed it.
    pub fn people_of(&self, commit: &CommitRef, pull: Option<&Pull>) -> Fetch<String> {
        let world = self.world;
        let Some(pull) = pull else {
            let mainline = world.mainline(&commit.repo)?;
            let push = mainline.push_of(&commit.sha, world.branch_pushes(&commit.repo)?);
            return Ok(mention([push.and_then(|push| push.by.as_ref())]));
        };
        Ok(mention([
            Some(author_of(world, pull)),
            pull.merge().and_then(|merge| merge.by.as_ref()),
            world.state.lander_of(Some(&pull.pr)),
        ]))
    }

    pub fn is_exact_revert(&self) -> Fetch<bool> {
        Ok(matches!(
            self.world.kind_of_commit(&self.it.commit)?,
            ChangeKind::Revert(_)
        ))
    }

    pub fn branch(&self, own: PrKind) -> String {
        format!("{}{}", self.policy.branch_prefix, self.it.name(own))
    }

    pub fn outcome(&self, own: PrKind) -> Option<&'a Outcome> {
        self.world.state.outcomes.get(&self.it.key(own))
    }

    /// The pull request that landbot opened, and the head that it pushed.
    pub fn own(&self, own: PrKind) -> Fetch<Option<(&'a Pull, Tracked)>> {
        let Some(Outcome::Opened { pr, head }) = self.outcome(own) else {
            return Ok(None);
        };
        let pull = self.world.pull(pr)?;
        Ok(pull.map(|pull| {
            (
                pull,
                Tracked {
                    pr: pr.clone(),
                    pushed: Some(head.clone()),
                    head: pull.head.clone(),
                },
            )
        }))
    }

    /// At any stage, because a merge goes before a label.
    pub fn label_revert(&mut self) {
        let labels = self.policy.revert.labels.clone();
        if let Some(Outcome::Opened { pr, .. }) = self.outcome(PrKind::Revert)
            && !labels.is_empty()
        {
            let action = Action::Label {
                pr: pr.clone(),
                labels,
            };
            self.decision.intend(format!("label:{pr}"), action);
        }
    }

    /// Closes landbot's own pull request, once. Returns whether nothing is left to do.
    pub fn close(&mut self, own: PrKind, why: &str) -> Fetch<bool> {
        let own = self.own(own)?;
        Ok(own.is_none_or(|(pull, _)| close(self.world, pull, why, &mut self.decision)))
    }

    /// The open pull requests that change much the same files, and all that are queued.
    pub fn neighbours(&self) -> Fetch<Vec<&'a Pull>> {
        let (world, repo) = (self.world, &self.it.commit.repo);
        let paths = world.facts.paths.get(&self.it.commit)?;
        let open = world.facts.open_into.get(&world.watched_branch(repo))?;
        let alike = open.iter().filter(|open| {
            2 * open
                .paths
                .iter()
                .filter(|path| paths.contains(path))
                .count()
                >= paths.len().clamp(1, 100)
        });
        let queued = world
            .state
            .open_landings()
            .flat_map(|landing| landing.pins.keys())
            .filter(|pr| pr.repo == *repo);
        let prs: BTreeSet<&PrRef> = alike.map(|open| &open.pr).chain(queued).collect();
        let mut needs = Needs::default();
        let pulls: Vec<&Pull> = prs
            .into_iter()
            .filter_map(|pr| needs.gather(world.pull(pr))?)
            .collect();
        needs.settle()?;
        let is_near = |pull: &&Pull| {
            pull.is_open()
                && pull.base == self.policy.branch
                && pull.paths.iter().any(|path| paths.contains(path))
        };
        Ok(pulls.into_iter().filter(is_near).collect())
    }

    /// The landed pull requests that depend on this one and are still in, newest first.
    pub fn landed_dependents(&self) -> Fetch<Vec<PrRef>> {
        let mut landed: Vec<(Time, PrRef)> = Vec::new();
        // A plan does not follow the links of what has landed, so each is asked for its own.
        let mut unasked: Vec<PrRef> = self.it.pr.iter().cloned().collect();
        let mut seen: BTreeSet<PrRef> = unasked.iter().cloned().collect();
        while let Some(pr) = unasked.pop() {
            for dependent in crate::world::links::dependents(self.world, &pr)? {
                let merge = self.world.pull(&dependent)?.and_then(Pull::merge);
                let Some(merge) = merge.filter(|_| seen.insert(dependent.clone())) else {
                    continue;
                };
                let (_, revert) = self
                    .world
                    .latest_form(&dependent.repo.commit(&merge.commit))?;
                if revert.is_none() {
                    landed.push((merge.at, dependent.clone()));
                }
                unasked.push(dependent);
            }
        }
        landed.sort_by_key(|(at, _)| *at);
        Ok(landed.into_iter().rev().map(|(_, pr)| pr).collect())
    }
}

fn close_key(pr: &PrRef) -> String {
    format!("close:{pr}")
}

/// Whether it was landbot that closed `pr`.
pub(super) fn has_closed(world: World<'_>, pr: &PrRef) -> bool {
    world.state.outcomes.contains_key(&close_key(pr))
}

/// Why GitHub did not let landbot close `pr`, unless that has come to be the revert that is needed.
pub(crate) fn refusal_to_close<'a>(world: World<'a>, pr: &PrRef) -> Option<&'a str> {
    let Outcome::Refused(why) = world.state.outcomes.get(&close_key(pr))? else {
        return None;
    };
    let is_needed = world.state.reverted_by(pr).is_some_and(|it| {
        it.ended.is_none()
            && matches!(
                it.stage,
                Stage::Proposed | Stage::Waiting { .. } | Stage::Declined { .. }
            )
    });
    (!is_needed).then_some(why)
}

/// Closes `pull`, once. Returns whether nothing is left to do.
pub(super) fn close(world: World<'_>, pull: &Pull, why: &str, decision: &mut Decision) -> bool {
    let pr = &pull.pr;
    if !pull.is_open() || has_closed(world, pr) {
        return true;
    }
    decision.status(pr, "reversal", format!("**Closed:** {why}."));
    decision.intend(close_key(pr), Action::Close { pr: pr.clone() });
    false
}
