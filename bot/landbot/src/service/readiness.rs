//! What `/readyz` answers, which depends on both the lease's keeper and the engine.

use std::sync::{Arc, Mutex, atomic::Ordering};

use anyhow::Result;

use crate::web::Shared;

#[derive(Clone)]
pub(super) struct Readiness {
    shared: Arc<Shared>,
    parts: Arc<Mutex<Parts>>,
}

#[derive(Default)]
struct Parts {
    is_database_down: bool,
    /// It has caught up, or is another instance's to run.
    is_engine_well: bool,
}

impl Readiness {
    pub fn new(shared: Arc<Shared>) -> Self {
        Self {
            shared,
            parts: Arc::default(),
        }
    }

    fn change(&self, change: impl FnOnce(&mut Parts)) {
        let mut parts = self.parts.lock().expect("no panic under the lock");
        change(&mut parts);
        let is_ready = parts.is_engine_well && !parts.is_database_down;
        self.shared.is_ready.store(is_ready, Ordering::Relaxed);
    }

    pub fn note_engine(&self, is_well: bool) {
        self.change(|parts| parts.is_engine_well = is_well);
    }

    /// Logs an outage once.
    pub fn note_database<T>(&self, result: Result<T>) -> Option<T> {
        self.change(|parts| {
            match (&result, parts.is_database_down) {
                (Err(error), false) => tracing::error!("the database cannot be used: {error:#}"),
                (Ok(_), true) => tracing::info!("the database works again"),
                _ => {}
            }
            parts.is_database_down = result.is_err();
        });
        result.ok()
    }
}
