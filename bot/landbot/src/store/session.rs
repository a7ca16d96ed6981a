//! The settings of a PostgreSQL session, and the check that a pooler will keep them.

use anyhow::{Result, ensure};
use landbot_core::Span;
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row};

use super::location::Access;

/// What each connection sets. They are statements, because a pooler refuses or drops settings that come
/// with the login.
#[derive(Clone)]
pub(super) struct Settings(String);

impl Settings {
    /// Each is set even to its default, in case a pooler hands on the session of an earlier client.
    pub fn new(schema: Option<&'static str>, idle: Span, access: Access) -> Self {
        let (schema, idle) = (schema.unwrap_or("DEFAULT"), idle.duration().as_millis());
        let read_only = match access {
            Access::Read => "on",
            Access::Write => "DEFAULT",
        };
        Self(format!(
            "SET search_path = {schema}; SET idle_in_transaction_session_timeout = {idle}; \
             SET default_transaction_read_only = {read_only}"
        ))
    }

    pub async fn apply(self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        connection.execute(AssertSqlSafe(self.0)).await.map(drop)
    }
}

/// Fails unless each connection keeps a server process to itself. A pooler that shares processes would
/// lose the settings, and a dry run would then use the live tables. This leaves nothing in a session.
pub(super) async fn ensure_unshared(connections: [&mut AnyConnection; 2]) -> Result<()> {
    // A pooler hands out the process that was used last, or each in turn. This order shows both.
    const TURNS: [usize; 8] = [0, 0, 1, 1, 0, 1, 0, 0];
    let mut processes = [None; 2];
    for turn in TURNS {
        let row = connections[turn]
            .fetch_one("SELECT pg_backend_pid()")
            .await?;
        let process: i32 = row.try_get(0)?;
        ensure!(
            *processes[turn].get_or_insert(process) == process && processes[0] != processes[1],
            "a pooler shares its sessions among clients, which would lose landbot's settings and locks; \
             connect directly, or set `pool_mode = session` for this database"
        );
    }
    Ok(())
}
