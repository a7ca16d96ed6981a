//! Blame's view of a repository on disk. It only reads, and never touches the network.

mod chain;
mod past;
mod program;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{Context, anyhow};
use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};
use landbot_blame::{BlobId, Change, Commit, History, HistoryError, Sha};

use super::diff::{ChangedEntry, Diffs};

pub struct GitHistory {
    repo: RefCell<Rc<Repository>>,
    /// How many commits and files have been read since `repo` was opened.
    reads: Cell<usize>,
    /// Where the user's git commands should run.
    path: PathBuf,
    /// Whether libgit2 knows only the objects, so that names must go through the git program.
    objects_only: bool,
    /// Blame probes many paths in a few directories, and libgit2 does not keep large trees.
    directories: RefCell<HashMap<Oid, Rc<Directory>>>,
    /// The last tree that was searched, and its regular files.
    listing: RefCell<Option<(Oid, Vec<String>)>>,
    diffs: Arc<Diffs>,
}

/// The id and mode of each entry, by name.
type Directory = HashMap<Vec<u8>, (Oid, i32)>;

/// How many commits and files are read before the repository is opened afresh.
const READS_PER_OPENING: usize = 500;
const DIRECTORY_MODE: i32 = 0o040000;
const SUBMODULE_MODE: i32 = 0o160000;

