//! Keeps a reserve of GitHub's quota for reverts.

use super::Engine;

impl Engine {
    pub(super) fn is_short_of_quota(&self) -> bool {
        self.sources
            .forge
            .quota()
            .is_some_and(|quota| quota.remaining < quota.limit / 10)
    }
}
