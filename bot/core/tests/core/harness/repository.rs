//! A repository in memory: commits with whole file texts, one watched branch, and three-way merges.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
};

use landbot_blame::{BlobId, History, HistoryError};
use landbot_core::{
    Login, RepoName, Sha, Time,
    model::{Commit, Mainline, Push},
};

/// The text of each file, by its path.
pub type Tree = BTreeMap<String, String>;

/// A merged tree, or the paths that conflict.
pub type Merged = Result<Tree, Vec<String>>;

pub struct Node {
    pub commit: Commit,
    pub parent: Option<Sha>,
    pub tree: Tree,
}

pub struct Repository {
    name: RepoName,
    nodes: BTreeMap<Sha, Node>,
    /// The moves of the watched branch, oldest first.
    pub pushes: Vec<Push>,
    /// The texts that blame has been given ids for.
    blobs: RefCell<Vec<String>>,
}

pub fn changed_paths(old: &Tree, new: &Tree) -> Vec<String> {
    let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let changed = paths.into_iter().filter(|it| old.get(*it) != new.get(*it));
    changed.cloned().collect()
}

/// Makes in `ours` the edits that lead from `base` to `theirs`.
pub fn merge(base: &Tree, ours: &Tree, theirs: &Tree) -> Merged {
    let (mut merged, mut conflicts) = (ours.clone(), Vec::new());
    for path in changed_paths(base, theirs) {
        let text = match [base, ours, theirs].map(|tree| tree.get(&path)) {
            [base, ours, theirs] if ours == base || ours == theirs => Ok(theirs.cloned()),
            [Some(base), Some(ours), Some(theirs)] => diffy::merge(base, ours, theirs).map(Some),
            _ => Err(String::new()),
        };
        match text {
            Ok(Some(text)) => drop(merged.insert(path, text)),
            Ok(None) => drop(merged.remove(&path)),
            Err(_) => conflicts.push(path),
        }
    }
    conflicts.is_empty().then_some(merged).ok_or(conflicts)
}

/// The id that GitHub gives as the start of a new branch.
pub fn no_commit() -> Sha {
    "0".repeat(40).parse().unwrap()
}

impl Repository {
    pub fn new(name: &RepoName) -> Self {
        Self {
            name: name.clone(),
            nodes: BTreeMap::new(),
            pushes: Vec::new(),
            blobs: RefCell::default(),
        }
    }

    /// An id that looks like a hash, and is the same in every run.
    fn next_sha(&self) -> Sha {
        let seed = format!("{} {}", self.nodes.len(), self.name);
        let mix = |hash: u128, byte| {
            (hash.rotate_left(61) ^ u128::from(byte))
                .wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
        };
        let hash = seed.bytes().fold(1, mix);
        let digits = format!("{hash:032x}{:032x}", mix(hash, 0));
        digits[..40].parse().unwrap()
    }

    /// Makes a commit that is on no branch yet.
    pub fn commit(
        &mut self,
        parent: Option<&Sha>,
        tree: Tree,
        message: String,
        (author, dated): (&Login, Time),
    ) -> Sha {
        let sha = self.next_sha();
        let commit = Commit {
            sha: sha.clone(),
            message,
            author: format!("{author} <{author}@example.org>"),
            dated,
            is_merge: false,
        };
        let node = Node {
            commit,
            parent: parent.cloned(),
            tree,
        };
        self.nodes.insert(sha.clone(), node);
        sha
    }

