//! Moves landbot's attempts from state to state, by the outcomes of its writes and by what GitHub shows.

use crate::{
    model::{PrRef, Pull, Status},
    record::{Action, AttemptState, Intent, Origin, Outcome, PrKind, Stage, Tracked},
    revert::step::{CloseReason, ReversalNews, ReversalStep},
    world::{Fetch, World},
};

impl<'a> ReversalStep<'a> {
    pub(super) fn observe_attempts(&mut self) -> Fetch<()> {
        self.observe_attempt(PrKind::Revert)?;
        self.observe_attempt(PrKind::Reapply)
    }

    fn observe_attempt(&mut self, kind: PrKind) -> Fetch<()> {
        let world = self.world;
        let outcome = world.state.outcomes.get(&self.reversal.open_key(kind));
        let attempts = self.reversal.attempts.of_mut(kind);
        let attempt = attempts.present_mut();
        // A request that was given up on can still arrive, so a refusal is not the last word.
        let is_new = attempt.pull.is_none();
        match outcome.filter(|_| is_new) {
            Some(Outcome::Opened { pr, head }) => {
                attempt.pull = Some(Tracked {
                    pr: pr.clone(),
                    pushed: Some(head.clone()),
                    head: head.clone(),
                });
                attempt.opened.get_or_insert(world.now);
            }
            Some(Outcome::Refused(why)) => attempt.state = AttemptState::Refused(why.clone()),
            _ => {}
        }
        let Some(tracked) = &mut attempt.pull else {
            return Ok(());
        };
        let (pr, pull) = (tracked.pr.clone(), world.pull(&tracked.pr)?);
        if let Some(pull) = pull {
            tracked.head.clone_from(&pull.head);
        }
        attempt.state = match (
            pull.map(|pull| &pull.status),
            world.state.outcomes.get(&close_key(&pr)),
        ) {
            (Some(Status::Merged(_)), _) => AttemptState::Merged,
            (Some(Status::Open), Some(Outcome::Refused(why))) => {
                AttemptState::CloseRefused(why.clone())
            }
            (Some(Status::Open), _) => AttemptState::Open,
            (Some(Status::Closed), Some(_)) => AttemptState::Withdrawn,
            (Some(Status::Closed), None) | (None, _) => AttemptState::Dismissed,
        };
        // A reversal is forgotten sooner than its branches are, so a new one can meet a pull request of the old.
        let origin = attempt.origin;
        let is_stale = is_new
            && pull.is_some_and(|pull| {
                pull.status == Status::Closed
                    && matches!(origin, Origin::Request(at) if pull.created < at)
            });
        // While the answer to its opening was lost, it passed for a person's.
        attempts.adopted.take_if(|it| it.pr == pr);
        if is_stale {
            self.reversal.attempts.start(kind, origin);
            return self.observe_attempt(kind);
        }
        Ok(())
    }

    /// The pull request of landbot's present attempt.
    pub(super) fn own(&self, kind: PrKind) -> Fetch<Option<&'a Pull>> {
        let tracked = self.reversal.attempts.of(kind).present().pull.as_ref();
        tracked.map_or(Ok(None), |it| self.world.pull(&it.pr))
    }

    /// Closes landbot's own pull request. Returns whether nothing is left to do.
    pub(super) fn close(&mut self, kind: PrKind, why: CloseReason) -> bool {
        let attempt = self.reversal.attempts.of_mut(kind).present_mut();
        let (AttemptState::Open | AttemptState::Closing, Some(Tracked { pr, .. })) =
            (&attempt.state, attempt.pull.clone())
        else {
            return true;
        };
        let Some(intent) = closing(self.world, &pr) else {
            return true;
        };
        attempt.state = AttemptState::Closing;
        self.decision.intents.push(intent);
        self.news.push(ReversalNews::Closing(pr, why));
        false
    }
}

fn close_key(pr: &PrRef) -> String {
    format!("close:{pr}")
}

/// The write that closes `pr`. There is only ever one, so a pull request that a person reopens stays open.
pub(super) fn closing(world: World<'_>, pr: &PrRef) -> Option<Intent> {
    let key = close_key(pr);
    (!world.state.outcomes.contains_key(&key)).then(|| Intent {
        key,
        action: Action::Close { pr: pr.clone() },
    })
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
