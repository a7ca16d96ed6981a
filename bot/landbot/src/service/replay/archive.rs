//! Every read that a replay makes of the outside: one at a time, paced, and kept for the next run.

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::{Result, anyhow};
use landbot_blame::Class;
use landbot_core::{
    CommitRef, Login, PrRef, RepoName, Span, Time,
    model::{Branch, Build, Colour, Details, Pull, Push},
    policy::{Policy, Uses},
    text::count,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    ports::{Ci, Clock, Forge, Found, Lookup, SystemClock},
    store::Store,
};

/// Its `forge` is private, and no method here writes to it.
pub(super) struct Archive {
    forge: Arc<dyn Forge>,
    cache: Store,
    pace: Span,
    next_read: tokio::sync::Mutex<Instant>,
    run: Mutex<Run>,
}

/// What holds only for this run, because it can change or be mended.
#[derive(Default)]
struct Run {
    pulls: BTreeMap<PrRef, Option<Pull>>,
    can_write: BTreeMap<(RepoName, Login), Option<bool>>,
    /// Why, for each build whose logs could not be read.
    unread: Vec<String>,
    /// Red builds whose logs show no error.
    blank: usize,
    /// The engine would take a failed read for an outage of that day, and decide around it.
    failure: Option<String>,
}

impl Archive {
    pub async fn open(file: &Path, forge: Arc<dyn Forge>, pace: Span) -> Result<Self> {
        Ok(Self {
            forge,
            cache: Store::open_sqlite(file).await?,
            pace,
            next_read: Instant::now().into(),
            run: Mutex::default(),
        })
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().expect("no panic under the lock")
    }

    /// Fails once any read has.
    pub fn check(&self) -> Result<()> {
        let stopped = |why| anyhow!("{why}. The same command goes on from what has been read");
        self.run().failure.as_ref().map(stopped).map_or(Ok(()), Err)
    }

    pub fn gaps(&self) -> Vec<String> {
        let run = self.run();
        let unread = run.unread.first().map(|why| {
            format!(
                "The logs of {} could not be read, and may have expired. The first: {why}.",
                count(run.unread.len(), "build")
            )
        });
        let blank = (run.blank > 0).then(|| {
            format!(
                "No error was found in the logs of {}, which may have been pruned.",
                count(run.blank, "red build")
            )
        });
        unread.into_iter().chain(blank).collect()
    }

    async fn paced<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.check()?;
        let mut next_read = self.next_read.lock().await;
        tokio::time::sleep_until(*next_read).await;
        let answer = read.await;
        *next_read = Instant::now() + self.pace.duration();
        answer
    }

    /// A read that the replay cannot do without.
    async fn needed<T>(&self, read: impl Future<Output = Result<T>>) -> Result<T> {
        self.vital(self.paced(read).await)
    }

    fn vital<T>(&self, answer: Result<T>) -> Result<T> {
        if let Err(error) = &answer {
            self.run().failure.get_or_insert(format!("{error:#}"));
            self.check()?;
        }
        answer
    }

    async fn kept<T: Serialize + DeserializeOwned + Sync>(
        &self,
        question: Value,
        read: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        // Another release may read a log differently.
        let key = format!("{} {question}", env!("CARGO_PKG_VERSION"));
        if let Some(answer) = self.vital(self.cache.mark(&key).await)? {
            return Ok(answer);
        }
        let answer = read.await?;
        self.vital(self.cache.set_mark(&key, &answer).await)?;
        Ok(answer)
    }

    /// The builds of the day that starts at `day`. `None` if this source has no such list.
    pub async fn builds(
        &self,
        ci: &dyn Ci,
        policy: &Policy,
        day: Time,
    ) -> Result<Option<Vec<Build>>> {
        const SECOND: Span = Span::seconds(1);
        // A run is listed under the day that it began, and may end on the next.
        let is_final = day + Span::DAY + Span::DAY < SystemClock.now();
        let source = json!([ci.kind().key, policy.buildbot, policy.repo, policy.branch]);
        let mut builds = BTreeMap::new();
        let mut next = Some(SECOND.before(day + Span::DAY));
        while let Some(to) = next.filter(|to| *to >= day) {
            let read = self.needed(ci.past(day, to));
            let page = if is_final {
                self.kept(json!(["builds", source, to]), read).await?
            } else {
                read.await?
            };
            let Some(page) = page else { return Ok(None) };
            builds.extend(page.builds.into_iter().map(|it| (it.id.clone(), it)));
            // Pages overlap by a second, unless that second fills a page.
            next = page.rest.map(|rest| rest.min(SECOND.before(to)));
        }
        Ok(Some(builds.into_values().collect()))
    }

    /// Empty if the logs are gone, and asked for again by the next run.
    pub async fn details(&self, ci: &dyn Ci, build: &Build, uses: &[Uses]) -> Result<Details> {
        let question = json!(["details", build.repo, build.id, uses]);
        match self
            .kept(question, self.paced(ci.details(build, uses)))
            .await
        {
            Ok(details) => {
                let is_blank = details.failures.iter().all(|it| it.class == Class::None);
                self.run().blank += usize::from(build.colour == Colour::Red && is_blank);
                Ok(details)
            }
            Err(error) => {
                // If the source still lists builds, it is only this log that is missing.
                self.needed(ci.past(build.finished, build.finished)).await?;
                self.run().unread.push(format!("{}: {error:#}", build.url));
                Ok(Details::default())
            }
        }
    }

    pub async fn pushes(&self, branch: &Branch, since: Time) -> Result<Option<Vec<Push>>> {
        self.needed(self.forge.pushes(branch, Some(since))).await
    }

    pub async fn pull_of(&self, commit: &CommitRef) -> Result<Option<PrRef>> {
        let read = self.needed(self.forge.pull_of(commit));
        self.kept(json!(["pull of", commit]), read).await
    }

    pub async fn can_write(&self, repo: &RepoName, who: &Login) -> Result<Option<bool>> {
        let question = (repo.clone(), who.clone());
        if let Some(answer) = self.run().can_write.get(&question) {
            return Ok(*answer);
        }
        let answer = self.needed(self.forge.can_write(repo, who)).await?;
        self.run().can_write.insert(question, answer);
        Ok(answer)
    }

    /// Those of `prs` that exist, as they are today.
    pub async fn pulls(&self, prs: &[PrRef]) -> Result<Vec<Pull>> {
        let new = prs.iter().filter(|pr| !self.run().pulls.contains_key(pr));
        let lookups: Vec<Lookup> = new.cloned().map(Lookup::Pull).collect();
        if !lookups.is_empty() {
            for found in self.needed(self.forge.look_up(&lookups)).await? {
                if let Found::Pull(pr, pull) = found {
                    self.run().pulls.insert(pr, pull.map(|pull| *pull));
                }
            }
        }
        let run = self.run();
        let pulls = prs.iter().filter_map(|pr| run.pulls.get(pr)?.clone());
        Ok(pulls.collect())
    }
}
