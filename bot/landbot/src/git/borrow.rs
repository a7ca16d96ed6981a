//! A mirror that reads the objects of the user's checkout, and so fetches only what that lacks.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result};
use git2::Repository;
use landbot_core::RepoName;
use tempfile::TempDir;

/// A checkout of a repository, or of a fork of it. Nothing is written to it.
pub struct Lender {
    pub repo: RepoName,
    /// Its directory of objects.
    pub objects: PathBuf,
    /// The file that says where its history is cut off, if it is a shallow clone.
    pub shallow: Option<PathBuf>,
}

/// It lasts for one run, because the checkout may later be pruned, moved or deleted.
pub(super) struct Borrower {
    pub repo: RepoName,
    pub dir: TempDir,
    pub is_shallow: bool,
}

impl Lender {
    /// A partial clone has commits without their files, which a fetch would then take for granted.
    fn is_partial(&self) -> bool {
        let packs = fs::read_dir(self.objects.join("pack"))
            .into_iter()
            .flatten();
        (packs.flatten()).any(|it| it.path().extension() == Some("promisor".as_ref()))
    }

    /// `None` if its objects are of no use. Only a fetch with a depth deepens a shallow clone.
    pub(super) fn lend(self, depth: Option<u32>) -> Result<Option<Borrower>> {
        if self.is_partial() || (self.shallow.is_some() && depth.is_none()) {
            return Ok(None);
        }
        let dir = tempfile::Builder::new().prefix("landbot-").tempdir();
        let dir = dir.context("cannot make a temporary directory; check TMPDIR")?;
        Repository::init_bare(&dir)?;
        let objects = self.objects.as_os_str().as_encoded_bytes();
        fs::write(dir.path().join("objects/info/alternates"), objects)?;
        if let Some(shallow) = &self.shallow {
            fs::copy(shallow, dir.path().join("shallow"))?;
        }
        Ok(Some(Borrower {
            repo: self.repo,
            dir,
            is_shallow: self.shallow.is_some(),
        }))
    }
}
