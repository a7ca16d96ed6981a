//! Keeps the facts fresh. Each repository's comments, builds and branch are feeds, which are read side by
//! side, so that one that is slow holds up only what rests on it.

mod branches;
mod builds;
mod comments;
mod dates;
mod default_branches;
mod feeds;
mod hints;
mod logs;
mod looks;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use landbot_core::{
    Need, PrRef, RepoName, Span, Time,
    command::CommandMessage,
    policy::Policy,
    record::{Incident, Reversal, Step},
    world::Unread,
};
use tokio::time::{Instant, timeout_at};

pub(super) use self::looks::{Freshness, Inputs, Looker, Order, all_around, comments_of};
use self::{
    builds::BuildReader,
    feeds::{Feed, Feeds, Haste, Probe, Tick},
    hints::{Hinted, Overtaking},
    looks::Looks,
    steps::Read,
};
use super::{context::Context, health::Component};
use crate::sources::BRIEFLY;

/// How often a question is asked again whose answer seldom changes.
const ASK_AGAIN_EVERY: Span = Span::seconds(15 * 60);

#[derive(Default)]
pub(super) struct Reader {
    feeds: Feeds,
    reads: BTreeMap<Feed, Read>,
    builds: BTreeMap<Feed, BuildReader>,
    looks: Looks,
    overtaking: Overtaking,
    /// The repositories whose pull requests are forgotten when this poll has their comments.
    polled: BTreeSet<RepoName>,
    /// The commands that a listing has just brought, each with when that began.
    listed: BTreeMap<String, Tick>,
    /// Until when GitHub's word on whether each repository is private stands.
    visibility_stands: BTreeMap<RepoName, Time>,
    next_ask_again: Time,
}

impl Reader {
    /// Begins to read a repository, or goes on under a changed policy.
    pub async fn watch(&mut self, cx: &mut Context, policy: Policy) -> Result<()> {
        let repo = policy.repo.clone();
        let sources = cx.sources.ci(&policy)?;
        let in_force = branches::with_last_good(cx, &policy).await?;
        cx.known.policies.insert(repo.clone(), in_force);
        cx.base_policies.insert(repo.clone(), policy);
        comments::cursor(cx, &repo).await?;
        if cx.known.facts.builds.get(&repo).is_err() {
            builds::load(cx, &repo).await?;
        }
        if let Some(history) = cx.known.facts.builds.get_mut(&repo) {
            (history.builders).retain(|name, _| cx.base_policies[&repo].group_of(name).is_some());
        }

        let of_builds = (sources.iter()).map(|ci| Feed::Builds(repo.clone(), ci.kind()));
        let own = [Feed::Comments, Feed::Branch].map(|feed| feed(repo.clone()));
        let own = BTreeSet::from_iter(of_builds.chain(own));
        let is_gone =
            |it: &Feed| matches!(it, Feed::Builds(of, _) if *of == repo) && !own.contains(it);
        for feed in self.feeds.matching(is_gone) {
            self.set_caveat(cx, &feed, None);
            self.builds.remove(&feed);
            self.drop_feed(cx, &feed);
        }
        for feed in &own {
            // What is under way may be of another branch, or of other builders.
            self.reads.remove(feed);
            self.feeds.progress(feed).abandon();
            self.feeds.want(feed, Haste::Required);
            (self.builds.get_mut(feed).into_iter()).for_each(BuildReader::expect_new_builders);
        }
        Ok(())
    }

    fn drop_feed(&mut self, cx: &mut Context, feed: &Feed) {
        self.feeds.retain(|it| it != feed);
        self.reads.remove(feed);
        cx.health.clear_where(|it| match it {
            Component::Logs(kind, repo) | Component::Dates(kind, repo) => {
                *feed == Feed::Builds(repo.clone(), kind)
            }
            it => *it == feed.component(),
        });
    }

    /// Whether every feed has been read once, or is late. A first fetch is waited for however long it takes.
    pub fn has_caught_up(&self) -> bool {
        (self.feeds.iter())
            .all(|(feed, it)| it.has_read(1) || (it.is_late && !matches!(feed, Feed::Branch(_))))
    }

