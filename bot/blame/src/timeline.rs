//! One repository's range, with its files read on demand.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::{BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use crate::{
    BlobId, Change, Commit, HistoryError, Range, Sha,
    code::{Code, Language, squash},
    digest::Digest,
    paths,
};

pub type Result<T> = std::result::Result<T, HistoryError>;

/// File contents are kept up to this many bytes, and then dropped to be read again.
const CACHE_BYTES: usize = 24 << 20;
/// How many deleted files are compared with a new one, to see whether it was renamed.
const RENAME_CANDIDATES: usize = 20;

/// A file before and after a change.
type Versions = (Option<BlobId>, Option<BlobId>);
type Bytes = Rc<Vec<u8>>;

pub struct Timeline<'a> {
    pub range: &'a Range<'a>,
    /// Oldest first.
    pub steps: Vec<Step>,
    /// The files that a partial clone lacks and that blame did without.
    pub skipped: RefCell<BTreeSet<String>>,
    blobs: RefCell<HashMap<BlobId, Bytes>>,
    codes: RefCell<HashMap<(BlobId, Language), Rc<Code>>>,
    cached_bytes: Cell<usize>,
    digests: RefCell<HashMap<Versions, Rc<Digest>>>,
    changed_paths: OnceCell<BTreeSet<String>>,
}

pub struct Step {
    pub sha: Sha,
    pub title: String,
    pub message: String,
    pub changes: Vec<Change>,
    /// The other half of a commit and its revert, which together change nothing.
    pub cancels: Option<usize>,
}

impl Step {
    pub fn change(&self, path: &str) -> Option<&Change> {
        self.changes.iter().find(|change| change.path == path)
    }
}

impl<'a> Timeline<'a> {
    pub fn new(range: &'a Range<'a>) -> Result<Self> {
        let commits = range.history.commits(&range.good, &range.bad)?;
        let cancels = pair_reverts(&commits);
        let steps = commits.into_iter().zip(cancels);
        let steps = steps.map(|(commit, cancels)| Step {
            title: commit.message.lines().next().unwrap_or("").to_owned(),
            message: commit.message,
            sha: commit.sha,
            changes: commit.changes,
            cancels,
        });
        Ok(Self {
            range,
            steps: steps.collect(),
            skipped: RefCell::default(),
            blobs: RefCell::default(),
            codes: RefCell::default(),
            cached_bytes: Cell::default(),
            digests: RefCell::default(),
            changed_paths: OnceCell::new(),
        })
    }

    /// Every path that the range changes, once.
    pub fn changed_paths(&self) -> impl Iterator<Item = &str> {
        let paths = self.changed_paths.get_or_init(|| {
            let changes = self.steps.iter().flat_map(|step| &step.changes);
            changes.map(|change| change.path.clone()).collect()
        });
        paths.iter().map(String::as_str)
    }

    /// The file as the red build had it.
    pub fn at_bad(&self, path: &str) -> Result<Option<BlobId>> {
        self.range.history.file(&self.range.bad, path)
    }

    pub fn before_step(&self, step: usize, path: &str) -> Result<Option<BlobId>> {
        self.range.history.file(self.parent(step), path)
    }

    /// The commit before a step.
    pub fn parent(&self, step: usize) -> &Sha {
        let previous = step.checked_sub(1).map(|step| &self.steps[step].sha);
        previous.unwrap_or(&self.range.good)
    }

    /// A file that blame cannot do without. No blob reads as an empty file.
    pub fn code(&self, path: &str, blob: Option<BlobId>) -> Result<Rc<Code>> {
        let language = Language::of(path);
        let Some(id) = blob else {
            return Ok(Rc::new(Code::new(language, b"")));
        };
        if let Some(code) = self.codes.borrow().get(&(id, language)) {
            return Ok(code.clone());
        }
        let bytes = self.bytes(path, id)?;
        let code = Rc::new(Code::new(language, &bytes));
        self.make_room(3 * bytes.len());
        self.codes.borrow_mut().insert((id, language), code.clone());
        Ok(code)
    }

    /// A file that blame can do without, if a partial clone lacks it.
    pub fn code_if_here(&self, path: &str, blob: Option<BlobId>) -> Result<Option<Rc<Code>>> {
        self.unless_missing(path, self.code(path, blob))
    }

    /// The red build's version of a file, if there is one to read.
    pub fn code_at_bad(&self, path: &str) -> Result<Option<Rc<Code>>> {
        match self.at_bad(path)? {
            None => Ok(None),
            blob => self.code_if_here(path, blob),
        }
    }

    /// Whether the file has these bytes anywhere. Much cheaper than reading it as code.
    pub fn has_bytes(&self, path: &str, blob: BlobId, text: &str) -> Result<bool> {
        Ok(memchr::memmem::find(&self.bytes(path, blob)?, text.as_bytes()).is_some())
    }

    /// The same, for a file that may not exist, or that a partial clone may lack.
    pub fn contains(&self, path: &str, blob: Option<BlobId>, text: &str) -> Result<bool> {
        let Some(id) = blob else { return Ok(false) };
        Ok(self.unless_missing(path, self.has_bytes(path, id, text))? == Some(true))
    }

    /// What a change did, unless a partial clone lacks one of its sides.
    pub fn digest(&self, change: &Change) -> Result<Option<Rc<Digest>>> {
        let versions = (change.old, change.new);
        if let Some(digest) = self.digests.borrow().get(&versions) {
            return Ok(Some(digest.clone()));
        }
        let Some((old, new)) = self.versions(change)? else {
            return Ok(None);
        };
        let digest = Rc::new(Digest::new(&old, &new));
        self.digests.borrow_mut().insert(versions, digest.clone());
        Ok(Some(digest))
    }

