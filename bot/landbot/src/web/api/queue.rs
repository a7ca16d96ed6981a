//! The queue, and the words for a plan that the page and the terminal share.

use landbot_core::{
    Login, PrRef,
    record::{Landing, Plan, SoakState, Step, StepState, WaitKind},
};
use serde::{Deserialize, Serialize};

use crate::web::context::PageContext;

#[derive(Serialize, Deserialize)]
pub struct LandingView {
    pub pr: PrRef,
    pub with: Vec<PrRef>,
    pub after: Vec<PrRef>,
    /// `None` where the policy asked.
    pub by: Option<Login>,
    pub plan: Plan,
}

impl From<Landing> for LandingView {
    fn from(it: Landing) -> Self {
        let by = it
            .pins
            .get(&it.request.root)
            .or(it.pins.values().next())
            .and_then(|pin| pin.asker().cloned());
        Self {
            pr: it.request.root,
            with: it.request.with,
            after: it.request.after,
            by,
            plan: it.plan,
        }
    }
}

impl PageContext {
    /// In the order in which they were asked for.
    pub(in crate::web) fn queue(&self) -> Vec<LandingView> {
        let open = self.state.open_landings();
        let mut shown: Vec<Landing> = open
            .filter_map(|it| self.visibility.shown_landing(it))
            .collect();
        shown.sort_by_key(|it| it.pins.values().map(|pin| pin.at).min());
        shown.into_iter().map(Into::into).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tone {
    Green,
    Red,
    Amber,
    Grey,
}

pub fn standing(step: &Step) -> (&'static str, Tone) {
    let waits_for = |kind| step.waits.iter().any(|wait| wait.kind == kind);
    let is_soaking = (step.soak.as_ref()).is_some_and(|soak| soak.state != SoakState::Passed);
    match step.state {
        StepState::Open if step.ready => ("ready", Tone::Green),
        StepState::Open if waits_for(WaitKind::Problem) || waits_for(WaitKind::SoakTimeout) => {
            ("blocked", Tone::Red)
        }
        StepState::Open if waits_for(WaitKind::Hold) => ("held", Tone::Amber),
        StepState::Open => ("waiting", Tone::Amber),
        StepState::Landed if is_soaking => ("soaking", Tone::Amber),
        StepState::Landed => ("landed", Tone::Green),
        StepState::Reverted => ("reverted", Tone::Red),
        StepState::Closed => ("closed", Tone::Red),
    }
}

/// The problems that no step shows among its waits.
pub fn other_problems(plan: &Plan) -> impl Iterator<Item = &str> {
    let problems = plan.problems.iter().map(|problem| problem.text.as_str());
    problems.filter(|text| {
        plan.steps
            .iter()
            .flat_map(|step| &step.waits)
            .all(|wait| wait.text != *text)
    })
}
