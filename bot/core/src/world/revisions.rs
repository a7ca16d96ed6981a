//! Which commits each build had, and how far along the branch it is.

use crate::{
    model::{Build, Codebase, Colour, RepoName, Revision, Revisions, Sha, Time},
    world::{Fetch, World},
};

impl World<'_> {
    /// The revision of `repo` in `build`. `None` if it did not use that repository.
    pub fn revision(&self, build: &Build, repo: &RepoName) -> Fetch<Option<Revision>> {
        let exactly = |sha: &Sha| {
            Ok(Some(match self.mainline(repo)?.position(sha) {
                Some(_) => Revision::Exact(sha.clone()),
                None => Revision::Unknown,
            }))
        };
        if *repo == build.repo {
            return exactly(&build.commit);
        }
        let Some(uses) = self
            .group_of(build)
            .and_then(|group| group.uses.iter().find(|uses| uses.repo == *repo))
        else {
            return Ok(None);
        };
        let codebase = Codebase::position(build.codebases(), repo).map(|at| &build.codebases()[at]);
        if let Some(commit) = codebase.and_then(|it| it.commit.as_ref()) {
            return exactly(commit);
        }
        let logged = match (&uses.step, &build.details) {
            (Some(_), Some(details)) => match details.checkouts.get(repo) {
                Some(ids) => ids.as_slice(),
                None if self.stopped_before_checkout(build, repo)? => return Ok(None),
                // The step did not run, so nothing shows that the repository was built at all.
                None => return Ok(Some(Revision::Unknown)),
            },
            _ => &[],
        };
        let mainline = self.mainline(repo)?;
        let exact = logged.iter().rev().find_map(|id| {
            mainline
                .commits()
                .iter()
                .rev()
                .find(|commit| commit.sha.as_str().starts_with(id.as_str()))
        });
        if let Some(commit) = exact {
            return Ok(Some(Revision::Exact(commit.sha.clone())));
        }
        // Times are whole seconds, so a push in the second of the start may have come too late.
        let pushes = self.branch_pushes(repo)?;
        let (earlier, later) = pushes.split_at(pushes.partition_point(|it| it.at < build.started));
        let low = earlier.last().map(|push| &push.after);
        let high = later
            .iter()
            .find(|push| push.at > build.finished)
            .map(|push| &push.before);
        let high = high
            .filter(|high| mainline.position(high).is_some())
            .or(mainline.tip());
        Ok(Some(match low.zip(high) {
            Some((low, high)) if mainline.contains(high, low) => Revision::Estimated {
                low: low.clone(),
                high: high.clone(),
            },
            _ => Revision::Unknown,
        }))
    }

    /// Whether a build with no checkout of `repo` failed too early for it. Another build must have
    /// the step, or else the policy may just have its name wrong.
    fn stopped_before_checkout(&self, build: &Build, repo: &RepoName) -> Fetch<bool> {
        if build.colour != Colour::Red {
            return Ok(false);
        }
        let others = self
            .facts
            .builds
            .get(&build.repo)?
            .builds_of(&build.builder);
        Ok(others
            .iter()
            .filter_map(|other| other.details.as_ref())
            .any(|details| details.checkouts.contains_key(repo)))
    }

    /// The revision of every repository that `build` used.
    pub fn revisions(&self, build: &Build) -> Fetch<Revisions> {
        let others = self
            .group_of(build)
            .into_iter()
            .flat_map(|group| &group.uses)
            .map(|uses| &uses.repo);
        let mut revisions = Revisions::new();
        for repo in others.chain([&build.repo]) {
            revisions.extend(
                self.revision(build, repo)?
                    .map(|revision| (repo.clone(), revision)),
            );
        }
        Ok(revisions)
    }

    /// Whether `build` provably held `sha` of `repo`.
    pub fn build_contains(&self, build: &Build, repo: &RepoName, sha: &Sha) -> Fetch<bool> {
        self.revision_contains(self.revision(build, repo)?.as_ref(), repo, sha)
    }

    pub fn revision_contains(
        &self,
        revision: Option<&Revision>,
        repo: &RepoName,
        sha: &Sha,
    ) -> Fetch<bool> {
        match revision.and_then(Revision::low) {
            Some(low) => Ok(self.mainline(repo)?.contains(low, sha)),
            None => Ok(false),
        }
    }

    /// How far along the watched branch a green or red build is.
    pub(crate) fn place(&self, build: &Build) -> Fetch<Option<(usize, Time)>> {
        if build.colour == Colour::Grey {
            return Ok(None);
        }
        Ok(self.mainline(&build.repo)?.place(build))
    }

    /// The green or red build among `builds` that is furthest along the watched branch.
    pub fn furthest<'b>(
        &self,
        builds: impl IntoIterator<Item = &'b Build>,
    ) -> Fetch<Option<&'b Build>> {
        let mut placed = Vec::new();
        for build in builds {
            placed.extend(self.place(build)?.map(|place| (place, build)));
        }
        Ok(placed
            .into_iter()
            .max_by_key(|(place, _)| *place)
            .map(|(_, build)| build))
    }
}
