//! Joins red builds into incidents, by the signatures of their errors and the names of their failing tests.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet, HashSet},
};

use landbot_blame::{BuildError, Class, Signature};

use super::{failing_tests, range};
use crate::{
    model::{Build, Colour, Failure, RepoName, Revision, Span, Time},
    record::{BuildRef, Incident, Streak},
    world::{CommitStatus, Fetch, World},
};

/// A red build older than this opens no incident.
const NEWS: Span = Span::hours(7 * 24);

/// All incidents by their ids. Those that have changed are owned.
pub(super) type Incidents<'a> = BTreeMap<String, Cow<'a, Incident>>;

/// The incidents that new red builds of the commits of `repo` open or add to.
pub fn correlate(world: World<'_>, repo: &RepoName) -> Fetch<Vec<Incident>> {
    let known: HashSet<&String> = world
        .state
        .incidents
        .values()
        .flat_map(|incident| &incident.builds)
        .collect();
    let mainline = world.mainline(repo)?;
    let red = world
        .facts
        .builds
        .get(repo)?
        .builders
        .values()
        .flatten()
        .filter(|build| build.colour == Colour::Red);
    let red = red.filter(|build| {
        !build.failures().is_empty()
            && build.finished + NEWS > world.now
            && !known.contains(&build.id)
    });
    let mut fresh: Vec<(usize, &Build)> = red
        .filter_map(|build| Some((mainline.position(&build.commit)?, build)))
        .collect();
    fresh.retain(|(_, build)| {
        let mute = world.state.mute_on(repo, &build.builder, build.finished);
        mute.is_none()
    });
    if fresh.is_empty() {
        return Ok(Vec::new());
    }
    fresh.sort_by_key(|(position, build)| (*position, build.started));

    let mut incidents = stored(world);
    for (_, build) in fresh {
        for failure in build.failures() {
            match failure.failed_tests() {
                [] => place(world, &mut incidents, build, failure)?,
                _ => failing_tests::place(world, &mut incidents, build, failure)?,
            }
        }
    }
    Ok(incidents
        .into_values()
        .filter(|incident| matches!(incident, Cow::Owned(_)))
        .map(Cow::into_owned)
        .collect())
}

pub(super) fn stored(world: World<'_>) -> Incidents<'_> {
    (world.state.incidents.iter())
        .map(|(id, incident)| (id.clone(), Cow::Borrowed(incident)))
        .collect()
}

/// Adds `build` to the incidents of the errors of `failure`, and opens incidents for the rest.
pub(super) fn place(
    world: World<'_>,
    incidents: &mut Incidents<'_>,
    build: &Build,
    failure: &Failure,
) -> Fetch<()> {
    let mark = BuildRef::of(world, build)?;
    let all = failure.errors_or_step();
    let class = if all.len() > failure.errors.len() {
        Class::Unknown
    } else {
        failure.class
    };
    let errors: Vec<(Signature, &BuildError)> = (all.iter())
        .filter(|error| {
            error.class == class || (error.class.is_build_breakage() && class.is_build_breakage())
        })
        .map(|error| (error.signature(), error))
        .collect();
    let mut unexplained = errors.clone();
    for incident in incidents.values_mut() {
        let Some((_, error)) = errors
            .iter()
            .find(|(signature, _)| *signature == incident.signature)
        else {
            continue;
        };
        if !is_same_outbreak(world, incident, &mark)? {
            continue;
        }
        let incident = incident.to_mut();
        let came_with: Vec<Signature> = incident
            .other_errors
            .iter()
            .map(BuildError::signature)
            .collect();
        // One fault shows as different errors in a file from compiler to compiler.
        unexplained.retain(|(signature, other)| {
            *signature != incident.signature
                && !came_with.contains(signature)
                && (other.file.is_none() || other.file != error.file)
        });
        if add(world, incident, build, failure, &mark)? {
            // Blame reads their lines in the witness's sources, so all must come from its log.
            incident.error = (*error).clone();
            let others = errors.iter().filter(|(it, _)| came_with.contains(it));
            incident.other_errors = others
                .filter(|(_, other)| other != error)
                .map(|(_, other)| (*other).clone())
                .collect();
        }
    }
    let earlier = earlier_errors(world, build)?;
    while !unexplained.is_empty() {
        let (signature, error) = unexplained.remove(0);
        // Errors that the builder has shown apart have their own causes, though other errors hid that.
        let came_together = |(other_signature, other): &(Signature, &BuildError)| {
            other.file.is_none()
                || other.file == error.file
                || (earlier.iter())
                    .all(|it| it.contains(&signature) == it.contains(other_signature))
        };
        let others: Vec<_>;
        (others, unexplained) = unexplained.into_iter().partition(came_together);
        let incident = open(incidents, build, failure, &mark, error.clone());
        incident.other_errors = others.iter().map(|(_, error)| (*error).clone()).collect();
    }
    Ok(())
}

/// The day, and the first number that is free on it.
pub(super) fn unused_id(opened: Time, is_taken: impl Fn(&str) -> bool) -> String {
    let day = opened.format("%Y%m%d");
    let mut ids = (1..).map(|number| format!("{day}-{number}"));
    ids.find(|id| !is_taken(id)).unwrap_or_default()
}

/// Adds an incident for `error`, with `build` as its witness.
pub(super) fn open<'i>(
    incidents: &'i mut Incidents<'_>,
    build: &Build,
    failure: &Failure,
    mark: &BuildRef,
    error: BuildError,
) -> &'i mut Incident {
    let id = unused_id(build.finished, |id| incidents.contains_key(id));
    let incident = Incident {
        id: id.clone(),
        signature: error.signature(),
        error,
        other_errors: Vec::new(),
        tests: Vec::new(),
        unlisted_tests: 0,
        witness: build.id.clone(),
        builds: BTreeSet::from([build.id.clone()]),
        streaks: vec![streak(build, failure, mark)],
        finding: None,
        rebuilds: None,
        reruns: Vec::new(),
        gone: None,
        questioned: Vec::new(),
        responses: Vec::new(),
        history: Default::default(),
        has_tripped: false,
        opened: build.finished,
        ended: None,
    };
    incidents.entry(id).or_insert(Cow::Owned(incident)).to_mut()
}

