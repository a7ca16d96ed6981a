//! A repository's default branch, and what its settings and rules say about merges into a branch.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http::{Method, StatusCode};
use landbot_core::{
    RepoName,
    model::{Branch, MergeMethod, MergeRules, Requirement},
    policy::{Policies, is_branch_name},
};
use serde::Deserialize;
use serde_json::Value;

use super::{GitHub, escaped, rest::is_hidden};

/// The types of rule that give no verdict on a change. They are about who may move the branch, and how
/// its commits look. Any type that is not here, or is new, is taken for one that does give a verdict.
const FORMALITIES: [&str; 12] = [
    "creation",
    "update",
    "deletion",
    "non_fast_forward",
    "required_linear_history",
    "required_signatures",
    "merge_queue",
    "copilot_code_review",
    "commit_message_pattern",
    "commit_author_email_pattern",
    "committer_email_pattern",
    "branch_name_pattern",
];

#[derive(Deserialize)]
pub(crate) struct Rule {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub parameters: Value,
    pub ruleset_id: u64,
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

impl Rule {
    fn allows(&self, method: MergeMethod) -> bool {
        let listed = self.parameters["allowed_merge_methods"].as_array();
        listed.is_none_or(|all| all.iter().any(|it| it == method.name()))
            && (self.kind != "required_linear_history" || method != MergeMethod::Merge)
    }

    fn requirements(&self) -> Vec<Requirement> {
        let with = &self.parameters;
        match self.kind.as_str() {
            "pull_request" => {
                let wants_review = with["required_approving_review_count"].as_u64() > Some(0)
                    || with["require_code_owner_review"] == true
                    || with["require_last_push_approval"] == true
                    || items(&with["required_reviewers"]).next().is_some();
                let wants_threads = with["required_review_thread_resolution"] == true;
                let review = wants_review.then_some(Requirement::Review);
                let threads = wants_threads.then_some(Requirement::ResolvedThreads);
                review.into_iter().chain(threads).collect()
            }
            kind if kind == "required_status_checks" || FORMALITIES.contains(&kind) => Vec::new(),
            kind => vec![Requirement::Other(kind.to_owned())],
        }
    }
}

impl GitHub {
    pub(super) async fn default_branch_of(&self, repo: &RepoName) -> Result<Option<String>> {
        let path = format!("/repos/{repo}");
        let reply = self.request(repo, Method::GET, &path, None).await?;
        if is_hidden(&reply) {
            // This fails with the cause if the App is not installed there.
            self.token(repo).await?;
            return Ok(None);
        }
        let about: Value = reply.json()?;
        let name = about["default_branch"].as_str();
        let name = name.with_context(|| format!("GitHub names no default branch of {repo}"))?;
        ensure!(
            is_branch_name(name),
            "landbot cannot watch {name:?}, the default branch of {repo}; set `branch` in its policy"
        );
        Ok(Some(name.to_owned()))
    }

    /// Gives each policy that names no branch the default one of its repository, if that can be seen.
    pub async fn name_default_branches(&self, policies: &mut Policies) -> Result<()> {
        let unnamed = policies.values_mut().filter(|it| it.branch.is_empty());
        let named = unnamed.map(|policy| async {
            policy.branch = self
                .default_branch_of(&policy.repo)
                .await?
                .unwrap_or_default();
            anyhow::Ok(())
        });
        try_join_all(named).await.map(drop)
    }

    pub(super) async fn rules_of(&self, branch: &Branch) -> Result<MergeRules> {
        let (repo, path) = (&branch.repo, format!("branches/{}", escaped(&branch.name)));
        let (settings, about, rules) = tokio::try_join!(
            self.settings_of(repo),
            self.get(repo, &path),
            self.rulesets_on(branch)
        )?;
        let about: Value = about.json()?;
        // A token that cannot write is not shown the settings, and it merges nothing.
        let is_allowed = |method: &MergeMethod| {
            let setting = match method {
                MergeMethod::Squash => "allow_squash_merge",
                MergeMethod::Rebase => "allow_rebase_merge",
                MergeMethod::Merge => "allow_merge_commit",
            };
            settings[setting] != false && rules.iter().all(|rule| rule.allows(*method))
        };
        let classic = items(&about["protection"]["required_status_checks"]["contexts"]);
        let of_rules =
            (rules.iter()).flat_map(|it| items(&it.parameters["required_status_checks"]));
        let checks: BTreeSet<&str> = (classic.chain(of_rules.map(|check| &check["context"])))
            .filter_map(Value::as_str)
            .collect();
        Ok(MergeRules {
            methods: MergeMethod::ALL.into_iter().filter(is_allowed).collect(),
            required_checks: checks.into_iter().map(str::to_owned).collect(),
            bypassable: self.bypassable(repo, &rules).await?,
        })
    }

    /// A merge may bypass rules, so a refusal to list them must not pass for their absence.
    pub(crate) async fn rulesets_on(&self, branch: &Branch) -> Result<Vec<Rule>> {
        let path = format!("rules/branches/{}?per_page=100", escaped(&branch.name));
        let first = self.get(&branch.repo, &path).await?;
        // A private repository on a free plan has no rulesets, and neither has an old Enterprise Server.
        let has_none = match first.status {
            StatusCode::FORBIDDEN => first.message().starts_with("Upgrade to"),
            StatusCode::NOT_FOUND => self.server.is_enterprise(),
            _ => false,
        };
        if has_none {
            return Ok(Vec::new());
        }
        let rules = self.pages(&branch.repo, first, None, |_| true).await;
        rules.with_context(|| format!("cannot read the rules of `{}`", branch.name))
    }

    /// A ruleset that cannot be read may be one that the asker can bypass.
    async fn bypassable(&self, repo: &RepoName, rules: &[Rule]) -> Result<Vec<Requirement>> {
        let mut by_set: BTreeMap<u64, Vec<Requirement>> = BTreeMap::new();
        for rule in rules {
            (by_set.entry(rule.ruleset_id).or_default()).extend(rule.requirements());
        }
        let mut bypassable = Vec::new();
        for (id, asked) in by_set.into_iter().filter(|(_, asked)| !asked.is_empty()) {
            let set = self.get(repo, &format!("rulesets/{id}")).await?;
            if is_hidden(&set) || set.json::<Value>()?["current_user_can_bypass"] != "never" {
                bypassable.extend(asked);
            }
        }
        Ok(bypassable)
    }
}
