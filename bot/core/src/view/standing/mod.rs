//! What landbot says about a change that is still in, and that is blamed or that someone wants reverted.
//!
//! The words change only with the stage of the revert, and not with each thing that it waits for in the queue.
//! Otherwise every check would cost an edit of three comments.

mod on_change;
mod on_revert;

use super::reversal::{SECTION, people, place};
use crate::{
    model::{PrRef, Pull},
    record::{Incident, PrKind},
    revert::{
        also_undone, awaits_land,
        rules::{Objection, Reason},
        step::{Dependents, ReversalStep},
    },
    text::{list, mention},
    world::Fetch,
};

struct Standing<'a> {
    step: &'a ReversalStep<'a>,
    /// The first objection to the revert.
    objection: Option<&'a Objection>,
    /// The first error that the change is blamed for. With none, a person has asked for the revert.
    incident: Option<&'a Incident>,
    revert: Option<&'a Pull>,
    /// The revert is merged only on a committer's command.
    awaits_land: bool,
    /// The other commits that the revert takes out, as a list.
    others: String,
}

pub(super) fn tell(
    step: &mut ReversalStep<'_>,
    objection: Option<&Objection>,
    dependents: &Dependents,
) -> Fetch<()> {
    let (world, reversal) = (step.world, &step.reversal);
    let it = Standing {
        step,
        objection,
        incident: world.state.accusers(&reversal.commit).next(),
        revert: (reversal.revert()).map_or(Ok(None), |it| world.pull(&it.pr))?,
        awaits_land: awaits_land(world, reversal)?,
        others: list(
            also_undone(world, reversal)?
                .iter()
                .map(|it| it.sha.short()),
        ),
    };
    let Some(stance) = it.stance() else {
        return Ok(());
    };
    let (status, notice) = it.on_the_change(stance, dependents);
    let on_the_revert = it.on_the_revert()?;
    if reversal.told {
        let people = mention(people(world, &reversal.commit, step.pull)?);
        let name = format!("blamed:{}", reversal.name(PrKind::Revert));
        step.decision.status(place(reversal), SECTION, status);
        (step.decision).notify(place(reversal), name, people + &notice);
    }
    if let Some((revert, text)) = reversal.revert().zip(on_the_revert) {
        step.decision.status(&revert.pr, SECTION, text);
    }
    Ok(())
}

impl Standing<'_> {
    fn revert_pr(&self) -> Option<&PrRef> {
        self.step.reversal.revert().map(|it| &it.pr)
    }

    fn reason(&self) -> Option<&Reason> {
        self.objection.map(|it| &it.reason)
    }

    fn is_merged(&self) -> bool {
        self.revert.and_then(Pull::merge).is_some()
    }

    /// A sentence about the other commits that the revert takes out, if there are any.
    fn also(&self, revert: &str) -> String {
        match self.others.as_str() {
            "" => String::new(),
            others => format!(" {revert} also takes out {others}."),
        }
    }

    /// Keeps "not yet" from reading as a promise to merge.
    fn after_the_wait(&self) -> &'static str {
        match self.awaits_land {
            true => {
                " Even after that, I will merge the revert only if a committer comments `/landbot land` on it."
            }
            false => "",
        }
    }
}
