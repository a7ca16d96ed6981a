//! Waiting for something that can only be seen by looking again.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

/// Far longer than anything takes, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
const BETWEEN_LOOKS: Duration = Duration::from_millis(50);

/// Looks until `look` finds something. `what` completes "waiting for ...".
pub async fn wait_for<T, F>(what: &str, look: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let deadline = Instant::now() + PATIENCE;
    while Instant::now() < deadline {
        if let Some(found) = look()
            .await
            .with_context(|| format!("while waiting for {what}"))?
        {
            return Ok(found);
        }
        sleep(BETWEEN_LOOKS).await;
    }
    bail!(
        "gave up after {} s of waiting for {what}",
        PATIENCE.as_secs()
    )
}
