//! Follows what becomes of an incident, and grades what landbot said of it.

mod judge;
mod recovery;

use crate::{
    incident::grade::{judge::Judge, recovery::How},
    model::{CommitRef, Time},
    policy::Mode,
    record::{Grade, History, Incident, Naming, Stage},
    text::list,
    world::{CommitStatus, Fetch, World},
};

/// Brings the history up to date with the rest of the incident.
pub(super) fn update(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let mut history = incident.history.clone();
    if let Some(commit) = incident.culprit()
        && history.namings.iter().all(|it| it.commit != commit)
    {
        let at = world.now;
        history.namings.push(Naming { commit, at });
    }
    if let Some(last) = history.namings.last().cloned() {
        history.follow(world, &last.commit)?;
    }
    if history.revert_due.is_none() && is_revert_due(world, incident) {
        history.revert_due = Some(world.now);
    }
    if !history.is_settled(world.now) {
        history.grade(world, incident)?;
    }
    if history.recovered.is_none() {
        history.recovered = recovered(world, incident)?;
    }
    history.note_dropped(world);
    let named = history.namings.iter().map(|it| &it.commit);
    let later = [
        &history.reverted_by,
        &history.mended_by,
        &history.reapplied_by,
    ];
    let mentioned = named.chain(later.into_iter().flatten()).cloned();
    history.commits = world.summaries(&history.commits, mentioned.chain(incident.suspects()));
    incident.history = history;
    Ok(())
}

impl History {
    /// Push times are forgotten after a week, so each time is taken once.
    fn follow(&mut self, world: World<'_>, culprit: &CommitRef) -> Fetch<()> {
        let reversal = world.state.reversal_of(culprit);
        if self.revert_opened.is_none()
            && let Some(revert) = reversal.and_then(|it| it.revert())
        {
            self.revert_opened = world.pull(&revert.pr)?.map(|pull| pull.created);
        }
        let dismissed = reversal.filter(|it| it.stage == Stage::Dismissed);
        self.revert_dismissed = self.revert_dismissed.or(dismissed.and_then(|it| it.ended));
        let (revert, reapply) = out_and_back(world.status_of(culprit)?, culprit);
        for (time, by, commit) in [
            (&mut self.reverted, &mut self.reverted_by, revert),
            (&mut self.reapplied, &mut self.reapplied_by, reapply),
        ] {
            if let (None, Some(commit)) = (&time, commit) {
                *time = Some(landed(world, &commit)?);
                *by = Some(commit);
            }
        }
        Ok(())
    }

    fn note_dropped(&mut self, world: World<'_>) {
        for Naming { commit, at } in &self.namings {
            let Ok(mainline) = world.facts.mainlines.get(&commit.repo) else {
                continue;
            };
            // Only the recent part of a branch is read, and a commit may just be older than that.
            let reaches_back = mainline.commits().first().is_some_and(|it| it.dated <= *at);
            if mainline.get(&commit.sha).is_some() {
                self.dropped.retain(|it| it.commit != *commit);
            } else if reaches_back && self.dropped.iter().all(|it| it.commit != *commit) {
                let (commit, at) = (commit.clone(), world.now);
                self.dropped.push(Naming { commit, at });
            }
        }
    }

    fn grade(&mut self, world: World<'_>, incident: &Incident) -> Fetch<()> {
        let judge = Judge::new(world, incident)?;
        let mut judged = Vec::new();
        for naming in &self.namings {
            let by_landbot = self.shows_own_revert(&naming.commit)
                || is_reverted_by_landbot(world, &naming.commit)?;
            let judgement = judge.naming(&naming.commit, by_landbot)?;
            if judgement.grade == Grade::Wrong && !self.cleared.contains(&naming.commit) {
                self.cleared.push(naming.commit.clone());
            }
            judged.push((judgement, Some(naming.clone()), by_landbot));
        }
        self.is_flaky = judged.is_empty() && world.state.is_flaky(incident, world.now);
        if judged.is_empty() {
            judged.push((judge.silence()?, None, false));
        }
        let remedy = judged.iter().rev().find_map(|(it, ..)| it.remedy.as_ref());
        if let Some(remedy) = remedy.filter(|_| self.mended.is_none()) {
            self.mended = Some(landed(world, &remedy.by)?);
            self.mended_by = Some(remedy.by.clone());
            if remedy.how == How::Revert && self.namings.is_empty() {
                self.follow(world, &remedy.of)?;
            }
        }

        // The breaker goes by the naming chosen here, so one with a revert or a dispute comes
        // first if it is proved wrong, and last if it is not.
        let worst = judged.into_iter().max_by_key(|(it, naming, by_landbot)| {
            let is_wrong = it.grade == Grade::Wrong;
            let is_disputed = naming.iter().any(|it| judge.is_disputed(&it.commit));
            let is_grave = *by_landbot || is_disputed;
            (is_wrong, it.grade != Grade::Right, is_grave == is_wrong)
        });
        let (mut it, named, by_landbot) = worst.expect("there is at least one");
        if it.grade != Grade::Wrong && self.grade == Grade::Wrong {
            return Ok(());
        }
        if it.grade != Grade::Wrong && self.namings.len() > 1 && incident.gone.is_some() {
            let all = list(self.namings.iter().map(|it| &it.commit));
            it = Grade::Wrong.because(format!(
                "landbot blamed {all} in turn, and at most one of them was the cause."
            ));
        }
        (self.grade, self.why) = (it.grade, it.why);
        (self.named, self.by_landbot) = (named, by_landbot);
        Ok(())
    }
}

/// The revert of `commit`, and its reapply.
fn out_and_back(
    status: CommitStatus,
    commit: &CommitRef,
) -> (Option<CommitRef>, Option<CommitRef>) {
    let there = |sha| Some(commit.repo.commit(&sha));
    match status {
        CommitStatus::Standing => (None, None),
        CommitStatus::Reverted { by } => (there(by), None),
        CommitStatus::Reapplied { reverted_by, with } => (there(reverted_by), there(with)),
    }
}

fn landed(world: World<'_>, commit: &CommitRef) -> Fetch<Time> {
    Ok(world.landed_at(commit)?.unwrap_or(world.now))
}

fn is_reverted_by_landbot(world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
    match world.state.unasked_revert_of(commit) {
        Some(revert) => Ok((world.pull(revert)?).is_some_and(|pull| pull.merge().is_some())),
        None => Ok(false),
    }
}

fn is_revert_due(world: World<'_>, incident: &Incident) -> bool {
    let Some(culprit) = incident.culprit().filter(|_| incident.gone.is_none()) else {
        return false;
    };
    // A new reversal is proposed until its guards have had their say, which `considered` shows.
    world.policy(&culprit.repo).revert.mode < Mode::Open
        || world.state.reversal_of(&culprit).is_some_and(|it| {
            it.stage == Stage::Proposed
                && !it.considered.is_disjoint(&incident.builds)
                && it.revert().is_none_or(|revert| revert.is_own())
        })
}

fn recovered(world: World<'_>, incident: &Incident) -> Fetch<Option<Time>> {
    let Some(pass) = &incident.gone else {
        return Ok(None);
    };
    for streak in incident.streaks.iter().filter(|it| world.watches(&it.home)) {
        let builds = world
            .facts
            .builds
            .get(&streak.home)?
            .builds_of(&pass.builder);
        if let Some(build) = builds.iter().find(|build| build.id == pass.build) {
            return Ok(Some(build.finished));
        }
    }
    Ok(Some(world.now))
}
