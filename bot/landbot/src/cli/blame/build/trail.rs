//! A red build and the earlier ones of its builder, of which no more is read than blame needs.

use std::sync::Arc;

use anyhow::Result;
use futures_util::future::try_join_all;
use landbot_core::{
    model::{Build, Colour, Details},
    policy::{Policies, Uses},
    text::one_line,
};

use crate::{ci, cli::recent, failure::bad_input, github::GitHub, ports::Ci};

/// How many builds before it are read, to find where the error began.
const MOST_READ: usize = 14;

pub(in crate::cli::blame) struct Trail {
    pub ci: Arc<dyn Ci>,
    pub uses: Vec<Uses>,
    /// The newest first, which is the one to blame.
    pub builds: Vec<Build>,
}

fn earlier(builds: &mut [Build]) -> impl Iterator<Item = &mut Build> {
    let ended = builds.iter_mut().filter(|it| it.colour != Colour::Grey);
    ended.take(MOST_READ)
}

/// Whether `build` is known to have passed the step in which `red` failed.
fn has_passed(build: &Build, red: &Build) -> bool {
    let mut passed = build.details.iter().flat_map(|it| &it.passed_steps);
    (red.failures().first()).is_none_or(|failure| passed.any(|step| *step == failure.step))
}

impl Trail {
    /// Policies may share a master, so one that cannot take the build leaves it to the others.
    pub async fn of(url: &str, policies: &Policies, github: &Arc<GitHub>) -> Result<Self> {
        let (mut failure, mut why) = (None, format!("no policy watches {url}; add one"));
        for policy in policies.values() {
            for ci in ci::for_policy(policy, github)? {
                match ci.trail(url).await {
                    Ok(Some(builds)) => match policy.group_of(&builds[0].builder) {
                        Some(group) => {
                            let uses = group.uses.clone();
                            return Ok(Self { ci, uses, builds });
                        }
                        None => {
                            let (repo, builder) = (&policy.repo, &builds[0].builder);
                            why = format!("the policy of {repo} does not name `{builder}`; add it");
                        }
                    },
                    Ok(None) => {}
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
        Err(failure.unwrap_or_else(|| bad_input(format!("{why}, or use --log {url} GOOD..BAD"))))
    }

    /// Reads the log of the build to blame, and which steps passed in those before it, back to a green one.
    /// Where only their logs say that, it reads those too, and returns true.
    pub async fn read_first(&mut self) -> Result<bool> {
        let (ci, uses) = (&*self.ci, &self.uses);
        let (target, rest) = self.builds.split_at_mut(1);
        let mut before: Vec<&mut Build> = earlier(rest).collect();
        let green = before.iter().position(|it| it.colour == Colour::Green);
        // Which commit of another repository a build had is only in its log.
        before.truncate(if uses.is_empty() {
            green.map_or(MOST_READ, |it| it + 1)
        } else {
            0
        });
        eprintln!("Reading the log of {}", one_line(&target[0].url));
        let steps = try_join_all(before.iter().map(|it| ci.steps(it)));
        let (details, steps) = tokio::try_join!(recent::details(ci, &target[0], uses), steps)?;
        target[0].details = Some(details);
        let Some(steps) = Option::<Vec<Details>>::from_iter(steps).filter(|it| !it.is_empty())
        else {
            self.read_earlier_logs().await;
            return Ok(true);
        };
        for (build, mut steps) in before.into_iter().zip(steps) {
            // With no log read, they would pass for failures that nobody understands.
            steps.failures.clear();
            build.details = Some(steps);
        }
        Ok(false)
    }

    /// The earliest red build since the step that fails now last passed.
    pub fn first_failure(&self) -> Option<&Build> {
        let since = (self.builds.iter()).take_while(|it| !has_passed(it, &self.builds[0]));
        since.filter(|it| it.colour == Colour::Red).last()
    }

    /// Reads back to the last build that passed the step in which the first one failed. Returns whether it read any.
    pub async fn read_earlier_logs(&mut self) -> bool {
        let (target, rest) = self.builds.split_at_mut(1);
        let has_passed = |it: &Build| has_passed(it, &target[0]);
        let mut has_read = false;
        for build in earlier(rest) {
            if self.uses.is_empty() && has_passed(build) {
                break;
            }
            eprintln!("Reading the log of {}", one_line(&build.url));
            match recent::details(&*self.ci, build, &self.uses).await {
                Ok(details) => (build.details, has_read) = (Some(details), true),
                // A build that is not read proves nothing, which only leaves more commits to look at.
                Err(error) => eprintln!("warning: that build is left out: {error:#}"),
            }
            if build.colour == Colour::Green && has_passed(build) {
                break;
            }
        }
        has_read
    }
}
