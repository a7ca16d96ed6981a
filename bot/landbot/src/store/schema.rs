//! The migrations, and the little that differs between the two databases.

use anyhow::{Result, ensure};
use regex::Regex;
use sqlx::{
    AnyConnection, AssertSqlSafe, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::Store;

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

pub(super) const LATEST: i64 = MIGRATIONS.len() as i64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Sqlite,
    Postgres,
}

#[derive(Debug, thiserror::Error)]
#[error("it is from a newer release of landbot; upgrade landbot")]
pub struct TooNew;

pub(super) fn migrator(dialect: Dialect) -> Migrator {
    let text = Regex::new(r"\bTEXT\b").expect("a valid pattern");
    let migration = |((name, sql), version): (&(&'static str, &'static str), i64)| {
        let sql = match dialect {
            Dialect::Sqlite => sql.into_sql_str(),
            // Text then sorts by its bytes, as in SQLite, whatever the server's language.
            Dialect::Postgres => {
                AssertSqlSafe(text.replace_all(sql, r#"TEXT COLLATE "C""#)).into_sql_str()
            }
        };
        Migration::new(version, (*name).into(), MigrationType::Simple, sql, false)
    };
    Migrator::with_migrations(MIGRATIONS.iter().zip(1..).map(migration).collect())
}

pub(super) async fn has_table(
    connection: &mut AnyConnection,
    dialect: Dialect,
    name: &str,
) -> Result<bool> {
    let count = sqlx::query_scalar(match dialect {
        Dialect::Sqlite => "SELECT COUNT(*) FROM sqlite_master WHERE name = $1",
        Dialect::Postgres => "SELECT COUNT(to_regclass($1))",
    });
    let count: i64 = count.bind(name).fetch_one(connection).await?;
    Ok(count > 0)
}

/// How many migrations a database has had. Fails with [`TooNew`] if this release does not know them all.
pub(super) async fn version(connection: &mut AnyConnection, dialect: Dialect) -> Result<i64> {
    if !has_table(connection, dialect, "_sqlx_migrations").await? {
        return Ok(0);
    }
    let version: i64 = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations")
        .fetch_one(connection)
        .await?;
    ensure!(version <= LATEST, TooNew);
    Ok(version)
}

impl Store {
    /// Fails with [`TooNew`] once another instance has upgraded the database.
    pub async fn ensure_known(&self) -> Result<()> {
        version(&mut *self.pool.acquire().await?, self.dialect).await?;
        Ok(())
    }
}
