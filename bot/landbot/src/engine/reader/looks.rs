//! A look reads again what one command or one write rests on, and nothing else.
//!
//! A look outlasts its turn if a feed is slow. Only its own command or write waits for it meanwhile.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
};

use landbot_core::{RepoName, model::Target, world::Unread};

use super::feeds::{Feed, Feeds, Haste, Probe, Tick};
use crate::engine::context::Context;

/// Whom a look is for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum Looker {
    /// By its id.
    Command(String),
    /// By its intent's key.
    Write(String),
}

pub(in crate::engine) type Inputs = BTreeSet<Unread>;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::engine) enum Freshness {
    Fresh,
    /// A feed has yet to come in.
    Waiting,
    /// It takes a look, or a wider one.
    Stale,
}

/// When a look reads the pull requests, and how it probes the branches.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::engine) enum Order {
    #[default]
    AfterFeeds,
    /// That saves a round trip, and leaves them older by as long as the feeds take. To ask for a branch's tip
    /// before fetching it saves another.
    BesideFeeds,
}

#[derive(Default)]
pub(super) struct Look {
    inputs: Inputs,
    /// The request to read that each feed has to answer.
    feeds: BTreeMap<Feed, Tick>,
    /// The same for those that were started in case they turn out to be inputs.
    hoped: BTreeMap<Feed, Tick>,
    repos: BTreeSet<RepoName>,
    /// Those whose pull requests are to be forgotten once the feeds are in, so that they are read last.
    to_forget: BTreeSet<RepoName>,
    /// Those of them whose pull requests have been read beside the feeds. That will do if the feeds are prompt.
    read_early: BTreeSet<RepoName>,
    order: Order,
    stage: Stage,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    First,
    /// It has been kept waiting, so its prompt feeds are read once more when the slow ones are in.
    Delayed,
    Last,
    /// It was over before this turn, or before the last write.
    Old,
}

#[derive(Default)]
pub(super) struct Looks(BTreeMap<Looker, Look>);

pub(in crate::engine) fn comments_of(repo: &RepoName) -> Unread {
    Unread::Commands(Target::Repo(repo.clone()))
}

/// All the inputs of the repositories that `read` are of, and of those whose builders use one of them.
/// A new red build may blame anything that its builder checks out.
pub(in crate::engine) fn all_around(cx: &Context, read: &Inputs) -> Inputs {
    let mut inputs = Inputs::new();
    for (repo, policy) in &cx.base_policies {
        let used = policy.builders.iter().flat_map(|group| &group.uses);
        let mut built = used.map(|it| &it.repo).chain([repo]);
        if built.any(|built| read.iter().any(|it| repo_of(it) == Some(built))) {
            inputs.insert(comments_of(repo));
            inputs.extend([Unread::News, Unread::Builds, Unread::Pulls].map(|of| of(repo.clone())));
        }
    }
    inputs
}

fn repo_of(input: &Unread) -> Option<&RepoName> {
    match input {
        Unread::Commands(target) => Some(target.repo()),
        Unread::News(repo) | Unread::Builds(repo) | Unread::Pulls(repo) => Some(repo),
        Unread::Record(..) | Unread::Decision(_) => None,
    }
}

/// Returns whether there is any.
fn forget(cx: &mut Context, repos: &BTreeSet<RepoName>) -> bool {
    if !repos.is_empty() {
        cx.forget_github(repos);
    }
    !repos.is_empty()
}

impl Look {
    fn is_settled(&self, feeds: &Feeds) -> bool {
        (self.feeds.iter()).all(|(feed, tick)| feeds.is_settled(feed, *tick))
    }

    /// A slow feed is as fresh as it can be when it comes in, and to ask for it again would never end.
    fn read_once_more(&mut self, feeds: &mut Feeds) {
        self.stage = Stage::Last;
        self.to_forget.clone_from(&self.repos);
        self.read_early.clear();
        for (feed, tick) in &mut self.feeds {
            if feeds
                .get(feed)
                .is_some_and(|it| !it.was_slow && !it.is_late)
            {
                *tick = feeds.want_changes(feed);
            }
        }
    }
}

impl Looks {
    pub fn has(&self, looker: &Looker) -> bool {
        self.0.contains_key(looker)
    }

