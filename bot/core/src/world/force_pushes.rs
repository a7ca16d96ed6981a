//! Whether a pull request is built on a commit that the watched branch has lost. Its merge would bring that back.

use super::{Fetch, World};
use crate::model::{Pull, Sha};

impl<'a> World<'a> {
    /// A commit beneath those of `pull` that a force-push has removed.
    pub(crate) fn dropped_base(&self, pull: &Pull) -> Fetch<Option<&'a Sha>> {
        let repo = &pull.pr.repo;
        let dropped = (self.mainline(repo)?).dropped_tips(self.branch_pushes(repo)?);
        self.base_among(pull, &dropped)
    }

    /// One that GitHub lists among the branch's latest tips, and that the branch lacks. Either the fetch
    /// is behind, or the list is and has yet to show a force-push.
    pub(crate) fn missing_base(&self, pull: &Pull) -> Fetch<Option<&'a Sha>> {
        let repo = &pull.pr.repo;
        let mainline = self.mainline(repo)?;
        let tips = self.branch_pushes(repo)?.iter().rev().map(|it| &it.after);
        let missing = tips.take_while(|it| mainline.position(it).is_none());
        self.base_among(pull, &Vec::from_iter(missing))
    }

    fn base_among(&self, pull: &Pull, tips: &[&Sha]) -> Fetch<Option<&'a Sha>> {
        if tips.is_empty() {
            return Ok(None);
        }
        // GitHub may go on leaving the dropped commits out of the list, but it names them as parents.
        let commits = self.facts.pull_commits.get(&pull.pr)?.iter();
        let mut parents = commits.flat_map(|it| &it.parents);
        Ok(parents.find(|it| tips.contains(it)))
    }
}
