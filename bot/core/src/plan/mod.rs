//! What lands first, and what each step waits for. The CLI shows a plan and the queue follows it.

mod discover;
mod gates;
mod model;
mod order;
mod revert_gates;
mod soak;
mod step;
mod ties;

use serde::{Deserialize, Serialize};

pub(crate) use self::gates::approvals;
pub use self::model::*;
use crate::{Asked, Needs, PrRef, World};

/// A pull request, and what a command adds to the links that it states itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub root: PrRef,
    pub with: Vec<PrRef>,
    pub after: Vec<PrRef>,
}

impl Request {
    pub fn of(root: &PrRef) -> Self {
        Self {
            root: root.clone(),
            with: Vec::new(),
            after: Vec::new(),
        }
    }

    fn members(&self) -> impl Iterator<Item = &PrRef> {
        [&self.root]
            .into_iter()
            .chain(&self.with)
            .chain(&self.after)
    }
}

/// `None` if the root is no pull request.
pub fn plan(world: World<'_>, request: &Request) -> Asked<Option<Plan>> {
    if world.pull(&request.root)?.is_none() {
        return Ok(None);
    }
    let related = discover::related(world, request)?;
    let ordered = order::order(world, &related, &request.root);
    let mut steps: Vec<Step> = Vec::new();
    let mut needs = Needs::default();
    for node in &ordered.nodes {
        let step = needs.gather(step::step(world, node, &ordered, &steps));
        steps.extend(step);
    }
    needs.settle()?;
    Ok(Some(Plan {
        steps,
        guesses: related.guesses,
        problems: ordered.problems,
    }))
}

/// The pull requests that depend on `pr`, however indirectly, in landing order.
pub(crate) fn dependents(world: World<'_>, pr: &PrRef) -> Asked<Vec<PrRef>> {
    let related = discover::related(world, &Request::of(pr))?;
    let ordered = order::order(world, &related, pr);
    let pr = world.state.stand_in(pr);
    let later = ordered
        .nodes
        .iter()
        .map(|node| &node.pull.pr)
        .filter(|other| order::leads_to(&ordered.edges, pr, other));
    Ok(later.cloned().collect())
}
