//! Plays one seed: a storm, a calm in which due work must get done, and a tidying after which none is left.

use std::{
    cell::Cell,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Once},
};

use anyhow::{Result, anyhow, ensure};
use futures_util::FutureExt;
use landbot::{
    engine::{Engine, Reach, Settings},
    ports::{Ci, Clock, Troubles},
    sources::Sources,
};
use landbot_core::{PrRef, RepoName, Span, Time, policy::Policies};

use crate::{
    Report,
    check::{ending, namings},
    database::{BLOWN, Database},
    outside::Outside,
    scripts::Script,
    world::{World, code::Repo, hub::MAINTAINER, orders::Ask},
};

/// People start things in the first two thirds of it.
const STORM: u64 = 18 * 60;
const DEEDS: usize = 9;
/// How many times commits land in a storm about tests.
const BURSTS: usize = 4;
/// Longer than any hold, wait or rest, so that one poll sees them all over.
const CALM: Span = Span::hours(3);
/// Longer than a reapply is waited for.
const IDLE: Span = Span::hours(50);
/// No seed comes near this unless the engine spins.
const MOST_TURNS: u64 = 500;

thread_local! {
    static HAS_PANICKED: Cell<bool> = const { Cell::new(false) };
}

fn note_panics() {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            HAS_PANICKED.set(true);
            print(info);
        }));
    });
}

struct Driver {
    outside: Outside,
    database: Database,
    policies: Policies,
    /// `None` after a crash.
    engine: Option<Engine>,
    next_poll: Time,
}

/// With a script, its steps take the place of the storm.
pub async fn play(mut world: World, script: Option<&Script>) -> Result<Report> {
    note_panics();
    let database = Database::new().await?;
    world.log(format!("{:?}", world.setup));
    let mut driver = Driver {
        policies: world.setup.policies(),
        next_poll: world.now,
        outside: Outside::new(world, database.store.clone()),
        database,
        engine: None,
    };
    let played = driver.play(script).await;
    let mut world = driver.outside.world();
    if world.violation.is_none() {
        world.judge(played.map_err(|error| format!("{error:#}")));
    }
    Ok(Report {
        violation: world.violation.take(),
        counts: std::mem::take(&mut world.counts),
        trace: std::mem::take(&mut world.trace),
    })
}

impl Driver {
    fn with<T>(&self, work: impl FnOnce(&mut World) -> T) -> T {
        work(&mut self.outside.world())
    }

    async fn play(&mut self, script: Option<&Script>) -> Result<()> {
        self.with(|world| {
            world.request_builds();
            world.pass(world.now + Span::seconds(400));
        });
        self.turn(Reach::Everything).await?;

        if self.with(|world| world.setup.tests.is_some()) {
            self.break_tests().await?;
        } else {
            match script {
                Some(script) => self.follow(script).await?,
                None => self.storm(DEEDS, World::act).await?,
            }
            self.settle().await?;
            self.with(ending::all_that_is_due_is_done)
                .map_err(|violation| anyhow!(violation))?;
        }

        // Closing a stranger's revert makes way for one that a committer has asked for.
        for _ in 0..2 {
            self.with(tidy);
            self.settle().await?;
            if self.with(|world| !world.hub.prs.values().any(|pr| pr.is_open())) {
                break;
            }
        }
        self.outside.sleep(IDLE).await;
        self.turn(Reach::Everything).await?;
        self.check_that_nothing_is_left().await
    }

    async fn follow(&mut self, script: &Script) -> Result<()> {
        for step in script.steps {
            self.with(step);
            self.outside.sleep(script.pause).await;
            self.turn(Reach::Everything).await?;
        }
        ensure!(
            self.with(|world| (script.expect)(world)),
            "it did not end as the script expects"
        );
        Ok(())
    }

    /// A history, a storm, and then a branch that goes on for a while and stays quiet until landbot has no more to run.
    async fn break_tests(&mut self) -> Result<()> {
        const PAUSE: Span = Span::seconds(5 * 60);
        const LATER_COMMITS: usize = 6;
        let history = self.with(|world| {
            world.choose_flaky_tests();
            world.dice.usize(2..14)
        });
        for number in 1..=history {
            self.with(|world| world.land_a_change(None));
            self.outside.sleep(PAUSE).await;
            if number % 6 == 0 {
                self.turn(Reach::Everything).await?;
            }
        }
        self.storm(BURSTS, World::act_on_tests).await?;
        let mut quiet = 0;
        for round in 0.. {
            let writes = self.with(|world| {
                (round < LATER_COMMITS).then(|| world.land_a_change(None));
                world.writes
            });
            self.outside.sleep(PAUSE).await;
            self.turn(Reach::Everything).await?;
            quiet = if self.with(|world| world.writes) == writes {
                quiet + 1
            } else {
                0
            };
            if round >= LATER_COMMITS && quiet > 1 {
                break;
            }
        }
        self.with(namings::count);
        self.with(|world| world.suite.mend_all());
        Ok(())
    }