    /// Takes the waiting webhooks, and asks for what they say has changed.
    pub async fn take_hints(&mut self, cx: &mut Context) -> Result<Hinted> {
        let moving = self.feeds.iter().filter_map(|(feed, it)| match feed {
            Feed::Branch(repo) if it.is_owed(Haste::Poll) || it.caveat.is_some() => {
                Some(repo.clone())
            }
            _ => None,
        });
        let mut hinted = self.overtaking.take_hints(cx, moving.collect()).await?;
        for repo in &hinted.moved {
            self.feeds.want_changes(&Feed::Branch(repo.clone()));
        }
        for feed in
            (self.feeds).matching(|it| matches!(it, Feed::Builds(of, _) if hinted.red.contains(of)))
        {
            self.feeds.want_changes(&feed);
            cx.known.facts.progress.clear();
        }
        hinted.private.retain(|repo| cx.privacy.is_public(repo));
        for repo in &hinted.private {
            cx.privacy.hide(repo);
            // A webhook can be old, so GitHub is asked as well.
            (self.feeds).want(&Feed::Visibility(repo.clone()), Haste::AtOnce);
        }
        Ok(hinted)
    }

    /// Asks for everything again.
    pub fn poll(&mut self, cx: &mut Context) {
        // A poll reads the titles in each plan again, and they may have been edited.
        let steps = cx.known.state.open_landings().flat_map(|it| &it.plan.steps);
        for step in steps {
            self.visibility_stands.remove(&step.repo);
        }
        for feed in self.feeds.matching(|_| true) {
            let stands = self.visibility_stands.get(feed.repo());
            if !matches!(feed, Feed::Visibility(_)) || stands.is_none_or(|it| *it <= cx.steady()) {
                self.feeds.want(&feed, Haste::Poll);
            }
        }
        self.polled.extend(cx.repos());
        cx.known.facts.progress.clear();
        // Steps and logs that were missing may have come since, and a repository may have dropped its checks.
        if cx.steady() >= self.next_ask_again {
            self.next_ask_again = cx.steady() + ASK_AGAIN_EVERY;
            let facts = &mut cx.known.facts;
            facts.steps.forget(|_, it| *it == Default::default());
            facts.check_errors.forget(|_, it| it.is_none());
            facts.checks_pulls.clear();
        }
    }

    /// A write of landbot's own may have moved the branch.
    pub fn expect_move(&mut self, repo: &RepoName) {
        let feed = Feed::Branch(repo.clone());
        let tick = self.feeds.want_changes(&feed);
        self.feeds.want_since(&feed, Haste::Required, tick);
    }

    pub fn freshness(&self, looker: &Looker, inputs: &Inputs) -> Freshness {
        self.looks.freshness(looker, inputs, &self.feeds)
    }

    /// Has `inputs` read again for a command or a write.
    pub fn look(&mut self, looker: &Looker, inputs: Inputs, order: Order) {
        self.looks.widen(looker, inputs, order, &mut self.feeds);
    }

    /// A turn has begun or a write was made, so what was read for other writes may no longer hold.
    pub fn age_looks(&mut self, cx: &Context) {
        self.looks.age(cx, &self.feeds);
    }

    /// Takes in what has come, starts what is due, and waits briefly for what a command or a write needs.
    /// Returns the pending commands in the order that they were given, and the pull requests that have changed.
    pub async fn catch_up(
        &mut self,
        cx: &mut Context,
    ) -> Result<(Vec<CommandMessage>, BTreeSet<PrRef>)> {
        let until = Instant::now() + BRIEFLY;
        self.follow_visibilities(cx);
        let commands = loop {
            let changes = cx.sources.tasks.changes();
            let commands = cx.store.pending_commands().await?;
            self.look_for(cx, &commands);
            if self.advance(cx).await? || self.looks.resume(&mut self.feeds) {
                continue;
            }
            if self.looks.forget_early(cx) {
                read_followed_pulls(cx).await;
                continue;
            }
            match changes.filter(|_| self.feeds.is_worth_waiting(&cx.sources.tasks)) {
                Some(mut changes) if Instant::now() < until => {
                    timeout_at(until, changes.changed()).await.ok();
                }
                _ => break commands,
            }
        };
        self.looks.finish(cx, &self.feeds);
        cx.known.fetches.collect(&mut cx.known.facts);
        let changed = self.overtaking.apply_again(cx);
        let awaited = self.feeds.iter().filter(|(feed, it)| match feed {
            Feed::Branch(_) => it.is_owed(Haste::Required) || it.is_late,
            _ => it.is_owed(Haste::Required) && !it.is_late,
        });
        cx.known.awaited = awaited.filter_map(|(feed, _)| feed.unread()).collect();
        // Nothing can be said of a pull request while the branch that it should go into is unknown.
        let mut unnamed = cx.repos();
        unnamed.retain(|repo| default_branches::is_unknown(cx, repo));
        cx.known
            .awaited
            .extend(unnamed.into_iter().map(Unread::Pulls));
        read_followed_pulls(cx).await;
        Ok((commands, changed))
    }

