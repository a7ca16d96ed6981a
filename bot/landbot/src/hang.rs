//! Leaves a server that hangs alone until it answers again, so that it holds up the others only once.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

/// A request that fails after this long was waiting for something.
const SLOW: Duration = Duration::from_secs(9);
const BETWEEN_PROBES: Duration = Duration::from_secs(2);

/// The names of the servers that hang.
#[derive(Default)]
pub struct Hangs(Arc<Mutex<BTreeSet<String>>>);

impl Hangs {
    /// Fails at once while `server` hangs. `probe` asks it something cheap, and says whether it answered.
    pub async fn watch<T, Probe: Future<Output = bool> + Send>(
        &self,
        server: &str,
        request: impl Future<Output = Result<T>>,
        probe: impl Fn() -> Probe + Send + 'static,
    ) -> Result<T> {
        let hanging = || self.0.lock().expect("no panic under the lock");
        ensure!(
            !hanging().contains(server),
            "{server} has stopped answering"
        );
        let sent = Instant::now();
        let result = request.await;
        if result.is_err() && sent.elapsed() > SLOW && hanging().insert(server.to_owned()) {
            let (hanging, server) = (Arc::downgrade(&self.0), server.to_owned());
            tokio::spawn(async move {
                while hanging.strong_count() > 0 && !probe().await {
                    tokio::time::sleep(BETWEEN_PROBES).await;
                }
                if let Some(hanging) = hanging.upgrade() {
                    hanging
                        .lock()
                        .expect("no panic under the lock")
                        .remove(&server);
                }
            });
        }
        result
    }
}
