//! Applies the stored commands, in the order that they were given.

use std::{collections::BTreeSet, ops::ControlFlow};

use anyhow::Result;
use landbot_core::{
    Fetch, Span, Time, World,
    command::{self, Command, CommandMessage, Handled, Reception, Via},
    decide,
    model::Target,
    record::{Action, Subject},
    world::Unread,
};

use super::Decider;
use crate::{
    engine::{
        context::Context,
        health::{Component, Labelled},
        reader::{Freshness, Inputs, Looker, Order, Reader, all_around, comments_of},
        receipt,
    },
    store::Applied,
};

/// A command that has been tried in vain for this long is dropped, unless it stops something.
const PATIENCE: Span = Span::hours(24);
/// The longest that a `cancel` waits for earlier commands on other pull requests.
const CANCEL_WAIT: Span = Span::hours(1);

/// One pass over the pending commands.
pub(super) struct Applying<'a> {
    reader: &'a mut Reader,
    now: Time,
    /// The target of each command that stays pending.
    pub unapplied: BTreeSet<Target>,
    /// A command has turned out to rest on more than was read for it.
    has_widened: bool,
}

impl<'a> Applying<'a> {
    pub fn new(reader: &'a mut Reader, now: Time) -> Self {
        Self {
            reader,
            now,
            unapplied: BTreeSet::new(),
            has_widened: false,
        }
    }

    /// Whether `inputs` have been read since the command came. If not, they are asked for.
    fn is_fresh(&mut self, message: &CommandMessage, inputs: Inputs) -> bool {
        let looker = Looker::Command(message.id.clone());
        let is_stale = self.reader.freshness(&looker, &inputs) == Freshness::Stale;
        if is_stale {
            self.reader.look(&looker, inputs, Order::AfterFeeds);
        }
        let is_fresh = self.reader.freshness(&looker, &Inputs::new()) == Freshness::Fresh;
        self.has_widened |= is_stale && !is_fresh;
        is_fresh
    }
}

impl Decider {
    /// Breaks off if more has to be read for one, so that no later one overtakes it unless that is slow.
    pub(super) async fn apply_commands(
        &mut self,
        cx: &mut Context,
        commands: Vec<&CommandMessage>,
        pass: &mut Applying<'_>,
    ) -> Result<ControlFlow<()>> {
        for message in commands {
            let first_tried = self.failed_commands.entry(message.id.clone());
            let waited = Span::between(*first_tried.or_insert(cx.steady()), cx.steady());
            let repo = message.on.repo();
            // An earlier command may be among the comments that could not be read.
            let is_in_turn = !pass.unapplied.contains(&message.on)
                && !pass.unapplied.contains(&Target::Repo(repo.clone()))
                && !cx.has_unread_comments(repo)
                && !is_being_merged(cx, message)
                && pass.is_fresh(message, Inputs::new());
            let mut handled = None;
            if is_in_turn {
                handled = self.handle(cx, message, waited, pass).await?;
            }
            if pass.has_widened {
                return Ok(ControlFlow::Break(()));
            }
            if handled.is_none() && waited > PATIENCE && !message.is_stop() {
                cx.health.clear(&component(message));
                handled = Some(command::give_up(message, PATIENCE));
            }
            match handled {
                Some(handled) => self.save_command(cx, message, handled, pass.now).await?,
                None => pass.unapplied.extend(message.bears_on()),
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// `None` if the command needs something that cannot be read, or has yet to be.
    ///
    /// A `fixing` can be read along with its red build, and a `cancel` along with the approval that queues
    /// a reapply. So an objection is refused only once all that could give cause for it has been decided.
    async fn handle(
        &mut self,
        cx: &mut Context,
        message: &CommandMessage,
        waited: Span,
        pass: &mut Applying<'_>,
    ) -> Result<Option<Handled>> {
        let (now, command) = (pass.now, command::parse(&message.text).and_then(Result::ok));
        let traffic = cx.store.traffic(message, now).await?;
        let apply = |world: World<'_>| command::apply(world, message, traffic);
        let Some(made) = try_command(cx, message, now, apply).await else {
            return Ok(None);
        };
        let is_refused = made.answer.reception != Reception::Done;
        let objects_to = message.objects_to().filter(|_| is_refused);

        let mut inputs = decide::inputs(cx.known.world(now), apply);
        // Whatever another command sets going is decided again before any write, so a slow lab keeps none waiting.
        if command != Some(Command::Status) {
            inputs.retain(|it| !matches!(it, Unread::Builds(_)));
        }
        if objects_to.is_some() || (is_refused && matches!(command, Some(Command::Mute { .. }))) {
            inputs.extend(all_around(cx, &inputs));
        }
        let may_be_early = is_refused && command == Some(Command::Cancel) && waited < CANCEL_WAIT;
        if may_be_early {
            inputs.extend(cx.base_policies.keys().map(comments_of));
        }
        if !pass.is_fresh(message, inputs) || (may_be_early && may_yet_be_queued(cx, pass)) {
            return Ok(None);
        }

        let Some(on) = objects_to else {
            return Ok(Some(made));
        };
        let mut causes = cx.known.state.open_subjects();
        causes.retain(|it| gives_cause(cx.known.world(now), it, on));
        for subject in causes {
            if self.decide_about(cx, &subject, now).await?.is_none() {
                return Ok(None);
            }
        }
        Ok(try_command(cx, message, now, apply).await)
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
        receipt::add(&mut decision, message, answer.reception);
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
    apply: impl Fn(World<'_>) -> Fetch<Handled>,
) -> Option<Handled> {
    let handled = cx.sources.ask(&mut cx.known, now, apply).await;
    cx.health.report(component(message), handled)
}

/// Its answer depends on how the merge ends.
fn is_being_merged(cx: &Context, message: &CommandMessage) -> bool {
    (cx.writing.values())
        .any(|it| matches!(it, Action::Merge(it) if Some(&it.pr) == message.on.pr()))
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
/// `cancel` finds unqueued. While the `cancel` waits for that, its pull request is not merged.
fn may_yet_be_queued(cx: &Context, pass: &Applying<'_>) -> bool {
    let mut repos = cx.base_policies.keys();
    !pass.unapplied.is_empty() || repos.any(|repo| cx.has_unread_comments(repo))
}
