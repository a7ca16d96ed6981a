//! Opening a database: an older release's, a newer one's, a wrong address, and a dry run's.

use std::path::Path;

use anyhow::Result;
use landbot::{
    config::Config,
    store::{Location, Store},
};
use landbot_core::record::Outcome;
use sqlx::{
    AssertSqlSafe, Connection, SqlSafeStr,
    migrate::{Migration, MigrationType, Migrator},
};

use super::samples::{day, hold, pr, put};
use crate::support::{
    postgres::{PASSWORD, Postgres, connect, execute, location, select, sqlite_url},
    process::{landbot, run},
    scene::{Scene, assert_has},
};

/// A database as the first release left it, with a row of each kind.
pub async fn first_release(file: &Path) -> Result<()> {
    let start = include_str!("../../../bot/landbot/migrations/0001_start.sql");
    let start = Migration::new(
        1,
        "start".into(),
        MigrationType::Simple,
        AssertSqlSafe(start).into_sql_str(),
        false,
    );
    let mut connection = connect(&sqlite_url(file)).await?;
    Migrator::with_migrations(vec![start])
        .run(&mut connection)
        .await?;
    connection.close().await?;
    execute(&sqlite_url(file), include_str!("first_release.sql")).await
}

pub async fn assert_has_first_rows(store: &Store) -> Result<()> {
    let (state, unreadable) = store.recall(day(0)).await?;
    assert_eq!(unreadable, []);
    assert_eq!(
        [
            state.incidents.len(),
            state.reversals.len(),
            state.landings.len(),
            state.holds.len(),
            state.scanned.len()
        ],
        [1; 5]
    );
    assert!(
        state
            .outcomes
            .values()
            .any(|it| matches!(it, Outcome::Opened { .. }))
    );
    assert_eq!(store.take_hints().await?.len(), 1);
    assert_eq!(store.pending_commands().await?.len(), 1);
    assert_eq!(
        store.builds(&"llvm/llvm-project".parse()?, 9).await?.len(),
        1
    );
    assert_eq!(store.pending_comments().await?.len(), 1);
    assert!(
        store
            .mark::<serde_json::Value>("comments of llvm/llvm-project")
            .await?
            .is_some()
    );
    Ok(())
}

pub const FROM_THE_FUTURE: &str =
    "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
    SELECT 999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";

