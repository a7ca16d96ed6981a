//! The time, behind a trait so that tests can run on their own.

use std::{sync::LazyLock, time::Instant};

use async_trait::async_trait;
use chrono::SubsecRound;
use landbot_core::{Span, Time};

/// A time that is further ahead than this is wrong.
pub const CLOCKS_DIFFER: Span = Span::seconds(10 * 60);

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
    /// The time for measuring waits, which goes on evenly when the machine's clock is set. It means nothing
    /// to another process, so it is never stored or compared with [`Self::now`].
    fn steady(&self) -> Time {
        self.now()
    }
    async fn sleep(&self, span: Span);
}

pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Time {
        chrono::Utc::now().trunc_subsecs(3)
    }

    fn steady(&self) -> Time {
        static START: LazyLock<(Time, Instant)> =
            LazyLock::new(|| (SystemClock.now(), Instant::now()));
        START.0 + START.1.elapsed()
    }

    async fn sleep(&self, span: Span) {
        tokio::time::sleep(span.duration()).await;
    }
}
