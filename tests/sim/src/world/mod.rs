//! All that is outside landbot, and the truth about it. It moves only when time passes.

pub mod checks;
pub mod code;
pub mod commits;
pub mod hooks;
pub mod hub;
pub mod lab;
pub mod orders;
pub mod people;
pub mod suite;

use std::{collections::BTreeMap, ops::Range};

use chrono::SubsecRound;
use fastrand::Rng;
use landbot_core::{PrRef, Sha, Span, Time, model::Push, record::Place};

use self::{
    code::{Error, Repo, Tree},
    commits::{Commit, Commits},
    hooks::Delivery,
    hub::{Hub, MAINTAINER, login},
    lab::{Builder, Run},
    orders::Order,
    suite::Suite,
};
use crate::{Counts, setup::Setup};

type Happening = Box<dyn FnOnce(&mut World) -> Option<()> + Send>;

enum Event {
    /// What someone does, unless the storm is over by then.
    Deed(Happening),
    /// What a machine of GitHub's does.
    Check(Happening),
    StartBuild(Builder, Sha),
    Compile(usize),
    ListBuild(usize),
    Deliver(Box<Delivery>),
}

/// One of landbot's. Its id is its place in the list.
pub struct Comment {
    pub place: Place,
    pub body: String,
    /// When it was last written.
    pub written: Time,
}

impl Comment {
    /// The name in its hidden last line, by which landbot tells its comments apart.
    pub fn name(&self) -> &str {
        let marker = self.body.lines().next_back().unwrap_or_default();
        marker
            .trim_start_matches("<!-- landbot ")
            .trim_end_matches(" -->")
    }
}

pub struct World {
    pub setup: Setup,
    pub dice: Rng,
    pub now: Time,
    /// People act and things fail.
    pub is_stormy: bool,
    pub commits: Commits,
    pub hub: Hub,
    pub comments: Vec<Comment>,
    pub orders: Vec<Order>,
    pub runs: Vec<Run>,
    pub suite: Suite,
    /// Each error that main has ever had, with the commit whose landing brought it. If that was a
    /// revert, also with the commit that cannot stand with it.
    pub breaks: Vec<(Sha, Error)>,
    /// When a main was last force-pushed.
    pub rewritten: Option<Time>,
    /// How the calls start that a script has made fail, as the trace words them.
    pub failing: &'static [&'static str],
    /// What has reached landbot's door and is not stored yet.
    pub arrived: Vec<Delivery>,
    /// When landbot began to work out its next write.
    pub look_began: Time,
    /// GitHub as it was then, and after each change since.
    pub moments: Vec<Hub>,
    /// How many writes landbot has tried.
    pub writes: usize,
    pub merges_tried: BTreeMap<PrRef, u32>,
    pub trace: Vec<String>,
    pub counts: Counts,
    pub violation: Option<String>,
    events: BTreeMap<(Time, u32), Event>,
    numbers: u32,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Rng::with_seed(seed);
        let now = Time::from_timestamp(1_800_000_000, 0).expect("a time in range");
        let (dated, mut commits) = (Span::hours(1).before(now), Commits::default());
        let pushes = Repo::ALL.map(|repo| {
            let root = commits.add(Commit {
                repo,
                parent: None,
                tree: Tree::first(repo),
                message: format!("Start {repo:?}"),
                author: MAINTAINER,
                dated,
            });
            vec![Push {
                is_forced: false,
                before: "0".repeat(40).parse().expect("40 hex digits"),
                after: root,
                at: dated,
                by: Some(login(MAINTAINER)),
            }]
        });
        Self {
            setup: Setup::new(&mut dice),
            dice,
            now,
            is_stormy: false,
            commits,
            hub: Hub {
                pushes,
                prs: BTreeMap::new(),
                branches: BTreeMap::new(),
                has_left: false,
            },
            comments: Vec::new(),
            orders: Vec::new(),
            runs: Vec::new(),
            suite: Suite::default(),
            breaks: Vec::new(),
            rewritten: None,
            failing: &[],
            arrived: Vec::new(),
            look_began: now,
            moments: Vec::new(),
            writes: 0,
            merges_tried: BTreeMap::new(),
            trace: Vec::new(),
            counts: Counts::new(),
            violation: None,
            events: BTreeMap::new(),
            numbers: 10,
        }
    }

    /// The time as GitHub and Buildbot record it.
    pub fn second(&self) -> Time {
        self.now.trunc_subsecs(0)
    }

    pub fn log(&mut self, line: impl std::fmt::Display) {
        let time = self.now.format("%d %H:%M:%S%.3f");
        self.trace.push(format!("{time} {line}"));
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    /// Keeps the first, since the rest may only follow from it.
    pub fn judge(&mut self, verdict: Result<(), String>) {
        if let Err(violation) = verdict {
            self.log(format!("VIOLATION: {violation}"));
            self.violation.get_or_insert(violation);
        }
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.u32(..100) < percent
    }

    fn weighted<T: Copy>(&mut self, choices: &[(u32, T)]) -> T {
        let each = |(weight, it): &(u32, T)| std::iter::repeat_n(*it, *weight as usize);
        let all: Vec<T> = choices.iter().flat_map(each).collect();
        all[self.dice.usize(..all.len())]
    }

    fn fresh_number(&mut self) -> u32 {
        self.numbers += 1;
        self.numbers
    }

    fn at(&mut self, time: Time, event: Event) {
        let order = self.fresh_number();
        self.events.insert((time, order), event);
    }

    /// Has someone do something within so many seconds.
    pub fn soon(
        &mut self,
        seconds: Range<u64>,
        deed: impl FnOnce(&mut Self) -> Option<()> + Send + 'static,
    ) {
        self.within(seconds, Event::Deed(Box::new(deed)));
    }

    fn in_any_case(
        &mut self,
        seconds: Range<u64>,
        work: impl FnOnce(&mut Self) -> Option<()> + Send + 'static,
    ) {
        self.within(seconds, Event::Check(Box::new(work)));
    }

    fn within(&mut self, seconds: Range<u64>, event: Event) {
        let time = self.now + Span::seconds(self.dice.u64(seconds));
        self.at(time, event);
    }

    pub fn begin_look(&mut self) {
        self.look_began = self.now;
        self.moments = vec![self.hub.clone()];
    }

    /// Lets time pass up to `end`, or only until something arrives for landbot.
    pub fn wait(&mut self, end: Time) {
        while let Some(next) = self.events.first_entry()
            && next.key().0
                <= if self.arrived.is_empty() {
                    end
                } else {
                    self.now
                }
        {
            let ((time, _), event) = next.remove_entry();
            self.now = self.now.max(time);
            self.happen(event);
        }
        if self.arrived.is_empty() {
            self.now = self.now.max(end);
        }
    }

    /// Lets time pass up to `end`.
    pub fn pass(&mut self, end: Time) {
        let mut arrived = Vec::new();
        loop {
            arrived.append(&mut self.arrived);
            self.wait(end);
            if self.arrived.is_empty() {
                break;
            }
        }
        self.arrived = arrived;
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::Deed(_) if !self.is_stormy => return,
            Event::Deed(happen) | Event::Check(happen) => drop(happen(self)),
            Event::StartBuild(builder, app) => return self.start_build(builder, app),
            Event::Compile(number) => return self.compile(number),
            Event::ListBuild(number) => return self.list_build(number),
            Event::Deliver(delivery) => return self.arrived.push(*delivery),
        }
        self.moments.push(self.hub.clone());
    }
}
