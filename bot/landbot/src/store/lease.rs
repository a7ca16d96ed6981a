//! The lease that lets one instance write, and the fence that keeps out one that has lost it.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use landbot_core::Span;
use sqlx::{Any, AnyConnection, AssertSqlSafe, Transaction};

use super::{Store, schema::Dialect};

/// One instance's time with the lease.
#[derive(Clone)]
pub(super) struct LeaseEpoch {
    holder: String,
    epoch: i64,
    length: Span,
}

#[derive(Debug, thiserror::Error)]
#[error("another instance has taken the lease")]
pub struct Deposed;

fn milliseconds(span: Span) -> i64 {
    i64::try_from(span.duration().as_millis()).unwrap_or(i64::MAX)
}

impl Store {
    /// Whether other instances may use this database. An SQLite file has `data_dir`'s lock.
    pub fn is_shared(&self) -> bool {
        self.dialect == Dialect::Postgres
    }

    /// By the database's clock, because those of two instances need not agree.
    fn now_in_sql(&self) -> &'static str {
        match self.dialect {
            Dialect::Sqlite => "CAST(unixepoch('subsec') * 1000 AS BIGINT)",
            Dialect::Postgres => "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000 AS BIGINT)",
        }
    }

    /// `None` while another holds it. The store that this returns fails with [`Deposed`], and changes
    /// nothing, once the lease has been taken again. `holder` must be no other process's name.
    pub async fn take_lease(&self, holder: &str, length: Span) -> Result<Option<Self>> {
        let now = self.now_in_sql();
        let mut take =
            format!("UPDATE lease SET holder = $1, epoch = epoch + 1, expires = {now} + $2");
        if self.is_shared() {
            take += &format!(" WHERE holder = $1 OR expires < {now}");
        }
        let epochs: Vec<i64> = sqlx::query_scalar(AssertSqlSafe(take + " RETURNING epoch"))
            .bind(holder)
            .bind(milliseconds(length))
            .fetch_all(&self.pool)
            .await?;
        Ok(epochs.first().map(|&epoch| Self {
            lease: Some(LeaseEpoch {
                holder: holder.to_owned(),
                epoch,
                length,
            }),
            ..self.clone()
        }))
    }

    async fn extend(&self, connection: &mut AnyConnection) -> Result<()> {
        let Some(lease) = &self.lease else {
            return Ok(());
        };
        let now = self.now_in_sql();
        let extend =
            format!("UPDATE lease SET expires = {now} + $3 WHERE holder = $1 AND epoch = $2");
        let done = sqlx::query(AssertSqlSafe(extend))
            .bind(&lease.holder)
            .bind(lease.epoch)
            .bind(milliseconds(lease.length))
            .execute(connection)
            .await?;
        ensure!(done.rows_affected() > 0, Deposed);
        Ok(())
    }

    /// After this, nobody takes over for the lease's whole length.
    pub async fn renew_lease(&self) -> Result<()> {
        self.extend(&mut *self.pool.acquire().await?).await
    }

    /// Lets another instance take over at once.
    pub async fn give_up_lease(&self) -> Result<()> {
        if let Some(lease) = &self.lease {
            sqlx::query(
                "UPDATE lease SET holder = '', expires = 0 WHERE holder = $1 AND epoch = $2",
            )
            .bind(&lease.holder)
            .bind(lease.epoch)
            .execute(&self.pool)
            .await?;
        }
        Ok(())
    }

    /// For each change that the engine makes. A takeover waits for it, so the next leader reads all of it.
    pub(super) async fn begin(&self) -> Result<Transaction<'static, Any>> {
        let mut tx = self.pool.begin().await?;
        if let Some(lease) = &self.lease {
            let held = sqlx::query(match self.dialect {
                Dialect::Sqlite => "SELECT epoch FROM lease WHERE holder = $1 AND epoch = $2",
                Dialect::Postgres => {
                    "SELECT epoch FROM lease WHERE holder = $1 AND epoch = $2 FOR SHARE"
                }
            });
            let held = held.bind(&lease.holder).bind(lease.epoch);
            ensure!(!held.fetch_all(&mut *tx).await?.is_empty(), Deposed);
        }
        Ok(tx)
    }

    /// For the change that comes just before a write to the outside, which gets a whole lease to arrive in.
    pub(super) async fn begin_attempt(&self) -> Result<Transaction<'static, Any>> {
        let mut tx = self.pool.begin().await?;
        self.extend(&mut tx).await?;
        Ok(tx)
    }

    /// The ids of the deliveries and commands that wait, whichever instance stored them.
    pub async fn waiting(&self) -> Result<BTreeSet<String>> {
        let ids = "SELECT id FROM inbox WHERE pending = 1 UNION ALL SELECT id FROM commands WHERE pending = 1";
        let ids: Vec<String> = sqlx::query_scalar(ids).fetch_all(&self.pool).await?;
        Ok(ids.into_iter().collect())
    }
}
