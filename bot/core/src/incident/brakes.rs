//! What stops landbot when it has been wrong, has done a lot, or cannot trust what it sees.

use std::collections::BTreeSet;

use crate::{
    model::{CommitRef, PrRef, RepoName, Span, Time},
    policy::Mode,
    record::{Authority, Decision, Grade, Incident, Pause, Place, Progress, Record},
    text::{count, mention, prose},
    world::{Fetch, World},
};

/// So many unrelated errors at once that the machines are likelier to be at fault than the commits.
pub(crate) struct Outage {
    pub why: String,
    /// Until then nobody is blamed, since it may pass by itself.
    pub quiet_until: Time,
    /// Errors that have yet to be looked into may turn out to be related.
    is_sure: bool,
}

impl World<'_> {
    /// The policy's mode, as the breaker leaves it.
    pub fn mode(&self, repo: &RepoName) -> Mode {
        let mode = self.policy(repo).revert.mode;
        match self.state.tripped_by(repo) {
            Some(_) => mode.min(Mode::Comment),
            None => mode,
        }
    }
}

impl Incident {
    /// Whether deciding it again could trip the breaker of `repo`.
    pub fn may_trip(&self, world: World<'_>, repo: &RepoName) -> bool {
        let is_at_stake = |commit: &CommitRef| {
            world.state.unasked_revert_of(commit).is_some()
                || self.disputes().any(|response| response.commit == *commit)
        };
        let mut named = self.history.namings.iter().map(|it| &it.commit);
        (self.history.grade == Grade::Wrong || !self.history.is_settled(world.now))
            && !self.has_tripped
            && named.any(|commit| commit.repo == *repo && is_at_stake(commit))
    }
}

/// Why no further revert may be opened unasked just now.
pub(crate) fn cap_on_opening(world: World<'_>, repo: &RepoName) -> Option<String> {
    let cap = world.policy(repo).revert.max_opened_per_day;
    let reversals = world
        .state
        .reversals
        .values()
        .filter(|it| it.commit.repo == *repo);
    let opened: usize = reversals
        .map(|it| it.opened_since(world, Span::DAY.before(world.now)))
        .sum();
    (opened >= cap).then(|| {
        format!(
            "I have opened {} in 24 hours, and the policy allows no more",
            count(opened, "revert")
        )
    })
}

/// A revert counts from when it is queued, so that two cannot both take the last place.
pub(crate) fn may_merge_another(world: World<'_>, revert: &PrRef) -> bool {
    let landings = world.state.landings.values();
    let recent = landings.filter(|it| it.ended.is_none_or(|ended| ended + Span::DAY > world.now));
    let others = recent.flat_map(|it| &it.pins).filter(|(pr, pin)| {
        pr.repo == revert.repo
            && *pr != revert
            && pin.authority == Authority::Policy
            && matches!(pin.progress, Progress::Waiting | Progress::Landed)
    });
    others.count() < world.policy(&revert.repo).revert.max_merged_per_day
}

/// Errors with one top suspect are related. One that rebuilds have proved is no part of an outage.
pub(crate) fn outage(world: World<'_>, incident: &Incident) -> Option<Outage> {
    let home = &incident.lead().home;
    let rules = &world.policy(home).revert;
    let window = rules.outage_window;
    let (from, to) = (window.before(incident.opened), incident.opened + window);
    let is_alongside = |other: &&Incident| {
        other.is_red()
            && from < other.opened
            && other.opened < to
            && other.lead().home == *home
            && !other.is_proved()
            && !world.state.is_muted(other, world.now)
    };
    if !is_alongside(&incident) {
        return None;
    }
    let others = world
        .state
        .incidents
        .values()
        .filter(|it| it.id != incident.id);
    let all: Vec<&Incident> = others.chain([incident]).filter(is_alongside).collect();
    let causes: BTreeSet<Result<CommitRef, &String>> = (all.iter())
        .map(|it| it.suspects().into_iter().next().ok_or(&it.id))
        .collect();
    (causes.len() >= rules.outage_errors).then(|| Outage {
        why: format!(
            "{} unrelated errors appeared at about the same time, which looks like an outage",
            causes.len()
        ),
        quiet_until: incident.opened + rules.fix_wait,
        is_sure: all.iter().all(|it| it.finding.is_some()),
    })
}

/// Tells the contact of an outage, in one comment a day at most.
pub(crate) fn report_outage(
    world: World<'_>,
    outage: &Outage,
    incident: &Incident,
    decision: &mut Decision,
) {
    let home = &incident.lead().home;
    if let Some(contact) = &world.policy(home).contact
        && world.mode(home) > Mode::Observe
        && outage.is_sure
    {
        let day = incident.opened.format("%Y-%m-%d");
        let text = format!(
            "Many unrelated errors appeared at once on the builders of {home}, which looks like an outage. \
             I am reverting nothing for them. `/landbot status` lists them."
        );
        decision.notify(contact, format!("outage:{home}:{day}"), text);
    }
}

/// Trips the breaker, once for an incident, when a revert of landbot's or a disputed blame proves wrong.
pub(crate) fn watch(
    world: World<'_>,
    incident: &mut Incident,
    decision: &mut Decision,
) -> Fetch<()> {
    let history = &incident.history;
    let Some(named) = history
        .named
        .as_ref()
        .filter(|_| history.grade == Grade::Wrong && !incident.has_tripped)
    else {
        return Ok(());
    };
    let (commit, id) = (named.commit.clone(), &incident.id);
    let why = if history.by_landbot {
        format!("its revert of {commit} did not cure the error of incident {id}")
    } else if incident
        .disputes()
        .any(|response| response.commit == commit)
    {
        format!("its blame of {commit} in incident {id} was disputed, and proved wrong")
    } else {
        return Ok(());
    };
    let policy = world.policy(&commit.repo);
    if policy.revert.mode < Mode::Open {
        return Ok(());
    }
    let pull = world.pull_of(&commit)?;
    let text = format!(
        "{}landbot was wrong: {}. Sorry. It now only comments on {}, until a maintainer comments `/landbot resume`.",
        mention(policy.maintainers.iter().map(Some)),
        prose(&why),
        commit.repo,
    );
    let name = format!("breaker:{id}");
    if let Some(contact) = &policy.contact {
        decision.notify(contact, name.clone(), text.clone());
    }
    decision.notify(Place::of(&commit, pull.map(|pull| &pull.pr)), name, text);
    decision.records.push(Record::Pause(Pause {
        tripped: Some(why),
        ..world.state.pause_from(&commit.repo, world.now)
    }));
    incident.has_tripped = true;
    Ok(())
}
