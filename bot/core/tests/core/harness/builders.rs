//! Builds of the watched branch, and the steps that a build, a rebuild or a check reports.

use landbot_core::{
    Sha, Span, Time,
    model::{Build, BuildHistory, Colour, Details, Failure},
    policy::Globs,
    record::{RebuildJob, RerunJob},
    world::{Allowance, BuilderSet, RebuildOffer, RebuildStatus},
};

use super::{
    compiler::compile,
    forge::{compiler, tests},
    repository::Tree,
};

/// `logged` says which commit of the tests it took, `silent` does not, and `plain` takes none.
/// `incremental` keeps its directory from build to build.
pub const POLICY: &str = r#"
[[builders]]
names = ["logged*"]
source = "actions"
uses = [{ repo = "acme/tests", step = "Checkout tests" }]

[[builders]]
names = ["silent*"]
source = "actions"
uses = [{ repo = "acme/tests" }]

[[builders]]
names = ["plain*"]
source = "actions"

[[builders]]
names = ["incremental*"]
source = "checks"
"#;

/// The job in which each builder builds.
pub const JOB: &str = "build";

/// How a job ends.
pub enum Ending {
    Passes,
    /// While it builds `compiler` or `tests`, with this log.
    Fails(&'static str, String),
}

impl Ending {
    pub fn of_sources(compiler: &Tree, tests: &Tree) -> Self {
        let logs = [("compiler", compiler), ("tests", tests)]
            .map(|(part, sources)| (part, compile(part, sources, compiler)));
        let failed = logs.into_iter().find(|(_, log)| !log.is_empty());
        failed.map_or(Self::Passes, |(part, log)| Self::Fails(part, log))
    }

    pub fn report(&self, job: &str) -> (Colour, Details) {
        let step = |part| format!("{job} / Build {part}");
        let mut details = Details::default();
        details.passed_steps.push(format!("{job} / Checkout tests"));
        let Self::Fails(failed, log) = self else {
            details.passed_steps.extend(["compiler", "tests"].map(step));
            details.passed_jobs.push(job.to_owned());
            return (Colour::Green, details);
        };
        match *failed {
            "compiler" => details.skipped_steps.push(step("tests")),
            _ => details.passed_steps.push(step("compiler")),
        }
        let diagnosis = landbot_blame::diagnose(format!("{log}\n").as_bytes()).unwrap();
        details.failures.push(Failure::new(step(failed), diagnosis));
        (Colour::Red, details)
    }
}

/// The steps of a run that is green although the compiler's build did not pass in it.
pub fn hollow_pass(how: &str) -> Details {
    let step = vec![format!("{JOB} / Build compiler")];
    let mut details = Details {
        passed_steps: vec!["changes / Filter paths".to_owned()],
        passed_jobs: vec!["changes".to_owned()],
        ..Details::default()
    };
    match how {
        "omits-job" => return details,
        "skips-job" => details.skipped_jobs.push(JOB.to_owned()),
        "skips-step" => details.skipped_steps = step,
        "tolerates" => details.tolerated_steps = step,
        _ => panic!("a build cannot end as {how:?}"),
    }
    if details.skipped_jobs.is_empty() {
        details.passed_steps.push(format!("{JOB} / Checkout tests"));
        details.passed_jobs.push(JOB.to_owned());
    }
    details
}

/// A build that has taken its commits and has yet to finish.
pub struct Running {
    pub builder: String,
    pub started: Time,
    pub worker: Option<String>,
    pub compiler: Sha,
    pub tests: Sha,
}

#[derive(Default)]
pub struct Builders {
    pub running: Vec<Running>,
    finished: Vec<Build>,
    pub has_rebuilder: bool,
    pub allows_reruns: bool,
    pub reruns: Vec<RerunJob>,
    pub rebuilds: Vec<(RebuildJob, RebuildStatus)>,
}

impl Builders {
    pub fn finish(&mut self, run: Running, (colour, mut details): (Colour, Details), now: Time) {
        let has_checkout = (details.passed_steps.iter()).any(|it| it.ends_with("Checkout tests"));
        if run.builder.starts_with("logged") && has_checkout {
            let id = run.tests.short().to_owned();
            details.checkouts.insert(tests(), vec![id]);
        }
        let number = self.finished.len() + 1;
        self.finished.push(Build {
            id: format!("run-{number}"),
            builder: run.builder,
            url: format!("https://ci.example.org/runs/{number}"),
            repo: compiler(),
            commit: run.compiler,
            started: run.started,
            finished: now,
            colour,
            worker: run.worker,
            details: Some(details),
        });
    }

    /// As the engine does, this leaves out the steps of a green build that logs no checkout.
    pub fn history(&self) -> BuildHistory {
        let mut history = BuildHistory::default();
        for mut build in self.finished.iter().cloned() {
            if build.colour == Colour::Green && !build.builder.starts_with("logged") {
                build.details = Some(Details {
                    codebases: build.codebases().to_vec(),
                    ..Details::default()
                });
            }
            history.add(build);
        }
        history
    }

    pub fn steps(&self, id: &str) -> Details {
        let build = self.finished.iter().find(|build| build.id == id);
        build.and_then(|build| build.details.clone()).unwrap()
    }

    pub fn allowance(&self) -> Allowance {
        let offer = RebuildOffer {
            serves: BuilderSet {
                repo: compiler(),
                builders: serde_json::from_str::<Globs>(r#"["*"]"#).unwrap(),
            },
            pins_others: true,
        };
        let reruns = BuilderSet {
            repo: compiler(),
            builders: serde_json::from_str::<Globs>(r#"["plain*"]"#).unwrap(),
        };
        Allowance {
            reruns: Vec::from_iter(self.allows_reruns.then_some(reruns)),
            offers: Vec::from_iter(self.has_rebuilder.then_some(offer)),
            per_incident: 10,
            per_test_incident: 10,
            per_day: 20,
            timeout: Span::hours(1),
        }
    }
}
