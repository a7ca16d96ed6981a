//! Finds semantic conflicts: the commits with which a revert applies cleanly and does not build.

mod lines;

use std::collections::BTreeMap;

use self::lines::{completed, listed, overwritten};
use crate::{
    BlobId, Change, Commit, History, HistoryError, Range, Sha,
    timeline::{Result, Timeline},
    users::{ConflictMemo, uses},
};

/// A commit that a revert does not fit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SemanticConflict {
    pub repo: String,
    pub sha: Sha,
    pub kind: ConflictKind,
    /// The function, type, macro, variable or target, or the path of the file.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConflictKind {
    /// The commit uses something that the revert removes.
    Uses,
    /// The commit removed or changed something that a line which the revert puts back uses.
    Removed,
    /// The commit came earlier, and may have been broken itself. The revert puts back its version of a line.
    Overwritten,
    /// The commit came earlier, and may have been broken itself. The revert takes out an include, an import or a
    /// line of a build file that its code may need.
    Completed,
    /// The commit came later, and added or changed a source file that the revert takes out of the build.
    Unlisted,
}

/// The commits of `ranges` that a revert of the commits `undone` of `repo` does not fit.
///
/// The range of `repo` starts at a commit before `undone` that is known to build, and each range ends at its
/// tip. The answer is oldest first in each repository, and names one thing for each commit and kind.
pub fn semantic_conflicts(
    repo: &str,
    undone: &[Sha],
    ranges: &[Range<'_>],
    memo: &ConflictMemo,
) -> std::result::Result<Vec<SemanticConflict>, HistoryError> {
    let timelines: Vec<Timeline> = ranges.iter().map(Timeline::new).collect::<Result<_>>()?;
    let Some(home) = timelines.iter().position(|it| it.range.repo == repo) else {
        return Ok(Vec::new());
    };
    let own = &timelines[home];
    let (undone, kept): (Vec<usize>, Vec<usize>) =
        (0..own.steps.len()).partition(|&step| undone.contains(&own.steps[step].sha));
    let mut found: BTreeMap<(usize, usize, ConflictKind), String> = BTreeMap::new();
    let mut note = |key, name: String| {
        let first = found.entry(key).or_insert_with(|| name.clone());
        *first = name.min(first.clone());
    };
    // The steps of a range that the revert leaves.
    let staying = |index: usize| match index == home {
        true => kept.clone(),
        false => (0..timelines[index].steps.len()).collect(),
    };
    for (index, readers) in timelines.iter().enumerate() {
        for it in uses((own, &undone), (readers, &staying(index)), memo)? {
            note((index, it.user, ConflictKind::Uses), it.name);
        }
    }

    // A reapply takes back what the revert before it did, and that is no news.
    for &step in kept.iter().filter(|&&it| own.steps[it].cancels.is_none()) {
        if let Some(path) = overwritten(own, step, &undone)? {
            note((home, step, ConflictKind::Overwritten), path.to_owned());
        }
        if let Some(path) = completed(own, step, &undone)? {
            note((home, step, ConflictKind::Completed), path.to_owned());
        }
    }

    for (step, path) in listed(own, &kept, &undone)? {
        note((home, step, ConflictKind::Unlisted), path.to_owned());
    }

    // Played backward, the other commits add what they removed, and the undone ones write the old lines.
    let histories: Vec<Backward> = timelines.iter().map(Backward).collect();
    let backward: Vec<Range> = histories.iter().map(Backward::range).collect();
    let backward: Vec<Timeline> = backward.iter().map(Timeline::new).collect::<Result<_>>()?;
    let mirrored = |index: usize, step: usize| timelines[index].steps.len() - 1 - step;
    let all_mirrored = |index: usize, steps: &[usize]| {
        Vec::from_iter(steps.iter().rev().map(|&it| mirrored(index, it)))
    };
    let restorers = all_mirrored(home, &undone);
    for (index, source) in backward.iter().enumerate() {
        let removers = all_mirrored(index, &staying(index));
        for it in uses((source, &removers), (&backward[home], &restorers), memo)? {
            let remover = mirrored(index, it.adder);
            note((index, remover, ConflictKind::Removed), it.name);
        }
    }

    let conflict = |((index, step, kind), name): ((usize, usize, _), _)| SemanticConflict {
        repo: ranges[index].repo.clone(),
        sha: timelines[index].steps[step].sha.clone(),
        kind,
        name,
    };
    Ok(found.into_iter().map(conflict).collect())
}

fn inverse(change: &Change) -> Change {
    Change {
        path: change.path.clone(),
        old: change.new,
        new: change.old,
    }
}

/// A range from its end to its start. Each step undoes one commit, and is named after the parent that it arrives at.
struct Backward<'a>(&'a Timeline<'a>);

impl Backward<'_> {
    fn range(&self) -> Range<'_> {
        let forward = self.0.range;
        Range {
            repo: forward.repo.clone(),
            history: self,
            good: forward.bad.clone(),
            bad: forward.good.clone(),
        }
    }
}

impl History for Backward<'_> {
    fn commits(&self, _: &Sha, _: &Sha) -> Result<Vec<Commit>> {
        let steps = self.0.steps.iter().enumerate().rev();
        let commits = steps.map(|(index, step)| Commit {
            sha: self.0.parent(index).clone(),
            message: String::new(),
            changes: step.changes.iter().map(inverse).collect(),
        });
        Ok(commits.collect())
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>> {
        self.0.range.history.file(commit, path)
    }

    fn top_directories(&self, commit: &Sha) -> Result<Vec<String>> {
        self.0.range.history.top_directories(commit)
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>> {
        self.0.range.history.blob(id)
    }
}

#[cfg(test)]
mod tests;
