//! Plays a day of a large project on virtual time, second by second.

use std::{collections::BTreeMap, f64::consts::TAU, path::Path, time::Duration};

use anyhow::{Result, ensure};
use landbot_core::{Span, Time};
use landbot_sandbox::{BOT_LOGIN, Conclusion, Event, MAIN, Options, Pr, Spent};
use tokio::sync::mpsc::UnboundedReceiver;

use super::{
    free_port,
    lab::Build,
    puppet::{Puppet, advance_to},
    stage::{CHECK, Feature, PROJECT, SET, Stage, builder_name, progress},
    webhook_url,
};
use crate::measure::{cpu_seconds, resident_peak_megabytes};

// A day at a scale of one. Each breakage fails a set of builders of its own.
const BREAKAGES: usize = 10;
const COMMITS: usize = 150;
/// Of the commits, those that landbot is asked to land.
const LANDINGS: usize = 15;
const BUILDS: usize = 5_000;
const WEBHOOKS: usize = 20_000;
/// Of the webhooks, those for comments that are no commands. Each build brings two more.
const COMMENTS: usize = 1_000;

const ONE_FLAKE_IN: usize = 33;
const LOG_LINES: usize = 500;
const FLAKY_TESTS: usize = 20;
const CHECK_TAKES: Span = Span::seconds(20 * 60);
const MENDING_TAKES: Span = Span::hours(1);
const MINUTE: Span = Span::seconds(60);

#[derive(Clone, Copy)]
pub struct Load {
    pub scale: usize,
    /// Less than 24 plays that share of the day's events, at the same rates.
    pub hours: usize,
}

pub struct Outcome {
    pub builders: usize,
    pub commits: usize,
    pub builds: usize,
    pub webhooks: usize,
    pub breakages: usize,
    pub merged_reverts: usize,
    pub worst_hour: Spent,
    pub peak_megabytes: f64,
    pub cpu_seconds: f64,
    pub idle_requests: usize,
}

enum Happening {
    Push,
    Break(Feature),
    AskToLand,
    Start(usize),
    Finish(Build),
    Comment,
    Noise,
    Check(Pr),
    Mend(Pr, Feature),
    /// Notes what has been spent of the quotas.
    Count,
}

struct Day {
    stage: Stage,
    service: Puppet,
    url: String,
    events: UnboundedReceiver<Event>,
    /// In order of time, and then of entry.
    agenda: BTreeMap<(Time, usize), Happening>,
    entries: usize,
    wake: Time,
    random: fastrand::Rng,
    thread: Pr,
    culprits: BTreeMap<usize, String>,
    spent: Vec<Spent>,
    commits: usize,
    builds: usize,
    webhooks: usize,
}

pub async fn play(big: &Path, load: Load) -> Result<Outcome> {
    let sets = BREAKAGES * load.scale;
    let options = Options {
        virtual_time: true,
        record: false,
    };
    let stage = Stage::new(tempfile::tempdir()?, big, sets, options).await?;
    let (github, port) = (stage.github.clone(), free_port()?);
    let mut service = Puppet::spawn(&stage, &stage.configure(port, "merge", "")?)?;
    // The first clone and the first reading of each builder are not part of a day.
    let wake = service.turn(&github).await?;
    let cpu_before = cpu_seconds(service.id()?)?;
    github.set_webhook_url(Some(&webhook_url(port)));
    let mut day = Day {
        url: webhook_url(port),
        events: github.events(),
        agenda: BTreeMap::new(),
        entries: 0,
        random: fastrand::Rng::with_seed(1),
        thread: stage.author.open_issue(PROJECT, "Talk", "").await?,
        culprits: BTreeMap::new(),
        spent: Vec::new(),
        commits: 0,
        builds: 0,
        webhooks: 0,
        wake,
        service,
        stage,
    };
    let start = github.now();
    day.plan(load, start);
    for hour in 1..=load.hours {
        eprint!("\rhour {hour} of {} at {}x", load.hours, load.scale);
        day.play_until(start + Span::hours(hour as u64)).await?;
    }
    eprintln!();
    // The last builds end within this hour.
    day.play_until(github.now() + Span::hours(1)).await?;
    let cpu = cpu_seconds(day.service.id()?)? - cpu_before;

    day.agenda.clear();
    day.play_until(github.now() + MINUTE + MINUTE).await?;
    let before = day.settled_requests().await?;
    day.play_until(day.wake).await?;
    let hours = day.spent.iter().zip(day.spent.iter().skip(60));
    let most = |of: fn(&Spent) -> u64| {
        let each = hours.clone().map(|(then, now)| of(now) - of(then));
        each.max().unwrap_or_default()
    };
    Ok(Outcome {
        builders: sets * SET,
        commits: day.commits,
        builds: day.builds,
        webhooks: day.webhooks,
        breakages: day.culprits.len(),
        merged_reverts: day.check_reverts().await?,
        worst_hour: Spent {
            rest: most(|it| it.rest),
            graphql: most(|it| it.graphql),
            writes: most(|it| it.writes),
        },
        peak_megabytes: resident_peak_megabytes(day.service.id()?)?,
        cpu_seconds: cpu,
        idle_requests: day.settled_requests().await? - before,
    })
}

