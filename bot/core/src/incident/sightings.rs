//! How firmly builds have shown an error. One build can meet a machine's fault, and one directory can be stale.

use std::collections::BTreeSet;

use landbot_blame::{Verdict, bisect::Outcome};

use super::{
    flakes::has_failed,
    observe::observe,
    repeats::{self, FAILURES_TO_MERGE},
};
use crate::{
    incident::observe::Observation,
    model::{Build, Colour, CommitRef, Revision},
    record::{Incident, commit_of},
    world::{BlameQuestion, Fetch, World},
};

/// The builds of unmuted builders that have an incident's error, in the order of the branch.
pub(crate) struct Sightings<'a> {
    world: World<'a>,
    incident: &'a Incident,
    builds: Vec<&'a Build>,
    /// The furthest build that broke in the error's step, with this error or with another.
    latest: Option<&'a Build>,
}

/// What the sightings lack to show that an error is real.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unconfirmed {
    SeenOnce,
    /// A flaky test could have failed so many times in a row.
    MayBeFlaky(usize),
    /// Every sighting is from one directory that is kept from build to build.
    OneDirectory,
    /// Without the first sighting, the evidence does not single out the culprit.
    PointsElsewhere,
}

impl<'a> Sightings<'a> {
    pub fn of(world: World<'a>, incident: &'a Incident) -> Fetch<Self> {
        let (mut placed, mut broken) = (Vec::new(), Vec::new());
        for streak in &incident.streaks {
            let symptom = incident.symptom(streak);
            for build in world
                .builds_of(streak)?
                .iter()
                .filter(|it| it.colour == Colour::Red)
            {
                if world
                    .mute_on(&build.repo, &build.builder, build.finished)?
                    .is_some()
                {
                    continue;
                }
                // The same error in an earlier or a later outbreak is another incident's.
                let is_sighting = incident.builds.contains(&build.id)
                    && observe(world, build, symptom)? == Observation::Present;
                placed.extend(
                    world
                        .place(build)?
                        .filter(|_| is_sighting)
                        .map(|place| (place, build)),
                );
                broken.extend((is_sighting || symptom.step_broke_in(build)).then_some(build));
            }
        }
        placed.sort_by_key(|(place, _)| *place);
        let builds: Vec<&Build> = placed.into_iter().map(|(_, build)| build).collect();
        // One builder may stop at another error where a second goes on, and shows this one.
        let latest = world.furthest(broken)?.map(|latest| {
            let is_beside =
                |it: &&Build| it.commit == latest.commit && it.builder != latest.builder;
            let shown = builds.iter().copied().rfind(is_beside);
            shown
                .filter(|_| builds.iter().all(|it| it.id != latest.id))
                .unwrap_or(latest)
        });
        Ok(Self {
            world,
            incident,
            builds,
            latest,
        })
    }

    /// How many times in a row it has failed with the top suspect, in builds and rebuilds. Of tests, the one that failed most counts.
    ///
    /// Among many builders a flaky test always fails on some. So of their first failures, only one is counted.
    /// With `own_commit`, builds of later commits do not count.
    pub fn failures(&self, own_commit: Option<&CommitRef>) -> Fetch<usize> {
        let mut rebuilds = Vec::new();
        if let Some(top) = self.incident.suspects().first() {
            let mainline = self.world.mainline(&top.repo)?;
            let all = self.incident.rebuilds.iter().flat_map(|it| &it.attempts);
            rebuilds.extend(all.filter(|it| {
                (it.commits.get(top.repo.as_str()))
                    .is_some_and(|built| mainline.contains(built, &top.sha))
            }));
        }
        let tests = self.incident.followed_tests();
        let mut most = 0;
        for test in tests
            .iter()
            .map(Some)
            .chain(tests.is_empty().then_some(None))
        {
            let (mut failures, mut builders) = (0, BTreeSet::new());
            let only_at = test.map_or(Ok(None), |it| {
                repeats::counted_only_at(self.world, self.incident, it)
            })?;
            for build in &self.builds {
                if test.is_none_or(|it| has_failed(build, &it.name))
                    && repeats::counts(self.world, own_commit.or(only_at.as_ref()), build)?
                {
                    let is_repeat = !builders.insert((&build.repo, &build.builder));
                    failures += usize::from(is_repeat || failures == 0);
                }
            }
            let rebuilt = |outcome| {
                rebuilds
                    .iter()
                    .filter(|it| it.outcome_of(test) == outcome)
                    .count()
            };
            if failures > 0 && rebuilt(Outcome::Passes) == 0 {
                most = most.max(failures + rebuilt(Outcome::Fails));
            }
        }
        Ok(most)
    }

