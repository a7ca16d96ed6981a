//! Bare mirrors of the watched branches, read and written with git2.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex},
};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use git2::{Commit, Oid, Repository, Signature};
use landbot_blame::{Blame, BuildError, Circumstances, HistoryError, PossibleFix, Range};
use landbot_core::{
    CommitRef, RepoName, Sha, Time,
    decision::Proposal,
    facts::{BlameQuestion, Branch, Change, FixQuestion, Likeness, Ranges, Trial},
    mainline::{self, Mainline},
};
use tokio::task::block_in_place;

use super::{
    Git,
    diff::{ChangedEntry, changed_entries},
    history::GitHistory,
    likeness::likeness,
    remote::Remote,
    revert::{Reverted, changes_of, revert},
    upkeep::{Fetch, Patience, Upkeep, WATCHED},
};
use crate::{
    config::GitHubConfig,
    forge::{Forge, Refusal},
};

/// How many commits of a branch are kept in mind: about two months of llvm-project.
const WINDOW: usize = 10_000;
/// How far back to look for what a change undoes, when it names nothing.
const UNNAMED_REACH: usize = 300;
/// Up to this many named commits, a change is tried against every combination of them.
const MOST_COMBINED: usize = 5;

pub struct Mirrors {
    dir: PathBuf,
    config: GitHubConfig,
    forge: Arc<dyn Forge>,
    /// Makes a first fetch shallow.
    depth: Option<u32>,
    /// Without it, every fetch is waited for.
    patience: Option<Patience>,
    upkeep: Mutex<BTreeMap<RepoName, Arc<Upkeep>>>,
    changed_paths: Mutex<HashMap<Oid, Arc<Vec<Vec<u8>>>>>,
}

fn oid(sha: &Sha) -> Oid {
    Oid::from_str(sha.as_str()).expect("a Sha is 40 hex digits")
}

fn sha(id: Oid) -> Result<Sha> {
    Ok(id.to_string().parse()?)
}

/// A parent that cannot be read is the end of a shallow mirror, and an error in any other.
fn first_parents<'a>(
    repo: &'a Repository,
    commit: Commit<'a>,
) -> impl Iterator<Item = Result<Commit<'a>, git2::Error>> {
    std::iter::successors(Some(Ok(commit)), |last: &Result<Commit<'a>, _>| {
        let last = last.as_ref().ok().filter(|it| it.parent_count() > 0)?;
        Some(last.parent(0)).filter(|parent| parent.is_ok() || !repo.is_shallow())
    })
}

