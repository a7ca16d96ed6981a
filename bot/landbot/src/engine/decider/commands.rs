//! Applies the stored commands, in the order that they were given.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{
    Span, Time, World,
    command::{self, Command, CommandMessage, Handled, Reception, Via},
    model::Target,
    record::Subject,
};

use super::Decider;
use crate::{
    engine::{
        context::Context,
        health::{Component, Labelled},
    },
    store::Applied,
};

/// A command that has been tried in vain for this long is dropped, unless it stops something.
const PATIENCE: Span = Span::hours(24);
/// The longest that a `cancel` waits for earlier commands on other pull requests.
const CANCEL_WAIT: Span = Span::hours(1);

impl Decider {
    /// Adds to `unapplied` the target of each command that stays pending.
    pub(super) async fn apply_commands(
        &mut self,
        cx: &mut Context,
        commands: Vec<CommandMessage>,
        unapplied: &mut BTreeSet<Target>,
        now: Time,
    ) -> Result<()> {
        for message in commands {
            let first_tried = *self
                .failed_commands
                .entry(message.id.clone())
                .or_insert(now);
            let repo = message.on.repo();
            // An earlier command may be among the comments that could not be read.
            let is_in_turn = !unapplied.contains(&message.on)
                && !unapplied.contains(&Target::Repo(repo.clone()))
                && !cx.has_unread_comments(repo);
            let is_too_early =
                now < first_tried + CANCEL_WAIT && cancels_too_early(cx, &message, unapplied);
            let mut handled = None;
            if is_in_turn && !is_too_early {
                handled = self.handle(cx, &message, now).await?;
            }
            if handled.is_none() && first_tried + PATIENCE < now && !message.is_stop() {
                cx.health.clear(&component(&message));
                handled = Some(command::give_up(&message, PATIENCE));
            }
            match handled {
                Some(handled) => self.save_command(cx, &message, handled, now).await?,
                None => unapplied.extend(message.bears_on()),
            }
        }
        Ok(())
    }

    /// `None` if the command needs something that cannot be read.
    ///
    /// A `fixing` can be read along with its red build, and a `cancel` along with the approval that queues
    /// a reapply. So an objection is refused only once all that could give cause for it has been decided.
    async fn handle(
        &mut self,
        cx: &mut Context,
        message: &CommandMessage,
        now: Time,
    ) -> Result<Option<Handled>> {
        let made = try_command(cx, message, now).await?;
        let is_refused = (made.as_ref()).is_some_and(|it| it.answer.reception != Reception::Done);
        let Some(on) = message.objects_to().filter(|_| is_refused) else {
            return Ok(made);
        };
        let mut causes = cx.known.state.open_subjects();
        causes.retain(|it| gives_cause(cx.known.world(now), it, on));
        for subject in causes {
            if self.decide_about(cx, &subject, now).await?.is_none() {
                return Ok(None);
            }
        }
        try_command(cx, message, now).await
    }

    async fn save_command(
        &mut self,
        cx: &mut Context,
        message: &CommandMessage,
        handled: Handled,
        now: Time,
    ) -> Result<()> {
        let Handled {
            mut decision,
            answer,
            to_stranger,
        } = handled;
        let applied = Applied {
            id: &message.id,
            answer: &answer,
            to_stranger,
            owes_reaction: message.via == Via::GitHub
                && answer.reception == Reception::Done
                && !cx.settings.dry_run,
        };
        (self.save(cx, &message.id, now, Some(applied), &mut decision)).await?;
        self.failed_commands.remove(&message.id);
        self.dormant.clear();
        tracing::info!(
            pr = message.on.pr().map(ToString::to_string),
            "{}: {:?}",
            component(message),
            answer.reception
        );
        Ok(())
    }
}

fn component(message: &CommandMessage) -> Component {
    Component::Command(Labelled::command(message))
}

async fn try_command(
    cx: &mut Context,
    message: &CommandMessage,
    now: Time,
) -> Result<Option<Handled>> {
    let traffic = cx.store.traffic(message, now).await?;
    let apply = |world: World<'_>| command::apply(world, message, traffic);
    let handled = cx.sources.ask(&mut cx.known, now, apply).await;
    Ok(cx.health.report(component(message), handled))
}

/// Whether a decision about `subject` could blame the change behind `on`, or queue `on` with no command.
fn gives_cause(world: World<'_>, subject: &Subject, on: &Target) -> bool {
    let Some(pr) = on.pr() else {
        return matches!(subject, Subject::Incident(id) if world.state.incidents[id].is_red());
    };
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

/// A `land` on another pull request, even of another repository, may queue the one that a later
/// `cancel` is about. While the `cancel` waits for that, its pull request is not merged.
fn cancels_too_early(cx: &Context, message: &CommandMessage, unapplied: &BTreeSet<Target>) -> bool {
    let mut repos = cx.base_policies.keys();
    command::parse(&message.text) == Some(Ok(Command::Cancel))
        && (!unapplied.is_empty() || repos.any(|repo| cx.has_unread_comments(repo)))
}
