//! Backups, and copies between databases.
//!
//! A backup of either database is an SQLite file with its SHA-256 after it. Tables and columns are
//! found by asking a file that the migrations have just made, so a new table needs nothing here.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use landbot_core::record::DatabaseLoss;
use sha2::{Digest, Sha256};
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Executor, Row};
use tempfile::NamedTempFile;

use super::{
    Location, TooNew, keys,
    location::Access,
    schema::{self, Dialect, LATEST},
};
use crate::failure::bad_input;

const ROWS_AT_ONCE: usize = 100;
const SEAL_LENGTH: u64 = 32;

/// Writes `from` as of one moment to a new file. Returns the number of rows.
pub async fn back_up(from: &Location, file: &Path) -> Result<u64> {
    let cannot_write =
        |why: &dyn std::fmt::Display| format!("cannot write {}: {why}", file.display());
    if file.symlink_metadata().is_ok() {
        return Err(bad_input(cannot_write(
            &"it exists already; give a new name",
        )));
    }
    let dir = std::path::absolute(file)?.with_file_name("");
    let mut draft =
        NamedTempFile::new_in(&dir).map_err(|error| bad_input(cannot_write(&error.kind())))?;
    let rows = snapshot(from, draft.path()).await?;
    let seal = digest(draft.as_file())?;
    draft.write_all(&seal)?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(file)?;
    File::open(dir)?.sync_all()?;
    Ok(rows)
}

/// Fills an empty database from a backup, which may be an older release's. Returns the number of rows.
///
/// The service then starts paused, because what people stopped since the backup is not in it.
pub async fn restore(file: &Path, to: &Location) -> Result<u64> {
    let refusal = |why: &dyn std::fmt::Display| {
        bad_input(format!("cannot restore {}: {why}", file.display()))
    };
    let mut backup = File::open(file).map_err(|error| refusal(&error))?;
    let scratch = tempfile::tempdir()?;
    let draft = scratch.path().join("restored.db");
    let length = backup.metadata()?.len().saturating_sub(SEAL_LENGTH);
    io::copy(&mut (&backup).take(length), &mut File::create(&draft)?)
        .map_err(|error| refusal(&error))?;
    let mut seal = Vec::new();
    (&mut backup)
        .take(SEAL_LENGTH)
        .read_to_end(&mut seal)
        .map_err(|error| refusal(&error))?;
    if seal != digest(&File::open(&draft)?)? {
        return Err(refusal(
            &"it is damaged, or was not made by `landbot db backup`",
        ));
    }
    let draft = Location::Sqlite(draft);
    match draft.version().await {
        Err(error) if error.is::<TooNew>() => Err(refusal(&error)),
        _ => fill(&draft, to, Some(DatabaseLoss::Restored)).await,
    }
}

/// Fills an empty database with `from` as of one moment. Returns the number of rows.
pub async fn copy(from: &Location, to: &Location) -> Result<u64> {
    let scratch = tempfile::tempdir()?;
    let draft = scratch.path().join("copied.db");
    snapshot(from, &draft).await?;
    fill(&Location::Sqlite(draft), to, None).await
}

fn digest(file: &File) -> io::Result<Vec<u8>> {
    let (mut hash, mut reader) = (Sha256::new(), BufReader::new(file));
    loop {
        let read = reader.fill_buf()?;
        if read.is_empty() {
            return Ok(hash.finalize().to_vec());
        }
        hash.update(read);
        let length = read.len();
        reader.consume(length);
    }
}

/// The copy has had the same migrations as `from`, which is only read.
async fn snapshot(from: &Location, file: &Path) -> Result<u64> {
    const UNUSED: &str = "the service has not run on it yet";
    let snapshot = async {
        ensure!(!from.is_absent(), UNUSED);
        let mut source = from.connect(Access::Read).await?;
        let mut source = begin_long(&mut source, from.dialect()).await?;
        let version = schema::version(&mut source, from.dialect()).await?;
        ensure!(version > 0, UNUSED);
        let draft = Location::Sqlite(file.to_owned());
        draft.migrate(version).await?;
        let mut target = draft.connect(Access::Write).await?;
        let tables = Table::all(&mut target).await?;
        let mut tx = target.begin().await?;
        let mut rows = 0;
        for table in &tables {
            rows += table.copy(&mut source, &mut tx).await?;
        }
        tx.commit().await?;
        target.close().await?;
        Ok(rows)
    };
    snapshot
        .await
        .with_context(|| format!("cannot copy {from}"))
}

