//! Every commit that was ever made, and what git would say about them.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use landbot_blame::{BlobId, Change, History, HistoryError};
use landbot_core::{Sha, Time};

use super::code::{Edit, Repo, Tree};

#[derive(Clone)]
pub struct Commit {
    pub repo: Repo,
    pub parent: Option<Sha>,
    pub tree: Tree,
    pub message: String,
    pub author: &'static str,
    pub dated: Time,
}

#[derive(Default)]
pub struct Commits(BTreeMap<Sha, Commit>);

impl std::ops::Index<&Sha> for Commits {
    type Output = Commit;

    fn index(&self, sha: &Sha) -> &Commit {
        &self.0[sha]
    }
}

impl Commits {
    /// As in git, the same commit gets the same id.
    pub fn add(&mut self, commit: Commit) -> Sha {
        let mut hasher = DefaultHasher::new();
        (&commit.parent, &commit.message, commit.dated.timestamp()).hash(&mut hasher);
        for line in commit.tree.0 {
            (line.name, line.number).hash(&mut hasher);
        }
        let id = format!("{:016x}", hasher.finish()).repeat(3);
        let sha: Sha = id[..40].parse().expect("40 hex digits");
        self.0.entry(sha.clone()).or_insert(commit);
        sha
    }

    /// `tip`, and then each commit before it.
    pub fn ancestry<'a>(&'a self, tip: &'a Sha) -> impl Iterator<Item = &'a Sha> {
        std::iter::successors(Some(tip), |sha| self[sha].parent.as_ref())
    }

    pub fn holds(&self, tip: &Sha, sha: &Sha) -> bool {
        self.ancestry(tip).any(|it| it == sha)
    }

    /// The commits after `base` up to `head`, oldest first.
    pub fn after<'a>(&'a self, base: &Sha, head: &'a Sha) -> Vec<&'a Sha> {
        let mut later = Vec::from_iter(self.ancestry(head).take_while(|it| *it != base));
        later.reverse();
        later
    }

    /// The newest commit that both hold.
    pub fn merge_base<'a>(&'a self, one: &'a Sha, other: &Sha) -> &'a Sha {
        let mut shared = self.ancestry(one).filter(|sha| self.holds(other, sha));
        shared.next().expect("a repository has one root")
    }

    pub fn between(&self, base: &Sha, head: &Sha) -> Vec<Edit> {
        self[base].tree.edits_to(&self[head].tree)
    }

    pub fn edits(&self, sha: &Sha) -> Vec<Edit> {
        let parent = self[sha].parent.as_ref();
        parent.map_or_else(Vec::new, |parent| self.between(parent, sha))
    }

    pub fn paths(&self, sha: &Sha) -> Vec<String> {
        paths(self[sha].repo, &self.edits(sha))
    }

    /// Fails with the line that conflicts.
    pub fn revert(&self, onto: &Sha, undo: &[Sha]) -> Result<Tree, usize> {
        let edits = undo.iter().flat_map(|sha| self.edits(sha));
        self[onto].tree.with(edits.map(Edit::undone))
    }

    /// The commits whose undoing turns `base` into `head`: some of `named`, or else any one.
    pub fn undone(&self, base: &Sha, head: &Sha, named: &[Sha]) -> Vec<Sha> {
        if self[base].tree == self[head].tree {
            return Vec::new();
        }
        let named: Vec<&Sha> = named.iter().filter(|it| self.holds(base, it)).collect();
        let mut choices: Vec<Vec<Sha>> = (1..1_usize << named.len())
            .map(|mask| {
                let chosen = (0..named.len()).filter(|bit| mask >> bit & 1 == 1);
                chosen.map(|bit| named[bit].clone()).collect()
            })
            .collect();
        choices.sort_by_key(Vec::len);
        let each = self.ancestry(base).map(|sha| vec![sha.clone()]);
        (choices.into_iter().chain(each))
            .find(|undo| self.revert(base, undo) == Ok(self[head].tree))
            .unwrap_or_default()
    }

    /// Whether the step from `base` to `head` exactly undoes earlier commits, none of them a revert.
    pub fn is_revert(&self, base: &Sha, head: &Sha) -> bool {
        let message = &self[head].message;
        let named = self
            .ancestry(base)
            .filter(|it| message.contains(it.as_str()));
        let undone = self.undone(base, head, &named.cloned().collect::<Vec<_>>());
        !undone.is_empty() && !undone.iter().any(|sha| self.is_revert_commit(sha))
    }

    pub fn is_revert_commit(&self, sha: &Sha) -> bool {
        let parent = self[sha].parent.as_ref();
        parent.is_some_and(|parent| self.is_revert(parent, sha))
    }
}

pub fn paths(repo: Repo, edits: &[Edit]) -> Vec<String> {
    let mut paths: Vec<String> = edits.iter().map(|it| repo.file_of(it.at).into()).collect();
    paths.sort();
    paths.dedup();
    paths
}

/// The commits as text, for the real blame to read.
pub struct Texts<'a> {
    commits: &'a Commits,
    blobs: RefCell<Vec<String>>,
}

impl<'a> Texts<'a> {
    pub fn of(commits: &'a Commits) -> Self {
        Self {
            commits,
            blobs: RefCell::default(),
        }
    }

    fn id(&self, sha: &Sha, path: &str) -> Option<BlobId> {
        let Commit { repo, tree, .. } = &self.commits[sha];
        let (text, mut blobs) = (tree.text(*repo, path)?, self.blobs.borrow_mut());
        let index = blobs.iter().position(|it| *it == text).unwrap_or_else(|| {
            blobs.push(text);
            blobs.len() - 1
        });
        Some(BlobId(
            [u8::try_from(index).expect("a run has few commits"); 20],
        ))
    }
}

impl History for Texts<'_> {
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<landbot_blame::Commit>, HistoryError> {
        let mut steps = Vec::new();
        for sha in self.commits.ancestry(bad).take_while(|sha| *sha != good) {
            let commit = &self.commits[sha];
            let Some(parent) = &commit.parent else {
                return Err(HistoryError::Unreadable(format!("{bad} lacks {good}")));
            };
            let changes = self.commits.paths(sha).into_iter().map(|path| Change {
                old: self.id(parent, &path),
                new: self.id(sha, &path),
                path,
            });
            steps.push(landbot_blame::Commit {
                sha: sha.clone(),
                message: commit.message.clone(),
                changes: changes.collect(),
            });
        }
        steps.reverse();
        Ok(steps)
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError> {
        Ok(self.id(commit, path))
    }

    fn top_directories(&self, commit: &Sha) -> Result<Vec<String>, HistoryError> {
        let files = self.commits[commit].repo.files();
        let tops = files
            .iter()
            .filter_map(|path| Some(path.split_once('/')?.0));
        let mut tops: Vec<String> = tops.map(str::to_owned).collect();
        tops.dedup();
        Ok(tops)
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, HistoryError> {
        Ok(self.blobs.borrow()[usize::from(id.0[0])].clone().into())
    }
}
