//! Forgets the facts that may have gone stale, and reads again those that every decision rests on.

mod branches;
mod builds;
mod comments;
mod default_branches;
mod hints;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    Need, RepoName, Span, Time,
    command::CommandMessage,
    model::Build,
    record::{Incident, Reversal, Step},
};

use self::{builds::BuildReader, comments::CommentReader};
pub(super) use self::{builds::KEPT_BUILDS, comments::start_reading_comments, hints::take_hints};
use super::context::Context;

/// How often a question is asked again whose answer seldom changes.
const ASK_AGAIN_EVERY: Span = Span::seconds(15 * 60);

#[derive(Default)]
pub(super) struct Reader {
    builds: BTreeMap<RepoName, BuildReader>,
    comments: CommentReader,
    next_ask_again: Time,
}

/// What may have changed since it was last read.
pub(super) enum Stale {
    Everything,
    /// The same, but only these branches are fetched unless GitHub lists a new push to another.
    Polled(BTreeSet<RepoName>),
    Parts {
        /// The repositories whose watched branch may have moved.
        branches: BTreeSet<RepoName>,
        /// Those whose commits may have new builds.
        builds: BTreeSet<RepoName>,
    },
}

impl Stale {
    pub fn branches(branches: impl IntoIterator<Item = RepoName>) -> Self {
        Self::Parts {
            branches: branches.into_iter().collect(),
            builds: BTreeSet::new(),
        }
    }
}

impl Reader {
    /// The policies have changed, and may name builders whose past builds have not been read.
    pub fn expect_new_builders(&mut self) {
        (self.builds.values_mut()).for_each(BuildReader::expect_new_builders);
    }

    pub async fn refresh(&mut self, cx: &mut Context, stale: Stale) -> Result<()> {
        let unknown = default_branches::read(cx).await;
        let all = &BTreeSet::from_iter(cx.repos()) - &unknown;
        let is_everything = !matches!(stale, Stale::Parts { .. });
        let (mut moved, builds) = match stale {
            Stale::Everything => (all.clone(), all.clone()),
            Stale::Polled(moved) => (moved, all.clone()),
            Stale::Parts { branches, builds } => (&branches - &unknown, &builds - &unknown),
        };
        if is_everything {
            self.comments.read_all(cx).await?;
        }
        if !builds.is_empty() {
            cx.known.facts.progress.clear();
        }
        // Builds come before branches, so that every commit that a build may contain is known.
        for repo in &builds {
            let reader = self.builds.entry(repo.clone()).or_default();
            for build in reader.read(cx, repo).await? {
                moved.extend(to_fetch_for(cx, &build));
            }
        }
        branches::read(cx, if builds.is_empty() { &moved } else { &all }, &moved).await?;
        if is_everything {
            cx.forget_github();
            self.forget_lasting_answers(cx);
        }
        read_followed_pulls(cx).await;
        Ok(())
    }

    /// The commands that are still to be applied, in the order that they were given.
    pub async fn pending_commands(&mut self, cx: &mut Context) -> Result<Vec<CommandMessage>> {
        self.comments.pending_commands(cx).await
    }

    /// Steps and logs that were missing may have come since, and a repository may have dropped its checks.
    fn forget_lasting_answers(&mut self, cx: &mut Context) {
        if cx.now() >= self.next_ask_again {
            self.next_ask_again = cx.now() + ASK_AGAIN_EVERY;
            let facts = &mut cx.known.facts;
            facts.steps.forget(|_, it| *it == Default::default());
            facts.check_errors.forget(|_, it| it.is_none());
            facts.checks_pulls.clear();
        }
    }
}

/// The branches to fetch because of a new build. GitHub's list of pushes may lag, so what blame will
/// rest on is fetched whatever that says.
fn to_fetch_for(cx: &Context, build: &Build) -> Vec<RepoName> {
    let mainline = cx.known.facts.mainlines.get(&build.repo);
    let is_placed = mainline.is_ok_and(|it| it.position(&build.commit).is_some());
    let is_breakage = (build.failures().iter()).any(|it| it.class.is_build_breakage());
    let group = cx.base_policies[&build.repo].group_of(&build.builder);
    let used = group.filter(|_| is_breakage).into_iter();
    let used = used.flat_map(|group| &group.uses).map(|uses| &uses.repo);
    let repos = used.chain((!is_placed).then_some(&build.repo));
    repos.cloned().collect()
}

/// Reads in a few requests the pull requests that the decisions would otherwise ask for one by one.
async fn read_followed_pulls(cx: &mut Context) {
    let state = &cx.known.state;
    let steps = state
        .open_landings()
        .flat_map(|landing| &landing.plan.steps)
        .map(Step::pr);
    let reversals = state.reversals.values().filter(|it| it.ended.is_none());
    let tracked = reversals.flat_map(Reversal::pulls);
    // An incident outlasts its reversal, and its grade depends on who merged the revert.
    let open = state.incidents.values().filter(|it| it.ended.is_none());
    let named = open.flat_map(|Incident { history, .. }| {
        (history.namings.iter()).filter(|it| !history.shows_own_revert(&it.commit))
    });
    let reverts = named.filter_map(|it| Some(&state.reversal_of(&it.commit)?.revert()?.pr));
    let needs: BTreeSet<Need> = (steps.chain(tracked.chain(reverts).cloned()))
        .filter(|pr| cx.known.facts.pulls.get(pr).is_err())
        .map(Need::Pull)
        .collect();
    if needs.is_empty() {
        return;
    }
    // Whoever needs one that fails here asks again, and notes the trouble.
    let (now, needs) = (cx.now(), Vec::from_iter(needs));
    cx.sources.fetch(&mut cx.known, now, &needs).await.ok();
}
