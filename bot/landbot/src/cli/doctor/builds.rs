//! Reads the last build of each watched builder as the service would, and says what landbot made of it.

use std::{collections::BTreeSet, mem::take, sync::Arc};

use anyhow::Result;
use landbot_core::{
    model::{Build, Codebase, Colour, Details, stamp},
    policy::Policy,
    text::count,
};

use super::finding::Verdict;
use crate::{
    ci,
    github::GitHub,
    ports::{CLOCKS_DIFFER, Ci, Clock, SystemClock},
    sources::is_read_from,
};

const LONGEST_MESSAGE: usize = 120;

pub async fn examine(policy: &Policy, github: &Arc<GitHub>, found: &mut dyn FnMut(Verdict)) {
    let examined: Result<()> = async {
        for ci in ci::for_policy(policy, github)? {
            let wanted = |name: &str| is_read_from(policy, &*ci, name);
            let listing = ci.finished(&wanted, None).await?;
            // A green build is understood without its logs, so one of each source is read on purpose.
            let mut is_log_untried = true;
            for builder in BTreeSet::from_iter(&listing.builders) {
                let builds = listing.builds.iter();
                let own = builds.filter(|it| it.builder == *builder && it.colour != Colour::Grey);
                found(match own.max_by_key(|it| it.finished) {
                    Some(build) => {
                        let tries_a_log = build.colour == Colour::Green && take(&mut is_log_untried);
                        of_build(policy, &*ci, build, tries_a_log).await
                    }
                    None => Verdict::warning(
                        format!(
                            "`{builder}` has no recent build that passed or failed on a known commit of `{}`",
                            policy.branch
                        ),
                        "check that it builds that branch, and that its builds name their commit",
                    ),
                });
            }
        }
        Ok(())
    }
    .await;
    if let Err(error) = examined {
        found(Verdict::of_error(
            &error,
            "check the policy's sources, and try again",
        ));
    }
}

async fn of_build(policy: &Policy, ci: &dyn Ci, build: &Build, tries_a_log: bool) -> Verdict {
    let ended = if build.colour == Colour::Green {
        "passed"
    } else {
        "failed"
    };
    let (builder, at, when) = (&build.builder, build.commit.short(), stamp(build.finished));
    let about = format!("`{builder}` {ended} on {at} at {when} ({})", build.url);
    if build.finished > SystemClock.now() + CLOCKS_DIFFER {
        return Verdict::warning(
            format!("{about}, which is in the future"),
            "check the clocks of the builder and of this machine",
        );
    }
    let uses = policy.group_of(builder).map_or(&[][..], |it| &it.uses);
    let details = async {
        if tries_a_log {
            ci.try_a_log(build).await?;
        }
        ci.details(build, uses).await
    };
    let details = match details.await {
        Ok(details) => details,
        Err(error) => {
            return Verdict::warning(
                format!("{about}, and its steps or logs cannot be read: {error:#}"),
                "if the build is old, try again after the next one. Otherwise check that its logs need no login, and that the network lets landbot download them",
            );
        }
    };
    // A codebase says which commit was built, and Buildbot adds its name to that of its step.
    let is_codebase = |repo| {
        let at = Codebase::position(&details.codebases, repo);
        at.is_some_and(|at| details.codebases[at].commit.is_some())
    };
    let mut named = uses
        .iter()
        .filter(|it| !is_codebase(&it.repo))
        .filter_map(|it| Some((&it.repo, it.step.as_ref()?)));
    let unseen = named.find(|(repo, _)| details.checkouts.get(*repo).is_none_or(Vec::is_empty));
    match unseen.filter(|_| build.colour == Colour::Green) {
        Some((repo, step)) => Verdict::warning(
            format!("{about}, and no step `{step}` in it shows a commit of {repo}"),
            "mend `step` under `uses` in the policy, or leave it out to have that commit estimated",
        ),
        None => Verdict::ok(format!("{about}: {}", understood(&details))),
    }
}

fn understood(details: &Details) -> String {
    let Some(failure) = details.failures.first() else {
        return format!("{} passed", count(details.passed_steps.len(), "step"));
    };
    let (step, class) = (&failure.step, format!("{:?}", failure.class).to_lowercase());
    match failure.errors.first() {
        Some(error) => {
            let message: String = error.message.chars().take(LONGEST_MESSAGE).collect();
            format!("the step `{step}` has an error of the class `{class}`: {message}")
        }
        None => format!("the step `{step}` has no build error that landbot can read"),
    }
}
