//! Runs the engine over the past. It is given views of GitHub, the builders and git that show
//! nothing later than the moment, and that have no way to write.

mod archive;
mod builds;
mod forge;
mod git;
mod past;
mod progress;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use chrono::NaiveTime;
use landbot_core::{
    RepoName, Span, Time,
    model::{Build, Colour, stamp},
    policy::{Mode, Policies, Policy, Source},
    record::Incident,
    text::count,
};

use self::{
    archive::Archive,
    builds::CiThen,
    forge::ForgeThen,
    git::GitThen,
    past::{Moves, Then},
    progress::Progress,
};
use crate::{
    ci,
    config::Config,
    engine::{Engine, Reach, Settings},
    failure::bad_input,
    git::{Lender, Mirrors},
    github::GitHub,
    ports::{Ci, Git},
    service::report::Period,
    sources::{Sources, is_read_from},
    store::Store,
};

/// How much is read from before the period, so that its first red builds have a last good one.
const LEAD_IN: Span = Span::hours(48);

pub struct Replayed {
    /// It starts later than asked if the pushes before are not on record.
    pub period: Period,
    pub incidents: Vec<Incident>,
    /// What could not be read or decided.
    pub gaps: Vec<String>,
}

/// One source's builds of one repository.
struct Feed {
    repo: RepoName,
    ci: Arc<dyn Ci>,
    builds: Vec<Build>,
}

fn no_writes<T>() -> Result<T> {
    bail!("a replay writes nothing")
}

/// `pace` is the pause between two reads.
pub async fn replay(
    config: &Config,
    mut policies: Policies,
    github: Arc<GitHub>,
    mut period: Period,
    pace: Span,
    checkout: Option<Lender>,
) -> Result<Replayed> {
    if policies.values().all(|policy| policy.builders.is_empty()) {
        return Err(bad_input(
            "no policy names a builder, so there is nothing to replay; name a repository, as in `landbot replay OWNER/REPO`, or add a [[builders]] group",
        ));
    }
    github.name_default_branches(&mut policies).await?;
    for policy in policies.values_mut() {
        policy.revert.mode = Mode::Open;
    }
    let dir = config.data_dir.join("replay");
    std::fs::create_dir_all(&dir)
        .with_context(|| format!("cannot write to {}; set `data_dir`", dir.display()))?;
    let archive = Arc::new(Archive::open(&dir.join("cache.db"), github.clone(), pace).await?);
    let mut gaps = Vec::new();
    let feeds = list(&archive, &policies, &github, period, &mut gaps).await?;

    // Its own, so that a service that runs meanwhile never finds a mirror in use.
    let mirrors =
        Mirrors::new(dir.join("mirrors"), &config.github, github, None).borrowing(checkout)?;
    let mut branches = BTreeMap::new();
    for (repo, policy) in &policies {
        let moves = moves_of(&archive, &mirrors, policy, period.from).await?;
        if let Some(known) = moves.known_from().filter(|known| *known > period.from) {
            period.from = known.min(period.until);
            gaps.push(format!(
                "Where {repo} stood before {} is not on record, so the replay starts no earlier.",
                stamp(known)
            ));
        }
        branches.insert(repo.clone(), moves);
    }

    let builds = || feeds.iter().flat_map(|feed| &feed.builds);
    let mut events: BTreeSet<Time> = builds().map(|build| build.finished).collect();
    let Some(start) = events.range(period.from..=period.until).next().copied() else {
        gaps.push("No build finished in this time. An earlier --since may find some.".to_owned());
        return Ok(Replayed {
            period,
            incidents: Vec::new(),
            gaps,
        });
    };
    // GitHub tells a service of each failure at once, by a webhook.
    let on_github = feeds
        .iter()
        .filter(|it| it.ci.kind().source != Source::Buildbot);
    let failures = on_github
        .flat_map(|it| &it.builds)
        .filter(|it| it.colour == Colour::Red);
    let failures: BTreeSet<Time> = failures.map(|it| it.finished).collect();
    events.extend(branches.values().flat_map(Moves::times));
    let progress = Progress::start(
        &format!("Replaying {}", count(builds().count(), "build")),
        start..period.until,
    );
    let then = Arc::new(Then::new(start, branches));
    let sources = views(&archive, &then, &policies, feeds, mirrors);
    // Each run decides anew, because the policies may have changed.
    let store = Store::in_memory().await?;
    let settings = Settings {
        dry_run: true,
        ..Settings::default()
    };
    let mut engine =
        Engine::start(sources, store.clone(), then.clone(), policies, settings).await?;
    engine.forgo_pages();

    let mut now = start;
    loop {
        then.go_to(now);
        engine.turn(Reach::Everything).await?;
        archive.check()?;
        progress.reach(now);
        if now == period.until {
            break;
        }
        // It looks when something has happened, and but for a failure no more often than a service polls.
        let due = events.range(now..).take(2).copied().chain(engine.wake());
        let next = due.filter(|at| *at > now).min().unwrap_or(period.until);
        let failure = failures.range(now..).find(|at| **at > now);
        now = (next.max(now + config.timing.poll).min(period.until))
            .min(failure.copied().unwrap_or(period.until));
    }

    gaps.extend(archive.gaps());
    let troubles = engine.troubles();
    gaps.extend(troubles.iter().map(|(what, why)| format!("{what}: {why}")));
    let state = store.records_since(period.from).await?;
    Ok(Replayed {
        period,
        incidents: state.incidents.into_values().collect(),
        gaps,
    })
}

