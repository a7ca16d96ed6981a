//! landbot's comments: how each should read, and whether GitHub has that yet.

use anyhow::Result;
use landbot_core::{
    Time,
    record::{Note, Place},
};
use sqlx::{AnyConnection, AssertSqlSafe};

use super::{STRAGGLING, Store, key, readable, to_json};

const COLUMNS: &str = "place, name, sections, in_doubt, github_id";

type Row = (String, String, String, i64, Option<i64>);

/// Each section's name and text, in the order that they first appeared.
type Sections = Vec<(String, String)>;

#[derive(Clone)]
pub struct PendingComment {
    pub place: Place,
    pub name: String,
    sections: Sections,
    /// An earlier attempt may have reached GitHub.
    pub is_in_doubt: bool,
    pub github_id: Option<u64>,
}

impl PendingComment {
    pub fn sections(&self) -> impl Iterator<Item = &str> {
        self.sections.iter().map(|(_, text)| text.as_str())
    }
}

fn comment((place, name, sections, in_doubt, id): Row) -> Option<PendingComment> {
    Some(PendingComment {
        place: readable(&place)?,
        name,
        sections: readable(&sections)?,
        is_in_doubt: in_doubt == 1,
        github_id: id.map(i64::unsigned_abs),
    })
}

pub(super) async fn note(connection: &mut AnyConnection, note: &Note) -> Result<()> {
    let place = to_json(&note.place)?;
    let select = sqlx::query_scalar("SELECT sections FROM comments WHERE place = $1 AND name = $2")
        .bind(&place)
        .bind(key(&note.comment));
    let stored: Option<String> = select.fetch_optional(&mut *connection).await?;
    let mut sections: Sections = stored.as_deref().and_then(readable).unwrap_or_default();
    match sections.iter_mut().find(|(name, _)| *name == note.section) {
        Some((_, text)) if *text == note.text => return Ok(()),
        Some((_, text)) => text.clone_from(&note.text),
        None => sections.push((note.section.clone(), note.text.clone())),
    }
    let upsert = "INSERT INTO comments (place, name, position, sections, posted, pending, in_doubt)
        VALUES ($1, $2, (SELECT COALESCE(MAX(position), 0) + 1 FROM comments WHERE pending = 1), $3, '', 1, 0)
        ON CONFLICT (place, name) DO UPDATE SET sections = excluded.sections, position = excluded.position,
            pending = CASE WHEN comments.posted = excluded.sections THEN 0 ELSE 1 END";
    sqlx::query(upsert)
        .bind(&place)
        .bind(key(&note.comment))
        .bind(to_json(&sections)?)
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// The comments that GitHub does not have as they should read, oldest first.
    pub async fn pending_comments(&self) -> Result<Vec<PendingComment>> {
        let select = format!("SELECT {COLUMNS} FROM comments WHERE pending = 1 ORDER BY position");
        let rows = sqlx::query_as(AssertSqlSafe(select))
            .fetch_all(&self.pool)
            .await?;
        Ok(rows.into_iter().filter_map(comment).collect())
    }

    /// Records that a comment is about to be sent. Until that is settled, what GitHub has is unknown.
    pub async fn attempt_comment(&self, comment: &PendingComment, now: Time) -> Result<()> {
        let update = "UPDATE comments SET in_doubt = 1, posted = '', doubted = COALESCE($3, doubted), look_again = COALESCE($3, look_again)
            WHERE place = $1 AND name = $2";
        // A check run cannot be deleted, and GitHub shows only the latest.
        let is_doubted = comment.is_in_doubt && !matches!(comment.place, Place::Check(_));
        let mut tx = self.begin_attempt().await?;
        sqlx::query(update)
            .bind(to_json(&comment.place)?)
            .bind(&comment.name)
            .bind(is_doubted.then(|| now.timestamp()))
            .execute(&mut *tx)
            .await?;
        Ok(tx.commit().await?)
    }

    /// `github_id` is `None` if GitHub refused it. It is then tried again only when its text changes.
    pub async fn settle_comment(
        &self,
        comment: &PendingComment,
        github_id: Option<u64>,
    ) -> Result<()> {
        let update = "UPDATE comments SET posted = $3, in_doubt = 0, github_id = $4, pending = CASE WHEN sections = $3 THEN 0 ELSE 1 END
            WHERE place = $1 AND name = $2";
        let query = sqlx::query(update)
            .bind(to_json(&comment.place)?)
            .bind(&comment.name)
            .bind(to_json(&comment.sections)?);
        self.change(query.bind(github_id.map(i64::try_from).transpose()?))
            .await
    }

    /// Posted comments that a late request may have doubled or undone, and that are due for a look.
    pub async fn doubted_comments(&self, now: Time) -> Result<Vec<PendingComment>> {
        let select = format!(
            "SELECT {COLUMNS} FROM comments WHERE look_again <= $1 AND pending = 0 ORDER BY look_again"
        );
        let select = sqlx::query_as(AssertSqlSafe(select)).bind(now.timestamp());
        Ok(select
            .fetch_all(&self.pool)
            .await?
            .into_iter()
            .filter_map(comment)
            .collect())
    }

    /// The next look comes when the doubt is twice as old.
    pub async fn looked_at(&self, comment: &PendingComment, now: Time) -> Result<()> {
        let update = "UPDATE comments SET look_again = CASE WHEN doubted > $4 THEN $3 + ($3 - doubted) + 1 END
            WHERE place = $1 AND name = $2";
        let update = sqlx::query(update)
            .bind(to_json(&comment.place)?)
            .bind(&comment.name)
            .bind(now.timestamp());
        self.change(update.bind(STRAGGLING.before(now).timestamp()))
            .await
    }
}
