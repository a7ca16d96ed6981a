//! Checks of the App: its key, its installations, what they allow, and its webhook.

use std::{collections::BTreeSet, os::unix::fs::PermissionsExt};

use anyhow::Result;
use landbot_core::{RepoName, policy::Policies, text::list};
use serde::Deserialize;

use super::finding::{Check, Finding, Verdict};
use crate::{
    cli::shell::quoted,
    config::Config,
    github::app::{Access, App, AsApp, Delivery, Grant, Installation, WEBHOOK_PATH, manifest},
};

const TRY_AGAIN: &str = "try again, and check `api_url` under [github]";

/// Returns the repositories on which the App can work.
pub async fn examine(
    config: &Config,
    policies: &Policies,
    found: &mut dyn FnMut(Finding),
) -> BTreeSet<RepoName> {
    let signed_in = async {
        let github = AsApp::new(&config.github).await?;
        anyhow::Ok((github.about().await?, github))
    };
    let (app, github) = match signed_in.await {
        Ok(signed_in) => signed_in,
        Err(error) => {
            let mend = "set `private_key_file` under [github] to a key from the App's settings";
            found(Check::Key.of_all(Verdict::of_error(&error, mend)));
            for check in [
                Check::Installation,
                Check::Permissions,
                Check::Events,
                Check::Webhook,
            ] {
                found(check.of_all(Verdict::skipped("needs a working key")));
            }
            return BTreeSet::new();
        }
    };
    let (settings, needed) = (app.settings_url(&config.github), needed(config));
    found(Check::Key.of_all(key(config, &app)));

    let (mut working, mut owners) = (BTreeSet::new(), BTreeSet::new());
    for repo in policies.keys() {
        let installation = github.installation(repo).await;
        let verdict = match &installation {
            Err(error) => Verdict::of_error(error, TRY_AGAIN),
            Ok(None) => Verdict::failed(
                "the App is not installed there, or there is no such repository",
                format!("install it at {}", app.install_url()),
            ),
            Ok(Some(it)) if it.suspended_at.is_some() => Verdict::failed(
                "the installation is suspended",
                format!("lift the suspension at {}", it.html_url),
            ),
            Ok(Some(_)) => {
                working.insert(repo.clone());
                Verdict::ok("the App is installed")
            }
        };
        found(Check::Installation.of(repo, verdict));
        if owners.insert(repo.owner()) {
            let grants = Grants {
                needed: &needed,
                asked: &app.grant,
                installation: installation.ok().flatten(),
                settings: format!("{settings}/permissions"),
            };
            found(Check::Permissions.of(repo.owner(), grants.permissions()));
            found(Check::Events.of(repo.owner(), grants.events()));
        }
    }
    let webhook = webhook(config, &github, &settings).await;
    found(Check::Webhook.of_all(webhook.unwrap_or_else(|error| {
        Verdict::of_error(
            &error,
            "check `webhook_secret_file` under [github], and try again",
        )
    })));
    working
}

fn key(config: &Config, app: &App) -> Verdict {
    let is_open = |file: &&std::path::PathBuf| {
        (file.metadata()).is_ok_and(|about| about.permissions().mode() & 0o006 != 0)
    };
    let files = [
        &config.github.private_key_file,
        &config.github.webhook_secret_file,
    ];
    match files.into_iter().flatten().find(is_open) {
        Some(file) => Verdict::warning(
            format!("{} is open to every user of this machine", file.display()),
            format!("chmod 600 {}", quoted(file)),
        ),
        None => Verdict::ok(format!("GitHub takes it as that of the App {}", app.slug)),
    }
}

fn needed(config: &Config) -> Grant {
    let mut needed = Grant::deserialize(manifest()).expect("a test reads the manifest");
    if !config.rebuilds.actions.is_empty() || !config.rebuilds.reruns.is_empty() {
        // To dispatch a workflow, or to re-run its jobs.
        needed.permissions.insert("actions".into(), Access::Write);
    }
    needed
}

/// The permissions of `wanted` that `grant` falls short of.
fn beyond(wanted: &Grant, grant: &Grant) -> Vec<String> {
    let wanted = wanted.permissions.iter();
    wanted
        .filter(|(name, access)| grant.permissions.get(*name) < Some(access))
        .map(|(name, access)| format!("`{name}: {access:?}`").to_lowercase())
        .collect()
}

