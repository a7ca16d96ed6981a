//! Walks back along a branch: its commits, those that touch the same paths, and those that a change undoes.

use std::sync::Arc;

use anyhow::Result;
use git2::{Commit, Oid, Repository};
use landbot_core::{
    Sha, Time,
    model::{self, Mainline},
};

use super::{
    diff::{ChangedEntry, Diffs, shared_paths},
    revert::{Reverted, parent_tree, revert},
};

/// How many commits of a branch are kept in mind: about two months of llvm-project.
const WINDOW: usize = 10_000;
/// How far back to look for what a change undoes, when it names nothing.
const UNNAMED_REACH: usize = 300;
/// Up to this many named commits, a change is tried against every combination of them.
const MOST_COMBINED: usize = 5;

pub(super) fn oid(sha: &Sha) -> Oid {
    Oid::from_str(sha.as_str()).expect("a Sha is 40 hex digits")
}

pub(super) fn sha(id: Oid) -> Result<Sha> {
    Ok(id.to_string().parse()?)
}

/// A parent that cannot be read is the end of a shallow mirror, and an error in any other.
fn first_parents<'a>(
    repo: &'a Repository,
    commit: Commit<'a>,
) -> impl Iterator<Item = Result<Commit<'a>, git2::Error>> {
    std::iter::successors(Some(Ok(commit)), |last: &Result<Commit<'a>, _>| {
        let last = last.as_ref().ok().filter(|it| it.parent_count() > 0)?;
        Some(last.parent(0)).filter(|parent| parent.is_ok() || !repo.is_shallow())
    })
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

/// The branch up to `tip`. Only the commits that `known` lacks are read.
pub(super) fn extended(repo: &Repository, tip: Oid, known: Option<&Mainline>) -> Result<Mainline> {
    let (mut kept, mut new) = (&[][..], Vec::new());
    for commit in first_parents(repo, repo.find_commit(tip)?).take(WINDOW) {
        let commit = commit?;
        let id = sha(commit.id())?;
        if let Some((known, position)) = known.and_then(|known| Some((known, known.position(&id)?)))
        {
            kept = &known.commits()[(position + 1 + new.len()).saturating_sub(WINDOW)..=position];
            break;
        }
        let (author, text) = (commit.author(), String::from_utf8_lossy);
        new.push(model::Commit {
            sha: id,
            message: text(commit.message_bytes()).into_owned(),
            author: format!(
                "{} <{}>",
                text(author.name_bytes()),
                text(author.email_bytes())
            ),
            dated: Time::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
        });
    }
    Ok(Mainline::new(
        kept.iter().cloned().chain(new.into_iter().rev()).collect(),
    ))
}

impl Diffs {
    /// What a commit changed against its first parent.
    pub(super) fn of(&self, repo: &Repository, commit: &Commit<'_>) -> Result<Arc<[ChangedEntry]>> {
        Ok(self.between(repo, parent_tree(repo, commit)?, commit.tree_id())?)
    }
}

/// The commits after `commit`, up to `tip`, that change any of its paths. Oldest first.
pub(super) fn touching(
    repo: &Repository,
    diffs: &Diffs,
    commit: Oid,
    tip: Oid,
) -> Result<Vec<Sha>> {
    let own = diffs.of(repo, &repo.find_commit(commit)?)?;
    let mut touching = Vec::new();
    for later in first_parents(repo, repo.find_commit(tip)?).take(WINDOW) {
        let later = later?;
        if later.id() == commit {
            break;
        }
        if shared_paths(&diffs.of(repo, &later)?, &own) > 0 {
            touching.push(sha(later.id())?);
        }
    }
    touching.reverse();
    Ok(touching)
}

/// The commits that the change from `base` to `head` exactly undoes, given those that it names.
pub(super) fn undone(
    repo: &Repository,
    diffs: &Diffs,
    (base, head): (Oid, Oid),
    named: &[Sha],
) -> Result<Vec<Sha>> {
    let (base, head) = (repo.find_commit(base)?, repo.find_commit(head)?);
    let changed = diffs.between(repo, base.tree_id(), head.tree_id())?;
    let (mut overlapping, mut within) = (Vec::new(), Vec::new());
    for id in named.iter().map(oid) {
        let own = diffs.of(repo, &repo.find_commit(id)?)?;
        let shared = shared_paths(&own, &changed);
        if shared > 0 && (id == base.id() || repo.graph_descendant_of(base.id(), id)?) {
            overlapping.push(id);
            within.extend((shared == own.len()).then_some(id));
        }
    }
    // A description also names commits that it leaves alone, such as the one that a build had.
    let mut candidates: Vec<Vec<Oid>> = if overlapping.len() <= MOST_COMBINED {
        subsets(&overlapping)
    } else {
        let each = overlapping.iter().map(|id| vec![*id]);
        each.chain([within, overlapping.clone()])
            .filter(|it| !it.is_empty())
            .collect()
    };
    for commit in first_parents(repo, base.clone()).take(UNNAMED_REACH) {
        let commit = commit?;
        let own = diffs.of(repo, &commit)?;
        if !own.is_empty()
            && own.len() == changed.len()
            && shared_paths(&own, &changed) == own.len()
        {
            candidates.push(vec![commit.id()]);
        }
    }
    for commits in candidates {
        if revert(repo, base.tree_id(), &commits)? == Reverted::Tree(head.tree_id()) {
            return commits.into_iter().map(sha).collect();
        }
    }
    Ok(Vec::new())
}
