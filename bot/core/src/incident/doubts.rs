//! Reasons, beyond the log and the diffs, not to call the top suspect the culprit yet.

use landbot_blame::Class;

use super::{range, sightings::Sightings};
use crate::{
    model::{CommitRef, PrRef, Pull, RepoName},
    record::{Incident, commit_of},
    text::links::{self, Relation},
    world::{Fetch, World, links::dependents},
};

type Doubt = fn(World<'_>, &Incident, &CommitRef) -> Fetch<Option<String>>;

const DOUBTS: [Doubt; 4] = [not_provably_held, passed_with_it, undercut_later, skew];

pub(super) fn first(world: World<'_>, incident: &Incident) -> Fetch<Option<String>> {
    let Some(culprit) = incident.culprit() else {
        return Ok(None);
    };
    for doubt in DOUBTS {
        if let Some(why) = doubt(world, incident, &culprit)? {
            return Ok(Some(why));
        }
    }
    Ok(None)
}

fn not_provably_held(
    world: World<'_>,
    incident: &Incident,
    culprit: &CommitRef,
) -> Fetch<Option<String>> {
    Ok((!incident.failed_with(world, culprit)?)
        .then(|| format!("The evidence points to {culprit}, but it landed while the build ran, so I cannot yet prove that the build included it. The next build will tell.")))
}

/// Builds that overlap in time, and those of a twin, need not bound the range, yet they clear a commit.
fn passed_with_it(
    world: World<'_>,
    incident: &Incident,
    culprit: &CommitRef,
) -> Fetch<Option<String>> {
    let passes = range::passes(world, incident, |_, build| {
        world.build_contains(build, &culprit.repo, &culprit.sha)
    })?;
    Ok(passes.first().map(|(_, pass)| {
        format!(
            "A build on `{}` contained {culprit} and did not have the error.",
            pass.builder
        )
    }))
}

/// Diffs do not order the commits of two repositories. A use was sound if what it uses changed after it.
fn undercut_later(
    world: World<'_>,
    incident: &Incident,
    culprit: &CommitRef,
) -> Fetch<Option<String>> {
    let suspects = incident.finding.iter().flat_map(|it| &it.suspects);
    let undercutting = suspects.filter(|it| it.changed_what_is_used());
    for other in undercutting.filter_map(commit_of) {
        if other.repo != culprit.repo {
            let times = world.landed_at(&other)?.zip(world.landed_at(culprit)?);
            if times.is_none_or(|(other, culprit)| other >= culprit) {
                return Ok(Some(format!(
                    "{other} changed what the failing code uses, and {culprit} may have been correct until then."
                )));
            }
        }
    }
    Ok(None)
}

/// A builder pairs the commit that started it with the newest of every other repository, so a new
/// test can meet a compiler that is too old for it. A test suite's own CMake needs no compiler.
fn skew(world: World<'_>, incident: &Incident, culprit: &CommitRef) -> Fetch<Option<String>> {
    let home = &incident.lead().home;
    if incident.error.class == Class::Configure
        || incident
            .streaks
            .iter()
            .any(|streak| streak.home == culprit.repo)
    {
        return Ok(None);
    }
    let doubt = |lacks: String| {
        Ok(Some(format!(
            "This may be a version mismatch: the builder may have used too old a version of {home}. No failing build included {lacks}. A build that includes it will tell."
        )))
    };
    let mut needed = Vec::new();
    if let Some(pull) = world.pull_of(culprit)? {
        for pr in linked(pull, home) {
            let Some(other) = world.pull(&pr)? else {
                continue;
            };
            match other.merge() {
                Some(merge) => {
                    let merged = home.commit(&merge.commit);
                    // A build from between its revert and its reapply has its commit, and not its edits.
                    let (latest, _) = world.latest_form(&merged)?;
                    let mainline = world.mainline(home)?;
                    needed.extend(match mainline.get(&latest.sha) {
                        Some(reapply) if latest != merged => {
                            Some((&reapply.sha, format!("{latest}, which reapplies {pr}")))
                        }
                        _ => (mainline.first_containing(&merge.commit, merge.at))
                            .map(|sha| (sha, pr.to_string())),
                    });
                }
                // If the other is meant to land second, this one was meant to stand without it.
                None if other.is_open() && !dependents(world, &pull.pr)?.contains(&pr) => {
                    return doubt(format!("{pr}, which has not landed"));
                }
                None => {}
            }
        }
    }
    if needed.is_empty() {
        let landed = world.landed_at(culprit)?;
        let pushes = world.branch_pushes(home)?;
        let Some(then) =
            landed.and_then(|landed| pushes.iter().rev().find(|push| push.at <= landed))
        else {
            return doubt(format!(
                "a version of {home} that is known to be as recent as {culprit}"
            ));
        };
        needed.push((
            &then.after,
            format!(
                "{}, which was the newest commit there when the suspect landed",
                home.commit(&then.after)
            ),
        ));
    }
    for (sha, name) in needed {
        let commit = home.commit(sha);
        if !incident.failed_with(world, &commit)? {
            return doubt(name);
        }
        // The finding is from the build that was too old, and the newer one may fail for a reason of its own.
        if !incident.may_flake()
            && let Some(other) = Sightings::of(world, incident)?.later_suspect(&commit)?
        {
            return Ok(Some(format!(
                "The first failing build may have used too old a version of {home}. A newer version fails too, but {other} may be the cause of that."
            )));
        }
    }
    Ok(None)
}

/// The pull requests in `repo` that `pull` is tied to, from either end.
fn linked(pull: &Pull, repo: &RepoName) -> Vec<PrRef> {
    let stated = |writer: &PrRef, body: &str| {
        links::read(writer, body)
            .links
            .into_iter()
            .filter(|link| link.relation != Relation::Mention)
    };
    let from_others = pull
        .named_by
        .iter()
        .filter(|(writer, body)| stated(writer, body).any(|link| link.to == pull.pr));
    let all = stated(&pull.pr, &pull.body)
        .map(|link| link.to)
        .chain(from_others.map(|(writer, _)| writer.clone()));
    all.filter(|pr| pr.repo == *repo).collect()
}
