//! The id of a commit.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

/// A full commit id, in lower case.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a commit id of 40 hex digits")]
pub struct NotASha(String);

impl Sha {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Long enough to be unique among a million commits.
    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl FromStr for Sha {
    type Err = NotASha;

    fn from_str(text: &str) -> Result<Self, NotASha> {
        if text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(NotASha(text.to_owned()))
        }
    }
}

impl TryFrom<String> for Sha {
    type Error = NotASha;

    fn try_from(text: String) -> Result<Self, NotASha> {
        text.parse()
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.short())
    }
}
