//! Answers what the core asks, from GitHub, the builders and git.

mod claimed;
mod fetches;
mod lab;
mod steps;
mod tasks;
mod touching;

use std::{
    collections::{BTreeMap, BTreeSet},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream};
use landbot_core::{
    Facts, Fetch, Need, RepoName, Span, Time, World,
    model::BuildHistory,
    policy::{Policies, Policy},
    world::{State, Unread},
};

pub use self::lab::{add_to_lab, has_build, is_read_from, is_rebuild};
pub use self::{fetches::Fetches, steps::LOG_PATIENCE, tasks::*};
use self::{
    fetches::{Running, worse},
    steps::UnreadSteps,
    touching::touching,
};
use crate::ports::{Ci, Forge, Found, Git, Lookup, Rebuilders};

/// How far back the pushes to a watched branch are read, to place builds and commits in time.
pub const PUSHES_REACH: Span = Span::hours(7 * 24);
const AT_ONCE: usize = 8;
const PANICKED: &str = "landbot has a bug here; its log says where";

/// All that a decision looks at, but the time.
#[derive(Default)]
pub struct Knowledge {
    pub policies: Policies,
    pub state: State,
    pub facts: Facts,
    /// What is being read, and is too old to decide on until it has been.
    pub awaited: BTreeSet<Unread>,
    pub fetches: Fetches,
}

impl Knowledge {
    pub fn world(&self, now: Time) -> World<'_> {
        World::new(&self.policies, &self.state, &self.facts, now).minding(&self.awaited)
    }
}

/// Where one repository's builds come from.
type Feeds = Vec<Arc<dyn Ci>>;
type Connect = dyn Fn(&Policy) -> Result<Feeds> + Send + Sync;
type Learn = Box<dyn FnOnce(&mut Facts) -> Result<()> + Send>;
type Work = BoxFuture<'static, Result<Learn>>;

enum Answer {
    Now(Learn),
    Later(Lane, Work),
}

pub struct Sources {
    pub forge: Arc<dyn Forge>,
    /// Without it, what only diffs can prove is taken from commit messages. That is for showing only.
    pub git: Option<Arc<dyn Git>>,
    pub rebuilders: Arc<Rebuilders>,
    pub tasks: Tasks,
    connect: Box<Connect>,
    connected: Mutex<BTreeMap<RepoName, (Policy, Feeds)>>,
    unread_steps: UnreadSteps,
}

impl Sources {
    pub fn new(forge: Arc<dyn Forge>, git: Option<Arc<dyn Git>>, connect: Box<Connect>) -> Self {
        Self {
            forge,
            git,
            rebuilders: Arc::default(),
            tasks: Tasks::default(),
            connect,
            connected: Mutex::default(),
            unread_steps: UnreadSteps::default(),
        }
    }

    pub fn with_rebuilders(self, rebuilders: Rebuilders) -> Self {
        let rebuilders = Arc::new(rebuilders);
        Self { rebuilders, ..self }
    }

    pub fn with_tasks(self, tasks: Tasks) -> Self {
        Self { tasks, ..self }
    }

    pub fn git(&self) -> Result<&dyn Git> {
        self.git
            .as_deref()
            .context("this needs a mirror of the repository")
    }

    pub fn ci(&self, policy: &Policy) -> Result<Feeds> {
        let mut connected = self.connected.lock().expect("no panic under the lock");
        if connected
            .get(&policy.repo)
            .is_none_or(|(was, _)| was != policy)
        {
            connected.insert(
                policy.repo.clone(),
                (policy.clone(), (self.connect)(policy)?),
            );
        }
        Ok(connected[&policy.repo].1.clone())
    }

