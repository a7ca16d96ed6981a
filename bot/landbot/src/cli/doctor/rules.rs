//! Whether a repository's settings and branch rules let landbot merge, and push its own branches.

use anyhow::Result;
use http::StatusCode;
use landbot_core::{
    model::{Branch, MergeRules, Requirement},
    policy::{Mode, Policy},
    text::list,
};
use serde_json::Value;

use super::finding::Verdict;
use crate::{
    github::{GitHub, Rule, escaped},
    ports::Forge,
};

/// The kinds of bypass that let the App merge a pull request, and those that let it push.
const MAY_MERGE: [&str; 3] = ["always", "exempt", "pull_requests_only"];
const MAY_PUSH: [&str; 2] = ["always", "exempt"];

pub async fn examine(policy: &Policy, github: &GitHub) -> Vec<Verdict> {
    let examined = verdicts(policy, github).await;
    examined.unwrap_or_else(|error| {
        vec![Verdict::of_error(
            &error,
            "mend the App's permissions, or try again",
        )]
    })
}

async fn verdicts(policy: &Policy, github: &GitHub) -> Result<Vec<Verdict>> {
    let (repo, name) = (&policy.repo, &policy.branch);
    let about = github.settings_of(repo).await?;
    let branch = github
        .get(repo, &format!("branches/{}", escaped(name)))
        .await?;
    if matches!(
        branch.status,
        StatusCode::NOT_FOUND | StatusCode::MOVED_PERMANENTLY
    ) {
        return Ok(vec![Verdict::failed(
            format!("there is no branch `{name}`"),
            format!(
                "set `branch` in the policy, perhaps to {}",
                about["default_branch"]
            ),
        )]);
    }
    let branch: Value = branch.json()?;

    let rules = github.merge_rules(&policy.watched()).await?;
    let mut verdicts = Vec::from_iter(archived(&about));
    verdicts.extend(method(&rules, policy));
    verdicts.extend(unused_bypass(&rules, policy));
    for (rule, set) in binding(github, policy, name, &MAY_MERGE).await? {
        verdicts.extend(on_watched(&rule, &set, policy));
    }
    let own = format!("{}revert", policy.branch_prefix);
    for (rule, set) in binding(github, policy, &own, &MAY_PUSH).await? {
        verdicts.extend(on_own(&rule, &set, policy));
    }
    if verdicts.is_empty() {
        let mut detail = format!(
            "no ruleset stops a merge into `{name}`, or a push to `{}*`",
            policy.branch_prefix
        );
        let protection = &branch["protection"];
        if protection["enabled"] == true {
            let checks = protection["required_status_checks"]["contexts"].as_array();
            let checks = checks.filter(|checks| !checks.is_empty());
            let checks = checks.map_or("no check".to_owned(), list);
            detail += &format!(
                ". Its classic protection asks for {checks}, and the App may not read the rest of that"
            );
        }
        verdicts.push(Verdict::ok(detail));
    }
    Ok(verdicts)
}

fn archived(repo: &Value) -> Option<Verdict> {
    (repo["archived"] == true)
        .then(|| Verdict::failed("it is archived", "unarchive it, or leave it out of `repos`"))
}

fn method(rules: &MergeRules, policy: &Policy) -> Option<Verdict> {
    let branch = &policy.branch;
    match (policy.merge_method, rules.methods.as_slice()) {
        (_, []) => Some(Verdict::failed(
            format!("its settings and rulesets together allow no way to merge into `{branch}`"),
            "allow one of squash, rebase and merge in all of them",
        )),
        (Some(wanted), allowed) if !allowed.contains(&wanted) => Some(Verdict::failed(
            format!(
                "its settings or rulesets allow no {} into `{branch}`",
                wanted.name()
            ),
            format!(
                "leave `merge_method` out of the policy, or set it to \"{}\"",
                allowed[0].name()
            ),
        )),
        _ => None,
    }
}

fn unused_bypass(rules: &MergeRules, policy: &Policy) -> Option<Verdict> {
    let waits =
        policy.revert.mode == Mode::Merge && rules.bypassable.contains(&Requirement::Review);
    waits.then(|| {
        Verdict::warning(
            "a ruleset asks for a review, which landbot never bypasses, so a revert waits for a person",
            "set `mode = \"open\"`, or let the ruleset ask for no review",
        )
    })
}

/// The rules on a branch that the App cannot bypass, each with its ruleset's name.
async fn binding(
    github: &GitHub,
    policy: &Policy,
    branch: &str,
    enough: &[&str],
) -> Result<Vec<(Rule, String)>> {
    let repo = &policy.repo;
    let branch = Branch {
        repo: repo.clone(),
        name: branch.to_owned(),
    };
    let mut binding = Vec::new();
    for rule in github.rulesets_on(&branch).await? {
        let set = github
            .get(repo, &format!("rulesets/{}", rule.ruleset_id))
            .await?;
        let set: Value = set.json()?;
        if !enough
            .iter()
            .any(|it| set["current_user_can_bypass"] == *it)
        {
            binding.push((rule, format!("the ruleset {}", set["name"])));
        }
    }
    Ok(binding)
}

fn on_watched(rule: &Rule, set: &str, policy: &Policy) -> Option<Verdict> {
    let (branch, with) = (&policy.branch, &rule.parameters);
    let bypass = "add the App to that ruleset's bypass list";
    Some(match rule.kind.as_str() {
        "update" => Verdict::failed(format!("{set} lets nobody update `{branch}`"), bypass),
        "pull_request"
            if policy.revert.mode == Mode::Merge
                && with["required_approving_review_count"].as_u64() > Some(0) =>
        {
            Verdict::warning(
                format!("{set} asks for an approval, so each revert waits for a person"),
                "set `mode = \"open\"`, or let the ruleset ask for no approval",
            )
        }
        "required_status_checks" if with["strict_required_status_checks_policy"] == true => {
            Verdict::warning(
                format!("{set} wants branches up to date, and landbot updates none"),
                "untick \"Require branches to be up to date\", or use a merge queue",
            )
        }
        "merge_queue" => Verdict::ok(format!(
            "{set} has a merge queue, which chooses the method and the message of each merge"
        )),
        "required_signatures" => Verdict::warning(
            format!("{set} wants signed commits, and landbot signs none of its reverts"),
            bypass,
        ),
        _ => return None,
    })
}

fn on_own(rule: &Rule, set: &str, policy: &Policy) -> Option<Verdict> {
    let branches = format!("`{}*`", policy.branch_prefix);
    let mend =
        "leave those branches out of that ruleset, or set another `branch_prefix` in the policy";
    Some(match rule.kind.as_str() {
        "creation" | "required_signatures" => Verdict::failed(
            format!(
                "{set} refuses landbot's pushes to {branches} (rule `{}`)",
                rule.kind
            ),
            mend,
        ),
        kind if kind.ends_with("_pattern") => Verdict::warning(
            format!("{set} may refuse landbot's pushes to {branches} (rule `{kind}`)"),
            mend,
        ),
        _ => return None,
    })
}
