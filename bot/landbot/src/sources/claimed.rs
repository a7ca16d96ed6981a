//! Answers without git: what only diffs can prove is taken from commit messages. That is for showing only.

use landbot_core::{
    CommitRef, Sha, World,
    model::PullCommit,
    text::spelling::{self, Claim},
    world::{Change, Likeness, Update},
};

pub(super) fn undoes(world: World<'_>, change: &Change, commits: &[Sha]) -> Vec<Sha> {
    match claim(world, change) {
        Some(Claim::Revert) => commits.to_vec(),
        _ => Vec::new(),
    }
}

pub(super) fn likeness(world: World<'_>, change: &Change) -> Likeness {
    let is_reapply = claim(world, change) == Some(Claim::Reapply);
    Likeness {
        percent: if is_reapply { 100 } else { 0 },
        restores: false,
        identical: false,
    }
}

fn claim(world: World<'_>, change: &Change) -> Option<Claim> {
    match change {
        Change::Landed(commit) => {
            spelling::claim(&world.mainline(&commit.repo).ok()?.get(&commit.sha)?.message)
        }
        Change::Proposed(pr, _) => spelling::claim(&world.pull(pr).ok()??.message()),
    }
}

pub(super) fn touching(world: World<'_>, commit: &CommitRef) -> Vec<Sha> {
    let later = world
        .mainline(&commit.repo)
        .map_or(&[][..], |mainline| mainline.after(&commit.sha));
    later
        .iter()
        .filter(|later| world.names(&later.message, &commit.repo, commit) == Ok(true))
        .map(|later| later.sha.clone())
        .collect()
}

/// Whether the push added one commit to `commits`, a merge.
pub(super) fn is_update(update: &Update, commits: &[PullCommit]) -> bool {
    (commits.windows(2))
        .any(|it| it[0].sha == update.before && it[1].sha == update.after && it[1].is_merge())
}
