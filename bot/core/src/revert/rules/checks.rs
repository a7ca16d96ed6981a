//! Whether the revert itself is safe: by its own checks, or else by the diffs of other commits.

use std::collections::BTreeSet;

use landbot_blame::{BuildError, Signature};

use crate::{
    model::{Build, Check, CheckState, Details, Failure},
    revert::{conflicts, context::RevertContext, rules::Reason},
    world::{CHECKS_TO_START, Fetch},
};

/// The revert's checks that count, and are in that state.
fn checks<'c>(
    context: &'c RevertContext<'_>,
    state: CheckState,
) -> impl Iterator<Item = &'c Check> {
    let all = context.revert.into_iter().flat_map(|it| &it.checks);
    all.filter(move |it| it.state == state && !it.skipped && context.policy.requires(it))
}

/// `None` unless each failed step has an error that was understood, and lists all its failed tests.
fn failures<'a>(context: &RevertContext<'a>, check: &Check) -> Fetch<Option<&'a Details>> {
    let Some(log) = check.log else {
        return Ok(None);
    };
    let details = context
        .world
        .facts
        .check_errors
        .get(&(context.repo().clone(), log))?;
    Ok(details.as_ref().filter(|it| {
        !it.failures.is_empty()
            && it
                .failures
                .iter()
                .all(|it| !it.errors.is_empty() && !it.tests.is_cut)
    }))
}

/// The errors of the latest build of each builder, and of the incidents that are still red.
///
/// An error that was seen only before the change may be one that the change mended, and that its revert
/// brings back. So it counts only if a committer has asked for the revert.
///
/// A directory that is kept from build to build can make errors up. Its word counts only where no builder is clean.
fn errors_of_branch(context: &RevertContext<'_>) -> Fetch<BTreeSet<Signature>> {
    let (world, mut errors) = (context.world, BTreeSet::new());
    let (change, is_asked) = (&context.reversal.commit, !context.waivers.is_empty());
    for (home, history) in world.builds_using(context.repo())? {
        let is_clean = |builds: &[Build]| builds.iter().any(|it| world.is_clean(it));
        let has_clean = history.builders.values().any(|it| is_clean(it));
        let is_believed = |builds: &[Build]| !has_clean || is_clean(builds);
        for builds in history.builders.values().filter(|it| is_believed(it)) {
            if let Some(latest) = world.furthest(builds)?
                && (is_asked || world.build_contains(latest, &change.repo, &change.sha)?)
            {
                let printed = latest.failures().iter().flat_map(Failure::symptoms);
                errors.extend(printed.map(|(signature, _)| signature));
            }
        }
        let incidents = world.state.incidents.values();
        for incident in incidents.filter(|it| it.is_red() && it.lead().home == *home) {
            let mut witnesses = (incident.streaks.iter()).map(|it| history.builds_of(it.builder()));
            if !witnesses.any(is_believed) {
                continue;
            }
            if is_asked {
                errors.extend(incident.errors().iter().map(BuildError::signature));
            } else if incident.failed_with(world, change)? {
                errors.insert(incident.signature.clone());
            }
        }
    }
    Ok(errors)
}

pub(super) fn new_failure(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for check in checks(context, CheckState::Failed) {
        let Some(details) = failures(context, check)? else {
            return Ok(Some(Reason::CheckUnread(check.name.clone())));
        };
        let known = errors_of_branch(context)?;
        let mut symptoms = details.failures.iter().flat_map(Failure::symptoms);
        if let Some((_, message)) = symptoms.find(|(signature, _)| !known.contains(signature)) {
            return Ok(Some(Reason::CheckFails(check.name.clone(), message)));
        }
    }
    Ok(None)
}

