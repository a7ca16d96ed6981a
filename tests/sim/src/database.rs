//! The real store on SQLite in a file in memory, which can be made to fail at any write.

use anyhow::Result;
use landbot::store::Store;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

pub struct Database {
    pub store: Store,
    /// Beside the store's own.
    connection: AnyConnection,
    _dir: TempDir,
}

impl Database {
    pub async fn new() -> Result<Self> {
        // A file, so that a second connection can reach it.
        let dir = tempfile::tempdir_in("/dev/shm")?;
        let file = dir.path().join("landbot.db");
        let store = Store::open_sqlite(&file).await?;
        let url = format!("sqlite://{}", file.display());
        let mut connection = AnyConnection::connect(&url).await?;
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%sql%'";
        let tables: Vec<String> = sqlx::query_scalar(tables)
            .fetch_all(&mut connection)
            .await?;
        let mut script =
            "CREATE TABLE fuse (rows BIGINT); INSERT INTO fuse VALUES (-1);".to_owned();
        for table in tables {
            for change in ["INSERT", "UPDATE"] {
                script += &format!(
                    "CREATE TRIGGER fuse_{change}_{table} AFTER {change} ON {table}
                    WHEN (SELECT rows FROM fuse) >= 0 BEGIN
                        SELECT RAISE(ABORT, '{BLOWN}') FROM fuse WHERE rows = 0;
                        UPDATE fuse SET rows = rows - 1;
                    END;"
                );
            }
        }
        sqlx::raw_sql(AssertSqlSafe(script))
            .execute(&mut connection)
            .await?;
        Ok(Self {
            store,
            connection,
            _dir: dir,
        })
    }

    /// Lets so many more rows be written, and then no more. `None` mends it.
    pub async fn fail_after(&mut self, rows: Option<i64>) -> Result<()> {
        // The store has one connection, so this waits for whatever that is still rolling back.
        self.store.pending_commands().await?;
        let update = sqlx::query("UPDATE fuse SET rows = $1").bind(rows.unwrap_or(-1));
        update.execute(&mut self.connection).await?;
        Ok(())
    }
}

/// What a write fails with.
pub const BLOWN: &str = "the disk is full";
