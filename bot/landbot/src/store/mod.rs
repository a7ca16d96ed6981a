//! The database. Its SQL is written for both SQLite and PostgreSQL.

mod builds;
mod chat;
mod commands;
mod comments;
mod inbox;
mod intents;
mod pages;

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use landbot_core::{
    Time,
    decision::{Intent, Note},
    state::{Record, State},
};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AnyPool, Executor, SqlSafeStr,
    any::AnyPoolOptions,
    migrate::{MigrateError, Migration, MigrationType, Migrator},
};

pub use self::{
    chat::Posting,
    commands::{Applied, Audited},
    comments::PendingComment,
    inbox::Hint,
    intents::StoredIntent,
    pages::{BranchPulse, Cell, Headline, Light, Pulse, Row},
};

/// Never edit one that has been released. Add another.
const MIGRATIONS: [(&str, &str); 5] = [
    ("start", include_str!("../../migrations/0001_start.sql")),
    (
        "commands",
        include_str!("../../migrations/0002_commands.sql"),
    ),
    ("chat", include_str!("../../migrations/0003_chat.sql")),
    ("pages", include_str!("../../migrations/0004_pages.sql")),
    (
        "instances",
        include_str!("../../migrations/0005_instances.sql"),
    ),
];

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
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

const SINCE: &str = "SELECT doc FROM records WHERE ended IS NULL OR ended >= $1";

fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

fn from_json<T: DeserializeOwned>(doc: &str) -> Result<T> {
    serde_json::from_str(doc).context("the database holds something that this release cannot read")
}

fn all_from_json<T: DeserializeOwned>(docs: &[String]) -> Result<Vec<T>> {
    docs.iter().map(|doc| from_json(doc)).collect()
}

impl Store {
    pub async fn open_sqlite(file: &Path) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let path = url::Url::from_file_path(std::path::absolute(file)?)
            .map_err(|()| anyhow!("{} is no path", file.display()))?;
        let cannot_open = || format!("cannot open the database {}", file.display());
        // One connection, because SQLite takes one writer and fails a reader that turns into a second.
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .connect(&format!("sqlite://{}?mode=rwc", path.path()))
            .await
            .with_context(cannot_open)?;
        pool.execute("PRAGMA journal_mode = WAL")
            .await
            .with_context(cannot_open)?;
        Self::migrated(pool).await.with_context(cannot_open)
    }

    pub async fn in_memory() -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = AnyPoolOptions::new()
            .max_connections(1)
            .idle_timeout(None)
            .max_lifetime(None);
        Self::migrated(pool.connect("sqlite::memory:").await?).await
    }

    async fn migrated(pool: AnyPool) -> Result<Self> {
        let migration = |((name, sql), version): (&(&'static str, &'static str), i64)| {
            Migration::new(
                version,
                (*name).into(),
                MigrationType::Simple,
                sql.into_sql_str(),
                false,
            )
        };
        match Migrator::with_migrations(MIGRATIONS.iter().zip(1..).map(migration).collect())
            .run(&pool)
            .await
        {
            Ok(()) => Ok(Self { pool }),
            Err(MigrateError::VersionMissing(_)) => Err(anyhow!(
                "it is from a newer release of landbot; upgrade landbot"
            )),
            Err(error) => Err(error.into()),
        }
    }

    /// What is not over, and what ended since `since`.
    pub async fn state(&self, since: Time) -> Result<State> {
        Ok(State {
            outcomes: self.outcomes().await?,
            ..self.records_since(since).await?
        })
    }

    /// The same without the outcomes of writes, which only decisions need.
    pub async fn records_since(&self, since: Time) -> Result<State> {
        let docs = sqlx::query_scalar(SINCE)
            .bind(since.timestamp())
            .fetch_all(&self.pool)
            .await?;
        let mut state = State::default();
        all_from_json(&docs)?
            .into_iter()
            .for_each(|record| state.put(record));
        Ok(state)
    }

    /// Records of one kind: the open ones first, then the most recently changed.
    pub async fn records(&self, kind: &str, limit: u32) -> Result<Vec<Record>> {
        let open =
            "SELECT doc FROM records WHERE kind = $1 AND ended IS NULL ORDER BY changed DESC, id";
        let ended = "SELECT doc FROM records WHERE kind = $1 AND ended IS NOT NULL ORDER BY changed DESC LIMIT $2";
        let mut docs: Vec<String> = sqlx::query_scalar(open)
            .bind(kind)
            .fetch_all(&self.pool)
            .await?;
        docs.extend(
            sqlx::query_scalar::<_, String>(ended)
                .bind(kind)
                .bind(i64::from(limit))
                .fetch_all(&self.pool)
                .await?,
        );
        all_from_json(&docs)
    }

    pub async fn commit(&self, changes: &Changes<'_>, now: Time) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        for record in changes.records {
            let (kind, id) = record.key();
            let upsert = "INSERT INTO records (kind, id, changed, ended, doc) VALUES ($1, $2, $3, $4, $5)
                ON CONFLICT (kind, id) DO UPDATE SET changed = excluded.changed, ended = excluded.ended, doc = excluded.doc";
            let ended = record.ended().map(|ended| ended.timestamp());
            sqlx::query(upsert)
                .bind(kind)
                .bind(id)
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
            .bind(name)
            .fetch_optional(&self.pool)
            .await?;
        doc.as_deref().map(from_json).transpose()
    }

    pub async fn set_mark(&self, name: &str, value: &(impl Serialize + Sync)) -> Result<()> {
        let upsert = "INSERT INTO marks (name, doc) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET doc = excluded.doc WHERE marks.doc <> excluded.doc";
        sqlx::query(upsert)
            .bind(name)
            .bind(to_json(value)?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
