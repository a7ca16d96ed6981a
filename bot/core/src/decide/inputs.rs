//! Finds out what a decision reads, so that only that is read again before it is acted on.

use std::collections::BTreeSet;

use crate::{
    model::Target,
    world::{Fetch, Need, Unread, World},
};

/// The comments, branches, builds and pull requests of the watched repositories that `decide` looks at.
///
/// It is run as if all of them were unread. Whichever one it misses is given back, until it misses none.
pub fn inputs<T>(world: World<'_>, decide: impl Fn(World<'_>) -> Fetch<T>) -> BTreeSet<Unread> {
    let all = world.policies.keys().flat_map(|repo| {
        [
            Unread::Commands(Target::Repo(repo.clone())),
            Unread::News(repo.clone()),
            Unread::Builds(repo.clone()),
            Unread::Pulls(repo.clone()),
        ]
    });
    let (mut withheld, mut inputs) = (BTreeSet::from_iter(all), BTreeSet::new());
    loop {
        let needs = decide(world.minding(&withheld)).err().unwrap_or_default();
        let before = inputs.len();
        inputs.extend(needs.0.into_iter().filter_map(|need| match need {
            Need::Unread(it) => withheld.take(&it),
            _ => None,
        }));
        if inputs.len() == before {
            return inputs;
        }
    }
}
