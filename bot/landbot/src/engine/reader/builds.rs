//! Reads the finished builds of one repository from one source, each one once.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use anyhow::{Context as _, Result};
use landbot_core::{
    Facts, RepoName, Span, Time,
    model::{Build, BuildHistory},
    policy::Policy,
};

use super::{
    dates,
    logs::{Logs, Reading},
};
use crate::{
    engine::{context::Context, health::Component},
    ports::{Ci, CiKind, Listing},
    sources::{Lane, Task, has_build, is_read_from, is_rebuild},
    store::keys,
};

/// How many builds of each builder are kept in memory.
const KEPT_BUILDS: u32 = 200;
/// A builder counts until its source has not listed it for this long. Buildbot lists a builder as having
/// no master while that master restarts, and a soak must not pass without the builder meanwhile.
const GONE_AFTER: Span = Span::hours(1);

#[derive(Default)]
pub(super) struct BuildReader {
    /// The past builds of the policy's builders have been read.
    is_caught_up: bool,
    pub logs: Logs,
    /// The builders that their source no longer lists, each with when that began.
    unlisted: BTreeMap<String, Time>,
    /// The builds of the builders that no longer count, in case they come back.
    set_aside: BTreeMap<String, Vec<Build>>,
}

/// One listing, on its way into the history.
pub(super) struct Batch {
    pub ci: Arc<dyn Ci>,
    /// Those that are new, oldest first, and then some whose logs are tried again.
    pub builds: Vec<Reading>,
    /// Where the next listing may start, if every log can be read.
    read_to: Option<Time>,
    /// The build that is dated last, whether or not it is new.
    latest: Option<Build>,
}

/// Adds the stored builds of a repository to the facts. One that is dated in the future is read again.
pub(super) async fn load(cx: &mut Context, repo: &RepoName) -> Result<()> {
    let (mut history, horizon) = (BuildHistory::default(), dates::horizon(cx, repo));
    for build in cx.store.builds(repo, KEPT_BUILDS).await? {
        if build.finished <= horizon {
            history.add(build);
        }
    }
    cx.known.facts.builds.set(repo.clone(), history);
    Ok(())
}

impl BuildReader {
    pub fn expect_new_builders(&mut self) {
        self.is_caught_up = false;
    }

    /// After a start or a change of policy, some builders may be new, and need their past too.
    pub async fn list(
        &self,
        cx: &Context,
        repo: &RepoName,
        kind: &'static CiKind,
    ) -> Result<Task<(Arc<dyn Ci>, Listing)>> {
        let since = dates::cursor(cx, repo, kind).await?;
        let (policy, sources) = (cx.base_policies[repo].clone(), cx.sources.clone());
        let needs_past = since.is_some() && !self.is_caught_up;
        let read = async move {
            let mut all = sources.ci(&policy)?.into_iter();
            let ci = all.find(|it| it.kind() == kind).context("no such source")?;
            let wanted = |name: &str| is_read_from(&policy, &*ci, name);
            let mut listing = ci.finished(&wanted, since).await?;
            if needs_past {
                let past = ci.finished(&wanted, None).await?;
                listing.builds.extend(past.builds);
                listing.builders.extend(past.builders);
            }
            Ok((ci, listing))
        };
        Ok(cx.sources.tasks.start(Lane::Ci(repo.clone()), read).await)
    }

    /// Picks out the builds that are still to be read.
    pub fn sift(
        &mut self,
        cx: &mut Context,
        repo: &RepoName,
        (ci, listing): (Arc<dyn Ci>, Listing),
    ) -> Batch {
        let (now, steady, policy) = (cx.now(), cx.steady(), &cx.base_policies[repo]);
        let mut history = take_history(&mut cx.known.facts, repo);
        self.update_builders(&*ci, policy, &listing.builders, &mut history, steady);
        let mut builds = listing.builds;
        builds.sort_by_key(|build| build.finished);
        let latest = builds.last().cloned();
        // A date in the future must not take the cursor past builds that have yet to end.
        let last = builds.iter().map(|it| it.finished).rfind(|it| *it <= now);
        let read_to = listing.read_to.filter(|it| *it <= now).or(last);
        let mut seen = BTreeSet::new();
        builds.retain(|it| self.is_new(cx, &history, it, &*ci) && seen.insert(it.id.clone()));
        if !self.is_caught_up {
            self.logs.recall(&*ci, policy, &history, now);
        }
        let builds = self.logs.plan(policy, builds, &history, now);
        cx.known.facts.builds.set(repo.clone(), history);
        Batch {
            ci,
            builds,
            read_to,
            latest,
        }
    }

    fn is_new(&self, cx: &Context, history: &BuildHistory, build: &Build, ci: &dyn Ci) -> bool {
        !self.set_aside.contains_key(&build.builder)
            && !has_build(history, build, ci)
            && !is_rebuild(&cx.known.state, build)
    }

    /// Adds a batch to the history. Returns why some builds are still missing from it, if they are.
    pub async fn keep(
        &mut self,
        cx: &mut Context,
        repo: &RepoName,
        batch: Batch,
    ) -> Result<Option<String>> {
        let (kind, mut first_unread) = (batch.ci.kind(), None);
        let dated = dates::check(cx, repo, batch.latest.as_ref());
        (cx.health).report(Component::Dates(kind, repo.clone()), dated);
        for reading in batch.builds {
            let (is_again, finished) = (reading.is_again, reading.build.finished);
            let Some(mut build) = self.logs.conclude(reading, cx.steady()) else {
                first_unread = first_unread.or((!is_again).then_some(finished));
                continue;
            };
            dates::mend(cx, &mut build);
            // Another source may have brought it meanwhile.
            let history = cx.known.facts.builds.get(repo);
            if !is_again && history.is_ok_and(|it| !self.is_new(cx, it, &build, &*batch.ci)) {
                continue;
            }
            cx.store.add_build(&build).await?;
            if let Some(history) = cx.known.facts.builds.get_mut(repo) {
                let earlier = history
                    .builders
                    .get_mut(&build.builder)
                    .filter(|_| is_again);
                earlier
                    .into_iter()
                    .for_each(|it| it.retain(|it| it.id != build.id));
                let kept = history.add(build);
                kept.drain(..kept.len().saturating_sub(KEPT_BUILDS as usize));
            }
        }
        (cx.health).report(Component::Logs(kind, repo.clone()), self.logs.trouble());
        let earlier = dates::cursor(cx, repo, kind).await?;
        let read_to = batch.read_to.max(earlier).unwrap_or(cx.now());
        let cursor = first_unread.map_or(read_to, |it| read_to.min(it));
        (cx.store.set_mark(&keys::build_cursor(kind, repo), &cursor)).await?;
        self.is_caught_up |= first_unread.is_none();
        Ok(first_unread.map(|_| format!("a build on {} cannot be read yet", kind.name)))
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

fn take_history(facts: &mut Facts, repo: &RepoName) -> BuildHistory {
    (facts.builds.get_mut(repo).map(std::mem::take)).unwrap_or_default()
}
