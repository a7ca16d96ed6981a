//! Reads the steps and logs of builds, and tries those that could not be read again at each poll.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use landbot_core::{
    Span, Time,
    model::{Build, BuildHistory, Colour, Details},
    policy::{Policy, Uses},
};

use crate::{
    engine::context::Context,
    ports::{Ci, Incomplete},
    sources::{LOG_PATIENCE, Lane, Task, is_read_from},
};

/// The logs of an older build are not read: nothing would be done about them.
pub(super) const WORTH_READING: Span = Span::hours(48);
const AT_ONCE: usize = 4;
/// How many of the builds that count without their logs are tried again with one listing.
const MOST_AGAIN: usize = 4;

#[derive(Default)]
pub(super) struct Logs {
    /// By the build's id. One that is late goes on here, and a later listing takes its result.
    running: BTreeMap<String, Task<Details>>,
    unread: BTreeMap<String, Unread>,
}

#[derive(Default)]
struct Unread {
    /// When it first failed, by the steady clock.
    since: Option<Time>,
    why: Option<String>,
    /// Its builder, once it is in the history without its logs.
    kept_under: Option<String>,
    tries: u32,
}

/// A build in a batch.
pub(super) struct Reading {
    pub build: Build,
    /// It is in the history already, without its logs.
    pub is_again: bool,
    /// `None` while its logs are still to be read.
    result: Option<Result<()>>,
}

impl Reading {
    pub fn has_failed(&self) -> bool {
        matches!(self.result, Some(Err(_)))
    }
}

fn uses<'a>(policy: &'a Policy, build: &Build) -> &'a [Uses] {
    (policy.group_of(&build.builder)).map_or(&[], |group| &group.uses)
}

/// A red build's logs are read, and a green one's if they say what it checked out. The steps of any other
/// green build are read only when a decision asks for them.
fn is_worth_reading(policy: &Policy, build: &Build, now: Time) -> bool {
    now < build.finished + WORTH_READING
        && match build.colour {
            Colour::Red => true,
            Colour::Green => uses(policy, build).iter().any(|it| it.step.is_some()),
            Colour::Grey => false,
        }
}

impl Logs {
    /// Finds the stored builds of which nothing was read.
    pub fn recall(&mut self, ci: &dyn Ci, policy: &Policy, history: &BuildHistory, now: Time) {
        let builds = history.builders.values().flatten().filter(|build| {
            build.details.as_ref() == Some(&Details::default())
                && is_worth_reading(policy, build, now)
                && is_read_from(policy, ci, &build.builder)
        });
        for build in builds {
            self.unread.entry(build.id.clone()).or_default().kept_under =
                Some(build.builder.clone());
        }
    }

    /// The builds of a batch: those that are `new`, and the few that have been tried again least often.
    pub fn plan(
        &mut self,
        policy: &Policy,
        new: Vec<Build>,
        history: &BuildHistory,
        now: Time,
    ) -> Vec<Reading> {
        let mut again = Vec::new();
        self.unread.retain(|id, unread| {
            let Some(builder) = &unread.kept_under else {
                return new.iter().any(|it| it.id == *id);
            };
            let build = history.builds_of(builder).iter().find(|it| it.id == *id);
            let build = build.filter(|it| is_worth_reading(policy, it, now));
            again.extend(build.map(|it| (unread.tries, it)));
            build.is_some()
        });
        self.running.retain(|id, _| self.unread.contains_key(id));
        again.sort_by_key(|(tries, _)| *tries);
        let again = (again.into_iter().take(MOST_AGAIN)).map(|(_, build)| (build.clone(), true));
        let all = new.into_iter().map(|build| (build, false)).chain(again);
        let reading = |(build, is_again)| Reading {
            result: (!is_worth_reading(policy, &build, now)).then_some(Ok(())),
            build,
            is_again,
        };
        all.map(reading).collect()
    }

    /// Goes on with a batch. Returns whether each of its builds has been read, has failed or is late.
    pub async fn read(&mut self, cx: &Context, ci: &Arc<dyn Ci>, batch: &mut [Reading]) -> bool {
        let mut under_way = 0;
        for Reading { build, result, .. } in batch.iter_mut().filter(|it| it.result.is_none()) {
            let mut task = match self.running.remove(&build.id) {
                Some(task) => task,
                None if under_way >= AT_ONCE => continue,
                None => {
                    let uses = uses(&cx.base_policies[&build.repo], build).to_vec();
                    let (ci, lane, build) =
                        (ci.clone(), Lane::Ci(build.repo.clone()), build.clone());
                    let read = async move { ci.details(&build, &uses).await };
                    cx.sources.tasks.start(lane, read).await
                }
            };
            if let Some(read) = task.take() {
                *result = Some(read.map(|details| build.details = Some(details)));
                continue;
            }
            *result = task.is_late().then(|| Err(task.delay()));
            under_way += usize::from(result.is_none());
            self.running.insert(build.id.clone(), task);
        }
        under_way == 0
    }

    /// The build, if it is to go into the history now. One whose logs cannot be read is left out for a
    /// while, so that no revert is made without it. After that it counts by its colour alone.
    pub fn conclude(&mut self, reading: Reading, steady: Time) -> Option<Build> {
        let Reading {
            mut build, result, ..
        } = reading;
        if let Some(Err(error)) = result {
            let unread = self.unread.entry(build.id.clone()).or_default();
            unread.why = Some(format!("{}: {error:#}", build.url));
            unread.tries += 1;
            let since = *unread.since.get_or_insert(steady);
            if unread.kept_under.is_some() || steady < since + LOG_PATIENCE {
                return None;
            }
            unread.kept_under = Some(build.builder.clone());
            // Its other jobs may show why it failed, and then that is all that matters.
            if let Some(details) = Incomplete::salvage(&error) {
                build.details = Some(details);
                self.unread.remove(&build.id);
            }
        } else {
            self.unread.remove(&build.id);
        }
        // Logs that were not read prove nothing, so a step in them counts as not run.
        build.details.get_or_insert_default();
        Some(build)
    }

    pub fn trouble(&self) -> Result<()> {
        match self.unread.values().find_map(|it| it.why.as_ref()) {
            Some(why) => bail!("{why}"),
            None => Ok(()),
        }
    }
}
