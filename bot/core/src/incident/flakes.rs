//! Finds the tests that fail and then pass with nothing relevant changed.
//!
//! A test's history is its builder's builds: each lists the tests that failed, and shows whether the suite ran.

use std::collections::BTreeMap;

use landbot_blame::{Extent, FailedTest};

use super::observe::{Observation, observe_test};
use crate::{
    model::{Build, Colour, Commit, CommitRef, Failure, RepoName, Span, is_logged_as},
    record::{FlakyTest, TestFailure},
    text::spelling,
    world::{Fetch, Needs, World},
};

/// How long a test counts as flaky after it last flaked. A red build stops being news sooner than that.
const MEMORY: Span = Span::hours(14 * 24);
/// A test that fails so many builds in a row is broken, even if it is flaky too.
pub(crate) const IN_A_ROW: usize = 3;
/// How many of a builder's latest builds are searched for flakes. The earlier ones were when they were new.
const LATEST_BUILDS: usize = 6;
/// When more tests than this fail in one step, it is no flake of any one of them.
const MOST_AT_ONCE: usize = 10;
/// Among more commits than this, any may be a fix.
const MOST_COMMITS: usize = 100;
const FAILURES_SHOWN: usize = 5;

/// One builder's green and red builds, in the order of the branch.
struct Line<'a> {
    world: World<'a>,
    builds: Vec<&'a Build>,
}

/// The records of the tests that the latest builds of the builders of `repo` show to be flaky.
pub fn find(world: World<'_>, repo: &RepoName) -> Fetch<Vec<FlakyTest>> {
    let (mut found, mut needs) = (BTreeMap::new(), Needs::default());
    for builds in world.facts.builds.get(repo)?.builders.values() {
        let latest = &builds[builds.len().saturating_sub(LATEST_BUILDS)..];
        for build in latest.iter().filter(|it| world.now < it.finished + MEMORY) {
            for failure in build.failures() {
                let mut flaky: Vec<&FailedTest> = failure.tests.flaky.iter().collect();
                let few = Some(failure.failed_tests()).filter(|it| it.len() <= MOST_AT_ONCE);
                for test in few.into_iter().flatten() {
                    let line = Line::of(world, build)?;
                    if needs.gather(line.shows_a_flake(build, &failure.step, test)) == Some(true) {
                        flaky.push(test);
                    }
                }
                for test in flaky {
                    let last = found.entry(&test.name).or_insert(build.finished);
                    *last = build.finished.max(*last);
                }
            }
        }
    }
    needs.settle()?;
    let mut records = Vec::new();
    for (name, last) in found {
        let until = last + MEMORY;
        if world
            .state
            .flaky_test(repo, name, world.now)
            .is_none_or(|it| it.until < until)
        {
            records.push(FlakyTest {
                until,
                ..rate(world, repo, name)?
            });
        }
    }
    Ok(records)
}

/// Whether the failure of `test` in `build` is put down to its being flaky, and so opens no incident.
pub(super) fn is_excused(world: World<'_>, build: &Build, test: &FailedTest) -> Fetch<bool> {
    if world
        .state
        .flaky_test(&build.repo, &test.name, world.now)
        .is_none()
    {
        return Ok(false);
    }
    let line = Line::of(world, build)?;
    let up_to = line.builds.iter().rev().skip_while(|it| it.id != build.id);
    Ok(up_to.take_while(|it| has_failed(it, &test.name)).count() < IN_A_ROW)
}

/// Whether `build` is red only for tests that are known to be flaky.
pub(crate) fn is_only_flaky(world: World<'_>, build: &Build) -> Fetch<bool> {
    let is_listed = |it: &Failure| {
        !it.failed_tests().is_empty()
            && !it.tests.is_cut
            && it
                .tests
                .runs
                .iter()
                .all(|run| run.extent != Extent::Partial)
    };
    if build.colour != Colour::Red
        || build.failures().is_empty()
        || !build.failures().iter().all(is_listed)
    {
        return Ok(false);
    }
    for test in build.failures().iter().flat_map(Failure::failed_tests) {
        if !is_excused(world, build, test)? {
            return Ok(false);
        }
    }
    Ok(true)
}

pub(super) fn has_failed(build: &Build, name: &str) -> bool {
    let mut tests = build.failures().iter().flat_map(Failure::failed_tests);
    tests.any(|it| it.name == name)
}

/// How often a test has failed, on the builders where it has.
fn rate(world: World<'_>, repo: &RepoName, name: &str) -> Fetch<FlakyTest> {
    let shows = |build: &&Build| {
        let mut retried = build.failures().iter().flat_map(|it| &it.tests.flaky);
        has_failed(build, name) || retried.any(|it| it.name == name)
    };
    let ran = |build: &&Build| {
        build.colour == Colour::Green || build.failures().iter().any(|it| !it.tests.is_empty())
    };
    let (mut failures, mut runs) = (Vec::new(), 0);
    for builds in world.facts.builds.get(repo)?.builders.values() {
        if builds.iter().any(|it| shows(&it)) {
            failures.extend(builds.iter().filter(shows));
            runs += builds.iter().filter(ran).count();
        }
    }
    failures.sort_by_key(|it| std::cmp::Reverse(it.finished));
    let latest = failures.iter().take(FAILURES_SHOWN).map(|it| TestFailure {
        builder: it.builder.clone(),
        url: it.url.clone(),
        at: it.finished,
    });
    Ok(FlakyTest {
        repo: repo.clone(),
        name: name.to_owned(),
        failures: failures.len(),
        runs,
        latest: latest.collect(),
        until: world.now,
    })
}

