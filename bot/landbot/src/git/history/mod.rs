//! Blame's view of a repository on disk. It only reads, and never touches the network.

mod chain;
mod program;

use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Path, PathBuf},
    rc::Rc,
    sync::Arc,
};

use anyhow::{Context, anyhow};
use git2::{ErrorCode, ObjectType, Odb, Oid, Repository};
use landbot_blame::{BlobId, Change, Commit, History, HistoryError, Sha};

use super::diff::Diffs;

pub struct GitHistory {
    repo: Repository,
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
            repo,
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

    /// The commit that a branch, a tag, an id or any other revision names.
    pub fn resolve(&self, rev: &str) -> anyhow::Result<Sha> {
        let id = if self.objects_only {
            let commit = format!("{rev}^{{commit}}");
            program::rev_parse(&self.path, &["--verify", "--end-of-options", &commit]).ok()
        } else {
            let object = self.repo.revparse_single(rev);
            let commit = object.and_then(|object| object.peel_to_commit());
            commit.ok().map(|commit| commit.id().to_string())
        };
        Ok(id.ok_or_else(|| self.unknown(rev))?.parse()?)
    }

    /// When a commit was made, in seconds since 1970.
    pub fn date(&self, sha: &Sha) -> anyhow::Result<i64> {
        Ok(self.commit(sha)?.time().seconds())
    }

    /// Checks that `bad` descends from `good`, by commits that are all here and not too many.
    pub fn check_range(&self, good: &Sha, bad: &Sha) -> anyhow::Result<()> {
        self.chain(good, bad)?;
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
        self.repo.commondir().join("shallow").exists()
    }

    fn command(&self, arguments: &str) -> String {
        format!("`git -C {} {arguments}`", self.path.display())
    }

    fn commit(&self, sha: &Sha) -> Result<git2::Commit<'_>, HistoryError> {
        Oid::from_str(sha.as_str())
            .and_then(|id| self.repo.find_commit(id))
            .map_err(|_| self.unknown(sha.as_str()))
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
        let tree = self.repo.find_tree(id).map_err(|e| self.unreadable(&e))?;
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
            for entry in self.repo.find_tree(id).iter().flatten() {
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

    fn step(&self, before: &git2::Commit, commit: &git2::Commit) -> Result<Commit, HistoryError> {
        let changes = self
            .diffs
            .between(&self.repo, before.tree_id(), commit.tree_id())
            .map_err(|error| self.unreadable(&error))?
            .iter()
            .map(|entry| Change {
                path: String::from_utf8_lossy(&entry.path).into_owned(),
                old: entry.old.and_then(regular_file),
                new: entry.new.and_then(regular_file),
            })
            .filter(|change| change.old != change.new)
            .collect();
        let sha = commit.id().to_string().parse::<Sha>();
        Ok(Commit {
            sha: sha.map_err(|error| HistoryError::Unreadable(error.to_string()))?,
            message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
            changes,
        })
    }
}

impl History for GitHistory {
    fn commits(&self, good: &Sha, bad: &Sha) -> Result<Vec<Commit>, HistoryError> {
        let chain = self.chain(good, bad)?;
        chain
            .windows(2)
            .map(|pair| self.step(&pair[0], &pair[1]))
            .collect()
    }

    fn file(&self, commit: &Sha, path: &str) -> Result<Option<BlobId>, HistoryError> {
        let mut entry = (self.commit(commit)?.tree_id(), DIRECTORY_MODE);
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
        let root = self.directory(self.commit(commit)?.tree_id())?;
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
        let root = self.commit(commit)?.tree_id();
        let mut listing = self.listing.borrow_mut();
        listing.take_if(|(listed, _)| *listed != root);
        let (_, files) = listing.get_or_insert_with(|| (root, self.list(root)));
        Ok(files.iter().filter(|it| wanted(it)).cloned().collect())
    }

    fn moved_submodules(&self, before: &Sha, after: &Sha) -> Result<Vec<String>, HistoryError> {
        let (before, after) = (self.commit(before)?, self.commit(after)?);
        let changed = self
            .diffs
            .between(&self.repo, before.tree_id(), after.tree_id())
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
        let read = |id| {
            let objects = self.repo.odb()?;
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
