//! The commits as a mirror shows them. The real blame reads them as text, and is told nothing more.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use landbot::ports::{Git, Refusal};
use landbot_blame::{Blame, BuildError, PossibleFix, Range, SemanticConflict};
use landbot_core::{
    CommitRef, Sha,
    model::{self, Branch, Mainline, Ranges},
    record::Proposal,
    world::{
        BlameQuestion, Change, ConflictQuestion, FixQuestion, Likeness, Symptoms, Trial, Update,
    },
};

use super::{Outside, Service};
use crate::world::{
    World,
    code::{Edit, Repo},
    commits::{Commit, Texts},
    hub::LANDBOT,
};

/// The commit that a change starts from, and the one that it ends at.
fn ends<'a>(world: &'a World, change: &'a Change) -> (&'a Sha, &'a Sha) {
    let commits = &world.commits;
    match change {
        Change::Landed(CommitRef { sha, .. }) => (commits[sha].parent.as_ref().unwrap_or(sha), sha),
        Change::Proposed(pr, head) => {
            let tip = world.hub.tip(Repo::of(&pr.repo));
            (commits.merge_base(head, tip), head)
        }
    }
}

/// How many times the edits add each piece of text to each file, less the times that they remove it.
fn tally(
    repo: Repo,
    edits: &[Edit],
    is_gap: fn(char) -> bool,
) -> BTreeMap<(&'static str, String), i32> {
    let mut counts = BTreeMap::new();
    for edit in edits {
        for (line, by) in [(edit.old, -1), (edit.new, 1)] {
            for piece in line
                .text(repo, edit.at)
                .split(is_gap)
                .filter(|it| !it.is_empty())
            {
                *counts
                    .entry((repo.file_of(edit.at), piece.to_owned()))
                    .or_default() += by;
            }
        }
    }
    counts.retain(|_, count| *count != 0);
    counts
}

/// As the real measure does, this counts the words that both change, wherever in a file they are.
fn likeness(repo: Repo, original: &[Edit], change: &[Edit]) -> Likeness {
    let repeated = |is_gap| {
        let (original, change) = (tally(repo, original, is_gap), tally(repo, change, is_gap));
        let shared = |(piece, count): (_, &i32)| {
            change
                .get(piece)
                .map_or(0, |other| (other * count.signum()).clamp(0, count.abs()))
        };
        let total: i32 = original.values().map(|count| count.abs()).sum();
        (100 * original.iter().map(shared).sum::<i32>())
            .checked_div(total)
            .unwrap_or(0)
    };
    Likeness {
        percent: repeated(|it| !it.is_ascii_alphanumeric() && it != '_') as u8,
        identical: original == change && !original.is_empty(),
        restores: repeated(|_| false) == 100,
    }
}

fn ranges<'a>(ranges: &Ranges, history: &'a Texts<'_>) -> Vec<Range<'a>> {
    let range = |(repo, (good, bad)): (&landbot_core::RepoName, &(Sha, Sha))| Range {
        repo: repo.to_string(),
        history,
        good: good.clone(),
        bad: bad.clone(),
    };
    ranges.iter().map(range).collect()
}

#[async_trait]
impl Git for Outside {
    async fn sync(&self, branch: &Branch, known: Option<&Mainline>) -> Result<Option<Mainline>> {
        self.read(Service::GitHub, format!("fetch {}", branch.repo), |world| {
            let tip = world.hub.tip(Repo::of(&branch.repo));
            (known.and_then(Mainline::tip) != Some(tip)).then(|| {
                let newest_first = world.commits.ancestry(tip).map(|sha| {
                    let commit = &world.commits[sha];
                    model::Commit {
                        sha: sha.clone(),
                        message: commit.message.clone(),
                        author: format!("{0} <{0}@example.invalid>", commit.author),
                        dated: commit.dated,
                        is_merge: false,
                    }
                });
                Mainline::new(Vec::from_iter(newest_first).into_iter().rev().collect())
            })
        })
        .await
    }

    async fn file(&self, _: &CommitRef, _: &str) -> Result<Option<Vec<u8>>> {
        // Neither repository has a policy file of its own.
        Ok(None)
    }

    async fn paths(&self, commit: &CommitRef) -> Result<Vec<String>> {
        self.read(Service::Disk, "paths", |it| it.commits.paths(&commit.sha))
            .await
    }

