//! What the engine asks of whatever builds old commits again.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use landbot_core::{
    record::{Outcome, RebuildJob, RebuildOrder, RerunJob},
    world::{Allowance, BuilderSet, RebuildOffer, RebuildStatus},
};

use super::Refusal;

#[async_trait]
pub trait Rebuilder: Send + Sync {
    /// After an error it may have started or not.
    async fn start(&self, order: &RebuildOrder) -> Result<Result<(), Refusal>>;
    /// Finds the rebuild by the order's name alone, so that a lost answer or a restart costs nothing.
    async fn progress(&self, order: &RebuildOrder) -> Result<RebuildStatus>;
}

/// Runs the failed jobs of a build again. The new build is then listed like any other.
#[async_trait]
pub trait Rerunner: Send + Sync {
    /// After an error it may have started or not.
    async fn rerun(&self, job: &RerunJob) -> Result<Result<(), Refusal>>;
    /// Whether anyone has started that build again.
    async fn has_rerun(&self, job: &RerunJob) -> Result<bool>;
}

const NOT_CONFIGURED: &str = "it is no longer configured";

fn outcome(started: Result<(), Refusal>) -> Outcome {
    started.map_or_else(|refusal| Outcome::Refused(refusal.0), |()| Outcome::Done)
}

/// Makes the rebuilder for the builder and branch of a job.
pub type Connect = Box<dyn for<'a> Fn(&'a RebuildJob) -> Box<dyn Rebuilder + 'a> + Send + Sync>;

/// The rebuilders that the operator's configuration names. A local one is never among them.
#[derive(Default)]
pub struct Rebuilders {
    allowance: Allowance,
    /// One for each of the allowance's offers.
    connects: Vec<Connect>,
    /// One for each of its re-runs.
    rerunners: Vec<Arc<dyn Rerunner>>,
}

impl Rebuilders {
    /// With the limits of `allowance`, and no rebuilder yet.
    pub fn within(allowance: Allowance) -> Self {
        Self {
            allowance,
            ..Self::default()
        }
    }

    /// `connect` makes the rebuilder for each job that `offer` covers.
    pub fn add(&mut self, offer: RebuildOffer, connect: Connect) {
        self.allowance.offers.push(offer);
        self.connects.push(connect);
    }

    pub fn add_reruns(&mut self, offer: BuilderSet, rerunner: Arc<dyn Rerunner>) {
        self.allowance.reruns.push(offer);
        self.rerunners.push(rerunner);
    }

    fn rerunner_of(&self, job: &RerunJob) -> Option<&dyn Rerunner> {
        let mut all = self.allowance.reruns.iter().zip(&self.rerunners);
        let (_, rerunner) = all.find(|(offer, _)| offer.covers(&job.repo, &job.builder))?;
        Some(&**rerunner)
    }

    /// If a person has started it again meanwhile, that will do.
    pub async fn rerun(&self, job: &RerunJob) -> Result<Outcome> {
        Ok(match self.rerunner_of(job) {
            None => Outcome::Refused(NOT_CONFIGURED.to_owned()),
            Some(rerunner) if rerunner.has_rerun(job).await? => Outcome::Done,
            Some(rerunner) => outcome(rerunner.rerun(job).await?),
        })
    }

    pub async fn has_rerun(&self, job: &RerunJob) -> Result<bool> {
        match self.rerunner_of(job) {
            Some(rerunner) => rerunner.has_rerun(job).await,
            None => Ok(false),
        }
    }

    pub fn allowance(&self) -> Allowance {
        self.allowance.clone()
    }

    fn of<'a>(&self, job: &'a RebuildJob) -> Option<Box<dyn Rebuilder + 'a>> {
        let mut all = self.allowance.offers.iter().zip(&self.connects);
        let (_, connect) = all.find(|(offer, _)| offer.serves.covers(&job.repo, &job.builder))?;
        Some(connect(job))
    }

    pub async fn start(&self, job: &RebuildJob) -> Result<Outcome> {
        let Some(rebuilder) = self.of(job) else {
            return Ok(Outcome::Refused(NOT_CONFIGURED.to_owned()));
        };
        Ok(outcome(rebuilder.start(&job.order).await?))
    }

    /// It never fails, or a rebuilder that is down would hold its incident past the timeout.
    pub async fn progress(&self, job: &RebuildJob) -> RebuildStatus {
        let Some(rebuilder) = self.of(job) else {
            return RebuildStatus::Absent;
        };
        rebuilder
            .progress(&job.order)
            .await
            .unwrap_or_else(|error| {
                tracing::warn!("cannot read {}: {error:#}", job.order.name);
                RebuildStatus::Unknown
            })
    }

    /// What became of a start whose answer was lost. A run may be listed late, so that seeing none
    /// is no reason to start it again: the incident waits a little for it, and then does without.
    pub async fn effect_of(&self, job: &RebuildJob) -> Outcome {
        match self.progress(job).await {
            RebuildStatus::Running(_) | RebuildStatus::Ended(_) => Outcome::Done,
            RebuildStatus::Absent | RebuildStatus::Unknown => Outcome::Enqueued,
        }
    }
}