/// That a check is optional lets it be flaky or slow. It does not let the revert break the build.
pub(super) fn new_breakage_in_optional_check(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let all = context.revert.into_iter().flat_map(|it| &it.checks);
    for check in all.filter(|it| it.state == CheckState::Failed && !context.policy.requires(it)) {
        let failures = failures(context, check)?
            .into_iter()
            .flat_map(|it| &it.failures);
        for error in failures
            .flat_map(|it| &it.errors)
            .filter(|it| it.class.is_build_breakage())
        {
            if !errors_of_branch(context)?.contains(&error.signature()) {
                return Ok(Some(Reason::CheckFails(
                    check.name.clone(),
                    error.message.clone(),
                )));
            }
        }
    }
    Ok(None)
}

/// GitHub refuses the merge even if the branch has the same error.
pub(super) fn enforced_failure(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let failed = checks(context, CheckState::Failed).find(|it| it.enforced);
    let is_told = new_failure(context)?.is_some();
    Ok(failed
        .filter(|_| !is_told)
        .map(|it| Reason::CheckEnforced(it.name.clone())))
}

/// This is worth saying only when no check explains it. If no rule is known to be unmet, the merge is tried.
pub(super) fn branch_rules(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let Some(revert) = context.revert.filter(|it| it.blocked == Some(true)) else {
        return Ok(None);
    };
    if checks(context, CheckState::Failed).any(|it| it.enforced) || pending(context)?.is_some() {
        return Ok(None);
    }
    Ok(context.world.unmet_rule(revert)?.map(Reason::BranchRules))
}

pub(super) fn not_past_the_error(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    for check in checks(context, CheckState::Failed) {
        let stops_short = |details: &Details| {
            (context.accusers.iter())
                .any(|it| !it.symptom(it.lead()).is_reached_and_not_in(details))
        };
        if failures(context, check)?.is_some_and(stops_short) {
            return Ok(Some(Reason::CheckNotPast(check.name.clone())));
        }
    }
    Ok(None)
}

pub(super) fn pending(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    let (world, Some(revert)) = (context.world, context.revert) else {
        return Ok(None);
    };
    if world.awaits_first_check(revert)? {
        return Ok(Some(Reason::NoChecksYet(revert.created + CHECKS_TO_START)));
    }
    let running = checks(context, CheckState::Running).map(|it| it.name.clone());
    let pending: BTreeSet<String> = running.chain(world.absent_checks(revert)).collect();
    Ok((!pending.is_empty()).then(|| Reason::ChecksPending(pending.into_iter().collect())))
}

/// The names that the checks which have passed would have as builders of the branch.
pub(super) fn passed_builders<'c>(
    context: &'c RevertContext<'_>,
) -> impl Iterator<Item = &'c String> {
    checks(context, CheckState::Passed).flat_map(|it| it.workflow.iter().chain([&it.name]))
}

/// Whether a check has built the revert. Only one that is also among the branch's builders is known to build anything.
fn is_built(context: &RevertContext<'_>) -> bool {
    passed_builders(context).any(|it| context.policy.group_of(it).is_some())
        && checks(context, CheckState::Failed).next().is_none()
}

/// No check saw another repository, or what has landed since the revert was opened.
pub(super) fn semantic_conflict(context: &RevertContext<'_>) -> Fetch<Option<Reason>> {
    // A check that has yet to finish may settle it, and the revert waits for that anyway.
    let (Some(revert), None) = (context.revert, pending(context)?) else {
        return Ok(None);
    };
    let mut unchecked = Vec::new();
    let mut found = conflicts::semantic(context)?;
    if found.is_empty() && !is_built(context) {
        found = conflicts::unpassed(context)?;
    }
    for conflict in found {
        // A commit of another repository has no time on this branch.
        let landed = context
            .world
            .landed_at(&context.repo().commit(&conflict.sha))?;
        if !is_built(context) || landed.is_none_or(|at| at >= revert.created) {
            unchecked.push(conflict.clone());
        }
    }
    Ok((!unchecked.is_empty()).then_some(Reason::SemanticConflicts(unchecked)))
}
