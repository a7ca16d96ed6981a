//! Turns red builds into incidents, and finds the culprit of each.

mod breaker;
mod correlate;
mod doubts;
mod failing_tests;
pub(crate) mod flakes;
mod grade;
pub mod observe;
mod only_commit;
pub mod outage;
mod questions;
pub(crate) mod range;
pub(crate) mod rebuild;
pub(crate) mod repeats;
pub mod search;
mod separate;
pub mod sightings;
pub mod test_search;

use landbot_blame::{Class, Verdict};

pub use self::correlate::correlate;
use self::observe::observe;
use crate::{
    incident::observe::Observation,
    model::{Build, CommitRef, Ranges, Revision, Sha, Span},
    policy::Mode,
    record::{BuildRef, Decision, Finding, Incident, Record, Stage, Streak},
    world::{BlameQuestion, CommitStatus, Fetch, Needs, World},
};

/// An incident with no red build for this long is over, whatever became of its builders.
const SILENCE: Span = Span::hours(30 * 24);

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

    /// Where its revision is unknown, it may hold all that had landed when it began.
    pub(crate) fn may_contain(&self, world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
        Ok(match self.revisions.get(&commit.repo).map(Revision::high) {
            Some(Some(high)) => world.mainline(&commit.repo)?.contains(high, &commit.sha),
            Some(None) => world.landed_at(commit)?.is_none_or(|at| at <= self.started),
            None => false,
        })
    }
}

impl Streak {
    /// Whether one of its builds provably held `commit`.
    pub(super) fn failed_with(&self, world: World<'_>, commit: &CommitRef) -> Fetch<bool> {
        Ok(self.first.contains(world, commit)? || self.last.contains(world, commit)?)
    }
}

impl Incident {
    fn blame_question(&self, world: World<'_>, ranges: Ranges) -> BlameQuestion {
        let worker_changed = (self.streaks.iter()).all(|it| {
            let policy = world.policy(&it.home);
            let are_alike =
                (policy.group_of(it.builder())).is_some_and(|group| group.identical_workers);
            (it.good.as_ref()).is_none_or(|good| good.worker != it.first.worker && !are_alike)
        });
        BlameQuestion {
            incident: self.id.clone(),
            signature: self.signature.clone(),
            witness: self.witness.clone(),
            ranges,
            worker_changed,
        }
    }

    /// The earliest build that got past the error, whether or not it has been stored yet.
    pub(crate) fn first_pass(&self, world: World<'_>) -> Fetch<Option<BuildRef>> {
        match &self.gone {
            Some(pass) => Ok(Some(pass.clone())),
            None => range::pass_after_failure(world, self),
        }
    }

