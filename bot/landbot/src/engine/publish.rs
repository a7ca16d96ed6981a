//! Stores what only the engine knows, so that any instance can show it.

use anyhow::Result;

use super::Engine;

impl Engine {
    pub(super) async fn publish(&mut self) -> Result<()> {
        let troubles = self.troubles.borrow().clone();
        self.store.set_mark("troubles", &troubles).await
    }
}