impl<'a> Line<'a> {
    /// That of the builder of `build`.
    fn of(world: World<'a>, build: &Build) -> Fetch<Self> {
        let all = world
            .facts
            .builds
            .get(&build.repo)?
            .builds_of(&build.builder);
        let mut builds = world.mainline(&build.repo)?.furthest_first(all);
        builds.retain(|it| it.colour != Colour::Grey);
        builds.reverse();
        Ok(Self { world, builds })
    }

    /// Whether `test`, which failed in `step` of `red`, passed in the next build with nothing relevant changed.
    fn shows_a_flake(&self, red: &Build, step: &str, test: &FailedTest) -> Fetch<bool> {
        let world = self.world;
        let Some(at) = self.builds.iter().position(|it| it.id == red.id) else {
            return Ok(false);
        };
        let passes = |build| Ok(observe_test(world, build, step, test)? == Observation::Absent);
        let Some(&next) = self.builds.get(at + 1) else {
            return Ok(false);
        };
        if !passes(next)? {
            return Ok(false);
        }
        let Some(since) = self.between(red, next)? else {
            return Ok(false);
        };
        if since.is_empty()
            || world
                .state
                .flaky_test(&red.repo, &test.name, world.now)
                .is_some()
        {
            return Ok(true);
        }
        // What failed for long, or on several builders, was broken, even if the fix cannot be told.
        let failed = self.builds[..=at]
            .iter()
            .rev()
            .take_while(|it| has_failed(it, &test.name))
            .count();
        let mut incidents = world.state.incidents.values();
        let is_widespread = incidents.any(|it| {
            it.streaks.len() > 1
                && it.builds.contains(&red.id)
                && it.tests.iter().any(|own| own.is_same(test))
        });
        let Some(good) = at
            .checked_sub(failed)
            .filter(|_| failed < IN_A_ROW && !is_widespread)
        else {
            return Ok(false);
        };
        // Twice is too often for a fix that only an author or a file hints at.
        let is_again = self.builds[..good]
            .iter()
            .any(|it| has_failed(it, &test.name));
        match self.between(self.builds[good], self.builds[good + 1])? {
            Some(before) => Ok(!self.may_mend(&since, &before, test, is_again)?),
            None => Ok(false),
        }
    }

    /// The commits that `later` may have had and `earlier` may have lacked. `None` if they are unknown, or too many.
    fn between(
        &self,
        earlier: &Build,
        later: &Build,
    ) -> Fetch<Option<Vec<(CommitRef, &'a Commit)>>> {
        let (world, mut commits) = (self.world, Vec::new());
        for (repo, then) in world.revisions(earlier)? {
            let now = world.revision(later, &repo)?;
            let Some((from, to)) = then.low().zip(now.as_ref().and_then(|it| it.high())) else {
                return Ok(None);
            };
            let landed = world.mainline(&repo)?.between(from, to).iter();
            commits.extend(landed.map(|it| (repo.commit(&it.sha), it)));
        }
        Ok(Some(commits).filter(|it| it.len() <= MOST_COMMITS))
    }

    /// Whether one of `later` may have mended `test`, if one of `suspects` broke it.
    fn may_mend(
        &self,
        later: &[(CommitRef, &Commit)],
        suspects: &[(CommitRef, &Commit)],
        test: &FailedTest,
        only_plainly: bool,
    ) -> Fetch<bool> {
        let world = self.world;
        for (fix, commit) in later {
            for (suspect, original) in suspects {
                if spelling::claims_revert(&commit.message)
                    || (!only_plainly && commit.shares_an_author(original))
                    || world.names(&commit.message, &fix.repo, suspect)?
                {
                    return Ok(true);
                }
            }
        }
        let mut needs = Needs::default();
        let [fixed, suspected] = [later, suspects].map(|commits| {
            let paths = commits
                .iter()
                .filter_map(|(it, _)| needs.gather(world.facts.paths.get(it)));
            paths.flatten().collect::<Vec<&String>>()
        });
        needs.settle()?;
        // lit names a test `suite :: path`, and pytest `path::test`.
        let names = || {
            test.name
                .split("::")
                .map(str::trim)
                .chain(test.file.as_deref())
        };
        let is_the_test = |path: &str| names().any(|it| is_logged_as(path, &it.replace('\\', "/")));
        Ok(fixed
            .iter()
            .any(|path| is_the_test(path) || (!only_plainly && suspected.contains(path))))
    }
}
