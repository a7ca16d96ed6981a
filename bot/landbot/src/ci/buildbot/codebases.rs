//! Builds of several codebases. Only their source stamps say which repository each codebase is.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result};
use landbot_core::{
    Sha,
    model::{Branch, Codebase},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;

use super::master::{Master, WireBuild};

/// What a build was asked to take of one codebase.
#[derive(Deserialize)]
struct Stamp {
    codebase: String,
    repository: String,
    branch: Option<String>,
    revision: Option<String>,
    patch: Option<Value>,
}

/// The source stamps of build requests, by id. They never change, and a listing overlaps the one before.
#[derive(Default)]
pub(super) struct Stamps(Mutex<HashMap<u64, Arc<[Stamp]>>>);

/// What a build with codebases is to a watched branch.
pub(super) enum Relation {
    /// It built this commit, along with these codebases.
    Built(Sha, Vec<Codebase>),
    /// It built another branch, a patch or a pull request, or stopped before it had a commit.
    Aside,
    /// None of its codebases is the branch's repository.
    Unrelated,
}

impl Stamps {
    async fn of(&self, master: &Master, request: u64) -> Result<Arc<[Stamp]>> {
        const MOST_KEPT: usize = 5000;
        #[derive(Deserialize)]
        struct Request {
            buildsetid: u64,
        }
        #[derive(Deserialize)]
        struct Buildset {
            sourcestamps: Vec<Stamp>,
        }
        if let Some(known) = self.0.lock().await.get(&request) {
            return Ok(known.clone());
        }
        let unknown = || {
            format!(
                "Buildbot at {} has no build request {request}",
                master.url()
            )
        };
        let found = master
            .list(&format!("buildrequests/{request}"), "buildrequests")
            .await?
            .pop();
        let Request { buildsetid } = found.with_context(unknown)?;
        let found = master
            .list(&format!("buildsets/{buildsetid}"), "buildsets")
            .await?
            .pop();
        let Buildset { sourcestamps } = found.with_context(unknown)?;
        let mut known = self.0.lock().await;
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        Ok(known.entry(request).or_insert(sourcestamps.into()).clone())
    }

    pub async fn relation(
        &self,
        master: &Master,
        build: &WireBuild,
        branch: &Branch,
    ) -> Result<Relation> {
        let Some(request) = build.buildrequestid else {
            return Ok(Relation::Aside);
        };
        let stamps = self.of(master, request).await?;
        let codebases = Vec::from_iter(stamps.iter().map(|stamp| Codebase {
            name: stamp.codebase.clone(),
            repository: without_login(&stamp.repository),
            commit: build.got_revision(&stamp.codebase),
        }));
        let Some(own) = Codebase::position(&codebases, &branch.repo) else {
            return Ok(Relation::Unrelated);
        };
        let is_proposal = |stamp: &Stamp| {
            stamp.patch.is_some()
                || stamp
                    .branch
                    .as_ref()
                    .is_some_and(|it| it.starts_with("refs/pull/"))
        };
        let named = stamps[own].branch.as_deref().filter(|it| !it.is_empty());
        let is_of_branch =
            named.is_none_or(|it| it.trim_start_matches("refs/heads/") == branch.name);
        let asked = || stamps[own].revision.as_ref()?.parse().ok();
        Ok(match codebases[own].commit.clone().or_else(asked) {
            Some(commit) if is_of_branch && !stamps.iter().any(is_proposal) => {
                Relation::Built(commit, codebases)
            }
            _ => Relation::Aside,
        })
    }
}

/// A master may have a token in a repository's address, and builds are stored.
fn without_login(address: &str) -> String {
    address.rsplit('@').next().unwrap_or_default().to_owned()
}