/// The errors of each build that the builder has failed before `build`. A green one between them may have built nothing.
fn earlier_errors(world: World<'_>, build: &Build) -> Fetch<Vec<BTreeSet<Signature>>> {
    let builds = world
        .facts
        .builds
        .get(&build.repo)?
        .builds_of(&build.builder);
    let signatures = |red: &Build| {
        let errors = red.failures().iter().flat_map(|it| &it.errors);
        errors.map(BuildError::signature).collect()
    };
    let earlier = builds
        .iter()
        .filter(|it| it.colour == Colour::Red && it.finished < build.finished);
    Ok(earlier.map(signatures).collect())
}

/// An error that comes back after a pass, or after its culprit's revert, has a new cause.
pub(super) fn is_same_outbreak(
    world: World<'_>,
    incident: &Incident,
    red: &BuildRef,
) -> Fetch<bool> {
    if let Some(culprit) = incident.culprit()
        && let CommitStatus::Reverted { by }
        | CommitStatus::Reapplied {
            reverted_by: by, ..
        } = world.status_of(&culprit)?
        && red.contains(world, &culprit.repo.commit(&by))?
    {
        return Ok(false);
    }
    match incident.first_pass(world)? {
        Some(pass) => Ok(!range::follows(world, red, &pass)?),
        None => Ok(incident.ended.is_none()),
    }
}

pub(super) fn streak(build: &Build, failure: &Failure, mark: &BuildRef) -> Streak {
    Streak {
        home: build.repo.clone(),
        step: failure.step.clone(),
        tests: Vec::new(),
        good: None,
        first: mark.clone(),
        last: mark.clone(),
    }
}

/// Whether `mark` takes the place of the streak's last build. A late build of an older commit does not, even if it
/// had more of another repository.
fn is_further(world: World<'_>, streak: &Streak, mark: &BuildRef) -> Fetch<bool> {
    let [last, new] =
        [&streak.last, mark].map(|it| it.revisions.get(&streak.home).and_then(Revision::low));
    let mainline = world.mainline(&streak.home)?;
    let is_older =
        (last.zip(new)).is_some_and(|(last, new)| last != new && mainline.contains(last, new));
    Ok(!is_older && !range::follows(world, &streak.last, mark)?)
}

/// Returns whether `build` is now the witness.
pub(super) fn add(
    world: World<'_>,
    incident: &mut Incident,
    build: &Build,
    failure: &Failure,
    mark: &BuildRef,
) -> Fetch<bool> {
    if !incident.builds.insert(build.id.clone()) {
        return Ok(false);
    }
    let lead = &incident.lead().first;
    let is_earliest = range::follows(world, lead, mark)?
        && (lead.revisions != mark.revisions || lead.builder == mark.builder);
    match incident
        .streaks
        .iter_mut()
        .find(|streak| streak.home == build.repo && streak.builder() == build.builder)
    {
        Some(streak) if range::follows(world, &streak.first, mark)? => {
            streak.first = mark.clone();
            streak.good = None;
        }
        Some(streak) if is_further(world, streak, mark)? => streak.last = mark.clone(),
        Some(_) => {}
        None => incident.streaks.push(streak(build, failure, mark)),
    }
    if is_earliest {
        incident.witness.clone_from(&build.id);
    }
    Ok(is_earliest)
}
