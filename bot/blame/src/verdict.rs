//! From findings to a decision. It sees only weights, sides and the order of commits.

use std::collections::BTreeSet;

use crate::{
    case::CommitId,
    evidence::{Finding, Side, Weight},
};

#[derive(Debug, PartialEq, Eq)]
pub enum Decision {
    /// One commit explains the error, and nothing else does as well.
    Alone(CommitId),
    /// The error needs several commits, and the last of them completed it.
    Collision {
        later: CommitId,
        earlier: Vec<CommitId>,
    },
    /// Each of these could be the cause.
    Rivals(Vec<CommitId>),
    Unexplained,
}

impl Decision {
    pub fn culprit(&self) -> Option<CommitId> {
        match self {
            Self::Alone(commit) | Self::Collision { later: commit, .. } => Some(*commit),
            Self::Rivals(_) | Self::Unexplained => None,
        }
    }
}

pub fn decide(findings: &[Finding]) -> Decision {
    let best = findings.iter().map(|finding| finding.weight).max();
    let strongest: Vec<&Finding> = findings
        .iter()
        .filter(|finding| Some(finding.weight) == best && finding.weight >= Weight::Likely)
        .collect();
    // A line that was only edited, and then changed in earnest, was sound in between.
    let is_overtaken = |it: &Finding| {
        it.is_edit
            && strongest.iter().any(|later| {
                !later.is_edit
                    && later.side == it.side
                    && later.commit.repo == it.commit.repo
                    && later.commit > it.commit
            })
    };
    let strongest: Vec<&Finding> = strongest
        .iter()
        .copied()
        .filter(|it| !is_overtaken(it))
        .collect();
    let mut contenders: BTreeSet<CommitId> = strongest.iter().map(|it| it.commit).collect();
    let Some(&last) = contenders.last() else {
        return Decision::Unexplained;
    };
    // Code that was sound when it was written may have been broken by what came after,
    // and nothing orders the commits of two repositories.
    let is_settled = strongest
        .iter()
        .any(|it| it.commit == last && it.side == Side::Definition && !it.is_edit);
    let challengers = findings.iter().filter(|it| {
        let is_later = it.commit.repo == last.repo && it.commit > last;
        let is_a_threat = match it.side {
            Side::Use => is_later,
            Side::Chain => is_later && it.is_edit,
            Side::Definition => !is_settled && (is_later || it.commit.repo != last.repo),
        };
        it.weight == Weight::Likely && is_a_threat
    });
    contenders.extend(challengers.map(|it| it.commit));
    if contenders.len() == 1 {
        return Decision::Alone(last);
    }
    let is_last =
        contenders.last() == Some(&last) && contenders.iter().all(|it| it.repo == last.repo);
    let has_own_side = strongest.iter().any(|own| {
        own.commit == last
            && own.weight == Weight::Cause
            && !own.is_edit
            && strongest
                .iter()
                .all(|other| other.commit == last || other.side != own.side)
    });
    if is_last && has_own_side {
        contenders.remove(&last);
        return Decision::Collision {
            later: last,
            earlier: contenders.into_iter().collect(),
        };
    }
    Decision::Rivals(contenders.into_iter().collect())
}

/// From 1 to 99. The best finding sets the band, and others of different kinds add a little.
pub fn score(findings: &[&Finding]) -> u32 {
    let points = |finding: &Finding| match finding.weight {
        Weight::Hint => 5,
        Weight::Support => 25,
        Weight::Likely => 50,
        Weight::Cause if finding.is_edit => 70,
        Weight::Cause => 80,
    };
    let best = findings.iter().map(|it| points(it)).max().unwrap_or(1);
    let kinds = findings
        .iter()
        .map(|it| (it.kind, it.weight, it.side == Side::Definition));
    let more: u32 = kinds
        .collect::<BTreeSet<_>>()
        .iter()
        .map(|(_, weight, _)| match weight {
            Weight::Hint => u32::from(best < 50),
            other => 1 + *other as u32,
        })
        .sum();
    best + more.min(19)
}
