//! The clock behind every timestamp.

use std::sync::Mutex;
use std::time::Duration;

use chrono::{DateTime, SubsecRound, Utc};

use crate::lock;

pub type Time = DateTime<Utc>;

pub struct Clock {
    /// Where virtual time began; `None` if the clock follows the real one.
    frozen: Option<Time>,
    ahead: Mutex<Duration>,
}

impl Clock {
    pub fn new(virtual_time: bool) -> Self {
        Self {
            frozen: virtual_time.then(|| Utc::now().trunc_subsecs(0)),
            ahead: Mutex::default(),
        }
    }

    pub fn now(&self) -> Time {
        self.frozen.unwrap_or_else(Utc::now) + *lock(&self.ahead)
    }

    /// The present as GitHub tells it, in whole seconds.
    pub fn stamp(&self) -> Time {
        self.now().trunc_subsecs(0)
    }

    pub fn advance(&self, by: Duration) {
        *lock(&self.ahead) += by;
    }

    pub async fn next_second(&self) {
        let next = self.stamp() + Duration::from_secs(1);
        while let Some(left) = (next - self.now())
            .to_std()
            .ok()
            .filter(|left| !left.is_zero())
        {
            match self.frozen {
                Some(_) => self.advance(left),
                None => tokio::time::sleep(left).await,
            }
        }
    }
}
