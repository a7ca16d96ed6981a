//! A linear history in memory.

use std::collections::{BTreeMap, BTreeSet};

use landbot_blame::{BlobId, Change, Commit, History, HistoryError, Sha};

#[derive(Default)]
pub struct Memory {
    pub name: String,
    /// Each commit's title and files, oldest first.
    pub commits: Vec<(String, BTreeMap<String, BlobId>)>,
    /// The index of the good build's commit.
    pub good: usize,
    blobs: Vec<String>,
    /// The contents that a partial clone would lack.
    pub absent: BTreeSet<BlobId>,
    /// The submodules that have moved, each with the index of the commit that moved it.
    pub submodules: Vec<(usize, String)>,
}

impl Memory {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }

    pub fn sha(index: usize) -> Sha {
        format!("{index:012x}{:028}", 0).parse().unwrap()
    }

    pub fn index(sha: &Sha) -> usize {
        usize::from_str_radix(sha.short(), 16).unwrap()
    }

    pub fn commit(&mut self, title: &str) {
        let files = self.commits.last().map(|(_, files)| files.clone());
        self.commits
            .push((title.to_owned(), files.unwrap_or_default()));
    }

    /// The newest commit's files.
    pub fn files(&mut self) -> &mut BTreeMap<String, BlobId> {
        &mut self.commits.last_mut().unwrap().1
    }

    pub fn read(&mut self, path: &str) -> String {
        let id = self.files()[path];
        String::from_utf8(self.blob(id).unwrap()).unwrap()
    }

    pub fn write(&mut self, path: &str, text: &str) {
        let known = self.blobs.iter().position(|blob| blob == text);
        let index = known.unwrap_or_else(|| {
            self.blobs.push(text.to_owned());
            self.blobs.len() - 1
        });
        let id = BlobId([u8::try_from(index).unwrap(); 20]);
        self.files().insert(path.to_owned(), id);
    }

    fn tree(&self, commit: &Sha) -> &BTreeMap<String, BlobId> {
        &self.commits[Self::index(commit)].1
    }
}

impl History for Memory {
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<Commit>, HistoryError> {
        let steps = (Self::index(good) + 1..=Self::index(bad)).map(|index| {
            let ((_, old), (title, new)) = (&self.commits[index - 1], &self.commits[index]);
            let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
            let changes = paths.into_iter().map(|path| Change {
                path: path.clone(),
                old: old.get(path).copied(),
                new: new.get(path).copied(),
            });
            Commit {
                sha: Self::sha(index),
                message: title.clone(),
                changes: changes.filter(|it| it.old != it.new).collect(),
            }
        });
        Ok(steps.collect())
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError> {
        Ok(self.tree(commit).get(path).copied())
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
        let paths = self.tree(commit).keys();
        Ok(paths.filter(|it| wanted(it)).cloned().collect())
    }

    fn changes_to(
        &self,
        last: &Sha,
        paths: &[&str],
        _: usize,
        _: usize,
    ) -> Result<Vec<Commit>, HistoryError> {
        let is_watched = |change: &Change| paths.iter().any(|it| change.path.starts_with(it));
        let commits = self.commits(&Self::sha(0), last)?.into_iter().rev();
        Ok(commits
            .filter(|it| it.changes.iter().any(is_watched))
            .collect())
    }

    fn moved_submodules(&self, _: &Sha, after: &Sha) -> Result<Vec<String>, HistoryError> {
        let moved = self.submodules.iter();
        let moved = moved.filter(|(index, _)| *index == Self::index(after));
        Ok(moved.map(|(_, path)| path.clone()).collect())
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, HistoryError> {
        if self.absent.contains(&id) {
            return Err(HistoryError::MissingBlob("the clone lacks it".to_owned()));
        }
        Ok(self.blobs[usize::from(id.0[0])].clone().into_bytes())
    }
}
