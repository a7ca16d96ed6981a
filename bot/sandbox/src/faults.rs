//! Faults that a test can switch on. Failed writes, held writes and stalls hit the App alone, so
//! that the people in a scenario carry on.

use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};

use crate::{Sandbox, Spent, lock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WebhookFault {
    #[default]
    None,
    Drop,
    /// Each is sent twice, with one delivery id.
    Repeat,
    /// Those that follow closely on one another are sent last first.
    Reorder,
}

/// A write of the App's that is applied but not answered. Dropping this lets the answer go.
#[derive(Debug)]
pub struct HeldWrite {
    pub method: String,
    pub path: String,
    _release: oneshot::Sender<()>,
}

/// While this lives, every write of the App's is held.
pub struct HeldWrites(mpsc::UnboundedReceiver<HeldWrite>);

impl HeldWrites {
    /// Waits for the App's next REST write, GraphQL mutation or git push. Safe to cancel.
    /// `None` means that a later [`Sandbox::hold_writes`] took over.
    pub async fn next(&mut self) -> Option<HeldWrite> {
        self.0.recv().await
    }
}

#[derive(Default)]
pub struct Faults {
    writes_to_fail: Mutex<usize>,
    holder: Mutex<Option<mpsc::UnboundedSender<HeldWrite>>>,
    latency: Mutex<Duration>,
    /// What a request must have in it to fail.
    failing: Mutex<Option<String>>,
    /// The same, to be held up.
    stalled: watch::Sender<Option<String>>,
    merges_paused: watch::Sender<bool>,
}

impl Faults {
    pub async fn before_request(&self, from_bot: bool, path: &str, body: &[u8]) {
        let latency = *lock(&self.latency);
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        if from_bot {
            let mut stalled = self.stalled.subscribe();
            let _ = stalled.wait_for(|text| !is_meant(text, path, body)).await;
        }
    }

    pub fn fails(&self, address: &str, body: &[u8]) -> bool {
        is_meant(&lock(&self.failing), address, body)
    }

    /// Returns whether to answer this applied write with a 500.
    pub async fn after_write(&self, method: &str, path: &str) -> bool {
        let (release, released) = oneshot::channel();
        let held = HeldWrite {
            method: method.to_owned(),
            path: path.to_owned(),
            _release: release,
        };
        let holder = lock(&self.holder).clone();
        if holder.is_some_and(|holder| holder.send(held).is_ok()) {
            let _ = released.await;
        }
        let mut left = lock(&self.writes_to_fail);
        let fail = *left > 0;
        *left = left.saturating_sub(1);
        fail
    }

    pub async fn before_background_merge(&self) {
        until_off(&self.merges_paused).await;
    }
}

fn is_meant(text: &Option<String>, path: &str, body: &[u8]) -> bool {
    (text.as_deref())
        .is_some_and(|text| path.contains(text) || String::from_utf8_lossy(body).contains(text))
}

async fn until_off(switch: &watch::Sender<bool>) {
    let _ = switch.subscribe().wait_for(|on| !on).await;
}

impl Sandbox {
    pub fn set_webhook_fault(&self, fault: WebhookFault) {
        self.world().outbox.fault = fault;
    }

    /// The App's next `count` writes are applied, then answered with 500.
    pub fn fail_after_writes(&self, count: usize) {
        *lock(&self.shared.faults.writes_to_fail) = count;
    }

    pub fn hold_writes(&self) -> HeldWrites {
        let (sender, receiver) = mpsc::unbounded_channel();
        *lock(&self.shared.faults.holder) = Some(sender);
        HeldWrites(receiver)
    }

    /// While on, the App's requests wait, unapplied. They go ahead afterwards even if it gave up.
    pub fn stall(&self, on: bool) {
        self.shared
            .faults
            .stalled
            .send_replace(on.then(String::new));
    }

    /// As [`Self::stall`], which also ends it, but only for those with `text` in their path or body.
    pub fn stall_requests_with(&self, text: &str) {
        self.shared
            .faults
            .stalled
            .send_replace(Some(text.to_owned()));
    }

    /// While on, the App's API requests are answered with 500, unapplied.
    pub fn fail_requests(&self, on: bool) {
        *lock(&self.shared.faults.failing) = on.then(String::new);
    }

    /// As [`Self::fail_requests`], which also ends it, but only for those with `text` in their path, query or body.
    pub fn fail_requests_with(&self, text: &str) {
        *lock(&self.shared.faults.failing) = Some(text.to_owned());
    }

    /// While on, a question about someone's permission is answered with 403.
    pub fn hide_permissions(&self, on: bool) {
        self.world().are_permissions_hidden = on;
    }

    /// While there is a reason, the App's pushes are refused with it.
    pub fn refuse_pushes(&self, why: Option<&str>) {
        self.world().push_refusal = why.map(str::to_owned);
    }

    /// How many objects each of the App's pushes has sent.
    pub fn pushed_objects(&self) -> Vec<u32> {
        self.world().pushed_objects.clone()
    }

    /// While on, requests to `merge-async` stay pending.
    pub fn pause_async_merges(&self, on: bool) {
        self.shared.faults.merges_paused.send_replace(on);
    }

    /// Delays everyone's requests, in real time. Requests sent together then overlap, which
    /// [`crate::Transcript::round_trips`] needs.
    pub fn set_latency(&self, latency: Duration) {
        *lock(&self.shared.faults.latency) = latency;
    }

    /// Every installation token minted so far gets 401 from now on.
    pub fn expire_tokens(&self) {
        self.world().credentials.expire_installation_tokens();
    }

    /// Gives each caller a fresh hour of this many REST requests, and as many for GraphQL.
    pub fn set_rate_limit(&self, per_hour: u64) {
        self.world().credentials.set_hourly_limit(per_hour);
    }

    /// Switches on the secondary limits, which GitHub has at 80 and 500. A write of the App's past
    /// either gets 403 and `retry-after`.
    pub fn limit_writes(&self, per_minute: usize, per_hour: usize) {
        let limits = [(60, per_minute), (3600, per_hour)];
        let limits = limits.map(|(seconds, most)| (Duration::from_secs(seconds), most));
        self.world().credentials.ledger.write_limits = limits.into();
    }

    pub fn spent(&self) -> Spent {
        self.world().credentials.ledger.spent
    }
}