/// What lit prints when one of its tests fails.
fn lit_log(test: usize) -> String {
    format!(
        "{}-- Testing: 9000 tests, 8 workers --\nFAIL: Suite :: case{test}.ll (1 of 9000)\nFailed Tests (1):\n  Suite :: case{test}.ll\n\n\
         Testing Time: 60.00s\n\nTotal Discovered Tests: 9000\n  Passed: 8999\n  Failed: 1\n",
        progress(LOG_LINES)
    )
}

impl Day {
    fn enter(&mut self, at: Time, happening: Happening) {
        self.entries += 1;
        self.agenda.insert((at, self.entries), happening);
    }

    fn plan(&mut self, load: Load, start: Time) {
        let share = |count: usize| (count * load.scale * load.hours).div_ceil(24);
        let length = 3600.0 * load.hours as f64;
        let at = |part: f64| start + Span::seconds((part * length) as u64);
        // People work hardest at noon, at twice their mean rate.
        let mut by_people = |count: usize, happening: fn(usize) -> Happening| {
            for number in 0..share(count) {
                let part = (number as f64 + self.random.f64()) / share(count) as f64;
                self.enter(at(part + 0.08 * (TAU * part).sin()), happening(number));
            }
        };
        // Each breakage brings three commits: itself, its revert and its reapply.
        by_people(COMMITS - LANDINGS - 3 * BREAKAGES, |_| Happening::Push);
        by_people(LANDINGS, |_| Happening::AskToLand);
        by_people(COMMENTS, |_| Happening::Comment);
        by_people(WEBHOOKS - COMMENTS - 2 * BUILDS, |_| Happening::Noise);
        for number in 0..share(BREAKAGES) {
            // Early enough that a build still starts with it.
            let part = 0.9 * (number as f64 + 0.5) / share(BREAKAGES) as f64;
            let part = part + 0.08 * (TAU * part).sin();
            self.enter(at(part), Happening::Break(Feature(number)));
        }
        // The sets take turns, so that the builders of each are spread over the hour.
        let sets = BREAKAGES * load.scale;
        for number in 0..share(BUILDS) {
            let builder = number % sets * SET + number / sets % SET;
            let part = number as f64 / share(BUILDS) as f64;
            self.enter(at(part), Happening::Start(builder));
        }
        for minute in 0..=60 * (load.hours as u64 + 1) {
            self.enter(start + Span::seconds(60 * minute), Happening::Count);
        }
    }

    /// The service has a turn in each second in which anything happens.
    async fn play_until(&mut self, end: Time) -> Result<()> {
        let github = self.stage.github.clone();
        loop {
            let planned = self.agenda.first_key_value().map(|((at, _), _)| *at);
            let next = planned.map_or(self.wake, |at| at.min(self.wake));
            advance_to(&github, next.min(end));
            if next > end {
                return Ok(());
            }
            while let Some(entry) = self.agenda.first_entry()
                && entry.key().0 <= github.now()
            {
                let happening = entry.remove();
                self.happen(happening).await?;
            }
            github.webhooks_delivered().await;
            self.wake = self.service.turn(&github).await?;
            while let Ok(event) = self.events.try_recv() {
                self.react(event).await?;
            }
        }
    }

