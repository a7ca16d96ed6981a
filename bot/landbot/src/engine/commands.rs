//! Applies the stored commands, and shows on GitHub which were accepted.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{
    Span, Time,
    command::{self, Command, Handled, On, PATIENCE, Reception, Said, Via},
};

use super::{Engine, refresh::comments_of};
use crate::store::Applied;

/// Less than [`PATIENCE`], so that trouble elsewhere never drops a `cancel`.
const CANCEL_WAIT: Span = Span::hours(1);
/// So that a burst of commands does not keep a landing waiting.
const MOST_REACTIONS: usize = 5;

/// What one pass over the pending commands has left.
struct Left {
    unheard: BTreeSet<On>,
    has_put_off: bool,
}

impl Engine {
    /// Returns where a command is still to be applied.
    ///
    /// A `fixing` can be read along with its red build, and a `cancel` along with the approval that queues
    /// a reapply. So an objection is refused only once the decisions have caught up.
    pub(super) async fn apply_commands(&mut self, now: Time) -> Result<BTreeSet<On>> {
        let mut left = self.apply_pending(now, false).await?;
        if left.has_put_off {
            self.decide_all(now).await?;
            left = self.apply_pending(now, true).await?;
        }
        Ok(left.unheard)
    }

    async fn apply_pending(&mut self, now: Time, is_caught_up: bool) -> Result<Left> {
        let (mut unheard, mut has_put_off) = (BTreeSet::new(), false);
        self.failed_commands.clear();
        for said in self.store.pending_commands().await? {
            // The rest keep their order, but a mute must be known before anyone is blamed.
            if has_put_off && !matches!(said.bears_on(), Some(On::Repo(_))) {
                continue;
            }
            let name = format!("command of {} on {}", said.caller(), said.on);
            // An earlier command may be among the comments that could not be read.
            let is_in_turn = !unheard.contains(&said.on)
                && !unheard.contains(&On::Repo(said.on.repo().clone()))
                && !self
                    .troubles
                    .borrow()
                    .contains_key(&comments_of(said.on.repo()));
            let mut made = None;
            if is_in_turn && !self.cancels_too_early(&said, &unheard, now) {
                let traffic = self.store.traffic(&said, now).await?;
                let asked = self
                    .sources
                    .ask(&mut self.known, now, |world| {
                        command::apply(world, &said, traffic)
                    })
                    .await;
                made = self.note(&name, asked);
            }
            let is_refused =
                (made.as_ref()).is_some_and(|it| it.answer.reception != Reception::Done);
            if is_refused && !is_caught_up && said.is_objection() {
                has_put_off = true;
                continue;
            }
            if made.is_none() && said.at + PATIENCE < now {
                self.note(&name, Ok(()));
                made = Some(command::give_up(&said));
            }
            match made {
                Some(handled) => self.keep_command(&name, &said, handled, now).await?,
                None => {
                    unheard.extend(said.bears_on());
                    self.failed_commands.insert(said.id);
                }
            }
        }
        Ok(Left {
            unheard,
            has_put_off,
        })
    }

    /// A `land` on another pull request, even of another repository, may queue the one that a later
    /// `cancel` is about. While the `cancel` waits for that, its pull request is not merged.
    fn cancels_too_early(&self, said: &Said, unheard: &BTreeSet<On>, now: Time) -> bool {
        let is_unread = |repo| self.troubles.borrow().contains_key(&comments_of(repo));
        command::parse(&said.text) == Some(Ok(Command::Cancel))
            && now < said.at + CANCEL_WAIT
            && (!unheard.is_empty() || self.base_policies.keys().any(is_unread))
    }

    async fn keep_command(
        &mut self,
        name: &str,
        said: &Said,
        handled: Handled,
        now: Time,
    ) -> Result<()> {
        let Handled {
            mut decision,
            answer,
            to_stranger,
        } = handled;
        let applied = Applied {
            id: &said.id,
            answer: &answer,
            to_stranger,
            owes_reaction: said.via == Via::GitHub
                && answer.reception == Reception::Done
                && !self.settings.dry_run,
        };
        self.keep(name, now, Some(applied), &mut decision).await?;
        self.dormant.clear();
        tracing::info!(
            pr = said.on.pr().map(ToString::to_string),
            "{name}: {:?}",
            answer.reception
        );
        Ok(())
    }

    /// Each is tried once. The reply says the same, and is not lost.
    pub(super) async fn acknowledge(&mut self) -> Result<()> {
        if self.is_short_of_quota() {
            return Ok(());
        }
        for said in self
            .store
            .owed_reactions()
            .await?
            .iter()
            .filter(|said| !self.may_be_paused(said.on.repo()))
            .take(MOST_REACTIONS)
            .collect::<Vec<_>>()
        {
            self.take_write_slot().await;
            self.store.settle_reaction(&said.id).await?;
            if let Err(error) = self.sources.forge.react(said).await {
                tracing::warn!("no reaction to a command on {}: {error:#}", said.on);
            }
        }
        Ok(())
    }
}
