//! What rulesets, and the App's own permissions, have against a merge.

use super::app::Access;
use super::merge::Method;
use super::pulls::Verdict;
use super::{Key, Permission, World};
use crate::{BOT_LOGIN, Ruleset};

impl Ruleset {
    pub(super) fn required_checks(&self) -> Vec<String> {
        let checks = self.rule["parameters"]["required_status_checks"].as_array();
        let names = checks
            .into_iter()
            .flatten()
            .map(|it| it["context"].as_str());
        names.flatten().map(str::to_owned).collect()
    }

    fn required_approvals(&self) -> u64 {
        let count = self.rule["parameters"]["required_approving_review_count"].as_u64();
        count.unwrap_or(0)
    }

    pub(super) fn allows(&self, method: Method) -> bool {
        let listed = self.rule["parameters"]["allowed_merge_methods"].as_array();
        let is_it = |name: &serde_json::Value| name.as_str().map(Method::named) == Some(method);
        listed.is_none_or(|names| names.iter().any(is_it))
            && (self.rule["type"] != "required_linear_history" || method != Method::Merge)
    }
}

impl World {
    pub(super) fn rulesets_on(&self, key: Key) -> impl Iterator<Item = &Ruleset> {
        let all = self.repos[key.repo].rulesets.iter();
        all.filter(move |set| self.final_base(key).starts_with(&set.branches))
    }

    fn writers_who(&self, key: Key, verdict: Verdict) -> u64 {
        let mut reviews = self.pull(key).opinions();
        reviews.retain(|it| {
            it.verdict == verdict
                && self.repos[key.repo].permission_of(&it.author) >= Permission::Write
        });
        reviews.len() as u64
    }

    /// GraphQL's `reviewDecision`, which is null where no review is required.
    pub fn review_decision(&self, key: Key) -> Option<&'static str> {
        let required = self.rulesets_on(key).map(Ruleset::required_approvals).max();
        let required = required.filter(|count| *count > 0)?;
        Some(if self.writers_who(key, Verdict::ChangesRequested) > 0 {
            "CHANGES_REQUESTED"
        } else if self.writers_who(key, Verdict::Approved) < required {
            "REVIEW_REQUIRED"
        } else {
            "APPROVED"
        })
    }

    /// The first rule that the PR does not meet. With `app_bypasses`, of those that bind the App.
    pub fn violation(&self, key: Key, app_bypasses: bool) -> Option<String> {
        let mut binding = self
            .rulesets_on(key)
            .filter(|set| !(app_bypasses && set.app_may_bypass));
        let why = binding.find_map(|set| match set.rule["type"].as_str()? {
            "update" => Some("Cannot update this protected ref.".to_owned()),
            "code_scanning" => Some("Waiting for Code Scanning results.".to_owned()),
            "required_status_checks" => self.unmet_of(key, &set.required_checks()),
            "pull_request" => {
                let count = set.required_approvals();
                (self.writers_who(key, Verdict::Approved) < count).then(|| {
                    format!("At least {count} approving review is required by reviewers with write access.")
                })
            }
            _ => None,
        });
        why.map(|why| format!("Repository rule violations found\n\n{why}\n\n"))
    }

    /// Why `actor` may not merge the PR, if it is the App and the PR changes a workflow.
    pub fn forbidden_workflow(&self, key: Key, actor: &str) -> Option<String> {
        let mut paths = self.pull(key).files.iter().map(|file| &file.path);
        let path = paths.find(|path| path.starts_with(".github/workflows/"))?;
        (actor == BOT_LOGIN && !self.app.may("workflows", Access::Write)).then(|| {
            format!("refusing to allow a GitHub App to create or update workflow `{path}` without `workflows` permission")
        })
    }
}
