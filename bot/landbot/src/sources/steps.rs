//! The steps of a green build. Most are never asked for, so they are read only when a decision does ask.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result};
use landbot_core::{RepoName, Span, Time, World, model::Details};

use super::{Sources, is_read_from};

/// A build whose logs or steps have been tried in vain for this long counts without them.
pub const LOG_PATIENCE: Span = Span::seconds(15 * 60);

/// The builds whose steps could not be read, by id, each with when it was first tried.
pub(super) type UnreadSteps = Arc<Mutex<BTreeMap<String, Time>>>;

impl Sources {
    /// Empty if they are not to be had. The build then proves nothing, and holds up no decision for ever.
    pub(super) fn steps(
        &self,
        world: World<'_>,
        (repo, builder, id): &(RepoName, String, String),
    ) -> Result<impl Future<Output = Result<Details>> + use<>> {
        let history = world.facts.builds.get(repo).ok();
        let builds = history.map_or(&[][..], |it| it.builds_of(builder));
        let build = builds.iter().find(|it| it.id == *id).cloned();
        let mut sources = self.ci(&world.policy(repo))?.into_iter();
        let ci = sources.find(|ci| is_read_from(&world.policy(repo), &**ci, builder));
        let (unread, now) = (self.unread_steps.clone(), world.now);
        let tasks = self.tasks.clone();
        Ok(async move {
            let Some((ci, build)) = ci.zip(build) else {
                return Ok(Details::default());
            };
            let read = tasks.within_deadline(ci.details(&build, &[])).await;
            let mut unread = unread.lock().expect("no panic under the lock");
            let Err(error) = read else {
                unread.remove(&build.id);
                return read;
            };
            if now < *unread.entry(build.id).or_insert(now) + LOG_PATIENCE {
                return Err(error).context(format!("cannot read the steps of {}", build.url));
            }
            tracing::warn!("{} counts without its steps: {error:#}", build.url);
            Ok(Details::default())
        })
    }
}
