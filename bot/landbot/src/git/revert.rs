//! Reverts commits with no checkout, with the result that `git revert` has.

mod program;

use anyhow::Result;
use git2::{Commit, FileMode, Oid, Repository, Tree, build::TreeUpdateBuilder};

pub(super) use self::program::check_version;
use super::diff::{ChangedEntry, changed_entries};

#[derive(Debug, PartialEq)]
pub enum Reverted {
    Tree(Oid),
    /// In these paths.
    Conflict(Vec<String>),
}

/// What a commit changed against its first parent.
pub fn changes_of(repo: &Repository, commit: &Commit<'_>) -> Result<Vec<ChangedEntry>> {
    Ok(changed_entries(
        repo,
        parent_tree(repo, commit)?,
        commit.tree_id(),
    )?)
}

pub(super) fn parent_tree(repo: &Repository, commit: &Commit<'_>) -> Result<Oid> {
    Ok(match commit.parents().next() {
        Some(parent) => parent.tree_id(),
        None => repo.treebuilder(None)?.write()?,
    })
}

/// The tree that `tree` becomes with each of `commits` undone in turn. A merge is undone against its
/// first parent.
pub fn revert(repo: &Repository, mut tree: Oid, commits: &[Oid]) -> Result<Reverted> {
    for id in commits {
        let commit = repo.find_commit(*id)?;
        match undo(repo, tree, parent_tree(repo, &commit)?, commit.tree_id())? {
            Reverted::Tree(next) => tree = next,
            conflict @ Reverted::Conflict(_) => return Ok(conflict),
        }
    }
    Ok(Reverted::Tree(tree))
}

/// The tree that `tree` becomes with the change from the tree `before` to the tree `after` undone.
pub(super) fn undo(repo: &Repository, tree: Oid, before: Oid, after: Oid) -> Result<Reverted> {
    if tree == after {
        return Ok(Reverted::Tree(before));
    }
    let (ours, changes) = (repo.find_tree(tree)?, changed_entries(repo, before, after)?);
    match put_back(repo, &ours, &changes)? {
        Some(tree) => Ok(Reverted::Tree(tree)),
        None => program::merge(repo, after, &ours, before, &changes),
    }
}

/// Undoes changes that need no merge, which most do not, without starting a process.
///
/// `None` if one of the files has changed since. It is also `None` if one was deleted, because that may
/// be half of a rename, or its directory may have been renamed since.
fn put_back(repo: &Repository, ours: &Tree<'_>, changes: &[ChangedEntry]) -> Result<Option<Oid>> {
    let mut update = TreeUpdateBuilder::new();
    for ChangedEntry { path, old, new } in changes {
        let Ok(path) = std::str::from_utf8(path) else {
            return Ok(None);
        };
        let now = ours.get_path(path.as_ref()).ok();
        if new.is_none() || now.map(|entry| (entry.id(), entry.filemode())) != *new {
            return Ok(None);
        }
        match *old {
            Some((id, mode)) => update.upsert(path, id, file_mode(mode)),
            None => update.remove(path),
        };
    }
    Ok(update.create_updated(repo, ours).ok())
}

fn file_mode(mode: i32) -> FileMode {
    [FileMode::BlobExecutable, FileMode::Link, FileMode::Commit]
        .into_iter()
        .find(|known| i32::from(*known) == mode)
        .unwrap_or(FileMode::Blob)
}

#[cfg(test)]
mod tests;