    pub fn freshness(&self, looker: &Looker, inputs: &Inputs, feeds: &Feeds) -> Freshness {
        match self.0.get(looker).filter(|it| inputs.is_subset(&it.inputs)) {
            None => Freshness::Stale,
            Some(look) if !look.is_settled(feeds) || !look.to_forget.is_empty() => {
                Freshness::Waiting
            }
            Some(look) if look.stage == Stage::Old => Freshness::Stale,
            Some(_) => Freshness::Fresh,
        }
    }

    /// Lets the reads of `feed` since `tick` do for a later [`Self::widen`].
    pub fn hope_for(&mut self, looker: &Looker, feed: Feed, tick: Tick) {
        let look = self.0.entry(looker.clone()).or_default();
        look.hoped.insert(feed, tick);
    }

    /// Begins a look, or adds to one.
    pub fn widen(&mut self, looker: &Looker, inputs: Inputs, order: Order, feeds: &mut Feeds) {
        let look = self.0.entry(looker.clone()).or_default();
        look.order = order;
        if look.stage == Stage::Old {
            look.read_once_more(feeds);
        }
        look.inputs.extend(inputs);
        let probe = match order {
            Order::AfterFeeds => Probe::Fetch,
            Order::BesideFeeds => Probe::Tip,
        };
        for feed in feeds.matching(|it| it.unread().is_some_and(|it| look.inputs.contains(&it))) {
            if look.feeds.contains_key(&feed) {
                continue;
            }
            let tick =
                (look.hoped.remove(&feed)).unwrap_or_else(|| feeds.want_probed(&feed, probe));
            feeds.want_since(&feed, Haste::Awaited, tick);
            look.feeds.insert(feed, tick);
        }
        for input in &look.inputs {
            if let Unread::Pulls(repo) = input
                && look.repos.insert(repo.clone())
            {
                look.to_forget.insert(repo.clone());
            }
        }
    }

    /// Goes on with the looks whose slow feeds are in. Returns whether there was one.
    pub fn resume(&mut self, feeds: &mut Feeds) -> bool {
        let mut looks = self.0.values_mut();
        let look = looks.find(|it| it.stage == Stage::Delayed && it.is_settled(feeds));
        look.map(|it| it.read_once_more(feeds)).is_some()
    }

    /// Forgets the pull requests of the new looks that read them beside the feeds. Returns whether there was one.
    pub fn forget_early(&mut self, cx: &mut Context) -> bool {
        let mut repos = BTreeSet::new();
        for look in self.0.values_mut() {
            if look.order == Order::BesideFeeds && look.stage == Stage::First {
                repos.extend(&look.to_forget - &look.read_early);
                look.read_early.clone_from(&look.to_forget);
            }
        }
        forget(cx, &repos)
    }

    /// Forgets the pull requests of the looks whose feeds are in.
    pub fn finish(&mut self, cx: &mut Context, feeds: &Feeds) {
        let settled = (self.0.values_mut()).filter(|it| it.is_settled(feeds));
        let repos = settled.flat_map(|it| &take(&mut it.to_forget) - &take(&mut it.read_early));
        forget(cx, &repos.collect());
    }

    /// Time has passed, or a write was made. A write's look stays good only while its decision waits for
    /// GitHub, and is kept at all only while something that it asked for has yet to come.
    pub fn age(&mut self, cx: &Context, feeds: &Feeds) {
        self.0.retain(|looker, look| {
            if matches!(looker, Looker::Command(_)) {
                return true;
            }
            let is_over = look.to_forget.is_empty();
            if !is_over && look.stage == Stage::First {
                look.stage = Stage::Delayed;
            } else if is_over && !cx.awaits_github(&look.repos) {
                look.stage = Stage::Old;
            }
            let is_read = (look.feeds.iter()).all(|(feed, tick)| feeds.has_read(feed, *tick));
            let is_fetching = (cx.known.fetches).awaits(|lane| look.repos.contains(lane.repo()));
            look.stage != Stage::Old || !is_read || is_fetching
        });
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Looker) -> bool) {
        self.0.retain(|looker, _| is_kept(looker));
    }
}
