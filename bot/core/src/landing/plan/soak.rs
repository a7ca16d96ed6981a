//! Whether the builders have shown a landed commit to be good.

use crate::{
    incident::{
        flakes::is_only_flaky,
        observe::{Gap, gap_in},
    },
    model::{BuilderHealth, Colour, Commit, CommitRef, RepoName, Span, Time, stamp},
    policy::{OnTimeout, Soak},
    record::{BuilderReport, BuilderState, SoakReport, SoakState},
    text::{count, list},
    world::{Fetch, Needs, World},
};

pub(super) struct Landed {
    pub commit: CommitRef,
    pub at: Time,
}

/// All of `soaks` as one. `landed` is `None` before the step lands.
pub(super) fn report(
    world: World<'_>,
    repo: &RepoName,
    soaks: &[&Soak],
    landed: Option<&Landed>,
) -> Fetch<Option<SoakReport>> {
    let mut reports = soaks
        .iter()
        .map(|soak| one(world, repo, soak, landed))
        .collect::<Fetch<Vec<_>>>()?;
    reports.sort_by_key(|report| report.state);
    let Some(mut worst) = reports.pop() else {
        return Ok(None);
    };
    for report in reports {
        if report.state == worst.state && !worst.text.contains(&report.text) {
            worst.text = format!("{}; the soak also {}", worst.text, report.text);
        }
        worst.until = worst.until.into_iter().chain(report.until).min();
        worst.estimate_seconds = worst
            .estimate_seconds
            .zip(report.estimate_seconds)
            .map(|(a, b)| a.max(b));
        worst.builders.extend(report.builders);
    }
    worst
        .builders
        .sort_by(|a, b| (&a.name, a.soaked).cmp(&(&b.name, b.soaked)));
    worst.builders.dedup_by(|a, b| a.name == b.name);
    Ok(Some(worst))
}

/// One builder's part in a soak.
struct Part<'a> {
    report: BuilderReport,
    home: Option<&'a RepoName>,
    /// Its furthest build holds the commit and is red.
    red: bool,
    builds_left: usize,
    /// Fewer commits than that are left to build, so it takes a commit that nobody has pushed yet.
    awaits_commit: bool,
    /// Why its latest green build with the commit does not count.
    gap: Option<Gap<'a>>,
}

fn parts<'a>(
    world: World<'a>,
    repo: &RepoName,
    soak: &Soak,
    landed: Option<&Landed>,
) -> Fetch<Vec<Part<'a>>> {
    let wanted = usize::from(soak.builds.get());
    let target = match landed {
        Some(landed) => world
            .mainline(repo)?
            .first_containing(&landed.commit.sha, landed.at),
        None => None,
    };
    let contains = |build| target.map_or(Ok(false), |sha| world.build_contains(build, repo, sha));
    let (mut parts, mut names, mut needs) = (Vec::new(), Vec::new(), Needs::default());
    for (home, history) in world.builds_using(repo)? {
        // A wildcard stands for the builders in use. One that is named outright is always waited for.
        let retired = history.retired();
        let counts = |name: &String| {
            soak.builders.patterns().contains(name)
                || (soak.builders.matches(name) && !retired.contains(&name))
        };
        for (name, builds) in history.builders.iter().filter(|(name, _)| counts(name)) {
            names.push(name.clone());
            if world.mute_on(home, name, world.now)?.is_some() {
                continue;
            }
            let (mut green, mut gap) = (0, None);
            for (at, build) in builds.iter().enumerate() {
                if green < wanted
                    && (build.colour == Colour::Green || is_only_flaky(world, build)?)
                    && contains(build)?
                {
                    gap = needs.gather(gap_in(world, build, &builds[..at])).flatten();
                    green += usize::from(gap.is_none());
                }
            }
            let furthest = world.furthest(builds)?;
            let mainline = world.mainline(home)?;
            let by_builds = BuilderHealth::of(builds, mainline);
            let state = match world.state.builder_health(home, name, &by_builds) {
                BuilderHealth::Green => BuilderState::Green,
                BuilderHealth::Red { .. } => BuilderState::Red,
                BuilderHealth::Unknown => BuilderState::Unknown,
            };
            let report = BuilderReport {
                name: name.clone(),
                state,
                lag: furthest.map(|build| mainline.after(&build.commit).len()),
                url: furthest.map(|build| build.url.clone()),
                soaked: green == wanted,
                usual_seconds: history
                    .usual_time(name)
                    .map(|span| span.duration().as_secs()),
            };
            let red = !report.soaked
                && matches!(by_builds, BuilderHealth::Red { .. })
                && furthest.map_or(Ok(false), contains)?
                && !furthest.map_or(Ok(false), |it| is_only_flaky(world, it))?;
            let unbuilt = furthest.map_or(mainline.commits(), |it| mainline.after(&it.commit));
            let brings_it = |commit: &&Commit| match (target, landed) {
                (Some(target), _) if home == repo => mainline.contains(&commit.sha, target),
                (_, Some(landed)) => commit.dated >= landed.at,
                (_, None) => false,
            };
            let own_commit = usize::from(landed.is_none() && home == repo);
            let coming = own_commit + unbuilt.iter().filter(brings_it).take(wanted).count();
            parts.push(Part {
                report,
                home: Some(home),
                red,
                builds_left: wanted - green,
                awaits_commit: coming < wanted - green,
                gap,
            });
        }
    }
    // A name that matches no builder may be one that is down or out of reach. It is not green.
    parts.extend(
        soak.builders
            .unmatched(&names)
            .into_iter()
            .map(|pattern| Part {
                report: BuilderReport {
                    name: pattern.to_owned(),
                    state: BuilderState::Unknown,
                    lag: None,
                    url: None,
                    soaked: false,
                    usual_seconds: None,
                },
                home: None,
                red: false,
                builds_left: wanted,
                awaits_commit: false,
                gap: None,
            }),
    );
    needs.settle().map(|()| parts)
}

