//! The `[discord]` section.

use std::{collections::BTreeMap, fmt, path::PathBuf, str::FromStr};

use anyhow::Result;
use ed25519_dalek::VerifyingKey;
use landbot_core::{Login, Time};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

/// The Discord application that takes commands and posts incidents.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiscordConfig {
    pub application_id: Snowflake,
    /// The application's public key, which its interactions are checked with.
    pub public_key: PublicKey,
    /// The bot's token. `LANDBOT_DISCORD_TOKEN` may hold it instead.
    pub token_file: Option<PathBuf>,
    /// Where incidents are posted. The slash commands are registered in its server.
    pub channel: Snowflake,
    /// The GitHub login of each Discord user id. Anyone else can only read.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Login>")]
    pub users: BTreeMap<Snowflake, Login>,
    #[serde(default = "api_url")]
    #[schemars(with = "String", default = "api_address")]
    pub api_url: Url,
}

fn api_address() -> &'static str {
    "https://discord.com/api/v10"
}

fn api_url() -> Url {
    api_address().parse().expect("a valid address")
}

impl DiscordConfig {
    pub(super) fn flaw(&self) -> Option<&'static str> {
        (!super::is_plain_address(&self.api_url))
            .then_some("`api_url` must be a web address with no login or query in it")
    }

    pub fn token(&self) -> Result<SecretString> {
        super::secret(
            self.token_file.as_deref(),
            "`token_file` under [discord]",
            "LANDBOT_DISCORD_TOKEN",
        )
    }
}

/// One of Discord's ids: digits, in quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Snowflake(u64);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a Discord id, which is all digits; Developer Mode adds Copy ID to the menus")]
pub struct BadId(String);

impl Snowflake {
    /// The lowest id of something made at `time`: ids start with the milliseconds since 2015.
    pub fn at(time: Time) -> Self {
        let millis = u64::try_from(time.timestamp_millis() - 1_420_070_400_000);
        Self(millis.unwrap_or(0).saturating_mul(1 << 22))
    }
}

impl FromStr for Snowflake {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        (text.trim().parse().map(Self)).map_err(|_| BadId(text.to_owned()))
    }
}

impl TryFrom<String> for Snowflake {
    type Error = BadId;

    fn try_from(text: String) -> Result<Self, BadId> {
        text.parse()
    }
}

impl fmt::Display for Snowflake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// 64 hex digits.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PublicKey(pub VerifyingKey);

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = hex::decode(text.trim()).unwrap_or_default();
        VerifyingKey::try_from(bytes.as_slice()).map(Self).map_err(
            |_| "this is not a public key; copy the 64 hex digits from the application's General Information",
        )
    }
}
