//! The latest builds of a repository, read from GitHub and the builders with no service.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use landbot_blame::{Class, Signature};
use landbot_core::{
    RepoName,
    incident::observe::Symptom,
    model::{Branch, Build, BuildHistory, Colour, Details, Mainline},
    policy::{Policies, Policy, Uses},
};

use super::project;
use crate::{
    ci,
    github::GitHub,
    ports::{Ci, Incomplete},
    sources::{has_build, is_read_from},
};

/// How many builders are asked about at a time.
pub(super) const AT_ONCE: usize = 8;
/// How many green builds in a row are asked whether they ran the step that failed before them.
const MOST_DOUBTED: usize = 10;

pub(super) struct BranchNow {
    pub branch: Branch,
    /// Its last hundred commits.
    pub commits: Mainline,
    /// By name.
    pub builders: Vec<Builder>,
}

pub(super) struct Builder {
    pub ci: Arc<dyn Ci>,
    pub uses: Vec<Uses>,
    /// Those that passed or failed, the furthest along the branch first. There is at least one.
    pub builds: Vec<Build>,
    /// How many later builds are green only because they skipped the step that failed. They are not in `builds`.
    pub skipped: usize,
    /// It has been silent for a week while others went on, as a workflow that was deleted is.
    pub is_idle: bool,
}

impl Builder {
    pub fn latest(&self) -> &Build {
        &self.builds[0]
    }

    pub fn is_red(&self) -> bool {
        self.latest().colour == Colour::Red && !self.is_idle
    }

    /// The latest builds that have one colour.
    pub fn streak(&self) -> &[Build] {
        let colour = self.latest().colour;
        &self.builds[..self
            .builds
            .iter()
            .take_while(|it| it.colour == colour)
            .count()]
    }

    /// A push that changes only the docs often skips the build, and its run is green all the same.
    async fn leave_out_skipping_builds(&mut self) -> Result<()> {
        let greens = self.streak().len();
        let red = self.builds.get(greens);
        let Some(red) = red.filter(|it| it.colour == Colour::Red && greens <= MOST_DOUBTED) else {
            return Ok(());
        };
        let Some(Details { failures, .. }) = self.ci.steps(red).await? else {
            return Ok(());
        };
        let signature = Signature(String::new());
        let mut unproven: Vec<Symptom<'_>> = (failures.iter())
            .map(|it| Symptom {
                signature: &signature,
                class: Class::Unknown,
                step: &it.step,
                tests: &[],
            })
            .collect();
        for green in self.streak() {
            let steps = self.ci.steps(green).await?.unwrap_or_default();
            unproven.retain(|it| it.was_passed_over(&steps));
            if unproven.is_empty() {
                return Ok(());
            }
        }
        self.builds.drain(..greens);
        self.skipped = greens;
        Ok(())
    }
}

/// Each branch whose commits start builds of `repo`. It gives each policy the name of its branch.
pub(super) async fn read(
    repo: &RepoName,
    policies: &mut Policies,
    github: &Arc<GitHub>,
) -> Result<Vec<BranchNow>> {
    let all = policies.values_mut().map(async |policy| {
        let commits;
        (policy.branch, commits) = github.history(&policy.watched(), None).await?;
        match project::builds(policy, repo) {
            true => branch_now(policy, commits, github).await.map(Some),
            false => Ok(None),
        }
    });
    Ok(try_join_all(all).await?.into_iter().flatten().collect())
}

async fn branch_now(policy: &Policy, commits: Mainline, github: &Arc<GitHub>) -> Result<BranchNow> {
    let (mut history, mut builders) = (BuildHistory::default(), BTreeMap::new());
    for ci in ci::for_policy(policy, github)? {
        let wanted = |name: &str| is_read_from(policy, &*ci, name);
        for build in ci.latest(&wanted).await?.builds {
            if build.colour == Colour::Grey || has_build(&history, &build, &*ci) {
                continue;
            }
            let group = policy.group_of(&build.builder);
            let builder = builders
                .entry(build.builder.clone())
                .or_insert_with(|| Builder {
                    ci: ci.clone(),
                    uses: group.map(|it| it.uses.clone()).unwrap_or_default(),
                    builds: Vec::new(),
                    skipped: 0,
                    is_idle: false,
                });
            builder.builds.push(build.clone());
            history.add(build);
        }
    }
    let idle = history.retired();
    for (name, builder) in &mut builders {
        // An old commit that is built again says nothing about the newer ones.
        (builder.builds).sort_by_key(|it| Reverse((commits.position(&it.commit), it.started)));
        builder.is_idle = idle.contains(&name);
    }
    let checks = builders
        .values_mut()
        .map(Builder::leave_out_skipping_builds);
    stream::iter(checks)
        .buffer_unordered(AT_ONCE)
        .try_collect::<()>()
        .await?;
    Ok(BranchNow {
        branch: policy.watched(),
        commits,
        builders: builders.into_values().collect(),
    })
}

/// A build's steps and errors. One job whose log is gone does not hide another's error.
pub(super) async fn details(ci: &dyn Ci, build: &Build, uses: &[Uses]) -> Result<Details> {
    let read = ci.details(build, uses).await;
    read.or_else(|error| Incomplete::salvage(&error).ok_or(error))
}

impl BranchNow {
    /// As in "main of acme/widget".
    pub fn name(&self) -> String {
        format!("{} of {}", self.branch.name, self.branch.repo)
    }

    /// How many of its commits are newer than every build. `None` if no build is of a recent one.
    pub fn unbuilt(&self) -> Option<usize> {
        let built = self
            .builders
            .iter()
            .filter_map(|it| self.commits.position(&it.latest().commit));
        Some(self.commits.commits().len() - 1 - built.max()?)
    }
}

/// The error for branches on which no build has finished.
pub(super) fn nothing_built(branches: &[BranchNow]) -> String {
    format!(
        "no build of {} has passed or failed yet; landbot reads the Actions runs of pushes and schedules, or the builders that a policy names",
        landbot_core::text::list(branches.iter().map(BranchNow::name))
    )
}
