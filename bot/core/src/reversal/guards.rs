//! Reasons for landbot to leave a revert to people. Opening and merging have separate gates.

use super::Case;
use crate::{
    Asked,
    fate::Kind,
    incident::Incident,
    policy::{Mode, Source},
    text::spelling::{self, Claim},
};

type Guard = fn(&Case<'_>, &[&Incident]) -> Asked<Option<String>>;

const TO_OPEN: [Guard; 7] = [is_a_revert, mode, class, age, paths, author, label];

pub(super) fn against_opening(case: &Case<'_>, accusers: &[&Incident]) -> Asked<Option<String>> {
    for guard in TO_OPEN {
        if let Some(why) = guard(case, accusers)? {
            return Ok(Some(why));
        }
    }
    Ok(None)
}

/// One incremental build can fail for a stale build directory alone.
pub(super) fn against_merging(case: &Case<'_>, accusers: &[&Incident]) -> Option<&'static str> {
    let is_confirmed = |incident: &&Incident| {
        let lead = incident.lead();
        let policy = case.world.policy(&lead.home);
        let is_clean = policy
            .group_of(lead.builder())
            .is_some_and(|group| group.clean || group.source == Source::Actions);
        is_clean || incident.streaks.len() > 1 || incident.is_proved()
    };
    (!accusers.iter().any(is_confirmed))
        .then_some("only one builder, which does not build clean, has failed")
}

fn is_a_revert(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    // Here the message is enough: a revert with a conflict resolved by hand is no exact undoing.
    let says_so = matches!(
        spelling::claim(&case.landed.message),
        Some(Claim::Revert | Claim::PartialRevert)
    );
    let is_one = match case.world.kind_of_commit(&case.it.commit)? {
        Kind::Revert(_) => true,
        Kind::Reapply => false,
        Kind::Ordinary => says_so,
    };
    Ok(is_one.then(|| {
        "it is itself a revert, and undoing it would bring back what it took out".to_owned()
    }))
}

fn mode(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    Ok((case.policy.revert.mode < Mode::Open)
        .then(|| "the policy of this repository leaves reverts to people".to_owned()))
}

fn class(case: &Case<'_>, accusers: &[&Incident]) -> Asked<Option<String>> {
    let is_covered = accusers
        .iter()
        .any(|incident| case.policy.revert.covers(incident.error.class));
    Ok((!is_covered).then(|| "the policy does not revert for this class of failure".to_owned()))
}

fn age(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    let max_age = case.policy.revert.max_age;
    let merged = case.pull.and_then(|pull| Some(pull.merge()?.at));
    Ok(match merged.or(case.world.landed_at(&case.it.commit)?) {
        Some(landed) => (landed + max_age < case.world.now)
            .then(|| format!("it landed more than {max_age} ago")),
        None => Some("I cannot tell when it landed".to_owned()),
    })
}

fn paths(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    let paths = case.world.facts.paths.get(&case.it.commit)?;
    Ok(case
        .policy
        .revert
        .comment_only
        .first_match(paths)
        .map(|pattern| format!("the policy leaves reverts in `{pattern}` to people")))
}

fn author(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    let exempt = case
        .it
        .author
        .as_ref()
        .filter(|author| case.policy.revert.exempt_authors.contains(author));
    Ok(exempt.map(|author| format!("the policy exempts changes by {author}")))
}

fn label(case: &Case<'_>, _: &[&Incident]) -> Asked<Option<String>> {
    let label = case.policy.revert.opt_out_label.as_ref();
    Ok(label
        .filter(|_| case.pull.is_some_and(|pull| pull.has_label(label)))
        .map(|label| format!("it has the label `{label}`")))
}
