//! A plan. These types are the JSON of `landbot plan` and of the service's queue.

use serde::{Deserialize, Serialize};

use crate::model::{Check, Login, PrNumber, PrRef, RepoName, Sha, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// In landing order.
    pub steps: Vec<Step>,
    pub guesses: Vec<Guess>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub repo: RepoName,
    pub number: PrNumber,
    pub title: String,
    pub url: String,
    pub state: StepState,
    /// It is open and waits for nothing.
    pub ready: bool,
    /// Someone has asked landbot to land it.
    pub queued: bool,
    pub draft: bool,
    /// `None` while GitHub works it out.
    pub conflicts: Option<bool>,
    /// Its diff exactly undoes landed commits.
    pub is_revert: bool,
    pub head: Sha,
    /// The commit that carries the change, once it has landed.
    pub commit: Option<Sha>,
    /// The reverted pull requests whose place it takes.
    pub replaces: Vec<PrRef>,
    pub after: Vec<After>,
    /// Only those that count.
    pub approvals: Vec<Login>,
    pub unresolved_threads: usize,
    /// Those that the policy or GitHub asks for.
    pub checks: Vec<Check>,
    pub waits: Vec<Wait>,
    /// The builds that must hold it before the steps after it land.
    pub soak: Option<SoakReport>,
    /// How long soaks and windows are likely to keep it, if people do their part at once.
    pub estimate_seconds: Option<u64>,
}

impl Step {
    pub fn pr(&self) -> PrRef {
        self.repo.pr(self.number)
    }
}

impl Plan {
    pub fn step(&self, pr: &PrRef) -> Option<&Step> {
        self.steps.iter().find(|step| step.pr() == *pr)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Open,
    Landed,
    Reverted,
    Closed,
}

/// An earlier step, and the rule or link that puts it earlier.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct After {
    pub pr: PrRef,
    pub why: String,
}

/// One thing that keeps a step from landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub kind: WaitKind,
    /// Plain text, with names between backticks.
    pub text: String,
    /// When it ends by itself, if it does.
    pub until: Option<Time>,
}

impl Wait {
    pub(crate) fn new(kind: WaitKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            until: None,
        }
    }

    pub(crate) fn until(self, until: Option<Time>) -> Self {
        Self { until, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitKind {
    /// Waiting will not mend it, so it takes the step out of the queue.
    Problem,
    Dependency,
    Soak,
    /// This too takes the step out of the queue.
    SoakTimeout,
    Hold,
    Draft,
    Approval,
    Threads,
    Checks,
    Conflict,
    Base,
    Window,
    Break,
    Queue,
    BranchRules,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SoakReport {
    pub state: SoakState,
    pub builders: Vec<BuilderReport>,
    /// What it still waits for.
    pub text: String,
    /// When it next changes by itself: at its least time, or its timeout.
    pub until: Option<Time>,
    /// How much longer it is likely to take, from recent build times.
    pub estimate_seconds: Option<u64>,
}

/// From the most favourable to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SoakState {
    Passed,
    /// The step has not landed.
    NotStarted,
    Waiting,
    Red,
    TimedOut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BuilderReport {
    pub name: String,
    /// The colour of its build that is furthest along the branch.
    pub state: BuilderState,
    /// How many commits that build is behind the branch.
    pub lag: Option<usize>,
    pub url: Option<String>,
    /// It has finished the green builds that the soak asks of it.
    pub soaked: bool,
    pub usual_seconds: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BuilderState {
    Green,
    Red,
    Unknown,
}

/// A pull request that is only mentioned. It is no part of the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Guess {
    pub repo: RepoName,
    pub number: PrNumber,
    pub title: String,
    pub url: String,
    pub why: String,
}

/// Something wrong with the links or the rules, and the way out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub text: String,
    /// The steps that cannot land until it is mended.
    pub blocks: Vec<PrRef>,
}

/// A pull request, and what a command adds to the links that it states itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub root: PrRef,
    pub with: Vec<PrRef>,
    pub after: Vec<PrRef>,
}

impl Request {
    pub fn of(root: &PrRef) -> Self {
        Self {
            root: root.clone(),
            with: Vec::new(),
            after: Vec::new(),
        }
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &PrRef> {
        [&self.root]
            .into_iter()
            .chain(&self.with)
            .chain(&self.after)
    }
}
