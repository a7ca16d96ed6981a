//! The loop around the decisions: refresh facts, decide, store, look again, write.

mod builds;
mod caution;
mod commands;
mod comments;
mod hints;
mod late;
mod logging;
mod publish;
mod quota;
mod recall;
mod refresh;
mod think;
mod writes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use landbot_core::{
    RepoName, Span, Time,
    policy::Policies,
    record::{Place, Subject},
};
use tokio::sync::{Mutex, watch};
use tracing::Instrument;

pub use self::quota::RATE_LIMIT;
use self::refresh::Stale;
use crate::{
    ports::{Clock, Troubles},
    sources::{Knowledge, Sources},
    store::Store,
};

/// How long what has ended still bears on decisions.
const MEMORY: Span = Span::hours(30 * 24);

#[derive(Clone, Default)]
pub struct Settings {
    pub write_spacing: Span,
    /// Decide as usual, and only log each write.
    pub dry_run: bool,
    /// The status page, which has the rest of what is cut from a comment.
    pub public_url: Option<url::Url>,
}

pub struct Engine {
    sources: Sources,
    store: Store,
    clock: Arc<dyn Clock>,
    settings: Settings,
    /// The operator's policies, before each repository's own file changes them.
    base_policies: Policies,
    known: Knowledge,
    published: publish::Published,
    troubles: watch::Sender<Troubles>,
    /// The repositories whose builders' past builds have been read.
    caught_up: BTreeSet<RepoName>,
    /// The subject and text of each section that is known to be stored, by place, comment and section.
    noted: BTreeMap<(Place, String, String), (String, String)>,
    /// The subjects that a turn for a webhook passes over, each with when its decision changes by itself.
    dormant: BTreeMap<Subject, Option<Time>>,
    /// The writes that a dry run has logged.
    logged: BTreeSet<String>,
    /// The commands that were given before the comments were last read, so that every earlier one is known.
    heard: BTreeSet<String>,
    /// The commands that could not be applied, each with when it was first tried.
    failed_commands: BTreeMap<String, Time>,
    /// The same for the builds whose logs could not be read.
    unread_builds: BTreeMap<String, Time>,
    /// The troubles of subjects and writes. Each ends when nothing wants its work done any more.
    troubled_work: BTreeSet<String>,
    /// The troubles of the writes that wait on another trouble.
    blocked: BTreeSet<String>,
    /// Writes that keep failing, each with when to try it again.
    resting: BTreeMap<String, Time>,
    /// The kind and id of each stored record that could not be read.
    unreadable: BTreeSet<(String, String)>,
    /// A change that failed may have been stored all the same, so the next turn reads the state again.
    has_failed: bool,
    next_recall: Time,
    /// Held from before a write until its outcome is stored.
    pen: Arc<Mutex<()>>,
    next_write: Time,
    wake: Option<Time>,
}

/// How much a turn reads again before it decides.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// What webhooks say has changed.
    Hinted,
    Everything,
}

impl Engine {
    pub async fn start(
        sources: Sources,
        store: Store,
        clock: Arc<dyn Clock>,
        policies: Policies,
        settings: Settings,
    ) -> Result<Self> {
        let now = clock.now();
        let known = Knowledge {
            policies: policies.clone(),
            ..Knowledge::default()
        };
        let mut engine = Self {
            sources,
            store,
            clock,
            settings,
            base_policies: policies,
            known,
            published: publish::Published::default(),
            troubles: watch::Sender::default(),
            caught_up: BTreeSet::new(),
            noted: BTreeMap::new(),
            dormant: BTreeMap::new(),
            logged: BTreeSet::new(),
            heard: BTreeSet::new(),
            failed_commands: BTreeMap::new(),
            unread_builds: BTreeMap::new(),
            troubled_work: BTreeSet::new(),
            blocked: BTreeSet::new(),
            resting: BTreeMap::new(),
            unreadable: BTreeSet::new(),
            has_failed: false,
            next_recall: now,
            pen: Arc::default(),
            next_write: now,
            wake: None,
        };
        engine.recall().await?;
        for repo in engine.repos() {
            engine.load_builds(&repo).await?;
        }
        Ok(engine)
    }

