//! Applies the stored commands, and shows on GitHub which were accepted.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{
    PrRef, Span, Time, World,
    command::{self, Command, CommandMessage, Handled, Reception, Via},
    model::Target,
    record::Subject,
};

use super::{Engine, refresh::comments_of};
use crate::store::Applied;

/// A command that has been tried in vain for this long is refused.
const PATIENCE: Span = Span::hours(24);
/// Less than that, so that trouble elsewhere never drops a `cancel`.
const CANCEL_WAIT: Span = Span::hours(1);
/// So that a burst of commands does not keep a landing waiting.
const MOST_REACTIONS: usize = 5;

/// Whether a decision about `subject` could blame the change behind `pr`, or queue `pr` with no command.
fn gives_cause(world: World<'_>, subject: &Subject, pr: &PrRef) -> bool {
    let reverted = world.state.reverted_by(pr);
    match subject {
        Subject::Incident(id) => {
            let has_landed = matches!(world.pull(pr), Ok(Some(it)) if it.merge().is_some());
            (has_landed || reverted.is_some()) && world.state.incidents[id].is_red()
        }
        Subject::Reversal(commit) => {
            let mut own = reverted.into_iter().chain(world.state.reapplied_by(pr));
            own.any(|it| it.commit == *commit)
        }
        Subject::Landing(_) => false,
    }
}

impl Engine {
    /// Adds to `unheard` where one is still to be applied.
    pub(super) async fn apply_commands(
        &mut self,
        commands: Vec<CommandMessage>,
        unheard: &mut BTreeSet<Target>,
        now: Time,
    ) -> Result<()> {
        for said in commands {
            let name = format!("command of {} on {}", said.caller(), said.on);
            let first_tried = *self.failed_commands.entry(said.id.clone()).or_insert(now);
            // An earlier command may be among the comments that could not be read.
            let is_in_turn = !unheard.contains(&said.on)
                && !unheard.contains(&Target::Repo(said.on.repo().clone()))
                && !self
                    .troubles
                    .borrow()
                    .contains_key(&comments_of(said.on.repo()));
            let is_too_early =
                now < first_tried + CANCEL_WAIT && self.cancels_too_early(&said, unheard);
            let mut made = None;
            if is_in_turn && !is_too_early {
                made = self.handle(&name, &said, now).await?;
            }
            if made.is_none() && first_tried + PATIENCE < now {
                self.note(&name, Ok(()));
                made = Some(command::give_up(&said, PATIENCE));
            }
            match made {
                Some(handled) => self.keep_command(&name, &said, handled, now).await?,
                None => unheard.extend(said.bears_on()),
            }
        }
        Ok(())
    }

    /// A `fixing` can be read along with its red build, and a `cancel` along with the approval that queues
    /// a reapply. So an objection is refused only once all that could give cause for it has been decided.
    async fn handle(
        &mut self,
        name: &str,
        said: &CommandMessage,
        now: Time,
    ) -> Result<Option<Handled>> {
        let made = self.try_command(name, said, now).await?;
        let is_refused = (made.as_ref()).is_some_and(|it| it.answer.reception != Reception::Done);
        let Some(pr) = said.objects_to().filter(|_| is_refused) else {
            return Ok(made);
        };
        let mut causes = self.known.state.open_subjects();
        causes.retain(|it| gives_cause(self.known.world(now), it, pr));
        for subject in causes {
            if self.decide_about(&subject, now).await?.is_none() {
                return Ok(None);
            }
        }
        self.try_command(name, said, now).await
    }

    async fn try_command(
        &mut self,
        name: &str,
        said: &CommandMessage,
        now: Time,
    ) -> Result<Option<Handled>> {
        let traffic = self.store.traffic(said, now).await?;
        let apply = |world: World<'_>| command::apply(world, said, traffic);
        let asked = self.sources.ask(&mut self.known, now, apply).await;
        Ok(self.note(name, asked))
    }

    /// A `land` on another pull request, even of another repository, may queue the one that a later
    /// `cancel` is about. While the `cancel` waits for that, its pull request is not merged.
    fn cancels_too_early(&self, said: &CommandMessage, unheard: &BTreeSet<Target>) -> bool {
        let is_unread = |repo| self.troubles.borrow().contains_key(&comments_of(repo));
        command::parse(&said.text) == Some(Ok(Command::Cancel))
            && (!unheard.is_empty() || self.base_policies.keys().any(is_unread))
    }

    async fn keep_command(
        &mut self,
        name: &str,
        said: &CommandMessage,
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
        self.failed_commands.remove(&said.id);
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
