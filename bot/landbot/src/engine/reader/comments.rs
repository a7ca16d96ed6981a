//! Reads the comments of each repository for commands, which makes up for any webhook that was lost.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use landbot_core::{RepoName, Span, Time, command::CommandMessage, model::Target, world::Unread};

use crate::{
    engine::{context::Context, health::Component},
    store::keys,
};

/// A comment can show in a listing a moment after one that is newer.
const OVERLAP: Span = Span::seconds(10);

/// When landbot first ran, and the time of the last comment that it has read.
type Cursor = (Time, Time);

#[derive(Default)]
pub(super) struct CommentReader {
    /// The commands that were given before the comments were last read, so that every earlier one is known.
    covered: BTreeSet<String>,
}

/// Stores where the reading starts, if this is the first run. What was said before is not for landbot.
pub(in crate::engine) async fn start_reading_comments(cx: &Context, repo: &RepoName) -> Result<()> {
    let key = keys::comment_cursor(repo);
    if cx.store.mark::<Cursor>(&key).await?.is_none() {
        let now = chrono::SubsecRound::trunc_subsecs(cx.now(), 0);
        cx.store.set_mark(&key, &(now, now)).await?;
    }
    Ok(())
}

impl CommentReader {
    /// One that has come in during this turn must not overtake one whose webhook was lost, so it has the
    /// comments read again.
    pub async fn pending_commands(&mut self, cx: &mut Context) -> Result<Vec<CommandMessage>> {
        let mut pending = cx.store.pending_commands().await?;
        if pending.iter().any(|it| !self.covered.contains(&it.id)) {
            self.read_all(cx).await?;
            pending = cx.store.pending_commands().await?;
            pending.retain(|it| self.covered.contains(&it.id));
        }
        Ok(pending)
    }

    pub async fn read_all(&mut self, cx: &mut Context) -> Result<()> {
        let pending = cx.store.pending_commands().await?;
        self.covered = pending.into_iter().map(|it| it.id).collect();
        for repo in cx.repos() {
            self.read(cx, &repo).await?;
        }
        Ok(())
    }

    async fn read(&mut self, cx: &mut Context, repo: &RepoName) -> Result<()> {
        let key = keys::comment_cursor(repo);
        let cursor: Option<Cursor> = cx.store.mark(&key).await?;
        let (first_run, read_to) = cursor.context("no cursor for the comments")?;
        let since = OVERLAP.before(read_to).max(first_run);
        let read = cx.sources.forge.commands_since(repo, since).await;
        cx.set_unread(Unread::Commands(Target::Repo(repo.clone())), read.is_err());
        let Some((mut commands, latest)) =
            cx.health.report(Component::Comments(repo.clone()), read)
        else {
            return Ok(());
        };
        // An edit brings a comment of any age into the listing. The store ignores one that it has already.
        commands.retain(|it| it.at >= first_run);
        cx.store.add_commands(&commands).await?;
        self.covered.extend(commands.into_iter().map(|it| it.id));
        let read_to = latest.unwrap_or(read_to).max(read_to);
        cx.store.set_mark(&key, &(first_run, read_to)).await
    }
}