    /// A command is judged on fresh facts, and after any earlier one whose webhook was lost.
    fn look_for(&mut self, cx: &mut Context, commands: &[CommandMessage]) {
        self.looks.retain(|looker| match looker {
            Looker::Command(id) => commands.iter().any(|it| it.id == *id),
            Looker::Write(_) => true,
        });
        let listed = std::mem::take(&mut self.listed);
        for message in commands {
            let (looker, repo) = (Looker::Command(message.id.clone()), message.on.repo());
            if self.looks.has(&looker) {
                continue;
            }
            // Most commands turn out to need the branch, so it is fetched while the comments are read.
            let own = |it: &Feed| it.repo() == repo && it.unread().is_some();
            for feed in self.feeds.matching(own) {
                let tick = match (listed.get(&message.id), &feed) {
                    (Some(tick), _) => *tick,
                    (None, Feed::Branch(_)) => {
                        self.feeds.progress(&feed).want_probe(Probe::Fetch);
                        self.feeds.want(&feed, Haste::AtOnce)
                    }
                    (None, _) => continue,
                };
                self.looks.hope_for(&looker, feed, tick);
            }
            self.look(
                &looker,
                [comments_of(repo), Unread::Pulls(repo.clone())].into(),
                Order::AfterFeeds,
            );
            self.confirm_public(cx, repo);
        }
    }

    /// Keeps a feed of the visibility of each repository that the pages may name. Returns whether one is new.
    pub fn follow_visibilities(&mut self, cx: &mut Context) -> bool {
        let plans = cx.known.state.open_landings().map(|it| &it.plan);
        let planned = plans.flat_map(|plan| {
            let steps = plan.steps.iter().map(|it| &it.repo);
            steps.chain(plan.guesses.iter().map(|it| &it.repo))
        });
        let groups = cx.base_policies.values().flat_map(|it| &it.builders);
        let used = groups.flat_map(|it| &it.uses).map(|it| &it.repo);
        let repos = cx.base_policies.keys().chain(used).chain(planned);
        let repos: BTreeSet<RepoName> = repos.cloned().collect();
        cx.privacy.follow(repos.iter());
        let is_gone = |it: &Feed| matches!(it, Feed::Visibility(of) if !repos.contains(of));
        for feed in self.feeds.matching(is_gone) {
            self.drop_feed(cx, &feed);
        }
        let mut new = Vec::from_iter(repos.into_iter().map(Feed::Visibility));
        new.retain(|feed| self.feeds.get(feed).is_none());
        for feed in &new {
            self.feeds.progress(feed);
            self.feeds.want(feed, Haste::Awaited);
        }
        !new.is_empty()
    }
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
    let (now, pulls) = (cx.steady(), &cx.known.facts.pulls);
    let repeated = cx.rereads.due(now, |pr| pulls.get(pr).is_ok());
    let needs: BTreeSet<Need> = (steps.chain(tracked.chain(reverts).chain(repeated).cloned()))
        .filter(|pr| cx.known.facts.pulls.get(pr).is_err())
        .map(Need::Pull)
        .collect();
    if needs.is_empty() {
        return;
    }
    // A reversal also looks among the open pull requests, and their list can share the request.
    let reversals = state.reversals.values().filter(|it| it.ended.is_none());
    let policies = reversals.filter_map(|it| cx.known.policies.get(&it.commit.repo));
    let unlisted = (policies.map(|it| it.watched()))
        .filter(|branch| cx.known.facts.open_into.get(branch).is_err());
    let needs = BTreeSet::from_iter(needs.into_iter().chain(unlisted.map(Need::OpenInto)));
    // Whoever needs one that fails here asks again, and notes the trouble.
    let (now, needs) = (cx.now(), Vec::from_iter(needs));
    cx.sources.fetch(&mut cx.known, now, &needs).await.ok();
}
