//! Keeps a reserve of GitHub's quota for reverts.

use anyhow::anyhow;
use landbot_core::model::stamp;

use super::Engine;

/// One part in this many is kept. Polls go on drawing on it, and so do the App's other users.
const RESERVE: u64 = 5;

/// The name of the trouble.
pub const RATE_LIMIT: &str = "GitHub's rate limit";

impl Engine {
    /// Whether only reverts may be written. The troubles say so meanwhile.
    pub(super) fn is_short_of_quota(&self) -> bool {
        let quota = self.sources.forge.quota();
        let standing = match quota.filter(|it| it.remaining < it.limit / RESERVE) {
            Some(quota) => Err(anyhow!(
                "little is left of {} an hour, and that is kept for reverts; landings and comments wait until {}",
                quota.limit,
                stamp(quota.resets)
            )),
            None => Ok(()),
        };
        self.note(RATE_LIMIT, standing).is_none()
    }
}
