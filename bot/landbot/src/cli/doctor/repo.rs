//! Checks of what the service reads for one repository: its history and its builders.

use std::{collections::BTreeSet, sync::Arc};

use landbot_core::{
    policy::{Policies, Policy},
    text::{count, list},
};

use super::finding::Verdict;
use crate::{
    ci::builder_names,
    config::{Config, check_writable},
    git::{Health, Mirrors},
    github::GitHub,
};

pub async fn mirror(config: &Config, policy: &Policy, github: &Arc<GitHub>) -> Verdict {
    let dir = config.data_dir.join("mirrors");
    if let Err(error) = check_writable(&dir) {
        return Verdict::failed(
            format!("cannot write to {}: {error}", dir.display()),
            "run this as the service's user, or set `data_dir` to a directory of that user's",
        );
    }
    let branch = policy.watched();
    let mirrors = Mirrors::new(dir, &config.github, github.clone(), None);
    match mirrors.health(&branch).await {
        Ok(Health::Absent) => Verdict::ok("git reaches it, and the first start will clone it"),
        Ok(Health::At(tip)) => Verdict::ok(format!("it is at {}, and git can fetch", tip.short())),
        Ok(Health::Damaged { dir, cause }) => Verdict::warning(
            format!("{} is damaged: {cause}", dir.display()),
            "start the service, which clones again",
        ),
        Err(error) => Verdict::of_error(
            &error,
            "check `git_url` under [github], `branch` in the policy, and the network",
        ),
    }
}

pub async fn builders(policy: &Policy, all: &Policies, github: &Arc<GitHub>) -> Verdict {
    if policy.builders.is_empty() {
        let mut uses = (all.values().flat_map(|home| &home.builders)).flat_map(|group| &group.uses);
        return match uses.any(|uses| uses.repo == policy.repo) {
            true => Verdict::ok("the builders of another repository use it"),
            false => Verdict::warning(
                "the policy names none, so landbot will see no breakage",
                "add a [[builders]] group",
            ),
        };
    }
    let names = match builder_names(policy, &|| Box::pin(async { Ok(github.clone()) })).await {
        Ok(names) => names,
        Err(error) => {
            return Verdict::of_error(
                &error,
                "check `buildbot` in the policy, and the App's permissions",
            );
        }
    };
    let groups = policy.builders.iter();
    let unmatched = groups.flat_map(|group| group.names.unmatched(&names));
    let unmatched: Vec<String> = unmatched.map(|pattern| format!("`{pattern}`")).collect();
    let (watched, others): (BTreeSet<&String>, BTreeSet<&String>) =
        (names.iter()).partition(|name| policy.group_of(name).is_some());
    if unmatched.is_empty() {
        return Verdict::ok(format!("landbot watches {}", some_of(&watched)));
    }
    let detail = format!(
        "nothing that builds `{}` matches {}",
        policy.branch,
        list(unmatched)
    );
    let mend = match others.is_empty() {
        true => "check `source` in the policy, and have each push to the branch built".to_owned(),
        false => format!(
            "mend `names` in the policy, which leaves out {}",
            some_of(&others)
        ),
    };
    match watched.is_empty() {
        true => Verdict::failed(detail, mend),
        false => Verdict::warning(detail, mend),
    }
}

fn some_of(names: &BTreeSet<&String>) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{name}`"));
    let rest = (names.len() > SHOWN).then(|| count(names.len() - SHOWN, "other builder"));
    list(shown.chain(rest))
}
