//! The database. Its SQL is written for both SQLite and PostgreSQL.

pub mod backup;
mod builds;
mod chat;
mod commands;
mod comments;
mod inbox;
mod intents;
pub mod keys;
mod lease;
mod location;
mod loss;
mod pages;
mod prune;
mod rows;
mod schema;
mod session;

use anyhow::Result;
use landbot_core::{
    Span, Time,
    record::{Intent, Note, Record},
    world::State,
};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, any::AnyArguments, query::Query};

use self::rows::{all_from_json, from_json, key, readable, to_json};
pub use self::{
    chat::Posting,
    commands::{Applied, Audited},
    comments::PendingComment,
    inbox::Hint,
    intents::{Attempt, StoredIntent},
    lease::Deposed,
    location::Location,
    pages::{BranchSnapshot, Cell, Headline, Row, StatusSnapshot, SuspectDiff},
    schema::TooNew,
};

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    dialect: schema::Dialect,
    /// With one, the engine's changes are made only while it lasts.
    lease: Option<lease::LeaseEpoch>,
}

/// What one decision changes. It is stored whole or not at all.
#[derive(Default)]
pub struct Changes<'a> {
    pub subject: String,
    pub records: &'a [Record],
    pub notes: &'a [Note],
    pub intents: &'a [Intent],
    pub command: Option<Applied<'a>>,
}

/// How long a request that was never answered might still arrive.
const STRAGGLING: Span = Span::hours(24);
const SINCE: &str = "SELECT kind, id, doc FROM records WHERE ended IS NULL OR ended >= $1";

impl Store {
    /// What is not over, and what ended since `since`.
    pub async fn state(&self, since: Time) -> Result<State> {
        Ok(self.recall(since).await?.0)
    }

    /// The same, with the kind and id of each record that is left out because it cannot be read.
    pub async fn recall(&self, since: Time) -> Result<(State, Vec<(String, String)>)> {
        let (mut state, unreadable) = self.read_records(since).await?;
        state.outcomes = self.outcomes(since, &state.open_subjects()).await?;
        Ok((state, unreadable))
    }

    /// The state without the outcomes of writes, which only decisions need.
    pub async fn records_since(&self, since: Time) -> Result<State> {
        Ok(self.read_records(since).await?.0)
    }

    async fn read_records(&self, since: Time) -> Result<(State, Vec<(String, String)>)> {
        let rows: Vec<(String, String, String)> = sqlx::query_as(SINCE)
            .bind(since.timestamp())
            .fetch_all(&self.pool)
            .await?;
        let (mut state, mut unreadable) = (State::default(), Vec::new());
        for (kind, id, doc) in rows {
            match from_json(&doc) {
                Ok(record) => state.put(record),
                Err(_) => unreadable.push((kind, id)),
            }
        }
        Ok((state, unreadable))
    }

    pub async fn commit(&self, changes: &Changes<'_>, now: Time) -> Result<()> {
        let mut tx = self.begin().await?;
        for record in changes.records {
            let (kind, id) = record.key();
            let upsert = "INSERT INTO records (kind, id, changed, ended, doc) VALUES ($1, $2, $3, $4, $5)
                ON CONFLICT (kind, id) DO UPDATE SET changed = excluded.changed, ended = excluded.ended, doc = excluded.doc";
            let ended = record.ended().map(|ended| ended.timestamp());
            sqlx::query(upsert)
                .bind(kind)
                .bind(key(&id))
                .bind(now.timestamp())
                .bind(ended)
                .bind(to_json(record)?)
                .execute(&mut *tx)
                .await?;
        }
        for note in changes.notes {
            comments::note(&mut tx, note).await?;
        }
        for intent in changes.intents {
            intents::intend(&mut tx, &changes.subject, intent, now).await?;
        }
        if let Some(applied) = changes.command {
            commands::settle(&mut tx, applied, now).await?;
        }
        Ok(tx.commit().await?)
    }

    pub async fn mark<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let doc: Option<String> = sqlx::query_scalar("SELECT doc FROM marks WHERE name = $1")
            .bind(key(name))
            .fetch_optional(&self.pool)
            .await?;
        Ok(doc.as_deref().and_then(readable))
    }

    pub async fn set_mark(&self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        self.change(set_mark(name, value)?).await
    }

    /// One statement of the engine's, behind the fence.
    async fn change(&self, statement: Query<'_, Any, AnyArguments>) -> Result<()> {
        let mut tx = self.begin().await?;
        statement.execute(&mut *tx).await?;
        Ok(tx.commit().await?)
    }
}

fn set_mark(name: &str, value: &impl Serialize) -> Result<Query<'static, Any, AnyArguments>> {
    let upsert = "INSERT INTO marks (name, doc) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET doc = excluded.doc WHERE marks.doc <> excluded.doc";
    Ok(sqlx::query(upsert).bind(key(name)).bind(to_json(value)?))
}
