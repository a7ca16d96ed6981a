//! Brings landbot's comments on GitHub up to date with the stored ones, and reacts to commands.

use std::sync::Arc;

use anyhow::Result;
use landbot_core::{Span, record::Place, text::link_incidents};
use tokio::sync::OwnedRwLockReadGuard;

use super::Outbox;
use crate::{
    config::incident_url,
    engine::{context::Context, health::Component},
    ports::{Forge, Refusal},
    sources::{Lane, Pending, Task},
    store::PendingComment,
};

/// GitHub takes 65,536 characters.
const LONGEST: usize = 60_000;
/// How many comments a turn tries, whether or not they work, so that they do not keep a revert waiting.
const MOST_IN_A_TURN: usize = 10;
/// So that a burst of commands does not keep a landing waiting.
const MOST_REACTIONS: usize = 5;
/// While the quota is under strain, a comment is edited no more often than this. One that changes with
/// each push would otherwise use up the writes that landings and answers need.
const EDIT_EVERY: Span = Span::seconds(10 * 60);

/// Invisible on GitHub. By it a comment is found again when the answer to its posting, or the record of it, was lost.
fn marker(comment: &PendingComment) -> String {
    format!("<!-- landbot {} -->", comment.name)
}

fn body(comment: &PendingComment, site: Option<&url::Url>) -> String {
    let text = comment.sections().collect::<Vec<_>>().join("\n\n---\n\n");
    let mut text = link_incidents(&text, |id| Some(incident_url(site?, id)?.into()));
    if text.len() > LONGEST {
        let rest = match site {
            Some(url) => format!("The [status page]({url}) has"),
            None => "`landbot plan` and `landbot status` show".to_owned(),
        };
        text = format!(
            "{}\n\n(This comment is too long for GitHub, so I have cut it. {rest} the rest.)",
            landbot_core::text::cut(&text, LONGEST)
        );
    }
    format!("{text}\n\n{}", marker(comment))
}

fn id_of(comment: &PendingComment) -> (Place, String) {
    (comment.place.clone(), comment.name.clone())
}

/// A comment that has been sent and has no answer yet. The others of its repository wait for it.
pub(super) struct Posting {
    comment: PendingComment,
    task: Task<Result<u64, Refusal>>,
    _writing: OwnedRwLockReadGuard<()>,
}

impl Outbox {
    /// Returns whether another turn is due at once: some are left, and there is reason to think that they will work.
    pub(in crate::engine) async fn post_comments(&mut self, cx: &mut Context) -> Result<bool> {
        self.collect_comments(cx).await?;
        if cx.is_short_of_quota() {
            return Ok(false);
        }
        let mut pending = cx.store.pending_comments().await?;
        let (now, is_strained) = (cx.steady(), cx.is_quota_strained());
        self.edited.retain(|_, at| *at + EDIT_EVERY > now);
        pending.retain(|it| {
            let is_resting = is_strained && self.edited.contains_key(&id_of(it));
            !cx.may_be_paused(it.place.repo())
                && !is_resting
                && !self.posting.contains_key(it.place.repo())
                && !self.tried_comments.contains(&id_of(it))
        });
        // Those that keep failing go last, or they would use up every turn.
        pending.sort_by_cached_key(|it| self.failed_comments.get(&id_of(it)).copied());
        let mut has_more = false;
        for (tried, comment) in pending.iter().enumerate() {
            if cx.settings.dry_run {
                let body = body(comment, None);
                tracing::info!("would comment on {}:\n{body}", comment.place);
                cx.store.settle_comment(comment, None).await?;
            } else if tried == MOST_IN_A_TURN || (tried > 0 && cx.store.has_red_hint().await?) {
                // If the latest try worked, the outage in which the rest failed may be over.
                let has_failed = |it| self.failed_comments.contains_key(&id_of(it));
                has_more = !has_failed(comment) || !has_failed(&pending[tried - 1]);
                break;
            } else if !self.posting.contains_key(comment.place.repo()) {
                self.post_comment(cx, comment).await?;
            }
        }
        self.look_for_doubles(cx).await?;
        Ok(has_more)
    }

    async fn post_comment(&mut self, cx: &mut Context, comment: &PendingComment) -> Result<()> {
        self.take_slot(cx).await;
        let _writing = self.write_lock().read_owned().await;
        cx.store.attempt_comment(comment, cx.now()).await?;
        let (repo, body) = (
            comment.place.repo(),
            body(comment, cx.settings.public_url.as_ref()),
        );
        let work = put(cx.sources.forge.clone(), comment.clone(), body);
        let mut task = cx.sources.tasks.start(Lane::Api(repo.clone()), work).await;
        if let Some(sent) = task.wait().await {
            return self.settle_comment(cx, comment, sent).await;
        }
        let posting = Posting {
            comment: comment.clone(),
            task,
            _writing,
        };
        self.posting.insert(repo.clone(), posting);
        Ok(())
    }

