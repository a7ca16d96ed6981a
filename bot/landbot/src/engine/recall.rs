//! Reads the stored state into mind.

use anyhow::{Result, anyhow};
use landbot_core::Span;

use super::{Engine, MEMORY};

/// Reading it again also drops the outcomes that no longer matter.
const RECALL_EVERY: Span = Span::hours(24);

impl Engine {
    pub(super) async fn recall(&mut self) -> Result<()> {
        let now = self.clock.now();
        let (state, unreadable) = self.store.recall(MEMORY.before(now)).await?;
        self.known.state = state;
        self.noted.clear();
        self.dormant.clear();
        for (kind, id) in unreadable {
            let trouble = anyhow!(
                "it cannot be read, so what rests on it waits; mend or delete its row in `records`, and restart"
            );
            self.note::<()>(&format!("stored {kind} {id}"), Err(trouble));
            // It stays here even if a decision makes the record anew, without the vetoes that it had.
            self.unreadable.insert((kind, id));
        }
        for repo in self.repos() {
            self.start_reading_comments(&repo).await?;
        }
        self.next_recall = now + RECALL_EVERY;
        Ok(())
    }
}