    pub fn troubles(&self) -> Troubles {
        Troubles::clone(&self.troubles.borrow())
    }

    /// Whoever holds this may drop a turn, and cuts off no write.
    pub fn write_lock(&self) -> Arc<Mutex<()>> {
        self.pen.clone()
    }

    /// When a decision will change even if nothing happens.
    pub fn wake(&self) -> Option<Time> {
        self.wake
    }

    /// Takes the operator's policies as they now read. If they are broken, the last good ones stay.
    pub fn reload(&mut self, policies: Result<Policies>) {
        let policies = policies.and_then(|policies| {
            anyhow::ensure!(
                policies.keys().eq(self.base_policies.keys()),
                "the set of repositories has changed, which takes a restart"
            );
            Ok(policies)
        });
        let policies = policies
            .map_err(|error| anyhow::anyhow!("{error:#}; the last good policies stay in force"));
        if let Some(policies) = self
            .note("policies", policies)
            .filter(|policies| *policies != self.base_policies)
        {
            tracing::info!("the policies have changed");
            self.base_policies = policies;
            self.caught_up.clear();
        }
    }

    /// Catches up with the outside and does all that is due. Only a failing database is an error:
    /// any other failure is noted in the troubles, and holds up only what depends on it.
    pub async fn turn(&mut self, reach: Reach) -> Result<()> {
        let had_failed = std::mem::replace(&mut self.has_failed, true);
        if had_failed || self.clock.now() >= self.next_recall {
            self.recall().await?;
        }
        // The hints that a failed turn took are gone.
        self.catch_up_and_write(if had_failed { Reach::Everything } else { reach })
            .await?;
        self.has_failed = false;
        Ok(())
    }

    async fn catch_up_and_write(&mut self, reach: Reach) -> Result<()> {
        let Some(mut stale) = self.what_is_stale(reach).await? else {
            return Ok(());
        };
        self.known.facts.trim();
        self.known
            .state
            .forget_before(MEMORY.before(self.clock.now()));
        // A write that fails waits for the next turn.
        let mut tried = BTreeSet::new();
        let mut is_fresh = false;
        loop {
            self.refresh(stale).await?;
            self.settle_doubts().await?;
            let next = self
                .think()
                .await?
                .into_iter()
                .find(|intent| !tried.contains(&intent.key));
            if !is_fresh && !next.as_ref().is_some_and(|it| it.action.is_urgent()) {
                self.acknowledge().await?;
            }
            let Some(intent) = next else { break };
            if writes::is_weighty(&intent.action) && !is_fresh && !self.settings.dry_run {
                // The intent is stored. It is sent only if a second look at everything wants it too.
                self.wait_for_write_slot().await;
                (stale, is_fresh) = (Stale::Everything, true);
                continue;
            }
            tried.insert(intent.key.clone());
            let span = self.span_of(&intent.action);
            stale = self.send(&intent).instrument(span).await?;
            is_fresh = false;
        }
        if reach == Reach::Everything {
            self.look_for_late_pulls().await?;
        }
        self.post_comments().await?;
        self.publish().await
    }

    fn repos(&self) -> Vec<RepoName> {
        self.base_policies.keys().cloned().collect()
    }

    /// Keeps the troubles up to date with how `what` went, and logs each once.
    fn note<T>(&self, what: &str, result: Result<T>) -> Option<T> {
        let trouble = result.as_ref().err().map(|error| format!("{error:#}"));
        self.troubles.send_if_modified(|troubles| {
            let before = match &trouble {
                Some(trouble) => troubles.insert(what.to_owned(), trouble.clone()),
                None => troubles.remove(what),
            };
            match &trouble {
                _ if before == trouble => return false,
                Some(trouble) => tracing::warn!("{what}: {trouble}"),
                None => tracing::info!("{what}: works again"),
            }
            true
        });
        result.ok()
    }

    async fn wait_for_write_slot(&self) {
        self.clock
            .sleep(Span::between(self.clock.now(), self.next_write))
            .await;
    }

    /// GitHub asks for writes one at a time and a second apart.
    async fn take_write_slot(&mut self) {
        self.wait_for_write_slot().await;
        self.next_write = self.clock.now() + self.settings.write_spacing;
    }
}