    /// Decides, fetching whatever the decision needs until it needs no more.
    pub async fn ask<T>(
        &self,
        known: &mut Knowledge,
        now: Time,
        decide: impl Fn(World<'_>) -> Fetch<T>,
    ) -> Result<T> {
        let mut asked_before = Vec::new();
        loop {
            // A fault of landbot's own on one odd subject must not stop the service for all.
            let decided = catch_unwind(AssertUnwindSafe(|| decide(known.world(now))));
            let mut needs = match decided.ok().context(PANICKED)? {
                Ok(answer) => return Ok(answer),
                Err(needs) => needs.0,
            };
            needs.sort();
            needs.dedup();
            ensure!(needs != asked_before, why_unanswered(&needs));
            let fetched = AssertUnwindSafe(self.fetch(known, now, &needs)).catch_unwind();
            fetched.await.ok().context(PANICKED)??;
            asked_before = needs;
        }
    }

    /// Keeps each answer that comes, even if another fails. One that is slow is left to [`Fetches`].
    pub async fn fetch(&self, known: &mut Knowledge, now: Time, needs: &[Need]) -> Result<()> {
        let (mut result, mut works) = (Ok(()), Vec::new());
        let mut batches: BTreeMap<RepoName, (Vec<Need>, Vec<Lookup>)> = BTreeMap::new();
        for need in needs {
            if let Some(obstacle) = known.fetches.obstacle(need) {
                result = worse(result, Err(obstacle));
            } else if let Some((repo, lookup)) = lookup(need) {
                let (needs, lookups) = batches.entry(repo.clone()).or_default();
                needs.push(need.clone());
                lookups.push(lookup);
            } else {
                match self.answer(known.world(now), need.clone()).await {
                    Ok(Answer::Later(lane, work)) => works.push((vec![need.clone()], lane, work)),
                    Ok(Answer::Now(learn)) => result = worse(result, learn(&mut known.facts)),
                    Err(error) => result = worse(result, Err(error)),
                }
            }
        }
        // One request for each repository, so that one that hangs keeps no other's answers back.
        let batches = batches
            .into_iter()
            .map(|(repo, (needs, lookups))| (needs, Lane::Api(repo), self.look_up(lookups)));
        let all = batches.chain(works).map(|(needs, lane, work)| async move {
            let mut task = self.tasks.start(lane.clone(), work).await;
            (task.wait().await, Running { needs, lane, task })
        });
        let all = stream::iter(Vec::from_iter(all)).buffered(AT_ONCE);
        for (answer, running) in all.collect::<Vec<_>>().await {
            let learned = match answer {
                Some(answer) => answer.and_then(|learn| learn(&mut known.facts)),
                None => {
                    let delay = running.task.delay();
                    known.fetches.add(running);
                    Err(delay)
                }
            };
            result = worse(result, learned);
        }
        result
    }

    fn look_up(&self, lookups: Vec<Lookup>) -> Work {
        let forge = self.forge.clone();
        Box::pin(async move {
            let found = forge.look_up_each(&lookups).await;
            let learn: Learn = Box::new(|facts| {
                let mut result = Ok(());
                for found in found {
                    result = result.and(found.map(|found| learn(facts, found)));
                }
                result
            });
            Ok(learn)
        })
    }

    async fn answer(&self, world: World<'_>, need: Need) -> Result<Answer> {
        macro_rules! learn {
            ($table:ident, $question:expr, $answer:expr) => {{
                let answer = $answer;
                let learn: Learn = Box::new(move |facts| {
                    facts.$table.set($question, answer);
                    Ok(())
                });
                learn
            }};
        }
        /// An answer that takes no server and no time.
        macro_rules! set {
            ($($it:tt)*) => { Answer::Now(learn!($($it)*)) };
        }
        macro_rules! later {
            ($lane:ident($repo:expr), $($it:tt)*) => {
                Answer::Later(Lane::$lane($repo.clone()), Box::pin(async move { Ok(learn!($($it)*)) }))
            };
        }
        let forge = self.forge.clone();
        let incident = |id: &String| world.state.incidents.get(id).context("no such incident");
        Ok(match (need, self.git.clone()) {
            (Need::Pushes(branch), git) => {
                let is_watched = git.is_some()
                    && world.watches(&branch.repo)
                    && branch == world.watched_branch(&branch.repo);
                let since = is_watched.then(|| PUSHES_REACH.before(world.now));
                later!(
                    Api(branch.repo),
                    pushes,
                    branch,
                    forge.pushes(&branch, since).await?
                )
            }
            (Need::CanWrite(asked), _) => later!(
                Api(asked.0),
                can_write,
                asked,
                forge.can_write(&asked.0, &asked.1).await?
            ),
            (Need::PullOf(commit), _) => later!(
                Api(commit.repo),
                pull_of,
                commit,
                forge.pull_of(&commit).await?
            ),
            (Need::Steps(asked), _) => {
                let read = self.steps(world, &asked)?;
                later!(Ci(asked.0), steps, asked, read.await?)
            }
            (Need::CheckErrors(asked), _) => later!(
                Ci(asked.0),
                check_errors,
                asked,
                forge.check_details(&asked.0, asked.1).await?
            ),
            (Need::ChecksPulls(repo), _) => later!(
                Api(repo),
                checks_pulls,
                repo,
                forge.checks_pulls(&repo).await?
            ),
            (Need::DefaultBranch(repo), _) => later!(
                Api(repo),
                default_branches,
                repo,
                forge.default_branch(&repo).await?
            ),
            (Need::MergeRules(branch), _) => later!(
                Api(branch.repo),
                merge_rules,
                branch,
                forge.merge_rules(&branch).await?
            ),
            (Need::PullCommits(pr), _) => {
                later!(
                    Api(pr.repo),
                    pull_commits,
                    pr,
                    forge.pull_commits(&pr).await?
                )
            }
            (Need::ClosedIssues(asked), _) => later!(
                Api(asked.repo),
                closed_issues,
                asked,
                forge.closed_issues(&asked).await?
            ),
            (Need::Allowance(()), _) => set!(allowance, (), self.rebuilders.allowance()),
            (Need::Progress(job), _) => {
                let rebuilders = self.rebuilders.clone();
                later!(Ci(job.repo), progress, job, rebuilders.progress(&job).await)
            }
            (Need::Builds(repo), _) => set!(builds, repo, self.glance_at_lab(world, &repo).await?),
            (Need::Mainline(repo), Some(git)) => {
                let branch = world.watched_branch(&repo);
                later!(
                    Git(repo),
                    mainlines,
                    repo,
                    git.sync(&branch, None).await?.unwrap_or_default()
                )
            }
            (Need::Paths(commit), Some(git)) => {
                later!(Git(commit.repo), paths, commit, git.paths(&commit).await?)
            }
            (Need::Touching((commit, tip)), Some(git)) => {
                Answer::Now(touching(world, &*git, commit, tip).await?)
            }
            (Need::Undoes(asked), Some(git)) => later!(
                Git(asked.0.repo()),
                undoes,
                asked,
                git.undoes(&asked.0, &asked.1).await?
            ),
            (Need::Likeness(asked), Some(git)) => later!(
                Git(asked.0.repo()),
                likeness,
                asked,
                git.likeness(&asked.0, &asked.1).await?
            ),
            (Need::CleanUpdate(asked), Some(git)) => later!(
                Git(asked.pr.repo),
                clean_updates,
                asked,
                git.is_clean_update(&asked).await?
            ),
            (Need::Trial(asked), Some(git)) => later!(
                Git(asked.0.repo),
                trials,
                asked,
                git.trial(&asked.0, &asked.1).await?
            ),
            (Need::SemanticConflicts(asked), Some(git)) => later!(
                Git(asked.repo),
                semantic_conflicts,
                asked,
                git.semantic_conflicts(&asked).await?
            ),
            (Need::Blame(asked), Some(git)) => {
                let home = &incident(&asked.incident)?.lead().home;
                let symptoms = (world.symptoms_of(&asked)).context("no such incident or build")?;
                later!(
                    Git(home),
                    blames,
                    asked,
                    git.blame(&asked, &symptoms).await?
                )
            }
            (Need::Fixes(asked), Some(git)) => {
                let error = incident(&asked.incident)?.error.clone();
                later!(
                    Git(asked.culprit.repo),
                    fixes,
                    asked,
                    git.fixes(&asked, &error).await?
                )
            }

            (Need::Paths(commit), None) => set!(paths, commit, Vec::new()),
            (Need::Touching(asked), None) => {
                set!(touching, asked, claimed::touching(world, &asked.0))
            }
            (Need::Trial(asked), None) => set!(trials, asked, landbot_core::world::Trial::Clean),
            (Need::Undoes(asked), None) => {
                set!(undoes, asked, claimed::undoes(world, &asked.0, &asked.1))
            }
            (Need::Likeness(asked), None) => {
                set!(likeness, asked, claimed::likeness(world, &asked.0))
            }
            (Need::CleanUpdate(asked), None) => later!(
                Api(asked.pr.repo),
                clean_updates,
                asked,
                claimed::is_update(&asked, &forge.pull_commits(&asked.pr).await?)
            ),
            (need, _) => anyhow::bail!("no way to answer {need:?}"),
        })
    }

    /// The latest builds of the builders that the known pull requests may soak on, with no logs read.
    async fn glance_at_lab(&self, world: World<'_>, repo: &RepoName) -> Result<BuildHistory> {
        let policy = world.policy(repo);
        let paths: Vec<String> = world
            .facts
            .pulls
            .answers()
            .flatten()
            .flat_map(|pull| pull.paths.clone())
            .collect();
        let is_cut = (world.facts.pulls.answers().flatten()).any(|pull| pull.has_more_paths);
        let soaks = world.policies.values().flat_map(Policy::soaks);
        let soaks: Vec<_> = soaks
            .filter(|soak| {
                is_cut || soak.paths.is_empty() || soak.paths.first_match(&paths).is_some()
            })
            .collect();
        let mut lab = BuildHistory::default();
        for ci in self.ci(&policy)? {
            let wanted = |name: &str| {
                is_read_from(&policy, &*ci, name)
                    && soaks.iter().any(|soak| soak.builders.matches(name))
            };
            match ci.finished(&wanted, None).await {
                Ok(listing) => add_to_lab(&mut lab, listing),
                Err(error) => {
                    tracing::warn!("{error:#}");
                    lab.trouble = Some(format!("{} cannot be reached", ci.kind().name));
                }
            }
        }
        Ok(lab)
    }
}

/// For questions that a decision asks again although they were fetched.
fn why_unanswered(needs: &[Need]) -> String {
    match needs {
        [Need::CanWrite((repo, who)), ..] => {
            format!(
                "GitHub does not say whether {who} has write access to {repo}; run `landbot doctor`"
            )
        }
        _ => format!("no answer to {needs:?}"),
    }
}

fn lookup(need: &Need) -> Option<(&RepoName, Lookup)> {
    match need {
        Need::Pull(pr) => Some((&pr.repo, Lookup::Pull(pr.clone()))),
        Need::OpenInto(branch) => Some((&branch.repo, Lookup::OpenInto(branch.clone()))),
        _ => None,
    }
}

pub fn learn(facts: &mut Facts, found: Found) {
    match found {
        Found::Pull(pr, pull) => facts.pulls.set(pr, pull.map(|pull| *pull)),
        Found::OpenInto(branch, open) => facts.open_into.set(branch, open),
        Found::Tip {
            branch,
            mainline,
            checks_pulls,
            ..
        } => {
            if let Some(answer) = checks_pulls {
                facts.checks_pulls.set(branch.repo.clone(), answer);
            }
            facts.mainlines.set(branch.repo, mainline);
        }
    }
}