impl GitHistory {
    /// Opens the checkout or bare repository that holds `path`.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // git does not hash what it reads either, and hashing would double the cost of blame.
        git2::opts::strict_hash_verification(false);
        let (repo, objects_only) = match Repository::discover(path) {
            Ok(repo) => (repo, false),
            Err(error) if error.code() == ErrorCode::NotFound => {
                return Err(anyhow!("{} is not in a git repository", path.display()));
            }
            Err(_) => (open_objects(path)?, true),
        };
        Ok(Self {
            repo: RefCell::new(Rc::new(repo)),
            reads: Cell::default(),
            path: path.to_owned(),
            objects_only,
            directories: RefCell::default(),
            listing: RefCell::default(),
            diffs: Arc::default(),
        })
    }

    pub(super) fn with_diffs(self, diffs: Arc<Diffs>) -> Self {
        Self { diffs, ..self }
    }

    fn repo(&self) -> Rc<Repository> {
        self.repo.borrow().clone()
    }

    /// libgit2 keeps every tree that it has parsed and every page of a pack that it has touched, and
    /// only unsafe calls can limit that. Opening the repository afresh lets both go.
    fn count_read(&self) {
        self.reads.set((self.reads.get() + 1) % READS_PER_OPENING);
        if self.reads.get() == 0
            && !self.objects_only
            && let Ok(repo) = Repository::open(self.repo().path())
        {
            self.repo.replace(Rc::new(repo));
        }
    }

    /// The commit that a branch, a tag, an id or any other revision names.
    pub fn resolve(&self, rev: &str) -> anyhow::Result<Sha> {
        let id = if self.objects_only {
            let commit = format!("{rev}^{{commit}}");
            program::rev_parse(&self.path, &["--verify", "--end-of-options", &commit]).ok()
        } else {
            let repo = self.repo();
            let object = repo.revparse_single(rev);
            let commit = object.and_then(|object| object.peel_to_commit());
            commit.ok().map(|commit| commit.id().to_string())
        };
        Ok(id.ok_or_else(|| self.unknown(rev))?.parse()?)
    }

    /// When a commit was made, in seconds since 1970.
    pub fn date(&self, sha: &Sha) -> anyhow::Result<i64> {
        Ok(self.commit(&self.repo(), sha)?.time().seconds())
    }

    /// Checks that `bad` descends from `good`, by commits that are all here and not too many.
    pub fn check_range(&self, good: &Sha, bad: &Sha) -> anyhow::Result<()> {
        self.chain(&self.repo(), good, bad)?;
        Ok(())
    }

    fn unknown(&self, rev: &str) -> HistoryError {
        let fetch = if self.is_shallow() {
            "fetch --unshallow"
        } else {
            "fetch"
        };
        HistoryError::Unreadable(format!(
            "{} has no commit `{rev}`: check its spelling, or run {}",
            self.path.display(),
            self.command(fetch)
        ))
    }

    fn is_shallow(&self) -> bool {
        if self.objects_only {
            let answer = program::rev_parse(&self.path, &["--is-shallow-repository"]);
            return answer.is_ok_and(|answer| answer == "true");
        }
        self.repo().commondir().join("shallow").exists()
    }

    fn command(&self, arguments: &str) -> String {
        format!("`git -C {} {arguments}`", self.path.display())
    }

    fn commit<'r>(
        &self,
        repo: &'r Repository,
        sha: &Sha,
    ) -> Result<git2::Commit<'r>, HistoryError> {
        Oid::from_str(sha.as_str())
            .and_then(|id| repo.find_commit(id))
            .map_err(|_| self.unknown(sha.as_str()))
    }

    fn tree_id(&self, commit: &Sha) -> Result<Oid, HistoryError> {
        Ok(self.commit(&self.repo(), commit)?.tree_id())
    }

    fn unreadable(&self, error: &git2::Error) -> HistoryError {
        let path = self.path.display();
        HistoryError::Unreadable(match error.code() {
            ErrorCode::NotFound => format!(
                "{path} lacks directories that blame must read, as a partial clone does: run {}",
                self.command("fetch --refetch --no-filter")
            ),
            _ => format!("cannot read {path}: {}", error.message()),
        })
    }

    fn directory(&self, id: Oid) -> Result<Rc<Directory>, HistoryError> {
        if let Some(directory) = self.directories.borrow().get(&id) {
            return Ok(directory.clone());
        }
        let repo = self.repo();
        let tree = repo.find_tree(id).map_err(|e| self.unreadable(&e))?;
        let entries = tree
            .iter()
            .map(|entry| (entry.name_bytes().to_vec(), (entry.id(), entry.filemode())));
        let directory = Rc::new(entries.collect::<Directory>());
        self.directories.borrow_mut().insert(id, directory.clone());
        Ok(directory)
    }

    /// The regular files under a tree, but for those in directories that a partial clone lacks.
    fn list(&self, root: Oid) -> Vec<String> {
        let mut files = Vec::new();
        let mut pending = vec![(String::new(), root)];
        while let Some((directory, id)) = pending.pop() {
            for entry in self.repo().find_tree(id).iter().flatten() {
                let path = directory.clone() + &String::from_utf8_lossy(entry.name_bytes());
                if entry.filemode() == DIRECTORY_MODE {
                    pending.push((path + "/", entry.id()));
                } else if regular_file((entry.id(), entry.filemode())).is_some() {
                    files.push(path);
                }
            }
        }
        files
    }

    fn changes(&self, before: Oid, after: Oid) -> Result<Vec<Change>, HistoryError> {
        self.count_read();
        let changed = self
            .diffs
            .between(&self.repo(), before, after)
            .map_err(|error| self.unreadable(&error))?;
        Ok(changed_files(&changed))
    }
}

fn changed_files(changed: &[ChangedEntry]) -> Vec<Change> {
    let changes = changed.iter().map(|entry| Change {
        path: String::from_utf8_lossy(&entry.path).into_owned(),
        old: entry.old.and_then(regular_file),
        new: entry.new.and_then(regular_file),
    });
    changes.filter(|change| change.old != change.new).collect()
}