    async fn touching(&self, commit: &CommitRef, tip: &Sha) -> Result<Vec<Sha>> {
        self.read(Service::Disk, "touching", |World { commits, .. }| {
            let paths = commits.paths(&commit.sha);
            let later = commits.ancestry(tip).take_while(|it| **it != commit.sha);
            let touching = later.filter(|it| commits.paths(it).iter().any(|it| paths.contains(it)));
            Vec::from_iter(touching.cloned())
                .into_iter()
                .rev()
                .collect()
        })
        .await
    }

    async fn undoes(&self, change: &Change, named: &[Sha]) -> Result<Vec<Sha>> {
        self.read(Service::Disk, "undoes", |world| {
            let (base, head) = ends(world, change);
            world.commits.undone(base, head, named)
        })
        .await
    }

    async fn likeness(&self, change: &Change, original: &Sha) -> Result<Likeness> {
        self.read(Service::Disk, "likeness", |world| {
            let ((base, head), commits) = (ends(world, change), &world.commits);
            likeness(
                commits[original].repo,
                &commits.edits(original),
                &commits.between(base, head),
            )
        })
        .await
    }

    /// No commit here has two parents.
    async fn is_clean_update(&self, _: &Update) -> Result<bool> {
        Ok(false)
    }

    async fn trial(&self, onto: &CommitRef, undo: &[Sha]) -> Result<Trial> {
        self.read(Service::Disk, "trial", |World { commits, .. }| {
            let Commit { repo, tree, .. } = &commits[&onto.sha];
            match commits.revert(&onto.sha, undo) {
                Ok(reverted) if reverted == *tree => Trial::Empty,
                Ok(_) => Trial::Clean,
                Err(at) => Trial::Conflict(vec![repo.file_of(at).to_owned()]),
            }
        })
        .await
    }

    async fn semantic_conflicts(
        &self,
        question: &ConflictQuestion,
    ) -> Result<Vec<SemanticConflict>> {
        self.read(Service::Disk, "semantic conflicts", |world| {
            Ok(question.answer(
                &ranges(&question.ranges, &Texts::of(&world.commits)),
                &Default::default(),
            )?)
        })
        .await?
    }

    async fn blame(&self, question: &BlameQuestion, symptoms: &Symptoms) -> Result<Blame> {
        self.read(Service::Disk, "blame", |world| {
            let texts = Texts::of(&world.commits);
            let ranges = ranges(&question.ranges, &texts);
            let blame = question.answer(symptoms, &ranges)?;
            let suspects: Vec<&Sha> = blame.suspects.iter().map(|it| &it.sha).collect();
            world.log(format!("  {question:?}: {:?} {suspects:?}", blame.verdict));
            Ok(blame)
        })
        .await?
    }

    async fn fixes(&self, question: &FixQuestion, error: &BuildError) -> Result<Vec<PossibleFix>> {
        self.read(Service::Disk, "fixes", |World { commits, .. }| {
            let (CommitRef { repo, sha }, texts) = (&question.culprit, Texts::of(commits));
            let parent = commits[sha].parent.clone().context("it is the root")?;
            let own = Ranges::from([(repo.clone(), (parent, sha.clone()))]);
            let (own, later) = (ranges(&own, &texts), ranges(&question.later, &texts));
            Ok(landbot_blame::possible_fixes(
                error,
                &own[0],
                &later,
                &mut Default::default(),
            )?)
        })
        .await?
    }

    async fn commit(&self, proposal: &Proposal) -> Result<Sha> {
        self.read(Service::Disk, "commit", |World { commits, .. }| {
            let tree = commits.revert(&proposal.onto.sha, &proposal.undo);
            Ok(commits.add(Commit {
                repo: Repo::of(&proposal.onto.repo),
                parent: Some(proposal.onto.sha.clone()),
                tree: tree.map_err(|_| anyhow!("the revert conflicts"))?,
                message: proposal.commit_message(),
                author: LANDBOT,
                dated: proposal.dated,
            }))
        })
        .await?
    }

    async fn push(&self, branch: &Branch, head: &Sha) -> Result<Result<(), Refusal>> {
        self.write(format!("push {head:?} to {}", branch.name), |world| {
            world.judge(crate::check::push(branch));
            let pr = world.hub.prs.values().find(|pr| pr.branch == branch.name);
            let moved = pr.map(|pr| pr.head().clone());
            let pushed = world.hub.branches.entry(branch.name.clone());
            if moved.as_ref().unwrap_or(pushed.or_insert(head.clone())) == head {
                Ok(())
            } else {
                Err(Refusal("the branch holds other commits".to_owned()))
            }
        })
        .await
    }
}
