//! Takes connections, so that none that is idle or slow keeps another out or uses up the process's files.

use std::{
    collections::VecDeque,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    http::{HeaderValue, StatusCode, header::CONNECTION},
    response::IntoResponse,
    serve::Listener,
};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    task::{AbortHandle, JoinSet},
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// On one address. With two, half of the usual limit of 1,024 files is left to the engine.
const MOST_CONNECTIONS: usize = 256;
/// How long a connection may take to send the head of its next request.
const HEAD: Duration = Duration::from_secs(10);
/// How long a request may take from then on, with its body.
const REQUEST: Duration = Duration::from_secs(30);
/// After this long a connection's next answer is its last, and says so. To close it unannounced would lose a request
/// that is on its way.
const LIFE: Duration = Duration::from_secs(5 * 60);

struct Connection {
    task: AbortHandle,
    /// A request has come in and has not been answered.
    is_busy: Arc<AtomicBool>,
}

/// Until `stopping`, and then until the requests under way are answered.
pub(super) async fn serve(mut listener: TcpListener, routes: Router, stopping: &CancellationToken) {
    let (mut tasks, mut open) = (JoinSet::new(), VecDeque::<Connection>::new());
    while let Some((stream, _)) =
        (stopping.run_until_cancelled(Listener::accept(&mut listener))).await
    {
        while tasks.try_join_next().is_some() {}
        open.retain(|it| !it.task.is_finished());
        if tasks.len() >= MOST_CONNECTIONS {
            // The oldest that is idle makes room, or else the oldest of all. A new one looks idle only because
            // its request has yet to be read, so the newer half is spared.
            let mut older = open.iter().take(MOST_CONNECTIONS / 2);
            let oldest = older.position(|it| !it.is_busy.load(Relaxed));
            (open.remove(oldest.unwrap_or(0)).iter()).for_each(|it| it.task.abort());
            tasks.join_next().await;
        }
        let is_busy = Arc::new(AtomicBool::new(false));
        let task = tasks.spawn(converse(
            stream,
            routes.clone(),
            is_busy.clone(),
            stopping.clone(),
        ));
        open.push_back(Connection { task, is_busy });
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    routes: Router,
    is_busy: Arc<AtomicBool>,
    stopping: CancellationToken,
) {
    let (routes, opened) = (TowerToHyperService::new(routes), Instant::now());
    let service = service_fn(|request| {
        is_busy.store(true, Relaxed);
        let (answer, is_busy) = (timeout(REQUEST, routes.call(request)), is_busy.clone());
        async move {
            let answer = answer.await;
            is_busy.store(false, Relaxed);
            let too_slow = (
                StatusCode::REQUEST_TIMEOUT,
                "a request may take at most 30 s\n",
            );
            let answer = answer.unwrap_or_else(|_| Ok(too_slow.into_response()));
            answer.map(|mut answer| {
                if opened.elapsed() >= LIFE {
                    (answer.headers_mut()).insert(CONNECTION, HeaderValue::from_static("close"));
                }
                answer
            })
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // Only one that does not read its answers lasts this long.
    let overdue = sleep(LIFE + HEAD + REQUEST);
    // An error here is the other side's, and says nothing to the operator.
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.run_until_cancelled(overdue) => connection.as_mut().graceful_shutdown(),
    }
    timeout(REQUEST + HEAD, connection).await.ok();
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt, duplex};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_connection_in_use_is_told_before_it_is_closed() -> std::io::Result<()> {
        let (mut client, server) = duplex(4096);
        let stopping = CancellationToken::new();
        tokio::spawn(converse(server, Router::new(), Arc::default(), stopping));
        let (opened, mut answer) = (Instant::now(), [0; 4096]);
        loop {
            client.write_all(b"GET / HTTP/1.1\r\n\r\n").await?;
            let length = client.read(&mut answer).await?;
            if String::from_utf8_lossy(&answer[..length]).contains("connection: close") {
                break;
            }
            tokio::time::advance(HEAD * 7 / 10).await;
        }
        assert!((LIFE..LIFE + HEAD).contains(&opened.elapsed()));
        assert_eq!(client.read(&mut answer).await?, 0);
        Ok(())
    }
}
