//! The one change that a command is about.

use crate::{
    model::{CommitRef, Login, Pull, Target},
    world::{Fetch, World},
};

#[derive(Clone)]
pub(super) enum Topic<'a> {
    Pull(&'a Pull),
    /// A commit of the watched branch that came from no pull request.
    Pushed(CommitRef),
}

impl<'a> Topic<'a> {
    /// `None` for a repository, an issue, or a commit that is not on the watched branch.
    pub fn of(world: World<'a>, target: &Target) -> Fetch<Option<Self>> {
        Ok(match target {
            Target::Pr(pr) => world.pull(pr)?.map(Self::Pull),
            Target::Commit(commit) if world.mainline(&commit.repo)?.get(&commit.sha).is_some() => {
                Some(Self::of_landed(world, commit.clone())?)
            }
            Target::Commit(_) | Target::Repo(_) => None,
        })
    }

    fn of_landed(world: World<'a>, commit: CommitRef) -> Fetch<Self> {
        Ok(world
            .pull_of(&commit)?
            .map_or(Self::Pushed(commit), Self::Pull))
    }

    /// A change that was reverted and has come back goes by its reapply.
    pub fn in_its_place(&self, world: World<'a>) -> Fetch<Self> {
        let Some(commit) = self.landed() else {
            return Ok(self.clone());
        };
        match world.latest_form(&commit)?.0 {
            latest if latest == commit => Ok(self.clone()),
            latest => Self::of_landed(world, latest),
        }
    }

    pub fn pull(&self) -> Option<&'a Pull> {
        match self {
            Self::Pull(pull) => Some(pull),
            Self::Pushed(_) => None,
        }
    }

    /// GitHub vouches for no login as the author of a commit.
    pub fn author(&self) -> Option<&'a Login> {
        self.pull().map(|pull| &pull.author)
    }

    /// Its last commit on the watched branch, once it has landed.
    pub fn landed(&self) -> Option<CommitRef> {
        match self {
            Self::Pull(pull) => pull.merge().map(|merge| pull.pr.repo.commit(&merge.commit)),
            Self::Pushed(commit) => Some(commit.clone()),
        }
    }

    pub fn target(&self) -> Target {
        match self {
            Self::Pull(pull) => Target::from(&pull.pr),
            Self::Pushed(commit) => Target::Commit(commit.clone()),
        }
    }
}
