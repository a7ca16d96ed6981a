//! Which of GitHub's own rules a pull request has yet to meet.
//!
//! GitHub shows a pull request as blocked even if landbot may bypass the rule, so a blocked merge is
//! tried. But GitHub then uses every bypass that landbot has, unasked. So whatever a rule says about the
//! change itself is checked here first.

use std::fmt;

use crate::{
    model::{Branch, CheckState, MergeQueue, MergeRules, Pull, Requirement, ReviewDecision},
    text::list,
    world::{Fetch, World},
};

#[derive(Clone, Debug, PartialEq)]
pub enum UnmetRule {
    Review,
    Threads,
    /// These required checks have not passed.
    Checks(Vec<String>),
    /// GitHub does not say whether a rule of this type is met, and would let landbot past it.
    Unknown(String),
}

impl fmt::Display for UnmetRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Review => f.write_str("GitHub requires a review that approves it"),
            Self::Threads => f.write_str("GitHub requires its review threads to be resolved"),
            Self::Checks(names) => {
                let names = list(names.iter().map(|name| format!("`{name}`")));
                write!(f, "GitHub requires {names} to pass")
            }
            Self::Unknown(rule) => write!(
                f,
                "GitHub does not show its `{rule}` rule as met, and landbot never bypasses that rule"
            ),
        }
    }
}

impl<'a> World<'a> {
    pub(crate) fn merge_rules(&self, pull: &Pull) -> Fetch<&'a MergeRules> {
        self.facts.merge_rules.get(&Branch {
            repo: pull.pr.repo.clone(),
            name: pull.base.clone(),
        })
    }

    /// `None` if the merge may be tried: GitHub itself will refuse it for any other rule that matters.
    pub(crate) fn unmet_rule(&self, pull: &Pull) -> Fetch<Option<UnmetRule>> {
        match (pull.review_decision, pull.blocked) {
            (Some(ReviewDecision::Required), _) => return Ok(Some(UnmetRule::Review)),
            (_, Some(false)) => return Ok(None),
            (Some(ReviewDecision::ChangesRequested), _) => return Ok(Some(UnmetRule::Review)),
            _ => {}
        }
        let rules = self.merge_rules(pull)?;
        // A rule may want a check from one App, and a namesake from another is then not enforced.
        let has_passed = |name: &String| {
            (pull.checks.iter())
                .any(|it| it.name == *name && it.enforced && it.state == CheckState::Passed)
        };
        let mut checks = rules.required_checks.clone();
        checks.retain(|name| !has_passed(name));
        if !checks.is_empty() {
            return Ok(Some(UnmetRule::Checks(checks)));
        }
        // landbot enters a merge queue with no bypass.
        let mut bypassable =
            (rules.bypassable.iter()).filter(|_| pull.merge_queue == MergeQueue::Off);
        Ok(bypassable.find_map(|it| match it {
            Requirement::Review => (pull.review_decision != Some(ReviewDecision::Approved))
                .then(|| UnmetRule::Unknown("pull_request".to_owned())),
            Requirement::ResolvedThreads => {
                (pull.unresolved_threads > 0).then_some(UnmetRule::Threads)
            }
            Requirement::Other(rule) => Some(UnmetRule::Unknown(rule.clone())),
        }))
    }

    /// The checks that GitHub requires and the head lacks.
    pub(crate) fn absent_required_checks(&self, pull: &Pull) -> Fetch<Vec<String>> {
        if pull.blocked != Some(true) {
            return Ok(Vec::new());
        }
        let mut names = self.merge_rules(pull)?.required_checks.clone();
        names.retain(|name| pull.checks.iter().all(|check| check.name != *name));
        Ok(names)
    }
}