#[tokio::test]
async fn the_first_releases_database_opens_whole() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("landbot.db");
    first_release(&file).await?;
    let config = Config {
        data_dir: dir.path().to_owned(),
        ..Config::default()
    };
    let before = std::fs::read(&file)?;
    assert_has(&Store::check(&config).await?, &["to be upgraded"]);
    assert!(std::fs::read(&file)? == before);
    assert_has_first_rows(&Store::open_sqlite(&file).await?).await?;
    assert_has(&Store::check(&config).await?, &["up to date"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_releases_database_is_refused_untouched() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let file = scene.dir().join("service/landbot.db");
    std::fs::create_dir(scene.dir().join("service"))?;
    first_release(&file).await?;
    execute(&sqlite_url(&file), FROM_THE_FUTURE).await?;
    for journal in ["DELETE", "WAL"] {
        execute(
            &sqlite_url(&file),
            &format!("PRAGMA journal_mode = {journal}"),
        )
        .await?;
        let before = std::fs::read(&file)?;
        for command in [&["serve"][..], &["db", "backup", "saved"]] {
            run(&mut scene.cli(command))
                .await
                .fails(1, &["newer release"]);
        }
        assert!(std::fs::read(&file)? == before && !scene.dir().join("saved").exists());
    }
    Ok(())
}

#[tokio::test]
async fn postgresql_is_checked_and_a_dry_run_kept_apart() -> Result<()> {
    let (server, dir) = (Postgres::start().await?, tempfile::tempdir()?);
    let url = server.create("landbot").await?;
    std::fs::write(
        dir.path().join("landbot.toml"),
        "[database]\nurl_file = 'address'\n",
    )?;
    let config = Config::load(Some(&dir.path().join("landbot.toml")))?;
    let check = async |url: &str| {
        std::fs::write(dir.path().join("address"), format!("\u{feff}{url}\r\n")).unwrap();
        let said = Store::check(&config)
            .await
            .unwrap_or_else(|error| format!("{error:#}"));
        assert!(!said.contains("hunter"), "{said}");
        said
    };
    assert_has(
        &check(&url.replace(PASSWORD, "hunter3")).await,
        &["password authentication failed"],
    );
    assert_has(&check(&format!("{url}2")).await, &["does not exist"]);
    let latin = server
        .create_with("latin", "TEMPLATE template0 ENCODING 'LATIN1'")
        .await?;
    assert_has(&check(&latin).await, &["LATIN1", "UTF8"]);
    assert_has(
        &check(&url).await,
        &["PostgreSQL at 127.0.0.1", "to be made"],
    );
    assert_eq!(
        select(
            &url,
            "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"
        )
        .await?,
        [""; 0]
    );

    // Two that start together make the tables once.
    let (live, dry) = (Location::of(&config, false)?, Location::of(&config, true)?);
    let (first, _, dry_run) =
        tokio::try_join!(Store::open(&live), Store::open(&live), Store::open(&dry))?;
    put(&first, &[hold(1, day(1))], &[], &[], day(0)).await?;
    put(&dry_run, &[hold(2, day(1))], &[], &[], day(0)).await?;
    for (location, store, number) in [(&live, &first, 1), (&dry, &dry_run, 2)] {
        let reader = Store::open_to_read(location).await?;
        assert!(
            reader
                .state(day(0))
                .await?
                .holds
                .keys()
                .eq([&(&pr(number)).into()])
        );
        assert!(reader.set_mark("mark", &1).await.is_err());
        assert!(
            store
                .take_lease("me", config.database.lease)
                .await?
                .is_some()
        );
    }
    execute(&url, FROM_THE_FUTURE).await?;
    assert_has(&check(&url).await, &["newer release"]);
    assert!(Store::open(&live).await.is_err());
    server.crash().await?;
    assert_has(&check(&url).await, &["refused"]);
    Ok(())
}

#[tokio::test]
async fn postgresql_over_tls_is_used_only_if_its_certificate_holds() -> Result<()> {
    let (server, dir) = (Postgres::start().await?, tempfile::tempdir()?);
    let url = server.create("landbot").await?;
    let certificate = server.demand_tls().await?;
    let unknown = format!("{url}?sslmode=verify-full");
    let trusted = format!("{unknown}&sslrootcert={}", certificate.display());
    let store = Store::open(&location(&trusted)?).await?;
    put(&store, &[hold(1, day(1))], &[], &[], day(0)).await?;

    let back_up = async |url: &str| {
        let mut command = landbot(dir.path());
        run(command
            .args(["db", "backup", "saved"])
            .env("LANDBOT_DATABASE_URL", url))
        .await
    };
    back_up(&unknown)
        .await
        .fails(1, &["certificate", "UnknownIssuer"]);
    let misnamed = trusted.replace("127.0.0.1", "localhost");
    back_up(&misnamed)
        .await
        .fails(1, &["certificate", "not valid for name"]);
    let plain = format!("{url}?sslmode=disable");
    back_up(&plain).await.fails(1, &["no encryption"]);
    back_up(&trusted).await.ok();
    assert!(dir.path().join("saved").exists());
    Ok(())
}

#[tokio::test]
async fn a_wrong_address_is_explained_without_its_password() -> Result<()> {
    let dir = tempfile::tempdir()?;
    for address in [
        "postgres://me:hunter/2@127.0.0.1/landbot",
        "postgres://127.0.0.1:1/hunter@127.0.0.1/landbot",
        "postgres://127.0.0.1:1#hunter@127.0.0.1/landbot",
        "postgres://me@127.0.0.1/landbot?sslpassword=hunter",
        "mysql://me:hunter@127.0.0.1/landbot",
        "host=127.0.0.1 password=hunter",
    ] {
        std::fs::write(
            dir.path().join("landbot.toml"),
            format!("[database]\nurl = '{address}'\n"),
        )?;
        for (variable, value) in [
            ("LANDBOT_CONFIG", "landbot.toml"),
            ("LANDBOT_DATABASE_URL", address),
        ] {
            let ran = run(landbot(dir.path())
                .args(["db", "backup", "saved"])
                .env(variable, value))
            .await;
            ran.fails(2, &["database's address"]);
            assert!(!ran.err.contains("hunter"), "{ran:?}");
        }
    }
    Ok(())
}
