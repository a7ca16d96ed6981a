//! The open pull requests into a branch, and the paths that each changes.
//!
//! The list costs next to nothing: it joins a GraphQL request that is sent anyway, or else comes by REST, where
//! an unchanged one is free. To list a pull request's files GitHub must work out its diff, and many at once
//! time out. So files are asked for once for each head, a few at a time.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use futures_util::future::{join_all, try_join_all};
use landbot_core::{
    PrNumber, RepoName, Sha, Span, Time,
    model::{Branch, Glance},
};
use serde::Deserialize;
use serde_json::Value;

use super::{
    GitHub, escaped,
    graphql::Query,
    rest::is_hidden,
    transport::lock,
    wire::{each, nodes},
};

const MOST_LISTED: usize = 50;
const MOST_IN_A_REQUEST: usize = 10;
const MOST_KEPT: usize = 1000;
/// A diff that GitHub cannot work out takes ten seconds to fail, so it is left alone for this long.
const REST_AFTER_FAILURE: Span = Span::seconds(5 * 60);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Listed {
    number: PrNumber,
    #[serde(rename = "headRefOid")]
    head: Sha,
}

#[derive(Clone)]
enum Paths {
    Read(Vec<String>),
    /// With when to ask again.
    Unread(Time),
}

/// By base branch, pull request and head.
#[derive(Default)]
pub(super) struct KnownPaths(BTreeMap<(Branch, Listed), Paths>);

/// Adds the list to a GraphQL request.
pub(super) fn ask(query: &mut Query, branch: &Branch) {
    let name = query.text(&branch.name);
    let newest = format!("first: {MOST_LISTED}, orderBy: {{ field: UPDATED_AT, direction: DESC }}");
    let list = format!("pullRequests(states: OPEN, baseRefName: {name}, {newest})");
    query.ask(
        &branch.repo,
        &format!("{list} {{ nodes {{ number headRefOid }} }}"),
    );
}

impl GitHub {
    /// From the answer to [`ask`].
    pub(super) async fn open_into_by_graphql(
        &self,
        branch: &Branch,
        answer: &Value,
    ) -> Result<Vec<Glance>> {
        self.glances(branch, nodes(&answer["pullRequests"])?).await
    }

    pub(super) async fn open_into_by_rest(&self, branch: &Branch) -> Result<Vec<Glance>> {
        let path = format!(
            "pulls?state=open&base={}&sort=updated&direction=desc&per_page={MOST_LISTED}",
            escaped(&branch.name)
        );
        let reply = self.get(&branch.repo, &path).await?;
        if is_hidden(&reply) && !self.serves(&branch.repo) {
            return Ok(Vec::new());
        }
        let listed = |pull: &Value| {
            anyhow::Ok(Listed {
                number: PrNumber::deserialize(&pull["number"])?,
                head: Sha::deserialize(&pull["head"]["sha"])?,
            })
        };
        let listed = reply
            .json::<Vec<Value>>()?
            .iter()
            .map(listed)
            .collect::<Result<_>>()?;
        self.glances(branch, listed).await
    }

    /// One whose files GitHub cannot list has no paths here, so that it holds up no revert.
    async fn glances(&self, branch: &Branch, listed: Vec<Listed>) -> Result<Vec<Glance>> {
        let now = self.server.now();
        let key = |pull: &Listed| (branch.clone(), pull.clone());
        let mut paths: BTreeMap<PrNumber, Paths> = {
            let known = &lock(&self.known_paths).0;
            (listed.iter())
                .filter_map(|pull| Some((pull.number, known.get(&key(pull))?.clone())))
                .filter(|(_, paths)| !matches!(paths, Paths::Unread(until) if *until <= now))
                .collect()
        };
        let numbers = listed.iter().map(|pull| pull.number);
        let new: Vec<PrNumber> = numbers.filter(|it| !paths.contains_key(it)).collect();
        let batches = new.chunks(MOST_IN_A_REQUEST);
        let read = try_join_all(batches.map(|it| self.paths_or_unread(&branch.repo, it))).await?;
        paths.extend(new.iter().copied().zip(read.into_iter().flatten()));

        let known = &mut lock(&self.known_paths).0;
        if known.len() > MOST_KEPT {
            known.clear();
        }
        let glance = |pull: &Listed| {
            let paths = paths.remove(&pull.number)?;
            known.insert(key(pull), paths.clone());
            Some(Glance {
                pr: branch.repo.pr(pull.number),
                paths: match paths {
                    Paths::Read(paths) => paths,
                    Paths::Unread(_) => Vec::new(),
                },
            })
        };
        Ok(listed.iter().filter_map(glance).collect())
    }

    /// If the batch fails although GitHub is well, each is asked for alone, so that one huge diff hides no other.
    async fn paths_or_unread(&self, repo: &RepoName, numbers: &[PrNumber]) -> Result<Vec<Paths>> {
        if let Ok(all) = self.paths_of(repo, numbers).await {
            return Ok(all);
        }
        let mut control = Query::default();
        control.ask(repo, "name");
        self.run(repo, control).await?;
        let alone = async |number: PrNumber| match self.paths_of(repo, &[number]).await {
            Ok(paths) => paths,
            Err(error) => {
                let pr = repo.pr(number);
                tracing::warn!("cannot tell whether {pr} is a revert or a reapply: {error:#}");
                vec![Paths::Unread(self.server.now() + REST_AFTER_FAILURE)]
            }
        };
        Ok(join_all(numbers.iter().copied().map(alone)).await.concat())
    }

    async fn paths_of(&self, repo: &RepoName, numbers: &[PrNumber]) -> Result<Vec<Paths>> {
        let mut query = Query::default();
        for number in numbers {
            let files = "files(first: 100) { nodes { path } }";
            query.ask(
                repo,
                &format!("pullRequest(number: {number}) {{ {files} }}"),
            );
        }
        let paths = |answer: Value| {
            let files = answer.pointer("/pullRequest/files");
            let files = files.filter(|it| !it.is_null());
            Ok(Paths::Read(each(
                files.context("it has no list of files")?,
                "path",
            )))
        };
        self.run(repo, query)
            .await?
            .into_iter()
            .map(paths)
            .collect()
    }
}
