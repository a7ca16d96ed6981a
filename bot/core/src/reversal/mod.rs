//! A reversal follows one landed commit out and back in: accused, reverted, reapplied.

mod fixes;
mod guards;
mod reapply;
mod revert;
mod words;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    Asked, CommitRef, Login, Needs, PrRef, RepoName, Sha, Time, World,
    decision::{Action, Decision, Outcome, Place},
    fate::{Fate, Kind},
    incident::Incident,
    landing::{Pin, Progress},
    policy::Policy,
    pull::Pull,
    state::Record,
    text::mention,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reversal {
    pub commit: CommitRef,
    /// `None` for a commit that was pushed directly.
    pub pr: Option<PrRef>,
    pub author: Option<Login>,
    pub stage: Stage,
    /// Counts fresh starts, each of which may open its own pull request.
    pub attempt: u32,
    /// A person's `/landbot revert`.
    pub asked: Option<Word>,
    /// A person's `/landbot reapply`.
    pub reapply_asked: Option<Word>,
    /// A committer has said that it may come back with no fix.
    pub may_return_unchanged: bool,
    /// When the one wait for a possible fix ends.
    pub fix_wait: Option<Time>,
    /// The latest red builds that have been taken into account.
    pub considered: BTreeSet<String>,
    /// Its author has been told that it is to be reverted.
    pub told: bool,
    pub revert: Option<Tracked>,
    pub reapply: Option<Tracked>,
    pub ended: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Word {
    pub by: Login,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    /// A revert is open, or about to be.
    Proposed,
    /// landbot leaves the revert to people.
    Declined {
        why: String,
    },
    Paused {
        why: String,
        until: Option<Time>,
    },
    /// The revert is no longer needed.
    Withdrawn {
        why: String,
    },
    /// A person closed the revert.
    Dismissed,
    Reverted {
        by: Sha,
        idle_since: Time,
    },
    Reapplied {
        with: Sha,
    },
    GivenUp,
}

/// A revert or reapply pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tracked {
    pub pr: PrRef,
    /// The head that landbot pushed. `None` if a person opened it.
    pub pushed: Option<Sha>,
    /// Its head when last seen.
    pub head: Sha,
}

impl Tracked {
    pub fn is_own(&self) -> bool {
        self.pushed.is_some()
    }

    fn of_person(pull: &Pull) -> Self {
        Self {
            pr: pull.pr.clone(),
            pushed: None,
            head: pull.head.clone(),
        }
    }
}

impl Reversal {
    pub(crate) fn new(commit: &CommitRef) -> Self {
        Self {
            commit: commit.clone(),
            pr: None,
            author: None,
            stage: Stage::Proposed,
            attempt: 1,
            asked: None,
            reapply_asked: None,
            may_return_unchanged: false,
            fix_wait: None,
            considered: BTreeSet::new(),
            told: false,
            revert: None,
            reapply: None,
            ended: None,
        }
    }

    /// As much of a reversal as a plan needs, for a caller that has it only from the service's API.
    pub fn outline(commit: &CommitRef, pr: Option<PrRef>, reapply: Option<&PrRef>) -> Self {
        let reapply = reapply.map(|pr| Tracked {
            pr: pr.clone(),
            pushed: None,
            head: commit.sha.clone(),
        });
        Self {
            pr,
            reapply,
            ..Self::new(commit)
        }
    }

    /// The reversal of `commit`, made anew or started afresh if it is not under way.
    pub(crate) fn under_way(world: World<'_>, commit: &CommitRef) -> Self {
        match world.state.reversals.get(commit) {
            Some(it) if it.ended.is_none() => it.clone(),
            Some(it) => Self {
                attempt: it.attempt + 1,
                fix_wait: it.fix_wait,
                pr: it.pr.clone(),
                ..Self::new(commit)
            },
            None => Self::new(commit),
        }
    }

    /// A withdrawn revert comes back only with a new red build, and one that a person closed never.
    pub(crate) fn accuse(
        world: World<'_>,
        culprit: &CommitRef,
        incident: &Incident,
    ) -> Option<Record> {
        let is_news = world.state.reversals.get(culprit).is_none_or(|it| {
            let is_new =
                |streak: &crate::incident::Streak| !it.considered.contains(&streak.last.build);
            it.ended.is_some()
                && matches!(it.stage, Stage::Withdrawn { .. })
                && incident.streaks.iter().any(is_new)
        });
        is_news.then(|| Self::under_way(world, culprit).into())
    }

    /// A person's `/landbot revert`. What GitHub refused before is tried again under a new name.
    pub(crate) fn ask_revert(&mut self, word: Word) {
        if self.revert.is_none() && matches!(self.stage, Stage::Declined { .. }) {
            self.attempt += 1;
        }
        self.stage = Stage::Proposed;
        self.asked = Some(word);
    }

