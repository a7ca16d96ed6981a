//! Reads the finished builds of one repository, each one once.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use landbot_core::{
    RepoName, Span, Time,
    model::{Build, BuildHistory, Colour},
    policy::Policy,
};

use crate::{
    engine::{context::Context, health::Component},
    ports::{Ci, Listing},
    sources::{LOG_PATIENCE, has_build, is_read_from, is_rebuild},
    store::keys,
};

/// How many builds of each builder are kept in memory.
pub(in crate::engine) const KEPT_BUILDS: u32 = 200;
/// The logs of an older build are not read: nothing would be done about them.
const WORTH_READING: Span = Span::hours(48);
/// A builder counts until its source has not listed it for this long. Buildbot lists a builder as having
/// no master while that master restarts, and a soak must not pass without the builder meanwhile.
const GONE_AFTER: Span = Span::hours(1);

#[derive(Default)]
pub(super) struct BuildReader {
    /// The past builds of the policy's builders have been read.
    is_caught_up: bool,
    /// The builds whose logs could not be read, each with when it was first tried.
    unread: BTreeMap<String, Time>,
    /// The builders that their source no longer lists, each with when that began.
    unlisted: BTreeMap<String, Time>,
    /// The builds of the builders that no longer count, in case they come back.
    set_aside: BTreeMap<String, Vec<Build>>,
}

impl BuildReader {
    pub fn expect_new_builders(&mut self) {
        self.is_caught_up = false;
    }

    /// Returns the new builds.
    pub async fn read(&mut self, cx: &mut Context, repo: &RepoName) -> Result<Vec<Build>> {
        let policy = cx.base_policies[repo].clone();
        let history = cx.known.facts.builds.get_mut(repo);
        let mut history = history.map(std::mem::take).unwrap_or_default();
        if !self.is_caught_up {
            (history.builders).retain(|name, _| policy.group_of(name).is_some());
        }
        history.trouble = None;
        let read = self.read_sources(cx, &policy, &mut history).await;
        self.is_caught_up |= read.is_ok() && history.trouble.is_none();
        cx.known.facts.builds.set(repo.clone(), history);
        read
    }

    async fn read_sources(
        &mut self,
        cx: &mut Context,
        policy: &Policy,
        history: &mut BuildHistory,
    ) -> Result<Vec<Build>> {
        let mut new = Vec::new();
        for ci in cx.sources.ci(policy)? {
            new.extend(self.read_source(cx, &*ci, policy, history).await?);
        }
        Ok(new)
    }

    async fn read_source(
        &mut self,
        cx: &mut Context,
        ci: &dyn Ci,
        policy: &Policy,
        history: &mut BuildHistory,
    ) -> Result<Vec<Build>> {
        let (kind, repo, now) = (ci.kind(), &policy.repo, cx.now());
        let key = keys::build_cursor(kind, repo);
        let cursor: Option<Time> = cx.store.mark(&key).await?;
        let listing = self.list(ci, policy, cursor).await;
        let Some(listing) = (cx.health).report(Component::Builds(kind, repo.clone()), listing)
        else {
            history.trouble = Some(format!("{} cannot be reached", kind.name));
            return Ok(Vec::new());
        };
        self.update_builders(ci, policy, &listing.builders, history, now);
        let mut builds = listing.builds;
        builds.sort_by_key(|build| build.finished);
        let last = listing.read_to.or(builds.last().map(|it| it.finished));

        let (mut new, mut first_unread, mut logs) = (Vec::new(), None, Ok(()));
        for mut build in builds {
            if self.set_aside.contains_key(&build.builder)
                || has_build(history, &build, ci)
                || is_rebuild(&cx.known.state, &build)
            {
                continue;
            }
            if let Err(error) = read_details(ci, policy, &mut build, cx.now()).await
                && now < *self.unread.entry(build.id.clone()).or_insert(now) + LOG_PATIENCE
            {
                first_unread = first_unread.or(Some(build.finished));
                logs = Err(error.context(build.url));
                history.trouble = Some(format!("a build on {} cannot be read yet", kind.name));
                continue;
            }
            self.unread.remove(&build.id);
            // Logs that were not read prove nothing, so a step in them counts as not run.
            build.details.get_or_insert_default();
            cx.store.add_build(&build).await?;
            let kept = history.add(build.clone());
            kept.drain(..kept.len().saturating_sub(KEPT_BUILDS as usize));
            new.push(build);
        }
        cx.health.report(Component::Logs(kind, repo.clone()), logs);
        let cursor = first_unread.or(last.max(cursor)).unwrap_or(now);
        cx.store.set_mark(&key, &cursor).await?;
        Ok(new)
    }

    /// After a start or a change of policy, some builders may be new, and need their past too.
    async fn list(&self, ci: &dyn Ci, policy: &Policy, since: Option<Time>) -> Result<Listing> {
        let wanted = |name: &str| is_read_from(policy, ci, name);
        let mut listing = ci.finished(&wanted, since).await?;
        if since.is_some() && !self.is_caught_up {
            let past = ci.finished(&wanted, None).await?;
            listing.builds.extend(past.builds);
            listing.builders.extend(past.builders);
        }
        Ok(listing)
    }

    /// Adds the builders that a source lists, and sets aside those that are gone, so that they hold up no soak.
    fn update_builders(
        &mut self,
        ci: &dyn Ci,
        policy: &Policy,
        listed: &[String],
        history: &mut BuildHistory,
        now: Time,
    ) {
        for name in listed {
            self.unlisted.remove(name);
            let earlier = self.set_aside.remove(name).unwrap_or_default();
            history.builders.entry(name.clone()).or_insert(earlier);
        }
        if !ci.kind().lists_all_builders {
            return;
        }
        let listed: HashSet<&String> = listed.iter().collect();
        history.builders.retain(|name, builds| {
            let is_gone = !listed.contains(name)
                && is_read_from(policy, ci, name)
                && *self.unlisted.entry(name.clone()).or_insert(now) + GONE_AFTER <= now;
            if is_gone {
                self.set_aside.insert(name.clone(), std::mem::take(builds));
            }
            !is_gone
        });
    }
}

/// Reads a red build's logs, and a green one's if they say what it checked out. The steps of any other
/// green build are read only when a decision asks for them.
async fn read_details(ci: &dyn Ci, policy: &Policy, build: &mut Build, now: Time) -> Result<()> {
    let uses = policy
        .group_of(&build.builder)
        .map_or(&[][..], |group| &group.uses);
    let has_something = match build.colour {
        Colour::Red => true,
        Colour::Green => uses.iter().any(|uses| uses.step.is_some()),
        Colour::Grey => false,
    };
    if has_something && now < build.finished + WORTH_READING {
        build.details = Some(ci.details(build, uses).await?);
    }
    Ok(())
}
