//! The `[rebuilds]` table.

use std::path::PathBuf;

use anyhow::Result;
use landbot_core::{RepoName, Span, policy::Globs, world::Allowance};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use super::{is_plain_address, secret};

/// What the service may build or run again to get more evidence, and how often.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RebuildsConfig {
    /// The most rebuilds and re-runs for one build error.
    pub per_incident: usize,
    /// The most for a crash, or for tests that began to fail together. These have to be repeated, to rule out a flake.
    pub per_test_incident: usize,
    /// The most rebuilds and re-runs in any 24 hours.
    pub per_day: usize,
    /// How long to wait for one rebuild, with its time in a queue.
    pub timeout: Span,
    pub reruns: Vec<Reruns>,
    pub actions: Vec<ActionsRebuilder>,
    pub buildbot: Vec<BuildbotRebuilder>,
}

/// GitHub Actions workflows whose failed jobs may be run again.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reruns {
    pub repo: RepoName,
    /// Their names. Leave out any that deploys or publishes something.
    pub workflows: Globs,
}

/// A GitHub Actions workflow with the inputs and the `run-name` of `deploy/rebuild.yml`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActionsRebuilder {
    /// The repository that has the workflow, and whose commits start the builders.
    pub repo: RepoName,
    /// The builders whose errors it can repeat.
    pub builders: Globs,
    /// The workflow's file name.
    pub workflow: String,
}

/// A Buildbot master whose force scheduler landbot may use.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BuildbotRebuilder {
    /// The repository whose commits start the builders.
    pub repo: RepoName,
    /// The builders that may be forced.
    pub builders: Globs,
    /// The master. The password goes nowhere else.
    #[schemars(with = "String")]
    pub url: Url,
    /// The force scheduler's name.
    pub scheduler: String,
    pub user: String,
    /// `LANDBOT_BUILDBOT_PASSWORD` may hold the password instead, if there is only one master.
    pub password_file: Option<PathBuf>,
    /// The scheduler's field for the target that failed. Without one, a rebuild is a whole build.
    pub target_property: Option<String>,
    /// Its field for the tests that failed, one on each line. Without one, a rebuild runs every test.
    pub tests_property: Option<String>,
}

impl Default for RebuildsConfig {
    fn default() -> Self {
        Self {
            per_incident: 10,
            per_test_incident: 20,
            per_day: 40,
            timeout: Span::hours(2),
            reruns: Vec::new(),
            actions: Vec::new(),
            buildbot: Vec::new(),
        }
    }
}

impl RebuildsConfig {
    /// Its limits, with nothing offered yet.
    pub fn allowance(&self) -> Allowance {
        Allowance {
            per_incident: self.per_incident,
            per_test_incident: self.per_test_incident,
            per_day: self.per_day,
            timeout: self.timeout,
            ..Allowance::default()
        }
    }

    pub(super) fn flaw(&self) -> Option<&'static str> {
        let mut urls = self.buildbot.iter().map(|lab| &lab.url);
        let mut by_variable = self
            .buildbot
            .iter()
            .filter(|lab| lab.password_file.is_none());
        let first = by_variable.next().map(|lab| lab.url.origin());
        if self.timeout == Span::default() {
            Some("`timeout` must be longer than zero")
        } else if urls.any(|url| !is_plain_address(url)) {
            Some("a master's `url` must be a web address with no query and no login in it")
        } else if by_variable.any(|lab| Some(lab.url.origin()) != first) {
            Some("two masters would be sent one password; give each a `password_file`")
        } else {
            None
        }
    }
}

impl BuildbotRebuilder {
    pub fn password(&self) -> Result<SecretString> {
        secret(
            self.password_file.as_deref(),
            "`password_file` under [[rebuilds.buildbot]]",
            "LANDBOT_BUILDBOT_PASSWORD",
        )
    }
}
