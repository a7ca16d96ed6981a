//! Runs each read and write of the outside as a task, so that one that is slow holds up no other.
//!
//! Whoever starts a task waits for it only briefly. After that it goes on in the background, and the
//! engine is woken when it ends.

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::AssertUnwindSafe,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::{Context, Result, anyhow};
use futures_util::{FutureExt, future::BoxFuture};
use landbot_core::{RepoName, Span};
use tokio::{
    sync::{oneshot, watch},
    task::AbortHandle,
    time::{Instant, timeout, timeout_at},
};

use super::PANICKED;

/// How long a task is waited for. One that takes longer is slow.
pub const BRIEFLY: Duration = Duration::from_secs(2);
/// A task that is made of many requests ends after this long, however promptly each is answered.
const DEADLINE: Span = Span::seconds(10 * 60);
const PART_DEADLINE: Span = Span::seconds(5 * 60);
/// Polls start no more reads while this many are under way. GitHub allows 100 requests at once.
const MOST_AT_ONCE: usize = 32;

/// What a task waits on. While one in a lane is slow, no other in that lane is waited for at all.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    /// GitHub's API.
    Api(RepoName),
    /// The git server and the mirror. A first fetch can take hours, so git has deadlines of its own.
    Git(RepoName),
    /// The builders and rebuilders.
    Ci(RepoName),
}

impl Lane {
    pub fn repo(&self) -> &RepoName {
        let (Self::Api(repo) | Self::Git(repo) | Self::Ci(repo)) = self;
        repo
    }
}

/// The answer is on its way. That is no trouble yet.
#[derive(Debug, thiserror::Error)]
#[error("it is being read")]
pub struct Pending;

/// Wraps the work of each task, as in a check that this instance still has the lease.
pub type Guard = dyn Fn(BoxFuture<'static, ()>) -> BoxFuture<'static, ()> + Send + Sync;

/// By default a task is run to its end as it is started. The CLI, replays and the simulation rely on that.
#[derive(Clone, Default)]
pub struct Tasks(Option<Arc<Background>>);

struct Background {
    late: Span,
    guard: Box<Guard>,
    board: Mutex<Board>,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct Board {
    next_id: u64,
    /// The lane and the start of each task that has not ended.
    running: BTreeMap<u64, (Lane, Instant)>,
    /// The tasks that have ended, or turned slow or late, since the engine last looked.
    news: BTreeSet<u64>,
    /// The lanes whose last task to end was slow.
    slow: BTreeSet<Lane>,
}

/// Dropping it ends the work.
pub struct Task<T> {
    result: oneshot::Receiver<Result<T>>,
    spawned: Option<Spawned>,
}

struct Spawned {
    id: u64,
    started: Instant,
    wait_until: Instant,
    background: Arc<Background>,
    handle: AbortHandle,
}

impl Background {
    fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().expect("no panic under the lock")
    }

    async fn run<T>(
        self: Arc<Self>,
        id: u64,
        started: Instant,
        work: impl Future<Output = Result<T>>,
        tell: oneshot::Sender<Result<T>>,
    ) {
        let mut work = pin!(work);
        let result = 'ended: {
            for age in [BRIEFLY, self.late.duration()] {
                if let Ok(result) = timeout_at(started + age, &mut work).await {
                    break 'ended result;
                }
                self.board().news.insert(id);
                self.changes.send_replace(());
            }
            work.await
        };
        // Under the lock, so that whoever takes the news finds the result.
        let mut board = self.board();
        if let Some((lane, _)) = board.running.remove(&id) {
            match started.elapsed() >= BRIEFLY {
                true => board.slow.insert(lane),
                false => board.slow.remove(&lane),
            };
            board.news.insert(id);
        }
        tell.send(result).ok();
        self.changes.send_replace(());
    }
}

impl Tasks {
    /// A task that has not ended after `late` is a trouble.
    pub fn in_background(late: Span, guard: Box<Guard>) -> Self {
        Self(Some(Arc::new(Background {
            late,
            guard,
            board: Mutex::default(),
            changes: watch::Sender::default(),
        })))
    }

