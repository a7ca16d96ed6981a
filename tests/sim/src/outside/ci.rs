//! The lab as a Buildbot shows it. The real reader makes errors of its logs.

use anyhow::Result;
use async_trait::async_trait;
use landbot::{
    ci::buildbot,
    ports::{Ci, CiKind, Listing, Wanted},
};
use landbot_core::{
    Span, Time,
    model::{Build, Details, Failure},
    policy::Uses,
};

use super::{Outside, Service};
use crate::world::{
    World,
    code::{Error, Flaw, Repo, Tree},
    lab::{BUILD_JOB, BUILD_STEP, Builder, CHECKOUT_STEP, Run, SUITE_STEP, TESTS_STEP, Verdict},
    suite::{TESTS, test_name},
};

/// As in the real adapter.
const OVERLAP: Span = Span::seconds(60);

const STOPPED: &str = "ninja: build stopped: subcommand failed.\n";

fn build(number: usize, run: &Run) -> Build {
    Build {
        id: number.to_string(),
        builder: run.builder.name().to_owned(),
        url: format!("http://127.0.0.1:1/builds/{number}"),
        repo: Repo::App.name(),
        commit: run.app.clone(),
        started: run.started,
        finished: run.finished,
        colour: run.colour(),
        worker: Some(run.builder.name().to_owned()),
        details: None,
    }
}

/// A failed step, as the real reader makes it out from the log of these errors.
pub(super) fn failure_of(step: &str, errors: &[Error], tree: &Tree) -> Result<Failure> {
    let mut log: String = errors.iter().map(|it| it.printed(tree)).collect();
    log += match errors.first().map(|it| it.flaw) {
        Some(Flaw::MissingSource) => "-- Configuring incomplete, errors occurred!\n",
        Some(Flaw::Undefined) => "collect2: error: ld returned 1 exit status\n",
        Some(Flaw::Undeclared) | None => STOPPED,
    };
    read(step, &log)
}

/// The failed step of a run of so many tests, as the real reader makes it out from lit's log.
pub(super) fn failure_of_tests(failed: &[usize], ran: usize) -> Result<Failure> {
    let names = || (1..).zip(failed.iter().map(|it| test_name(*it)));
    let each =
        String::from_iter(names().map(|(at, name)| format!("FAIL: {name} ({at} of {ran})\n")));
    let listed = String::from_iter(names().map(|(_, name)| format!("  {name}\n")));
    let count = failed.len();
    let log = format!(
        "-- Testing: {ran} tests, 2 workers --\n{each}Failed Tests ({count}):\n{listed}\n\
         Testing Time: 1.00s\n\nTotal Discovered Tests: {ran}\n  Passed: {}\n  Failed: {count}\n",
        ran - count
    );
    read(SUITE_STEP, &log)
}

fn read(step: &str, log: &str) -> Result<Failure> {
    Ok(Failure::new(
        step.to_owned(),
        landbot_blame::diagnose(log.as_bytes())?,
    ))
}

fn details(world: &World, run: &Run, uses: &[Uses]) -> Result<Details> {
    let mut details = Details {
        is_fresh: run.builder == Builder::Clean,
        ..Details::default()
    };
    let mut pass = |job: &str, steps: &[&str]| {
        details.passed_jobs.push(job.to_owned());
        (details.passed_steps).extend(steps.iter().map(|it| (*it).to_owned()));
    };
    pass("changes", &["changes / filter"]);
    if run.verdict == Verdict::Passed || run.tests.is_some() {
        pass(BUILD_JOB, &[BUILD_STEP, SUITE_STEP]);
    }
    if let Some(tests) = &run.tests {
        match run.verdict {
            Verdict::Passed => pass("tests", &[CHECKOUT_STEP, TESTS_STEP]),
            _ => details.passed_steps.push(CHECKOUT_STEP.to_owned()),
        }
        let logged = uses.iter().filter(|uses| uses.step.is_some());
        details.checkouts = logged
            .map(|uses| (uses.repo.clone(), vec![tests.short().to_owned()]))
            .collect();
    }
    let step = [BUILD_STEP, TESTS_STEP][usize::from(run.tests.is_some())];
    let tree = &world.commits[run.tests.as_ref().unwrap_or(&run.app)].tree;
    match &run.verdict {
        Verdict::Passed | Verdict::Cancelled => {}
        Verdict::Skipped => details.skipped_jobs.push(BUILD_JOB.to_owned()),
        Verdict::Tolerated => details.tolerated_steps.push(step.to_owned()),
        Verdict::Broken(errors) => details.failures.push(failure_of(step, errors, tree)?),
        Verdict::Phantom(error) => details.failures.push(failure_of(step, &[*error], tree)?),
        Verdict::FailedTests(failed) => {
            details.passed_steps.push(BUILD_STEP.to_owned());
            details.failures.push(failure_of_tests(failed, TESTS)?);
        }
        Verdict::MachineFault(log) => details
            .failures
            .push(read(step, &format!("{log}\n{STOPPED}"))?),
    }
    Ok(details)
}

#[async_trait]
impl Ci for Outside {
    fn kind(&self) -> &'static CiKind {
        &buildbot::KIND
    }

    async fn finished(&self, wanted: Wanted<'_>, since: Option<Time>) -> Result<Listing> {
        self.read(Service::Buildbot, "list builds", |world| {
            let since = since.map(|since| OVERLAP.before(since));
            let runs = world.runs.iter().enumerate();
            let listed = runs.filter(|(_, run)| {
                run.listed <= world.now && Some(run.finished) >= since && wanted(run.builder.name())
            });
            let names = world.setup.builders.iter().map(|it| it.name());
            Listing {
                builders: names.filter(|it| wanted(it)).map(str::to_owned).collect(),
                builds: listed.map(|(number, run)| build(number, run)).collect(),
                read_to: None,
            }
        })
        .await
    }

    async fn details(&self, build: &Build, uses: &[Uses]) -> Result<Details> {
        let number: usize = build.id.parse()?;
        self.read(Service::Buildbot, format!("logs of {number}"), |world| {
            details(world, &world.runs[number], uses)
        })
        .await?
    }

    async fn trail(&self, _: &str) -> Result<Option<Vec<Build>>> {
        unreachable!("only the command line follows a build's address")
    }
}
