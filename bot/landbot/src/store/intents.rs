//! Writes, from before they are sent until their outcome is known.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_core::{
    Time,
    record::{Action, Intent, Outcome, Proposal, Subject},
};
use sqlx::AnyConnection;

use super::{STRAGGLING, Store, key, keys, readable, to_json};

pub struct StoredIntent {
    pub key: String,
    /// As it was first attempted. Only [`Store::restate`] changes it after that.
    pub action: Action,
    pub attempts: i64,
}

pub enum Attempt {
    Due(Box<StoredIntent>),
    /// It has its outcome already, and must not be sent.
    Settled(Outcome),
}

pub(super) async fn intend(
    connection: &mut AnyConnection,
    subject: &str,
    intent: &Intent,
    now: Time,
) -> Result<()> {
    let upsert = "INSERT INTO intents (id, subject, created, doc, attempts, in_doubt) VALUES ($1, $2, $3, $4, 0, 0)
        ON CONFLICT (id) DO UPDATE SET doc = excluded.doc, created = excluded.created
        WHERE intents.attempts = 0 AND intents.doc <> excluded.doc";
    sqlx::query(upsert)
        .bind(key(&intent.key))
        .bind(key(subject))
        .bind(now.timestamp())
        .bind(to_json(&intent.action)?)
        .execute(connection)
        .await?;
    Ok(())
}

/// Of a write that cannot be read. It may have been made, so it is not made again.
fn unknown() -> Outcome {
    Outcome::Refused("landbot's record of it cannot be read".to_owned())
}

fn outcome(doc: &str) -> Outcome {
    readable(doc).unwrap_or_else(unknown)
}

impl Store {
    /// Records that a write is about to be sent.
    pub async fn attempt(&self, name: &str) -> Result<Attempt> {
        let mut tx = self.begin_attempt().await?;
        let (doc, attempts, settled): (String, i64, Option<String>) =
            sqlx::query_as("SELECT doc, attempts, outcome FROM intents WHERE id = $1")
                .bind(key(name))
                .fetch_one(&mut *tx)
                .await?;
        let (None, Some(action)) = (&settled, readable(&doc)) else {
            return Ok(Attempt::Settled(
                settled.as_deref().map_or_else(unknown, outcome),
            ));
        };
        sqlx::query("UPDATE intents SET attempts = attempts + 1, in_doubt = 1 WHERE id = $1")
            .bind(key(name))
            .execute(&mut *tx)
            .await?;
        tx.commit().await?;
        Ok(Attempt::Due(Box::new(StoredIntent {
            key: name.to_owned(),
            action,
            attempts: attempts + 1,
        })))
    }

    /// Replaces a write that has been attempted in vain.
    pub async fn restate(&self, intent: &Intent) -> Result<()> {
        let update = sqlx::query("UPDATE intents SET doc = $2 WHERE id = $1");
        self.change(update.bind(key(&intent.key)).bind(to_json(&intent.action)?))
            .await
    }

    pub async fn intents_in_doubt(&self) -> Result<Vec<StoredIntent>> {
        let rows = sqlx::query_as("SELECT id, doc, attempts FROM intents WHERE in_doubt = 1")
            .fetch_all(&self.pool)
            .await?;
        let stored = |(key, doc, attempts): (String, String, i64)| {
            Some(StoredIntent {
                key,
                action: readable(&doc)?,
                attempts,
            })
        };
        Ok(rows.into_iter().filter_map(stored).collect())
    }

    /// The recent pull requests of which an attempt had no effect so far, and so may have one yet. Each is with its key.
    pub async fn doubted_proposals(&self, now: Time) -> Result<Vec<(String, Proposal)>> {
        let select = "SELECT id, doc FROM intents WHERE created >= $1 AND in_doubt = 0
            AND (attempts > 1 OR (attempts = 1 AND outcome IS NULL)) ORDER BY created, id";
        let select = sqlx::query_as(select).bind(STRAGGLING.before(now).timestamp());
        let proposal = |(key, doc): (String, String)| match readable(&doc)? {
            Action::Open(proposal) => Some((key, proposal)),
            _ => None,
        };
        let rows = select.fetch_all(&self.pool).await?;
        Ok(rows.into_iter().filter_map(proposal).collect())
    }

    /// `None` means that it had no effect, and may be sent again.
    pub async fn settle(&self, name: &str, outcome: Option<&Outcome>) -> Result<()> {
        let update = sqlx::query("UPDATE intents SET in_doubt = 0, outcome = $2 WHERE id = $1");
        self.change(
            update
                .bind(key(name))
                .bind(outcome.map(to_json).transpose()?),
        )
        .await
    }

    /// Those of the writes since a time, and of older ones whose subject is still open.
    pub(super) async fn outcomes(
        &self,
        since: Time,
        open: &[Subject],
    ) -> Result<BTreeMap<String, Outcome>> {
        let recent = "SELECT id, outcome FROM intents WHERE outcome IS NOT NULL AND created >= $1";
        let mut rows: Vec<(String, String)> = sqlx::query_as(recent)
            .bind(since.timestamp())
            .fetch_all(&self.pool)
            .await?;
        for subject in open {
            let older =
                "SELECT id, outcome FROM intents WHERE outcome IS NOT NULL AND subject = $1";
            let older = sqlx::query_as(older).bind(key(&keys::subject(subject)));
            rows.extend(older.fetch_all(&self.pool).await?);
        }
        Ok(rows
            .into_iter()
            .map(|(key, doc)| (key, outcome(&doc)))
            .collect())
    }
}
