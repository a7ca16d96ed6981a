//! Whether the case against a culprit stands without a build that may have had a stale directory.

use std::collections::BTreeSet;

use landbot_blame::Verdict;

use crate::{
    model::CommitRef,
    policy::Source,
    record::{Incident, Streak, commit_of},
    world::{Fetch, World},
};

impl Incident {
    /// A second builder's failure is not enough by itself: it may have held a later commit that
    /// really causes the error. So the range that it leaves must single out the same commit.
    pub(crate) fn is_confirmed(&self, world: World<'_>) -> Fetch<bool> {
        let Some(finding) = &self.finding else {
            return Ok(false);
        };
        if self.is_proved() {
            return Ok(true);
        }
        let mut witnesses: Vec<&Streak> = self.heard(world).collect();
        // At most one builder is taken to be stale: the one that the range ends at, if it is heard.
        let first = witnesses.iter().position(|it| *it == self.lead());
        let first = first.unwrap_or_default();
        if witnesses
            .get(first)
            .is_some_and(|it| !builds_clean(world, it))
        {
            witnesses.remove(first);
        }
        if witnesses.is_empty() {
            return Ok(false);
        }
        let mut ranges = finding.ranges.clone();
        for (repo, (_, bad)) in &mut ranges {
            let mainline = world.mainline(repo)?;
            let held = witnesses.iter().filter_map(|it| {
                let sha = it.first.revisions.get(repo)?.high()?;
                Some((mainline.position(sha)?, sha))
            });
            match held.min() {
                _ if !self.is_always_built_with(repo) => {}
                Some((_, earliest)) => bad.clone_from(earliest),
                None => return Ok(false),
            }
        }
        if ranges == finding.ranges {
            return Ok(true);
        }
        let blame = world.facts.blames.get(&self.blame_question(ranges))?;
        let top = blame.suspects.first().and_then(commit_of);
        Ok(blame.verdict == Verdict::Culprit && top == self.culprit())
    }

    /// Whether a clean builder, or two of any kind, had the error with `fix` in.
    pub(crate) fn surely_failed_with(&self, world: World<'_>, fix: &CommitRef) -> Fetch<bool> {
        let mut builders = BTreeSet::new();
        for streak in self.heard(world) {
            if streak.failed_with(world, fix)? {
                builders.insert(streak.builder());
                if builders.len() > 1 || builds_clean(world, streak) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn heard(&self, world: World<'_>) -> impl Iterator<Item = &Streak> {
        (self.streaks.iter())
            .filter(move |it| (world.state.mute_on(&it.home, it.builder(), world.now)).is_none())
    }
}

fn builds_clean(world: World<'_>, streak: &Streak) -> bool {
    let policy = world.policy(&streak.home);
    let group = policy.group_of(streak.builder());
    group.is_some_and(|group| group.clean.unwrap_or(group.source == Source::Actions))
}
