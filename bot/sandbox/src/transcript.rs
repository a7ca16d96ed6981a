//! A record of all that crossed the wire, for contract checks and for counting requests.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::Value;

use crate::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Rest,
    GraphQl,
    Git,
    /// Pages and log downloads, which no schema describes.
    Web,
}

#[derive(Clone, Debug)]
pub struct Exchange {
    /// The caller's REST login; `None` without valid credentials.
    pub who: Option<String>,
    pub channel: Channel,
    pub method: String,
    /// Percent-encoded, as sent.
    pub path: String,
    pub query: Vec<(String, String)>,
    /// A REST or GraphQL body. One that is not JSON is kept as a string.
    pub request: Option<Value>,
    pub status: u16,
    pub reply: Option<Value>,
    /// Whether it changed anything, whatever the status says.
    pub wrote: bool,
    /// Places in the one order of all arrivals and answers.
    pub arrived: u64,
    pub answered: u64,
}

/// A webhook, whether or not it was then dropped or had anywhere to go.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub id: String,
    pub event: String,
    pub payload: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Transcript {
    /// In the order answered.
    pub exchanges: Vec<Exchange>,
    pub webhooks: Vec<Delivery>,
}

impl Transcript {
    /// One caller's exchanges alone.
    pub fn by(&self, login: &str) -> Self {
        let theirs = self
            .exchanges
            .iter()
            .filter(|exchange| exchange.who.as_deref() == Some(login));
        Self {
            exchanges: theirs.cloned().collect(),
            webhooks: Vec::new(),
        }
    }

    /// The longest chain of requests in which each arrived after the one before was answered.
    pub fn round_trips(&self) -> usize {
        let (mut trips, mut free_at) = (0, 0);
        for exchange in &self.exchanges {
            if exchange.arrived >= free_at {
                (trips, free_at) = (trips + 1, exchange.answered);
            }
        }
        trips
    }
}

pub struct Recorder {
    pub on: bool,
    ticks: AtomicU64,
    transcript: Mutex<Transcript>,
}

impl Recorder {
    pub fn new(on: bool) -> Self {
        Self {
            on,
            ticks: AtomicU64::new(0),
            transcript: Mutex::default(),
        }
    }

    pub fn tick(&self) -> u64 {
        self.ticks.fetch_add(1, Ordering::Relaxed)
    }

    /// `exchange` is given the tick of its answer.
    pub fn exchange(&self, exchange: impl FnOnce(u64) -> Exchange) {
        if self.on {
            let mut transcript = lock(&self.transcript);
            transcript.exchanges.push(exchange(self.tick()));
        }
    }

    pub fn webhook(&self, delivery: &Delivery) {
        if self.on {
            lock(&self.transcript).webhooks.push(delivery.clone());
        }
    }

    pub fn transcript(&self) -> Transcript {
        lock(&self.transcript).clone()
    }

    pub fn take(&self) -> Transcript {
        std::mem::take(&mut lock(&self.transcript))
    }
}