    pub async fn start<T: Send + 'static>(
        &self,
        lane: Lane,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let (tell, result) = oneshot::channel();
        let work = AssertUnwindSafe(work).catch_unwind();
        let work = work.map(|caught| caught.ok().context(PANICKED)?).boxed();
        let Some(background) = self.0.clone() else {
            tell.send(work.await).ok();
            let spawned = None;
            return Task { result, spawned };
        };
        let work = match lane {
            Lane::Git(_) => work,
            Lane::Api(_) | Lane::Ci(_) => within(DEADLINE, work).boxed(),
        };
        let started = Instant::now();
        let wait_until = started + BRIEFLY * u32::from(!self.is_slow(&lane));
        let id = {
            let mut board = background.board();
            let id = board.next_id;
            board.next_id += 1;
            board.running.insert(id, (lane, started));
            id
        };
        let run = background.clone().run(id, started, work, tell);
        let run = tracing::Instrument::in_current_span(run).boxed();
        let handle = tokio::spawn((background.guard)(run)).abort_handle();
        let spawned = Some(Spawned {
            id,
            started,
            wait_until,
            background,
            handle,
        });
        Task { result, spawned }
    }

    /// For one read within a task. It ends before the task's own deadline, so the task can deal with its failure.
    pub async fn within_deadline<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        match self.0 {
            Some(_) => within(PART_DEADLINE, work).await,
            None => work.await,
        }
    }

    pub fn is_slow(&self, lane: &Lane) -> bool {
        self.0.as_ref().is_some_and(|background| {
            let board = background.board();
            let mut running = board.running.values();
            board.slow.contains(lane)
                || running.any(|(its, started)| its == lane && started.elapsed() >= BRIEFLY)
        })
    }

    /// Slow tasks do not count, or those that hang would keep all others from starting.
    pub fn is_busy(&self) -> bool {
        self.0.as_ref().is_some_and(|background| {
            let board = background.board();
            let prompt =
                (board.running.values()).filter(|(_, started)| started.elapsed() < BRIEFLY);
            prompt.count() >= MOST_AT_ONCE
        })
    }

    /// The trouble with work that has gone on since `started`, if that is too long.
    pub fn lateness(&self, started: Instant) -> Option<anyhow::Error> {
        let late = self.0.as_ref()?.late;
        (started.elapsed() >= late.duration()).then(|| {
            anyhow!("it is taking more than {late}, and goes on in the background; check that server if this lasts")
        })
    }

    /// Changes whenever a task ends, or turns slow or late. `None` if none runs in the background.
    pub fn changes(&self) -> Option<watch::Receiver<()>> {
        self.0.as_ref().map(|it| it.changes.subscribe())
    }

    /// Whether that has happened, since the last call, to a task that is still wanted.
    pub fn take_news(&self) -> bool {
        (self.0.as_ref()).is_some_and(|it| !std::mem::take(&mut it.board().news).is_empty())
    }

    /// Returns once there is news to take.
    pub async fn news(&self) {
        let Some(background) = &self.0 else {
            return std::future::pending().await;
        };
        let mut changes = background.changes.subscribe();
        while background.board().news.is_empty() {
            changes.changed().await.ok();
        }
    }
}

async fn within<T>(deadline: Span, work: impl Future<Output = Result<T>>) -> Result<T> {
    let result = timeout(deadline.duration(), work).await;
    result.map_err(|_| anyhow!("there was no whole answer in {deadline}; check that server"))?
}

impl<T> Task<T> {
    /// The result, if it has come. It is given only once.
    pub fn take(&mut self) -> Option<Result<T>> {
        match self.result.try_recv() {
            Ok(result) => Some(result),
            Err(oneshot::error::TryRecvError::Empty) => None,
            Err(oneshot::error::TryRecvError::Closed) => Some(Err(anyhow!("it was cut off"))),
        }
    }