    async fn storm(&mut self, deeds: usize, deed: fn(&mut World) -> Option<()>) -> Result<()> {
        let poll = self.with(|world| {
            world.is_stormy = true;
            (0..deeds).for_each(|_| world.soon(1..STORM * 2 / 3, deed));
            Span::seconds(world.setup.poll)
        });
        self.run(Span::seconds(STORM), poll).await?;

        self.with(|world| {
            world.is_stormy = false;
            world.log("THE STORM IS OVER");
        });
        Ok(())
    }

    /// Builds and polls, until landbot has nothing more to land.
    async fn settle(&mut self) -> Result<()> {
        loop {
            self.resume().await?;
            let progress =
                |world: &mut World| world.hub.pushes.iter().flatten().count() + world.hub.prs.len();
            let before = self.with(progress);
            self.with(World::request_builds);
            self.with(World::rerun_failed_checks);
            let requested = self.outside.now();
            self.outside.sleep(CALM).await;
            loop {
                self.turn(Reach::Everything).await?;
                match self.engine.as_ref().and_then(Engine::wake) {
                    Some(wake) if wake <= self.outside.now() + CALM => {
                        (self.outside.sleep(Span::between(self.outside.now(), wake))).await
                    }
                    _ => break,
                }
            }
            // What a builder did while it was muted never counts, so it has to build again.
            let mutes = self.database.store.records_since(requested).await?.mutes;
            if self.with(progress) == before && mutes.is_empty() && self.paused().await?.is_empty()
            {
                return Ok(());
            }
        }
    }

    /// A pull request of each repository that the status page would show as paused.
    async fn paused(&self) -> Result<Vec<PrRef>> {
        let state = self
            .database
            .store
            .records_since(self.outside.now())
            .await?;
        let world = self.outside.world();
        let pr_of = |repo: &RepoName| world.hub.prs.keys().find(|pr| pr.repo == *repo).cloned();
        let paused = state.pauses.iter().filter(|(_, it)| it.resumed.is_none());
        Ok(paused.filter_map(|(repo, _)| pr_of(repo)).collect())
    }

    async fn resume(&mut self) -> Result<()> {
        for pr in self.paused().await? {
            self.outside.sleep(Span::seconds(10)).await;
            self.with(|world| world.order(Ask::Resume, &pr, MAINTAINER));
        }
        Ok(())
    }

    /// The service's loop: a turn for each arrival, wake and poll.
    async fn run(&mut self, span: Span, poll: Span) -> Result<()> {
        let end = self.outside.now() + span;
        self.next_poll = self.outside.now() + poll;
        while self.outside.now() < end {
            let wake = self.engine.as_ref().and_then(Engine::wake);
            let until = wake.unwrap_or(end).min(self.next_poll).min(end);
            self.with(|world| world.wait(until));
            let is_poll = self.engine.is_none() || self.outside.now() >= self.next_poll;
            if is_poll {
                self.turn(Reach::Everything).await?;
                self.next_poll = self.outside.now() + poll;
            } else if self.outside.now() < end {
                self.turn(Reach::Hinted).await?;
            }
            if self.engine.is_none() {
                self.next_poll = self.outside.now();
            }
        }
        Ok(())
    }

