//! Times the acknowledgement of webhooks, by the service and by a handler that only stores them.

use std::{path::Path, time::Instant};

use anyhow::Result;
use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use super::hooks::Hooks;

/// The name under which the benchmark runs itself as the bare handler.
pub const ROLE: &str = "bare";
const IN_A_ROUND: usize = 1000;

/// One durable insert, of the delivery's id alone. The body is neither checked nor parsed.
pub async fn play(database: &Path, port: u16) -> Result<()> {
    let options = SqliteConnectOptions::new()
        .filename(database)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    let pool = SqlitePoolOptions::new().max_connections(1);
    let pool = pool.connect_with(options).await?;
    sqlx::query("CREATE TABLE inbox (id TEXT PRIMARY KEY)")
        .execute(&pool)
        .await?;
    let receive =
        async |State(pool): State<SqlitePool>, headers: HeaderMap, _: axum::body::Bytes| {
            let id = headers.get("x-github-delivery").map(|id| id.as_bytes());
            let insert = sqlx::query("INSERT INTO inbox VALUES ($1)").bind(id);
            match insert.execute(&pool).await {
                Ok(_) => StatusCode::ACCEPTED,
                Err(_) => StatusCode::INTERNAL_SERVER_ERROR,
            }
        };
    let router = Router::new()
        .route("/webhooks/github", post(receive))
        .route("/readyz", axum::routing::get(""));
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", port)).await?;
    Ok(axum::serve(listener, router.with_state(pool)).await?)
}

/// The 99th percentile at each of `urls`, in seconds, with `senders` each sending as fast as it is answered.
pub async fn compare(
    hooks: &Hooks,
    urls: [&str; 2],
    senders: usize,
    rounds: usize,
) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..rounds {
        for (url, times) in urls.iter().zip(&mut times) {
            let timed = stream::iter(0..IN_A_ROUND).map(async |number| {
                let (letter, started) = (hooks.noise(number), Instant::now());
                hooks.send(url, letter).await?;
                anyhow::Ok(started.elapsed().as_secs_f64())
            });
            times.extend(
                timed
                    .buffer_unordered(senders)
                    .try_collect::<Vec<_>>()
                    .await?,
            );
        }
    }
    Ok(times.map(|times| crate::measure::percentile(times, 99)))
}