    /// The same, once it has been waited for as long as its lane deserves.
    pub async fn wait(&mut self) -> Option<Result<T>> {
        let until = self.spawned.as_ref().map(|it| it.wait_until);
        let Some(until) = until.filter(|until| *until > Instant::now()) else {
            return self.take();
        };
        timeout_at(until, self.result()).await.ok()
    }

    /// The same, however long it takes. Only another task may wait so.
    pub async fn result(&mut self) -> Result<T> {
        (&mut self.result).await.context("it was cut off")?
    }

    /// Why there is no result: [`Pending`], or a trouble once it is late.
    pub fn delay(&self) -> anyhow::Error {
        let spawned = self.spawned.as_ref();
        let late = spawned.and_then(|it| Tasks(Some(it.background.clone())).lateness(it.started));
        late.unwrap_or_else(|| Pending.into())
    }

    pub fn is_late(&self) -> bool {
        (self.spawned.as_ref())
            .is_some_and(|it| it.started.elapsed() >= it.background.late.duration())
    }
}

impl Drop for Spawned {
    fn drop(&mut self) {
        self.handle.abort();
        let mut board = self.background.board();
        board.running.remove(&self.id);
        board.news.remove(&self.id);
    }
}

/// Reads that are asked for again and again until they are answered, each under a key.
pub struct Retried<K, T> {
    running: BTreeMap<K, Task<T>>,
    failed: BTreeMap<K, String>,
}

impl<K, T> Default for Retried<K, T> {
    fn default() -> Self {
        Self {
            running: BTreeMap::new(),
            failed: BTreeMap::new(),
        }
    }
}

impl<K: Ord, T: Send + 'static> Retried<K, T> {
    /// The result of `work`, or of the earlier call under `key` that did not end in time.
    pub async fn read(
        &mut self,
        tasks: &Tasks,
        (key, lane): (K, Lane),
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        if let Some(why) = self.failed.get(&key) {
            return Err(anyhow!("{why}"));
        }
        let earlier = self.running.remove(&key);
        let was_left = earlier.is_some();
        let mut task = match earlier {
            Some(task) => task,
            None => tasks.start(lane, work).await,
        };
        let Some(result) = task.wait().await else {
            let delay = task.delay();
            self.running.insert(key, task);
            return Err(delay);
        };
        if let Some(error) = result.as_ref().err().filter(|_| was_left) {
            self.failed.insert(key, format!("{error:#}"));
        }
        result
    }

    /// Lets those that failed in the background be started again.
    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn background(late: Span) -> (Tasks, Lane) {
        let lane = Lane::Api("acme/app".parse().unwrap());
        (Tasks::in_background(late, Box::new(|work| work)), lane)
    }

    #[tokio::test]
    async fn a_task_that_hangs_is_waited_for_once_and_its_lane_not_again() -> Result<()> {
        let (tasks, lane) = background(Span::hours(1));
        let (release, released) = oneshot::channel();
        let mut hanging = (tasks.start(lane.clone(), async { Ok(released.await?) })).await;
        assert!(hanging.wait().await.is_none() && hanging.delay().is::<Pending>());
        assert!(tasks.is_slow(&lane) && !tasks.is_slow(&Lane::Git(lane.repo().clone())));
        let mut next = (tasks.start(lane.clone(), std::future::pending::<Result<()>>())).await;
        assert!(matches!(next.wait().now_or_never(), Some(None)));

        tasks.news().await;
        assert!(tasks.take_news());
        release.send(7).ok();
        tasks.news().await;
        assert_eq!(hanging.take().transpose()?, Some(7));
        drop((hanging, next));
        assert!(!tasks.take_news());
        Ok(())
    }

    #[tokio::test]
    async fn a_panic_is_an_error_of_its_task_alone() {
        let (tasks, lane) = background(Span::hours(1));
        for tasks in [tasks, Tasks::default()] {
            let task = tasks.start::<()>(lane.clone(), async { panic!("a bug") });
            let mut task = task.await;
            assert_eq!(
                task.wait().await.unwrap().unwrap_err().to_string(),
                PANICKED
            );
        }
    }
}
