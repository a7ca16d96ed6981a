//! Waiting for something that can only be seen by looking again.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::time::{Instant, sleep};

/// Far longer than anything takes, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(120);
/// The pause between two looks doubles, so a short wait ends soon and a long one costs little.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Looks until `look` finds something. `what` completes "waiting for ...".
pub async fn wait_for<T, F>(what: &str, look: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<Option<T>>>,
{
    let deadline = Instant::now() + PATIENCE;
    let mut pause = FIRST_PAUSE;
    while Instant::now() < deadline {
        if let Some(found) = look()
            .await
            .with_context(|| format!("while waiting for {what}"))?
        {
            return Ok(found);
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(2 * pause);
    }
    bail!(
        "gave up after {} s of waiting for {what}",
        PATIENCE.as_secs()
    )
}