/// In whole days, so that a later run asks the same questions and finds them answered.
async fn list(
    archive: &Archive,
    policies: &Policies,
    github: &Arc<GitHub>,
    period: Period,
    gaps: &mut Vec<String>,
) -> Result<Vec<Feed>> {
    let from = LEAD_IN.before(period.from);
    let midnight = from.date_naive().and_time(NaiveTime::MIN).and_utc();
    let days = std::iter::successors(Some(midnight), |day| Some(*day + Span::DAY));
    let mut feeds = Vec::new();
    for policy in policies.values() {
        'sources: for ci in ci::for_policy(policy, github)? {
            let name = format!("{} builds of {}", ci.kind().name, policy.repo);
            let progress = Progress::start(&format!("Listing {name}"), from..period.until);
            let mut builds = Vec::new();
            for day in days.clone().take_while(|day| *day <= period.until) {
                let Some(of_day) = archive.builds(&*ci, policy, day).await? else {
                    gaps.push(format!("Past {name} cannot be listed, and are left out."));
                    continue 'sources;
                };
                builds.extend(of_day.into_iter().filter(|build| {
                    (from..=period.until).contains(&build.finished)
                        && is_read_from(policy, &*ci, &build.builder)
                }));
                progress.reach(day + Span::DAY);
            }
            let repo = policy.repo.clone();
            feeds.push(Feed { repo, ci, builds });
        }
    }
    Ok(feeds)
}

async fn moves_of(archive: &Archive, git: &dyn Git, policy: &Policy, from: Time) -> Result<Moves> {
    let branch = policy.watched();
    eprintln!("Fetching {}", branch.repo);
    let mainline = git.sync(&branch, None).await?.unwrap_or_default();
    let pushes = archive.pushes(&branch, LEAD_IN.before(from)).await?;
    let pushes = pushes.with_context(|| {
        format!(
            "GitHub does not show this token the pushes to {}, and without them nothing says what was known when",
            branch.repo
        )
    })?;
    Ok(Moves::new(mainline, pushes))
}

fn views(
    archive: &Arc<Archive>,
    then: &Arc<Then>,
    policies: &Policies,
    feeds: Vec<Feed>,
    mirrors: Mirrors,
) -> Sources {
    let mut by_repo: BTreeMap<_, Vec<Arc<dyn Ci>>> = BTreeMap::new();
    for Feed { repo, ci, builds } in feeds {
        let view = CiThen::new(ci, archive.clone(), then.clone(), builds);
        by_repo.entry(repo).or_default().push(Arc::new(view));
    }
    let forge = ForgeThen {
        archive: archive.clone(),
        then: then.clone(),
        policies: policies.clone(),
    };
    Sources::new(
        Arc::new(forge),
        Some(Arc::new(GitThen::new(Arc::new(mirrors), then.clone()))),
        Box::new(move |policy| Ok(by_repo.get(&policy.repo).cloned().unwrap_or_default())),
    )
}
