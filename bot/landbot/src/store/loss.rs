//! The note that a database lacks some of what landbot once knew. The next engine pauses for it.

use anyhow::Result;
use landbot_core::record::DatabaseLoss;

use super::{Store, keys};

impl Store {
    pub async fn loss(&self) -> Result<Option<DatabaseLoss>> {
        Ok(self.mark(keys::LOSS).await?.flatten())
    }

    pub async fn set_loss(&self, loss: Option<DatabaseLoss>) -> Result<()> {
        self.set_mark(keys::LOSS, &loss).await
    }

    /// Whether no engine has ever started on it. The first thing that one does is to store its cursors.
    pub async fn is_new(&self) -> Result<bool> {
        let any = sqlx::query("SELECT name FROM marks LIMIT 1");
        Ok(any.fetch_optional(&self.pool).await?.is_none())
    }
}