    async fn happen(&mut self, happening: Happening) -> Result<()> {
        let stage = &mut self.stage;
        let now = stage.github.now();
        let letter = match happening {
            Happening::Push => return stage.push_change(),
            Happening::Break(feature) => {
                let culprit = stage.break_feature(feature).await?;
                self.culprits.insert(feature.0, culprit);
                return Ok(());
            }
            Happening::AskToLand => {
                let (title, files) = stage.next_change();
                let pr = stage.propose(&stage.author, &title, files).await?;
                stage.reviewer.approve(&pr).await?;
                return stage.author.command(&pr, "/landbot land").await.map(drop);
            }
            Happening::Check(pr) => {
                return stage.github.report_check(&pr, CHECK, Conclusion::Success);
            }
            Happening::Mend(pr, feature) => {
                let branch = stage.author.pr(&pr).await?.head_branch;
                stage.commit(
                    &stage.author,
                    &branch,
                    "Mend it",
                    vec![feature.source("total")],
                )?;
                stage.author.mark_ready(&pr).await?;
                stage.github.next_second().await;
                return stage.reviewer.approve(&pr).await.map(drop);
            }
            Happening::Count => {
                self.spent.push(stage.github.spent());
                return Ok(());
            }
            Happening::Comment => {
                self.webhooks += 1;
                let text = "Thanks, that looks good to me, with one nit.";
                return stage.reviewer.comment(&self.thread, text).await.map(drop);
            }
            Happening::Noise => stage.hooks.noise(self.random.usize(..)),
            Happening::Start(builder) => {
                let build = self.start_build(builder)?;
                let letter = (self.stage.hooks).status(&build.builder, &build.commit, "pending")?;
                let takes = Span::seconds(self.random.u64(5 * 60..45 * 60));
                self.enter(now + takes, Happening::Finish(build));
                letter
            }
            Happening::Finish(build) => {
                self.builds += 1;
                stage.lab.finish(&build, now).await?;
                let state = if build.is_red() { "failure" } else { "success" };
                stage.hooks.status(&build.builder, &build.commit, state)?
            }
        };
        self.webhooks += 1;
        self.stage.hooks.send(&self.url, letter).await
    }

    fn start_build(&mut self, builder: usize) -> Result<Build> {
        let mut build = self.stage.start_build(builder_name(builder))?;
        let feature = Feature(builder / SET);
        let failure = if self.stage.is_broken(feature, &build.commit)? {
            Some(("Build", feature.log(LOG_LINES)))
        } else {
            (self.random.usize(..ONE_FLAKE_IN) == 0)
                .then(|| ("Test", lit_log(self.random.usize(..FLAKY_TESTS))))
        };
        if let Some((step, log)) = failure {
            build.fail(step, log);
        }
        Ok(build)
    }

    /// Each head of a pull request is checked, and each draft reapply is mended.
    async fn react(&mut self, event: Event) -> Result<()> {
        let now = self.stage.github.now();
        match event {
            Event::Push { branch, .. } => self.commits += usize::from(branch == MAIN),
            Event::PrHead { pr, .. } => {
                let view = self.stage.author.pr(&pr).await?;
                let mut features = self.culprits.keys().copied().map(Feature);
                match features.find(|it| view.title.contains(&format!("{} (", it.title()))) {
                    Some(feature) if view.draft => {
                        self.enter(now + MENDING_TAKES, Happening::Mend(pr, feature))
                    }
                    _ => self.enter(now + CHECK_TAKES, Happening::Check(pr)),
                }
            }
            Event::Dispatch { .. } | Event::Rerun { .. } => {}
        }
        Ok(())
    }

    /// The master logs a request just after it answers.
    async fn settled_requests(&self) -> Result<usize> {
        tokio::time::sleep(Duration::from_millis(500)).await;
        self.stage.lab.requests()
    }

    /// Each culprit must have one revert, and nothing else any. Returns how many are merged, and prints what
    /// landbot said of the others.
    async fn check_reverts(&self) -> Result<usize> {
        let mut reverts = self.stage.author.prs(PROJECT).await?;
        reverts.retain(|pr| pr.author == BOT_LOGIN && pr.title.starts_with("Revert"));
        for culprit in self.culprits.values() {
            let line = format!("This reverts commit {culprit}");
            let count = reverts.iter().filter(|pr| pr.body.contains(&line)).count();
            ensure!(count == 1, "the culprit {culprit} got {count} reverts");
        }
        ensure!(
            reverts.len() == self.culprits.len(),
            "an innocent commit got a revert: {reverts:#?}"
        );
        for revert in reverts.iter().filter(|pr| pr.merged_as.is_none()) {
            for comment in self.stage.author.comments(&revert.pr).await? {
                eprintln!("On the unmerged {}:\n{}", revert.title, comment.body);
            }
        }
        Ok(reverts.iter().filter(|pr| pr.merged_as.is_some()).count())
    }
}
