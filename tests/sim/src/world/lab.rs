//! The builders. They skip commits, lag, overtake themselves, and fail for reasons of their own.

use landbot_core::{Sha, Span, Time, model::Colour};

use super::{
    Event, World,
    code::{Error, LINES_IN_A_FILE, Repo, compile},
};

pub const BUILD_STEP: &str = "build";
pub const CHECKOUT_STEP: &str = "checkout-tests";
pub const TESTS_STEP: &str = "build-tests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Builder {
    /// Builds the app from nothing.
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
    DiskFull,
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
            Verdict::Passed => Colour::Green,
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

    pub(super) fn start_build(&mut self, builder: Builder, app: Sha) {
        let seconds = self.dice.u64(60..240);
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
        let mut errors = compile(Repo::App, &app, &app);
        let flake = self.is_stormy.then(|| self.dice.u32(..100));
        let mut uses = Repo::App
            .uses()
            .filter_map(|at| Some((at, app.0[at].name?)));
        let phantom = uses.find(|_| self.dice.bool());
        let verdict = match (flake, phantom) {
            (Some(0..4), _) => Verdict::DiskFull,
            (Some(4..7), _) => Verdict::Cancelled,
            (Some(7..25), Some((at, name)))
                if builder == Builder::Incremental && errors.is_empty() =>
            {
                let repo = Repo::App;
                Verdict::Phantom(Error { repo, at, name })
            }
            _ => {
                if errors.is_empty() && builder.builds_tests() {
                    let tests = self.hub.tip(Repo::Tests);
                    errors = compile(Repo::Tests, &self.commits[tests].tree, &app);
                    self.runs[number].tests = Some(tests.clone());
                }
                // The others go on after an error.
                if builder == Builder::Clean {
                    let file = errors.first().map(|it| it.at / LINES_IN_A_FILE);
                    errors.retain(|it| Some(it.at / LINES_IN_A_FILE) == file);
                }
                if errors.is_empty() {
                    Verdict::Passed
                } else {
                    Verdict::Broken(errors)
                }
            }
        };
        if !matches!(verdict, Verdict::Passed | Verdict::Broken(_)) {
            self.count("flaky builds");
        }
        self.runs[number].verdict = verdict;
        self.at(self.runs[number].listed, Event::ListBuild(number));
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
