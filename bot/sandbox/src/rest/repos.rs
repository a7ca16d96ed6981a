//! A repository, who may write to it, and the movements of its branches.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::git::ZERO_SHA;
use crate::http::call::{Answer, Call, Refusal, Reply, no_content, ok, with_links};
use crate::render::{joined, node_id, permission_flags};
use crate::world::refs::{Activity, Move};
use crate::world::{Permission, World};

pub fn get(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let mut body = joined(
        world.repo_json(repo),
        json!({"permissions": permission_flags(world.repos[repo].permission(&call.who))}),
    );
    if let Some(parent) = world.repos[repo].parent {
        body["parent"] = world.repo_json(parent);
    }
    ok(body)
}

pub fn permission(world: &mut World, call: &Call) -> Answer {
    call.actor()?;
    let repo = call.repo(world)?;
    if world.are_permissions_hidden || world.repos[repo].permission(&call.who) < Permission::Write {
        return Err(Refusal::new(
            403,
            "Must have push access to view collaborator permission.",
        ));
    }
    let asked = call.param("login");
    let login = world
        .accounts
        .keys()
        .find(|login| login.eq_ignore_ascii_case(asked));
    let login = login.ok_or_else(|| Refusal::new(404, format!("{asked} is not a user")))?;
    let level = if login.ends_with("[bot]") {
        Permission::None
    } else {
        world.repos[repo].permission_of(login)
    };
    let (permission, role) = match level {
        Permission::None => ("none", ""),
        Permission::Read => ("read", "read"),
        Permission::Triage => ("read", "triage"),
        Permission::Write => ("write", "write"),
        Permission::Maintain => ("write", "maintain"),
        Permission::Admin => ("admin", "admin"),
    };
    let user = joined(
        world.user_json(login),
        json!({"role_name": role, "permissions": permission_flags(level)}),
    );
    ok(json!({"permission": permission, "role_name": role, "user": user}))
}

fn activity_json(world: &World, activity: &Activity) -> Value {
    json!({
        "id": activity.id,
        "node_id": node_id("PSH", activity.id),
        "ref": format!("refs/heads/{}", activity.branch),
        "before": activity.before,
        "after": activity.after,
        "timestamp": activity.at,
        "activity_type": activity.kind,
        "actor": world.user_json(&activity.actor),
    })
}

/// Paged by cursor, so that a push between two pages neither repeats nor hides an entry.
pub fn activity(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let periods = [
        ("day", 1),
        ("week", 7),
        ("month", 30),
        ("quarter", 90),
        ("year", 365),
    ];
    let period = periods
        .into_iter()
        .find(|&(name, _)| call.query("time_period") == Some(name));
    let wanted = |entry: &&Activity| {
        call.query("ref")
            .is_none_or(|name| name.strip_prefix("refs/heads/").unwrap_or(name) == entry.branch)
            && !world.quirks.hides_pushes
            && call.admits("actor", &entry.actor)
            && call
                .query("activity_type")
                .is_none_or(|kind| json!(entry.kind) == kind)
            && period.is_none_or(|(_, days)| world.now() - entry.at <= TimeDelta::days(days))
    };
    let mut entries: Vec<&Activity> = world.repos[repo].activity.iter().filter(wanted).collect();
    if call.query("direction") != Some("asc") {
        entries.reverse();
    }
    let cursor = |index: usize| node_id("PSH", entries[index].id);
    let find = |text: &str| {
        (0..entries.len())
            .find(|&index| cursor(index) == text)
            .ok_or_else(|| Refusal::new(422, "Invalid cursor"))
    };
    let size = call.per_page();
    let (start, end) = match (
        call.query("after").map(find).transpose()?,
        call.query("before").map(find).transpose()?,
    ) {
        (None, Some(end)) => (end.saturating_sub(size), end),
        (after, _) => {
            let start = after.map_or(0, |index| index + 1);
            (start, entries.len().min(start + size))
        }
    };
    let next = (start < end && end < entries.len())
        .then(|| call.link(world, "next", "after", cursor(end - 1)));
    let previous =
        (start < end && start > 0).then(|| call.link(world, "prev", "before", cursor(start)));
    let page = entries[start..end]
        .iter()
        .map(|entry| activity_json(world, entry))
        .collect();
    Ok(with_links(
        Reply::json(200, page),
        next.into_iter().chain(previous).collect(),
    ))
}

pub fn delete_ref(world: &mut World, call: &Call) -> Answer {
    let repo = call.writable_repo(world)?;
    let branch = call
        .param("ref")
        .strip_prefix("heads/")
        .filter(|&branch| world.repos[repo].branches.contains_key(branch));
    let branch = branch.ok_or_else(|| Refusal::new(422, "Reference does not exist"))?;
    if branch == world.repos[repo].default_branch {
        return Err(Refusal::new(422, "Cannot delete the default branch"));
    }
    world.move_branch(repo, branch, ZERO_SHA, Move::BranchDeletion, call.actor()?)?;
    no_content()
}

pub fn get_commit(world: &mut World, call: &Call) -> Answer {
    let repo = call.repo(world)?;
    let commit = call.commit(world, repo)?;
    ok(world.commit_json(repo, &commit))
}
