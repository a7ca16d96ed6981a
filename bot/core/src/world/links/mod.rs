//! Which pull requests belong together, and which of them lands first.

pub(crate) mod discover;
pub(crate) mod order;
mod ties;

use crate::{
    model::PrRef,
    record::Request,
    world::{Fetch, World},
};

/// The pull requests that depend on `pr`, however indirectly, in landing order.
pub(crate) fn dependents(world: World<'_>, pr: &PrRef) -> Fetch<Vec<PrRef>> {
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