fn one(
    world: World<'_>,
    repo: &RepoName,
    soak: &Soak,
    landed: Option<&Landed>,
) -> Fetch<SoakReport> {
    if soak.manual {
        let state = if landed.is_some() {
            SoakState::Waiting
        } else {
            SoakState::NotStarted
        };
        let text = "is done by hand: a maintainer must check that the change has taken effect, and then comment `/landbot skip-soak REASON` on the pull request that waits for it".to_owned();
        return Ok(SoakReport {
            state,
            builders: Vec::new(),
            text,
            until: None,
            estimate_seconds: None,
        });
    }
    let parts = parts(world, repo, soak, landed)?;
    let quorum = soak.quorum.map_or(parts.len(), |quorum| {
        usize::from(quorum.get()).min(parts.len())
    });
    let open: Vec<&Part<'_>> = parts.iter().filter(|part| !part.report.soaked).collect();
    let short_by = quorum.saturating_sub(parts.len() - open.len());
    let names =
        |parts: &[&Part<'_>]| list(parts.iter().map(|part| format!("`{}`", part.report.name)));
    let red: Vec<&Part<'_>> = open.iter().copied().filter(|part| part.red).collect();

    let which = if short_by < open.len() {
        format!("{short_by} of {}", names(&open))
    } else {
        names(&open)
    };
    let mut needed = format!(
        "needs {} on {which}",
        count(soak.builds.get().into(), "green build")
    );
    if let Some(home) = open
        .iter()
        .find_map(|part| part.home.filter(|home| *home != repo))
    {
        needed.push_str(&format!(
            " (a commit to {repo} starts no build by itself; the next commit to {home} does)"
        ));
    }
    needed.extend(open.iter().find_map(|part| {
        let name = &part.report.name;
        Some(match part.gap.as_ref()? {
            Gap::NotPassed(job) => format!(" (`{name}` was green, but `{job}` was skipped or failed; if that does not matter, list it in the policy's `optional_jobs`)"),
            Gap::NoSteps => format!(" (`{name}` was green, but I cannot read which steps it ran)"),
        })
    }));
    let trouble = world
        .builds_using(repo)?
        .iter()
        .find_map(|(_, history)| history.trouble.as_ref());
    if let Some(trouble) = trouble {
        needed.push_str(&format!(" ({trouble})"));
    }

    let since = landed.map_or(world.now, |landed| landed.at);
    let (earliest, deadline) = (since + soak.at_least, since + soak.timeout);
    let is_late = world.now >= deadline;
    let if_late = |outcome: &str| {
        format!(
            "; if it has not passed by {}, what waits for it {outcome}",
            stamp(deadline)
        )
    };
    let or_stop = match soak.on_timeout == OnTimeout::Stop && short_by > 0 {
        true => if_late("leaves the queue without landing"),
        false => String::new(),
    };
    let (state, text, until) = match landed {
        None if parts.is_empty() && !soak.builders.is_empty() => (
            SoakState::NotStarted,
            "has only muted builders".to_owned(),
            None,
        ),
        None => (SoakState::NotStarted, needed, None),
        Some(_) if short_by > 0 && is_late && soak.on_timeout == OnTimeout::Stop => (
            SoakState::TimedOut,
            format!("timed out after {}: it still {needed}", soak.timeout),
            None,
        ),
        // A quorum makes up for builders that are silent, not for one that is red with the commit.
        Some(_) if !red.is_empty() => (
            SoakState::Red,
            format!("is red on {}{or_stop}", names(&red)),
            None,
        ),
        Some(_)
            if !open.is_empty()
                && let Some(trouble) = trouble =>
        {
            (
                SoakState::Waiting,
                format!(
                    "cannot pass without {} while {trouble}{or_stop}",
                    names(&open)
                ),
                None,
            )
        }
        Some(_) if short_by == 0 && world.now >= earliest => {
            (SoakState::Passed, "has passed".to_owned(), None)
        }
        Some(_) if short_by == 0 => (
            SoakState::Waiting,
            format!(
                "is green so far, and must last at least {}, which is until {}",
                soak.at_least,
                stamp(earliest)
            ),
            Some(earliest),
        ),
        Some(_) if is_late && soak.on_timeout == OnTimeout::Land => (
            SoakState::Passed,
            format!(
                "timed out after {}, and the policy allows landing without {}",
                soak.timeout,
                names(&open)
            ),
            None,
        ),
        Some(_) if soak.on_timeout == OnTimeout::Land => (
            SoakState::Waiting,
            needed + &if_late("may land anyway"),
            Some(deadline),
        ),
        Some(_) => (
            SoakState::Waiting,
            needed + &or_stop,
            Some(deadline).filter(|_| soak.on_timeout != OnTimeout::Wait),
        ),
    };

    let mut times: Vec<u64> = open
        .iter()
        .filter(|part| !part.awaits_commit)
        .filter_map(|part| Some(part.report.usual_seconds? * part.builds_left as u64))
        .collect();
    times.sort_unstable();
    let building = if short_by == 0 {
        Some(0)
    } else {
        times.get(short_by - 1).copied()
    };
    let estimate_seconds = match state {
        SoakState::Passed => Some(0),
        SoakState::Red | SoakState::TimedOut => None,
        _ => building
            .map(|seconds| seconds.max(Span::between(world.now, earliest).duration().as_secs())),
    };
    Ok(SoakReport {
        state,
        builders: parts.into_iter().map(|part| part.report).collect(),
        text,
        until,
        estimate_seconds,
    })
}
