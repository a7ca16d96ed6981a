//! What the pages read. Each query goes by an index and has a limit, or reads only what is not over.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    CommitRef, RepoName, Sha, Time,
    model::{BuilderHealth, Colour},
    policy::Mode,
    record::{Incident, Record, Reversal},
    view::last_green::LastGreen,
    world::State,
};
use serde::{Deserialize, Serialize};

use super::{Audited, Store, all_from_json, commands::audited, key, keys, readable};
use crate::ports::{Hunk, Quota, Troubles};

/// What only the engine knows, as of the end of its last turn.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StatusSnapshot {
    pub at: Option<Time>,
    pub quota: Option<Quota>,
    pub troubles: Troubles,
    /// Each repository that is watched or in a plan. `None` if GitHub has not said.
    pub private: BTreeMap<RepoName, Option<bool>>,
    /// The public ones of which something was read after GitHub last said so, each with when that began.
    pub unconfirmed: BTreeMap<RepoName, Time>,
    /// The commands that wait to be applied, and were given before GitHub last said so. By id.
    pub confirmed_commands: BTreeSet<String>,
    pub branches: BTreeMap<RepoName, BranchSnapshot>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchSnapshot {
    pub name: String,
    /// Why its builds may not all be known.
    pub trouble: Option<String>,
    /// The latest, newest first.
    pub commits: Vec<Headline>,
    pub last_green: Option<LastGreen>,
    /// How far the policy lets landbot go with a culprit.
    pub mode: Option<Mode>,
    /// How many commits no builder has built.
    pub unbuilt: usize,
    /// The other repositories that its builders check out.
    pub uses: BTreeSet<RepoName>,
    pub builders: BTreeMap<String, BuilderHealth>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Headline {
    pub sha: Sha,
    pub title: String,
    #[serde(default)]
    pub author: String,
}

/// The parts of one suspect's diff that bear most on the error.
#[derive(Serialize, Deserialize)]
pub struct SuspectDiff {
    pub commit: CommitRef,
    pub hunks: Vec<Hunk>,
}

/// One builder's row of the grid. It is apart from the snapshot, so that a build rewrites only its own row.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub furthest: Option<Cell>,
    /// Its latest builds, newest first.
    pub builds: Vec<Cell>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub commit: Sha,
    pub colour: Colour,
    pub finished: Time,
    pub url: String,
}

const RECORD: &str = "SELECT doc FROM records WHERE kind = $1 AND id = $2";
const ENDED_BEFORE: &str =
    "SELECT doc FROM records WHERE kind = 'incident' AND (ended, id) < ($1, $2)
    ORDER BY ended DESC, id DESC LIMIT $3";
const LATEST_COMMANDS: &str =
    "SELECT doc, answer FROM commands ORDER BY said DESC, id DESC LIMIT $1";
const PENDING_COMMANDS: &str = "SELECT COUNT(*) FROM commands WHERE pending = 1";

impl Store {
    /// Empty before the engine's first turn.
    pub async fn snapshot(&self) -> Result<StatusSnapshot> {
        Ok(self.mark(keys::SNAPSHOT).await?.unwrap_or_default())
    }

    pub async fn set_snapshot(&self, snapshot: &StatusSnapshot) -> Result<()> {
        self.set_mark(keys::SNAPSHOT, snapshot).await
    }

    pub async fn row(&self, repo: &RepoName, builder: &str) -> Result<Row> {
        let row = self.mark(&keys::row(repo, builder)).await?;
        Ok(row.unwrap_or_default())
    }

    pub async fn set_row(&self, repo: &RepoName, builder: &str, row: &Row) -> Result<()> {
        self.set_mark(&keys::row(repo, builder), row).await
    }

    pub async fn suspect_diffs(&self, incident: &str) -> Result<Vec<SuspectDiff>> {
        let diffs = self.mark(&keys::suspect_diffs(incident)).await?;
        Ok(diffs.unwrap_or_default())
    }

    pub async fn set_suspect_diffs(&self, incident: &str, diffs: &[SuspectDiff]) -> Result<()> {
        self.set_mark(&keys::suspect_diffs(incident), &diffs).await
    }

