//! Bare mirrors of the watched branches, read and written with git2.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use git2::{Commit, Oid, Repository, Signature};
use landbot_blame::{
    Blame, BuildError, ConflictMemo, HistoryError, PossibleFix, Range, SemanticConflict,
};
use landbot_core::{
    CommitRef, RepoName, Sha,
    model::{Branch, Mainline, Ranges},
    record::Proposal,
    world::{
        BlameQuestion, Change, ConflictQuestion, FixQuestion, Likeness, Symptoms, Trial, Update,
    },
};
use tokio::task::block_in_place;

use super::{
    borrow::{Borrower, Lender},
    cleared::Cleared,
    diff::{ChangedEntry, Diffs, changed_entries},
    history::GitHistory,
    hunks::hunks,
    likeness::likeness,
    remote::{Deadlines, Remote},
    revert::{Reverted, changes_of, revert},
    undone::undone,
    update::is_clean_update,
    upkeep::{Fetch, Upkeep, WATCHED},
    walk::{extended, oid, sha, touching},
};
use crate::{
    config::GitHubConfig,
    ports::{Forge, Git, Hunk, Refusal},
};

pub struct Mirrors {
    dir: PathBuf,
    config: GitHubConfig,
    forge: Arc<dyn Forge>,
    /// Makes a first fetch shallow.
    depth: Option<u32>,
    borrower: Option<Borrower>,
    deadlines: Deadlines,
    upkeep: Mutex<BTreeMap<RepoName, Arc<Upkeep>>>,
    diffs: Arc<Diffs>,
    cleared: Cleared,
    conflicts: ConflictMemo,
}

impl Mirrors {
    pub fn new(
        dir: PathBuf,
        config: &GitHubConfig,
        forge: Arc<dyn Forge>,
        depth: Option<u32>,
    ) -> Self {
        Self {
            dir,
            config: config.clone(),
            forge,
            depth,
            borrower: None,
            deadlines: Deadlines::default(),
            upkeep: Mutex::default(),
            diffs: Arc::default(),
            cleared: Cleared::default(),
            conflicts: ConflictMemo::default(),
        }
    }

    pub fn with_deadlines(self, deadlines: Deadlines) -> Self {
        Self { deadlines, ..self }
    }

    /// Uses a checkout's objects for its repository, where they can be used.
    pub fn borrowing(self, lender: Option<Lender>) -> Result<Self> {
        let borrower = lender.map_or(Ok(None), |it| it.lend(self.depth))?;
        Ok(Self { borrower, ..self })
    }

    fn borrower_of(&self, repo: &RepoName) -> Option<&Borrower> {
        self.borrower.as_ref().filter(|it| it.repo == *repo)
    }

    /// Makes or mends the mirror if need be.
    pub async fn fetch(&self, branch: &Branch) -> Result<()> {
        ensure!(
            !branch.name.is_empty(),
            "GitHub has not said which is the default branch of {}",
            branch.repo
        );
        let fetch = Fetch {
            remote: self.remote(&branch.repo).await?,
            branch: branch.name.clone(),
            depth: (self.depth).filter(|_| {
                self.borrower_of(&branch.repo)
                    .is_none_or(|it| it.is_shallow)
            }),
        };
        self.upkeep(&branch.repo).update(&fetch).await
    }

    fn upkeep(&self, repo: &RepoName) -> Arc<Upkeep> {
        let mut all = self.upkeep.lock().expect("no panic under the lock");
        all.entry(repo.clone()).or_default().clone()
    }

    fn note_failure(&self, repo: &RepoName, error: &anyhow::Error) {
        if error
            .chain()
            .any(|cause| cause.is::<git2::Error>() || cause.is::<HistoryError>())
        {
            self.upkeep(repo).suspect(error);
        }
    }

    fn path(&self, repo: &RepoName) -> PathBuf {
        match self.borrower_of(repo) {
            Some(borrower) => borrower.dir.path().to_owned(),
            None => self.dir.join(format!("{repo}.git")),
        }
    }

    fn read<T>(&self, repo: &RepoName, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        block_in_place(|| work(&Repository::open_bare(self.path(repo))?))
            .inspect_err(|error| self.note_failure(repo, error))
            .with_context(|| format!("in the mirror of {repo}"))
    }