    /// A file's text, unless a partial clone lacks it. No blob reads as an empty file.
    pub fn text(&self, path: &str, blob: Option<BlobId>) -> Result<Option<String>> {
        let bytes = self.bytes_if_here(path, blob)?;
        Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// A file's bytes before and after a change, unless a partial clone lacks either.
    pub fn versions(&self, change: &Change) -> Result<Option<(Bytes, Bytes)>> {
        let read = |blob| self.bytes_if_here(&change.path, blob);
        let new = read(change.new)?;
        Ok(read(change.old)?.zip(new))
    }

    fn bytes_if_here(&self, path: &str, blob: Option<BlobId>) -> Result<Option<Bytes>> {
        match blob {
            Some(id) => self.unless_missing(path, self.bytes(path, id)),
            None => Ok(Some(Rc::default())),
        }
    }

    fn unless_missing<T>(&self, path: &str, read: Result<T>) -> Result<Option<T>> {
        if let Err(HistoryError::MissingBlob(_)) = read {
            self.skipped.borrow_mut().insert(path.to_owned());
            return Ok(None);
        }
        read.map(Some)
    }

    /// The command that makes a partial clone fetch what the range changes.
    pub fn fetch_command(&self) -> String {
        let (good, bad) = (self.range.good.short(), self.range.bad.short());
        format!("`git log -p {good}..{bad}`")
    }

    fn bytes(&self, path: &str, id: BlobId) -> Result<Bytes> {
        if let Some(bytes) = self.blobs.borrow().get(&id) {
            return Ok(bytes.clone());
        }
        let bytes = Rc::new(self.range.history.blob(id).map_err(|error| match error {
            HistoryError::MissingBlob(why) => HistoryError::MissingBlob(format!(
                "blame needs `{path}`, but {why}: to fetch it, run {} and `git show {}:{path}` there",
                self.fetch_command(),
                self.range.bad.short(),
            )),
            other => other,
        })?);
        self.make_room(bytes.len());
        self.blobs.borrow_mut().insert(id, bytes.clone());
        Ok(bytes)
    }

    fn make_room(&self, bytes: usize) {
        if self.cached_bytes.get() + bytes > CACHE_BYTES {
            self.blobs.borrow_mut().clear();
            // What is still in use elsewhere takes no more room for being listed here.
            self.codes
                .borrow_mut()
                .retain(|_, code| Rc::strong_count(code) > 1);
            self.cached_bytes.set(0);
        }
        self.cached_bytes.set(self.cached_bytes.get() + bytes);
    }

    /// The change that holds a file's earlier version: its own, or the deletion of its old name.
    pub fn predecessor<'s>(&'s self, step: usize, change: &'s Change) -> Result<&'s Change> {
        let changes = self.steps[step].changes.iter();
        let mut deleted: Vec<&Change> = changes.filter(|other| other.new.is_none()).collect();
        if change.old.is_some() || deleted.is_empty() {
            return Ok(change);
        }
        if let Some(same) = deleted.iter().find(|other| other.old == change.new) {
            return Ok(same);
        }
        deleted.retain(|other| Language::of(&other.path) == Language::of(&change.path));
        deleted.sort_by_key(|other| paths::stem(&other.path) != paths::stem(&change.path));
        let Some(new) = self.code_if_here(&change.path, change.new)? else {
            return Ok(change);
        };
        let new = distinct_lines(&new);
        for other in deleted.into_iter().take(RENAME_CANDIDATES) {
            if let Some(old) = self.code_if_here(&other.path, other.old)? {
                let old = distinct_lines(&old);
                if 2 * old.intersection(&new).count() > old.len().max(new.len()) {
                    return Ok(other);
                }
            }
        }
        Ok(change)
    }
}

fn distinct_lines(code: &Code) -> HashSet<String> {
    code.text().lines().map(squash).collect()
}

/// For each commit, the one that it reverts or is reverted by. A pair is made once,
/// so the revert of a revert is left standing as a change of its own.
fn pair_reverts(commits: &[Commit]) -> Vec<Option<usize>> {
    let mut cancels = vec![None; commits.len()];
    let mut unpaired: HashMap<Vec<&str>, Vec<usize>> = HashMap::new();
    for (index, commit) in commits.iter().enumerate() {
        let paths = commit.changes.iter().map(|change| change.path.as_str());
        let earlier = unpaired.entry(paths.collect()).or_default();
        match earlier
            .iter()
            .rposition(|&at| reverts(commit, &commits[at]))
        {
            Some(position) => {
                let reverted = earlier.remove(position);
                (cancels[reverted], cancels[index]) = (Some(index), Some(reverted));
            }
            None => earlier.push(index),
        }
    }
    cancels
}

/// Both commits change the same paths. If others changed them in between, only the message tells.
fn reverts(later: &Commit, earlier: &Commit) -> bool {
    let mut pairs = later.changes.iter().zip(&earlier.changes);
    let undoes = pairs.all(|(later, earlier)| (later.old, later.new) == (earlier.new, earlier.old));
    let says_so = later.message.split("reverts commit ").skip(1).any(|rest| {
        let id = crate::code::words(rest).next().unwrap_or_default();
        id.len() >= 7 && earlier.sha.as_str().starts_with(id)
    });
    let title = earlier.message.lines().next().unwrap_or_default();
    let is_titled_so = later.message.starts_with(&format!("Revert \"{title}\""));
    !later.changes.is_empty() && (undoes || says_so || is_titled_so)
}
