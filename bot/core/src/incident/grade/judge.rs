//! Holds what landbot said of an incident against what people and builders then did.

use landbot_blame::Class;

use crate::{
    incident::{
        grade::recovery::{How, Recovery, Remedy},
        observe::{Observation, observe},
        range,
    },
    model::{Build, Colour, CommitRef, Revision},
    record::{BuildRef, Grade, Incident, Streak},
    world::{Change, Fetch, World},
};

/// How many suspects of an incident with no culprit are searched for fixes.
const MOST_SEARCHED: usize = 3;

pub(super) struct Judgement {
    pub grade: Grade,
    pub why: String,
    /// The revert or fix that the error went away with.
    pub remedy: Option<Remedy>,
}

impl Grade {
    pub(super) fn because(self, why: impl Into<String>) -> Judgement {
        Judgement {
            grade: self,
            why: why.into(),
            remedy: None,
        }
    }

    fn through(self, remedy: &Remedy, aside: &str) -> Judgement {
        Judgement {
            remedy: Some(remedy.clone()),
            ..self.because(format!("The error went away with {remedy}{aside}."))
        }
    }
}

pub(super) struct Judge<'a> {
    world: World<'a>,
    incident: &'a Incident,
    recovery: Option<Recovery<'a>>,
}

impl<'a> Judge<'a> {
    pub fn new(world: World<'a>, incident: &'a Incident) -> Fetch<Self> {
        Ok(Self {
            world,
            incident,
            recovery: Recovery::of(world, incident)?,
        })
    }

    /// For an incident in which no culprit was ever named.
    pub fn silence(&self) -> Fetch<Judgement> {
        let excuse = match self.incident.error.class {
            Class::Infra => Some("The machine failed, so no commit is to blame."),
            Class::Unknown => Some("landbot did not understand the failure."),
            _ => (self.world.state.is_flaky(self.incident, self.world.now))
                .then_some("Only flaky tests failed, so no commit is to blame."),
        };
        if let Some(excuse) = excuse {
            return Ok(Grade::Unknown.because(excuse));
        }
        let Some(recovery) = &self.recovery else {
            return Ok(Grade::Unknown.because("No later build has shown that the error is gone."));
        };
        if self.incident.finding.is_none() {
            return Ok(
                Grade::Unknown.because("The error was gone before landbot looked for its cause.")
            );
        }
        let mut remedies = recovery.remedies(None)?;
        for suspect in self.incident.suspects().iter().take(MOST_SEARCHED) {
            remedies.extend(recovery.remedies(Some(suspect))?);
        }
        Ok(match likeliest(remedies.iter()) {
            Some(remedy) if self.is_named_elsewhere(&remedy.of) => {
                Grade::Unknown.through(remedy, ", the culprit of another error")
            }
            Some(remedy) => Grade::Missed.through(remedy, ", but landbot had blamed no commit"),
            None => Grade::Unknown.because("The error went away, and no revert or fix shows why."),
        })
    }

    /// For one commit that was named. `by_landbot` says that landbot's own revert of it landed.
    pub fn naming(&self, named: &CommitRef, by_landbot: bool) -> Fetch<Judgement> {
        let (revert, reapply) = super::out_and_back(self.world.status_of(named)?, named);
        if let Some(revert) = &revert
            && let Some(red) = self.outliving(revert, reapply.as_ref())?
        {
            return Ok(Grade::Wrong.because(format!(
                "A build on `{}` included the revert of {named} and still had the error.",
                red.builder
            )));
        }
        if let Some(why) = self.alibi(named)? {
            return Ok(Grade::Wrong.because(why));
        }
        let Some(recovery) = &self.recovery else {
            return Ok(Grade::Unknown.because(match revert {
                Some(_) => format!("No build with the revert of {named} has shown that the error is gone."),
                None => format!("{named} has not been reverted, and no later build has shown that the error is gone."),
            }));
        };
        let remedies = recovery.remedies(Some(named))?;
        // What was reverted for another error, far from this one, explains nothing here.
        let rivals = remedies
            .iter()
            .filter(|it| it.of != *named && (it.is_near || !self.is_named_elsewhere(&it.of)));
        let rival = likeliest(rivals);
        let muddled = |remedy: &Remedy| {
            let rival = rival.filter(|rival| rival.is_near && rival.by != remedy.by)?;
            let why = format!("The error went away with {remedy}, or with {rival}.");
            Some(Grade::Unknown.because(why))
        };

        if let Some(revert) = revert
            && recovery.pass.may_contain(self.world, &revert)?
            && !self.is_back_unchanged(recovery.pass, named, reapply)?
        {
            if !recovery.pass.contains(self.world, &revert)? {
                return Ok(Grade::Unknown.because(format!(
                    "The revert of {named} landed while the passing build ran."
                )));
            }
            let remedy = Remedy {
                of: named.clone(),
                by: revert,
                how: How::Revert,
                is_near: true,
            };
            return Ok(muddled(&remedy).unwrap_or_else(|| Grade::Right.through(&remedy, "")));
        }
        if !recovery.pass.contains(self.world, named)? {
            return Ok(Grade::Unknown.because(format!(
                "The error went away, and nothing shows that the passing build included {named}."
            )));
        }
        let fixes = remedies
            .iter()
            .filter(|it| it.of == *named && it.how != How::Revert);
        if let Some(fix) = likeliest(fixes) {
            return Ok(muddled(fix).unwrap_or_else(|| match fix.how {
                _ if by_landbot => Grade::Unknown.through(fix, ", before landbot's revert"),
                How::Guess => Grade::Unknown.through(fix, ""),
                How::Revert | How::Fix => Grade::Right.through(fix, ""),
            }));
        }
        if let Some(rival) = rival.filter(|rival| rival.how != How::Guess) {
            return Ok(
                Grade::Wrong.through(rival, &format!(", while {named} was still on the branch"))
            );
        }
        // A fix that was not recognised looks the same, so it takes more than this to be wrong.
        let stayed = format!("The error went away while {named} was still on the branch");
        Ok(if self.is_disputed(named) {
            Grade::Wrong.because(format!("{stayed}, so the `/landbot not-me` was right."))
        } else if by_landbot {
            Grade::Wrong.because(format!("{stayed}, so landbot's revert was not needed."))
        } else if recovery.is_of_itself() {
            Grade::Wrong.because(format!("{stayed}, and nothing else had landed."))
        } else {
            Grade::Unknown.because(format!("{stayed}, and no revert or fix shows why."))
        })
    }

