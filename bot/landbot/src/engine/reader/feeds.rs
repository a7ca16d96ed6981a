//! The feeds that every decision rests on, and when each was last read.

use std::collections::BTreeMap;

use landbot_core::{RepoName, model::Target, world::Unread};
use tokio::time::Instant;

use crate::{
    engine::health::Component,
    ports::CiKind,
    sources::{BRIEFLY, Lane, Tasks},
};

/// Each is read by itself. They are in the order in which those of one poll are started.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Feed {
    Comments(RepoName),
    Builds(RepoName, &'static CiKind),
    /// The watched branch, its pushes and its own policy file.
    Branch(RepoName),
    /// Whether the repository is private.
    Visibility(RepoName),
}

impl Feed {
    pub fn repo(&self) -> &RepoName {
        let (Self::Comments(repo)
        | Self::Builds(repo, _)
        | Self::Branch(repo)
        | Self::Visibility(repo)) = self;
        repo
    }

    pub fn lane(&self) -> Lane {
        match self.clone() {
            Self::Comments(repo) | Self::Visibility(repo) => Lane::Api(repo),
            Self::Builds(repo, _) => Lane::Ci(repo),
            Self::Branch(repo) => Lane::Git(repo),
        }
    }

    pub fn component(&self) -> Component {
        match self.clone() {
            Self::Comments(repo) => Component::Comments(repo),
            Self::Builds(repo, kind) => Component::Builds(kind, repo),
            Self::Branch(repo) => Component::Mirror(repo),
            Self::Visibility(repo) => Component::Visibility(repo),
        }
    }

    /// What a decision lacks without it.
    pub fn unread(&self) -> Option<Unread> {
        match self.clone() {
            Self::Comments(repo) => Some(Unread::Commands(Target::Repo(repo))),
            Self::Builds(repo, _) => Some(Unread::Builds(repo)),
            Self::Branch(repo) => Some(Unread::News(repo)),
            Self::Visibility(_) => None,
        }
    }
}

/// A count of the requests to read. A read answers all that were made before it began.
pub(super) type Tick = u64;

/// How soon a read is wanted.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Haste {
    /// When there is room for it.
    Poll,
    AtOnce,
    /// At once, and the turn waits for it unless it is slow.
    Awaited,
    /// The same, and nothing that rests on the feed is decided before it has been read.
    Required,
}

/// What a read asks to learn whether a branch has moved, from the cheapest to the surest. One that has is fetched.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Probe {
    /// GitHub's list of pushes, which may lag.
    #[default]
    Pushes,
    /// The commit that GitHub's API gives for the branch.
    Tip,
    /// git itself, which takes a process and one more round trip.
    Fetch,
}

#[derive(Default)]
pub(super) struct Progress {
    /// The latest request of each [`Haste`], or of a greater.
    wanted: [Tick; 4],
    /// When the last read to end, well or not, began.
    read: Tick,
    running: Option<(Tick, Instant)>,
    /// Of a branch: how the next read finds out whether it has moved.
    probe: Probe,
    pub was_slow: bool,
    /// It has been reported as taking too long, and no read has worked since. It is then treated as failed.
    pub is_late: bool,
    /// Why the branch's health is unknown, for its own readers.
    pub caveat: Option<String>,
}

impl Progress {
    /// Has the next read use `probe`, unless a surer one has been asked for.
    pub fn want_probe(&mut self, probe: Probe) {
        self.probe = self.probe.max(probe);
    }

    pub fn take_probe(&mut self) -> Probe {
        std::mem::take(&mut self.probe)
    }

    pub fn is_owed(&self, haste: Haste) -> bool {
        self.read < self.wanted[haste as usize]
    }

    pub fn has_read(&self, tick: Tick) -> bool {
        self.read >= tick
    }

    pub fn running(&self) -> Option<(Tick, Instant)> {
        self.running
    }

    /// Ends the read that is under way.
    pub fn end(&mut self, has_worked: bool) {
        if let Some((tick, started)) = self.running.take() {
            self.read = tick;
            self.was_slow = started.elapsed() >= BRIEFLY;
            self.is_late &= self.was_slow && !has_worked;
        }
    }

    /// Drops it, so that it is started again.
    pub fn abandon(&mut self) {
        self.running = None;
    }
}

#[derive(Default)]
pub(super) struct Feeds {
    tick: Tick,
    all: BTreeMap<Feed, Progress>,
}

impl Feeds {
    pub fn iter(&self) -> impl Iterator<Item = (&Feed, &Progress)> {
        self.all.iter()
    }

    pub fn matching(&self, is_meant: impl Fn(&Feed) -> bool) -> Vec<Feed> {
        self.all.keys().filter(|it| is_meant(it)).cloned().collect()
    }

    pub fn get(&self, feed: &Feed) -> Option<&Progress> {
        self.all.get(feed)
    }

    /// It is added if it is new.
    pub fn progress(&mut self, feed: &Feed) -> &mut Progress {
        self.all.entry(feed.clone()).or_default()
    }

    pub fn retain(&mut self, is_kept: impl Fn(&Feed) -> bool) {
        self.all.retain(|feed, _| is_kept(feed));
    }

    /// Asks for a read that begins after now.
    pub fn want(&mut self, feed: &Feed, haste: Haste) -> Tick {
        self.tick += 1;
        self.want_since(feed, haste, self.tick);
        self.tick
    }

    /// The same, for a feed that is likely to have changed, or that a write rests on.
    pub fn want_changes(&mut self, feed: &Feed) -> Tick {
        self.want_probed(feed, Probe::Fetch)
    }

    /// The same, where `probe` is sure enough.
    pub fn want_probed(&mut self, feed: &Feed, probe: Probe) -> Tick {
        if let Some(progress) = self.all.get_mut(feed) {
            progress.want_probe(probe);
        }
        self.want(feed, Haste::Awaited)
    }

    pub fn want_since(&mut self, feed: &Feed, haste: Haste, tick: Tick) {
        if let Some(progress) = self.all.get_mut(feed) {
            let wanted = progress.wanted.iter_mut().take(haste as usize + 1);
            wanted.for_each(|it| *it = tick.max(*it));
        }
    }

    /// Marks a read as begun, if one is due.
    pub fn begin(&mut self, feed: &Feed, tasks: &Tasks) -> bool {
        let (tick, it) = (self.tick, self.progress(feed));
        let is_due = it.running.is_none()
            && it.is_owed(Haste::Poll)
            && (it.is_owed(Haste::AtOnce) || !tasks.is_busy());
        if is_due {
            it.running = Some((tick, Instant::now()));
        }
        is_due
    }

    /// A feed that is gone has nothing left to read.
    pub fn has_read(&self, feed: &Feed, tick: Tick) -> bool {
        self.get(feed).is_none_or(|it| it.has_read(tick))
    }

    /// Whether it has been read since `tick`, or counts as failed.
    pub fn is_settled(&self, feed: &Feed, tick: Tick) -> bool {
        (self.get(feed)).is_none_or(|it| it.has_read(tick) || it.is_late)
    }

    /// Whether the turn should wait for a read that is likely to end soon.
    pub fn is_worth_waiting(&self, tasks: &Tasks) -> bool {
        self.iter().any(|(feed, it)| {
            it.is_owed(Haste::Awaited)
                && !it.was_slow
                && (it.running).is_some_and(|(_, started)| started.elapsed() < BRIEFLY)
                && !tasks.is_slow(&feed.lane())
        })
    }
}