    /// By its [`Record::key`].
    pub async fn record(&self, (kind, id): (&str, String)) -> Result<Option<Record>> {
        let query = sqlx::query_scalar::<_, String>(RECORD)
            .bind(kind)
            .bind(key(&id));
        let doc = query.fetch_optional(&self.pool).await?;
        Ok(doc.as_deref().and_then(readable))
    }

    /// The records that have changed since a repository that they name became [`StatusSnapshot::unconfirmed`].
    /// This has no index, but there is seldom such a repository.
    pub async fn unconfirmed_records(&self, snapshot: &StatusSnapshot) -> Result<State> {
        let mut state = State::default();
        for (repo, since) in &snapshot.unconfirmed {
            let select = sqlx::query_scalar("SELECT doc FROM records WHERE changed >= $1");
            let mut docs: Vec<String> =
                select.bind(since.timestamp()).fetch_all(&self.pool).await?;
            docs.retain(|doc| doc.contains(repo.as_str()));
            all_from_json(&docs)
                .into_iter()
                .for_each(|it| state.put(it));
        }
        Ok(state)
    }

    /// Adds to `state` what became of an incident's culprit, however long ago that ended.
    pub async fn recall_reversal(
        &self,
        state: &mut State,
        culprit: Option<CommitRef>,
    ) -> Result<()> {
        if let Some(culprit) = culprit.filter(|it| !state.reversals.contains_key(it)) {
            let key = Record::from(Reversal::outline(&culprit, None, None)).key();
            self.record(key)
                .await?
                .into_iter()
                .for_each(|it| state.put(it));
        }
        Ok(())
    }

    /// The incidents that are over, the latest first, from just after the one with this end and id.
    pub async fn ended_incidents(
        &self,
        before: Option<(i64, &str)>,
        limit: u32,
    ) -> Result<Vec<Incident>> {
        let before = before.unwrap_or((i64::MAX, ""));
        let docs = sqlx::query_scalar(ENDED_BEFORE)
            .bind(before.0)
            .bind(key(before.1))
            .bind(i64::from(limit))
            .fetch_all(&self.pool)
            .await?;
        let incidents = all_from_json(&docs).into_iter().filter_map(|it| match it {
            Record::Incident(it) => Some(*it),
            _ => None,
        });
        Ok(incidents.collect())
    }

    pub async fn latest_commands(&self, limit: u32) -> Result<Vec<Audited>> {
        let query = sqlx::query_as(LATEST_COMMANDS).bind(i64::from(limit));
        let rows = query.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(audited).collect())
    }

    pub async fn count_pending_commands(&self) -> Result<i64> {
        Ok(sqlx::query_scalar(PENDING_COMMANDS)
            .fetch_one(&self.pool)
            .await?)
    }
}

#[cfg(test)]
mod tests {
    use sqlx::{AssertSqlSafe, Row as _};

    use super::*;
    use crate::store::{SINCE, commands::ON_PLACE};

    /// Each finds its first row in an index and reads on in the order asked for, so it stops at its limit.
    #[tokio::test]
    async fn no_query_of_a_page_reads_or_sorts_the_history() -> Result<()> {
        let store = Store::in_memory().await?;
        for (query, search) in [
            (SINCE, "records_ended (ended"),
            (RECORD, "(kind=? AND id=?)"),
            (ENDED_BEFORE, "records_by_end (kind=? AND (ended,id)<(?,?))"),
            (LATEST_COMMANDS, "commands_latest"),
            (PENDING_COMMANDS, "commands_pending (pending=?)"),
            (ON_PLACE, "commands_place (place=?)"),
        ] {
            let explain = sqlx::query(AssertSqlSafe(format!("EXPLAIN QUERY PLAN {query}")));
            let explain = (0..query.matches('$').count()).fold(explain, |it, _| it.bind(1_i64));
            let steps = explain.fetch_all(&store.pool).await?;
            let steps: Vec<String> = steps.iter().map(|step| step.get("detail")).collect();
            let mut reads = steps
                .iter()
                .filter(|it| it.starts_with("SCAN") || it.starts_with("SEARCH"))
                .peekable();
            assert!(
                reads.peek().is_some() && reads.all(|it| it.contains(search)),
                "{query}: {steps:?}"
            );
            assert!(
                steps.iter().all(|it| !it.contains("B-TREE FOR ORDER BY")),
                "{query}: {steps:?}"
            );
        }
        Ok(())
    }
}
