//! Turns red builds into incidents, and finds the culprit of each.

pub(crate) mod brakes;
mod confirm;
mod correlate;
mod doubts;
mod grade;
mod range;
mod rebuild;
pub mod search;

pub use self::correlate::correlate;
use crate::{
    model::{Build, Colour, CommitRef, Ranges, RepoName, Sha, Span},
    policy::Mode,
    record::{BuildRef, Decision, Finding, Incident, Place, Record, Reversal, Streak, commit_of},
    view::incident as words,
    world::{BlameQuestion, CommitStatus, Fetch, World},
};
use landbot_blame::{Class, EvidenceKind, Verdict};

/// An incident with no red build for this long is over, whatever became of its builders.
const SILENCE: Span = Span::hours(30 * 24);
const MOST_QUESTIONS: usize = 3;

impl BuildRef {
    fn of(world: World<'_>, build: &Build) -> Fetch<Self> {
        Ok(Self {
            build: build.id.clone(),
            builder: build.builder.clone(),
            url: build.url.clone(),
            worker: build.worker.clone(),
            started: build.started,
            revisions: world.revisions(build)?,
        })
    }

    pub(crate) fn contains(&self, world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
        world.revision_contains(self.revisions.get(&commit.repo), &commit.repo, &commit.sha)
    }
}

impl Streak {
    /// Whether one of its builds provably held `commit`.
    pub(super) fn failed_with(&self, world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
        Ok(self.first.contains(world, commit)? || self.last.contains(world, commit)?)
    }

    pub(crate) fn builds<'a>(&self, world: World<'a>) -> Fetch<&'a [Build]> {
        if !world.watches(&self.home) {
            return Ok(&[]);
        }
        Ok(world
            .facts
            .builds
            .get(&self.home)?
            .builds_of(self.builder()))
    }
}

impl Incident {
    fn blame_question(&self, ranges: Ranges) -> BlameQuestion {
        let worker_changed = (self.streaks.iter()).all(|it| {
            it.good
                .as_ref()
                .is_none_or(|good| good.worker != it.first.worker)
        });
        BlameQuestion {
            incident: self.id.clone(),
            witness: self.witness.clone(),
            ranges,
            worker_changed,
        }
    }

