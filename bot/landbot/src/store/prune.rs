//! Drops old builds, deliveries and ids of chat messages. Commands, records, writes and comments are the audit trail, and stay.

use anyhow::Result;
use landbot_core::{Span, Time};

use super::Store;

/// GitHub can repeat a delivery for three days.
const DELIVERIES: Span = Span::hours(7 * 24);
/// So that no webhook waits long for the database.
const AT_ONCE: i64 = 2000;

impl Store {
    /// Returns how many rows went.
    pub async fn prune(&self, retention: Span, now: Time) -> Result<u64> {
        let deliveries = "DELETE FROM inbox WHERE id IN (SELECT id FROM inbox WHERE pending = 0 AND received < $1 LIMIT $2)";
        let builds = "DELETE FROM builds WHERE (repo, id) IN (SELECT repo, id FROM builds WHERE finished < $1 LIMIT $2)";
        // An incident of that age is no news, so it is not posted again.
        let messages = "DELETE FROM chat_messages WHERE (channel, incident) IN (SELECT channel, incident FROM chat_messages WHERE followed = 0 AND attempted < $1 LIMIT $2)";
        let mut pruned = 0;
        for (delete, age) in [
            (deliveries, DELIVERIES.min(retention)),
            (builds, retention),
            (messages, retention),
        ] {
            loop {
                let delete = sqlx::query(delete)
                    .bind(age.before(now).timestamp())
                    .bind(AT_ONCE);
                match delete.execute(&self.pool).await?.rows_affected() {
                    0 => break,
                    rows => pruned += rows,
                }
            }
        }
        Ok(pruned)
    }
}
