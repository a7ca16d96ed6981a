//! The configuration of one call: a file, or with none the addresses that Actions puts in the environment.

use std::path::PathBuf;

use anyhow::Result;
use url::Url;

use crate::{
    config::{Config, GitHubConfig, is_plain_address},
    failure::bad_input,
};

const API: &str = "GITHUB_API_URL";
const SERVER: &str = "GITHUB_SERVER_URL";

pub(super) struct Settings {
    pub file: Option<PathBuf>,
    /// `LANDBOT_CONFIG` named the file, and not `--config`.
    pub is_from_environment: bool,
}

impl Settings {
    pub fn load(&self) -> Result<Config> {
        match &self.file {
            Some(file) => Config::load(Some(file)),
            None => without_a_file(),
        }
    }

    /// Whether the environment names a file that `landbot init` has yet to write, as the sandbox's does.
    ///
    /// It must name a GitHub too. Otherwise a mistyped path would send another server's token to github.com.
    pub fn awaits_init(&self) -> bool {
        let is_absent = |file: &PathBuf| matches!(file.try_exists(), Ok(false));
        self.is_from_environment
            && self.file.as_ref().is_some_and(is_absent)
            && variable(API).is_some()
    }

    /// For the commands that work with nothing set up.
    pub fn load_if_made(&self) -> Result<Config> {
        match self.file.as_ref().filter(|_| self.awaits_init()) {
            Some(file) => {
                eprintln!(
                    "Using no configuration, because {} does not exist yet.",
                    file.display()
                );
                without_a_file()
            }
            None => self.load(),
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|it| !it.trim().is_empty())
}

fn without_a_file() -> Result<Config> {
    let address = |name| {
        let parsed = variable(name).map(|it| it.parse().ok().filter(is_plain_address));
        let wrong = || {
            bad_input(format!(
                "{name} must be a web address with no query and no login in it"
            ))
        };
        parsed.map(|it| it.ok_or_else(wrong)).transpose()
    };
    Ok(Config {
        github: github_at(address(API)?, address(SERVER)?)?,
        ..Config::default()
    })
}

/// One address is enough to know the other, which is never github.com's unless the first is.
fn github_at(api: Option<Url>, server: Option<Url>) -> Result<GitHubConfig> {
    let standard = GitHubConfig::default();
    let (api_url, git_url) = match (api, server) {
        (Some(api), Some(server)) => (api, server),
        (Some(api), None) => {
            let server = api
                .as_str()
                .trim_end_matches('/')
                .trim_end_matches("/api/v3");
            let server = server.replacen("://api.", "://", 1).parse()?;
            (api, server)
        }
        (None, Some(server)) if server != standard.git_url => (server.join("/api/v3")?, server),
        (None, _) => return Ok(standard),
    };
    Ok(GitHubConfig {
        api_url,
        git_url,
        ..standard
    })
}
