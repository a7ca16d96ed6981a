//! The store, on SQLite and on a real PostgreSQL, and `landbot db`.

mod backups;
mod keys;
mod opening;
mod outlets;
mod pooler;
mod samples;
mod suite;

pub use self::opening::FROM_THE_FUTURE;
