//! Finds out, with no service and no mirror, which landed steps of a plan were reverted or reapplied.

use anyhow::Result;
use landbot_core::{
    World,
    landing::plan::plan,
    model::{Commit, Mainline, Pull},
    record::{Plan, Request, Reversal, StepState},
    text::spelling,
};

use crate::{
    github::GitHub,
    ports::{Clock, Forge, SystemClock},
    sources::{Knowledge, Sources},
};

/// Each round follows one more reapply, or reads further back for the steps that it has brought in.
const MOST_ROUNDS: usize = 6;

pub(super) async fn plan_minding_them(
    sources: &Sources,
    github: &GitHub,
    known: &mut Knowledge,
    request: &Request,
) -> Result<Option<Plan>> {
    let (now, mut round) = (SystemClock.now(), 0);
    loop {
        let plan = sources
            .ask(known, now, |world: World<'_>| plan(world, request))
            .await?;
        let steps = plan.iter().flat_map(|it| &it.steps);
        let mut has_learnt = false;
        for step in steps.filter(|it| it.state == StepState::Landed) {
            let pull = known.world(now).pull(&step.pr()).ok().flatten().cloned();
            let Some((pull, carrier)) = pull.zip(step.commit.as_ref()) else {
                continue;
            };
            let Some(merged) = pull.merge().map(|it| step.repo.commit(&it.commit)) else {
                continue;
            };
            if *carrier == merged.sha {
                has_learnt |= read_back_to(&pull, github, known).await?;
            } else if let Some(reapply) = github.pull_of(&step.repo.commit(carrier)).await? {
                let reversal = Reversal::outline(&merged, Some(step.pr()), Some(&reapply));
                known.state.put(reversal.into());
                has_learnt = true;
            }
        }
        round += 1;
        if !has_learnt || round == MOST_ROUNDS {
            return Ok(plan);
        }
    }
}

/// Only the last hundred commits of a branch are known. For a pull request that landed before those,
/// this adds its commit, and the later reverts and reapplies that change one of its files.
async fn read_back_to(pull: &Pull, github: &GitHub, known: &mut Knowledge) -> Result<bool> {
    let repo = &pull.pr.repo;
    let (Some(merge), Some(path), Some(policy), Ok(recent)) = (
        pull.merge(),
        pull.paths.first(),
        known.policies.get(repo),
        known.facts.mainlines.get(repo),
    ) else {
        return Ok(false);
    };
    if policy.branch.is_empty() || recent.position(&merge.commit).is_some() {
        return Ok(false);
    }
    let (_, of_file) = github.history(&policy.watched(), Some(path)).await?;
    let own = Commit {
        sha: merge.commit.clone(),
        message: format!("{} (#{})", pull.title, pull.pr.number),
        author: String::new(),
        dated: merge.at,
        is_merge: false,
    };
    let is_later = |it: &Commit| match of_file.position(&merge.commit) {
        Some(_) => !of_file.contains(&merge.commit, &it.sha),
        None => it.dated >= merge.at,
    };
    let is_new = |it: &Commit| recent.position(&it.sha).is_none();
    let later = (of_file.commits().iter())
        .filter(|it| is_later(it) && is_new(it) && spelling::claim(&it.message).is_some());
    let commits = [&own].into_iter().chain(later).chain(recent.commits());
    let longer = Mainline::new(commits.cloned().collect());
    known.facts.mainlines.set(repo.clone(), longer);
    Ok(true)
}
