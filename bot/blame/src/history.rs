//! All that blame asks of a repository.

use crate::Sha;

/// Read access to one repository. Paths are relative to its root and use `/`.
pub trait History {
    /// The commits that lead from `good` to `bad`, oldest first, each the parent of the next.
    /// A merge is one step, which holds all that it brought in.
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<Commit>, HistoryError>;

    /// The regular file at `path`, if `commit` has one there.
    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError>;

    /// The names of the directories at the root of `commit`.
    fn top_directories(&self, commit: &Sha) -> Result<Vec<String>, HistoryError>;

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, HistoryError>;

    /// The paths of the regular files of `commit` that `wanted` picks. It may walk the whole
    /// tree, so blame asks only when nothing cheaper has found a file.
    fn find(
        &self,
        _commit: &Sha,
        _wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, HistoryError> {
        Ok(Vec::new())
    }

    /// The commits that changed one of `paths`, which may be directories, among `last` and the
    /// `depth` first parents before it. They come newest first, up to `most` for each path, and
    /// may lack their messages.
    fn changes_to(
        &self,
        _last: &Sha,
        _paths: &[&str],
        _depth: usize,
        _most: usize,
    ) -> Result<Vec<Commit>, HistoryError> {
        Ok(Vec::new())
    }

    /// The paths of the submodules that are pinned differently in the two commits.
    fn moved_submodules(&self, _before: &Sha, _after: &Sha) -> Result<Vec<String>, HistoryError> {
        Ok(Vec::new())
    }
}

/// Names a file's content: equal ids mean equal bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlobId(pub [u8; 20]);

#[derive(Clone, Debug)]
pub struct Commit {
    pub sha: Sha,
    pub message: String,
    /// The regular files that differ from the step before. A rename is a deletion and an addition.
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub path: String,
    pub old: Option<BlobId>,
    pub new: Option<BlobId>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HistoryError {
    /// A partial clone lacks a file's content. The text says how to fetch it.
    #[error("{0}")]
    MissingBlob(String),
    #[error("{0}")]
    Unreadable(String),
}

/// The commits of one repository that a red build holds and the last green one did not.
pub struct Range<'a> {
    /// A label, echoed in the suspects.
    pub repo: String,
    pub history: &'a dyn History,
    pub good: Sha,
    pub bad: Sha,
}
