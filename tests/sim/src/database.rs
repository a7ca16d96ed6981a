//! The real store on SQLite in a file in memory, which can be made to fail at any write.

use std::{fs, sync::OnceLock};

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

/// The file of an empty store with its fuse. A copy is quicker to make than the tables are.
static TEMPLATE: OnceLock<Vec<u8>> = OnceLock::new();

impl Database {
    pub async fn new() -> Result<Self> {
        // A file, so that a second connection can reach it.
        let dir = tempfile::tempdir_in("/dev/shm")?;
        let (file, template) = (dir.path().join("landbot.db"), TEMPLATE.get());
        fs::write(&file, template.map_or(&[][..], Vec::as_slice))?;
        let mut database = Self {
            store: Store::open_sqlite(&file).await?,
            connection: AnyConnection::connect(&format!("sqlite://{}", file.display())).await?,
            _dir: dir,
        };
        if template.is_none() {
            database.fit_fuse().await?;
            let bytes = fs::read(&file)?;
            TEMPLATE.get_or_init(|| bytes);
        }
        Ok(database)
    }

    /// Has each write count down, and leaves all of the database in its main file.
    async fn fit_fuse(&mut self) -> Result<()> {
        let tables =
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE '%sql%'";
        let tables: Vec<String> = sqlx::query_scalar(tables)
            .fetch_all(&mut self.connection)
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
        script += "PRAGMA wal_checkpoint(TRUNCATE);";
        sqlx::raw_sql(AssertSqlSafe(script))
            .execute(&mut self.connection)
            .await?;
        Ok(())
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
