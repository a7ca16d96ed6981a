//! Reads the comments of a repository for commands, which makes up for any webhook that was lost.

use anyhow::Result;
use landbot_core::{RepoName, Span, Time, command::CommandMessage};

use crate::{
    engine::context::Context,
    ports::CLOCKS_DIFFER,
    sources::{Lane, Task},
    store::keys,
};

/// A comment can show in a listing a moment after one that is newer.
const OVERLAP: Span = Span::seconds(10);

/// When landbot first ran, and the time of the last comment that it has read.
type Cursor = (Time, Time);

pub(super) struct Comments {
    commands: Vec<CommandMessage>,
    cursor: Cursor,
}

/// The stored cursor. At the first run it starts now, since what was said before is not for landbot.
/// One that a wrong clock has left in the future is brought back.
pub(super) async fn cursor(cx: &Context, repo: &RepoName) -> Result<Cursor> {
    let key = keys::comment_cursor(repo);
    let stored: Option<Cursor> = cx.store.mark(&key).await?;
    let now = chrono::SubsecRound::trunc_subsecs(cx.now(), 0);
    let cursor = match stored.filter(|(first_run, _)| *first_run <= now + CLOCKS_DIFFER) {
        Some(cursor) if cursor.1 <= now + CLOCKS_DIFFER => return Ok(cursor),
        Some((first_run, _)) => (first_run, Span::DAY.before(now).max(first_run)),
        None => (now, now),
    };
    cx.store.set_mark(&key, &cursor).await?;
    Ok(cursor)
}

pub(super) async fn start(cx: &Context, repo: &RepoName) -> Result<Task<Comments>> {
    let (first_run, read_to) = cursor(cx, repo).await?;
    let (forge, clock, of) = (cx.sources.forge.clone(), cx.clock.clone(), repo.clone());
    let read = async move {
        let since = OVERLAP.before(read_to).max(first_run);
        let (mut commands, latest) = forge.commands_since(&of, since).await?;
        // An edit brings a comment of any age into the listing. The store ignores one that it has already.
        commands.retain(|it| it.at >= first_run);
        let latest = latest.filter(|it| *it <= clock.now() + CLOCKS_DIFFER);
        let cursor = (first_run, latest.unwrap_or(read_to).max(read_to));
        Ok(Comments { commands, cursor })
    };
    Ok(cx.sources.tasks.start(Lane::Api(repo.clone()), read).await)
}

/// Returns the ids of the commands.
pub(super) async fn store(cx: &Context, repo: &RepoName, read: Comments) -> Result<Vec<String>> {
    cx.store.add_commands(&read.commands).await?;
    (cx.store.set_mark(&keys::comment_cursor(repo), &read.cursor)).await?;
    Ok(read.commands.into_iter().map(|it| it.id).collect())
}
