//! The lab as a Buildbot shows it. The real reader makes errors of its logs.

use anyhow::Result;
use async_trait::async_trait;
use landbot::{
    build_log::failure,
    ci::buildbot,
    ports::{Ci, CiKind, Listing, Wanted},
};
use landbot_core::{
    Span, Time,
    model::{Build, Details},
    policy::Uses,
};

use super::{Outside, Service};
use crate::world::{
    World,
    code::Repo,
    lab::{BUILD_STEP, CHECKOUT_STEP, Run, TESTS_STEP, Verdict},
};

/// As in the real adapter.
const OVERLAP: Span = Span::seconds(60);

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

fn details(world: &World, run: &Run, uses: &[Uses]) -> Result<Details> {
    let mut details = Details::default();
    if let Some(tests) = &run.tests {
        details.passed_steps = vec![BUILD_STEP.to_owned(), CHECKOUT_STEP.to_owned()];
        let logged = uses.iter().filter(|uses| uses.step.is_some());
        details.checkouts = logged
            .map(|uses| (uses.repo.clone(), vec![tests.short().to_owned()]))
            .collect();
    }
    let errors = match &run.verdict {
        Verdict::Passed | Verdict::Cancelled => return Ok(details),
        Verdict::Broken(errors) => errors.as_slice(),
        Verdict::Phantom(error) => std::slice::from_ref(error),
        Verdict::DiskFull => &[],
    };
    let mut log = String::new();
    for error in errors {
        let commit = run.revision(error.repo).expect("it built that");
        log += &error.printed(&world.commits[commit].tree);
    }
    if errors.is_empty() {
        log +=
            "fatal error: error in backend: IO failure on output stream: No space left on device\n";
    }
    log += "ninja: build stopped: subcommand failed.\n";
    let step = [BUILD_STEP, TESTS_STEP][usize::from(run.tests.is_some())];
    let diagnosis = landbot_blame::diagnose(log.as_bytes())?;
    details.failures.push(failure(step.to_owned(), diagnosis));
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
