//! Builders that report as GitHub Actions runs: the post-commit ones, and the pre-merge check.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};
use tokio::sync::{mpsc::UnboundedReceiver, watch};
use tokio::task::JoinSet;

use super::worker::{self, Worker};
use super::{BUILDERS, Failure, Lab, Outcome, PRE_MERGE_CHECK, PROJECT, Stage, wait_for};
use crate::{Conclusion, Event, Job, MAIN, NewRun, Person, Sandbox, Step, lock};

/// The demo's lab. Its builders stop when it is dropped.
pub struct ActionsLab {
    /// The only commit that may be built, if the builders are held.
    gate: watch::Sender<Option<String>>,
    /// By commit.
    outcomes: Arc<Mutex<HashMap<String, Vec<Outcome>>>>,
    builders: Mutex<JoinSet<Result<()>>>,
}

impl ActionsLab {
    pub fn start(stage: &Stage) -> Result<Self> {
        let gate = watch::Sender::new(None);
        let outcomes = Arc::default();
        let mut builders = JoinSet::new();
        for name in BUILDERS {
            stage
                .github
                .add_workflow(PROJECT, &workflow_file(name), name)?;
            let builder = Builder {
                name,
                github: stage.github.clone(),
                worker: Worker::new(&stage.github, &stage.dir.join("workers").join(name)),
                outcomes: Arc::clone(&outcomes),
            };
            builders.spawn(builder.serve(gate.subscribe()));
        }
        Ok(Self {
            gate,
            outcomes,
            builders: Mutex::new(builders),
        })
    }

    fn finished(&self, commit: &str) -> Result<Option<Vec<Outcome>>> {
        if let Some(ended) = lock(&self.builders).try_join_next() {
            ended??;
            bail!("a builder has stopped");
        }
        let mut outcomes = lock(&self.outcomes)
            .get(commit)
            .cloned()
            .unwrap_or_default();
        outcomes.sort_by_key(|outcome| BUILDERS.iter().position(|&name| name == outcome.builder));
        Ok((outcomes.len() == BUILDERS.len()).then_some(outcomes))
    }
}

impl Lab for ActionsLab {
    async fn build_and_hold(&self, commit: &str) -> Result<Vec<Outcome>> {
        self.gate.send_replace(Some(commit.to_owned()));
        wait_for(&format!("the builds of {commit}"), || async {
            self.finished(commit)
        })
        .await
    }

    fn release(&self) -> Result<()> {
        self.gate.send_replace(None);
        Ok(())
    }
}

fn workflow_file(builder: &str) -> String {
    format!("{builder}.yml")
}

struct Builder {
    name: &'static str,
    github: Sandbox,
    worker: Worker,
    outcomes: Arc<Mutex<HashMap<String, Vec<Outcome>>>>,
}

impl Builder {
    /// Only ever builds the tip, which is how requests collapse.
    async fn serve(self, mut gate: watch::Receiver<Option<String>>) -> Result<()> {
        let mut events = self.github.events();
        let mut built = String::new();
        loop {
            let tip = self.github.branch(PROJECT, MAIN)?.context("main is gone")?;
            if tip != built && gate.borrow().as_ref().is_none_or(|only| *only == tip) {
                self.build(&tip).await?;
                built = tip;
                continue;
            }
            tokio::select! {
                _ = events.recv() => {}
                changed = gate.changed() => changed?,
            }
        }
    }

    async fn build(&self, commit: &str) -> Result<()> {
        let run = NewRun::push(&workflow_file(self.name), self.name, commit);
        let run = self.github.start_run(PROJECT, run)?;
        let mut tasks = self.worker.compiler(MAIN, commit)?;
        tasks.extend(self.worker.suite(self.name == BUILDERS[0])?);
        let steps = worker::run(tasks).await?;
        let outcome = Outcome {
            builder: self.name,
            failure: first_failure(&steps),
        };
        let job = Job {
            runner: format!("{}-runner", self.name),
            ..Job::new(self.name, steps)
        };
        self.github.finish_run(run, vec![job])?;
        lock(&self.outcomes)
            .entry(commit.to_owned())
            .or_default()
            .push(outcome);
        Ok(())
    }
}

pub(super) fn first_failure(steps: &[Step]) -> Option<Failure> {
    let step = steps
        .iter()
        .find(|step| step.conclusion == Conclusion::Failure)?;
    Some(Failure {
        step: step.name.clone(),
        log: step.log.clone(),
    })
}

/// Builds the compiler, and no test, at each new head of a pull request to llvm-project.
pub(super) async fn check_pull_requests(
    reader: Person,
    worker: Worker,
    mut events: UnboundedReceiver<Event>,
) -> Result<()> {
    let github = &reader.sandbox;
    while let Some(event) = events.recv().await {
        let Event::PrHead { pr, sha } = event else {
            continue;
        };
        if pr.repo != PROJECT {
            continue;
        }
        let run = NewRun {
            name: "Pre-merge checks".to_owned(),
            event: "pull_request".to_owned(),
            branch: reader.pr(&pr).await?.head_branch,
            ..NewRun::push("premerge.yml", PRE_MERGE_CHECK, &sha)
        };
        let run = github.start_run(PROJECT, run)?;
        let steps =
            worker::run(worker.compiler(&format!("refs/pull/{}/head", pr.number), &sha)?).await?;
        github.finish_run(run, vec![Job::new(PRE_MERGE_CHECK, steps)])?;
    }
    Ok(())
}
