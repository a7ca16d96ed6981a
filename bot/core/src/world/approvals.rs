//! Which approvals of a pull request count.

use crate::{
    model::{Login, Pull, Review},
    policy::Approval,
    record::{Authority, PrKind, Reversal},
    world::{Fetch, Update, World},
};

/// The kind of approval that `pull` needs. Where an approval is itself the asking, it must be of this head.
pub(crate) fn approval_needed(world: World<'_>, pull: &Pull) -> Fetch<Approval> {
    let is_own = |it: &&Reversal| {
        it.reapply()
            .is_some_and(|it| it.pr == pull.pr && it.is_own())
    };
    let is_own_reapply = world
        .reversals_with(PrKind::Reapply, &pull.pr)?
        .iter()
        .any(is_own);
    let is_commanded = world
        .queued(&pull.pr)?
        .is_some_and(|pin| matches!(pin.authority, Authority::Command(_)))
        || world.is_commanded(&pull.pr);
    Ok(if is_own_reapply && !is_commanded {
        Approval::AtHead
    } else {
        world.policy(&pull.pr.repo).approval
    })
}

/// The approvals that count: by a person with write access who neither wrote it nor pushed a change to it.
pub(crate) fn approvals<'a>(world: World<'_>, pull: &'a Pull) -> Fetch<Vec<&'a Review>> {
    let at_head = approval_needed(world, pull)? == Approval::AtHead;
    let reviews = (pull.reviews.iter())
        .filter(|review| {
            review.approves && review.can_write && !review.by.is_bot() && review.by != pull.author
        })
        .filter(|review| !at_head || review.commit.as_ref() == Some(&pull.head))
        .filter(|review| {
            world
                .state
                .reapplied_by(&pull.pr)
                .all(|original| original.author.as_ref() != Some(&review.by))
        });
    let mut counted = Vec::new();
    for review in reviews {
        if !may_have_changed(world, pull, &review.by)? {
            counted.push(review);
        }
    }
    Ok(counted)
}

/// Whether `who` may have pushed anything to `pull` but a clean merge of the watched branch.
fn may_have_changed(world: World<'_>, pull: &Pull, who: &Login) -> Fetch<bool> {
    let Some(pushes) = world.head_pushes(pull)? else {
        return Ok(true);
    };
    for push in pushes.iter().filter(|push| push.by.as_ref() == Some(who)) {
        let update = Update {
            pr: pull.pr.clone(),
            head: pull.head.clone(),
            before: push.before.clone(),
            after: push.after.clone(),
        };
        if !world.watches(&pull.pr.repo) || !*world.facts.clean_updates.get(&update)? {
            return Ok(true);
        }
    }
    Ok(false)
}
