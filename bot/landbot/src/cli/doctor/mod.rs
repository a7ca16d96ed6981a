//! `landbot doctor`: looks at all that the service depends on, and changes nothing.

mod app;
mod builds;
mod finding;
mod reads;
mod repo;
mod rules;

use std::sync::Arc;

use anyhow::{Result, ensure};
use landbot_core::{
    policy::Policies,
    text::{count, list},
};
use serde_json::json;

use self::finding::{Check, Finding, Outcome, Verdict};
use super::{print, print_json};
use crate::{
    chat, ci,
    config::{Config, policies},
    failure::bad_input,
    github::GitHub,
    store::Store,
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub(super) async fn run(args: Args, config_file: Option<&std::path::Path>) -> Result<()> {
    let config_file = config_file.ok_or_else(|| {
        bad_input("there is no configuration to check; give --config FILE, or make one with `landbot init`")
    })?;
    let config = Config::load(Some(config_file))?;
    let mut findings = Vec::new();
    // Shown as they come, because a server that hangs takes a minute to give up on.
    let mut found = |finding: Finding| {
        if !args.json {
            print(&finding.to_string()).ok();
        }
        findings.push(finding);
    };
    examine(&config, &mut found).await;

    let failed = findings.iter().filter(|it| it.outcome() == Outcome::Failed);
    let failed = failed.count();
    if args.json {
        print_json(&json!({ "ok": failed == 0, "checks": findings }))?;
    }
    ensure!(failed == 0, "{} failed", count(failed, "check"));
    Ok(())
}

async fn examine(config: &Config, found: &mut dyn FnMut(Finding)) {
    let policies = policies::load(config);
    found(Check::Policies.of_all(match &policies {
        Ok(policies) => agreement(config, policies),
        Err(error) => Verdict::of_error(error, "mend the file, and try `landbot policy check`"),
    }));
    let policies = policies.unwrap_or_default();

    let installed = app::examine(config, &policies, found).await;
    for policy in policies.values() {
        let repo = &policy.repo;
        let github = match installed.contains(repo) {
            true => GitHub::as_app(&config.github, [repo]).await.map(Arc::new),
            false => Err(anyhow::anyhow!("needs a working key and installation")),
        };
        let github = match github {
            Ok(github) => github,
            Err(why) => {
                for check in [
                    Check::BranchRules,
                    Check::Mirror,
                    Check::Reads,
                    Check::Builders,
                ] {
                    found(check.of(repo, Verdict::skipped(&why)));
                }
                continue;
            }
        };
        let mut named = Policies::from([(repo.clone(), policy.clone())]);
        if let Err(error) = github.name_default_branches(&mut named).await {
            found(Check::BranchRules.of(
                repo,
                Verdict::of_error(&error, "set `branch` in the policy"),
            ));
            continue;
        }
        let policy = &named[repo];
        if policy.branch.is_empty() {
            let mend = "check its name, and that the App is installed on it";
            found(Check::BranchRules.of(repo, Verdict::failed("GitHub does not show it", mend)));
            continue;
        }
        for verdict in rules::examine(policy, &github).await {
            found(Check::BranchRules.of(repo, verdict));
        }
        found(Check::Mirror.of(repo, repo::mirror(config, policy, &github).await));
        for verdict in reads::examine(policy, &github).await {
            found(Check::Reads.of(repo, verdict));
        }
        let builders = Check::Builders.of(repo, repo::builders(policy, &policies, &github).await);
        let has_builders = builders.outcome() != Outcome::Failed;
        found(builders);
        if has_builders {
            builds::examine(policy, &github, &mut |it| {
                found(Check::LastBuild.of(repo, it))
            })
            .await;
        }
        if installed.first() == Some(repo)
            && let Err(error) = ci::rebuilders(&config.rebuilds, &github)
        {
            found(Check::Builders.of_all(Verdict::of_error(&error, "mend [rebuilds]")));
        }
    }

    let database = Store::check(config).await;
    found(Check::Database.of_all(Verdict::of(database, "check [database] and `data_dir`")));
    found(Check::Discord.of_all(match config.discord {
        Some(_) => Verdict::of(chat::check(config).await, "check [discord]"),
        None => Verdict::skipped("the configuration has no [discord]"),
    }));
}

fn agreement(config: &Config, policies: &Policies) -> Verdict {
    let warnings = (policies.values()).flat_map(|policy| policies::warnings(policy, policies));
    let with_a_file = policies::read(config.policies.as_slice()).unwrap_or_default();
    let unlisted = (with_a_file.keys().filter(|it| !policies.contains_key(it))).map(|repo| {
        format!("{repo} has a policy file, and is not served because `repos` leaves it out")
    });
    let warnings: Vec<String> = warnings.chain(unlisted).collect();
    if policies.is_empty() {
        Verdict::failed(
            "no repository is named",
            "set `repos`, or add a policy file",
        )
    } else if warnings.is_empty() {
        Verdict::ok(list(policies.values().map(|policy| {
            let mode = format!("{:?}", policy.revert.mode).to_lowercase();
            format!("{} in mode `{mode}`", policy.repo)
        })))
    } else {
        Verdict::warning(warnings.join(". "), "add what is missing, or mend the name")
    }
}