/// Upgrades `draft`, a scratch file, and puts its rows into `to` in one transaction.
async fn fill(draft: &Location, to: &Location, loss: Option<DatabaseLoss>) -> Result<u64> {
    let fill = async {
        draft.migrate(LATEST).await?;
        let mut source = draft.connect(Access::Read).await?;
        let tables = Table::all(&mut source).await?;
        // One that is in use must not even be upgraded.
        if to.version().await? > 0 {
            ensure_empty(&mut to.connect(Access::Read).await?, to.dialect(), &tables).await?;
        }
        if let Location::Sqlite(file) = to {
            std::fs::create_dir_all(file.with_file_name(""))?;
        }
        to.migrate(LATEST).await?;
        let mut target = to.connect(Access::Write).await?;
        let mut tx = begin_long(&mut target, to.dialect()).await?;
        ensure_empty(&mut tx, to.dialect(), &tables).await?;
        let mut rows = 0;
        for table in &tables {
            rows += table.copy(&mut source, &mut tx).await?;
        }
        if loss.is_some() {
            super::set_mark(keys::LOSS, &loss)?
                .execute(&mut *tx)
                .await?;
        }
        tx.commit().await?;
        target.close().await?;
        anyhow::Ok(rows)
    };
    fill.await.with_context(|| format!("cannot fill {to}"))
}

/// A transaction that sees one moment throughout, and may wait for the other database.
async fn begin_long(
    connection: &mut AnyConnection,
    dialect: Dialect,
) -> Result<sqlx::Transaction<'_, sqlx::Any>> {
    let mut tx = connection.begin().await?;
    if dialect == Dialect::Postgres {
        tx.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SET LOCAL idle_in_transaction_session_timeout = 0")
            .await?;
    }
    Ok(tx)
}

async fn ensure_empty(
    connection: &mut AnyConnection,
    dialect: Dialect,
    tables: &[Table],
) -> Result<()> {
    for Table { name, .. } in tables {
        let any = sqlx::query(AssertSqlSafe(format!(
            "SELECT 1 FROM {} LIMIT 1",
            quoted(name)
        )));
        if schema::has_table(connection, dialect, name).await?
            && !any.fetch_all(&mut *connection).await?.is_empty()
        {
            return Err(bad_input(
                "it holds data already, and landbot overwrites none; move it aside, or name an empty database",
            ));
        }
    }
    Ok(())
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

struct Table {
    name: String,
    /// Each one's name and type.
    columns: Vec<(String, String)>,
}

impl Table {
    /// Those of an SQLite file that hold data. The lease belongs to whoever runs on a database.
    async fn all(connection: &mut AnyConnection) -> Result<Vec<Self>> {
        let names = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('_sqlx_migrations', 'lease') ORDER BY rowid";
        let names: Vec<String> = sqlx::query_scalar(names)
            .fetch_all(&mut *connection)
            .await?;
        let mut tables = Vec::new();
        for name in names {
            let columns = sqlx::query_as("SELECT name, type FROM pragma_table_info($1)")
                .bind(&name)
                .fetch_all(&mut *connection)
                .await?;
            tables.push(Self { name, columns });
        }
        Ok(tables)
    }

    async fn copy(&self, from: &mut AnyConnection, to: &mut AnyConnection) -> Result<u64> {
        let (name, width) = (quoted(&self.name), self.columns.len());
        let columns: Vec<String> = self.columns.iter().map(|(name, _)| quoted(name)).collect();
        let columns = columns.join(", ");
        let mut batches = sqlx::query(AssertSqlSafe(format!("SELECT {columns} FROM {name}")))
            .fetch(from)
            .chunks(ROWS_AT_ONCE);
        let mut copied = 0;
        while let Some(rows) = batches.next().await {
            let places: Vec<String> = (1..=rows.len() * width).map(|n| format!("${n}")).collect();
            let values: Vec<String> = places.chunks(width).map(|row| row.join(", ")).collect();
            let insert = format!(
                "INSERT INTO {name} ({columns}) VALUES ({})",
                values.join("), (")
            );
            let mut insert = sqlx::query(AssertSqlSafe(insert));
            for row in rows {
                let row = row?;
                for (index, (_, kind)) in self.columns.iter().enumerate() {
                    insert = if kind == "BIGINT" {
                        insert.bind(row.try_get::<Option<i64>, _>(index)?)
                    } else {
                        // A key in an SQLite file may hold a NUL, which PostgreSQL does not take.
                        let text: Option<String> = row.try_get(index)?;
                        insert.bind(text.map(|text| {
                            if text.contains('\0') {
                                super::key(&text)
                            } else {
                                text
                            }
                        }))
                    };
                }
            }
            copied += insert.execute(&mut *to).await?.rows_affected();
        }
        Ok(copied)
    }
}
