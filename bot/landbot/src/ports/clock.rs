//! The time, behind a trait so that tests can run on their own.

use async_trait::async_trait;
use chrono::SubsecRound;
use landbot_core::{Span, Time};

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Time;
    async fn sleep(&self, span: Span);
}

pub struct SystemClock;

#[async_trait]
impl Clock for SystemClock {
    fn now(&self) -> Time {
        chrono::Utc::now().trunc_subsecs(3)
    }

    async fn sleep(&self, span: Span) {
        tokio::time::sleep(span.duration()).await;
    }
}
