//! The pull request that a commit of a branch came from.

use anyhow::Result;
use landbot_core::{CommitRef, PrNumber, PrRef, Time};
use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, graphql::Query, wire::nodes};

#[derive(Deserialize)]
struct Associated {
    number: PrNumber,
    merged_at: Option<Time>,
    merge_commit_sha: Option<String>,
}

impl GitHub {
    pub(super) async fn origin_of(&self, commit: &CommitRef) -> Result<Option<PrRef>> {
        let path = format!("commits/{}/pulls?per_page=100", commit.sha);
        let first = self.get(&commit.repo, &path).await?;
        let pulls: Vec<Associated> = self.pages(&commit.repo, first, None, |_| true).await?;
        let merged = pulls.iter().filter_map(|pull| {
            let last = pull.merge_commit_sha.as_deref()?;
            Some((pull.merged_at?, commit.repo.pr(pull.number), last))
        });
        let mut merged: Vec<_> = merged.collect();
        merged.sort_by_key(|(at, _, last)| (*last != commit.sha.as_str(), *at));
        for (_, pr, last) in merged {
            if last == commit.sha.as_str() || self.landed_below(&pr, last, commit).await? {
                return Ok(Some(pr));
            }
        }
        Ok(None)
    }

    /// Whether `commit` is one of those that `pr` became, by a rebase or a push, which end at `last`.
    ///
    /// GitHub also names a pull request that only carried the commit on to another branch.
    pub(crate) async fn landed_below(
        &self,
        pr: &PrRef,
        last: &str,
        commit: &CommitRef,
    ) -> Result<bool> {
        let (mut seen, mut cursor) = (0, None::<String>);
        loop {
            let mut query = Query::default();
            let last = query.text(last);
            let after =
                cursor.map_or_else(String::new, |it| format!(", after: {}", query.text(&it)));
            let history = format!(
                "history(first: 100{after}) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ oid parents(first: 1) {{ totalCount }} }} }}"
            );
            let count = format!(
                "pullRequest(number: {}) {{ commits(last: 1) {{ totalCount }} }}",
                pr.number
            );
            query.ask(
                &pr.repo,
                &format!("{count} object(expression: {last}) {{ ... on Commit {{ {history} }} }}"),
            );
            let answer = self.run(&pr.repo, query).await?.pop().unwrap_or_default();
            let (history, count) = (
                &answer["object"]["history"],
                &answer["pullRequest"]["commits"]["totalCount"],
            );
            for it in nodes::<Value>(history)? {
                if it["parents"]["totalCount"] != 1 || Some(seen) >= count.as_u64() {
                    return Ok(false);
                }
                if it["oid"] == commit.sha.as_str() {
                    return Ok(true);
                }
                seen += 1;
            }
            if history["pageInfo"]["hasNextPage"] != true {
                return Ok(false);
            }
            cursor = history["pageInfo"]["endCursor"].as_str().map(str::to_owned);
            anyhow::ensure!(
                cursor.is_some(),
                "GitHub's list of commits has no next page"
            );
        }
    }
}
