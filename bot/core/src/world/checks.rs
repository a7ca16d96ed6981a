//! Which checks a pull request has yet to get.

use crate::{
    model::{Pull, Span},
    world::{Fetch, World},
};

/// How long after a push or a request the first check may take to appear.
pub(crate) const CHECKS_TO_START: Span = Span::seconds(15 * 60);

impl<'a> World<'a> {
    /// Whether its head has no check that counts, though the repository's pull requests get checks.
    pub(crate) fn awaits_first_check(&self, pull: &Pull) -> Fetch<bool> {
        let policy = self.policy(&pull.pr.repo);
        let all_are_optional =
            (policy.optional_checks.patterns().iter()).any(|it| it.trim_matches('*').is_empty());
        Ok(!pull.checks.iter().any(|check| policy.requires(check))
            && policy.checks.is_empty()
            && !all_are_optional
            && self.watches(&pull.pr.repo)
            && *self.facts.checks_pulls.get(&pull.pr.repo)?)
    }

    /// The checks that the policy names and the head lacks.
    pub(crate) fn absent_checks(&self, pull: &Pull) -> Vec<String> {
        let mut names = self.policy(&pull.pr.repo).checks.clone();
        names.retain(|name| pull.checks.iter().all(|check| check.name != *name));
        names
    }
}
