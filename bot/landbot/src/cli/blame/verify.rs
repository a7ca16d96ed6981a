//! `landbot blame --verify`: rebuilds here, until a culprit is proved or none can be.

use anyhow::{Result, anyhow, bail};
use landbot_blame::{
    Blame, BuildError,
    bisect::{Outcome, Revision, Step},
};
use landbot_core::{
    incident::search::{Candidate, Search},
    model::Ranges,
    record::{Commits, Finding, RebuildOrder, RebuildResult},
    text::one_line,
    world::{RebuildStatus, Rebuilt},
};

use super::{
    Checkout,
    verify_test::{self, Flaky},
};
use crate::{ci::Local, cli::shell::stop_signal, ports::Rebuilder};

/// Amends `blame` with what the rebuilds show, and returns them.
pub(super) async fn verify(
    command: &str,
    checkouts: &[Checkout],
    error: &BuildError,
    flaky: Option<Flaky<'_>>,
    blame: &mut Blame,
) -> Result<Vec<RebuildResult>> {
    let interrupted = stop_signal()?;
    let paths: Vec<&str> = checkouts.iter().map(|it| it.path.as_str()).collect();
    let local = Local::new(command, &paths).await?;
    let mut finding = Finding {
        verdict: blame.verdict,
        suspects: blame.suspects.clone(),
        explanation: blame.explanation.clone(),
        ranges: Ranges::new(),
    };
    let searched = tokio::select! {
        attempts = search(&local, checkouts, error, flaky, &mut finding) => attempts,
        () = interrupted => Err(anyhow!("interrupted")),
    };
    local.stop().await?;
    blame.verdict = finding.verdict;
    blame.suspects = finding.suspects;
    blame.explanation = finding.explanation;
    searched
}

fn candidates(checkout: &Checkout) -> Result<Vec<Candidate>> {
    (checkout.history).candidates(&checkout.path, &checkout.good, &checkout.bad)
}

async fn search(
    local: &Local,
    checkouts: &[Checkout],
    error: &BuildError,
    flaky: Option<Flaky<'_>>,
    finding: &mut Finding,
) -> Result<Vec<RebuildResult>> {
    let base: Commits = checkouts
        .iter()
        .map(|it| (it.path.clone(), it.good.clone()))
        .collect();
    let ranges = checkouts
        .iter()
        .map(candidates)
        .collect::<Result<Vec<_>>>()?;
    if let Some(flaky) = flaky {
        return verify_test::search(local, (base, ranges), error, flaky, finding).await;
    }
    let mut attempts = Vec::new();
    loop {
        let search = Search::new(base.clone(), ranges.clone(), &attempts);
        let revision = match search.next(&finding.suspects) {
            Step::Build(revision) => revision,
            Step::Culprit(index) => {
                search.confirm(index, finding);
                return Ok(attempts);
            }
            Step::Unsure(doubt) => {
                search.give_up(&doubt.to_string(), finding);
                return Ok(attempts);
            }
        };
        let order = announce(&search, revision, attempts.len(), error);
        attempts.push(rebuild(local, &order, error).await?);
    }
}

/// Says what is built next, after `earlier` rebuilds, and makes its order.
pub(super) fn announce(
    search: &Search,
    revision: Revision,
    earlier: usize,
    error: &BuildError,
) -> RebuildOrder {
    let number = (earlier + 1).to_string();
    match search.candidate(revision) {
        Some(it) => eprintln!(
            "rebuild {number}: {} {}",
            it.sha.short(),
            one_line(&it.title)
        ),
        None => eprintln!("rebuild {number}: the start of the range"),
    }
    RebuildOrder::new(
        &number,
        search.commits_at(revision),
        error,
        chrono::Utc::now(),
    )
}

pub(super) async fn run(local: &Local, order: &RebuildOrder) -> Result<Rebuilt> {
    local.start(order).await??;
    let RebuildStatus::Ended(rebuilt) = local.progress(order).await? else {
        bail!("the command did not run");
    };
    Ok(rebuilt)
}

async fn rebuild(local: &Local, order: &RebuildOrder, error: &BuildError) -> Result<RebuildResult> {
    let rebuilt = run(local, order).await?;
    let attempt = rebuilt.attempt(order, &error.signature(), None);
    let mut errors = rebuilt.details.failures.iter().flat_map(|it| &it.errors);
    match (attempt.outcome, errors.next()) {
        (Outcome::Passes, _) => eprintln!("  passes"),
        (Outcome::Fails, _) => eprintln!("  fails with the same error"),
        (Outcome::Inconclusive, Some(other)) => {
            eprintln!(
                "  fails with another error: {}",
                super::diagnose::headline(other)
            )
        }
        (Outcome::Inconclusive, None) => {
            eprintln!(
                "  fails for another reason: {}",
                one_line(&local.last_words()?)
            )
        }
    }
    Ok(attempt)
}