    /// A person's `/landbot reapply`. It brings a new draft even if the last one was closed.
    pub(crate) fn ask_reapply(&mut self, word: Word) {
        if self.reapply.is_none() && matches!(self.stage, Stage::Reverted { .. }) {
            self.attempt += 1;
        }
        self.reapply_asked = Some(word);
    }

    pub fn is_given_up(&self) -> bool {
        self.stage == Stage::GivenUp
    }
}

impl From<Reversal> for Record {
    fn from(reversal: Reversal) -> Self {
        Self::Reversal(Box::new(reversal))
    }
}

/// Starts to follow each change that a new commit reverts, whoever made that commit.
pub fn notice_reverts(world: World<'_>, repo: &RepoName) -> Asked<Vec<Record>> {
    let mut records = Vec::new();
    let mut needs = Needs::default();
    let mainline = world.mainline(repo)?;
    for commit in world
        .state
        .scanned
        .get(repo)
        .map_or(&[][..], |scanned| mainline.after(scanned))
    {
        let Some(Kind::Revert(undone)) =
            needs.gather(world.kind_of_commit(&repo.commit(&commit.sha)))
        else {
            continue;
        };
        records.extend(
            undone
                .iter()
                .map(|sha| Reversal::under_way(world, &repo.commit(sha)).into()),
        );
    }
    records.extend(mainline.tip().map(|tip| Record::Scanned(repo.commit(tip))));
    needs.settle().map(|()| records)
}

/// One reversal while it is being decided.
struct Case<'a> {
    world: World<'a>,
    policy: &'a Policy,
    landed: &'a crate::mainline::Commit,
    /// The branch's tip.
    tip: CommitRef,
    pull: Option<&'a Pull>,
    it: Reversal,
    decision: Decision,
}

pub(crate) fn decide(world: World<'_>, reversal: &Reversal) -> Asked<Decision> {
    let commit = &reversal.commit;
    let mainline = world.mainline(&commit.repo)?;
    let mut it = reversal.clone();
    let (Some(policy), Some(landed), Some(tip)) = (
        world.policies.get(&commit.repo),
        mainline.get(&commit.sha),
        mainline.tip(),
    ) else {
        it.stage = Stage::Withdrawn {
            why: "the commit is no longer on the watched branch".to_owned(),
        };
        it.ended = Some(world.now);
        return Ok(Decision {
            records: vec![it.into()],
            ..Decision::default()
        });
    };
    let pull = match &it.pr {
        Some(pr) => world.pull(pr)?,
        None => world.pull_of(commit)?,
    };
    it.pr = pull.map(|pull| pull.pr.clone());
    it.author = pull.map(|pull| author_of(world, pull).clone());
    let mut case = Case {
        world,
        policy,
        landed,
        tip: commit.repo.commit(tip),
        pull,
        it,
        decision: Decision::default(),
    };
    match world.fate(commit)? {
        Fate::Standing => revert::pursue(&mut case)?,
        Fate::Reverted { by } => reapply::pursue(&mut case, &by)?,
        Fate::Reapplied { reverted_by, with } => reapply::finish(&mut case, &reverted_by, &with)?,
    }
    case.label_revert();
    case.decision.records.push(case.it.into());
    Ok(case.decision)
}

/// landbot's own reapply is the work of whoever wrote the original.
fn author_of<'a>(world: World<'a>, pull: &'a Pull) -> &'a Login {
    let mut originals = world.state.reapplied_by(&pull.pr);
    let original = originals.find_map(|it| it.author.as_ref());
    original
        .filter(|_| pull.author.is_bot())
        .unwrap_or(&pull.author)
}

/// The two pull requests that landbot may open for a reversal.
#[derive(Clone, Copy)]
enum Own {
    Revert,
    Reapply,
}

impl<'a> Case<'a> {
    fn place(&self) -> Place {
        Place::of(&self.it.commit, self.it.pr.as_ref())
    }

    /// Mentions the author, and whoever merged the change, asked landbot to, or pushed it.
    fn people(&self) -> Asked<String> {
        let (world, commit) = (self.world, &self.it.commit);
        let Some(pull) = self.pull else {
            let mainline = world.mainline(&commit.repo)?;
            let push = mainline.push_of(&commit.sha, world.branch_pushes(&commit.repo)?);
            return Ok(mention([push.and_then(|push| push.by.as_ref())]));
        };
        let pins = world
            .state
            .landings
            .values()
            .filter_map(|it| it.pins.get(&pull.pr));
        let mut landed = pins.filter(|pin| pin.progress == Progress::Landed);
        Ok(mention([
            self.it.author.as_ref(),
            pull.merge().and_then(|merge| merge.by.as_ref()),
            landed.find_map(Pin::asker),
        ]))
    }

