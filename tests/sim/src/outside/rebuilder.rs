//! The machine that rebuilds old commits, and the lab's button that runs a build again.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use landbot::{
    config::RebuildsConfig,
    ports::{Rebuilder, Rebuilders, Refusal, Rerunner},
};
use landbot_core::{
    model::{Colour, Details},
    policy::Globs,
    record::{RebuildOrder, RerunJob},
    world::{BuilderSet, RebuildOffer, RebuildStatus, Rebuilt},
};

use super::{Outside, Service, ci::failure_of_tests};
use crate::world::{code::Repo, lab::Verdict};

impl Outside {
    /// Those that the seed allows, with the default budget.
    pub fn rebuilders(&self) -> Rebuilders {
        let mut all = Rebuilders::within(RebuildsConfig::default().allowance());
        let Some(allowed) = self.world().setup.tests else {
            return all;
        };
        let (repo, builders) = (
            Repo::App.name(),
            Globs::try_from(vec!["*".to_owned()]).expect("a valid pattern"),
        );
        if allowed.reruns {
            let (repo, builders) = (repo.clone(), builders.clone());
            all.add_reruns(BuilderSet { repo, builders }, Arc::new(self.clone()));
        }
        if allowed.rebuilds {
            let (outside, pins_others) = (self.clone(), true);
            all.add(
                RebuildOffer {
                    serves: BuilderSet { repo, builders },
                    pins_others,
                },
                Box::new(move |_| Box::new(outside.clone())),
            );
        }
        all
    }
}

#[async_trait]
impl Rebuilder for Outside {
    async fn start(&self, order: &RebuildOrder) -> Result<Result<(), Refusal>> {
        let app = &order.commits[Repo::App.name().as_str()];
        self.write(format!("rebuild {app:?}"), |world| {
            world.rebuild(&order.name, app, &order.tests)
        })
        .await
        .map(Ok)
    }

    async fn progress(&self, order: &RebuildOrder) -> Result<RebuildStatus> {
        self.read(Service::Buildbot, &order.name, |world| {
            let Some(rebuild) = world.suite.rebuilds.get(&order.name) else {
                return Ok(RebuildStatus::Absent);
            };
            let (colour, failures) = match &rebuild.verdict {
                _ if world.now < rebuild.finished => return Ok(RebuildStatus::Running(None)),
                Verdict::Passed => (Colour::Green, Vec::new()),
                Verdict::FailedTests(failed) => {
                    (Colour::Red, vec![failure_of_tests(failed, rebuild.ran)?])
                }
                _ => (Colour::Grey, Vec::new()),
            };
            let details = Details {
                failures,
                ..Details::default()
            };
            Ok(RebuildStatus::Ended(Rebuilt {
                url: None,
                colour,
                details,
            }))
        })
        .await?
    }
}

#[async_trait]
impl Rerunner for Outside {
    async fn rerun(&self, job: &RerunJob) -> Result<Result<(), Refusal>> {
        let number: usize = job.build.parse()?;
        self.write(format!("rerun {number}"), |world| {
            world.count("re-runs");
            world.start_build(world.runs[number].builder, job.commit.clone());
            Ok(())
        })
        .await
    }

    async fn has_rerun(&self, job: &RerunJob) -> Result<bool> {
        let number: usize = job.build.parse()?;
        self.read(Service::GitHub, format!("attempts of {number}"), |world| {
            let (first, later) = (&world.runs[number], &world.runs[number + 1..]);
            later.iter().any(|it| {
                it.builder == first.builder && it.app == first.app && it.started >= first.finished
            })
        })
        .await
    }
}
