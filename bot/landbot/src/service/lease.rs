//! Holding the lease: renews it in the background, and cuts the holder's work off when it runs out.

use std::{
    future::poll_fn,
    pin::pin,
    task::Poll,
    time::{Duration, Instant, SystemTime},
};

use anyhow::Result;
use landbot_core::Span;
use tokio::{sync::watch, task::JoinSet, time::timeout};

use super::Readiness;
use crate::{
    sources::Guard,
    store::{Deposed, Store},
};

/// By two clocks, because the steady one stands still while the machine is suspended.
#[derive(Clone, Copy)]
struct Moment(Instant, SystemTime);

impl Moment {
    fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn elapsed(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

pub(super) struct LeaseGuard {
    /// Fenced by the lease.
    pub store: Store,
    pub term: Term,
    /// Dropping it ends the renewals.
    heartbeat: JoinSet<()>,
}

/// How long the lease has left.
#[derive(Clone)]
pub(super) struct Term {
    is_shared: bool,
    length: Duration,
    /// When the last renewal that worked was sent. It closes when another instance has the lease.
    renewed: watch::Receiver<Moment>,
}

impl LeaseGuard {
    /// `None` while another instance holds the lease.
    pub async fn take(
        store: &Store,
        holder: &str,
        length: Span,
        readiness: &Readiness,
    ) -> Result<Option<Self>> {
        let asked = Moment::now();
        let Some(store) = store.take_lease(holder, length).await? else {
            return Ok(None);
        };
        let ((tell, renewed), length) = (watch::channel(asked), length.duration());
        let mut heartbeat = JoinSet::new();
        heartbeat.spawn(keep_renewing(
            store.clone(),
            length,
            tell,
            readiness.clone(),
        ));
        let term = Term {
            is_shared: store.is_shared(),
            length,
            renewed,
        };
        Ok(Some(Self {
            store,
            term,
            heartbeat,
        }))
    }

    /// Cuts off the engine's tasks as [`Term::during`] does the engine.
    pub fn for_tasks(&self) -> Box<Guard> {
        let term = self.term.clone();
        Box::new(move |work| {
            let term = term.clone();
            Box::pin(async move { term.during(work).await.unwrap_or(()) })
        })
    }

    pub async fn give_up(mut self) {
        const WAIT: Duration = Duration::from_secs(3);
        self.heartbeat.shutdown().await;
        if let Ok(Ok(())) = timeout(WAIT, self.store.give_up_lease()).await {
            tracing::info!("gave up the lease");
        }
    }
}

impl Term {
    /// Nobody else can take an SQLite file, so there a late renewal costs nothing.
    fn left(&self) -> Duration {
        if self.is_shared {
            self.length.saturating_sub(self.renewed.borrow().elapsed())
        } else {
            self.length
        }
    }

    /// `None` if the lease was lost first.
    ///
    /// The time is checked before each step of `work`. So a process that wakes from a pause does not
    /// take the step that it was about to, such as sending a request.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        let checked = poll_fn(|context| {
            if self.left().is_zero() {
                Poll::Ready(None)
            } else {
                work.as_mut().poll(context).map(Some)
            }
        });
        let mut renewed = self.renewed.clone();
        let lost = async {
            while !self.left().is_zero()
                && !matches!(timeout(self.left(), renewed.changed()).await, Ok(Err(_)))
            {
            }
        };
        tokio::select! {
            biased;
            () = lost => None,
            done = checked => done,
        }
    }
}

async fn keep_renewing(
    store: Store,
    length: Duration,
    tell: watch::Sender<Moment>,
    readiness: Readiness,
) {
    loop {
        tokio::time::sleep(length / 5).await;
        let asked = Moment::now();
        match super::answer(length, store.renew_lease()).await {
            Err(error) if error.is::<Deposed>() => return,
            renewed => {
                if readiness.note_database(renewed).is_some() {
                    tell.send_replace(asked);
                }
            }
        }
    }
}
