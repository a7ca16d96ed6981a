//! What landed between the last build with an error and the first without it.

use crate::{
    model::{Commit, CommitRef, Ranges, Revision},
    record::{BuildRef, Incident},
    text::spelling,
    world::{ChangeKind, CommitStatus, Fetch, FixQuestion, World},
};

/// A commit that may be why the error went away.
#[derive(Clone)]
pub(super) struct Remedy {
    /// The commit that it reverts or fixes.
    pub of: CommitRef,
    pub by: CommitRef,
    pub how: How,
    /// It changes the failing code, or the commit that it is for was a suspect.
    pub is_near: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum How {
    Revert,
    Fix,
    /// Nothing ties it to the commit for sure, or the passing build may not have held it.
    Guess,
}

impl std::fmt::Display for Remedy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let verb = match self.how {
            How::Revert => "reverts",
            How::Fix => "fixes",
            How::Guess => "may have fixed",
        };
        write!(f, "{}, which {verb} {}", self.by, self.of)
    }
}

pub(super) struct Recovery<'a> {
    world: World<'a>,
    incident: &'a Incident,
    pub pass: &'a BuildRef,
    /// The pass may have held these, and no build with the error surely did.
    landed: Vec<(CommitRef, &'a Commit)>,
}

impl<'a> Recovery<'a> {
    /// `None` while no build has got past the error.
    pub fn of(world: World<'a>, incident: &'a Incident) -> Fetch<Option<Self>> {
        let Some(pass) = &incident.gone else {
            return Ok(None);
        };
        let mut landed = Vec::new();
        for (repo, (from, to)) in since_failure(world, incident, pass)? {
            let mut commits = world.mainline(&repo)?.between(&from, &to);
            while let [first, later @ ..] = commits
                && incident.failed_with(world, &repo.commit(&first.sha))?
            {
                commits = later;
            }
            landed.extend(commits.iter().map(|it| (repo.commit(&it.sha), it)));
        }
        Ok(Some(Self {
            world,
            incident,
            pass,
            landed,
        }))
    }

    /// Whether the very sources that failed went on to pass.
    pub fn is_of_itself(&self) -> bool {
        let failed = &self.incident.lead().first.revisions;
        let mut revisions = failed.values().chain(self.pass.revisions.values());
        self.landed.is_empty() && revisions.all(|it| *it != Revision::Unknown)
    }

    /// The reverts and fixes of commits in the incident's range. Diffs are searched only for fixes
    /// of `suspect`.
    pub fn remedies(&self, suspect: Option<&CommitRef>) -> Fetch<Vec<Remedy>> {
        let by_diff = suspect.map_or(Ok(Vec::new()), |it| self.fixes_by_diff(it))?;
        let (range, suspects) = (self.range()?, self.incident.suspects());
        let mut remedies = Vec::new();
        for (later, commit) in &self.landed {
            let is_by_diff = by_diff.contains(later);
            let claim = spelling::claim(&commit.message);
            let kind = if is_by_diff || claim.is_some() {
                self.kind_of(later)?
            } else {
                ChangeKind::Ordinary
            };
            let mut found = Vec::new();
            match kind {
                ChangeKind::Reapply => {}
                ChangeKind::Revert(undone) => {
                    for undone in undone.iter().map(|sha| later.repo.commit(sha)) {
                        // Of two commits that collide, the older is outside the range.
                        if range.iter().any(|(it, _)| *it == undone)
                            || (is_by_diff && self.incident.failed_with(self.world, &undone)?)
                        {
                            found.push((undone, How::Revert));
                        }
                    }
                }
                ChangeKind::Ordinary => {
                    let mut named = named_among(&range, later, commit);
                    let undoes_some = claim.is_some() && spelling::claims_revert(&commit.message);
                    found.extend(match suspect {
                        Some(it) if named.contains(it) => Some((it.clone(), How::Fix)),
                        Some(it) if is_by_diff && named.is_empty() => {
                            Some((it.clone(), self.tie(later, commit, it)?))
                        }
                        Some(_) if !is_by_diff && !undoes_some => None,
                        _ => named.pop().map(|it| (it, How::Fix)),
                    });
                }
            }
            let is_held = self.pass.contains(self.world, later)?;
            remedies.extend(found.into_iter().map(|(of, how)| Remedy {
                is_near: is_by_diff || suspects.contains(&of),
                of,
                by: later.clone(),
                how: if is_held { how } else { How::Guess },
            }));
        }
        Ok(remedies)
    }

