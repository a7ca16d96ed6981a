//! A look at a mirror and at its origin that changes neither.

use std::path::PathBuf;

use anyhow::Result;
use git2::Repository;
use landbot_core::{Sha, model::Branch};

use super::{Mirrors, revert::check_version, upkeep::WATCHED};

pub enum Health {
    /// Nothing has been fetched yet.
    Absent,
    At(Sha),
    Damaged {
        dir: PathBuf,
        cause: String,
    },
}

impl Mirrors {
    /// Fails unless git is new enough and can reach the branch. Of the mirror it reads only the tip and its top tree.
    pub async fn health(&self, branch: &Branch) -> Result<Health> {
        check_version()?;
        let remote = self.remote(&branch.repo).await?;
        remote.look_for(&branch.name).await?;
        if !remote.dir.exists() {
            return Ok(Health::Absent);
        }
        let tip = Repository::open_bare(&remote.dir).and_then(|mirror| {
            let id = match mirror.refname_to_id(WATCHED) {
                Err(error) if error.code() == git2::ErrorCode::NotFound => return Ok(None),
                id => id?,
            };
            mirror.find_commit(id)?.tree().map(|_| Some(id))
        });
        Ok(match tip {
            Ok(None) => Health::Absent,
            Ok(Some(tip)) => Health::At(tip.to_string().parse()?),
            Err(error) => Health::Damaged {
                dir: remote.dir,
                cause: error.message().to_owned(),
            },
        })
    }
}
