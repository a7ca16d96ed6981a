//! Compares two trees at the cost of what differs. libgit2's own diff visits every file.

use std::{
    cmp::Ordering,
    collections::HashMap,
    sync::{Arc, Mutex},
};

use git2::{ObjectType, Oid, Repository, TreeEntry};

/// A file, link or submodule that differs, with its id and mode on each side that has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedEntry {
    pub path: Vec<u8>,
    pub old: Option<(Oid, i32)>,
    pub new: Option<(Oid, i32)>,
}

/// Remembers comparisons. Each commit of a branch is compared with its parent for many questions.
#[derive(Default)]
pub struct Diffs(Mutex<Remembered>);

#[derive(Default)]
struct Remembered {
    by_trees: HashMap<(Oid, Oid), Arc<[ChangedEntry]>>,
    entries: usize,
}

impl Diffs {
    /// About 15 MB, and weeks of llvm-project.
    const MOST_ENTRIES: usize = 100_000;

    /// As [`changed_entries`].
    pub fn between(
        &self,
        repo: &Repository,
        old: Oid,
        new: Oid,
    ) -> Result<Arc<[ChangedEntry]>, git2::Error> {
        let mut known = self.0.lock().expect("no panic under the lock");
        if let Some(changed) = known.by_trees.get(&(old, new)) {
            return Ok(changed.clone());
        }
        if known.entries > Self::MOST_ENTRIES {
            *known = Remembered::default();
        }
        let changed: Arc<[ChangedEntry]> = changed_entries(repo, old, new)?.into();
        known.entries += 1 + changed.len();
        known.by_trees.insert((old, new), changed.clone());
        Ok(changed)
    }
}

/// How many paths two sorted lists have in common.
pub fn shared_paths(one: &[ChangedEntry], other: &[ChangedEntry]) -> usize {
    let is_shared = |it: &&ChangedEntry| {
        other
            .binary_search_by(|other| other.path.cmp(&it.path))
            .is_ok()
    };
    one.iter().filter(is_shared).count()
}

/// The entries that differ between two trees, sorted by path. No blob is read.
pub fn changed_entries(
    repo: &Repository,
    old: Oid,
    new: Oid,
) -> Result<Vec<ChangedEntry>, git2::Error> {
    Ok(changed_unless_over(usize::MAX, repo, old, new)?.unwrap_or_default())
}

/// The same, but it gives up as soon as more than `most` differ.
pub fn changed_unless_over(
    most: usize,
    repo: &Repository,
    old: Oid,
    new: Oid,
) -> Result<Option<Vec<ChangedEntry>>, git2::Error> {
    let mut changed = Vec::new();
    let mut pending = vec![(Vec::new(), Some(old), Some(new))];
    while let Some((directory, old, new)) = pending.pop() {
        let old = old.map(|id| repo.find_tree(id)).transpose()?;
        let new = new.map(|id| repo.find_tree(id)).transpose()?;
        for (old, new) in side_by_side(old.iter().flatten(), new.iter().flatten()) {
            let side = |entry: &Option<TreeEntry>| entry.as_ref().map(|e| (e.id(), e.filemode()));
            let (before, after) = (side(&old), side(&new));
            let Some(entry) = old.or(new).filter(|_| before != after) else {
                continue;
            };
            let mut path = [&directory, entry.name_bytes()].concat();
            if entry.kind() == Some(ObjectType::Tree) {
                path.push(b'/');
                pending.push((path, before.map(|(id, _)| id), after.map(|(id, _)| id)));
            } else if changed.len() == most {
                return Ok(None);
            } else {
                changed.push(ChangedEntry {
                    path,
                    old: before,
                    new: after,
                });
            }
        }
    }
    changed.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(Some(changed))
}

/// Pairs equal items of two sorted lists. In git's order a directory never equals a file.
fn side_by_side<T: Ord>(
    old: impl Iterator<Item = T>,
    new: impl Iterator<Item = T>,
) -> impl Iterator<Item = (Option<T>, Option<T>)> {
    let (mut old, mut new) = (old.peekable(), new.peekable());
    std::iter::from_fn(move || {
        let order = match (old.peek(), new.peek()) {
            (Some(old), Some(new)) => old.cmp(new),
            (Some(_), None) => Ordering::Less,
            (None, Some(_)) => Ordering::Greater,
            (None, None) => return None,
        };
        Some((
            old.next_if(|_| order.is_le()),
            new.next_if(|_| order.is_ge()),
        ))
    })
}
