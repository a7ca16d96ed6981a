//! Later commits that may have made a revert needless.

use std::collections::BTreeMap;

use super::neighbours::paths_of;
use crate::{
    incident::sightings::Sightings,
    model::{Commit, CommitRef, Login, Pull, Ranges, RepoName, Sha, is_build_file},
    record::{HoldKind, Incident, Reversal},
    revert::context::RevertContext,
    text::spelling,
    world::{ChangeKind, CommitStatus, Fetch, FixQuestion, Needs, World},
};

/// Why a commit may be a fix.
#[derive(Clone, Debug, PartialEq)]
pub enum FixSign {
    NamesTheChange,
    /// Someone named its pull request in `/landbot fixing`.
    Announced(Login),
    /// What blame finds in its diff, as a sentence.
    Diff(String),
    /// It changes this file, which the error names or the culprit changed.
    SameFile(String),
    SameAuthor,
    BuildFile(String),
}

/// The commits that name the change and edit its files, and that the error has outlived. Newest first.
pub(super) fn failed(
    world: World<'_>,
    reversal: &Reversal,
    accusers: &[&Incident],
) -> Fetch<Vec<Sha>> {
    let (repo, mut failed) = (&reversal.commit.repo, Vec::new());
    let Some(incident) = accusers.first() else {
        return Ok(failed);
    };
    let mainline = world.mainline(repo)?;
    for commit in reversal.commits() {
        let title = mainline.get(&commit.sha).map_or("", Commit::title);
        for later in world.touching(&commit)?.iter().map(|sha| repo.commit(sha)) {
            // A revert names the commits that build on what it takes out, and is no fix of them.
            if !reversal.includes(&later)
                && spelling::claim(world.message_of(&later)?).is_none()
                && spelling::surely_named(repo, world.message_of(&later)?, repo)
                    .includes(&commit.sha, title)
                && incident.failed_with(world, &later)?
                && world.kind_of_commit(&later)? == ChangeKind::Ordinary
                && world.status_of(&later)? == CommitStatus::Standing
            {
                failed.push(later.sha);
            }
        }
    }
    failed.sort_by_key(|sha| std::cmp::Reverse(mainline.position(sha)));
    failed.dedup();
    Ok(failed)
}

/// In each repository, the commits that the first red build may have lacked.
fn since_failure(world: World<'_>, incident: &Incident, culprit: &CommitRef) -> Fetch<Ranges> {
    let mut later = Ranges::new();
    for (repo, revision) in &incident.lead().first.revisions {
        let mainline = world.mainline(repo)?;
        if let Some((mut from, tip)) = revision.low().zip(mainline.tip()) {
            if *repo == culprit.repo && !mainline.contains(from, &culprit.sha) {
                from = &culprit.sha;
            }
            later.insert(repo.clone(), (from.clone(), tip.clone()));
        }
    }
    Ok(later)
}

/// The commits that look like a fix of the error, by their message or their diff.
pub(super) fn likely(world: World<'_>, incident: &Incident) -> Fetch<BTreeMap<CommitRef, FixSign>> {
    let mut found = BTreeMap::new();
    let Some(culprit) = incident.culprit() else {
        return Ok(found);
    };
    let later = since_failure(world, incident, &culprit)?;
    for (repo, (from, _)) in &later {
        for commit in world.mainline(repo)?.after(from) {
            if world.names(&commit.message, repo, &culprit)? {
                found.insert(repo.commit(&commit.sha), FixSign::NamesTheChange);
            }
        }
    }
    for response in &incident.responses {
        if let HoldKind::Fixing(Some(fix)) = &response.kind
            && response.commit == culprit
            && let Some(merge) = world.pull(fix)?.and_then(Pull::merge)
            && world.mainline(&fix.repo)?.position(&merge.commit).is_some()
        {
            found.insert(
                fix.repo.commit(&merge.commit),
                FixSign::Announced(response.by.clone()),
            );
        }
    }
    if later.values().any(|(from, tip)| from != tip) {
        let question = FixQuestion {
            incident: incident.id.clone(),
            culprit,
            later,
        };
        let by_diff = world.facts.fixes.get(&question)?.iter();
        found.extend(by_diff.filter_map(|fix| {
            Some((
                fix.repo.parse::<RepoName>().ok()?.commit(&fix.sha),
                FixSign::Diff(fix.why.clone()),
            ))
        }));
    }
    Ok(found)
}