    pub fn is_disputed(&self, commit: &CommitRef) -> bool {
        self.incident
            .disputes()
            .any(|response| response.commit == *commit)
    }

    fn is_named_elsewhere(&self, commit: &CommitRef) -> bool {
        let mut others = self.world.state.incidents.values();
        others.any(|it| it.id != self.incident.id && it.culprit().as_ref() == Some(commit))
    }

    fn is_back_unchanged(
        &self,
        pass: &BuildRef,
        named: &CommitRef,
        reapply: Option<CommitRef>,
    ) -> Fetch<bool> {
        match reapply {
            Some(reapply) if pass.contains(self.world, &reapply)? => {
                let question = (Change::Landed(reapply), named.sha.clone());
                Ok(self.world.facts.likeness.get(&question)?.identical)
            }
            _ => Ok(false),
        }
    }

    /// Builds that finish late can clear a commit after it was named.
    fn alibi(&self, named: &CommitRef) -> Fetch<Option<String>> {
        let mainline = self.world.mainline(&named.repo)?;
        let mut passed_everywhere = true;
        for streak in &self.incident.streaks {
            let failed = streak.first.revisions.get(&named.repo);
            if failed
                .and_then(Revision::high)
                .is_some_and(|high| *high != named.sha && mainline.contains(&named.sha, high))
            {
                return Ok(Some(format!(
                    "A build on `{}` had the error before {named} landed.",
                    streak.builder()
                )));
            }
            passed_everywhere &= match &streak.good {
                Some(good) => good.contains(self.world, named)?,
                None => false,
            };
        }
        Ok(passed_everywhere
            .then(|| format!("The error began only after builds with {named} had passed.")))
    }

    /// A build that has this very error with `revert` in it, and so is in a later incident.
    fn outliving(
        &self,
        revert: &CommitRef,
        reapply: Option<&CommitRef>,
    ) -> Fetch<Option<&'a Build>> {
        let (world, incident) = (self.world, self.incident);
        let alike = world.state.incidents.values().filter(|it| {
            it.signature == incident.signature && it.lead().home == incident.lead().home
        });
        let mut builds = Vec::new();
        for streak in alike.flat_map(|it| &it.streaks) {
            builds.extend(world.builds_of(streak)?);
        }
        for build in builds
            .into_iter()
            .filter(|it| it.colour == Colour::Red && it.finished >= incident.opened)
        {
            if !world.build_contains(build, &revert.repo, &revert.sha)?
                || observe(world, build, incident.symptom(incident.lead()))? != Observation::Present
            {
                continue;
            }
            let red = BuildRef::of(world, build)?;
            let is_back = reapply.map_or(Ok(false), |it| red.may_contain(world, it))?;
            if !is_back && !self.is_new_outbreak(&red)? {
                return Ok(Some(build));
            }
        }
        Ok(None)
    }

    /// Whether the error had gone before `red`. A builder that had it speaks only for itself.
    fn is_new_outbreak(&self, red: &BuildRef) -> Fetch<bool> {
        let (world, streaks) = (self.world, &self.incident.streaks);
        let had_it = streaks.iter().any(|streak| streak.builder() == red.builder);
        let is_between = |streak: &Streak, pass: &Build| {
            Ok((!had_it || streak.builder() == red.builder)
                && range::build_follows(world, pass, &streak.first)?
                && range::follows(world, red, &BuildRef::of(world, pass)?)?)
        };
        Ok(!range::passes(world, self.incident, is_between)?.is_empty())
    }
}

fn likeliest<'r>(remedies: impl Iterator<Item = &'r Remedy>) -> Option<&'r Remedy> {
    remedies.min_by_key(|it| (!it.is_near, it.how))
}