    /// Names the branch, the intent and the notices of this attempt.
    fn name(&self, own: Own) -> String {
        let verb = match own {
            Own::Revert => "revert",
            Own::Reapply => "reapply",
        };
        let again = if self.it.attempt > 1 {
            format!("-{}", self.it.attempt)
        } else {
            String::new()
        };
        format!("{verb}-{}{again}", self.it.commit.sha.short())
    }

    fn branch(&self, own: Own) -> String {
        format!("{}{}", self.policy.branch_prefix, self.name(own))
    }

    fn key(&self, own: Own) -> String {
        format!("open:{}:{}", self.it.commit.repo, self.name(own))
    }

    fn outcome(&self, own: Own) -> Option<&'a Outcome> {
        self.world.state.outcomes.get(&self.key(own))
    }

    /// The pull request that landbot opened, and the head that it pushed.
    fn own(&self, own: Own) -> Asked<Option<(&'a Pull, Tracked)>> {
        let Some(Outcome::Opened { pr, head }) = self.outcome(own) else {
            return Ok(None);
        };
        let pull = self.world.pull(pr)?;
        Ok(pull.map(|pull| {
            (
                pull,
                Tracked {
                    pr: pr.clone(),
                    pushed: Some(head.clone()),
                    head: pull.head.clone(),
                },
            )
        }))
    }

    /// At any stage, because a merge goes before a label.
    fn label_revert(&mut self) {
        let labels = self.policy.revert.labels.clone();
        if let Some(Outcome::Opened { pr, .. }) = self.outcome(Own::Revert)
            && !labels.is_empty()
        {
            let action = Action::Label {
                pr: pr.clone(),
                labels,
            };
            self.decision.intend(format!("label:{pr}"), action);
        }
    }

    fn has_closed(&self, pr: &PrRef) -> bool {
        self.world
            .state
            .outcomes
            .contains_key(&format!("close:{pr}"))
    }

    /// Closes landbot's own pull request, once. Returns whether nothing is left to do.
    fn close(&mut self, own: Own, why: &str) -> Asked<bool> {
        let Some((pull, _)) = self.own(own)? else {
            return Ok(true);
        };
        if !pull.is_open() || self.has_closed(&pull.pr) {
            return Ok(true);
        }
        self.decision
            .status(&pull.pr, "reversal", format!("**Closed:** {why}."));
        self.decision.intend(
            format!("close:{}", pull.pr),
            Action::Close {
                pr: pull.pr.clone(),
            },
        );
        Ok(false)
    }

    /// The open pull requests that change much the same files, and all that are queued.
    fn neighbours(&self) -> Asked<Vec<&'a Pull>> {
        let (world, repo) = (self.world, &self.it.commit.repo);
        let paths = world.facts.paths.get(&self.it.commit)?;
        let open = world.facts.open_into.get(&world.watched_branch(repo))?;
        let alike = open.iter().filter(|open| {
            2 * open
                .paths
                .iter()
                .filter(|path| paths.contains(path))
                .count()
                >= paths.len().clamp(1, 100)
        });
        let queued = world
            .state
            .open_landings()
            .flat_map(|landing| landing.pins.keys())
            .filter(|pr| pr.repo == *repo);
        let prs: BTreeSet<&PrRef> = alike.map(|open| &open.pr).chain(queued).collect();
        let mut needs = Needs::default();
        let pulls: Vec<&Pull> = prs
            .into_iter()
            .filter_map(|pr| needs.gather(world.pull(pr))?)
            .collect();
        needs.settle()?;
        let is_near = |pull: &&Pull| {
            pull.is_open()
                && pull.base == self.policy.branch
                && pull.paths.iter().any(|path| paths.contains(path))
        };
        Ok(pulls.into_iter().filter(is_near).collect())
    }

    /// The landed pull requests that depend on this one and are still in, newest first.
    fn landed_dependents(&self) -> Asked<Vec<PrRef>> {
        let mut landed: Vec<(Time, PrRef)> = Vec::new();
        // A plan does not follow the links of what has landed, so each is asked for its own.
        let mut unasked: Vec<PrRef> = self.it.pr.iter().cloned().collect();
        let mut seen: BTreeSet<PrRef> = unasked.iter().cloned().collect();
        while let Some(pr) = unasked.pop() {
            for dependent in crate::plan::dependents(self.world, &pr)? {
                let merge = self.world.pull(&dependent)?.and_then(Pull::merge);
                let Some(merge) = merge.filter(|_| seen.insert(dependent.clone())) else {
                    continue;
                };
                let (_, revert) = self
                    .world
                    .latest_form(&dependent.repo.commit(&merge.commit))?;
                if revert.is_none() {
                    landed.push((merge.at, dependent.clone()));
                }
                unasked.push(dependent);
            }
        }
        landed.sort_by_key(|(at, _)| *at);
        Ok(landed.into_iter().rev().map(|(_, pr)| pr).collect())
    }
}
