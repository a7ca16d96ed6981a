//! The `[database]` section.

use std::{fmt, path::PathBuf};

use anyhow::Result;
use landbot_core::Span;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use url::Url;

use super::read_text;
use crate::failure::bad_input;

const VARIABLE: &str = "LANDBOT_DATABASE_URL";
/// The driver would log any other with its value, which may be a password.
const PARAMETERS: [&str; 12] = [
    "application_name",
    "dbname",
    "host",
    "hostaddr",
    "options",
    "password",
    "port",
    "sslcert",
    "sslkey",
    "sslmode",
    "sslrootcert",
    "user",
];

/// Where the service keeps what it knows. With no address, that is SQLite in `data_dir`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseConfig {
    /// A PostgreSQL database, as `postgres://user@host/name`. `LANDBOT_DATABASE_URL` may hold it instead.
    #[schemars(with = "Option<String>")]
    pub url: Option<PostgresUrl>,
    /// A file that holds the address, for one with a password in it.
    pub url_file: Option<PathBuf>,
    /// How long the instance that writes may be silent before another takes over.
    pub lease: Span,
    /// How long builds are kept.
    pub retention: Span,
}

impl Default for DatabaseConfig {
    fn default() -> Self {
        Self {
            url: None,
            url_file: None,
            lease: Span::seconds(15),
            retention: Span::hours(30 * 24),
        }
    }
}

impl DatabaseConfig {
    pub(super) fn flaw(&self) -> Option<&'static str> {
        if self.url.is_some() && self.url_file.is_some() {
            Some("set `url` or `url_file`, not both")
        } else if !(Span::seconds(1)..=Span::hours(1)).contains(&self.lease) {
            Some("`lease` must be between 1s and 1h")
        } else if self.retention < Span::hours(3 * 24) {
            Some("`retention` must be at least 3d, or builds would be read twice")
        } else {
            None
        }
    }

    /// `None` means SQLite.
    pub fn postgres(&self) -> Result<Option<PostgresUrl>> {
        let (source, text) = match (&self.url, &self.url_file) {
            (Some(url), _) => return Ok(Some(url.clone())),
            (None, Some(file)) => (file.display().to_string(), read_text(file)?),
            (None, None) => match std::env::var_os(VARIABLE).filter(|text| !text.is_empty()) {
                Some(text) => (VARIABLE.to_owned(), text.to_string_lossy().into_owned()),
                None => return Ok(None),
            },
        };
        PostgresUrl::try_from(text)
            .map(Some)
            .map_err(|why| bad_input(format!("{source}: {why}")))
    }
}

/// An address that may hold a password. It shows as its host and database alone.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PostgresUrl {
    whole: SecretString,
    shown: String,
}

impl PostgresUrl {
    pub(crate) fn expose(&self) -> Url {
        Url::parse(self.whole.expose_secret()).expect("it parsed before")
    }
}

impl TryFrom<String> for PostgresUrl {
    /// It never quotes the address.
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const FORM: &str = "write the database's address as postgres://user:password@host/name, with any of / ? # @ in the password percent-encoded, or leave it out for SQLite";
        let url = Url::parse(text.trim()).map_err(|error| format!("{error}; {FORM}"))?;
        // An `@` after the host means that part of the password was taken for something else.
        if !matches!(url.scheme(), "postgres" | "postgresql")
            || url.cannot_be_a_base()
            || url[url::Position::BeforePath..].contains('@')
            || url.fragment().is_some()
        {
            return Err(FORM.to_owned());
        }
        if !url
            .query_pairs()
            .all(|(key, _)| PARAMETERS.contains(&&*key))
        {
            return Err(format!(
                "the database's address takes no parameters but {}",
                PARAMETERS.join(", ")
            ));
        }
        Ok(Self {
            shown: url[url::Position::BeforeHost..url::Position::AfterPath].to_owned(),
            whole: url.as_str().into(),
        })
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}
