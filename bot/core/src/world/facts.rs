//! What a decision may ask about the outside, and the answers so far.
//!
//! A lookup that has no answer yet fails with [`Needs`]. The caller fetches those and decides again.

use std::collections::BTreeMap;

use landbot_blame::{
    Blame, BuildError, Circumstances, ConflictMemo, FailedTest, HistoryError, PossibleFix, Range,
    SemanticConflict, Signature,
};

use crate::{
    model::{
        Branch, BuildHistory, ClosedIssue, CommitRef, Details, Glance, Login, Mainline, MergeRules,
        PrRef, Pull, PullCommit, Push, Ranges, RepoName, Sha,
    },
    record::RebuildJob,
    world::{Allowance, RebuildStatus, Unread},
};

/// Questions that can be answered in any order, or all at once.
#[derive(Debug, Default, PartialEq)]
pub struct Needs(pub Vec<Need>);

pub type Fetch<T> = Result<T, Needs>;

impl Needs {
    /// Keeps the questions of a lookup that failed, so that several go out in one round.
    pub fn gather<T>(&mut self, asked: Fetch<T>) -> Option<T> {
        asked.map_err(|needs| self.0.extend(needs.0)).ok()
    }

    pub fn settle(self) -> Fetch<()> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

/// The answers to one kind of question.
#[derive(Clone)]
pub struct Table<K, V> {
    answers: BTreeMap<K, V>,
    need: fn(K) -> Need,
}

impl<K: Ord + Clone, V> Table<K, V> {
    pub fn get(&self, question: &K) -> Fetch<&V> {
        self.answers
            .get(question)
            .ok_or_else(|| Needs(vec![(self.need)(question.clone())]))
    }

    pub fn answers(&self) -> impl Iterator<Item = &V> {
        self.answers.values()
    }

    pub fn get_mut(&mut self, question: &K) -> Option<&mut V> {
        self.answers.get_mut(question)
    }

    pub fn set(&mut self, question: K, answer: V) {
        self.answers.insert(question, answer);
    }

    pub fn forget(&mut self, mut stale: impl FnMut(&K, &V) -> bool) {
        self.answers
            .retain(|question, answer| !stale(question, answer));
    }

    pub fn clear(&mut self) {
        self.answers.clear();
    }

