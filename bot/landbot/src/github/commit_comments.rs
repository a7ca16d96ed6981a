//! The comments on a repository's commits. GitHub lists them only oldest first, and not since a time.

use anyhow::{Result, ensure};
use http::StatusCode;
use landbot_core::{RepoName, Sha, Time};
use serde::Deserialize;

use super::{GitHub, comments::WireComment, reply::Reply};

const PAGE: usize = 100;
/// How far the end of the list is looked for, and how far back from there it is read.
const MOST_PAGES: u64 = 50;

fn last_page(reply: &Reply) -> Option<u64> {
    let mut links = reply.header("link")?.split(',');
    let last = links.find(|link| link.contains("rel=\"last\""))?;
    let mut parts = last.split(['?', '&', '>']);
    parts.find_map(|part| part.strip_prefix("page=")?.parse().ok())
}

impl GitHub {
    /// Those made since a time, and those edited since then that are on the same pages.
    pub(super) async fn commit_comments_since(
        &self,
        repo: &RepoName,
        since: Time,
    ) -> Result<Vec<WireComment>> {
        let read = async |page: u64| {
            self.get(repo, &format!("comments?per_page={PAGE}&page={page}"))
                .await
        };
        let first = read(1).await?;
        let (mut page, mut comments) = (1_u64, first.json::<Vec<WireComment>>()?);
        // A page that has not changed is answered from the cache, with the links that it had then.
        // So they only say where to start, and the end is the first page that is not full.
        let hint = last_page(&first).unwrap_or(1);
        while comments.len() >= PAGE {
            page = hint.max(page.saturating_add(1));
            ensure!(
                page - hint < MOST_PAGES,
                "GitHub's list of commit comments does not end"
            );
            comments = read(page).await?.json()?;
        }
        for earlier in (page.saturating_sub(MOST_PAGES).max(1)..page).rev() {
            if comments.first().is_some_and(|it| it.created_at < since) {
                break;
            }
            comments.splice(..0, read(earlier).await?.json::<Vec<WireComment>>()?);
        }
        comments.retain(|it| it.updated_at >= since);
        Ok(comments)
    }

    /// The whole id and the page of the commit whose id starts so.
    pub async fn find_commit(&self, repo: &RepoName, id: &str) -> Result<Option<(Sha, String)>> {
        #[derive(Deserialize)]
        struct Commit {
            sha: Sha,
            html_url: String,
        }
        let reply = self.get(repo, &format!("commits/{id}")).await?;
        if matches!(
            reply.status,
            StatusCode::NOT_FOUND | StatusCode::UNPROCESSABLE_ENTITY
        ) {
            return Ok(None);
        }
        let Commit { sha, html_url } = reply.json()?;
        // GitHub takes the name of a branch here too.
        Ok(sha.as_str().starts_with(id).then_some((sha, html_url)))
    }
}
