//! Keeps a mirror's objects in a few packs, at a cost that does not grow with its history.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

/// Loose objects are spread evenly over 256 directories, so this many in one is about 2,000 in all.
const MOST_LOOSE_IN_A_DIRECTORY: usize = 8;
/// Each pack is two or three files.
const MOST_PACK_FILES: usize = 60;

pub(super) fn are_too_many(dir: &Path) -> bool {
    let count = |name| std::fs::read_dir(dir.join("objects").join(name)).map_or(0, Iterator::count);
    count("17") > MOST_LOOSE_IN_A_DIRECTORY || count("pack") > MOST_PACK_FILES
}

/// Joins the loose objects and the small packs. It reads no history, deletes no object, and rewrites a
/// large pack only once the rest have grown to half its size. If landbot ends first, git goes on.
pub(super) async fn join(dir: PathBuf) {
    let mut git = tokio::process::Command::new("git");
    git.arg("--git-dir")
        .arg(&dir)
        .args(["repack", "-dnq", "--geometric=2", "--no-write-bitmap-index"])
        .args(["--threads=1", "--window-memory=64m"])
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    if !git.status().await.is_ok_and(|status| status.success()) {
        tracing::warn!("git could not repack the mirror in {}", dir.display());
    }
}