/// Each choice of one or more of `ids`, in their order, the smallest first.
fn subsets(ids: &[Oid]) -> Vec<Vec<Oid>> {
    let chosen = |mask: usize| {
        let ids = ids.iter().enumerate();
        ids.filter_map(|(bit, id)| (mask >> bit & 1 == 1).then_some(*id))
            .collect()
    };
    let mut subsets: Vec<Vec<Oid>> = (1..1 << ids.len()).map(chosen).collect();
    subsets.sort_by_key(Vec::len);
    subsets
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
            patience: None,
            upkeep: Mutex::default(),
            changed_paths: Mutex::default(),
        }
    }

    pub fn with_patience(self, patience: Patience) -> Self {
        Self {
            patience: Some(patience),
            ..self
        }
    }

    /// Whether a fetch is in the background that is the first of its mirror since the start.
    pub fn is_at_first_fetch(&self) -> bool {
        let all = self.upkeep.lock().expect("no panic under the lock");
        all.values().any(|it| it.is_at_first_fetch())
    }

    /// Makes or mends the mirror if need be.
    pub async fn fetch(&self, branch: &Branch) -> Result<()> {
        let fetch = Fetch {
            remote: self.remote(&branch.repo).await?,
            branch: branch.name.clone(),
            depth: self.depth,
        };
        self.upkeep(&branch.repo)
            .update(fetch, self.patience.clone())
            .await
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
        self.dir.join(format!("{repo}.git"))
    }

    fn read<T>(&self, repo: &RepoName, work: impl FnOnce(&Repository) -> Result<T>) -> Result<T> {
        block_in_place(|| work(&Repository::open_bare(self.path(repo))?))
            .inspect_err(|error| self.note_failure(repo, error))
            .with_context(|| format!("in the mirror of {repo}"))
    }

    pub(super) async fn remote(&self, repo: &RepoName) -> Result<Remote> {
        self.upkeep(repo).ensure_prompt()?;
        let url = format!(
            "{}/{repo}.git",
            self.config.git_url.as_str().trim_end_matches('/')
        );
        Ok(Remote {
            dir: self.path(repo),
            url,
            token: self.forge.git_token(repo).await?,
        })
    }

    fn paths_of(&self, repo: &Repository, commit: &Commit<'_>) -> Result<Arc<Vec<Vec<u8>>>> {
        let mut known = self.changed_paths.lock().expect("no panic under the lock");
        if let Some(paths) = known.get(&commit.id()) {
            return Ok(paths.clone());
        }
        if known.len() > 2 * WINDOW {
            known.clear();
        }
        let paths = Arc::new(
            changes_of(repo, commit)?
                .into_iter()
                .map(|entry| entry.path)
                .collect(),
        );
        Ok(known.entry(commit.id()).or_insert(paths).clone())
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
                    let fetch = async move { remote.fetch(&head, None, false).await };
                    self.upkeep(&pr.repo)
                        .wait_for(fetch, self.patience.clone())
                        .await?;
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

    fn undone(&self, repo: &Repository, base: Oid, head: Oid, named: &[Sha]) -> Result<Vec<Oid>> {
        let (base, head) = (repo.find_commit(base)?, repo.find_commit(head)?);
        let changed: Vec<Vec<u8>> = changed_entries(repo, base.tree_id(), head.tree_id())?
            .into_iter()
            .map(|entry| entry.path)
            .collect();
        let (mut overlapping, mut within) = (Vec::new(), Vec::new());
        for id in named.iter().map(oid) {
            let paths = self.paths_of(repo, &repo.find_commit(id)?)?;
            let shared = paths
                .iter()
                .filter(|path| changed.binary_search(path).is_ok())
                .count();
            if shared > 0 && (id == base.id() || repo.graph_descendant_of(base.id(), id)?) {
                overlapping.push(id);
                within.extend((shared == paths.len()).then_some(id));
            }
        }
        // A description also names commits that it leaves alone, such as the one that a build had.
        let mut candidates: Vec<Vec<Oid>> = if overlapping.len() <= MOST_COMBINED {
            subsets(&overlapping)
        } else {
            let each = overlapping.iter().map(|id| vec![*id]);
            each.chain([within, overlapping.clone()])
                .filter(|it| !it.is_empty())
                .collect()
        };
        for commit in first_parents(repo, base.clone()).take(UNNAMED_REACH) {
            let commit = commit?;
            if !changed.is_empty() && *self.paths_of(repo, &commit)? == changed {
                candidates.push(vec![commit.id()]);
            }
        }
        for commits in candidates {
            if revert(repo, base.tree_id(), &commits)? == Reverted::Tree(head.tree_id()) {
                return Ok(commits);
            }
        }
        Ok(Vec::new())
    }

    fn with_ranges<T>(
        &self,
        ranges: &Ranges,
        work: impl FnOnce(&[Range<'_>]) -> Result<T>,
    ) -> Result<T> {
        block_in_place(|| {
            let histories = ranges
                .keys()
                .map(|repo| GitHistory::open(&self.path(repo)))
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

fn extended(repo: &Repository, tip: Oid, known: Option<&Mainline>) -> Result<Mainline> {
    let (mut kept, mut new) = (&[][..], Vec::new());
    for commit in first_parents(repo, repo.find_commit(tip)?).take(WINDOW) {
        let commit = commit?;
        let id = sha(commit.id())?;
        if let Some((known, position)) = known.and_then(|known| Some((known, known.position(&id)?)))
        {
            kept = &known.commits()[(position + 1 + new.len()).saturating_sub(WINDOW)..=position];
            break;
        }
        let (author, text) = (commit.author(), String::from_utf8_lossy);
        new.push(mainline::Commit {
            sha: id,
            message: text(commit.message_bytes()).into_owned(),
            author: format!(
                "{} <{}>",
                text(author.name_bytes()),
                text(author.email_bytes())
            ),
            dated: Time::from_timestamp(commit.time().seconds(), 0).unwrap_or_default(),
        });
    }
    Ok(Mainline::new(
        kept.iter().cloned().chain(new.into_iter().rev()).collect(),
    ))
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
        let paths = self.read(&commit.repo, |repo| {
            self.paths_of(repo, &repo.find_commit(oid(&commit.sha))?)
        })?;
        Ok(paths
            .iter()
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .collect())
    }

    async fn touching(&self, commit: &CommitRef, tip: &Sha) -> Result<Vec<Sha>> {
        self.read(&commit.repo, |repo| {
            let paths = self.paths_of(repo, &repo.find_commit(oid(&commit.sha))?)?;
            let mut touching = Vec::new();
            for later in first_parents(repo, repo.find_commit(oid(tip))?).take(WINDOW) {
                let later = later?;
                if later.id() == oid(&commit.sha) {
                    break;
                }
                if self
                    .paths_of(repo, &later)?
                    .iter()
                    .any(|path| paths.binary_search(path).is_ok())
                {
                    touching.push(sha(later.id())?);
                }
            }
            touching.reverse();
            Ok(touching)
        })
    }

    async fn undoes(&self, change: &Change, named: &[Sha]) -> Result<Vec<Sha>> {
        let Some((base, head)) = self.ends(change).await? else {
            return Ok(Vec::new());
        };
        self.read(change.repo(), |repo| {
            self.undone(repo, base, head, named)?
                .into_iter()
                .map(sha)
                .collect()
        })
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

    async fn blame(&self, question: &BlameQuestion, errors: &[BuildError]) -> Result<Blame> {
        let circumstances = Circumstances {
            environment_changed: question.worker_changed,
        };
        self.with_ranges(&question.ranges, |ranges| {
            Ok(landbot_blame::blame(errors, ranges, &circumstances)?)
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
                Ok(landbot_blame::possible_fixes(error, &own[0], later)?)
            })
        })
    }

    async fn commit(&self, proposal: &Proposal) -> Result<Sha> {
        self.read(&proposal.onto.repo, |repo| {
            let onto = repo.find_commit(oid(&proposal.onto.sha))?;
            let Reverted::Tree(tree) = reverted(repo, &onto, &proposal.undo)? else {
                bail!("the revert conflicts")
            };
            let signature = Signature::new(
                "landbot",
                &self.config.commit_email,
                &git2::Time::new(proposal.dated.timestamp(), 0),
            )?;
            let message = format!("{}\n\n{}\n", proposal.title, proposal.body);
            sha(repo.commit(
                None,
                &signature,
                &signature,
                &message,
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
