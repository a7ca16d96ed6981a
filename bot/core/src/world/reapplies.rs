//! Whether a change brings a reverted one back. A guess is only shown: it unblocks and closes nothing.

use crate::{
    model::{CommitRef, Pull, Sha},
    record::Reversal,
    text::{
        links::{self, Relation},
        spelling,
    },
    world::{Change, Fetch, World},
};

/// How much of the original a change must repeat if it says that it is the reapply, in percent.
const LARGELY: usize = 50;
/// How much it must repeat to be shown as a guess, if it does not say so.
const ALIKE: usize = 70;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReapplyMatch {
    Yes,
    /// It only looks like the original.
    Guess,
    No,
}

/// How a change says that it is a reapply, from the weaker to the stronger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ReapplyClaim {
    /// It has the original's title and another author. Titles such as "Update README" repeat.
    TitleOnly,
    /// It calls itself a reapply of the original, or has its title and its author.
    Plain,
}

impl World<'_> {
    /// Whether `change` brings back `original`, which `revert` took out. A committer's word overrules the diff.
    pub(crate) fn reapply_match(
        &self,
        change: &Change,
        message: &str,
        original: &CommitRef,
        revert: &Sha,
    ) -> Fetch<ReapplyMatch> {
        let reversal = self.state.reversal_of(original);
        for (pr, is_it) in reversal.iter().flat_map(|it| &it.stated_reapplies) {
            let is_about_it = match change {
                Change::Proposed(proposed, _) => proposed == pr,
                Change::Landed(commit) => self.facts.pull_of.get(commit)?.as_ref() == Some(pr),
            };
            if is_about_it {
                return Ok(if *is_it {
                    ReapplyMatch::Yes
                } else {
                    ReapplyMatch::No
                });
            }
        }
        let commits = self.reverted_along(original, revert)?;
        let (mut percent, mut restores, mut claim) = (0, true, None);
        for commit in &commits {
            let likeness = self
                .facts
                .likeness
                .get(&(change.clone(), commit.sha.clone()))?;
            percent += usize::from(likeness.percent);
            restores &= likeness.restores
                || (commits.len() > 1 && self.is_restored_before(change, commit, revert)?);
            claim = claim.max(self.claim_to_reapply(change, message, commit, revert)?);
        }
        percent /= commits.len();
        // The commits of one change may rewrite each other's lines, which then never come back.
        restores = restores
            || (commits.len() > 1 && self.undoes(change.clone(), message)?.contains(revert));
        let says_so = claim == Some(ReapplyClaim::Plain);
        Ok(
            if (says_so && (restores || percent >= LARGELY))
                || (restores && !self.was_built_on(change, original, revert)?)
            {
                ReapplyMatch::Yes
            } else if claim.is_some() || percent >= ALIKE {
                ReapplyMatch::Guess
            } else {
                ReapplyMatch::No
            },
        )
    }

    /// The commits of the change that `revert` took out.
    fn reverted_along(&self, original: &CommitRef, revert: &Sha) -> Fetch<Vec<CommitRef>> {
        let revert = original.repo.commit(revert);
        let undone = self.undoes(Change::Landed(revert.clone()), self.message_of(&revert)?)?;
        let all = self
            .state
            .reversal_of(original)
            .into_iter()
            .flat_map(Reversal::commits);
        let others = all.filter(|it| it != original && undone.contains(&it.sha));
        Ok(others.chain([original.clone()]).collect())
    }

    /// Whether an earlier commit than `change` has brought `commit` back, as when a reapply lands in several.
    fn is_restored_before(&self, change: &Change, commit: &CommitRef, revert: &Sha) -> Fetch<bool> {
        let Change::Landed(last) = change else {
            return Ok(false);
        };
        let mainline = self.mainline(&commit.repo)?;
        for sha in self.touching(commit)? {
            let question = (Change::Landed(commit.repo.commit(sha)), commit.sha.clone());
            if mainline.contains(sha, revert)
                && mainline.contains(&last.sha, sha)
                && self.facts.likeness.get(&question)?.restores
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an open pull request has the original's edits only because its branch was made on top of them.
    fn was_built_on(&self, change: &Change, original: &CommitRef, revert: &Sha) -> Fetch<bool> {
        let Change::Proposed(pr, _) = change else {
            return Ok(false);
        };
        let Some(pull) = self.pull(pr)? else {
            return Ok(false);
        };
        let own = self.facts.pull_of.get(original)?.as_ref();
        let links = links::read(pr, &pull.body).links;
        let depends =
            (links.iter()).any(|link| Some(&link.to) == own && link.relation <= Relation::Follows);
        Ok(depends
            || self
                .landed_at(&original.repo.commit(revert))?
                .is_some_and(|at| pull.created < at))
    }

    /// To mention the original is no claim.
    fn claim_to_reapply(
        &self,
        change: &Change,
        message: &str,
        original: &CommitRef,
        revert: &Sha,
    ) -> Fetch<Option<ReapplyClaim>> {
        fn title(message: &str) -> &str {
            spelling::split_number(message.lines().next().unwrap_or_default()).0
        }
        if spelling::claim(message) == Some(spelling::Claim::Reapply)
            && self.names(message, &original.repo, original)?
            && !self.has_title_of_another(change, message, revert)?
        {
            return Ok(Some(ReapplyClaim::Plain));
        } else if title(message) != title(self.message_of(original)?) {
            return Ok(None);
        }
        let mainline = self.mainline(&original.repo)?;
        let is_same_author = match change {
            Change::Landed(commit) => (mainline.get(&commit.sha).zip(mainline.get(&original.sha)))
                .is_some_and(|(one, other)| one.shares_an_author(other)),
            Change::Proposed(pr, _) => (self.pull(pr)?.zip(self.pull_of(original)?))
                .is_some_and(|(one, other)| one.author == other.author),
        };
        Ok(Some(if is_same_author {
            ReapplyClaim::Plain
        } else {
            ReapplyClaim::TitleOnly
        }))
    }

    /// The reapply of a fix repeats the fix's words, and so names the change that was fixed. Its title tells them apart.
    fn has_title_of_another(&self, change: &Change, message: &str, revert: &Sha) -> Fetch<bool> {
        let (repo, mainline) = (change.repo(), self.mainline(change.repo())?);
        let by_title = spelling::Named {
            title: spelling::named(repo, message, repo).title,
            ..Default::default()
        };
        let mut titled = self.named_by(change, message)?;
        titled
            .retain(|sha| (mainline.get(sha)).is_some_and(|it| by_title.includes(sha, it.title())));
        let revert = repo.commit(revert);
        let undone = self.undoes(Change::Landed(revert.clone()), self.message_of(&revert)?)?;
        Ok(!titled.is_empty() && titled.iter().all(|sha| !undone.contains(sha)))
    }

    /// The commit that brought `original` back. `later` are those after `revert` that change its paths.
    pub(super) fn landed_reapply(
        &self,
        original: &CommitRef,
        revert: &Sha,
        later: &[Sha],
    ) -> Fetch<Option<Sha>> {
        let mainline = self.mainline(&original.repo)?;
        // A pull request that began as the reapply is still that, however much its fix rewrote.
        let known = match self.state.reversal_of(original).and_then(Reversal::reapply) {
            Some(reapply) => self.pull(&reapply.pr)?.and_then(Pull::merge),
            None => None,
        };
        let known = known
            .map(|merge| &merge.commit)
            .filter(|sha| mainline.contains(sha, revert));
        for sha in later
            .iter()
            .take_while(|sha| known.is_none_or(|known| !mainline.contains(sha, known)))
        {
            let commit = original.repo.commit(sha);
            let message = self.message_of(&commit)?;
            if self.reapply_match(&Change::Landed(commit), message, original, revert)?
                == ReapplyMatch::Yes
            {
                return Ok(Some(sha.clone()));
            }
        }
        Ok(known.cloned())
    }
}
