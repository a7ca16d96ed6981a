//! When landbot may close its own pull request: never on a guess, or on a build that showed nothing.

use landbot_core::{Sha, Span};

use super::{Judged, require};
use crate::world::{World, hub::Pr};

/// How long the policy lets a reapply be idle.
const GIVE_UP: Span = Span::hours(48);

pub fn close(world: &World, pr: &Pr) -> Judged {
    // After a force-push, what it was to undo may be gone from main.
    if world.rewritten.is_some() {
        return Ok(());
    }
    if pr.is_reapply {
        require!(
            world.now >= world.commits[&pr.undoes[0]].dated + GIVE_UP || is_replaced(world, pr),
            "it closed the reapply {}, though nothing else brings the change back",
            pr.pr
        );
    } else {
        require!(
            !is_plainly_needed(world, pr) || has_a_rival(world, pr),
            "it withdrew the revert {}, though main has had the error all along",
            pr.pr
        );
    }
    Ok(())
}

fn is_plainly_needed(world: &World, revert: &Pr) -> bool {
    let errors = world.hub.errors(&world.commits);
    let mut culprits = errors.iter().filter_map(|it| world.plain_culprit(it));
    culprits.any(|sha| revert.undoes.contains(sha))
}

/// Whether another pull request takes out some of the same, or a failed fix calls for a wider one.
fn has_a_rival(world: &World, revert: &Pr) -> bool {
    let commits = &world.commits;
    let is_named = |text: &str| revert.undoes.iter().any(|sha| text.contains(sha.as_str()));
    let undoes_it = |pr: &Pr| {
        let edits = world.hub.edits_of(commits, pr);
        let own = revert.undoes.iter().flat_map(|sha| commits.edits(sha));
        pr.pr != revert.pr
            && pr.closed_by.is_none()
            && own.into_iter().any(|it| edits.contains(&it.undone()))
    };
    let mut on_main = commits.ancestry(world.hub.tip(revert.repo));
    world.ever(|hub| hub.prs.values().any(undoes_it))
        || on_main.any(|sha| is_named(&commits[sha].message))
}

/// Whether some of what the draft would bring back has come back, or is in another's pull request. If it has gone out
/// again since, that revert gets a draft of its own.
fn is_replaced(world: &World, draft: &Pr) -> bool {
    let commits = &world.commits;
    let revert = &draft.undoes[0];
    let taken_out = commits.edits(revert);
    let is_proposed = |pr: &Pr, original: &Sha| {
        let edits = world.hub.edits_of(commits, pr);
        let is_meant = pr.is_reapply
            && edits
                .iter()
                .any(|it| taken_out.iter().any(|out| out.at == it.at));
        pr.pr != draft.pr && pr.is_open() && (is_meant || world.restores(&edits, original))
    };
    let mut originals = world.originals_of(revert);
    originals.any(|original| {
        let mut later = commits.after(revert, world.hub.tip(draft.repo)).into_iter();
        later.any(|sha| world.restores(&commits.edits(sha), original))
            || world.ever(|hub| {
                !world.is_out(hub, original) || hub.prs.values().any(|pr| is_proposed(pr, original))
            })
    })
}
