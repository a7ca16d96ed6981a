//! The merges that are tried while GitHub shows a pull request as blocked.
//!
//! To an App with a bypass it is always shown so, and a refusal may have a passing cause. So a refused merge is tried
//! again, each time after a longer rest. None of this uses up the merge that is due once the block has gone.

use crate::{
    model::{PrRef, Pull, Span, Time},
    record::{Outcome, Pin},
    world::World,
};

/// The tries within one slot are one write, whose key holds the time at which the slot ends.
const SLOT: i64 = 5 * 60;
const LONGEST_REST: Span = Span::hours(1);

fn prefix(pin: &Pin, pr: &PrRef) -> String {
    format!("{}:blocked:", pin.merge_key(pr))
}

/// The key of a try that is made now.
pub(super) fn key(world: World<'_>, pin: &Pin, pr: &PrRef) -> String {
    let slot_end = (world.now.timestamp() / SLOT + 1) * SLOT;
    format!("{}{slot_end}", prefix(pin, pr))
}

/// The tries that have ended, oldest first, each with the end of its slot.
pub(super) fn tries<'a>(world: World<'a>, pin: &Pin, pr: &PrRef) -> Vec<(Time, &'a Outcome)> {
    let prefix = prefix(pin, pr);
    let from_prefix = world.state.outcomes.range(prefix.clone()..);
    let tries = from_prefix.map_while(|(key, outcome)| {
        let slot_end = key.strip_prefix(&prefix)?.parse().ok()?;
        Some((Time::from_timestamp(slot_end, 0)?, outcome))
    });
    tries.collect()
}

/// GitHub's words and the time of the next try, if the last one was refused and `pull` is still blocked.
pub(super) fn refusal<'a>(world: World<'a>, pin: &Pin, pull: &Pull) -> Option<(&'a String, Time)> {
    let tries = tries(world, pin, &pull.pr);
    let (slot_end, Outcome::Refused(why)) = tries.last()? else {
        return None;
    };
    let earlier = tries.len() as u64 - 1;
    let next_try =
        *slot_end + Span::seconds(SLOT.unsigned_abs() * earlier.pow(2)).min(LONGEST_REST);
    (pull.blocked != Some(false) && world.now < next_try).then_some((why, next_try))
}
