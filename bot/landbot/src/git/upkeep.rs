//! Keeps one mirror up to date: makes it, and makes it again if it is damaged.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures_util::FutureExt;
use git2::Repository;
use tokio::{task::JoinHandle, time::timeout};

use super::{packs, remote::Remote};

pub(super) const WATCHED: &str = "refs/landbot/watched";
/// A check of a large repository takes minutes. Its verdict is then picked up by a later update.
const WAIT_FOR_CHECK: Duration = Duration::from_secs(10);
/// An error that was no sign of damage starts no other check for this long.
const CLEARED_FOR: Duration = Duration::from_secs(3600);
/// What git says when the fault is not the mirror's.
const NOT_DAMAGE: [&str; 9] = [
    "gave the App no token",
    "cannot reach GitHub",
    "it took more than",
    "unable to access 'http",
    "Authentication failed",
    "' not found",
    "couldn't find remote ref",
    "RPC failed",
    "No space left",
];

pub(super) struct Fetch {
    pub remote: Remote,
    pub branch: String,
    /// Makes a first fetch shallow.
    pub depth: Option<u32>,
}

#[derive(Default)]
struct Health {
    /// The latest error that may be a sign of damage.
    symptom: Option<String>,
    examined: HashMap<String, Instant>,
}

#[derive(Default)]
pub(super) struct Upkeep {
    health: Mutex<Health>,
    /// The check for damage that is under way, or else the repack, which would make a check miss objects.
    /// It ends with whether the mirror is damaged. An update holds the lock throughout.
    check: tokio::sync::Mutex<Option<JoinHandle<bool>>>,
}

impl Upkeep {
    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().expect("no panic under the lock")
    }

    /// Has the mirror checked at its next update.
    pub fn suspect(&self, error: &anyhow::Error) {
        let symptom = format!("{error:#}");
        let mut health = self.health();
        health.examined.retain(|_, at| at.elapsed() < CLEARED_FOR);
        if !health.examined.contains_key(&symptom)
            && !NOT_DAMAGE.iter().any(|words| symptom.contains(words))
        {
            health.symptom = Some(symptom);
        }
    }

    pub async fn update(&self, fetch: &Fetch) -> Result<()> {
        let (mut check, dir) = (self.check.lock().await, &fetch.remote.dir);
        self.remove_if_damaged(&mut check, dir).await?;
        let Err(error) = fetch.run().await else {
            if check.is_none() && packs::are_too_many(dir) {
                let join = packs::join(dir.clone());
                *check = Some(tokio::spawn(join.map(|()| false)));
            }
            return Ok(());
        };
        let was_locked = sweep(dir);
        if !was_locked {
            self.suspect(&error);
        }
        if was_locked || self.remove_if_damaged(&mut check, dir).await? {
            fetch.run().await
        } else {
            Err(error)
        }
    }

    async fn remove_if_damaged(
        &self,
        check: &mut Option<JoinHandle<bool>>,
        dir: &Path,
    ) -> Result<bool> {
        let mut wait = Duration::ZERO;
        if check.is_none() {
            let mut health = self.health();
            if let Some(symptom) = health.symptom.take().filter(|_| dir.exists()) {
                health.examined.insert(symptom, Instant::now());
                (*check, wait) = (
                    Some(tokio::spawn(is_damaged(dir.to_owned()))),
                    WAIT_FOR_CHECK,
                );
            }
        }
        let Some(running) = check else {
            return Ok(false);
        };
        let Ok(verdict) = timeout(wait, running).await else {
            return Ok(false);
        };
        *check = None;
        if !verdict? {
            return Ok(false);
        }
        tracing::warn!(
            "the mirror in {} is damaged, and is made again",
            dir.display()
        );
        self.health().examined.clear();
        let removed = if dir.is_dir() {
            tokio::fs::remove_dir_all(dir).await
        } else {
            tokio::fs::remove_file(dir).await
        };
        removed.with_context(|| format!("cannot remove {}", dir.display()))?;
        Ok(true)
    }
}

impl Fetch {
    async fn run(&self) -> Result<()> {
        let dir = &self.remote.dir;
        let opened = Repository::open_bare(dir).or_else(|_| Repository::init_bare(dir));
        let is_first = opened
            .with_context(|| format!("cannot make a mirror in {}", dir.display()))?
            .refname_to_id(WATCHED)
            .is_err();
        if is_first {
            tracing::info!(
                "making a mirror in {}; for a large repository this takes a while",
                dir.display()
            );
        }
        let refspec = format!("+refs/heads/{}:{WATCHED}", self.branch);
        self.remote
            .fetch(&refspec, self.depth.filter(|_| is_first), is_first)
            .await
    }
}

/// Removes what a git that failed or was killed leaves: half a pack, which keeps a full disk full, and
/// the branch's lock. Returns whether there was a lock.
fn sweep(dir: &Path) -> bool {
    let packs = std::fs::read_dir(dir.join("objects/pack"));
    for file in packs.into_iter().flatten().flatten() {
        if file.file_name().as_encoded_bytes().starts_with(b"tmp_") {
            std::fs::remove_file(file.path()).ok();
        }
    }
    std::fs::remove_file(dir.join(format!("{WATCHED}.lock"))).is_ok()
}

async fn is_damaged(dir: PathBuf) -> bool {
    // From the tip as it is now, because a fetch may move it past the objects that git has listed.
    let tip = Repository::open_bare(&dir).and_then(|repo| repo.refname_to_id(WATCHED));
    let mut fsck = tokio::process::Command::new("git");
    fsck.arg("--git-dir")
        .arg(dir)
        .args(["fsck", "--no-dangling", "--no-progress"])
        .args(tip.map(|tip| tip.to_string()))
        .env("LC_ALL", "C")
        .stdin(Stdio::null())
        .kill_on_drop(true);
    // These are about how the project wrote its history, and a new clone would have them too.
    let is_remark = |line: &str| {
        ["error in ", "warning", "notice"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    fsck.output().await.is_ok_and(|output| {
        let said = [output.stdout, output.stderr].concat();
        !output.status.success() && !String::from_utf8_lossy(&said).lines().all(is_remark)
    })
}
