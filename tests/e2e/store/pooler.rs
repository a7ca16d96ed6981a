//! PostgreSQL behind a real PgBouncer.

use anyhow::Result;
use landbot::{
    config::Config,
    store::{Location, Store},
};

use crate::support::{
    postgres::{PgBouncer, Postgres, select},
    scene::assert_has,
};

const SCHEMAS: &str =
    "SELECT schemaname::text FROM pg_tables WHERE tablename = 'marks' ORDER BY schemaname";

fn location(url: &str, dry_run: bool) -> Result<Location> {
    let dir = tempfile::tempdir()?;
    let file = dir.path().join("landbot.toml");
    std::fs::write(&file, format!("[database]\nurl = '{url}'\n"))?;
    Location::of(&Config::load(Some(&file))?, dry_run)
}

#[tokio::test]
async fn a_pooler_is_used_only_if_it_keeps_sessions_and_a_dry_run_stays_apart() -> Result<()> {
    let server = Postgres::start().await?;
    let direct = server.create("landbot").await?;
    let shares = format!("{},options\npool_mode = transaction", PgBouncer::IGNORES);
    for (settings, advice) in [
        (String::new(), PgBouncer::IGNORES),
        (
            shares.replace("transaction", "statement"),
            "`pool_mode = session`",
        ),
        (
            format!("{shares}\nserver_round_robin = 1\nmin_pool_size = 3"),
            "`pool_mode = session`",
        ),
        (shares, "`pool_mode = session`"),
    ] {
        let pooler = server.behind_pgbouncer(&settings).await?;
        for dry_run in [false, true] {
            let refused = Store::open(&location(&pooler.url(&direct), dry_run)?).await;
            assert_has(&format!("{:#}", refused.err().unwrap()), &[advice]);
        }
    }
    assert_eq!(select(&direct, SCHEMAS).await?, [""; 0]);

    // This one drops the settings that come with a login, and hands a session's own on to its next client.
    let careless = format!(
        "{},options\nserver_reset_query = DEALLOCATE ALL",
        PgBouncer::IGNORES
    );
    let pooler = server.behind_pgbouncer(&careless).await?;
    let url = pooler.url(&direct);
    for (dry_run, word) in [(false, "live"), (true, "dry"), (false, "live again")] {
        let location = location(&url, dry_run)?;
        Store::open(&location).await?.set_mark(word, &1).await?;
        let reader = Store::open_to_read(&location).await?;
        assert!(reader.set_mark("read", &1).await.is_err());
    }
    let marks = async |schema| {
        select(
            &direct,
            &format!("SELECT name FROM {schema}.marks ORDER BY name"),
        )
        .await
    };
    assert_eq!(marks("public").await?, ["live", "live again"]);
    assert_eq!(marks("landbot_dry_run").await?, ["dry"]);
    Ok(())
}