    /// A commit is reverted only once. A later one with the same diff as that revert takes out lines
    /// which another commit has brought since, and so is a fix like any other.
    fn kind_of(&self, commit: &CommitRef) -> Fetch<ChangeKind> {
        let undone = match self.world.kind_of_commit(commit)? {
            ChangeKind::Revert(undone) => undone,
            other => return Ok(other),
        };
        let mut own = Vec::new();
        for sha in undone {
            match self.world.status_of(&commit.repo.commit(&sha))? {
                CommitStatus::Reverted { by }
                | CommitStatus::Reapplied {
                    reverted_by: by, ..
                } if by != commit.sha => {}
                _ => own.push(sha),
            }
        }
        Ok(match own.is_empty() {
            true => ChangeKind::Ordinary,
            false => ChangeKind::Revert(own),
        })
    }

    /// The commits that could have caused the error.
    fn range(&self) -> Fetch<Vec<(CommitRef, &'a Commit)>> {
        let mut range = Vec::new();
        for (repo, (good, bad)) in self.incident.finding.iter().flat_map(|it| &it.ranges) {
            let commits = self.world.mainline(repo)?.between(good, bad).iter();
            range.extend(commits.map(|commit| (repo.commit(&commit.sha), commit)));
        }
        Ok(range)
    }

    fn fixes_by_diff(&self, suspect: &CommitRef) -> Fetch<Vec<CommitRef>> {
        let mut later = since_failure(self.world, self.incident, self.pass)?;
        let mainline = self.world.mainline(&suspect.repo)?;
        let Some((from, to)) = later.get_mut(&suspect.repo) else {
            return Ok(Vec::new());
        };
        if self.landed.is_empty() || !mainline.contains(to, &suspect.sha) {
            return Ok(Vec::new());
        }
        if !mainline.contains(from, &suspect.sha) {
            from.clone_from(&suspect.sha);
        }
        let fixes = self.world.facts.fixes.get(&FixQuestion {
            incident: self.incident.id.clone(),
            culprit: suspect.clone(),
            later,
        })?;
        let commits = self.landed.iter().map(|(commit, _)| commit);
        let is_fix = |commit: &&CommitRef| fixes.iter().any(|fix| fix.sha == commit.sha);
        Ok(commits.filter(is_fix).cloned().collect())
    }

    /// A change to the failing code mends the error whoever caused it. It speaks against `suspect`
    /// only if it is by the same author or in the same files.
    fn tie(&self, later: &CommitRef, commit: &Commit, suspect: &CommitRef) -> Fetch<How> {
        let original = self.world.mainline(&suspect.repo)?.get(&suspect.sha);
        let is_tied = original.is_some_and(|it| it.author == commit.author)
            || self.world.touching(suspect)?.contains(&later.sha);
        Ok(if is_tied { How::Fix } else { How::Guess })
    }
}

/// From what the witness surely held to what `pass` may have held.
fn since_failure(world: World<'_>, incident: &Incident, pass: &BuildRef) -> Fetch<Ranges> {
    let mut ranges = Ranges::new();
    for (repo, failed) in &incident.lead().first.revisions {
        let passed = pass.revisions.get(repo).and_then(Revision::high);
        if let Some((from, to)) = failed.low().zip(passed)
            && world.mainline(repo)?.contains(to, from)
        {
            ranges.insert(repo.clone(), (from.clone(), to.clone()));
        }
    }
    Ok(ranges)
}

fn named_among(
    range: &[(CommitRef, &Commit)],
    later: &CommitRef,
    commit: &Commit,
) -> Vec<CommitRef> {
    let mut found = Vec::new();
    for of_repo in range.chunk_by(|(one, _), (next, _)| one.repo == next.repo) {
        let named = spelling::surely_named(&of_repo[0].0.repo, &commit.message, &later.repo);
        if named == spelling::Named::default() {
            continue;
        }
        let is_named = |(_, it): &&(CommitRef, &Commit)| named.includes(&it.sha, it.title());
        found.extend(of_repo.iter().filter(is_named).map(|(it, _)| it.clone()));
    }
    found
}
