//! Commands, from when they arrive. With their answers they are the audit trail, and are never pruned.

use anyhow::Result;
use landbot_core::{
    Time,
    command::{Answer, CommandMessage, RATE_WINDOW, Traffic},
    model::Target,
};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use super::{Store, all_from_json, from_json, readable, to_json};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Audited {
    pub said: CommandMessage,
    /// `None` until it is applied.
    pub answer: Option<Answer>,
}

pub(super) const ON_PLACE: &str =
    "SELECT doc, answer FROM commands WHERE place = $1 ORDER BY said DESC, id DESC LIMIT $2";

pub(super) fn audited((said, answer): (String, Option<String>)) -> Option<Audited> {
    Some(Audited {
        said: readable(&said)?,
        answer: answer.as_deref().and_then(readable),
    })
}

/// A command that a decision applies.
#[derive(Clone, Copy)]
pub struct Applied<'a> {
    pub id: &'a str,
    pub answer: &'a Answer,
    pub to_stranger: bool,
    pub owes_reaction: bool,
}

pub(super) async fn add(connection: &mut AnyConnection, said: &CommandMessage) -> Result<()> {
    let insert = "INSERT INTO commands (id, said, doc, pending, place, caller) VALUES ($1, $2, $3, 1, $4, $5) ON CONFLICT (id) DO NOTHING";
    sqlx::query(insert)
        .bind(&said.id)
        .bind(said.at.timestamp())
        .bind(to_json(said)?)
        .bind(said.on.to_string())
        .bind(to_json(&said.caller())?)
        .execute(connection)
        .await?;
    Ok(())
}

pub(super) async fn settle(
    connection: &mut AnyConnection,
    applied: Applied<'_>,
    now: Time,
) -> Result<()> {
    let update = "UPDATE commands SET pending = 0, answered = $2, answer = $3, to_stranger = $4, owes_reaction = $5 WHERE id = $1";
    sqlx::query(update)
        .bind(applied.id)
        .bind(now.timestamp())
        .bind(to_json(applied.answer)?)
        .bind(i64::from(applied.to_stranger))
        .bind(i64::from(applied.owes_reaction))
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// One that came before is left as it is.
    pub async fn add_commands(&self, commands: &[CommandMessage]) -> Result<()> {
        for said in commands {
            add(&mut *self.pool.acquire().await?, said).await?;
        }
        Ok(())
    }

    /// In the order that they were given.
    pub async fn pending_commands(&self) -> Result<Vec<CommandMessage>> {
        let select = "SELECT doc FROM commands WHERE pending = 1 ORDER BY said, id";
        Ok(all_from_json(
            &sqlx::query_scalar(select).fetch_all(&self.pool).await?,
        ))
    }

    pub async fn answer(&self, id: &str) -> Result<Option<Answer>> {
        let select =
            sqlx::query_scalar("SELECT answer FROM commands WHERE id = $1 AND answer IS NOT NULL");
        let doc: Option<String> = select.bind(id).fetch_optional(&self.pool).await?;
        doc.as_deref().map(from_json).transpose()
    }

    /// The latest `limit` commands that were given on any of `places`, newest first.
    pub async fn commands_on(&self, places: &[Target], limit: u32) -> Result<Vec<Audited>> {
        let mut all = Vec::new();
        for place in places {
            let query = sqlx::query_as(ON_PLACE)
                .bind(place.to_string())
                .bind(i64::from(limit));
            for row in query.fetch_all(&self.pool).await? {
                all.extend(audited(row));
            }
        }
        all.sort_by(|a, b| (b.said.at, &b.said.id).cmp(&(a.said.at, &a.said.id)));
        all.truncate(limit as usize);
        Ok(all)
    }

    pub async fn traffic(&self, said: &CommandMessage, now: Time) -> Result<Traffic> {
        let select = "SELECT COUNT(CASE WHEN caller = $1 THEN 1 END), COUNT(CASE WHEN to_stranger = 1 THEN 1 END)
            FROM commands WHERE answered > $2";
        let query = sqlx::query_as(select)
            .bind(to_json(&said.caller())?)
            .bind(RATE_WINDOW.before(now).timestamp());
        let (of_caller, to_strangers): (i64, i64) = query.fetch_one(&self.pool).await?;
        Ok(Traffic {
            of_caller: of_caller.try_into()?,
            to_strangers: to_strangers.try_into()?,
        })
    }

    pub async fn owed_reactions(&self) -> Result<Vec<CommandMessage>> {
        let select = "SELECT doc FROM commands WHERE owes_reaction = 1 ORDER BY said, id";
        Ok(all_from_json(
            &sqlx::query_scalar(select).fetch_all(&self.pool).await?,
        ))
    }

    pub async fn settle_reaction(&self, id: &str) -> Result<()> {
        let update = sqlx::query("UPDATE commands SET owes_reaction = 0 WHERE id = $1");
        update.bind(id).execute(&self.pool).await?;
        Ok(())
    }
}
