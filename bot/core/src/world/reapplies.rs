//! Whether a change brings a reverted one back. A guess is only shown: it unblocks and closes nothing.

use crate::{
    model::{CommitRef, Pull, Sha},
    record::Reversal,
    text::spelling,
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
        let commits: Vec<CommitRef> =
            reversal.map_or(vec![original.clone()], |it| it.commits().collect());
        let (mut percent, mut restores, mut says_so) = (0, true, false);
        for commit in &commits {
            let likeness = self
                .facts
                .likeness
                .get(&(change.clone(), commit.sha.clone()))?;
            percent += usize::from(likeness.percent);
            restores &= likeness.restores;
            says_so |= self.says_it_reapplies(message, commit)?;
        }
        percent /= commits.len();
        // The commits of one change may rewrite each other's lines, which then never come back.
        let undoes_revert =
            || Ok(commits.len() > 1 && self.undoes(change.clone(), message)?.contains(revert));
        Ok(
            if restores || (says_so && percent >= LARGELY) || undoes_revert()? {
                ReapplyMatch::Yes
            } else if says_so || percent >= ALIKE {
                ReapplyMatch::Guess
            } else {
                ReapplyMatch::No
            },
        )
    }

    /// Whether `message` calls itself a reapply of `original`, or has its very title. To mention it is not enough.
    fn says_it_reapplies(&self, message: &str, original: &CommitRef) -> Fetch<bool> {
        fn title(message: &str) -> &str {
            spelling::split_number(message.lines().next().unwrap_or_default()).0
        }
        Ok(title(message) == title(self.message_of(original)?)
            || (spelling::claim(message) == Some(spelling::Claim::Reapply)
                && self.names(message, &original.repo, original)?))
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