    fn clear_if_over(&mut self, limit: usize) {
        if self.answers.len() > limit {
            self.clear();
        }
    }
}

macro_rules! questions {
    ($($(#[$doc:meta])* $need:ident in $table:ident: $question:ty => $answer:ty,)*) => {
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Need {
            $($(#[$doc])* $need($question),)*
        }

        #[derive(Clone)]
        pub struct Facts {
            $($(#[$doc])* pub $table: Table<$question, $answer>,)*
        }

        impl Default for Facts {
            fn default() -> Self {
                Self { $($table: Table { answers: BTreeMap::new(), need: Need::$need },)* }
            }
        }

        impl Facts {
            /// Bounds memory. Whatever still matters is asked for again.
            pub fn trim(&mut self) {
                $(self.$table.clear_if_over(10_000);)*
            }
        }
    };
}

questions! {
    /// The watched branch.
    Mainline in mainlines: RepoName => Mainline,
    /// The builders that a repository's commits start.
    Builds in builds: RepoName => BuildHistory,
    /// The steps of a green build that was listed without them, by repository, builder and id.
    Steps in steps: (RepoName, String, String) => Details,
    /// The steps and errors of a failed check run. `None` if it has no log that can be read.
    CheckErrors in check_errors: (RepoName, u64) => Option<Details>,
    /// Whether anything but landbot checks the pull requests of a repository.
    ChecksPulls in checks_pulls: RepoName => bool,
    /// A repository's default branch. `None` if the asker cannot see the repository.
    DefaultBranch in default_branches: RepoName => Option<String>,
    /// What GitHub allows and requires of merges into a branch.
    MergeRules in merge_rules: Branch => MergeRules,
    /// The commits of a pull request's own branch, oldest first.
    PullCommits in pull_commits: PrRef => Vec<PullCommit>,
    /// Of some issues, and of those that a pull request is linked to, the ones that a change has closed.
    ClosedIssues in closed_issues: IssueQuestion => Vec<ClosedIssue>,
    /// Whether a push to a pull request only merged the watched branch into it, as git does by itself.
    CleanUpdate in clean_updates: Update => bool,
    /// `None` if there is no such pull request.
    Pull in pulls: PrRef => Option<Pull>,
    /// The open pull requests into a branch, the most recently active first.
    OpenInto in open_into: Branch => Vec<Glance>,
    /// The moves of a branch, oldest first. `None` if they cannot be read.
    Pushes in pushes: Branch => Option<Vec<Push>>,
    /// Whether someone has write access. `None` if the asker may not know.
    CanWrite in can_write: (RepoName, Login) => Option<bool>,
    /// The pull request that landed as a commit.
    PullOf in pull_of: CommitRef => Option<PrRef>,
    /// The paths that a commit changed.
    Paths in paths: CommitRef => Vec<String>,
    /// The commits after one, up to a tip, that change any of its paths. Oldest first.
    Touching in touching: (CommitRef, Sha) => Vec<Sha>,
    /// The landed commits that a change exactly undoes, newest first, given those that it names.
    Undoes in undoes: (Change, Vec<Sha>) => Vec<Sha>,
    /// How much of a landed commit a change repeats.
    Likeness in likeness: (Change, Sha) => Likeness,
    /// What reverting commits, newest first, on top of a commit would do.
    Trial in trials: (CommitRef, Vec<Sha>) => Trial,
    /// The commits with which a revert applies cleanly, and may not build.
    SemanticConflicts in semantic_conflicts: ConflictQuestion => Vec<SemanticConflict>,
    /// The suspects for an incident's errors.
    Blame in blames: BlameQuestion => Blame,
    /// The later commits that may have fixed an incident's error.
    Fixes in fixes: FixQuestion => Vec<PossibleFix>,
    /// Something that the engine has tried and failed to read. It is never answered.
    Unread in unread: Unread => (),
    /// The rebuilds that the operator allows.
    Allowance in allowance: () => Allowance,
    /// How far a rebuild that was asked for has come.
    Progress in progress: RebuildJob => RebuildStatus,
}

impl Facts {
    /// After a force-push, a pull request's diff has all that was dropped from beneath it.
    pub fn set_mainline(&mut self, repo: &RepoName, mainline: Mainline) {
        let before = self.mainlines.get(repo).ok().and_then(Mainline::tip);
        if before.is_none_or(|tip| mainline.position(tip).is_none()) {
            let is_stale = |it: &Change| matches!(it, Change::Proposed(pr, _) if pr.repo == *repo);
            self.undoes.forget(|(change, _), _| is_stale(change));
            self.likeness.forget(|(change, _), _| is_stale(change));
        }
        self.mainlines.set(repo.clone(), mainline);
    }
}

/// A diff.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    /// A landed commit against its first parent.
    Landed(CommitRef),
    /// A pull request's head against where it left the watched branch.
    Proposed(PrRef, Sha),
}

impl Change {
    pub fn repo(&self) -> &RepoName {
        match self {
            Self::Landed(commit) => &commit.repo,
            Self::Proposed(pr, _) => &pr.repo,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Likeness {
    /// The share of the commit's edits that the change also makes.
    pub percent: u8,
    /// It makes all of those edits, and perhaps others.
    pub restores: bool,
    /// It makes those edits and no others.
    pub identical: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trial {
    Clean,
    /// Their edits are gone already.
    Empty,
    /// In these paths.
    Conflict(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlameQuestion {
    pub incident: String,
    /// That of the incident, which changes when the first of its tests passes and others still fail. Or that of
    /// one of its other errors, to blame this on its own.
    pub signature: Signature,
    /// The build that the incident's errors are from.
    pub witness: String,
    pub ranges: Ranges,
    pub worker_changed: bool,
}

/// What went wrong in the build that blame is asked about.
pub enum Symptoms {
    Errors(Vec<BuildError>),
    Tests(Vec<FailedTest>),
}

impl BlameQuestion {
    /// Answers it from the histories of its ranges.
    pub fn answer(&self, symptoms: &Symptoms, ranges: &[Range<'_>]) -> Result<Blame, HistoryError> {
        let circumstances = Circumstances {
            environment_changed: self.worker_changed,
        };
        match symptoms {
            Symptoms::Errors(errors) => landbot_blame::blame(errors, ranges, &circumstances),
            Symptoms::Tests(tests) => landbot_blame::blame_tests(tests, ranges),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FixQuestion {
    pub incident: String,
    pub culprit: CommitRef,
    pub later: Ranges,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IssueQuestion {
    /// The repository of the change.
    pub repo: RepoName,
    pub pr: Option<PrRef>,
    pub issues: Vec<PrRef>,
}

/// One move of a pull request's branch, which has come to be at `head`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Update {
    pub pr: PrRef,
    pub head: Sha,
    pub before: Sha,
    pub after: Sha,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConflictQuestion {
    pub repo: RepoName,
    /// The commits that the revert undoes, newest first.
    pub undo: Vec<Sha>,
    /// From the last pass before those to the tip, and the recent commits of the repositories that are built with theirs.
    pub ranges: Ranges,
}

impl ConflictQuestion {
    /// Answers it from the histories of its ranges.
    pub fn answer(
        &self,
        ranges: &[Range<'_>],
        memo: &ConflictMemo,
    ) -> Result<Vec<SemanticConflict>, HistoryError> {
        landbot_blame::semantic_conflicts(&self.repo.to_string(), &self.undo, ranges, memo)
    }
}
