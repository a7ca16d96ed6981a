//! Reads the attempts of a stored reversal. Schema 5 kept a counter and the latest pull requests instead.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer};

use crate::{
    model::{PrRef, Time},
    record::{AllAttempts, Attempt, AttemptState, Attempts, Tracked},
};

#[derive(Deserialize)]
#[serde(untagged, expecting = "the attempts of a reversal")]
enum Stored {
    Attempts {
        revert_attempts: Box<Attempts>,
        reapply_attempts: Box<Attempts>,
    },
    Counter(Box<Counter>),
}

#[derive(Deserialize)]
struct Counter {
    attempt: u32,
    /// By the number of each attempt that nobody asked for. JSON's keys are text.
    #[serde(default)]
    opened: BTreeMap<String, Time>,
    revert: Option<Tracked>,
    #[serde(default)]
    reverts: BTreeSet<PrRef>,
    reapply: Option<Tracked>,
}

pub(super) fn attempts<'de, D: Deserializer<'de>>(from: D) -> Result<AllAttempts, D::Error> {
    Ok(match Stored::deserialize(from)? {
        Stored::Attempts {
            revert_attempts,
            reapply_attempts,
        } => AllAttempts {
            reverts: *revert_attempts,
            reapplies: *reapply_attempts,
        },
        Stored::Counter(counter) => (*counter).into(),
    })
}

/// The next decision reads the state of each present attempt from GitHub and the stored outcomes.
impl From<Counter> for AllAttempts {
    fn from(old: Counter) -> Self {
        let planned = Attempt {
            number: old.attempt,
            ..Attempt::default()
        };
        let opened = old.opened.get(&old.attempt.to_string()).copied();
        let earlier = old.opened.iter().filter_map(|(number, at)| {
            Some(Attempt {
                number: number.parse().ok().filter(|it| *it != old.attempt)?,
                state: AttemptState::Withdrawn,
                opened: Some(*at),
                ..Attempt::default()
            })
        });
        let own = old.revert.clone().filter(Tracked::is_own);
        let mut adopted_earlier = old.reverts;
        adopted_earlier.retain(|pr| old.revert.as_ref().is_none_or(|it| it.pr != *pr));
        Self {
            reverts: Attempts {
                present: Attempt {
                    state: if own.is_some() {
                        AttemptState::Open
                    } else {
                        AttemptState::Planned
                    },
                    pull: own,
                    opened,
                    ..planned.clone()
                },
                earlier: earlier.collect(),
                adopted: old.revert.filter(|it| !it.is_own()),
                adopted_earlier,
            },
            // It may be landbot's draft for another commit, so it passes for adopted until the outcome is read.
            reapplies: Attempts {
                present: planned,
                adopted: old.reapply,
                ..Attempts::default()
            },
        }
    }
}
