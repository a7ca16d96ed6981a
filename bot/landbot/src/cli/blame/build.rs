//! Blames a build by its address, as the service would have when it finished.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use landbot_blame::{Blame, BuildError, Class, Verdict};
use landbot_core::{
    incident,
    model::{Build, BuildHistory, Colour},
    policy::{Policies, Uses},
    record::Record,
};

use crate::{
    ci,
    cli::{diagnose::not_a_build, github_as_user},
    config::{Config, policies},
    failure::bad_input,
    git::Mirrors,
    ports::{Ci, Incomplete, Listing},
    sources::{Knowledge, Sources, add_to_lab},
};

/// How many commits to fetch: weeks of llvm-project, at a fraction of its size.
const DEPTH: u32 = 3000;
/// How many earlier builds' logs are read, to find where the error began.
const MOST_READ: usize = 15;

pub(super) async fn blame(
    url: &str,
    cache: Option<PathBuf>,
    config: &Config,
) -> Result<(Option<BuildError>, Blame)> {
    if !ci::is_build_page(url) {
        return Err(not_a_build(url));
    }
    let cache = cache
        .or_else(|| Some(std::env::home_dir()?.join(".cache/landbot")))
        .context("there is no home directory; give --cache")?;
    let github = github_as_user(config).await?;
    let host = config.github.git_url.host_str().unwrap_or_default();
    let mirrors = Mirrors::new(
        cache.join(host),
        &config.github,
        github.clone(),
        Some(DEPTH),
    );
    let mut policies = policies::load(config)?;
    github.name_default_branches(&mut policies).await?;
    let sources = Sources::on_github(github, Some(Arc::new(mirrors)));
    let mut known = Knowledge {
        policies,
        ..Knowledge::default()
    };

    let builds = trail(&sources, &known.policies, url).await?;
    let target = builds[0].clone();
    let mut lab = BuildHistory::default();
    add_to_lab(
        &mut lab,
        Listing {
            builds,
            ..Listing::default()
        },
    );
    known.policies.keys().for_each(|repo| {
        known
            .facts
            .builds
            .set(repo.clone(), BuildHistory::default())
    });
    known.facts.builds.set(target.repo.clone(), lab);

    let now = target.finished;
    let incidents = sources
        .ask(&mut known, now, |world| {
            incident::correlate(world, &target.repo)
        })
        .await?;
    let first = target
        .failures()
        .iter()
        .find_map(|failure| failure.errors.first());
    let of_target = incidents
        .into_iter()
        .filter(|incident| incident.builds.contains(&target.id));
    let Some(incident) = of_target.min_by_key(|incident| {
        Some(&incident.signature) != first.map(BuildError::signature).as_ref()
    }) else {
        let class = first.map_or(Class::None, |error| error.class);
        let why = match target.colour {
            Colour::Green => "This build is green.".to_owned(),
            _ if !target.failures().is_empty() => {
                format!("This build's commit is not among the last {DEPTH} of the watched branch.")
            }
            _ => "No step of this build is listed as failed.".to_owned(),
        };
        return Ok((
            first.cloned(),
            Blame {
                verdict: Verdict::None,
                class,
                suspects: Vec::new(),
                explanation: vec![why],
                warnings: Vec::new(),
            },
        ));
    };
    known
        .state
        .put(Record::Incident(Box::new(incident.clone())));
    let investigated = sources.ask(&mut known, now, |world| {
        let mut incident = incident.clone();
        incident::investigate(world, &mut incident).map(|()| incident.finding)
    });
    let finding = investigated.await?.context("no finding")?;
    let blame = Blame {
        verdict: finding.verdict,
        class: incident.error.class,
        suspects: finding.suspects,
        explanation: finding.explanation,
        warnings: Vec::new(),
    };
    Ok((Some(incident.error), blame))
}

/// Policies may share a master, so one that cannot take the build leaves it to the others.
async fn trail(sources: &Sources, policies: &Policies, url: &str) -> Result<Vec<Build>> {
    let (mut failure, mut why) = (None, format!("no policy watches {url}; add one"));
    for policy in policies.values() {
        for ci in sources.ci(policy)? {
            match ci.trail(url).await {
                Ok(Some(builds)) => match policy.group_of(&builds[0].builder) {
                    Some(group) => return read_logs(&*ci, &group.uses, builds).await,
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

/// Reads back from the first of `builds` to the last green one that passed the step in which it failed.
async fn read_logs(ci: &dyn Ci, uses: &[Uses], mut builds: Vec<Build>) -> Result<Vec<Build>> {
    let mut failed_step = None;
    for build in builds
        .iter_mut()
        .filter(|build| build.colour != Colour::Grey)
        .take(MOST_READ)
    {
        eprintln!("reading {}", build.url);
        let read = ci.details(build, uses).await;
        let details = read.or_else(|error| Incomplete::salvage(&error).ok_or(error))?;
        failed_step = failed_step.or(details.failures.first().map(|it| it.step.clone()));
        let has_passed =
            (failed_step.as_ref()).is_none_or(|step| details.passed_steps.contains(step));
        build.details = Some(details);
        if build.colour == Colour::Green && has_passed {
            break;
        }
    }
    Ok(builds)
}
