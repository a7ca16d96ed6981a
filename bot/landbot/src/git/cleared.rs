//! Remembers which commits are no fix, because each push asks again for every revert that is open.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Mutex,
};

use landbot_blame::BuildError;
use landbot_core::{CommitRef, Sha, world::FixQuestion};

/// Far more than are ever open at once.
const MOST_SEARCHES: usize = 200;

/// By incident, culprit, and the commits that the search starts from.
type Searches = BTreeMap<(String, CommitRef, Vec<Sha>), (BuildError, HashSet<Sha>)>;

#[derive(Default)]
pub(super) struct Cleared(Mutex<Searches>);

impl Cleared {
    /// Lends `search` what earlier searches for the same fix have cleared.
    pub fn with<T>(
        &self,
        question: &FixQuestion,
        error: &BuildError,
        search: impl FnOnce(&mut HashSet<Sha>) -> T,
    ) -> T {
        let starts = question.later.values().map(|(from, _)| from.clone());
        let key = (
            question.incident.clone(),
            question.culprit.clone(),
            starts.collect(),
        );
        let searches = || self.0.lock().expect("no panic under the lock");
        let earlier = searches().remove(&key).filter(|(of, _)| of == error);
        let mut cleared = earlier.map(|(_, cleared)| cleared).unwrap_or_default();
        let found = search(&mut cleared);
        let mut searches = searches();
        if searches.len() >= MOST_SEARCHES {
            searches.clear();
        }
        searches.insert(key, (error.clone(), cleared));
        found
    }
}