    /// Whether a build with this error provably held `commit`.
    pub(crate) fn failed_with(&self, world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
        for streak in &self.streaks {
            if streak.failed_with(world, commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub(crate) fn decide(world: World<'_>, incident: &Incident) -> Fetch<Decision> {
    let mut incident = incident.clone();
    let mut decision = Decision::default();
    if incident.gone.is_none() {
        incident.gone = range::pass_after_failure(world, &incident)?;
    }
    let is_acted_on = match incident.culprit() {
        Some(culprit) => world.status_of(&culprit)? != CommitStatus::Standing,
        None => false,
    };
    if incident.gone.is_none() && !is_acted_on {
        blame_from_log(world, &mut incident)?;
        rebuild::advance(world, &mut incident, &mut decision)?;
        apply_doubts(world, &mut incident)?;
        if let Some(culprit) = incident.culprit() {
            decision
                .records
                .extend(Reversal::accuse(world, &culprit, &incident));
        }
    }
    if is_over(world, &incident)? {
        incident.ended = Some(world.now);
    }
    grade::update(world, &mut incident)?;
    brakes::watch(world, &mut incident, &mut decision)?;
    if let Some(outage) = brakes::outage(world, &incident) {
        brakes::report_outage(world, &outage, &incident, &mut decision);
    } else if !(incident.is_red() && world.state.is_muted(&incident, world.now)) {
        ask_suspects(world, &mut incident, &mut decision)?;
        tell_contact(world, &incident, &mut decision);
    }
    // All that is left is to grade it. The breaker goes by that, but each revert is checked afresh.
    decision.can_wait = incident.gone.is_some();
    decision.records.push(Record::Incident(Box::new(incident)));
    Ok(decision)
}

/// Brings the incident's range and finding up to date with the builds known now.
pub fn investigate(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    blame_from_log(world, incident)?;
    apply_doubts(world, incident)
}

fn blame_from_log(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    for streak in &mut incident.streaks {
        if let Some(good) = range::last_good(world, streak, incident.error.class)? {
            streak.good = Some(good);
        }
    }
    let unsure = |why: String| Finding {
        verdict: Verdict::None,
        suspects: Vec::new(),
        explanation: vec![why],
        ranges: Ranges::new(),
    };
    let finding = match range::ranges(world, incident)? {
        _ if !incident.error.class.is_build_breakage() => unsure(format!(
            "A failure of class {} is not traced to a commit.",
            incident.error.class
        )),
        Err(why) => unsure(why),
        Ok(ranges) => {
            let question = incident.blame_question(ranges);
            let blame = world.facts.blames.get(&question)?;
            Finding {
                verdict: blame.verdict,
                suspects: blame.suspects.clone(),
                explanation: blame.explanation.clone(),
                ranges: question.ranges,
            }
        }
    };
    incident.finding = Some(finding);
    Ok(())
}

fn apply_doubts(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    if let Some(doubt) = doubts::first(world, incident)?
        && let Some(finding) = &mut incident.finding
    {
        finding.verdict = Verdict::Suspects;
        finding.explanation = vec![doubt];
    }
    Ok(())
}

/// With a reverted culprit, it is over when the builders that failed are green with the reapply.
fn is_over(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    if incident
        .streaks
        .iter()
        .all(|streak| streak.last.started + SILENCE < world.now)
    {
        return Ok(true);
    }
    let mut reapply: Option<(RepoName, Sha)> = None;
    if let Some(culprit) = incident.culprit() {
        let (latest, revert) = world.latest_form(&culprit)?;
        match revert {
            Some(by) if may_come_back(world, &latest, &by)? => return Ok(false),
            None if latest != culprit => reapply = Some((latest.repo, latest.sha)),
            _ => {}
        }
    }
    for streak in &incident.streaks {
        let mut recovered = false;
        for build in streak.builds(world)? {
            recovered |= match &reapply {
                Some((repo, sha)) => {
                    build.colour == Colour::Green && world.build_contains(build, repo, sha)?
                }
                None => {
                    build.got_past(&streak.step, incident.error.class)
                        && range::follows(world, &BuildRef::of(world, build)?, &streak.last)?
                }
            };
        }
        if !recovered {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Nobody waits for the reapply of a commit whose revert went unnoticed, as one before the first start does.
fn may_come_back(world: World<'_>, commit: &CommitRef, revert: &Sha) -> Fetch<bool> {
    let (mainline, state) = (world.mainline(&commit.repo)?, world.state);
    let scanned = state.scanned.get(&commit.repo);
    let reversal = state.reversals.get(commit);
    Ok(
        scanned.is_none_or(|scanned| !mainline.contains(scanned, revert))
            || reversal.is_some_and(|it| it.ended.is_none() && !it.is_given_up()),
    )
}

/// Having touched a file is reason to be asked only when nobody did more.
fn worth_asking(incident: &Incident) -> Vec<CommitRef> {
    let all = incident
        .finding
        .iter()
        .flat_map(|finding| &finding.suspects);
    let did_more = all.filter(|suspect| {
        suspect
            .evidence
            .iter()
            .any(|evidence| evidence.kind != EvidenceKind::TouchedFile)
    });
    let did_more: Vec<CommitRef> = did_more.filter_map(commit_of).collect();
    if did_more.is_empty() {
        incident.suspects()
    } else {
        did_more
    }
}

fn ask_suspects(world: World<'_>, incident: &mut Incident, decision: &mut Decision) -> Fetch<()> {
    let is_unsure = incident.is_red()
        && incident
            .finding
            .as_ref()
            .is_some_and(|finding| finding.verdict == Verdict::Suspects);
    let mut suspects = if is_unsure {
        worth_asking(incident)
    } else {
        Vec::new()
    };
    // One commit often causes several errors. If it stands accused of one, leave the others in peace.
    if suspects.first().is_some_and(|top| {
        world
            .state
            .accusers(top)
            .any(|other| other.id != incident.id)
    }) {
        suspects.clear();
    }
    suspects.truncate(MOST_QUESTIONS);
    for suspect in &suspects {
        // A rebuild may yet answer the question without troubling anyone.
        let may_speak =
            world.policy(&suspect.repo).revert.mode >= Mode::Comment && !incident.is_rebuilding();
        if may_speak
            && incident.questioned.len() < MOST_QUESTIONS
            && !incident.questioned.contains(suspect)
        {
            incident.questioned.push(suspect.clone());
        }
    }
    for asked in &incident.questioned {
        let pull = world.pull_of(asked)?;
        let text = if suspects.contains(asked) {
            words::question(incident, asked, pull)
        } else {
            words::withdrawal(incident, asked)
        };
        decision.say(
            Place::of(asked, pull.map(|pull| &pull.pr)),
            "question",
            &incident.id,
            text,
        );
    }
    Ok(())
}

/// A failure that comes back with no commit to explain it is for whoever keeps the worker.
fn tell_contact(world: World<'_>, incident: &Incident, decision: &mut Decision) {
    let policy = world.policy(&incident.lead().home);
    let is_unexplained = incident.finding.as_ref().is_some_and(|finding| {
        finding.verdict == Verdict::None
            && (incident.error.class == Class::Infra || !finding.ranges.is_empty())
    });
    if let Some(contact) = &policy.contact
        && policy.revert.mode >= Mode::Comment
        && is_unexplained
        && !incident.is_rebuilding()
        && incident.gone.is_none()
        && incident.builds.len() > 1
    {
        decision.notify(
            contact,
            format!("worker:{}", incident.id),
            words::broken_worker(incident),
        );
    }
}
