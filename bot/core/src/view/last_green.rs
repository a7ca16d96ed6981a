//! The last commit that was green on every builder. Only a build of that very commit speaks for it.

use serde::{Deserialize, Serialize};

use crate::{
    incident::observe::{Observation, gap_in, observe},
    model::{Build, BuildHistory, Colour, Mainline, RepoName, Sha, Span, Time},
    record::CommitSummary,
    world::{Fetch, Needs, World},
};

/// How many commits with only green builds are searched for one whose builds skipped nothing.
const MOST_EXAMINED: usize = 20;
/// A builder that has never built is waited for until the others have been building for this long.
const FIRST_BUILD: Span = Span::hours(7 * 24);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastGreen {
    #[serde(flatten)]
    pub summary: CommitSummary,
    /// When the last of its builds finished.
    pub finished: Time,
    /// How many commits have landed since.
    pub behind: usize,
}

/// The newest commit that the facts at hand prove green, and what is needed to judge a newer one.
pub fn last_green(world: World<'_>, repo: &RepoName) -> (Option<LastGreen>, Needs) {
    let mut needs = Needs::default();
    let (Ok(history), Ok(mainline)) = (
        world.facts.builds.get(repo),
        world.facts.mainlines.get(repo),
    ) else {
        return (None, needs);
    };
    let builders = builders_that_count(world, repo, history);
    let slowest = builders.iter().min_by_key(|builds| builds.len());
    // With a source that cannot be read, there may be builders that landbot does not know of.
    let Some(slowest) = slowest.filter(|_| history.trouble.is_none()) else {
        return (None, needs);
    };
    let mut commits = Vec::from_iter(mainline.furthest_first(slowest).iter().map(|it| &it.commit));
    commits.dedup();
    let all_green = commits.into_iter().filter_map(|sha| {
        let builds = builders.iter().map(|builds| green_build(builds, sha));
        Some((mainline.get(sha)?, builds.collect::<Option<Vec<_>>>()?))
    });
    for (commit, builds) in all_green.take(MOST_EXAMINED) {
        match all_ran_everything(world, mainline, &builds) {
            Ok(true) => {
                let finished = builds.iter().map(|(it, _)| it.finished).max();
                let found = finished.map(|finished| LastGreen {
                    summary: CommitSummary::of(repo, commit),
                    finished,
                    behind: mainline.after(&commit.sha).len(),
                });
                return (found, needs);
            }
            Err(more) if needs.0.is_empty() => needs = more,
            Ok(false) | Err(_) => {}
        }
    }
    (None, needs)
}

/// The builds of each builder that is neither muted nor retired.
fn builders_that_count<'a>(
    world: World<'_>,
    repo: &RepoName,
    history: &'a BuildHistory,
) -> Vec<&'a [Build]> {
    let retired = history.retired();
    let mut firsts = history.builders.values().filter_map(|it| it.first());
    let is_new = !firsts.any(|it| it.finished + FIRST_BUILD < world.now);
    let counting = history.builders.iter().filter(|(name, builds)| {
        (is_new || !builds.is_empty())
            && !retired.contains(name)
            && world.state.mute_on(repo, name, world.now).is_none()
    });
    counting.map(|(_, builds)| builds.as_slice()).collect()
}

/// A build, and those of its builder before it.
type InTurn<'a> = (&'a Build, &'a [Build]);

/// The builder's latest build of `commit` that has a result, if that is green.
fn green_build<'a>(builds: &'a [Build], commit: &Sha) -> Option<InTurn<'a>> {
    let at = (builds.iter()).rposition(|it| it.colour != Colour::Grey && it.commit == *commit)?;
    (builds[at].colour == Colour::Green).then(|| (&builds[at], &builds[..at]))
}

fn all_ran_everything<'a>(
    world: World<'a>,
    mainline: &Mainline,
    builds: &[InTurn<'a>],
) -> Fetch<bool> {
    let mut needs = Needs::default();
    for &(build, earlier) in builds {
        if needs
            .gather(gap_in(world, build, earlier))
            .flatten()
            .is_some()
        {
            return Ok(false);
        }
        // A run that leaves out the job that failed does not even list it as skipped.
        for incident in world
            .state
            .incidents
            .values()
            .filter(|it| it.ended.is_none())
        {
            let streak = incident.streaks.iter().find(|it| {
                let failed = it.first.revisions.get(&build.repo).and_then(|it| it.low());
                it.home == build.repo
                    && it.builder() == build.builder
                    && failed.is_some_and(|failed| mainline.contains(&build.commit, failed))
            });
            let seen =
                streak.and_then(|it| needs.gather(observe(world, build, incident.symptom(it))));
            if seen.is_some_and(|it| it != Observation::Absent) {
                return Ok(false);
            }
        }
    }
    needs.settle().map(|()| true)
}