/// The likely fixes that no build with the error has contained.
pub(super) fn likely_and_untried(
    world: World<'_>,
    incident: &Incident,
) -> Fetch<Vec<(CommitRef, FixSign)>> {
    let mut untried = Vec::new();
    for (fix, sign) in likely(world, incident)? {
        if !incident.failed_with(world, &fix)? {
            untried.push((fix, sign));
        }
    }
    Ok(untried)
}

/// The newest commit that may have fixed the error, and that builds have not shown to be no fix.
///
/// A busy branch always has some such commit. So once the revert is ready, only a likely fix or an edit of the
/// same files is added to those that have to be built.
pub(super) fn possible_and_untried(
    context: &RevertContext<'_>,
    incident: &Incident,
    sightings: &Sightings<'_>,
) -> Fetch<Option<(CommitRef, FixSign)>> {
    let (world, reversal) = (context.world, context.reversal);
    let Some(culprit) = incident.culprit() else {
        return Ok(None);
    };
    let mut likely = likely(world, incident)?;
    let own_paths = paths_of(world, reversal)?;
    let original = world.mainline(&culprit.repo)?.get(&culprit.sha);
    for (repo, (from, _)) in since_failure(world, incident, &culprit)? {
        let mainline = world.mainline(&repo)?;
        let ready_at = reversal.ready_at.as_ref().and_then(|tips| tips.get(&repo));
        let (mut untried, mut needs) = (Vec::new(), Needs::default());
        for landed in mainline.after(&from).iter().rev() {
            let commit = repo.commit(&landed.sha);
            if sightings.surely_failed_with(&commit)? {
                break;
            }
            untried.extend(
                needs
                    .gather(world.facts.paths.get(&commit))
                    .map(|paths| (commit, landed, paths)),
            );
        }
        needs.settle()?;
        for (commit, landed, paths) in untried {
            let is_near = |path: &&String| {
                (repo == culprit.repo && own_paths.contains(path)) || incident.names_file(path)
            };
            let is_since_ready = ready_at
                .is_some_and(|tip| *tip != landed.sha && mainline.contains(&landed.sha, tip));
            let far_sign = || match paths.iter().find(|path| is_build_file(path)) {
                _ if is_since_ready => None,
                Some(path) => Some(FixSign::BuildFile(path.clone())),
                None => original
                    .filter(|it| it.shares_an_author(landed))
                    .map(|_| FixSign::SameAuthor),
            };
            let near_sign = || paths.iter().find(is_near).cloned().map(FixSign::SameFile);
            if let Some(sign) = likely.remove(&commit).or_else(near_sign).or_else(far_sign) {
                return Ok(Some((commit, sign)));
            }
        }
    }
    // What is left was announced in a repository that the first red build did not use.
    for (fix, sign) in likely {
        if !sightings.surely_failed_with(&fix)? && matches!(sign, FixSign::Announced(_)) {
            return Ok(Some((fix, sign)));
        }
    }
    Ok(None)
}

/// Whether the change that is to be reverted edits a file of another incident's error, or names its first suspect.
pub(super) fn is_about(context: &RevertContext<'_>, other: &Incident) -> Fetch<bool> {
    let world = context.world;
    if (paths_of(world, context.reversal)?.iter()).any(|path| other.names_file(path)) {
        return Ok(true);
    }
    let Some(suspect) = other.suspects().into_iter().next() else {
        return Ok(false);
    };
    for commit in context.reversal.commits() {
        if world.names(world.message_of(&commit)?, context.repo(), &suspect)? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether that change has any of the signs of a possible fix of the other incident's error.
pub(super) fn may_be_fix_of(context: &RevertContext<'_>, other: &Incident) -> Fetch<bool> {
    let (world, reversal) = (context.world, context.reversal);
    let paths = paths_of(world, reversal)?;
    if is_about(context, other)? || paths.iter().any(|path| is_build_file(path)) {
        return Ok(true);
    }
    if let Some(suspect) = other.suspects().first()
        && let Some(original) = world.mainline(&suspect.repo)?.get(&suspect.sha)
    {
        let its_paths = world.facts.paths.get(suspect)?;
        let mainline = world.mainline(context.repo())?;
        let mut commits = reversal.commits().filter_map(|it| mainline.get(&it.sha));
        if (suspect.repo == *context.repo() && its_paths.iter().any(|it| paths.contains(it)))
            || commits.any(|it| it.shares_an_author(original))
        {
            return Ok(true);
        }
    }
    Ok((likely(world, other)?.keys()).any(|it| reversal.includes(it)))
}