    /// `None` if the error is real: it would stand even if the first sighting were a machine's fault.
    pub fn unconfirmed(&self) -> Fetch<Option<Unconfirmed>> {
        let may_flake = self.incident.may_flake();
        // A flake at an innocent commit, followed by another commit's breakage, fails for ever too.
        let own_commit = self
            .incident
            .culprit()
            .filter(|_| !self.incident.is_proved());
        if may_flake && let failures @ ..FAILURES_TO_MERGE = self.failures(own_commit.as_ref())? {
            return Ok(Some(Unconfirmed::MayBeFlaky(failures)));
        }
        if self.incident.is_proved() {
            return Ok(None);
        }
        let Some((first, later @ [_, ..])) = self.builds.split_first() else {
            return Ok(Some(Unconfirmed::SeenOnce));
        };
        let Some(second) = later.iter().find(|it| !self.may_share_files(first, it)) else {
            return Ok(Some(Unconfirmed::OneDirectory));
        };
        // It may have had a later commit that really causes the error.
        Ok((!may_flake && !self.singles_out_culprit(second)?)
            .then_some(Unconfirmed::PointsElsewhere))
    }

    /// Whether the error outlived `commit` in a clean build, or in two directories.
    pub fn surely_failed_with(&self, commit: &CommitRef) -> Fetch<bool> {
        let mut last = None;
        for build in self.builds.iter().rev() {
            if self
                .world
                .build_contains(build, &commit.repo, &commit.sha)?
            {
                let last = last.get_or_insert(build);
                if !self.may_share_files(last, build) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The furthest build that broke in the error's step, unless that one still has the culprit's error.
    pub fn hidden_by(&self) -> Fetch<Option<&'a Build>> {
        let Some(latest) = self.latest else {
            return Ok(None);
        };
        let is_shown = match latest.error_with(&self.incident.signature) {
            _ if self.incident.may_flake() => self.builds.iter().any(|it| it.id == latest.id),
            None => false,
            Some(error) if error.line == self.incident.error.line => true,
            // An edit above may have moved it, or the same words may be another commit's fault.
            Some(_) => self.singles_out_culprit(latest)?,
        };
        Ok((!is_shown).then_some(latest))
    }

    /// Who else is suspected from the log of the first sighting that held `commit`, if the witness lacked that. Only
    /// commits that came after the witness count: the finding has weighed the rest.
    pub fn later_suspect(&self, commit: &CommitRef) -> Fetch<Option<CommitRef>> {
        let (world, witness) = (self.world, &self.incident.lead().first);
        if witness.contains(world, commit)? {
            return Ok(None);
        }
        for build in &self.builds {
            if !world.build_contains(build, &commit.repo, &commit.sha)? {
                continue;
            }
            if let Some(question) = self.question_from(build)? {
                let is_sure = self.singles_out_culprit(build)?;
                let suspects = world.facts.blames.get(&question)?.suspects.iter();
                let suspects = suspects.filter(|it| !is_sure || it.changed_what_is_used());
                for suspect in suspects.filter_map(commit_of) {
                    if !witness.may_contain(world, &suspect)? {
                        return Ok(Some(suspect));
                    }
                }
            }
            break;
        }
        Ok(None)
    }

    /// What blame would be asked if `build` were the witness. `None` if its revisions are unknown.
    fn question_from(&self, build: &Build) -> Fetch<Option<BlameQuestion>> {
        let (world, incident) = (self.world, self.incident);
        let Some(finding) = &incident.finding else {
            return Ok(None);
        };
        let mut ranges = finding.ranges.clone();
        for (repo, (_, bad)) in ranges
            .iter_mut()
            .filter(|(repo, _)| incident.is_always_built_with(repo))
        {
            match world
                .revision(build, repo)?
                .as_ref()
                .and_then(Revision::high)
            {
                Some(high) => bad.clone_from(high),
                None => return Ok(None),
            }
        }
        Ok(Some(BlameQuestion {
            witness: build.id.clone(),
            ..incident.blame_question(world, ranges)
        }))
    }

    /// Whether blame names the same culprit from the log of `build` alone.
    fn singles_out_culprit(&self, build: &Build) -> Fetch<bool> {
        let incident = self.incident;
        let Some((finding, question)) = incident.finding.as_ref().zip(self.question_from(build)?)
        else {
            return Ok(false);
        };
        if question.ranges == finding.ranges
            && build
                .error_with(&incident.signature)
                .is_some_and(|it| it.line == incident.error.line)
        {
            return Ok(true);
        }
        let blame = self.world.facts.blames.get(&question)?;
        Ok(blame.verdict == Verdict::Culprit
            && blame.suspects.first().and_then(commit_of) == incident.culprit())
    }

    /// Whether both ran in one directory that is kept from build to build.
    fn may_share_files(&self, one: &Build, other: &Build) -> bool {
        (&one.builder, &one.worker) == (&other.builder, &other.worker)
            && !self.world.is_clean(one)
            && !self.world.is_clean(other)
    }
}
