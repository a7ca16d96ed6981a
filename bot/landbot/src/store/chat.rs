//! What is owed to Discord: replies to commands, and a message for each incident.

use anyhow::Result;
use landbot_core::{
    Time,
    command::{Answer, CommandMessage},
    record::{Incident, Record},
};
use secrecy::{ExposeSecret, SecretString};

use super::{Store, readable};
use crate::config::Snowflake;

/// A command that has been applied, and whose reply Discord still waits for.
pub struct OwedReply {
    pub said: CommandMessage,
    pub answer: Answer,
    pub token: SecretString,
}

/// How many other commands came lately.
pub struct ChatTraffic {
    pub from_caller: i64,
    pub from_strangers: i64,
}

/// What the channel has of an incident.
pub enum Posting {
    Unsent,
    /// It was sent then, and may have arrived.
    InDoubt(Time),
    Sent {
        id: Snowflake,
        posted: String,
    },
}

impl Store {
    /// Leaves out `command`, so that a repeated delivery is treated as the first was.
    pub async fn chat_traffic(
        &self,
        command: &str,
        caller: Snowflake,
        since: Time,
    ) -> Result<ChatTraffic> {
        let select =
            "SELECT COUNT(CASE WHEN caller = $1 THEN 1 END), COUNT(CASE WHEN known = 0 THEN 1 END)
            FROM chat_replies WHERE received >= $2 AND command <> $3";
        let (from_caller, from_strangers) = sqlx::query_as(select)
            .bind(caller.to_string())
            .bind(since.timestamp())
            .bind(command)
            .fetch_one(&self.pool)
            .await?;
        Ok(ChatTraffic {
            from_caller,
            from_strangers,
        })
    }

    /// Stores a command with the token for its reply, unless it came before. What came before
    /// `expired` is forgotten.
    pub async fn receive_chat(
        &self,
        said: &CommandMessage,
        caller: Snowflake,
        token: &SecretString,
        expired: Time,
    ) -> Result<()> {
        let mut tx = self.pool.begin().await?;
        sqlx::query("DELETE FROM chat_replies WHERE received < $1")
            .bind(expired.timestamp())
            .execute(&mut *tx)
            .await?;
        let insert = "INSERT INTO chat_replies (command, caller, known, received, token)
            VALUES ($1, $2, $3, $4, $5) ON CONFLICT (command) DO NOTHING";
        sqlx::query(insert)
            .bind(&said.id)
            .bind(caller.to_string())
            .bind(i64::from(said.by.is_some()))
            .bind(said.at.timestamp())
            .bind(token.expose_secret())
            .execute(&mut *tx)
            .await?;
        super::commands::add(&mut tx, said).await?;
        Ok(tx.commit().await?)
    }

    /// Oldest first.
    pub async fn owed_replies(&self, since: Time) -> Result<Vec<OwedReply>> {
        let select = "SELECT c.doc, c.answer, r.token FROM chat_replies r JOIN commands c ON c.id = r.command
            WHERE r.token IS NOT NULL AND r.received >= $1 AND c.answer IS NOT NULL ORDER BY r.received, r.command";
        let rows: Vec<(String, String, String)> = sqlx::query_as(select)
            .bind(since.timestamp())
            .fetch_all(&self.pool)
            .await?;
        let owed = |(doc, answer, token): (String, String, String)| {
            Some(OwedReply {
                said: readable(&doc)?,
                answer: readable(&answer)?,
                token: token.into(),
            })
        };
        Ok(rows.into_iter().filter_map(owed).collect())
    }

    pub async fn settle_reply(&self, command: &str) -> Result<()> {
        sqlx::query("UPDATE chat_replies SET token = NULL WHERE command = $1")
            .bind(command)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The incidents whose message may yet change, and those with none that changed since `since`.
    pub async fn chat_incidents(
        &self,
        channel: Snowflake,
        since: Time,
    ) -> Result<Vec<(Incident, Posting)>> {
        let followed = "SELECT r.doc, m.attempted, m.message, m.posted FROM chat_messages m
            CROSS JOIN records r WHERE r.kind = 'incident' AND r.id = m.incident AND m.followed = 1 AND m.channel = $1";
        let rows: Vec<(String, i64, Option<String>, String)> = sqlx::query_as(followed)
            .bind(channel.to_string())
            .fetch_all(&self.pool)
            .await?;
        let mut found = Vec::new();
        for (doc, attempted, message, posted) in rows {
            let posting = match message {
                Some(id) => Posting::Sent {
                    id: id.parse()?,
                    posted,
                },
                None => Posting::InDoubt(Time::from_timestamp(attempted, 0).unwrap_or_default()),
            };
            found.push((doc, posting));
        }
        let unsent = "SELECT doc FROM records r WHERE kind = 'incident' AND changed >= $2
            AND NOT EXISTS (SELECT 1 FROM chat_messages m WHERE m.channel = $1 AND m.incident = r.id)";
        let docs: Vec<String> = sqlx::query_scalar(unsent)
            .bind(channel.to_string())
            .bind(since.timestamp())
            .fetch_all(&self.pool)
            .await?;
        found.extend(docs.into_iter().map(|doc| (doc, Posting::Unsent)));
        let mut incidents = Vec::new();
        for (doc, posting) in found {
            if let Some(Record::Incident(incident)) = readable(&doc) {
                incidents.push((*incident, posting));
            }
        }
        incidents.sort_by_key(|(incident, _)| incident.opened);
        Ok(incidents)
    }

    /// Records that a new message is about to be sent.
    pub async fn attempt_message(
        &self,
        channel: Snowflake,
        incident: &str,
        now: Time,
    ) -> Result<()> {
        let upsert = "INSERT INTO chat_messages (channel, incident, attempted, posted, followed) VALUES ($1, $2, $3, '', 1)
            ON CONFLICT (channel, incident) DO UPDATE SET attempted = excluded.attempted";
        let mut tx = self.begin_attempt().await?;
        sqlx::query(upsert)
            .bind(channel.to_string())
            .bind(incident)
            .bind(now.timestamp())
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// Records which message is the incident's and how it reads. Empty `posted` is unknown.
    pub async fn settle_message(
        &self,
        channel: Snowflake,
        incident: &str,
        id: Snowflake,
        posted: &str,
    ) -> Result<()> {
        sqlx::query("UPDATE chat_messages SET message = $3, posted = $4 WHERE channel = $1 AND incident = $2")
            .bind(channel.to_string())
            .bind(incident)
            .bind(id.to_string())
            .bind(posted)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    /// The message is never written again.
    pub async fn leave_message(&self, channel: Snowflake, incident: &str) -> Result<()> {
        sqlx::query("UPDATE chat_messages SET followed = 0, posted = '' WHERE channel = $1 AND incident = $2")
            .bind(channel.to_string())
            .bind(incident)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
