//! The steps of a green build. Most are never asked for, so they are read only when a decision does ask.

use std::{collections::BTreeMap, sync::Mutex};

use anyhow::{Context, Result};
use landbot_core::{RepoName, Span, Time, World, model::Details};

use super::{Sources, is_read_from};

/// A build whose logs or steps have been tried in vain for this long counts without them.
pub const LOG_PATIENCE: Span = Span::seconds(15 * 60);

/// The builds whose steps could not be read, by id, each with when it was first tried.
pub(super) type UnreadSteps = Mutex<BTreeMap<String, Time>>;

impl Sources {
    /// Empty if they are not to be had. The build then proves nothing, and holds up no decision for ever.
    pub(super) async fn steps(
        &self,
        world: World<'_>,
        (repo, builder, id): &(RepoName, String, String),
    ) -> Result<Details> {
        let history = world.facts.builds.get(repo).ok();
        let builds = history.map_or(&[][..], |it| it.builds_of(builder));
        let sources = self.ci(&world.policy(repo))?;
        let ci = sources
            .iter()
            .find(|ci| is_read_from(&world.policy(repo), &***ci, builder));
        let Some((ci, build)) = ci.zip(builds.iter().find(|it| it.id == *id)) else {
            return Ok(Details::default());
        };
        let read = ci.details(build, &[]).await;
        let mut unread = self.unread_steps.lock().expect("no panic under the lock");
        let Err(error) = read else {
            unread.remove(id);
            return read;
        };
        if world.now < *unread.entry(id.clone()).or_insert(world.now) + LOG_PATIENCE {
            return Err(error).context(format!("cannot read the steps of {}", build.url));
        }
        tracing::warn!("{} counts without its steps: {error:#}", build.url);
        Ok(Details::default())
    }
}
