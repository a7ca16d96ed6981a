//! The configuration file. The doc comments here become the JSON Schema's descriptions.

mod database;
mod discord;
pub mod policies;
mod rebuilds;
mod web;

use std::{
    fs::File,
    io::Read,
    net::SocketAddr,
    path::{Path, PathBuf},
};

use anyhow::Result;
use landbot_core::{RepoName, Span, policy::from_toml};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

pub use self::{database::*, discord::*, rebuilds::*, web::*};
use crate::failure::bad_input;

/// Where landbot listens, what it keeps where, and how it reaches GitHub.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    /// Holds the mirrors and the SQLite database.
    pub data_dir: PathBuf,
    /// A directory of policy files. They override the compiled-in ones.
    pub policies: Option<PathBuf>,
    /// The repositories that the service works on. Without it, those with a file in `policies`.
    pub repos: Option<Vec<RepoName>>,
    /// The repository that a bare number means outside a checkout.
    pub default_repo: Option<RepoName>,
    pub github: GitHubConfig,
    pub timing: Timing,
    pub rebuilds: RebuildsConfig,
    pub web: WebConfig,
    pub discord: Option<DiscordConfig>,
    pub database: DatabaseConfig,
    /// The file that this was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GitHubConfig {
    #[schemars(with = "String")]
    pub api_url: Url,
    /// What comes before `owner/name.git`.
    #[schemars(with = "String")]
    pub git_url: Url,
    pub app_id: Option<u64>,
    /// The App's key in PEM. `LANDBOT_PRIVATE_KEY` may hold it instead.
    pub private_key_file: Option<PathBuf>,
    /// `LANDBOT_WEBHOOK_SECRET` may hold the secret instead.
    pub webhook_secret_file: Option<PathBuf>,
    /// The address on the commits that landbot pushes.
    pub commit_email: String,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Timing {
    /// How often everything is read again, whatever the webhooks said.
    pub poll: Span,
    /// The least time between two writes to GitHub.
    pub write_spacing: Span,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: SocketAddr::from(([127, 0, 0, 1], 8080)),
            data_dir: PathBuf::from("landbot-data"),
            policies: None,
            repos: None,
            default_repo: None,
            github: GitHubConfig::default(),
            timing: Timing::default(),
            rebuilds: RebuildsConfig::default(),
            web: WebConfig::default(),
            discord: None,
            database: DatabaseConfig::default(),
            file: None,
        }
    }
}

impl Default for GitHubConfig {
    fn default() -> Self {
        Self {
            api_url: "https://api.github.com".parse().expect("a valid address"),
            git_url: "https://github.com".parse().expect("a valid address"),
            app_id: None,
            private_key_file: None,
            webhook_secret_file: None,
            commit_email: "landbot[bot]@users.noreply.github.com".to_owned(),
        }
    }
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            poll: Span::seconds(60),
            write_spacing: Span::seconds(1),
        }
    }
}

impl Config {
    /// The defaults if there is no file. Paths in a file are relative to it.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else {
            return Ok(Self::default());
        };
        let mut config: Self =
            from_toml(&read_text(path)?).map_err(|error| policies::broken(path, &error))?;
        if config.timing.poll == Span::default() {
            return Err(bad_input(format!(
                "{}: `poll` must be longer than zero",
                path.display()
            )));
        }
        for (table, flaw) in [
            ("github", config.github.flaw()),
            ("rebuilds", config.rebuilds.flaw()),
            ("web", config.web.flaw()),
            (
                "discord",
                config.discord.as_ref().and_then(DiscordConfig::flaw),
            ),
            ("database", config.database.flaw()),
        ] {
            if let Some(flaw) = flaw {
                let path = path.display();
                return Err(bad_input(format!("{path}: under [{table}], {flaw}")));
            }
        }
        let here = (config.file.insert(std::path::absolute(path)?)).with_file_name("");
        let optional = [
            &mut config.database.url_file,
            &mut config.policies,
            &mut config.github.private_key_file,
            &mut config.github.webhook_secret_file,
        ];
        let passwords = config
            .rebuilds
            .buildbot
            .iter_mut()
            .map(|lab| &mut lab.password_file);
        for path in optional
            .into_iter()
            .chain(passwords)
            .chain(config.discord.as_mut().map(|it| &mut it.token_file))
            .flatten()
            .chain([&mut config.data_dir])
        {
            *path = here.join(&*path);
        }
        Ok(config)
    }
}

impl GitHubConfig {
    fn flaw(&self) -> Option<&'static str> {
        if !is_plain_address(&self.api_url) {
            Some("`api_url` must be a web address with no query and no login in it")
        } else if !is_plain_address(&self.git_url) {
            Some("`git_url` must be a web address with no query and no login in it")
        } else {
            None
        }
    }

    pub fn private_key(&self) -> Result<SecretString> {
        secret(
            self.private_key_file.as_deref(),
            "`private_key_file` under [github]",
            "LANDBOT_PRIVATE_KEY",
        )
    }

    pub fn webhook_secret(&self) -> Result<SecretString> {
        secret(
            self.webhook_secret_file.as_deref(),
            "`webhook_secret_file` under [github]",
            "LANDBOT_WEBHOOK_SECRET",
        )
    }
}

/// Whether a path can be added to it, and it holds nothing that must stay out of logs and comments.
pub fn is_plain_address(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
        && !url.authority().contains('@')
        && url.query().or(url.fragment()).is_none()
}

fn secret(file: Option<&Path>, key: &str, variable: &str) -> Result<SecretString> {
    let text = match file {
        Some(file) => read_text(file)?,
        None => std::env::var(variable).unwrap_or_default(),
    };
    match text.trim() {
        "" => Err(bad_input(format!(
            "a secret is missing or empty; set {key} in the configuration, or {variable}"
        ))),
        text => Ok(text.into()),
    }
}

/// Reads a small text file, as UTF-8 unless a byte order mark says otherwise.
pub fn read_text(path: &Path) -> Result<String> {
    const LARGEST: usize = 1 << 20;
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(LARGEST as u64 + 1).read_to_end(&mut bytes));
    if read.map_err(|error| bad_input(format!("cannot read {}: {error}", path.display())))?
        > LARGEST
    {
        return Err(bad_input(format!(
            "{} is larger than 1 MiB, which is the limit",
            path.display()
        )));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Whether files could be made in `dir`, once that is made. The file that it tries has no name.
pub fn check_writable(dir: &Path) -> std::io::Result<()> {
    let nearest = dir
        .ancestors()
        .find(|dir| dir.components().as_path().exists());
    tempfile::tempfile_in(nearest.unwrap_or(Path::new("."))).map(drop)
}
