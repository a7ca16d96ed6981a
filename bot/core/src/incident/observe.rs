//! The one place that says what a build proves. Ranges, recovery, soaks, fixes, rebuilds and grades all ask here.

use landbot_blame::{Class, FailedTest, Signature, TestOutcome};

use crate::{
    model::{Build, Colour, Details, Failure},
    record::{Incident, Streak},
    world::{Fetch, Needs, World},
};

/// An error or some failing tests, and the step in which one builder had that.
#[derive(Clone, Copy)]
pub struct Symptom<'a> {
    pub signature: &'a Signature,
    pub class: Class,
    pub step: &'a str,
    /// If there are any, it is present while one of them fails, whatever its signature.
    pub tests: &'a [FailedTest],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Observation {
    Present,
    /// What would show it provably ran and passed.
    Absent,
    /// It was skipped, or the build stopped before it, or nobody can tell.
    Unknown,
}

impl Incident {
    pub(crate) fn symptom<'a>(&'a self, streak: &'a Streak) -> Symptom<'a> {
        Symptom {
            signature: &self.signature,
            class: self.error.class,
            step: &streak.step,
            tests: &streak.tests,
        }
    }
}

/// Whether one test failed in `build`, given how it failed in `step` of the same builder.
pub(crate) fn observe_test(
    world: World<'_>,
    build: &Build,
    step: &str,
    test: &FailedTest,
) -> Fetch<Observation> {
    let symptom = Symptom {
        signature: &Signature(String::new()),
        class: Class::Test,
        step,
        tests: std::slice::from_ref(test),
    };
    observe(world, build, symptom)
}

pub fn observe(world: World<'_>, build: &Build, symptom: Symptom<'_>) -> Fetch<Observation> {
    Ok(details(world, build)?.map_or(Observation::Unknown, |details| symptom.seen_in(details)))
}

/// A green build is listed without its steps, and they are read only when they are to prove something.
fn details<'a>(world: World<'a>, build: &'a Build) -> Fetch<Option<&'a Details>> {
    Ok(match (build.colour, &build.details) {
        (Colour::Grey, _) => None,
        (Colour::Green, details)
            if details.as_ref().is_none_or(|it| it.passed_steps.is_empty()) =>
        {
            let question = (build.repo.clone(), build.builder.clone(), build.id.clone());
            Some(world.facts.steps.get(&question)?)
        }
        (_, details) => details.as_ref(),
    })
}

impl Symptom<'_> {
    /// What the steps and logs of a build, a rebuild or a check say of it.
    pub(crate) fn seen_in(&self, details: &Details) -> Observation {
        if details.failures.iter().any(|it| self.is_in_failure(it)) {
            Observation::Present
        } else if !self.was_passed_over(details)
            && (self.has_passed(details) || self.has_failed_otherwise(details))
        {
            Observation::Absent
        } else {
            Observation::Unknown
        }
    }

    fn is_in_failure(&self, failure: &Failure) -> bool {
        if self.tests.is_empty() {
            (failure.errors_or_step().iter()).any(|it| it.signature() == *self.signature)
        } else {
            (failure.failed_tests().iter()).any(|it| self.tests.iter().any(|own| own.is_same(it)))
        }
    }

    /// Whether a step that failed got past it all the same.
    fn is_passed_in(&self, failure: &Failure) -> bool {
        let has_passed = |test| {
            matches!(
                failure.tests.outcome(test),
                TestOutcome::Passed | TestOutcome::Flaky
            )
        };
        match self.tests {
            [] => stage(self.class).is_some() && stage(failure.class) > stage(self.class),
            tests => tests.iter().all(has_passed),
        }
    }

    /// Whether its step was skipped, or failed and was let pass.
    pub fn was_passed_over(&self, details: &Details) -> bool {
        let mut steps = details.skipped_steps.iter().chain(&details.tolerated_steps);
        steps.any(|step| step == self.step)
            || details.skipped_jobs.iter().any(|job| self.is_in(job))
    }

    /// A job that passed and lists no such step has had that step renamed or removed.
    fn has_passed(&self, details: &Details) -> bool {
        details.passed_steps.iter().any(|step| step == self.step)
            || details.passed_jobs.iter().any(|job| self.is_in(job))
    }

    fn is_in(&self, job: &str) -> bool {
        (self.step.strip_prefix(job)).is_some_and(|rest| rest.is_empty() || rest.starts_with(" / "))
    }

    fn has_failed_otherwise(&self, details: &Details) -> bool {
        let mut failures = details.failures.iter().filter(|it| it.step == self.step);
        failures.any(|it| self.is_passed_in(it))
    }

    /// Whether a failed check is without it, and failed no sooner than it would have. A check names its steps as it likes.
    pub(crate) fn is_reached_and_not_in(&self, details: &Details) -> bool {
        let mut failures = details.failures.iter();
        self.seen_in(details) != Observation::Present
            && match self.class {
                Class::Test | Class::Crash => failures.any(|it| self.is_passed_in(it)),
                _ => failures.all(|it| stage(it.class) >= stage(self.class)),
            }
    }

    /// Whether `build` stopped at a build error in its step, which may be this one or may hide it.
    pub(crate) fn step_broke_in(&self, build: &Build) -> bool {
        (build.failures().iter()).any(|it| it.step == self.step && it.class.is_build_breakage())
    }
}

