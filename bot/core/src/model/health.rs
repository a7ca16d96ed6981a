//! What one builder's builds say of the branch.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::{Deserialize, Serialize};

use super::{Build, BuildHistory, Colour, Mainline, Time};

/// The result of a builder's green or red build that is furthest along the branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuilderHealth {
    Green,
    Red {
        /// When the first red build after the last green one ended.
        since: Time,
        build: String,
        url: String,
    },
    /// It has no such build, or is retired.
    Unknown,
}

impl Mainline {
    /// Those of `builds` that are on the branch, the furthest first.
    pub fn furthest_first<'b>(&self, builds: &'b [Build]) -> Vec<&'b Build> {
        // Of two builds in the same place, the one that finished later comes first.
        let mut placed: Vec<_> = (builds.iter().rev())
            .filter_map(|build| Some((self.place(build)?, build)))
            .collect();
        placed.sort_by_key(|(place, _)| Reverse(*place));
        placed.into_iter().map(|(_, build)| build).collect()
    }
}

impl BuilderHealth {
    /// By one builder's builds alone. Only the other builders can show that it is retired.
    pub fn of(builds: &[Build], mainline: &Mainline) -> Self {
        let mut builds = mainline.furthest_first(builds);
        builds.retain(|build| build.colour != Colour::Grey);
        let red = builds
            .iter()
            .take_while(|build| build.colour == Colour::Red);
        match (builds.first(), red.last()) {
            (None, _) => Self::Unknown,
            (Some(_), None) => Self::Green,
            (Some(furthest), Some(first_red)) => Self::Red {
                since: first_red.finished,
                build: furthest.id.clone(),
                url: furthest.url.clone(),
            },
        }
    }
}

impl BuildHistory {
    /// The health of each builder. `of_builds` gives [`BuilderHealth::of`], perhaps from a cache.
    /// The last build of a retired builder says nothing of the branch today.
    pub fn health(
        &self,
        mut of_builds: impl FnMut(&str, &[Build]) -> BuilderHealth,
    ) -> BTreeMap<String, BuilderHealth> {
        let retired = self.retired();
        let mut health = |name: &String, builds: &[Build]| match retired.contains(&name) {
            true => BuilderHealth::Unknown,
            false => of_builds(name, builds),
        };
        (self.builders.iter())
            .map(|(name, builds)| (name.clone(), health(name, builds)))
            .collect()
    }
}