struct Grants<'a> {
    needed: &'a Grant,
    asked: &'a Grant,
    installation: Option<Installation>,
    settings: String,
}

impl Grants<'_> {
    /// What is lacking, and how to get it. A change to an App waits for each installation's consent.
    fn shortfall(&self, lacks: impl Fn(&Grant) -> Vec<String>) -> Option<(String, String)> {
        let unasked = lacks(self.asked);
        if !unasked.is_empty() {
            let mend = format!(
                "add that at {}, then accept it for the installation",
                self.settings
            );
            return Some((format!("the App lacks {}", list(unasked)), mend));
        }
        let Installation {
            grant, html_url, ..
        } = self.installation.as_ref()?;
        let unaccepted = Some(lacks(grant)).filter(|lacking| !lacking.is_empty())?;
        Some((
            format!("the installation has not accepted {}", list(unaccepted)),
            format!("have an owner accept the App's request at {html_url}"),
        ))
    }

    fn permissions(&self) -> Verdict {
        // The operator may grant this one, so that landbot can merge and revert changes to workflows.
        let mut allowed = self.needed.clone();
        allowed
            .permissions
            .insert("workflows".into(), Access::Write);
        let spare = beyond(self.asked, &allowed);
        match self.shortfall(|grant| beyond(self.needed, grant)) {
            Some((lacking, mend)) => Verdict::failed(lacking, mend),
            None if spare.is_empty() => Verdict::ok("all that landbot needs, and no more"),
            None => Verdict::warning(
                format!(
                    "the App has {}, which is more than landbot needs",
                    list(spare)
                ),
                format!("take that away at {}", self.settings),
            ),
        }
    }

    fn events(&self) -> Verdict {
        let lacks = |grant: &Grant| {
            let lacking = self.needed.events.difference(&grant.events);
            lacking.map(|event| format!("`{event}`")).collect()
        };
        match self.shortfall(lacks) {
            Some((lacking, mend)) => Verdict::warning(
                format!("{lacking}, so landbot hears of that only at its next poll"),
                mend,
            ),
            None => Verdict::ok("all that landbot listens for"),
        }
    }
}

/// Webhooks are hints, so most that is wrong with them only makes landbot slow.
async fn webhook(config: &Config, github: &AsApp, settings: &str) -> Result<Verdict> {
    config.github.webhook_secret()?;
    let hook = github.webhook().await?;
    let Some(url) = hook.url.filter(|url| !url.is_empty()) else {
        return Ok(Verdict::warning(
            format!(
                "the App sends none, so landbot acts up to {} late",
                config.timing.poll
            ),
            format!(
                "at {settings}, make it active, with the address https://YOUR-HOST{WEBHOOK_PATH} and the configured secret"
            ),
        ));
    };
    // A proxy's address may hold a login or a token.
    let shown = url::Url::parse(&url)?;
    let shown = format!("{}{}", shown.origin().ascii_serialization(), shown.path());
    Ok(match github.last_delivery().await? {
        _ if hook.content_type.is_some_and(|kind| kind != "json") => Verdict::failed(
            "GitHub sends it as a form, and landbot reads JSON",
            "set `content_type` to `json` with GitHub's `PATCH /app/hook/config`",
        ),
        Some(Delivery {
            status_code: 200..300,
            ..
        }) => Verdict::ok(format!("{shown} took the last delivery")),
        Some(Delivery {
            status_code: 401, ..
        }) => Verdict::failed(
            format!("{shown} refused the signature of the last delivery"),
            format!(
                "give the App the configured secret at {settings}, then redeliver one at {settings}/advanced"
            ),
        ),
        _ if !shown.ends_with(WEBHOOK_PATH) => Verdict::warning(
            format!("its address, {shown}, does not end in {WEBHOOK_PATH}"),
            format!("change it at {settings}"),
        ),
        Some(Delivery { status, .. }) => Verdict::warning(
            format!("the last delivery to {shown} failed: {status}"),
            "start `landbot serve`, and check that this address leads to it from outside",
        ),
        None => Verdict::ok(format!("it goes to {shown}, and none has been sent yet")),
    })
}
