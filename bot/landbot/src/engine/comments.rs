//! Brings landbot's comments on GitHub up to date with the stored ones.

use anyhow::Result;
use landbot_core::record::Place;

use super::Engine;
use crate::{ports::Refusal, store::PendingComment};

/// GitHub takes 65,536 characters.
const LONGEST: usize = 60_000;
/// So that a burst of comments does not keep a revert waiting.
const MOST_IN_A_TURN: usize = 10;

/// Invisible on GitHub. By it a comment is found again when the answer to its posting, or the record of it, was lost.
fn marker(comment: &PendingComment) -> String {
    format!("<!-- landbot {} -->", comment.name)
}

fn body(comment: &PendingComment, rest: Option<&url::Url>) -> String {
    let mut text = comment.sections().collect::<Vec<_>>().join("\n\n---\n\n");
    if text.len() > LONGEST {
        let rest = match rest {
            Some(url) => format!("The [status page]({url}) has"),
            None => "`landbot plan` and `landbot status` show".to_owned(),
        };
        text = format!(
            "{}\n\n(Cut to fit. {rest} the rest.)",
            landbot_core::text::cut(&text, LONGEST)
        );
    }
    format!("{text}\n\n{}", marker(comment))
}

impl Engine {
    pub(super) async fn post_comments(&mut self) -> Result<()> {
        if self.is_short_of_quota() {
            return Ok(());
        }
        let mut posted = 0;
        for comment in self.store.pending_comments().await? {
            if self.may_be_paused(comment.place.repo()) {
                continue;
            }
            if posted == MOST_IN_A_TURN || (posted > 0 && self.store.has_red_hint().await?) {
                self.wake = Some(self.clock.now());
                break;
            }
            if self.settings.dry_run {
                tracing::info!(
                    "would comment on {}:\n{}",
                    comment.place,
                    body(&comment, None)
                );
                self.store.settle_comment(&comment, None).await?;
                continue;
            }
            self.take_write_slot().await;
            let _pen = self.pen.lock().await;
            self.store
                .attempt_comment(&comment, self.clock.now())
                .await?;
            let sent = self.post(&comment).await;
            if let Some(answer) = self.note(&format!("comment on {}", comment.place), sent) {
                let id = answer
                    .inspect_err(|why| {
                        tracing::warn!("GitHub refused a comment on {}: {why}", comment.place)
                    })
                    .ok();
                self.store.settle_comment(&comment, id).await?;
                posted += 1;
            }
        }
        self.look_for_doubles().await
    }

    /// A request that got no answer, here or in a leader that was paused, can arrive after its repeat.
    async fn look_for_doubles(&mut self) -> Result<()> {
        let doubted = self.store.doubted_comments(self.clock.now()).await?;
        for comment in doubted.iter().take(MOST_IN_A_TURN) {
            if self.may_be_paused(comment.place.repo()) {
                continue;
            }
            if let Err(error) = self.mend(comment).await {
                tracing::warn!(
                    "cannot look for a doubled comment on {}: {error:#}",
                    comment.place
                );
            }
            self.store.looked_at(comment, self.clock.now()).await?;
        }
        Ok(())
    }

    /// One that a person has deleted stays so.
    async fn mend(&mut self, comment: &PendingComment) -> Result<()> {
        let mut found = self
            .sources
            .forge
            .find_comments(&comment.place, &marker(comment))
            .await?;
        let Some(own) = found
            .iter()
            .position(|(id, _)| Some(*id) == comment.github_id)
        else {
            return Ok(());
        };
        let (id, posted) = found.remove(own);
        for (double, _) in found {
            self.take_write_slot().await;
            self.store.renew_lease().await?;
            self.sources
                .forge
                .delete_comment(&comment.place, double)
                .await?;
            tracing::info!("deleted a doubled comment on {}", comment.place);
        }
        let body = body(comment, self.settings.public_url.as_ref());
        if posted != body {
            self.take_write_slot().await;
            self.store.renew_lease().await?;
            self.sources
                .forge
                .comment(&comment.place, Some(id), &body)
                .await??;
        }
        Ok(())
    }

    async fn post(&self, comment: &PendingComment) -> Result<Result<u64, Refusal>> {
        let forge = &self.sources.forge;
        let (mut id, body) = (
            comment.github_id,
            body(comment, self.settings.public_url.as_ref()),
        );
        // The database may have been restored from before it was posted. A second check run only hides the first.
        let is_new = id.is_none() && !matches!(comment.place, Place::Check(_));
        if is_new || comment.is_in_doubt {
            let found = forge
                .find_comments(&comment.place, &marker(comment))
                .await?
                .into_iter()
                .next();
            if let Some((id, _)) = found.as_ref().filter(|(_, posted)| *posted == body) {
                return Ok(Ok(*id));
            }
            id = found.map(|(id, _)| id);
        }
        forge.comment(&comment.place, id, &body).await
    }
}
