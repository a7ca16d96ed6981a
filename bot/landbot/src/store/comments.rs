//! landbot's comments: how each should read, and whether GitHub has that yet.

use anyhow::Result;
use landbot_core::decision::{Note, Place};
use sqlx::AnyConnection;

use super::{Store, from_json, to_json};

/// Each section's name and text, in the order that they first appeared.
type Sections = Vec<(String, String)>;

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

pub(super) async fn note(connection: &mut AnyConnection, note: &Note) -> Result<()> {
    let place = to_json(&note.place)?;
    let select = sqlx::query_scalar("SELECT sections FROM comments WHERE place = $1 AND name = $2")
        .bind(&place)
        .bind(&note.comment);
    let stored: Option<String> = select.fetch_optional(&mut *connection).await?;
    let mut sections: Sections = stored
        .as_deref()
        .map(from_json)
        .transpose()?
        .unwrap_or_default();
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
        .bind(&note.comment)
        .bind(to_json(&sections)?)
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// The comments that GitHub does not have as they should read, oldest first.
    pub async fn pending_comments(&self) -> Result<Vec<PendingComment>> {
        let select = "SELECT place, name, sections, in_doubt, github_id FROM comments WHERE pending = 1 ORDER BY position";
        let rows: Vec<(String, String, String, i64, Option<i64>)> =
            sqlx::query_as(select).fetch_all(&self.pool).await?;
        let comment =
            |(place, name, sections, in_doubt, id): (String, String, String, i64, Option<i64>)| {
                Ok(PendingComment {
                    place: from_json(&place)?,
                    name,
                    sections: from_json(&sections)?,
                    is_in_doubt: in_doubt == 1,
                    github_id: id.map(i64::unsigned_abs),
                })
            };
        rows.into_iter().map(comment).collect()
    }

    /// Records that a comment is about to be sent. Until that is settled, what GitHub has is unknown.
    pub async fn attempt_comment(&self, comment: &PendingComment) -> Result<()> {
        let update = "UPDATE comments SET in_doubt = 1, posted = '' WHERE place = $1 AND name = $2";
        sqlx::query(update)
            .bind(to_json(&comment.place)?)
            .bind(&comment.name)
            .execute(&self.pool)
            .await?;
        Ok(())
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
        query
            .bind(github_id.map(i64::try_from).transpose()?)
            .execute(&self.pool)
            .await?;
        Ok(())
    }
}
