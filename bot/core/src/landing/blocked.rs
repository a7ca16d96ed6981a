//! The merges that are tried while GitHub shows a pull request as blocked.
//!
//! To an App with a bypass it is always shown so, and a refusal may have a passing cause. So a refused merge is tried
//! again, each time after a longer rest. None of this uses up the merge that is due once the block has gone.

use crate::{
    model::{Pull, Span, Time},
    record::{Outcome, Pin},
    world::World,
};

/// In minutes. The last one goes for all later tries.
const RESTS: [u64; 4] = [5, 15, 30, 60];

/// The key of the next try, if `pull` counts as blocked. While GitHub works that out again, it is as it was.
pub(super) fn next_key(world: World<'_>, pin: &Pin, pull: &Pull) -> Option<String> {
    let tries = world.state.blocked_merges(pin, &pull.pr).len();
    (pull.blocked.unwrap_or(tries > 0)).then(|| pin.blocked_merge_key(&pull.pr, tries))
}

/// Notes the time of each try that has ended since the last look.
pub(super) fn note_tries(world: World<'_>, pin: &mut Pin, pull: &Pull) {
    let tries = world.state.blocked_merges(pin, &pull.pr).len();
    pin.blocked_tries.resize(tries, world.now);
}

/// GitHub's words and the time of the next try, if the last one was refused and `pull` is still blocked.
pub(super) fn refusal<'a>(world: World<'a>, pin: &Pin, pull: &Pull) -> Option<(&'a String, Time)> {
    let tries = world.state.blocked_merges(pin, &pull.pr);
    let Outcome::Refused(why) = tries.last()? else {
        return None;
    };
    let last = tries.len() - 1;
    let ended = *pin.blocked_tries.get(last).unwrap_or(&world.now);
    let next_try = ended + Span::seconds(60 * RESTS[last.min(RESTS.len() - 1)]);
    (pull.blocked != Some(false) && world.now < next_try).then_some((why, next_try))
}
