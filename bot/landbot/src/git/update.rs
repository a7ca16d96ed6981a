//! Whether a push to a pull request only brought it up to date with the watched branch.

use anyhow::Result;
use git2::{Commit, ErrorCode, Oid, Repository};

use super::revert::{Reverted, undo};

/// Bounds the merges that are made again for one push.
const MOST_MERGES: usize = 20;

/// Whether all that leads from `before` to `after` is merges of commits that `watched` contains, each
/// with the very tree that git gives it. A commit that a force-push has dropped cannot be checked.
pub(super) fn is_clean_update(
    repo: &Repository,
    (before, after): (Oid, Oid),
    watched: Oid,
) -> Result<bool> {
    let mut commit = match repo.find_commit(after) {
        Err(error) if error.code() == ErrorCode::NotFound || after.is_zero() => return Ok(false),
        found => found?,
    };
    for _ in 0..MOST_MERGES {
        let Ok([first, second]) = <[Commit<'_>; 2]>::try_from(Vec::from_iter(commit.parents()))
        else {
            return Ok(false);
        };
        let (own, base) = match contains(repo, watched, &second)? {
            true => (first, second),
            false => (second, first),
        };
        if !contains(repo, watched, &base)? || merged(repo, &own, &base)? != Some(commit.tree_id())
        {
            return Ok(false);
        }
        if own.id() == before {
            return Ok(true);
        }
        commit = own;
    }
    Ok(false)
}

fn contains(repo: &Repository, tip: Oid, commit: &Commit<'_>) -> Result<bool> {
    Ok(tip == commit.id() || repo.graph_descendant_of(tip, commit.id())?)
}

/// The tree of their merge. `None` if they conflict, or have not exactly one merge base.
fn merged(repo: &Repository, own: &Commit<'_>, base: &Commit<'_>) -> Result<Option<Oid>> {
    let forks = match repo.merge_bases(own.id(), base.id()) {
        Err(error) if error.code() == ErrorCode::NotFound => return Ok(None),
        found => found?,
    };
    let [fork] = forks[..] else {
        return Ok(None);
    };
    // To undo the way from the pull request back to the fork is to make its changes.
    let fork = repo.find_commit(fork)?.tree_id();
    Ok(match undo(repo, base.tree_id(), own.tree_id(), fork)? {
        Reverted::Tree(tree) => Some(tree),
        Reverted::Conflict(_) => None,
    })
}