    pub fn move_branch(&mut self, to: &Sha, by: &Login, at: Time) {
        let mut ancestry = std::iter::successors(Some(to), |it| self.node(it).parent.as_ref());
        let is_forced = self
            .head()
            .is_some_and(|head| ancestry.all(|it| it != head));
        self.pushes.push(Push {
            is_forced,
            before: self.head().cloned().unwrap_or_else(no_commit),
            after: to.clone(),
            at,
            by: Some(by.clone()),
        });
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Option<&Sha> {
        self.pushes.last().map(|push| &push.after)
    }

    pub fn tip(&self) -> &Sha {
        self.head().expect("the branch has no commit")
    }

    pub fn node(&self, sha: &Sha) -> &Node {
        &self.nodes[sha]
    }

    pub fn tree(&self, sha: &Sha) -> &Tree {
        &self.node(sha).tree
    }

    pub fn tree_before(&self, sha: &Sha) -> &Tree {
        static EMPTY: Tree = Tree::new();
        let parent = self.node(sha).parent.as_ref();
        parent.map_or(&EMPTY, |parent| self.tree(parent))
    }

    /// A commit and its ancestors, newest first.
    pub fn ancestry<'a>(&'a self, sha: &'a Sha) -> impl Iterator<Item = &'a Sha> {
        std::iter::successors(Some(sha), |sha| self.node(sha).parent.as_ref())
    }

    /// The commits after `from` up to `to`, oldest first.
    pub fn between(&self, from: &Sha, to: &Sha) -> Vec<Sha> {
        let later = self.ancestry(to).take_while(|sha| *sha != from);
        let mut later: Vec<Sha> = later.cloned().collect();
        later.reverse();
        later
    }

    /// Where `head` left the watched branch.
    pub fn fork_point<'a>(&'a self, head: &'a Sha) -> &'a Sha {
        let branch: BTreeSet<&Sha> = self.ancestry(self.tip()).collect();
        let mut ancestry = self.ancestry(head);
        ancestry.find(|sha| branch.contains(sha)).unwrap()
    }

    pub fn mainline(&self) -> Mainline {
        let commits = self.ancestry(self.tip()).map(|sha| &self.node(sha).commit);
        let mut commits: Vec<Commit> = commits.cloned().collect();
        commits.reverse();
        Mainline::new(commits)
    }

    /// `tree` with each of `undo` reverted in turn.
    pub fn revert(&self, tree: &Tree, undo: &[Sha]) -> Merged {
        undo.iter().try_fold(tree.clone(), |tree, sha| {
            merge(self.tree(sha), &tree, self.tree_before(sha))
        })
    }

    /// What the watched branch would be with `head` merged.
    pub fn merged_with(&self, head: &Sha) -> Merged {
        let base = self.tree(self.fork_point(head));
        merge(base, self.tree(self.tip()), self.tree(head))
    }

    fn blob_id(&self, text: &String) -> BlobId {
        let mut blobs = self.blobs.borrow_mut();
        let index = blobs.iter().position(|blob| blob == text);
        let index = index.unwrap_or_else(|| {
            blobs.push(text.clone());
            blobs.len() - 1
        });
        BlobId([u8::try_from(index).unwrap(); 20])
    }
}

impl History for Repository {
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<landbot_blame::Commit>, HistoryError> {
        let commit = |sha: Sha| {
            let (old, new) = (self.tree_before(&sha), self.tree(&sha));
            let change = |path: String| landbot_blame::Change {
                old: old.get(&path).map(|text| self.blob_id(text)),
                new: new.get(&path).map(|text| self.blob_id(text)),
                path,
            };
            landbot_blame::Commit {
                message: self.node(&sha).commit.message.clone(),
                changes: changed_paths(old, new).into_iter().map(change).collect(),
                sha,
            }
        };
        Ok(self.between(good, bad).into_iter().map(commit).collect())
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError> {
        Ok(self.tree(commit).get(path).map(|text| self.blob_id(text)))
    }

    fn top_directories(&self, commit: &Sha) -> Result<Vec<String>, HistoryError> {
        let tops = self.tree(commit).keys().filter_map(|it| it.split_once('/'));
        let tops: BTreeSet<String> = tops.map(|(top, _)| top.to_owned()).collect();
        Ok(tops.into_iter().collect())
    }

    fn find(
        &self,
        commit: &Sha,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, HistoryError> {
        Ok(self
            .tree(commit)
            .keys()
            .filter(|it| wanted(it))
            .cloned()
            .collect())
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, HistoryError> {
        Ok(self.blobs.borrow()[usize::from(id.0[0])].clone().into())
    }
}
