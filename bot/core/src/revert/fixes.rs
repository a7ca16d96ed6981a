//! Later commits that may have made a revert needless.

use std::collections::BTreeMap;

use crate::{
    model::{CommitRef, Pull, Ranges, RepoName, Sha},
    record::{HoldKind, Incident},
    revert::context::RevertContext,
    text::spelling,
    world::{ChangeKind, CommitStatus, Fetch, FixQuestion},
};

#[derive(Default)]
pub(super) struct Fixes {
    /// No build with the error has held these, each with why it may be a fix.
    pub untried: Vec<(CommitRef, String)>,
    /// Only a build that may have had a stale directory has shown that some possible fix is none.
    pub is_any_barely_tried: bool,
    /// These name the culprit and change its files, but the error outlived them. Newest first.
    pub failed: Vec<Sha>,
    /// For each error, a build that holds an untried fix got as far and failed only for something else.
    pub cured_by: Option<CommitRef>,
}

pub(super) fn find(case: &RevertContext<'_>, accusers: &[&Incident]) -> Fetch<Fixes> {
    let (world, culprit) = (case.world, &case.it.commit);
    let mut fixes = Fixes::default();
    let mut cures = Vec::new();
    for incident in accusers {
        let mut cure = None;
        for (fix, why) in candidates(case, incident)? {
            if !incident.failed_with(world, &fix)? {
                if got_as_far_with(case, incident, &fix)? {
                    cure = Some(fix.clone());
                }
                fixes.untried.push((fix, why));
            } else if !incident.surely_failed_with(world, &fix)? {
                fixes.is_any_barely_tried = true;
            }
        }
        cures.push(cure);
    }
    fixes.cured_by = cures
        .into_iter()
        .collect::<Option<Vec<_>>>()
        .and_then(|mut cures| cures.pop());

    for sha in world.touching(culprit)?.iter().rev() {
        let later = culprit.repo.commit(sha);
        let named = spelling::surely_named(&culprit.repo, world.message_of(&later)?, &culprit.repo);
        if let Some(incident) = accusers.first()
            && named.includes(&culprit.sha, case.landed.title())
            && incident.failed_with(world, &later)?
            && world.kind_of_commit(&later)? == ChangeKind::Ordinary
            && world.status_of(&later)? == CommitStatus::Standing
        {
            fixes.failed.push(sha.clone());
        }
    }
    Ok(fixes)
}

fn candidates(case: &RevertContext<'_>, incident: &Incident) -> Fetch<BTreeMap<CommitRef, String>> {
    let (world, culprit) = (case.world, &case.it.commit);
    let mut later = Ranges::new();
    let mut found = BTreeMap::new();
    for (repo, revision) in &incident.lead().first.revisions {
        let mainline = world.mainline(repo)?;
        let Some((mut from, tip)) = revision.low().zip(mainline.tip()) else {
            continue;
        };
        if *repo == culprit.repo && !mainline.contains(from, &culprit.sha) {
            from = &culprit.sha;
        }
        later.insert(repo.clone(), (from.clone(), tip.clone()));
        for commit in mainline.after(from) {
            if world.names(&commit.message, repo, culprit)? {
                found.insert(repo.commit(&commit.sha), "It names this change.".to_owned());
            }
        }
    }
    for response in incident
        .responses
        .iter()
        .filter(|response| response.commit == *culprit)
    {
        if let HoldKind::Fixing(Some(fix)) = &response.kind
            && let Some(merge) = world.pull(fix)?.and_then(Pull::merge)
            && world.mainline(&fix.repo)?.position(&merge.commit).is_some()
        {
            found.insert(
                fix.repo.commit(&merge.commit),
                format!("{} named it as the fix.", response.by),
            );
        }
    }
    if later.values().any(|(from, tip)| from != tip) {
        let question = FixQuestion {
            incident: incident.id.clone(),
            culprit: culprit.clone(),
            later,
        };
        let by_diff = world.facts.fixes.get(&question)?.iter();
        found.extend(by_diff.filter_map(|fix| {
            Some((
                fix.repo.parse::<RepoName>().ok()?.commit(&fix.sha),
                fix.why.clone(),
            ))
        }));
    }
    Ok(found)
}

/// On a builder that stays red for another reason, this is all the sign there is that a fix worked.
fn got_as_far_with(case: &RevertContext<'_>, incident: &Incident, fix: &CommitRef) -> Fetch<bool> {
    for streak in &incident.streaks {
        for build in streak
            .builds(case.world)?
            .iter()
            .filter(|build| !incident.builds.contains(&build.id))
        {
            let failed_there = build.failures().iter().any(|failure| {
                failure.step == streak.step && failure.class == incident.error.class
            });
            // A muted build joins no incident, even with the very same error.
            let mute = case
                .world
                .state
                .mute_on(&build.repo, &build.builder, build.finished);
            if failed_there
                && mute.is_none()
                && case.world.build_contains(build, &fix.repo, &fix.sha)?
            {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
