//! Builds from a Buildbot master's REST API.

mod codebases;
mod master;
mod poll;
mod rebuild;
mod steps;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use landbot_core::{
    Sha, Span, Time,
    model::{Branch, Build, Codebase, Details, Failure},
    policy::{Policy, Source, Uses},
    record::RebuildOrder,
    world::{BuilderSet, RebuildOffer},
};

pub use self::master::{Master, Page};
use self::{
    codebases::{Relation, Stamps},
    master::{Builder, WireBuild},
    poll::Poll,
    rebuild::{Force, Lab},
};
use super::{LazyGitHub, Provider};
use crate::{
    config::RebuildsConfig,
    github::GitHub,
    ports::{Ci, CiKind, Listing, Past, Rebuilders, Wanted},
};

pub static KIND: CiKind = CiKind {
    source: Source::Buildbot,
    name: "Buildbot",
    key: "Buildbot",
    lists_all_builders: true,
    repeats_others: false,
};

/// How many builds of each builder to read when nothing is known yet.
const RECENT: usize = 20;
/// Finish times are whole seconds, and a build may show a moment after its time.
const OVERLAP: Span = Span::seconds(60);
const AT_ONCE: usize = 4;
const LIST_LASTS: Duration = Duration::from_secs(600);

pub struct Buildbot {
    master: Master,
    branch: Branch,
    /// By id, with when they were read. Ids differ from master to master and over the years.
    builders: Mutex<Option<(Instant, Builders)>>,
    poll: tokio::sync::Mutex<Poll>,
    stamps: Stamps,
}

type Builders = Arc<HashMap<u64, Builder>>;

fn running(builders: &HashMap<u64, Builder>) -> impl Iterator<Item = String> {
    builders
        .values()
        .filter_map(Builder::running)
        .map(str::to_owned)
}

impl Buildbot {
    pub fn new(url: &str, branch: Branch) -> Result<Self> {
        Ok(Self {
            master: Master::new(url)?,
            branch,
            builders: Mutex::default(),
            poll: tokio::sync::Mutex::default(),
            stamps: Stamps::default(),
        })
    }

    /// The list is read again when it is old, or one of `builds` is by a builder that it does not show running.
    async fn builders(&self, builds: &[WireBuild]) -> Result<Builders> {
        let known = self
            .builders
            .lock()
            .expect("no panic under the lock")
            .clone();
        if let Some((read, known)) = known
            && read.elapsed() < LIST_LASTS
            && builds.iter().all(|build| {
                known
                    .get(&build.builderid)
                    .and_then(Builder::running)
                    .is_some()
            })
        {
            return Ok(known);
        }
        let fresh = Arc::new(self.master.builders().await?);
        *self.builders.lock().expect("no panic under the lock") =
            Some((Instant::now(), fresh.clone()));
        Ok(fresh)
    }

    /// The builds of the watched branch among `wire`, each with its builder's name. The second value is a
    /// builder that has a build of codebases none of which is the repository.
    async fn builds<'a>(
        &self,
        wire: Vec<(&WireBuild, &'a str)>,
    ) -> Result<(Vec<Build>, Option<&'a str>)> {
        let (mut builds, mut unrelated) = (Vec::new(), None);
        for some in wire.chunks(AT_ONCE) {
            let relations = try_join_all(some.iter().map(|(wire, _)| self.relation(wire))).await?;
            for (&(wire, builder), relation) in some.iter().zip(relations) {
                match relation {
                    Relation::Built(commit, codebases) => {
                        builds.extend(self.build(wire, builder, commit, codebases))
                    }
                    Relation::Aside => {}
                    Relation::Unrelated => unrelated = Some(builder),
                }
            }
        }
        Ok((builds, unrelated))
    }

    /// A rebuild of landbot's is no build of the branch.
    async fn relation(&self, wire: &WireBuild) -> Result<Relation> {
        if (wire.property("branch")).is_some_and(|branch| branch != self.branch.name)
            || (wire.property("reason"))
                .is_some_and(|reason| reason.starts_with(RebuildOrder::PREFIX))
        {
            return Ok(Relation::Aside);
        }
        if wire.has_codebases() {
            return self.stamps.relation(&self.master, wire, &self.branch).await;
        }
        // `got_revision` is the last checkout's, which may be another repository's. An id from
        // there is not on the watched branch, so the build then counts as unknown.
        let commit = wire.property("revision").or(wire.property("got_revision"));
        Ok(match commit.map(str::parse) {
            Some(Ok(commit)) => Relation::Built(commit, Vec::new()),
            _ => Relation::Aside,
        })
    }

    /// `None` until it has finished.
    fn build(
        &self,
        wire: &WireBuild,
        builder: &str,
        commit: Sha,
        codebases: Vec<Codebase>,
    ) -> Option<Build> {
        Some(Build {
            id: format!("{}/{}", self.master.url(), wire.buildid),
            builder: builder.to_owned(),
            url: self.master.page_url(wire),
            repo: self.branch.repo.clone(),
            commit,
            started: Time::from_timestamp(wire.started_at, 0)?,
            finished: Time::from_timestamp(wire.complete_at?, 0)?,
            colour: wire.colour()?,
            worker: wire.property("workername").map(str::to_owned),
            details: (!codebases.is_empty()).then(|| Details {
                codebases,
                ..Details::default()
            }),
        })
    }
}

