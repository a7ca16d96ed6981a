//! Finds the landed commits that a change exactly undoes.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use git2::{Commit, Oid, Repository};
use landbot_core::Sha;

use super::{
    diff::{ChangedEntry, Diffs, shared_paths},
    revert::{Reverted, parent_tree, revert, undo},
    walk::{first_parents, oid, sha},
};

/// How far back to look for what a change undoes, when it names nothing.
const UNNAMED_REACH: usize = 300;
/// Up to this many named commits, a change is tried against every combination of them.
const MOST_COMBINED: usize = 5;
/// How many runs of commits are tried. A file that goes back and forth would give thousands.
const MOST_TRIALS: usize = 32;

/// The commits that the change from `base` to `head` exactly undoes, newest first, given those that it names.
pub(super) fn undone(
    repo: &Repository,
    diffs: &Diffs,
    (base, head): (Oid, Oid),
    named: &[Sha],
) -> Result<Vec<Sha>> {
    let (base, head) = (repo.find_commit(base)?, repo.find_commit(head)?.tree_id());
    let search = Search {
        repo,
        changed: diffs.between(repo, base.tree_id(), head)?,
        base,
        head,
    };
    if search.changed.is_empty() {
        return Ok(Vec::new());
    }
    let read = |commit: Result<_, git2::Error>| {
        let commit = commit?;
        let changes = diffs.of(repo, &commit)?;
        anyhow::Ok(Landed { commit, changes })
    };
    let named = named.iter().map(|it| read(repo.find_commit(oid(it))));
    let named: Vec<Landed<'_>> = named.collect::<Result<_>>()?;
    let mut found = search.named_run(&named)?;
    if found.is_none() {
        found = search.named_apart(&named)?;
    }
    if found.is_none() {
        let recent = first_parents(repo, search.base.clone()).take(UNNAMED_REACH);
        found = search.unnamed_run(&recent.map(read).collect::<Result<Vec<_>>>()?)?;
    }
    found.into_iter().flatten().map(sha).collect()
}

struct Landed<'r> {
    commit: Commit<'r>,
    changes: Arc<[ChangedEntry]>,
}

/// Commits of which each is the parent of the one before, as those of a rebased pull request are.
type Run<'a, 'r> = &'a [Landed<'r>];
type Side = Option<(Oid, i32)>;

struct Search<'r> {
    repo: &'r Repository,
    base: Commit<'r>,
    /// The tree that the change ends at.
    head: Oid,
    changed: Arc<[ChangedEntry]>,
}

