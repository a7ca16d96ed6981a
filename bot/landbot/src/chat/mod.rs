//! Discord.

use std::sync::Arc;

use crate::web::Shared;

pub fn routes() -> axum::Router<Arc<Shared>> {
    axum::Router::new()
}

pub async fn keep_posting(_shared: Arc<Shared>) {
    std::future::pending().await
}
