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

use axum::{Router, http::StatusCode, response::IntoResponse, serve::Listener};
use hyper::{
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

/// On one address. With two, half of the usual limit of 1,024 files is left to the engine.
const MOST_CONNECTIONS: usize = 256;
/// How long a connection may take to send the head of its next request.
const HEAD: Duration = Duration::from_secs(10);
/// How long a request may take from then on, with its body.
const REQUEST: Duration = Duration::from_secs(30);
/// After this long a connection is closed between two requests, or cut off if it does not read its answer.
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
    stream: TcpStream,
    routes: Router,
    is_busy: Arc<AtomicBool>,
    stopping: CancellationToken,
) {
    let routes = TowerToHyperService::new(routes);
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
            answer.unwrap_or_else(|_| Ok(too_slow.into_response()))
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(HEAD);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // An error here is the other side's, and says nothing to the operator.
    tokio::select! {
        _ = &mut connection => return,
        _ = stopping.run_until_cancelled(sleep(LIFE)) => connection.as_mut().graceful_shutdown(),
    }
    timeout(REQUEST + HEAD, connection).await.ok();
}
