//! Walks back along a branch: its commits, and those that touch the same paths.

use std::sync::Arc;

use anyhow::Result;
use git2::{Commit, Oid, Repository};
use landbot_core::{
    Sha, Time,
    model::{self, Mainline},
};

use super::{
    diff::{ChangedEntry, Diffs, shared_paths},
    revert::parent_tree,
};

/// How many commits of a branch are kept in mind: about two months of llvm-project.
const WINDOW: usize = 10_000;

pub(super) fn oid(sha: &Sha) -> Oid {
    Oid::from_str(sha.as_str()).expect("a Sha is 40 hex digits")
}

pub(super) fn sha(id: Oid) -> Result<Sha> {
    Ok(id.to_string().parse()?)
}

/// A parent that cannot be read is the end of a shallow mirror, and an error in any other.
pub(super) fn first_parents<'a>(
    repo: &'a Repository,
    commit: Commit<'a>,
) -> impl Iterator<Item = Result<Commit<'a>, git2::Error>> {
    std::iter::successors(Some(Ok(commit)), |last: &Result<Commit<'a>, _>| {
        let last = last.as_ref().ok().filter(|it| it.parent_count() > 0)?;
        Some(last.parent(0)).filter(|parent| parent.is_ok() || !repo.is_shallow())
    })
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
            is_merge: commit.parent_count() > 1,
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