impl History for GitHistory {
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<Commit>, HistoryError> {
        let describe = |commit: &git2::Commit| {
            let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
            (commit.id(), commit.tree_id(), message)
        };
        let chain: Vec<_> = self
            .chain(&self.repo(), good, bad)?
            .iter()
            .map(describe)
            .collect();
        let steps = chain.iter().zip(chain.iter().skip(1));
        let commits = steps.map(|((_, before, _), (id, after, message))| {
            let sha = id.to_string().parse::<Sha>();
            Ok(Commit {
                sha: sha.map_err(|error| HistoryError::Unreadable(error.to_string()))?,
                message: message.clone(),
                changes: self.changes(*before, *after)?,
            })
        });
        commits.collect()
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError> {
        let mut entry = (self.tree_id(commit)?, DIRECTORY_MODE);
        for name in path.split('/') {
            if entry.1 != DIRECTORY_MODE {
                return Ok(None);
            }
            match self.directory(entry.0)?.get(name.as_bytes()) {
                Some(&next) => entry = next,
                None => return Ok(None),
            }
        }
        Ok(regular_file(entry))
    }

    fn top_directories(&self, commit: &Sha) -> Result<Vec<String>, HistoryError> {
        let root = self.directory(self.tree_id(commit)?)?;
        let mut names: Vec<String> = root
            .iter()
            .filter(|(_, (_, mode))| *mode == DIRECTORY_MODE)
            .map(|(name, _)| String::from_utf8_lossy(name).into_owned())
            .collect();
        names.sort();
        Ok(names)
    }

    fn find(
        &self,
        commit: &Sha,
        wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<String>, HistoryError> {
        let root = self.tree_id(commit)?;
        let mut listing = self.listing.borrow_mut();
        listing.take_if(|(listed, _)| *listed != root);
        let (_, files) = listing.get_or_insert_with(|| (root, self.list(root)));
        Ok(files.iter().filter(|it| wanted(it)).cloned().collect())
    }

    fn changes_to(
        &self,
        last: &Sha,
        paths: &[&str],
        depth: usize,
        most: usize,
    ) -> Result<Vec<Commit>, HistoryError> {
        self.walk_back(last, paths, depth, most)
    }

    fn moved_submodules(&self, before: &Sha, after: &Sha) -> Result<Vec<String>, HistoryError> {
        let (before, after) = (self.tree_id(before)?, self.tree_id(after)?);
        let changed = self
            .diffs
            .between(&self.repo(), before, after)
            .map_err(|error| self.unreadable(&error))?;
        let moved = changed.iter().filter(|entry| {
            let mut sides = entry.old.iter().chain(&entry.new);
            sides.any(|(_, mode)| *mode == SUBMODULE_MODE)
        });
        Ok(moved
            .map(|entry| String::from_utf8_lossy(&entry.path).into_owned())
            .collect())
    }

    fn blob(&self, id: BlobId) -> Result<Vec<u8>, HistoryError> {
        self.count_read();
        let repo = self.repo();
        let read = |id| {
            let objects = repo.odb()?;
            let object = objects.read(Oid::from_bytes(id)?)?;
            Ok((object.kind() == ObjectType::Blob).then(|| object.data().to_vec()))
        };
        read(&id.0)
            .map(Option::unwrap_or_default)
            .map_err(|error: git2::Error| match error.code() {
                ErrorCode::NotFound => HistoryError::MissingBlob(format!(
                    "{} lacks its content, as a partial clone does",
                    self.path.display()
                )),
                _ => self.unreadable(&error),
            })
    }
}

/// Opens just the objects of a repository whose format libgit2 refuses, such as reftable.
fn open_objects(path: &Path) -> anyhow::Result<Repository> {
    let arguments = ["--path-format=absolute", "--git-path", "objects"];
    let directory = program::rev_parse(path, &arguments)
        .with_context(|| format!("cannot open the repository at {}", path.display()))?;
    let objects = Odb::new()?;
    objects.add_disk_alternate(&directory)?;
    Ok(Repository::from_odb(objects)?)
}

fn regular_file((id, mode): (Oid, i32)) -> Option<BlobId> {
    let is_regular = mode & 0o170000 == 0o100000;
    id.as_bytes()
        .try_into()
        .ok()
        .filter(|_| is_regular)
        .map(BlobId)
}

#[cfg(test)]
mod tests;
