//! The facts that are being fetched in the background.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
use landbot_core::{Facts, Need};

use super::{Lane, Learn, Pending, Task};

#[derive(Default)]
pub struct Fetches {
    running: Vec<Running>,
    /// Why each failed that nobody was waiting for.
    failed: BTreeMap<Need, String>,
}

pub(super) struct Running {
    pub needs: Vec<Need>,
    pub lane: Lane,
    pub task: Task<Learn>,
}

impl Fetches {
    pub(super) fn add(&mut self, running: Running) {
        self.running.push(running);
    }

    /// Why `need` is not to be fetched now, if it is not.
    pub(super) fn obstacle(&self, need: &Need) -> Option<anyhow::Error> {
        if matches!(need, Need::Unread(_)) {
            return Some(Pending.into());
        }
        let running = self.running.iter().find(|it| it.needs.contains(need));
        let failed = || self.failed.get(need).map(|why| anyhow!("{why}"));
        running.map(|it| it.task.delay()).or_else(failed)
    }

    /// Lets those that failed be fetched again.
    pub fn forget_failures(&mut self) {
        self.failed.clear();
    }

    /// Adds the answers that have come to `facts`.
    pub fn collect(&mut self, facts: &mut Facts) {
        self.running.retain_mut(|running| {
            let Some(answer) = running.task.take() else {
                return true;
            };
            if let Err(error) = answer.and_then(|learn| learn(facts)) {
                let needs = running.needs.drain(..);
                (self.failed).extend(needs.map(|need| (need, format!("{error:#}"))));
            }
            false
        });
    }

    /// Whether an answer from one of these lanes has yet to be collected, and is not late.
    pub fn awaits(&self, is_meant: impl Fn(&Lane) -> bool) -> bool {
        (self.running.iter()).any(|it| is_meant(&it.lane) && !it.task.is_late())
    }

    /// The answer has been had by other means.
    pub fn cancel_need(&mut self, need: &Need) {
        self.running.retain(|it| !it.needs.contains(need));
    }

    pub fn cancel(&mut self, is_meant: impl Fn(&Lane) -> bool) {
        self.running.retain(|it| !is_meant(&it.lane));
    }
}

/// The first failure, which says more than that another answer is on its way.
pub(super) fn worse(first: Result<()>, second: Result<()>) -> Result<()> {
    match (first, second) {
        (Err(first), Err(second)) if first.is::<Pending>() => Err(second),
        (first, second) => first.and(second),
    }
}
