//! Reverts commits with no checkout, at the cost of the files that they changed.

use anyhow::{Context, Result};
use git2::{Commit, FileMode, MergeFileInput, Oid, Repository, Tree, build::TreeUpdateBuilder};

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

/// The tree that `tree` becomes with each of `commits` undone in turn.
pub fn revert(repo: &Repository, mut tree: Oid, commits: &[Oid]) -> Result<Reverted> {
    for id in commits {
        let (commit, ours) = (repo.find_commit(*id)?, repo.find_tree(tree)?);
        let reverted = match file_by_file(repo, &ours, &commit)? {
            Some(reverted) => reverted,
            None => whole_tree(repo, &ours, &commit)?,
        };
        match reverted {
            Reverted::Tree(next) => tree = next,
            conflict @ Reverted::Conflict(_) => return Ok(conflict),
        }
    }
    Ok(Reverted::Tree(tree))
}

/// `None` where a file may have been renamed, by the commit or since, or has changed its kind. Only a
/// merge of the whole tree can follow that.
fn file_by_file(
    repo: &Repository,
    ours: &Tree<'_>,
    commit: &Commit<'_>,
) -> Result<Option<Reverted>> {
    let mut update = TreeUpdateBuilder::new();
    let mut conflicts = Vec::new();
    let changes = changes_of(repo, commit)?;
    let may_rename = changes.iter().any(|entry| entry.new.is_none());
    for ChangedEntry { path, old, new } in changes {
        let Ok(path) = String::from_utf8(path) else {
            return Ok(None);
        };
        let now = ours
            .get_path(path.as_ref())
            .ok()
            .map(|entry| (entry.id(), entry.filemode()));
        let restored = match (old, new, now) {
            // The directory of a deleted file may have become a file, or moved.
            (Some(_), None, None)
                if path
                    .rsplit_once('/')
                    .is_some_and(|(dir, _)| is_replaced(repo, ours, commit, dir)) =>
            {
                return Ok(None);
            }
            _ if now == new => old,
            (_, _, Some(_)) if now == old => continue,
            (Some(old), Some(new), Some(now))
                if is_regular(now.1) && is_regular(old.1) && is_regular(new.1) =>
            {
                let Some(merged) = merge_contents(repo, new.0, now.0, old.0)? else {
                    conflicts.push(path);
                    continue;
                };
                Some((merged, if now.1 == new.1 { old.1 } else { now.1 }))
            }
            (None, Some(_), Some(now)) if is_regular(now.1) && !may_rename => {
                conflicts.push(path);
                continue;
            }
            _ => return Ok(None),
        };
        match restored {
            Some((id, mode)) => update.upsert(&path, id, file_mode(mode)),
            None => update.remove(&path),
        };
    }
    if !conflicts.is_empty() {
        return Ok(Some(Reverted::Conflict(conflicts)));
    }
    // This fails where a file and a directory swap places.
    Ok(update.create_updated(repo, ours).ok().map(Reverted::Tree))
}

/// Whether what stands at `dir` is of another kind than `commit` left it.
fn is_replaced(repo: &Repository, ours: &Tree<'_>, commit: &Commit<'_>, dir: &str) -> bool {
    let kind = |tree: &Tree<'_>| {
        tree.get_path(dir.as_ref())
            .ok()
            .and_then(|entry| entry.kind())
    };
    repo.find_tree(commit.tree_id())
        .is_ok_and(|then| kind(&then) != kind(ours))
}

fn is_regular(mode: i32) -> bool {
    matches!(file_mode(mode), FileMode::Blob | FileMode::BlobExecutable)
        && mode != i32::from(FileMode::Tree)
}

fn file_mode(mode: i32) -> FileMode {
    [FileMode::BlobExecutable, FileMode::Link, FileMode::Commit]
        .into_iter()
        .find(|known| i32::from(*known) == mode)
        .unwrap_or(FileMode::Blob)
}

fn merge_contents(repo: &Repository, base: Oid, ours: Oid, theirs: Oid) -> Result<Option<Oid>> {
    let blobs = [
        repo.find_blob(base)?,
        repo.find_blob(ours)?,
        repo.find_blob(theirs)?,
    ];
    if blobs.iter().any(git2::Blob::is_binary) {
        return Ok(None);
    }
    let [base, ours, theirs] = blobs.each_ref().map(|blob| {
        let mut input = MergeFileInput::new();
        input.content(blob.content());
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, None)?;
    Ok(if merged.is_automergeable() {
        Some(repo.blob(merged.content())?)
    } else {
        None
    })
}

fn whole_tree(repo: &Repository, ours: &Tree<'_>, commit: &Commit<'_>) -> Result<Reverted> {
    let mut index = repo.merge_trees(
        &commit.tree()?,
        ours,
        &repo.find_tree(parent_tree(repo, commit)?)?,
        None,
    )?;
    if !index.has_conflicts() {
        return Ok(Reverted::Tree(index.write_tree_to(repo)?));
    }
    let mut paths = Vec::new();
    for conflict in index.conflicts()? {
        let conflict = conflict?;
        let entry = conflict
            .ancestor
            .or(conflict.our)
            .or(conflict.their)
            .context("a conflict has no side")?;
        paths.push(String::from_utf8_lossy(&entry.path).into_owned());
    }
    Ok(Reverted::Conflict(paths))
}

#[cfg(test)]
mod tests;