    pub(super) async fn remote(&self, repo: &RepoName) -> Result<Remote> {
        let url = format!(
            "{}/{repo}.git",
            self.config.git_url.as_str().trim_end_matches('/')
        );
        Ok(Remote {
            dir: self.path(repo),
            url,
            token: self.forge.git_token(repo).await?,
            repo: repo.clone(),
            forge: self.forge.clone(),
            deadlines: self.deadlines,
        })
    }

    /// The commit that a change starts from and the one that it ends at, fetched if need be.
    async fn ends(&self, change: &Change) -> Result<Option<(Oid, Oid)>> {
        match change {
            Change::Landed(commit) => self.read(&commit.repo, |repo| {
                let commit = repo.find_commit(oid(&commit.sha))?;
                Ok(commit
                    .parent_ids()
                    .next()
                    .map(|parent| (parent, commit.id())))
            }),
            Change::Proposed(pr, head) => {
                if self.read(&pr.repo, |repo| Ok(repo.find_commit(oid(head)).is_err()))? {
                    let remote = self.remote(&pr.repo).await?;
                    let head = format!("refs/pull/{}/head", pr.number);
                    remote.fetch(&head, None, false).await?;
                }
                self.read(&pr.repo, |repo| {
                    let head = repo
                        .find_commit(oid(head))
                        .ok()
                        .with_context(|| format!("{pr} has moved on from {}", head.short()))?
                        .id();
                    Ok(repo
                        .merge_base(head, repo.refname_to_id(WATCHED)?)
                        .ok()
                        .map(|base| (base, head)))
                })
            }
        }
    }

