//! Works out from the webhooks what a turn must read again, and whether it is worth a turn at all.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_core::{RepoName, record::Subject};

use super::{Engine, Reach, refresh::Stale};
use crate::store::Hint;

/// What cannot wait for the next poll. Most webhooks of a busy repository bring none of it.
#[derive(Default)]
struct News {
    moved: BTreeSet<RepoName>,
    red: BTreeSet<RepoName>,
    is_followed_pull_changed: bool,
}

impl Engine {
    /// `None` if no decision is due.
    pub(super) async fn what_is_stale(&mut self, reach: Reach) -> Result<Option<Stale>> {
        let mut news = News::default();
        for hint in self.store.take_hints().await? {
            self.heed(hint, &mut news);
        }
        let commands = self.store.pending_commands().await?;
        let has_command =
            (commands.iter()).any(|said| !self.failed_commands.contains_key(&said.id));
        let is_prompted = has_command || news.is_followed_pull_changed || !news.moved.is_empty();
        let is_due = reach == Reach::Everything
            || self.wake.is_some_and(|wake| wake <= self.clock.now())
            || !news.red.is_empty()
            || (is_prompted && !self.is_short_of_quota());
        Ok(is_due.then_some(match reach {
            // A command is judged on fresh facts, and after any earlier one whose webhook was lost.
            _ if has_command => Stale::Everything,
            Reach::Everything => Stale::Polled(news.moved),
            Reach::Hinted => Stale::Parts {
                branches: news.moved,
                builds: news.red,
            },
        }))
    }

    fn heed(&mut self, hint: Hint, news: &mut News) {
        let Hint { repo, commit, .. } = &hint;
        let Some(policy) = self.known.policies.get(repo) else {
            return;
        };
        let facts = &mut self.known.facts;
        let (mut changed, mut heads) = (Vec::new(), Vec::new());
        facts.pulls.forget(|pr, known| {
            let known = known.as_ref();
            let is_stale = pr.repo == *repo
                && (Some(pr.number) == hint.pull
                    || known.is_some_and(|it| Some(&it.head) == commit.as_ref()));
            heads.extend(known.filter(|_| is_stale).map(|it| it.head_branch.clone()));
            changed.extend(is_stale.then(|| pr.clone()));
            is_stale
        });
        news.is_followed_pull_changed |= !changed.is_empty();
        let reversals = &self.known.state.reversals;
        self.dormant.retain(|subject, _| match subject {
            Subject::Reversal(commit) => {
                (reversals.get(commit)).is_some_and(|it| !it.pulls().any(|pr| changed.contains(pr)))
            }
            Subject::Incident(_) | Subject::Landing(_) => true,
        });
        facts.pushes.forget(|branch, _| {
            // A fork's pull request may come from a branch of the same name as the watched one.
            heads.contains(&branch.name) && (branch.repo != *repo || branch.name != policy.branch)
        });
        match hint.event.as_str() {
            "push" if hint.branch.as_ref() == Some(&policy.branch) => {
                news.moved.insert(repo.clone());
            }
            "pull_request" => facts.open_into.forget(|into, _| into.repo == *repo),
            _ => {}
        }
        let is_landed = commit.as_ref().is_some_and(|sha| {
            (facts.mainlines.get(repo)).is_ok_and(|it| it.position(sha).is_some())
        });
        // A lab may give its statuses any name.
        let is_builder = |name: &String| hint.event == "status" || policy.group_of(name).is_some();
        if hint.failed.as_ref().is_some_and(is_builder) && (is_landed || news.moved.contains(repo))
        {
            news.red.insert(repo.clone());
        }
    }
}