/// How far a build gets before it can fail so. A parallel build can fail to link before it has compiled everything.
fn stage(class: Class) -> Option<usize> {
    let stages: [&[Class]; 3] = [
        &[Class::Configure],
        &[Class::Compile, Class::Link],
        &[Class::Test],
    ];
    stages.iter().position(|it| it.contains(&class))
}

/// Why a green build does not show that all is well.
pub(crate) enum Gap<'a> {
    /// A job or step was skipped, or failed and was let pass.
    NotPassed(&'a str),
    /// Its source does not say what ran.
    NoSteps,
}

/// What keeps a green build from passing a soak. `earlier` are the builds of its builder before it.
pub(crate) fn gap_in<'a>(
    world: World<'a>,
    build: &'a Build,
    earlier: &'a [Build],
) -> Fetch<Option<Gap<'a>>> {
    /// How many earlier green builds are asked whether a step ever runs.
    const COMPARED: usize = 10;
    let Some(own) = details(world, build)? else {
        return Ok(Some(Gap::NoSteps));
    };
    let optional = world.group_of(build).map(|group| &group.optional_jobs);
    let matters = |name: &&String| {
        let mut parts = name.split(" / ").chain([name.as_str()]);
        !parts.any(|part| optional.is_some_and(|it| it.matches(part)))
    };
    if let Some(name) = own
        .skipped_jobs
        .iter()
        .chain(&own.tolerated_steps)
        .find(matters)
    {
        return Ok(Some(Gap::NotPassed(name)));
    }
    // Most jobs have steps for a failure or for another platform, which no green build ever runs.
    let skipped: Vec<&String> = own.skipped_steps.iter().filter(matters).collect();
    if !skipped.is_empty() {
        let mut ran: Vec<&String> = earlier
            .iter()
            .flat_map(Build::failures)
            .map(|it| &it.step)
            .collect();
        let mut needs = Needs::default();
        for other in earlier
            .iter()
            .rev()
            .filter(|it| it.colour == Colour::Green)
            .take(COMPARED)
        {
            ran.extend(
                needs
                    .gather(details(world, other))
                    .into_iter()
                    .flatten()
                    .flat_map(|it| &it.passed_steps),
            );
        }
        needs.settle()?;
        if let Some(step) = skipped.into_iter().find(|step| ran.contains(step)) {
            return Ok(Some(Gap::NotPassed(step)));
        }
    }
    Ok((own.passed_steps.is_empty() && own.passed_jobs.is_empty()).then_some(Gap::NoSteps))
}
