//! What lands first, and what each step waits for. The CLI shows a plan and the queue follows it.

mod gates;
mod inherited;
mod soak;
mod step;

pub(super) use self::gates::lacks_checks;
use crate::{
    record::{Plan, Request, Step},
    world::{
        Fetch, Needs, World,
        links::{discover, order},
    },
};

/// `None` if the root is no pull request.
pub fn plan(world: World<'_>, request: &Request) -> Fetch<Option<Plan>> {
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
