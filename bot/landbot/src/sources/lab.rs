//! Which of the builds that a source lists belong in a lab.

use landbot_core::{
    model::{Build, BuildHistory},
    policy::Policy,
    world::State,
};

use crate::ports::{Ci, Listing};

pub fn is_read_from(policy: &Policy, ci: &dyn Ci, builder: &str) -> bool {
    policy
        .group_of(builder)
        .is_some_and(|group| group.source == ci.kind().source)
}

/// A page's address in one of its spellings.
fn page(url: &str) -> String {
    url.replace("#/", "#").trim_end_matches('/').to_owned()
}

/// A lab may report a rebuild of landbot's as a status too, and that is no build of the branch.
pub fn is_rebuild(state: &State, build: &Build) -> bool {
    let rebuilds = state.incidents.values().flat_map(|it| &it.rebuilds);
    (rebuilds.flat_map(|it| it.urls())).any(|url| page(url) == page(&build.url))
}

/// Whether `lab` has this build, if perhaps under another name: a status that links to a build is that build.
pub fn has_build(lab: &BuildHistory, build: &Build, ci: &dyn Ci) -> bool {
    let is_echo = || {
        let link = page(&build.url);
        let others = lab
            .builders
            .iter()
            .filter(|(name, _)| **name != build.builder)
            .flat_map(|(_, builds)| builds);
        others
            .filter(|other| other.commit == build.commit && !other.url.is_empty())
            .any(|other| page(&other.url) == link)
    };
    lab.builds_of(&build.builder)
        .iter()
        .any(|other| other.id == build.id)
        || (ci.kind().repeats_others && is_echo())
}

pub fn add_to_lab(lab: &mut BuildHistory, listing: Listing) {
    for builder in listing.builders {
        lab.builders.entry(builder).or_default();
    }
    for build in listing.builds {
        lab.add(build);
    }
}
