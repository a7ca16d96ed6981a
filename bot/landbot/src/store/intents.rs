//! Writes, from before they are sent until their outcome is known.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    Time,
    decision::{Action, Intent, Outcome},
};
use sqlx::AnyConnection;

use super::{Store, from_json, to_json};

pub struct StoredIntent {
    pub key: String,
    /// As it was first attempted, whatever later decisions would make of it.
    pub action: Action,
    pub attempts: i64,
}

pub(super) async fn intend(
    connection: &mut AnyConnection,
    subject: &str,
    intent: &Intent,
    now: Time,
) -> Result<()> {
    let upsert = "INSERT INTO intents (id, subject, created, doc, attempts, in_doubt) VALUES ($1, $2, $3, $4, 0, 0)
        ON CONFLICT (id) DO UPDATE SET doc = excluded.doc WHERE intents.attempts = 0 AND intents.doc <> excluded.doc";
    sqlx::query(upsert)
        .bind(&intent.key)
        .bind(subject)
        .bind(now.timestamp())
        .bind(to_json(&intent.action)?)
        .execute(connection)
        .await?;
    Ok(())
}

fn stored((key, doc, attempts): (String, String, i64)) -> Result<StoredIntent> {
    Ok(StoredIntent {
        key,
        action: from_json(&doc)?,
        attempts,
    })
}

impl Store {
    /// Records that a write is about to be sent.
    pub async fn attempt(&self, key: &str) -> Result<StoredIntent> {
        let update = "UPDATE intents SET attempts = attempts + 1, in_doubt = 1 WHERE id = $1 RETURNING id, doc, attempts";
        // Read to the end, because SQLite commits only then.
        let rows = sqlx::query_as(update)
            .bind(key)
            .fetch_all(&self.pool)
            .await?;
        stored(rows.into_iter().next().ok_or(sqlx::Error::RowNotFound)?)
    }

    pub async fn intents_in_doubt(&self) -> Result<Vec<StoredIntent>> {
        let rows = sqlx::query_as("SELECT id, doc, attempts FROM intents WHERE in_doubt = 1")
            .fetch_all(&self.pool)
            .await?;
        rows.into_iter().map(stored).collect()
    }

    /// `None` means that it had no effect, and may be sent again.
    pub async fn settle(&self, key: &str, outcome: Option<&Outcome>) -> Result<()> {
        let outcome = outcome.map(to_json).transpose()?;
        sqlx::query("UPDATE intents SET in_doubt = 0, outcome = $2 WHERE id = $1")
            .bind(key)
            .bind(outcome)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub(super) async fn outcomes(&self) -> Result<BTreeMap<String, Outcome>> {
        let rows: Vec<(String, String)> =
            sqlx::query_as("SELECT id, outcome FROM intents WHERE outcome IS NOT NULL")
                .fetch_all(&self.pool)
                .await?;
        rows.into_iter()
            .map(|(key, outcome)| Ok((key, from_json(&outcome)?)))
            .collect()
    }
}
