//! `landbot db`.

use std::path::Path;

use anyhow::Result;
use landbot::store::Store;
use sha2::{Digest, Sha256};

use super::{
    opening::{FROM_THE_FUTURE, assert_has_first_rows, first_release},
    samples::{AWKWARD, day, hint, said},
};
use crate::support::{
    postgres::{Postgres, execute, location, select, sqlite_url},
    process::{Ran, landbot, run},
};

const FILE: &str = "landbot-data/landbot.db";

/// With an empty `url`, the database is [`FILE`] in `dir`.
async fn db(dir: &Path, url: &str, arguments: &[&str]) -> Ran {
    run(landbot(dir)
        .arg("db")
        .args(arguments)
        .env("LANDBOT_DATABASE_URL", url))
    .await
}

/// Each table of an SQLite file that holds data, with the name and type of each column.
async fn tables(url: &str) -> Result<Vec<(String, Vec<String>)>> {
    let mut tables = Vec::new();
    for name in select(url, "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN ('lease', '_sqlx_migrations')").await? {
        let columns = format!("SELECT name || ' ' || type FROM pragma_table_info('{name}')");
        tables.push((name, select(url, &columns).await?));
    }
    Ok(tables)
}

async fn contents(file: &Path) -> Result<Vec<String>> {
    let (url, mut rows) = (sqlite_url(file), Vec::new());
    for (table, columns) in tables(&url).await? {
        let values = columns
            .iter()
            .map(|it| format!("quote(\"{}\")", it.split(' ').next().unwrap()));
        let values = Vec::from_iter(values).join(" || ");
        rows.extend(
            select(
                &url,
                &format!("SELECT '{table}' || {values} FROM {table} ORDER BY 1"),
            )
            .await?,
        );
    }
    Ok(rows)
}

#[tokio::test]
async fn every_row_of_every_table_survives_a_trip_through_postgresql() -> Result<()> {
    let (server, here, there) = (
        Postgres::start().await?,
        tempfile::tempdir()?,
        tempfile::tempdir()?,
    );
    let (here, there) = (here.path(), there.path());
    std::fs::create_dir(here.join("landbot-data"))?;
    let store = Store::open_sqlite(&here.join(FILE)).await?;
    store
        .receive(AWKWARD, &hint(), Some(&said("one")), day(0))
        .await?;
    let source = sqlite_url(&here.join(FILE));
    for (table, columns) in tables(&source).await? {
        let values = columns.iter().map(|it| {
            if it.ends_with(" BIGINT") {
                "n << 40"
            } else {
                "'é''\\' || n"
            }
        });
        let values = Vec::from_iter(values).join(", ");
        execute(&source, &format!("WITH RECURSIVE s(n) AS (SELECT 1 UNION SELECT n + 1 FROM s WHERE n < 250) INSERT INTO {table} SELECT {values} FROM s")).await?;
    }

    db(here, "", &["copy"])
        .await
        .fails(2, &["nowhere to copy to"]);
    let (first, second) = (
        server.create("first").await?,
        server.create("second").await?,
    );
    assert!(!db(here, &first, &["copy"]).await.ok().contains("hunter"));
    db(here, &first, &["copy"])
        .await
        .fails(2, &["holds data already"]);
    db(there, &first, &["backup", "first"]).await.ok();
    db(there, &second, &["restore", "first"]).await.ok();
    db(there, &second, &["backup", "second"]).await.ok();
    db(there, "", &["restore", "second"]).await.ok();
    let rows = contents(&here.join(FILE)).await?;
    let restored = contents(&there.join(FILE)).await?.into_iter();
    let (notes, restored): (Vec<_>, Vec<_>) = restored.partition(|row| row.contains("restored"));
    assert!(rows.len() > 7 * 250 && rows == restored);
    assert_eq!(notes.len(), 1, "only the note of the restore is added");

    // An older release's file is read as it is, and its rows are upgraded on the way.
    let (old, third) = (here.join("old.db"), server.create("third").await?);
    first_release(&old).await?;
    let before = std::fs::read(&old)?;
    db(here, &third, &["copy", "--from", "old.db"]).await.ok();
    assert!(std::fs::read(&old)? == before);
    assert_has_first_rows(&Store::open(&location(&third)?).await?).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_of_a_database_in_use_is_of_one_moment() -> Result<()> {
    let (server, dir) = (Postgres::start().await?, tempfile::tempdir()?);
    std::fs::create_dir(dir.path().join("landbot-data"))?;
    let url = server.create("landbot").await?;
    for (name, url, store) in [
        (
            "sqlite",
            "",
            Store::open_sqlite(&dir.path().join(FILE)).await?,
        ),
        ("postgresql", &url, Store::open(&location(&url)?).await?),
    ] {
        // Each delivery is stored with its command, so at any one moment the two tables match.
        let deliver =
            async |id: String| store.receive(&id, &hint(), Some(&said(&id)), day(0)).await;
        deliver("first".to_owned()).await?;
        let load = async {
            for id in 0.. {
                deliver(format!("{id}")).await?;
            }
            anyhow::Ok(())
        };
        let arguments = ["backup", name];
        tokio::select! {
            failed = load => failed?,
            ran = db(dir.path(), url, &arguments) => drop(ran.ok()),
        }
        let saved = sqlite_url(&dir.path().join(name));
        let deliveries = select(&saved, "SELECT id FROM inbox ORDER BY id").await?;
        assert!(!deliveries.is_empty());
        assert_eq!(
            deliveries,
            select(&saved, "SELECT id FROM commands ORDER BY id").await?
        );
    }
    Ok(())
}

#[tokio::test]
async fn nothing_is_overwritten_and_a_bad_backup_changes_nothing() -> Result<()> {
    let (here, there) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let (here, there) = (here.path(), there.path());
    db(here, "", &["backup", "saved"])
        .await
        .fails(1, &["has not run"]);
    std::fs::create_dir(here.join("landbot-data"))?;
    first_release(&here.join(FILE)).await?;
    let before = std::fs::read(here.join(FILE))?;
    db(here, "", &["backup", "saved"]).await.ok();
    db(here, "", &["backup", FILE])
        .await
        .fails(2, &["exists already"]);
    db(here, "", &["restore", "saved"])
        .await
        .fails(2, &["holds data already"]);
    assert!(std::fs::read(here.join(FILE))? == before);

    let saved = std::fs::read(here.join("saved"))?;
    let mut altered = saved.clone();
    altered[saved.windows(8).position(|it| it == b"reviewer").unwrap()] = b'R';
    execute(&sqlite_url(&here.join(FILE)), FROM_THE_FUTURE).await?;
    let mut newer = std::fs::read(here.join(FILE))?;
    newer.extend(Sha256::digest(&newer));
    for (bytes, why) in [
        (&altered[..], "damaged"),
        (&saved[..saved.len() / 2], "damaged"),
        (&[], "damaged"),
        (&newer, "newer release"),
    ] {
        std::fs::write(there.join("given"), bytes)?;
        db(there, "", &["restore", "given"]).await.fails(2, &[why]);
        assert!(!there.join("landbot-data").exists());
    }
    std::fs::write(there.join("given"), saved)?;
    db(there, "", &["restore", "given"]).await.ok();
    assert_has_first_rows(&Store::open_sqlite(&there.join(FILE)).await?).await
}
