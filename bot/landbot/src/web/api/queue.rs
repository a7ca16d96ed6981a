//! The queue, and the words for a plan that the page and the terminal share.

use std::{cmp::Reverse, collections::BTreeSet};

use landbot_core::{
    Login, PrRef,
    record::{Landing, Plan, SoakState, Step, StepState, WaitKind},
};
use serde::{Deserialize, Serialize};

use super::Filter;
use crate::web::context::PageContext;

#[derive(Serialize, Deserialize)]
pub struct LandingView {
    pub pr: PrRef,
    pub with: Vec<PrRef>,
    pub after: Vec<PrRef>,
    /// `None` where the policy asked.
    pub by: Option<Login>,
    pub plan: Plan,
    /// Another entry of the queue whose plan has every step of this one, so that it need be shown only once.
    pub part_of: Option<PrRef>,
    /// Who queued the steps that are still to land, here and in the entries that are part of this one.
    #[serde(default)]
    pub queued_by: BTreeSet<Login>,
}

impl LandingView {
    fn covers(&self, other: &Self) -> bool {
        let steps = &other.plan.steps;
        !steps.is_empty() && steps.iter().all(|it| self.plan.step(&it.pr()).is_some())
    }

    /// Whether it goes no further until a person does something.
    pub(in crate::web) fn needs_a_person(&self) -> bool {
        let is_stuck = |step: &Step| is_left_out(step) || standing(step).1 == Tone::Red;
        !self.plan.problems.is_empty() || self.plan.steps.iter().any(is_stuck)
    }

    pub(in crate::web) fn is_found_by(&self, filter: &Filter) -> bool {
        let steps = self.plan.steps.iter();
        filter.has_author(self.queued_by.iter().map(Login::as_str))
            && filter.has_words(steps.map(|it| format!("{} {}", it.pr(), it.title)))
    }
}

impl From<Landing> for LandingView {
    fn from(it: Landing) -> Self {
        let by = it
            .pins
            .get(&it.request.root)
            .or(it.pins.values().next())
            .and_then(|pin| pin.asker().cloned());
        let waiting = it.pins.values().filter(|pin| pin.is_waiting());
        Self {
            part_of: None,
            queued_by: waiting.filter_map(|pin| pin.asker().cloned()).collect(),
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
        let mut all: Vec<LandingView> = shown.into_iter().map(Into::into).collect();
        for index in 0..all.len() {
            let covering = (0..all.len()).filter(|other| all[*other].covers(&all[index]));
            let longest = covering.min_by_key(|it| Reverse(all[*it].plan.steps.len()));
            if let Some(whole) = longest.filter(|it| *it != index) {
                let askers = all[index].queued_by.clone();
                all[whole].queued_by.extend(askers);
                all[index].part_of = Some(all[whole].pr.clone());
            }
        }
        all
    }

    /// Each plan once, and first those that need a person.
    pub(in crate::web) fn plans(&self) -> Vec<LandingView> {
        let mut plans = self.queue();
        plans.retain(|it| it.part_of.is_none());
        plans.sort_by_key(|it| !it.needs_a_person());
        plans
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

/// Whether a step is in a queued plan, and yet landbot will not merge it.
pub fn is_left_out(step: &Step) -> bool {
    step.state == StepState::Open && !step.queued
}

/// The same as [`standing`] for a step of a queued plan, where "ready" would promise a merge.
pub fn standing_in_queue(step: &Step) -> (&'static str, Tone) {
    match is_left_out(step) {
        true => ("not queued", Tone::Grey),
        false => standing(step),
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
