//! `landbot blame --verify`: rebuilds here, until a culprit is proved or none can be.

use anyhow::{Result, anyhow, bail};
use landbot_blame::{
    Blame, BuildError,
    bisect::{Outcome, Step},
};
use landbot_core::{
    incident::search::{Candidate, Search},
    model::Ranges,
    record::{Commits, Finding, RebuildOrder, RebuildResult},
    text::one_line,
    world::RebuildStatus,
};

use super::Checkout;
use crate::{ci::Local, cli::shell::stop_signal, ports::Rebuilder};

/// Amends `blame` with what the rebuilds show, and returns them.
pub(super) async fn verify(
    command: &str,
    checkouts: &[Checkout],
    error: &BuildError,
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
        attempts = search(&local, checkouts, error, &mut finding) => attempts,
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
        let number = (attempts.len() + 1).to_string();
        match search.candidate(revision) {
            Some(it) => eprintln!(
                "rebuild {number}: {} {}",
                it.sha.short(),
                one_line(&it.title)
            ),
            None => eprintln!("rebuild {number}: the start of the range"),
        }
        let order = RebuildOrder::new(
            &number,
            search.commits_at(revision),
            error,
            chrono::Utc::now(),
        );
        attempts.push(rebuild(local, &order, error).await?);
    }
}

async fn rebuild(local: &Local, order: &RebuildOrder, error: &BuildError) -> Result<RebuildResult> {
    local.start(order).await??;
    let RebuildStatus::Ended(rebuilt) = local.progress(order).await? else {
        bail!("the command did not run");
    };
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
