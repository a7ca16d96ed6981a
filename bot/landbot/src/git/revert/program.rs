//! Three-way merges, by the git program. Only it follows renames and attributes as `git revert` does.
//!
//! It runs with no configuration but the mirror's own. A repository can name a merge driver in its
//! attributes, but only configuration can give one a command, so nothing of the repository's is run.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use git2::{Commit, FileMode, Oid, Repository, Signature, Time, Tree};

use super::{ChangedEntry, Reverted, changed_entries};

const ATTRIBUTES: &str = ".gitattributes";
/// The first git whose `merge-tree` makes a real merge.
const LEAST_VERSION: [u32; 2] = [2, 38];

/// Fails if the git program is missing or too old to merge.
pub fn check_version() -> Result<()> {
    let output = Command::new("git").arg("--version").output();
    let said = output.context("cannot run git; install it")?.stdout;
    let said = String::from_utf8_lossy(&said);
    let numbers = said
        .split([' ', '.'])
        .filter_map(|it| it.trim().parse::<u32>().ok());
    let [major, minor] = LEAST_VERSION;
    ensure!(
        numbers.take(2).ge(LEAST_VERSION),
        "reverts need git {major}.{minor} or later, and this is {}; install a newer one",
        said.trim()
    );
    Ok(())
}

/// Merges the trees `ours` and `theirs`. `changes` are the differences between `theirs` and `base`.
pub(super) fn merge(
    repo: &Repository,
    base: Oid,
    ours: &Tree<'_>,
    theirs: Oid,
    changes: &[ChangedEntry],
) -> Result<Reverted> {
    // Before git 2.40, `merge-tree` takes its base only from history, and attributes only from a work tree.
    let root = repo.find_commit(commit(repo, base, &[])?)?;
    let sides = [
        commit(repo, ours.id(), &[&root])?.to_string(),
        commit(repo, theirs, &[&root])?.to_string(),
    ];
    let work_tree = tempfile::tempdir().context("cannot make a temporary directory")?;
    write_attributes(repo, base, ours, changes, work_tree.path())?;
    let output = Command::new("git")
        .args(["merge-tree", "--write-tree", "--name-only", "--no-messages"])
        .arg("-z")
        .args(&sides)
        .current_dir(&work_tree)
        .env_clear()
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
        .env("GIT_DIR", repo.path())
        .env("GIT_WORK_TREE", work_tree.path())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_ATTR_NOSYSTEM", "1")
        .output()
        .context("cannot run git; install it")?;

    let printed = String::from_utf8_lossy(&output.stdout);
    let mut fields = printed.split_terminator('\0');
    let tree = fields.next().and_then(|id| id.parse().ok());
    match (output.status.code(), tree) {
        (Some(0), Some(tree)) => Ok(Reverted::Tree(tree)),
        (Some(1), Some(_)) => {
            // git moves a file out of a directory's way by adding its side to its name.
            let plain = |path: &str| match path.rsplit_once('~') {
                Some((path, side)) if sides.iter().any(|it| it == side) => path.to_owned(),
                _ => path.to_owned(),
            };
            let mut paths: BTreeSet<String> = fields.map(plain).collect();
            // A directory that was split in two conflicts in no one file.
            if paths.is_empty() {
                paths.extend((changes.iter()).map(|it| String::from_utf8_lossy(&it.path).into()));
            }
            Ok(Reverted::Conflict(paths.into_iter().collect()))
        }
        _ => {
            check_version()?;
            // As one of libgit2's errors, it has the mirror checked for damage.
            let said = String::from_utf8_lossy(&output.stderr);
            Err(git2::Error::from_str(&format!("git cannot merge: {}", said.trim())).into())
        }
    }
}

/// A commit that is the same each time, so that asking again adds nothing to the mirror.
fn commit(repo: &Repository, tree: Oid, parents: &[&Commit<'_>]) -> Result<Oid> {
    let who = Signature::new("landbot", "landbot@localhost", &Time::new(0, 0))?;
    Ok(repo.commit(None, &who, &who, "Merge", &repo.find_tree(tree)?, parents)?)
}

/// Checks out the attribute files of `ours` that can apply to the changed files, wherever they are now.
fn write_attributes(
    repo: &Repository,
    base: Oid,
    ours: &Tree<'_>,
    changes: &[ChangedEntry],
    work_tree: &Path,
) -> Result<()> {
    fn path(entry: &ChangedEntry) -> &Path {
        Path::new(OsStr::from_bytes(&entry.path))
    }
    let mut new_names = Vec::new();
    if (changes.iter()).any(|it| it.new.is_some() && ours.get_path(path(it)).is_err()) {
        new_names = changed_entries(repo, base, ours.id())?;
        new_names.retain(|entry| entry.old.is_none());
    }
    let files = changes.iter().chain(&new_names).map(path);
    let directories: BTreeSet<&Path> = files.flat_map(|it| it.ancestors().skip(1)).collect();
    for directory in directories {
        // A tree's names come from outside, and must not lead out of the work tree.
        let is_inside = (directory.components()).all(|it| matches!(it, Component::Normal(_)));
        let file = directory.join(ATTRIBUTES);
        let Some(entry) = ours.get_path(&file).ok().filter(|_| is_inside) else {
            continue;
        };
        if [FileMode::Blob, FileMode::BlobExecutable]
            .map(i32::from)
            .contains(&entry.filemode())
        {
            std::fs::create_dir_all(work_tree.join(directory))?;
            std::fs::write(work_tree.join(file), repo.find_blob(entry.id())?.content())?;
        }
    }
    Ok(())
}
