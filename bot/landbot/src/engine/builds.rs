//! Reads finished builds, each one once.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use landbot_core::{
    RepoName, Span, Time,
    model::{Build, BuildHistory, Colour},
    policy::Policy,
};

use super::Engine;
use crate::{
    ports::{Ci, Listing},
    sources::{add_to_lab, has_build, is_read_from, is_rebuild},
};

/// How many builds of each builder are kept in mind.
const KEPT: u32 = 200;
/// The logs of an older build are not read: nothing would be done about them.
const WORTH_READING: Span = Span::hours(48);
/// A log that has been tried in vain for this long is done without.
const PATIENCE: Span = Span::seconds(15 * 60);

fn keep(lab: &mut BuildHistory, build: Build) {
    let builds = lab.add(build);
    builds.drain(..builds.len().saturating_sub(KEPT as usize));
}

impl Engine {
    pub(super) async fn load_builds(&mut self, repo: &RepoName) -> Result<()> {
        let mut lab = BuildHistory::default();
        add_to_lab(
            &mut lab,
            Listing {
                builds: self.store.builds(repo, KEPT).await?,
                ..Listing::default()
            },
        );
        self.known.facts.builds.set(repo.clone(), lab);
        Ok(())
    }

    /// Returns the new ones.
    pub(super) async fn read_builds(&mut self, repo: &RepoName) -> Result<Vec<Build>> {
        let mut lab = self
            .known
            .facts
            .builds
            .get_mut(repo)
            .map(std::mem::take)
            .unwrap_or_default();
        let mut first_tried = std::mem::take(&mut self.unread_builds);
        let policy = &self.base_policies[repo];
        if !self.caught_up.contains(repo) {
            lab.builders
                .retain(|name, _| policy.group_of(name).is_some());
        }
        lab.trouble = None;
        let read = self.read_into(&mut lab, policy, &mut first_tried).await;
        self.unread_builds = first_tried;
        if lab.trouble.is_none() {
            self.caught_up.insert(repo.clone());
        }
        self.known.facts.builds.set(repo.clone(), lab);
        read
    }

    async fn read_into(
        &self,
        lab: &mut BuildHistory,
        policy: &Policy,
        first_tried: &mut BTreeMap<String, Time>,
    ) -> Result<Vec<Build>> {
        let mut new = Vec::new();
        for ci in self.sources.ci(policy)? {
            let name = format!("{} builds of {}", ci.kind().key, policy.repo);
            let mark: Option<Time> = self.store.mark(&name).await?;
            let started = self.clock.now();
            let Some(Listing {
                builders,
                mut builds,
                read_to,
            }) = self.note(&name, self.list(&*ci, policy, mark).await)
            else {
                lab.trouble = Some(format!("{} cannot be reached", ci.kind().name));
                continue;
            };
            builds.sort_by_key(|build| build.finished);
            let latest = read_to
                .or(builds.last().map(|build| build.finished))
                .max(mark)
                .unwrap_or(started);
            // Only Buildbot says which builders exist. One that is gone must not hold up a soak.
            if ci.kind().lists_all_builders {
                let listed: HashSet<&String> = builders.iter().collect();
                lab.builders
                    .retain(|name, _| listed.contains(name) || !is_read_from(policy, &*ci, name));
            }
            add_to_lab(
                lab,
                Listing {
                    builders,
                    ..Listing::default()
                },
            );
            let (mut unread, mut trouble) = (None, Ok(()));
            for mut build in builds {
                if has_build(lab, &build, &*ci) || is_rebuild(&self.known.state, &build) {
                    continue;
                }
                if let Err(error) = self.read_details(&*ci, policy, &mut build).await
                    && started < *first_tried.entry(build.id.clone()).or_insert(started) + PATIENCE
                {
                    unread = unread.or(Some(build.finished));
                    trouble = Err(error.context(build.url));
                    lab.trouble = Some(format!("a build on {} cannot be read yet", ci.kind().name));
                    continue;
                }
                first_tried.remove(&build.id);
                // Logs that were not read prove nothing, so a step in them counts as not run.
                build.details.get_or_insert_default();
                self.store.add_build(&build).await?;
                keep(lab, build.clone());
                new.push(build);
            }
            self.note(&format!("logs of {name}"), trouble);
            self.store
                .set_mark(&name, &unread.unwrap_or(latest))
                .await?;
        }
        Ok(new)
    }

    /// After a start or a change of policy, some builders may be new, and need their past too.
    async fn list(&self, ci: &dyn Ci, policy: &Policy, since: Option<Time>) -> Result<Listing> {
        let wanted = |name: &str| is_read_from(policy, ci, name);
        let mut listing = ci.finished(&wanted, since).await?;
        if since.is_some() && !self.caught_up.contains(&policy.repo) {
            let past = ci.finished(&wanted, None).await?;
            listing.builds.extend(past.builds);
            listing.builders.extend(past.builders);
        }
        Ok(listing)
    }

    async fn read_details(&self, ci: &dyn Ci, policy: &Policy, build: &mut Build) -> Result<()> {
        let uses = policy
            .group_of(&build.builder)
            .map_or(&[][..], |group| &group.uses);
        let has_something = match build.colour {
            Colour::Red => true,
            Colour::Green => uses.iter().any(|uses| uses.step.is_some()),
            Colour::Grey => false,
        };
        if has_something && self.clock.now() < build.finished + WORTH_READING {
            build.details = Some(ci.details(build, uses).await?);
        }
        Ok(())
    }
}
