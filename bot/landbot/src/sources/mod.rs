//! Answers what the core asks, from GitHub, the builders and git.

mod claimed;
mod lab;
mod steps;
mod touching;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, ensure};
use futures_util::{FutureExt, StreamExt, stream};
use landbot_core::{
    Facts, Fetch, Need, RepoName, Span, Time, World,
    model::BuildHistory,
    policy::{Policies, Policy},
    world::State,
};

pub use self::lab::{add_to_lab, has_build, is_read_from, is_rebuild};
pub use self::steps::LOG_PATIENCE;
use self::{steps::UnreadSteps, touching::touching};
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
}

impl Knowledge {
    pub fn world(&self, now: Time) -> World<'_> {
        World::new(&self.policies, &self.state, &self.facts, now)
    }
}

/// Where one repository's builds come from.
type Feeds = Vec<Arc<dyn Ci>>;
type Connect = dyn Fn(&Policy) -> Result<Feeds> + Send + Sync;
type Learn = Box<dyn FnOnce(&mut Facts) + Send>;

pub struct Sources {
    pub forge: Arc<dyn Forge>,
    /// Without it, what only diffs can prove is taken from commit messages. That is for showing only.
    pub git: Option<Arc<dyn Git>>,
    pub rebuilders: Rebuilders,
    connect: Box<Connect>,
    connected: Mutex<BTreeMap<RepoName, (Policy, Feeds)>>,
    unread_steps: UnreadSteps,
}

impl Sources {
    pub fn new(forge: Arc<dyn Forge>, git: Option<Arc<dyn Git>>, connect: Box<Connect>) -> Self {
        Self {
            forge,
            git,
            rebuilders: Rebuilders::default(),
            connect,
            connected: Mutex::default(),
            unread_steps: UnreadSteps::default(),
        }
    }

    pub fn with_rebuilders(self, rebuilders: Rebuilders) -> Self {
        Self { rebuilders, ..self }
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

    /// Keeps each answer that comes, even if another fails.
    pub async fn fetch(&self, known: &mut Knowledge, now: Time, needs: &[Need]) -> Result<()> {
        let world = known.world(now);
        let lookups: Vec<Lookup> = needs.iter().filter_map(lookup).collect();
        let others: Vec<_> = needs
            .iter()
            .filter(|need| lookup(need).is_none())
            .map(|need| self.answer(world, need.clone()))
            .collect();
        let (found, answers) = tokio::join!(
            self.forge.look_up_each(&lookups),
            stream::iter(others).buffered(AT_ONCE).collect::<Vec<_>>()
        );
        let mut result = Ok(());
        for found in found {
            result = result.and(found.map(|found| learn(&mut known.facts, found)));
        }
        for answer in answers {
            result = result.and(answer.map(|learn| learn(&mut known.facts)));
        }
        result
    }

    async fn answer(&self, world: World<'_>, need: Need) -> Result<Learn> {
        macro_rules! set {
            ($table:ident, $question:expr, $answer:expr) => {{
                let answer = $answer;
                Box::new(move |facts: &mut Facts| facts.$table.set($question, answer))
            }};
        }
        let incident = |id: &String| world.state.incidents.get(id).context("no such incident");
        Ok(match (need, self.git.as_deref()) {
            (Need::Pushes(branch), git) => {
                let is_watched = git.is_some()
                    && world.watches(&branch.repo)
                    && branch == world.watched_branch(&branch.repo);
                set!(
                    pushes,
                    branch,
                    self.forge
                        .pushes(&branch, is_watched.then(|| PUSHES_REACH.before(world.now)))
                        .await?
                )
            }
            (Need::CanWrite(asked), _) => set!(
                can_write,
                asked,
                self.forge.can_write(&asked.0, &asked.1).await?
            ),
            (Need::PullOf(commit), _) => set!(pull_of, commit, self.forge.pull_of(&commit).await?),
            (Need::Steps(asked), _) => set!(steps, asked, self.steps(world, &asked).await?),
            (Need::CheckErrors(asked), _) => set!(
                check_errors,
                asked,
                self.forge.check_details(&asked.0, asked.1).await?
            ),
            (Need::ChecksPulls(repo), _) => {
                set!(checks_pulls, repo, self.forge.checks_pulls(&repo).await?)
            }
            (Need::DefaultBranch(repo), _) => {
                set!(
                    default_branches,
                    repo,
                    self.forge.default_branch(&repo).await?
                )
            }
            (Need::MergeRules(branch), _) => {
                set!(merge_rules, branch, self.forge.merge_rules(&branch).await?)
            }
            (Need::PullCommits(pr), _) => {
                set!(pull_commits, pr, self.forge.pull_commits(&pr).await?)
            }
            (Need::ClosedIssues(asked), _) => {
                set!(
                    closed_issues,
                    asked,
                    self.forge.closed_issues(&asked).await?
                )
            }
            (Need::Allowance(()), _) => set!(allowance, (), self.rebuilders.allowance()),
            (Need::Progress(job), _) => set!(progress, job, self.rebuilders.progress(&job).await),
            (Need::Builds(repo), _) => set!(builds, repo, self.glance_at_lab(world, &repo).await?),
            (Need::Mainline(repo), Some(git)) => set!(
                mainlines,
                repo,
                git.sync(&world.watched_branch(&repo), None)
                    .await?
                    .unwrap_or_default()
            ),
            (Need::Paths(commit), Some(git)) => set!(paths, commit, git.paths(&commit).await?),
            (Need::Touching((commit, tip)), Some(git)) => touching(world, git, commit, tip).await?,
            (Need::Undoes(asked), Some(git)) => {
                set!(undoes, asked, git.undoes(&asked.0, &asked.1).await?)
            }
            (Need::Likeness(asked), Some(git)) => {
                set!(likeness, asked, git.likeness(&asked.0, &asked.1).await?)
            }
            (Need::CleanUpdate(asked), Some(git)) => {
                set!(clean_updates, asked, git.is_clean_update(&asked).await?)
            }
            (Need::Trial(asked), Some(git)) => {
                set!(trials, asked, git.trial(&asked.0, &asked.1).await?)
            }
            (Need::SemanticConflicts(asked), Some(git)) => {
                set!(
                    semantic_conflicts,
                    asked,
                    git.semantic_conflicts(&asked).await?
                )
            }
            (Need::Blame(asked), Some(git)) => set!(
                blames,
                asked,
                git.blame(
                    &asked,
                    &world
                        .symptoms_of(&asked)
                        .context("no such incident or build")?
                )
                .await?
            ),
            (Need::Fixes(asked), Some(git)) => set!(
                fixes,
                asked,
                git.fixes(&asked, &incident(&asked.incident)?.error).await?
            ),

            (Need::Paths(commit), None) => set!(paths, commit, Vec::new()),
            (Need::Touching(asked), None) => {
                set!(touching, asked, claimed::touching(world, &asked.0))
            }
            (Need::Undoes(asked), None) => {
                set!(undoes, asked, claimed::undoes(world, &asked.0, &asked.1))
            }
            (Need::Likeness(asked), None) => {
                set!(likeness, asked, claimed::likeness(world, &asked.0))
            }
            (Need::CleanUpdate(asked), None) => {
                let commits = self.forge.pull_commits(&asked.pr).await?;
                set!(clean_updates, asked, claimed::is_update(&asked, &commits))
            }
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

fn lookup(need: &Need) -> Option<Lookup> {
    match need {
        Need::Pull(pr) => Some(Lookup::Pull(pr.clone())),
        Need::OpenInto(branch) => Some(Lookup::OpenInto(branch.clone())),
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