    fn with_ranges<T>(
        &self,
        ranges: &Ranges,
        work: impl FnOnce(&[Range<'_>]) -> Result<T>,
    ) -> Result<T> {
        block_in_place(|| {
            let histories = ranges
                .keys()
                .map(|repo| Ok(GitHistory::open(&self.path(repo))?.with_diffs(self.diffs.clone())))
                .collect::<Result<Vec<_>>>()?;
            let ranges = ranges.iter().zip(&histories);
            work(
                &ranges
                    .map(|((repo, (good, bad)), history)| Range {
                        repo: repo.to_string(),
                        history,
                        good: good.clone(),
                        bad: bad.clone(),
                    })
                    .collect::<Vec<_>>(),
            )
        })
        .inspect_err(|error| {
            ranges
                .keys()
                .for_each(|repo| self.note_failure(repo, error))
        })
    }
}

fn reverted(repo: &Repository, onto: &Commit<'_>, undo: &[Sha]) -> Result<Reverted> {
    revert(
        repo,
        onto.tree_id(),
        &undo.iter().map(oid).collect::<Vec<_>>(),
    )
}

#[async_trait]
impl Git for Mirrors {
    async fn sync(&self, branch: &Branch, known: Option<&Mainline>) -> Result<Option<Mainline>> {
        self.fetch(branch).await?;
        self.read(&branch.repo, |repo| {
            let tip = repo.refname_to_id(WATCHED)?;
            if known.and_then(Mainline::tip).map(oid) == Some(tip) {
                Ok(None)
            } else {
                extended(repo, tip, known).map(Some)
            }
        })
    }

    async fn file(&self, commit: &CommitRef, path: &str) -> Result<Option<Vec<u8>>> {
        self.read(&commit.repo, |repo| {
            let entry = repo
                .find_commit(oid(&commit.sha))?
                .tree()?
                .get_path(path.as_ref());
            // A file that cannot be read is not a file that is absent.
            Ok(match entry {
                Ok(entry) if entry.kind() == Some(git2::ObjectType::Blob) => {
                    Some(repo.find_blob(entry.id())?.content().to_vec())
                }
                Err(error) if error.class() != git2::ErrorClass::Tree => return Err(error.into()),
                _ => None,
            })
        })
    }

    async fn paths(&self, commit: &CommitRef) -> Result<Vec<String>> {
        let changed = self.read(&commit.repo, |repo| {
            self.diffs.of(repo, &repo.find_commit(oid(&commit.sha))?)
        })?;
        Ok(changed
            .iter()
            .map(|it| String::from_utf8_lossy(&it.path).into_owned())
            .collect())
    }

    async fn touching(&self, commit: &CommitRef, tip: &Sha) -> Result<Vec<Sha>> {
        self.read(&commit.repo, |repo| {
            touching(repo, &self.diffs, oid(&commit.sha), oid(tip))
        })
    }

    async fn undoes(&self, change: &Change, named: &[Sha]) -> Result<Vec<Sha>> {
        let Some(ends) = self.ends(change).await? else {
            return Ok(Vec::new());
        };
        self.read(change.repo(), |repo| undone(repo, &self.diffs, ends, named))
    }

    async fn likeness(&self, change: &Change, original: &Sha) -> Result<Likeness> {
        let Some((base, head)) = self.ends(change).await? else {
            return Ok(Likeness::default());
        };
        self.read(change.repo(), |repo| {
            let changed: Vec<ChangedEntry> = changed_entries(
                repo,
                repo.find_commit(base)?.tree_id(),
                repo.find_commit(head)?.tree_id(),
            )?;
            likeness(
                repo,
                &changes_of(repo, &repo.find_commit(oid(original))?)?,
                &changed,
            )
        })
    }

    async fn is_clean_update(&self, update: &Update) -> Result<bool> {
        // This fetches the pull request.
        let change = Change::Proposed(update.pr.clone(), update.head.clone());
        self.ends(&change).await?;
        self.read(&update.pr.repo, |repo| {
            let ends = (oid(&update.before), oid(&update.after));
            is_clean_update(repo, ends, repo.refname_to_id(WATCHED)?)
        })
    }

    async fn trial(&self, onto: &CommitRef, undo: &[Sha]) -> Result<Trial> {
        self.read(&onto.repo, |repo| {
            let onto = repo.find_commit(oid(&onto.sha))?;
            Ok(match reverted(repo, &onto, undo)? {
                Reverted::Tree(tree) if tree == onto.tree_id() => Trial::Empty,
                Reverted::Tree(_) => Trial::Clean,
                Reverted::Conflict(paths) => Trial::Conflict(paths),
            })
        })
    }

    async fn semantic_conflicts(
        &self,
        question: &ConflictQuestion,
    ) -> Result<Vec<SemanticConflict>> {
        self.with_ranges(&question.ranges, |ranges| {
            Ok(question.answer(ranges, &self.conflicts)?)
        })
    }

    async fn blame(&self, question: &BlameQuestion, symptoms: &Symptoms) -> Result<Blame> {
        self.with_ranges(&question.ranges, |ranges| {
            Ok(question.answer(symptoms, ranges)?)
        })
    }

    async fn fixes(&self, question: &FixQuestion, error: &BuildError) -> Result<Vec<PossibleFix>> {
        let culprit = &question.culprit;
        let Some((parent, _)) = self.ends(&Change::Landed(culprit.clone())).await? else {
            return Ok(Vec::new());
        };
        let own = Ranges::from([(culprit.repo.clone(), (sha(parent)?, culprit.sha.clone()))]);
        self.with_ranges(&own, |own| {
            self.with_ranges(&question.later, |later| {
                Ok(self.cleared.with(question, error, |cleared| {
                    landbot_blame::possible_fixes(error, &own[0], later, cleared)
                })?)
            })
        })
    }

    async fn hunks(&self, commit: &CommitRef, error: &BuildError) -> Result<Vec<Hunk>> {
        self.read(&commit.repo, |repo| {
            let changed = self.diffs.of(repo, &repo.find_commit(oid(&commit.sha))?)?;
            hunks(repo, &changed, error)
        })
    }

    async fn commit(&self, proposal: &Proposal) -> Result<Sha> {
        self.read(&proposal.onto.repo, |repo| {
            let onto = repo.find_commit(oid(&proposal.onto.sha))?;
            let Reverted::Tree(tree) = reverted(repo, &onto, &proposal.undo)? else {
                bail!("the revert conflicts")
            };
            let dated = git2::Time::new(proposal.dated.timestamp(), 0);
            let committer = Signature::new("landbot", &self.config.commit_email, &dated)?;
            let author = proposal.author.as_deref().and_then(|author| {
                let (name, address) = author.strip_suffix('>')?.rsplit_once('<')?;
                Signature::new(name, address, &dated).ok()
            });
            sha(repo.commit(
                None,
                author.as_ref().unwrap_or(&committer),
                &committer,
                &proposal.commit_message(),
                &repo.find_tree(tree)?,
                &[&onto],
            )?)
        })
    }

    async fn push(&self, branch: &Branch, head: &Sha) -> Result<Result<(), Refusal>> {
        self.remote(&branch.repo)
            .await?
            .create(&branch.name, head)
            .await
    }
}