/// The master's own id of a build.
fn id_of(build: &Build) -> Result<u64> {
    let id = build.id.rsplit('/').next().and_then(|id| id.parse().ok());
    id.context("not a Buildbot build")
}

#[async_trait]
impl Ci for Buildbot {
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        let wire: Vec<WireBuild> = match since {
            Some(since) => {
                let mut poll = self.poll.lock().await;
                poll.finished_since(&self.master, OVERLAP.before(since))
                    .await?
            }
            None => {
                let ids: Vec<u64> = self
                    .builders(&[])
                    .await?
                    .iter()
                    .filter(|(_, it)| it.running().is_some_and(wanted))
                    .map(|(id, _)| *id)
                    .collect();
                stream::iter(ids)
                    .map(|id| self.master.builds_of(id, None, RECENT))
                    .buffered(AT_ONCE)
                    .try_concat()
                    .await?
            }
        };
        let builders = self.builders(&wire).await?;
        let named = (wire.iter())
            .filter_map(|build| Some((build, builders.get(&build.builderid)?.name.as_str())))
            .filter(|(_, builder)| wanted(builder));
        let (builds, unrelated) = self.builds(named.collect()).await?;
        // One such build may have been forced with blank fields. The recent builds of all show a mistake.
        ensure!(
            since.is_some() || unrelated.is_none() || !builds.is_empty(),
            "no codebase of `{}` is {}; give one the repository's name, or an address that ends in it",
            unrelated.unwrap_or_default(),
            self.branch.repo
        );
        let last = wire.iter().filter_map(|build| build.complete_at).max();
        Ok(Listing {
            read_to: last.and_then(|at| Time::from_timestamp(at, 0)),
            builders: running(&builders).filter(|it| wanted(it)).collect(),
            builds,
        })
    }

    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details> {
        Ok(Details {
            codebases: build.codebases().to_vec(),
            ..self
                .master
                .details(id_of(build)?, build.colour, uses)
                .await?
        })
    }

    async fn try_a_log(&self, build: &Build) -> Result<()> {
        self.master.try_a_log(id_of(build)?).await
    }

    async fn past(&self, from: Time, to: Time) -> Result<Option<Past>> {
        let (wire, rest) = self.master.finished_between(from, to).await?;
        let names = self.builders(&wire).await?;
        let named = (wire.iter())
            .filter_map(|build| Some((build, names.get(&build.builderid)?.running()?)));
        let (builds, _) = self.builds(named.collect()).await?;
        Ok(Some(Past { builds, rest }))
    }

    async fn trail(&self, url: &str) -> Result<Option<Vec<Build>>> {
        let Some(page) = Page::parse(url).filter(|page| page.master == self.master.url()) else {
            return Ok(None);
        };
        let wire = self.master.build_at(&page).await?;
        let builders = self.builders(std::slice::from_ref(&wire)).await?;
        let name = builders
            .get(&wire.builderid)
            .and_then(Builder::running)
            .context("that builder no longer runs")?;
        let (mut found, _) = self.builds(vec![(&wire, name)]).await?;
        let build = found.pop().with_context(|| {
            format!(
                "that is no finished build of one commit of `{}`",
                self.branch.name
            )
        })?;
        let earlier = self
            .master
            .builds_of(wire.builderid, Some(wire.number), 3 * RECENT)
            .await?;
        let (earlier, _) = self
            .builds(earlier.iter().map(|wire| (wire, name)).collect())
            .await?;
        Ok(Some([build].into_iter().chain(earlier).collect()))
    }
}

pub(super) struct Entry;

fn master_of(policy: &Policy) -> Result<&str> {
    (policy.buildbot.as_deref()).context("the policy does not say where its Buildbot is")
}

#[async_trait]
impl Provider for Entry {
    fn kind(&self) -> &'static CiKind {
        &KIND
    }

    fn connect(&self, policy: &Policy, _: &Arc<GitHub>) -> Result<Arc<dyn Ci>> {
        Ok(Arc::new(Buildbot::new(
            master_of(policy)?,
            policy.watched(),
        )?))
    }

    async fn builder_names(&self, policy: &Policy, _: LazyGitHub<'_>) -> Result<Vec<String>> {
        let builders = Master::new(master_of(policy)?)?.builders().await?;
        Ok(running(&builders).collect())
    }

    fn is_build_page(&self, url: &str) -> bool {
        Page::parse(url).is_some()
    }

    async fn failures_at(&self, url: &str, _: LazyGitHub<'_>) -> Result<Option<Vec<Failure>>> {
        match Page::parse(url) {
            Some(page) => Master::new(&page.master)?
                .failures_at(&page)
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    fn add_rebuilders(
        &self,
        config: &RebuildsConfig,
        _: &Arc<GitHub>,
        all: &mut Rebuilders,
    ) -> Result<()> {
        for named in &config.buildbot {
            let offer = RebuildOffer {
                serves: BuilderSet {
                    repo: named.repo.clone(),
                    builders: named.builders.clone(),
                },
                pins_others: false,
            };
            let lab = Arc::new(Lab::new(named)?);
            all.add(
                offer,
                Box::new(move |job| {
                    Box::new(Force {
                        lab: lab.clone(),
                        job,
                    })
                }),
            );
        }
        Ok(())
    }
}
