//! Finished builds, so that each log is read once.

use anyhow::Result;
use landbot_core::{RepoName, model::Build};

use super::{Store, all_from_json, key, to_json};

impl Store {
    /// It replaces an earlier reading of the same build.
    pub async fn add_build(&self, build: &Build) -> Result<()> {
        let insert =
            "INSERT INTO builds (repo, id, builder, finished, doc) VALUES ($1, $2, $3, $4, $5)
            ON CONFLICT (repo, id) DO UPDATE SET finished = excluded.finished, doc = excluded.doc";
        let query = sqlx::query(insert)
            .bind(build.repo.as_str())
            .bind(key(&build.id))
            .bind(key(&build.builder))
            .bind(build.finished.timestamp());
        self.change(query.bind(to_json(build)?)).await
    }

    /// The latest `each` builds of each builder, oldest first.
    pub async fn builds(&self, repo: &RepoName, each: u32) -> Result<Vec<Build>> {
        let latest = "SELECT doc FROM (
                SELECT doc, finished, ROW_NUMBER() OVER (PARTITION BY builder ORDER BY finished DESC) AS place FROM builds WHERE repo = $1
            ) AS ranked WHERE place <= $2 ORDER BY finished";
        let latest = sqlx::query_scalar(latest)
            .bind(repo.as_str())
            .bind(i64::from(each));
        Ok(all_from_json(&latest.fetch_all(&self.pool).await?))
    }
}
