//! The builders. They skip commits, lag, overtake themselves, and fail for reasons of their own.

use landbot_core::{Sha, Span, Time, model::Colour};

use super::{
    Event, World,
    code::{Error, Repo, build},
    suite::TESTS,
};

pub const BUILD_JOB: &str = "app";
pub const BUILD_STEP: &str = "app / build";
pub const SUITE_STEP: &str = "app / check";
pub const CHECKOUT_STEP: &str = "tests / checkout";
pub const TESTS_STEP: &str = "tests / build";

/// What a broken machine prints. The last two are worded as compile errors.
const MACHINE_FAULTS: [&str; 3] = [
    "fatal error: error in backend: IO failure on output stream: No space left on device",
    "/build/app/src/alpha.c:1:10: fatal error: cannot open file 'api.h': Input/output error",
    MISSING_HEADER,
];
/// A commit that sets the include path wrongly would print the same, so no log can show that this is the machine's fault.
pub const MISSING_HEADER: &str =
    "/usr/include/stdio.h:33:10: fatal error: 'stddef.h' file not found";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builder {
    /// Builds the app on a machine of its own, and stops at the first file that fails.
    Clean,
    /// Keeps its build directory, and so can show an error that the sources do not have.
    Incremental,
    /// Also builds the latest tests, and logs which commit that was.
    Suite,
    /// The same, but late, and with no word of which commit.
    Laggard,
}

