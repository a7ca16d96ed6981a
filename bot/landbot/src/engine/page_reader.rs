//! Reads what no decision needs and the status page shows. A failure here holds up nothing.

use std::collections::BTreeMap;

use anyhow::Result;
use landbot_blame::{BuildError, Signature};
use landbot_core::{CommitRef, record::Incident, view::last_green::last_green};

use super::context::Context;
use crate::store::SuspectDiff;

/// How many of an incident's suspects have their diffs shown.
const MOST_DIFFS: usize = 3;
/// How many times in one poll the steps of builds are asked for. What is left waits for the next.
const MOST_ROUNDS: usize = 3;

#[derive(Default)]
pub(super) struct PageReader {
    /// The error and the suspects that each open incident's diffs were stored for.
    stored: BTreeMap<String, (Signature, Vec<CommitRef>)>,
}

impl PageReader {
    /// Reads the steps of the builds that may make a newer commit the last green one.
    pub async fn read_steps(&self, cx: &mut Context) {
        for repo in cx.repos() {
            for _ in 0..MOST_ROUNDS {
                let now = cx.now();
                let mut needs = last_green(cx.known.world(now), &repo).1.0;
                needs.sort();
                needs.dedup();
                if needs.is_empty()
                    || cx.is_short_of_quota()
                    || cx.sources.fetch(&mut cx.known, now, &needs).await.is_err()
                {
                    break;
                }
            }
        }
    }

    pub async fn store_diffs(&mut self, cx: &Context) -> Result<()> {
        let (incidents, facts) = (&cx.known.state.incidents, &cx.known.facts);
        let is_open = |it: &Incident| it.ended.is_none();
        (self.stored).retain(|id, _| incidents.get(id).is_some_and(is_open));
        let Some(git) = &cx.sources.git else {
            return Ok(());
        };
        for incident in incidents.values().filter(|it| is_open(it)) {
            let mut suspects = incident.suspects();
            suspects.truncate(MOST_DIFFS);
            // The mirror may no longer have a commit that has left the branch.
            suspects.retain(|it| {
                (facts.mainlines.get(&it.repo)).is_ok_and(|on| on.get(&it.sha).is_some())
            });
            let basis = (incident.signature.clone(), suspects);
            if self.stored.get(&incident.id) == Some(&basis) {
                continue;
            }
            let (error, mut diffs) = (error_of(incident), Vec::new());
            for commit in basis.1.iter().cloned() {
                match git.hunks(&commit, &error).await {
                    Ok(hunks) if hunks.is_empty() => {}
                    Ok(hunks) => diffs.push(SuspectDiff { commit, hunks }),
                    Err(error) => tracing::warn!("the page lacks the diff of {commit}: {error:#}"),
                }
            }
            if !diffs.is_empty() {
                cx.store.set_suspect_diffs(&incident.id, &diffs).await?;
            }
            self.stored.insert(incident.id.clone(), basis);
        }
        Ok(())
    }
}

/// The incident's error, with the check and the stack of the test that it stands for.
fn error_of(incident: &Incident) -> BuildError {
    let mut error = incident.error.clone();
    if let Some(test) = incident.tests.first() {
        error.source.clone_from(&test.check);
        error.stack.clone_from(&test.stack);
    }
    error
}