    /// Whether its culprit has been reverted, even if that has come back since.
    fn is_acted_on(&self, world: World<'_>) -> Fetch<bool> {
        match self.culprit() {
            Some(culprit) => Ok(world.status_of(&culprit)? != CommitStatus::Standing),
            None => Ok(false),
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

/// An incident after one more look.
pub(crate) struct IncidentStep {
    pub incident: Incident,
    pub decision: Decision,
    /// Its culprit, while that stands and the error is there.
    pub accused: Option<CommitRef>,
    pub news: Vec<IncidentNews>,
}

/// What people are to hear about an incident.
pub(crate) enum IncidentNews {
    Question {
        suspect: CommitRef,
        stands: bool,
    },
    /// The commit changed a test just before that first flaked.
    MadeFlaky(CommitRef),
    BrokenWorker,
    Outage,
    Tripped {
        commit: CommitRef,
        why: String,
    },
}

pub(crate) fn advance(world: World<'_>, incident: &Incident) -> Fetch<IncidentStep> {
    let mut step = IncidentStep {
        incident: incident.clone(),
        decision: Decision::default(),
        accused: None,
        news: Vec::new(),
    };
    let incident = &mut step.incident;
    incident.gone = incident.first_pass(world)?;
    let is_acted_on = incident.is_acted_on(world)?;
    if incident.gone.is_none() && !is_acted_on {
        blame_from_log(world, incident)?;
        rebuild::advance(world, incident, &mut step.decision, conclude)?;
        step.accused = incident.culprit();
        let others = separate::other_cause(world, incident)?.into_iter();
        (step.decision.records).extend(others.map(|it| Record::Incident(Box::new(it))));
    }
    if is_over(world, incident)? {
        incident.ended = Some(world.now);
    }
    grade::update(world, incident)?;
    breaker::watch(world, &mut step);
    if let Some(outage) = outage::outage(world, &step.incident) {
        if outage.is_sure && world.mode(&step.incident.lead().home)? > Mode::Observe {
            step.news.push(IncidentNews::Outage);
        }
    } else if !(step.incident.is_red() && world.state.is_muted(&step.incident, world.now)) {
        questions::ask_suspects(world, &mut step);
        if questions::is_for_the_contact(world, &step.incident) {
            step.news.push(IncidentNews::BrokenWorker);
        }
    }
    // All that is left is to grade it. The breaker goes by that, but each revert is checked afresh.
    step.decision.can_wait = step.incident.gone.is_some();
    Ok(step)
}

/// Brings the incident's range and finding up to date with the builds known now.
pub fn investigate(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    blame_from_log(world, incident)?;
    conclude(world, incident)
}

fn blame_from_log(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    let mut needs = Needs::default();
    let last_good =
        |streak| needs.gather(range::last_good(world, streak, incident.symptom(streak)))?;
    let goods: Vec<Option<BuildRef>> = incident.streaks.iter().map(last_good).collect();
    needs.settle()?;
    for (streak, good) in incident.streaks.iter_mut().zip(goods) {
        streak.good = good.or(streak.good.take());
    }
    let unsure = |why: String| Finding {
        verdict: Verdict::None,
        suspects: Vec::new(),
        explanation: vec![why],
        ranges: Ranges::new(),
    };
    let finding = match range::ranges(world, incident)? {
        _ if incident.error.class == Class::Infra => {
            unsure("The log shows that the machine failed, so no commit is to blame.".to_owned())
        }
        ranges if world.state.is_flaky(incident, world.now) => Finding {
            ranges: ranges.unwrap_or_default(),
            ..unsure("Only tests that are known to be flaky have failed, so this log points to no commit.".to_owned())
        },
        Err(why) => unsure(why),
        Ok(ranges) if incident.error.class == Class::Unknown => Finding {
            ranges,
            ..unsure("I do not understand this failure, so its log points to no commit.".to_owned())
        },
        Ok(ranges) => {
            let question = incident.blame_question(world, ranges);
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

/// Adds to the log's finding what only the builds can show.
fn conclude(world: World<'_>, incident: &mut Incident) -> Fetch<()> {
    only_commit::suspect(world, incident)?;
    if incident.may_flake() {
        repeats::judge(world, incident)?;
    }
    if let Some(doubt) = doubts::first(world, incident)?
        && let Some(finding) = &mut incident.finding
    {
        finding.verdict = Verdict::Suspects;
        finding.explanation = vec![doubt];
    }
    Ok(())
}

/// With a reverted culprit, it is over when the builders that failed have passed with the reapply.
fn is_over(world: World<'_>, incident: &Incident) -> Fetch<bool> {
    if incident
        .streaks
        .iter()
        .all(|streak| streak.last.started + SILENCE < world.now)
    {
        return Ok(true);
    }
    let mut reapply: Option<CommitRef> = None;
    if let Some(culprit) = incident.culprit() {
        let (latest, revert) = world.latest_form(&culprit)?;
        match revert {
            Some(by) if may_come_back(world, &latest, &by)? => return Ok(false),
            None if latest != culprit => reapply = Some(latest),
            _ => {}
        }
    }
    let mut needs = Needs::default();
    for streak in &incident.streaks {
        if needs.gather(has_recovered(world, incident, streak, reapply.as_ref())) == Some(false) {
            return Ok(false);
        }
    }
    needs.settle().map(|()| true)
}

/// Whether the streak's builder has been without the error since its last red build, or with `reapply` if there is one.
fn has_recovered(
    world: World<'_>,
    incident: &Incident,
    streak: &Streak,
    reapply: Option<&CommitRef>,
) -> Fetch<bool> {
    for build in world.builds_of(streak)? {
        let is_later = match reapply {
            Some(reapply) => world.build_contains(build, &reapply.repo, &reapply.sha)?,
            None => range::build_follows(world, build, &streak.last)?,
        };
        if is_later && observe(world, build, incident.symptom(streak))? == Observation::Absent {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Whether a reapply of `commit` may yet land. None is expected if `revert` is from before landbot first ran.
fn may_come_back(world: World<'_>, commit: &CommitRef, revert: &Sha) -> Fetch<bool> {
    let (mainline, state) = (world.mainline(&commit.repo)?, world.state);
    let scanned = state.scanned.get(&commit.repo);
    let reversal = state.reversal_of(commit);
    Ok(
        scanned.is_none_or(|scanned| !mainline.contains(scanned, revert))
            || reversal.is_some_and(|it| it.ended.is_none() && it.stage != Stage::GivenUp),
    )
}
