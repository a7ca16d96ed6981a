//! Branches and the rules on them.

use anyhow::Result;
use serde_json::{Value, json};

use crate::Sandbox;
use crate::http::call::{Answer, Call, Refusal, ok};
use crate::render::joined;
use crate::world::{Repo, World};

/// A ruleset of one rule. Merges are held to its methods, approvals and checks, to `update` and to
/// `code_scanning`, which is never met. Any other rule is only reported.
#[derive(Clone, Debug)]
pub struct Ruleset {
    /// It is for the branches whose names start with this.
    pub branches: String,
    /// As the API gives it: `type`, and `parameters` if that type has any.
    pub rule: Value,
    pub app_may_bypass: bool,
}

impl Sandbox {
    pub fn set_rulesets(&self, repo: &str, rulesets: Vec<Ruleset>) -> Result<()> {
        self.with_repo(repo, |repo| repo.rulesets = rulesets)
    }
}

fn numbered(repo: &Repo) -> impl Iterator<Item = (u64, &Ruleset)> {
    (1..).zip(&repo.rulesets)
}

pub fn of_branch(world: &mut World, call: &Call) -> Answer {
    let repo = &world.repos[call.repo(world)?];
    if let Some((status, message)) = world.quirks.refusal_of_rules {
        return Err(Refusal::new(status, message));
    }
    let rules = numbered(repo).filter(|(_, set)| call.param("branch").starts_with(&set.branches));
    Ok(call.page(world, rules, |(id, set)| {
        let source = json!({"ruleset_id": id, "ruleset_source_type": "Repository", "ruleset_source": repo.full_name()});
        joined(source, set.rule.clone())
    }))
}

pub fn ruleset(world: &mut World, call: &Call) -> Answer {
    let (repo, id) = (&world.repos[call.repo(world)?], call.id("id")?);
    let (_, set) = numbered(repo)
        .find(|(number, _)| *number == id)
        .ok_or_else(Refusal::not_found)?;
    let may_bypass = set.app_may_bypass && call.who.is_bot();
    ok(json!({
        "id": id,
        "name": format!("Ruleset {id}"),
        "source": repo.full_name(),
        "enforcement": "active",
        "current_user_can_bypass": match (may_bypass, world.quirks.bypasses_only_in_pulls) {
            (false, _) => "never",
            (true, false) => "always",
            (true, true) => "pull_requests_only",
        },
    }))
}

pub fn branch(world: &mut World, call: &Call) -> Answer {
    let (id, name) = (call.repo(world)?, call.param("branch"));
    let tip = world.repos[id].branches.get(name).cloned();
    let tip = tip.and_then(|tip| world.repos[id].commit(&tip));
    let tip = tip.ok_or_else(|| Refusal::new(404, "Branch not found"))?;
    let is_protected = name == world.repos[id].default_branch;
    let required = world.repos[id].required_checks.iter();
    let required: Vec<&String> = required.filter(|_| is_protected).collect();
    let checks = required
        .iter()
        .map(|name| json!({"context": name, "app_id": null}));
    let api = format!("{}/branches/{name}", world.api_url(id));
    ok(json!({
        "name": name,
        "commit": world.commit_json(id, &tip),
        "_links": {"self": api, "html": format!("{}/tree/{name}", world.web_url(id))},
        "protected": is_protected,
        "protection": {
            "enabled": is_protected,
            "required_status_checks": {"contexts": required, "checks": checks.collect::<Vec<_>>()},
        },
        "protection_url": format!("{api}/protection"),
    }))
}