    /// Takes in the comments that have been posted in the background.
    async fn collect_comments(&mut self, cx: &mut Context) -> Result<()> {
        self.reacting.retain_mut(|it| it.take().is_none());
        for (repo, mut posting) in std::mem::take(&mut self.posting) {
            let Some(sent) = posting.task.take() else {
                let component = Component::Comment(posting.comment.place.clone());
                cx.health.report::<()>(component, Err(posting.task.delay()));
                self.posting.insert(repo, posting);
                continue;
            };
            (self.tried_comments).extend(sent.is_err().then(|| id_of(&posting.comment)));
            self.settle_comment(cx, &posting.comment, sent).await?;
        }
        Ok(())
    }

    async fn settle_comment(
        &mut self,
        cx: &mut Context,
        comment: &PendingComment,
        sent: Result<Result<u64, Refusal>>,
    ) -> Result<()> {
        let place = &comment.place;
        let Some(answer) = cx.health.report(Component::Comment(place.clone()), sent) else {
            *self.failed_comments.entry(id_of(comment)).or_default() += 1;
            return Ok(());
        };
        self.failed_comments.remove(&id_of(comment));
        if comment.github_id.is_some() {
            self.edited.insert(id_of(comment), cx.steady());
        }
        let id =
            answer.inspect_err(|why| tracing::warn!("GitHub refused a comment on {place}: {why}"));
        cx.store.settle_comment(comment, id.ok()).await
    }

    /// A request that got no answer, here or in a leader that was paused, can arrive after its repeat.
    async fn look_for_doubles(&mut self, cx: &Context) -> Result<()> {
        let doubted = cx.store.doubted_comments(cx.now()).await?;
        for comment in doubted.iter().take(MOST_IN_A_TURN) {
            if cx.may_be_paused(comment.place.repo()) {
                continue;
            }
            match self.undo_late_requests(cx, comment).await {
                Ok(()) => {}
                Err(error) if error.is::<Pending>() => continue,
                Err(error) => tracing::warn!(
                    "cannot look for a doubled comment on {}: {error:#}",
                    comment.place
                ),
            }
            cx.store.looked_at(comment, cx.now()).await?;
        }
        Ok(())
    }

    /// Deletes the doubles of a comment, and puts its text right. One that a person has deleted stays so.
    async fn undo_late_requests(&mut self, cx: &Context, comment: &PendingComment) -> Result<()> {
        let (forge, place) = (&cx.sources.forge, &comment.place);
        let (finder, sought) = (forge.clone(), comment.clone());
        let search = async move { finder.find_comments(&sought.place, &marker(&sought)).await };
        let key = (id_of(comment), Lane::Api(place.repo().clone()));
        let mut found = self.doubles.read(&cx.sources.tasks, key, search).await?;
        let Some(own) = (found.iter()).position(|(id, _)| Some(*id) == comment.github_id) else {
            return Ok(());
        };
        let (id, posted) = found.remove(own);
        for (double, _) in found {
            self.take_slot(cx).await;
            cx.store.renew_lease().await?;
            forge.delete_comment(place, double).await?;
            tracing::info!("deleted a doubled comment on {place}");
        }
        let body = body(comment, cx.settings.public_url.as_ref());
        if posted != body {
            self.take_slot(cx).await;
            cx.store.renew_lease().await?;
            forge.comment(place, Some(id), &body).await??;
        }
        Ok(())
    }

    /// Reacts to the commands that were accepted. Each is tried once: the reply says the same, and is not lost.
    pub(in crate::engine) async fn acknowledge_commands(&mut self, cx: &mut Context) -> Result<()> {
        if cx.is_short_of_quota() {
            return Ok(());
        }
        let mut owed = cx.store.owed_reactions().await?;
        owed.retain(|it| !cx.may_be_paused(it.on.repo()));
        for message in owed.iter().take(MOST_REACTIONS) {
            self.take_slot(cx).await;
            cx.store.settle_reaction(&message.id).await?;
            let (forge, message) = (cx.sources.forge.clone(), message.clone());
            let lane = Lane::Api(message.on.repo().clone());
            let work = async move {
                if let Err(error) = forge.react(&message).await {
                    tracing::warn!("no reaction to a command on {}: {error:#}", message.on);
                }
                Ok(())
            };
            let mut task = cx.sources.tasks.start(lane, work).await;
            if task.wait().await.is_none() {
                self.reacting.push(task);
            }
        }
        Ok(())
    }
}

/// Makes the comment, or edits it if it is there already. Returns its id.
async fn put(
    forge: Arc<dyn Forge>,
    comment: PendingComment,
    body: String,
) -> Result<Result<u64, Refusal>> {
    let mut id = comment.github_id;
    // The database may have been restored from before it was posted. A second check run only hides the first.
    let is_new = id.is_none() && !matches!(comment.place, Place::Check(_));
    if is_new || comment.is_in_doubt {
        let found = forge
            .find_comments(&comment.place, &marker(&comment))
            .await?;
        if let Some((id, _)) = found.first().filter(|(_, posted)| *posted == body) {
            return Ok(Ok(*id));
        }
        id = found.first().map(|(id, _)| *id);
    }
    forge.comment(&comment.place, id, &body).await
}