impl<'r> Search<'r> {
    /// The longest run of named commits. It takes in those that cancel each other out, which a
    /// shorter one would leave standing.
    fn named_run(&self, named: &[Landed<'r>]) -> Result<Option<Vec<Oid>>> {
        let follows = |newer: &Landed<'_>, older: &Landed<'_>| {
            newer.commit.parent_id(0).ok() == Some(older.commit.id())
        };
        let chains = named.chunk_by(follows);
        let mut runs: Vec<Run<'_, 'r>> = chains
            .flat_map(|chain| self.runs(chain, |end| !end.changes.is_empty()))
            .collect();
        runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
        for run in runs.into_iter().take(MOST_TRIALS) {
            if self.is_in_base(&run[0])? && self.undoes(run)? {
                return Ok(Some(ids(run)));
            }
        }
        Ok(None)
    }

    /// Named commits that have others between them, or whose files have moved since.
    fn named_apart(&self, named: &[Landed<'r>]) -> Result<Option<Vec<Oid>>> {
        let (mut overlapping, mut within) = (Vec::new(), Vec::new());
        for it in named {
            let shared = shared_paths(&it.changes, &self.changed);
            if (shared > 0 || self.shares_a_name(it)) && self.is_in_base(it)? {
                overlapping.push(it.commit.id());
                within.extend((shared == it.changes.len()).then_some(it.commit.id()));
            }
        }
        // A description also names commits that it leaves alone, such as the one that a build had.
        let candidates: Vec<Vec<Oid>> = if overlapping.len() <= MOST_COMBINED {
            subsets(&overlapping)
        } else {
            let each = overlapping.iter().map(|id| vec![*id]);
            each.chain([within, overlapping.clone()])
                .filter(|it| !it.is_empty())
                .collect()
        };
        for commits in candidates {
            if revert(self.repo, self.base.tree_id(), &commits)? == Reverted::Tree(self.head) {
                return Ok(Some(commits));
            }
        }
        Ok(None)
    }

    /// The shortest run of recent commits. GitHub's revert of a rebased pull request names none of them.
    fn unnamed_run(&self, recent: &[Landed<'r>]) -> Result<Option<Vec<Oid>>> {
        let mut runs = self.runs(recent, |end| shared_paths(&end.changes, &self.changed) > 0);
        runs.sort_by_key(|run| run.len());
        let (added, mut growths, mut trials) = (self.growth(&self.changed)?, HashMap::new(), 0);
        for run in runs {
            // A revert takes out as many bytes as were put in, and sizes cost less than a merge.
            let mut total = added;
            for it in run {
                total += match growths.get(&it.commit.id()) {
                    Some(known) => *known,
                    None => *(growths.entry(it.commit.id())).or_insert(self.growth(&it.changes)?),
                };
            }
            if total == 0 && self.undoes(run)? {
                return Ok(Some(ids(run)));
            }
            trials += usize::from(total == 0);
            if trials == MOST_TRIALS {
                break;
            }
        }
        Ok(None)
    }

    /// The runs within `chain` that, taken as a whole, change just the paths that the change does.
    fn runs<'a>(
        &self,
        chain: Run<'a, 'r>,
        may_end: impl Fn(&Landed<'_>) -> bool,
    ) -> Vec<Run<'a, 'r>> {
        let is_changed = |path: &[u8]| self.changed.binary_search_by(|it| it.path[..].cmp(path));
        let ends: Vec<bool> = chain.iter().map(may_end).collect();
        let mut runs = Vec::new();
        for newest in (0..chain.len()).filter(|&at| ends[at]) {
            // For each path, how the run leaves it, and whether that differs from how it found it.
            let mut net: HashMap<&[u8], (Side, bool)> = HashMap::new();
            // How many paths differ that the change leaves alone, and how many that it does not.
            let mut differing = [0, 0];
            for (oldest, it) in chain.iter().enumerate().skip(newest) {
                for entry in it.changes.iter() {
                    let (last, differs) = net.entry(&entry.path).or_insert((entry.new, false));
                    let count = &mut differing[usize::from(is_changed(&entry.path).is_ok())];
                    *count -= usize::from(*differs);
                    *differs = entry.old != *last;
                    *count += usize::from(*differs);
                }
                if ends[oldest] && differing == [0, self.changed.len()] {
                    runs.push(&chain[newest..=oldest]);
                }
            }
        }
        runs
    }

    fn undoes(&self, run: Run<'_, 'r>) -> Result<bool> {
        let before = parent_tree(self.repo, &run[run.len() - 1].commit)?;
        let after = run[0].commit.tree_id();
        Ok(undo(self.repo, self.base.tree_id(), before, after)? == Reverted::Tree(self.head))
    }

    fn is_in_base(&self, it: &Landed<'_>) -> Result<bool> {
        let (base, id) = (self.base.id(), it.commit.id());
        Ok(id == base || self.repo.graph_descendant_of(base, id)?)
    }

    /// Whether the change has a file of the same name as one of the commit's, in any directory.
    fn shares_a_name(&self, it: &Landed<'_>) -> bool {
        fn name(entry: &ChangedEntry) -> Option<&[u8]> {
            entry.path.rsplit(|byte| *byte == b'/').next()
        }
        let names: HashSet<_> = self.changed.iter().map(name).collect();
        it.changes.iter().any(|entry| names.contains(&name(entry)))
    }

    /// By how many bytes the changes make their files grow.
    fn growth(&self, changes: &[ChangedEntry]) -> Result<i64> {
        let objects = self.repo.odb()?;
        // A submodule's commit is not in this repository.
        let size = |side: Side| side.and_then(|(id, _)| objects.read_header(id).ok());
        let size = |side| i64::try_from(size(side).map_or(0, |(size, _)| size));
        let each = changes.iter().map(|it| Ok(size(it.new)? - size(it.old)?));
        each.sum()
    }
}

fn ids(run: Run<'_, '_>) -> Vec<Oid> {
    run.iter().map(|it| it.commit.id()).collect()
}

/// Each choice of one or more of `ids`, in their order, the smallest first.
fn subsets(ids: &[Oid]) -> Vec<Vec<Oid>> {
    let chosen = |mask: usize| {
        let ids = ids.iter().enumerate();
        ids.filter_map(|(bit, id)| (mask >> bit & 1 == 1).then_some(*id))
            .collect()
    };
    let mut subsets: Vec<Vec<Oid>> = (1..1 << ids.len()).map(chosen).collect();
    subsets.sort_by_key(Vec::len);
    subsets
}

#[cfg(test)]
mod tests;
