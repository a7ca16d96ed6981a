//! The core's questions about diffs, answered as the git adapter answers them.

use std::collections::BTreeMap;

use landbot_core::{
    Sha,
    world::{Change, Likeness, Trial},
};

use super::{
    compiler::words,
    repository::{Repository, Tree, changed_paths},
};

/// How many times each piece of text was added to each file, less the times that it was removed.
type Counts = BTreeMap<(String, String), i64>;

fn counts((old, new): (&Tree, &Tree), split: fn(&str) -> Vec<&str>) -> Counts {
    let mut counts = Counts::new();
    for path in changed_paths(old, new) {
        for (tree, by) in [(old, -1), (new, 1)] {
            for piece in tree.get(&path).into_iter().flat_map(|text| split(text)) {
                *counts.entry((path.clone(), piece.to_owned())).or_default() += by;
            }
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

fn lines(text: &str) -> Vec<&str> {
    text.lines().collect()
}

/// The share of `original` that `change` repeats, in percent.
fn share(original: &Counts, change: &Counts) -> u8 {
    let repeated = original.iter().map(|(piece, count)| {
        let other = change.get(piece).copied().unwrap_or(0);
        (other * count.signum()).clamp(0, count.abs())
    });
    let total: i64 = original.values().map(|count| count.abs()).sum();
    let percent = (100 * repeated.sum::<i64>()).checked_div(total);
    percent.unwrap_or(0).try_into().unwrap()
}

impl Repository {
    pub fn paths(&self, sha: &Sha) -> Vec<String> {
        changed_paths(self.tree_before(sha), self.tree(sha))
    }

    pub fn touching(&self, sha: &Sha, tip: &Sha) -> Vec<Sha> {
        let own = self.paths(sha);
        let mut later = self.between(sha, tip);
        later.retain(|other| self.paths(other).iter().any(|path| own.contains(path)));
        later
    }

    /// The commit that a change starts from, and the one that it ends at.
    fn ends<'a>(&'a self, change: &'a Change) -> Option<(&'a Sha, &'a Sha)> {
        match change {
            Change::Landed(it) => Some((self.node(&it.sha).parent.as_ref()?, &it.sha)),
            Change::Proposed(_, head) => Some((self.fork_point(head), head)),
        }
    }

    /// Tries each choice of the named commits, the smallest first, and then each earlier commit alone.
    pub fn undoes(&self, change: &Change, named: &[Sha]) -> Vec<Sha> {
        let Some((base, head)) = self.ends(change) else {
            return Vec::new();
        };
        let changed = changed_paths(self.tree(base), self.tree(head));
        let overlaps = |sha: &&Sha| self.paths(sha).iter().any(|path| changed.contains(path));
        let earlier: Vec<&Sha> = self.ancestry(base).filter(overlaps).collect();

        let mut choices = vec![Vec::new()];
        for sha in named.iter().filter(|sha| earlier.contains(sha)) {
            let with_it = choices.iter().map(|it| [it, &[sha.clone()][..]].concat());
            choices.extend(with_it.collect::<Vec<_>>());
        }
        choices.sort_by_key(Vec::len);
        choices.extend(earlier.iter().map(|sha| vec![(*sha).clone()]));
        let is_exact =
            |undo: &Vec<Sha>| self.revert(self.tree(base), undo).as_ref() == Ok(self.tree(head));
        choices.into_iter().find(is_exact).unwrap_or_default()
    }

    pub fn likeness(&self, change: &Change, original: &Sha) -> Likeness {
        let Some((base, head)) = self.ends(change) else {
            return Likeness::default();
        };
        let original = (self.tree_before(original), self.tree(original));
        let change = (self.tree(base), self.tree(head));
        let [old_lines, new_lines] = [original, change].map(|trees| counts(trees, lines));
        let restores = share(&old_lines, &new_lines) == 100;
        Likeness {
            percent: share(&counts(original, words), &counts(change, words)),
            restores,
            identical: restores && old_lines == new_lines,
        }
    }

    pub fn trial(&self, onto: &Sha, undo: &[Sha]) -> Trial {
        match self.revert(self.tree(onto), undo) {
            Ok(tree) if tree == *self.tree(onto) => Trial::Empty,
            Ok(_) => Trial::Clean,
            Err(paths) => Trial::Conflict(paths),
        }
    }
}