impl Builder {
    pub fn name(self) -> &'static str {
        match self {
            Self::Clean => "clean",
            Self::Incremental => "incremental",
            Self::Suite => "suite",
            Self::Laggard => "laggard",
        }
    }

    pub fn builds_tests(self) -> bool {
        matches!(self, Self::Suite | Self::Laggard)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Passed,
    /// The sources have these, all in one repository.
    Broken(Vec<Error>),
    /// The sources do not have this.
    Phantom(Error),
    /// It built, and these of the app's tests failed.
    FailedTests(Vec<usize>),
    /// With its log.
    MachineFault(&'static str),
    /// The run is green, and did not build anything.
    Skipped,
    /// The run is green, because its build step is allowed to fail.
    Tolerated,
    Cancelled,
}

pub struct Run {
    pub builder: Builder,
    pub app: Sha,
    /// `None` until the build has checked them out.
    pub tests: Option<Sha>,
    pub started: Time,
    pub finished: Time,
    /// From when Buildbot lists it.
    pub listed: Time,
    pub verdict: Verdict,
}

impl Run {
    pub fn colour(&self) -> Colour {
        match self.verdict {
            Verdict::Passed | Verdict::Skipped | Verdict::Tolerated => Colour::Green,
            Verdict::Cancelled => Colour::Grey,
            _ => Colour::Red,
        }
    }

    pub fn shows(&self, error: &Error) -> bool {
        matches!(&self.verdict, Verdict::Broken(errors) if errors.contains(error))
    }

    pub fn revision(&self, repo: Repo) -> Option<&Sha> {
        match repo {
            Repo::App => Some(&self.app),
            Repo::Tests => self.tests.as_ref(),
        }
    }
}

impl World {
    /// Each builder is asked for the app's tip.
    pub fn request_builds(&mut self) {
        for builder in self.setup.builders.clone() {
            if self.is_stormy && self.chance(25) {
                continue;
            }
            let longest = match builder {
                Builder::Laggard if self.is_stormy => 600,
                _ => 40,
            };
            let app = self.hub.tip(Repo::App).clone();
            self.within(2..longest, Event::StartBuild(builder, app));
        }
    }

    pub fn start_build(&mut self, builder: Builder, app: Sha) {
        let seconds = self.dice.u64(self.setup.build_time.clone());
        let finished = self.second() + Span::seconds(seconds);
        self.runs.push(Run {
            builder,
            app,
            tests: None,
            started: self.second(),
            finished,
            listed: finished + Span::seconds(self.dice.u64(1..20)),
            verdict: Verdict::Cancelled,
        });
        self.within(1..seconds - 1, Event::Compile(self.runs.len() - 1));
    }

    pub(super) fn compile(&mut self, number: usize) {
        let (builder, app) = (self.runs[number].builder, &self.runs[number].app);
        let app = self.commits[app].tree;
        let mut errors = build(Repo::App, &app, &app);
        let flake = self.is_stormy.then(|| self.dice.u32(..100));
        let phantom = flake
            .filter(|_| errors.is_empty() && self.setup.tests.is_none())
            .and_then(|roll| self.phantom(number, roll));
        let verdict = match (flake, phantom) {
            (_, Some(error)) => Verdict::Phantom(error),
            (Some(0..4), _) => {
                Verdict::MachineFault(MACHINE_FAULTS[self.dice.usize(..MACHINE_FAULTS.len())])
            }
            (Some(4..7), _) => Verdict::Cancelled,
            (Some(7..25), _) if self.setup.skips_jobs => Verdict::Skipped,
            (Some(25..31), _) if self.setup.skips_jobs && !errors.is_empty() => Verdict::Tolerated,
            _ => {
                if errors.is_empty() && builder.builds_tests() {
                    let tests = self.hub.tip(Repo::Tests);
                    errors = build(Repo::Tests, &self.commits[tests].tree, &app);
                    self.runs[number].tests = Some(tests.clone());
                }
                // The others go on after an error.
                if builder == Builder::Clean {
                    let file = errors.first().map(|it| it.file());
                    errors.retain(|it| Some(it.file()) == file);
                }
                if errors.is_empty() && self.setup.tests.is_some() {
                    self.run_tests(&app, 0..TESTS)
                } else if errors.is_empty() {
                    Verdict::Passed
                } else {
                    Verdict::Broken(errors)
                }
            }
        };
        match verdict {
            Verdict::Passed | Verdict::Broken(_) | Verdict::FailedTests(_) => {}
            Verdict::Skipped | Verdict::Tolerated => self.count("green runs that prove nothing"),
            Verdict::Phantom(_) => self.count("errors that the sources do not have"),
            Verdict::MachineFault(_) | Verdict::Cancelled => self.count("flaky builds"),
        }
        self.runs[number].verdict = verdict;
        self.at(self.runs[number].listed, Event::ListBuild(number));
    }

    /// An error that the machine makes up. A stale build directory may show its error again. Any
    /// other machine does so by a rare accident, which is never the same as one before.
    fn phantom(&mut self, number: usize, roll: u32) -> Option<Error> {
        let (builder, app) = (
            self.runs[number].builder,
            self.commits[&self.runs[number].app].tree,
        );
        let used = |at: usize| Some(Error::undeclared(Repo::App, at, app.0[at].name?));
        let is_stale = builder == Builder::Incremental;
        let last = self.runs[..number].iter().rfind(|it| it.builder == builder);
        if let Some(Verdict::Phantom(error)) = last.map(|it| &it.verdict)
            && is_stale
            && roll >= 40
            && used(error.at) == Some(*error)
        {
            return Some(*error);
        }
        let is_new = |error: &Error| {
            let is_alike = |it: &Run| matches!(it.verdict, Verdict::Phantom(other) if other.name == error.name);
            !self.runs.iter().any(is_alike)
        };
        let errors: Vec<Error> = Repo::App.uses().filter_map(used).filter(is_new).collect();
        self.dice
            .choice(errors)
            .filter(|_| roll >= if is_stale { 82 } else { 96 })
    }

    pub(super) fn list_build(&mut self, number: usize) {
        let run = &self.runs[number];
        let is_overtaken = self.runs.iter().any(|other| {
            other.builder == run.builder
                && other.listed < run.listed
                && other.app != run.app
                && self.commits.holds(&other.app, &run.app)
        });
        let (app, line) = (
            run.app.clone(),
            format!(
                "build {number} on {} of {:?} and {:?}: {:?}",
                run.builder.name(),
                run.app,
                run.tests,
                run.verdict
            ),
        );
        let failed = (run.colour() == Colour::Red).then(|| run.builder.name());
        self.log(line);
        self.count("builds");
        if is_overtaken {
            self.count("builds out of order");
        }
        self.hook_status(app, failed);
    }
}