    async fn turn(&mut self, reach: Reach) -> Result<()> {
        self.outside.deliver().await;
        let fuse = self.with(|world| {
            world.count("turns");
            world.log(["TURN for hints", "TURN"][usize::from(reach == Reach::Everything)]);
            world.begin_look();
            let fails = world.is_stormy && world.chance(5 * world.setup.harshness);
            fails.then(|| world.dice.i64(0..12))
        });
        if fuse.is_some() {
            self.database.fail_after(fuse).await?;
        }
        let outside = self.outside.clone();
        let turned = AssertUnwindSafe(outside.unless_it_crashes(self.start_and_turn(reach)));
        let turned = turned.catch_unwind().await;
        if fuse.is_some() {
            self.database.fail_after(None).await?;
        }
        let has_crashed = match turned {
            Ok(Some(Ok(()))) => false,
            // The service goes on after this. Half the time it stands for a crash between two writes.
            Ok(Some(Err(error))) if format!("{error:#}").contains(BLOWN) => self.with(|world| {
                world.count("writes to the database that failed");
                world.log(BLOWN);
                world.dice.bool()
            }),
            Ok(Some(Err(error))) => return Err(error.context("a turn failed")),
            Ok(None) => true,
            Err(_) => true,
        };
        // The engine catches a panic in one decision, and goes on.
        ensure!(!HAS_PANICKED.take(), "a panic: {:?}", self.troubles());
        let mut world = self.outside.world();
        if has_crashed {
            self.engine = None;
            world.count("crashes");
            let back = world.now + Span::seconds(world.dice.u64(1..90));
            world.pass(back);
            world.arrived.clear();
            world.log("RESTART");
        }
        ensure!(world.counts["turns"] < MOST_TURNS, "it never comes to rest");
        world
            .violation
            .clone()
            .map_or(Ok(()), |it| Err(anyhow!(it)))
    }

    fn troubles(&self) -> Troubles {
        let troubles = self.engine.as_ref().map(Engine::troubles);
        troubles.unwrap_or_default()
    }

    async fn start_and_turn(&mut self, reach: Reach) -> Result<()> {
        let engine = match &mut self.engine {
            Some(engine) => engine,
            none => {
                let outside = Arc::new(self.outside.clone());
                let ci: Arc<dyn Ci> = outside.clone();
                let feeds = move |policy: &landbot_core::policy::Policy| {
                    Ok(Vec::from_iter(
                        (!policy.builders.is_empty()).then(|| ci.clone()),
                    ))
                };
                let sources = Sources::new(outside.clone(), Some(outside.clone()), Box::new(feeds))
                    .with_rebuilders(outside.rebuilders());
                let settings = Settings {
                    write_spacing: Span::seconds(1),
                    ..Settings::default()
                };
                let (store, policies) = (self.database.store.clone(), self.policies.clone());
                none.insert(Engine::start(sources, store, outside, policies, settings).await?)
            }
        };
        engine.turn(reach).await
    }

    async fn check_that_nothing_is_left(&mut self) -> Result<()> {
        let store = self.database.store.clone();
        let writes = |world: &mut World| world.writes;
        while !store.pending_comments().await?.is_empty() {
            self.turn(Reach::Everything).await?;
        }
        let troubles = self.troubles();
        ensure!(
            troubles.is_empty(),
            "a trouble outlasts its cause: {troubles:?}"
        );
        // From the store alone, it must come to the same conclusions.
        let before = self.with(writes);
        self.engine = None;
        self.turn(Reach::Everything).await?;
        ensure!(self.with(writes) == before, "it still writes");
        let troubles = self.troubles();
        ensure!(troubles.is_empty(), "it is still in trouble: {troubles:?}");
        let open = store
            .records_since(self.outside.now())
            .await?
            .open_subjects();
        ensure!(open.is_empty(), "it never ends {open:?}");
        ensure!(
            store.intents_in_doubt().await?.is_empty(),
            "a write is still in doubt"
        );
        let given: Vec<_> = self.with(|world| {
            let heard = world.orders.iter().filter(|it| it.known.is_some());
            heard.map(|it| (it.said.id.clone(), it.ask)).collect()
        });
        for (id, ask) in given {
            let answer = store.answer(&id).await?;
            ensure!(
                answer.is_some() == (ask != Ask::Nothing),
                "{ask:?} as {id} got the answer {answer:?}"
            );
            self.with(|world| world.count("commands"));
        }
        Ok(())
    }
}

/// A maintainer closes every pull request and mends main.
fn tidy(world: &mut World) {
    world.log("PEOPLE TIDY UP");
    let open = world.hub.prs.values().filter(|pr| pr.is_open());
    for pr in open.map(|pr| pr.pr.clone()).collect::<Vec<_>>() {
        world.close_pr(&pr, MAINTAINER);
    }
    for repo in Repo::ALL {
        let tree = world.mended(repo, world.tip_tree(repo));
        if tree != world.tip_tree(repo) {
            world.put_on_main(repo, tree, format!("Mend all of {repo:?}"));
        }
    }
}
