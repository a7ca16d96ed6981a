//! Webhook deliveries, from when they arrive until they are dealt with.

use anyhow::Result;
use landbot_core::{PrNumber, RepoName, Sha, Time, command::CommandMessage};
use serde::{Deserialize, Serialize};

use super::{Store, all_from_json, commands, key, to_json};

/// What a webhook says may have changed. What it has changed to is read from GitHub.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hint {
    pub event: String,
    pub repo: RepoName,
    pub pull: Option<PrNumber>,
    pub commit: Option<Sha>,
    pub branch: Option<String>,
    /// The status, check or workflow that it reports red.
    #[serde(default)]
    pub failed: Option<String>,
    /// It says that the repository is private.
    #[serde(default)]
    pub is_private: bool,
}

impl Store {
    /// A delivery or a command that came before is left as it is.
    pub async fn receive(
        &self,
        delivery: &str,
        hint: &Hint,
        command: Option<&CommandMessage>,
        now: Time,
    ) -> Result<()> {
        let insert = "INSERT INTO inbox (id, received, doc, pending) VALUES ($1, $2, $3, 1) ON CONFLICT (id) DO NOTHING";
        let insert = sqlx::query(insert)
            .bind(key(delivery))
            .bind(now.timestamp())
            .bind(to_json(hint)?);
        // Nearly all are of this kind, and a transaction would triple their round trips.
        let Some(said) = command else {
            return Ok(insert.execute(&self.pool).await.map(drop)?);
        };
        let mut tx = self.pool.begin().await?;
        insert.execute(&mut *tx).await?;
        commands::add(&mut tx, said).await?;
        Ok(tx.commit().await?)
    }

    /// Whether a webhook that reports a red build waits to be taken.
    pub async fn has_red_hint(&self) -> Result<bool> {
        let select = sqlx::query_scalar("SELECT doc FROM inbox WHERE pending = 1");
        let hints: Vec<Hint> = all_from_json(&select.fetch_all(&self.pool).await?);
        Ok(hints.iter().any(|hint| hint.failed.is_some()))
    }

    /// A hint that is lost in a crash is made up for by the poll at the next start.
    pub async fn take_hints(&self) -> Result<Vec<Hint>> {
        let docs: Vec<String> =
            sqlx::query_scalar("UPDATE inbox SET pending = 0 WHERE pending = 1 RETURNING doc")
                .fetch_all(&self.pool)
                .await?;
        Ok(all_from_json(&docs))
    }
}
