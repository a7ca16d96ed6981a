//! The sandbox's one App: how it is registered, where it is installed, and what it may do there.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::World;
use crate::Sandbox;
use crate::auth::random_hex;
use crate::clock::Time;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

/// What an App asks for, or what the owner of an installation has accepted.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Grant {
    #[serde(rename = "default_permissions")]
    pub permissions: BTreeMap<String, Access>,
    #[serde(rename = "default_events")]
    pub events: BTreeSet<String>,
}

#[derive(Clone, Deserialize)]
pub struct Manifest {
    pub name: String,
    pub url: String,
    pub redirect_url: String,
    pub hook_attributes: Hook,
    #[serde(flatten)]
    pub grant: Grant,
}

#[derive(Clone, Deserialize)]
pub struct Hook {
    pub url: String,
    pub active: Option<bool>,
}

/// A manifest on its way to being an App.
pub struct Registration {
    pub manifest: Manifest,
    pub owner: String,
    pub state: Option<String>,
    pub lapses: Time,
}

pub struct App {
    pub owner: String,
    pub asked: Grant,
    pub accepted: Grant,
    pub is_suspended: bool,
    /// Those that a person has yet to confirm, by the secret in the button's address.
    pub offered: HashMap<String, Registration>,
    /// Those that wait for their code to be exchanged.
    pub confirmed: HashMap<String, Registration>,
}

/// An App that may do all that the sandbox serves, for tests that are not about set-up.
impl Default for App {
    fn default() -> Self {
        let written = "actions checks contents issues pull_requests statuses workflows";
        let events = "check_run commit_comment issue_comment pull_request pull_request_review \
            pull_request_review_thread push status workflow_run";
        let grant = Grant {
            permissions: (written.split(' ').map(|name| (name, Access::Write)))
                .chain([("metadata", Access::Read)])
                .map(|(name, access)| (name.to_owned(), access))
                .collect(),
            events: events.split_whitespace().map(str::to_owned).collect(),
        };
        Self {
            owner: crate::BOT_LOGIN.to_owned(),
            asked: grant.clone(),
            accepted: grant,
            is_suspended: false,
            offered: HashMap::new(),
            confirmed: HashMap::new(),
        }
    }
}

impl App {
    pub fn may(&self, permission: &str, access: Access) -> bool {
        self.accepted.permissions.get(permission) >= Some(&access)
    }
}

impl World {
    /// Makes the App anew, installed nowhere. Returns the code that fetches its secrets.
    pub fn register(&mut self, registration: Registration) -> String {
        let Manifest {
            grant,
            hook_attributes: hook,
            ..
        } = registration.manifest.clone();
        self.app.owner = registration.owner.clone();
        self.app.asked = grant;
        self.outbox.url = Some(hook.url).filter(|_| hook.active != Some(false));
        for repo in &mut self.repos {
            repo.installed = false;
        }
        let code = random_hex(20);
        self.app.confirmed.insert(code.clone(), registration);
        code
    }

    /// Installs the App on all that its owner has, with what it asks for now.
    pub fn install(&mut self) {
        self.app.accepted = self.app.asked.clone();
        for repo in &mut self.repos {
            repo.installed |= repo.owner == self.app.owner;
        }
    }
}

impl Sandbox {
    pub fn set_installed(&self, repo: &str, installed: bool) -> Result<()> {
        self.with_repo(repo, |repo| repo.installed = installed)
    }

    pub fn suspend_app(&self, suspended: bool) {
        self.world().app.is_suspended = suspended;
    }

    /// Changes the App's settings. Installations keep what they have until [`Self::accept_grant`].
    pub fn edit_app(&self, edit: impl FnOnce(&mut Grant)) {
        edit(&mut self.world().app.asked);
    }

    pub fn accept_grant(&self) {
        let app = &mut self.world().app;
        app.accepted = app.asked.clone();
    }
}
