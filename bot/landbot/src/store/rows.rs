//! Values on their way into and out of rows.

use std::{collections::BTreeSet, sync::Mutex};

use anyhow::{Context, Result};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

/// PostgreSQL indexes no row of more than about 2,700 bytes.
const LONGEST_KEY: usize = 600;

/// Outside text as a key, or as what one is compared with. PostgreSQL takes no NUL in text. (JSON has none.)
pub(super) fn key(text: &str) -> String {
    if text.len() <= LONGEST_KEY && !text.contains('\0') {
        return text.to_owned();
    }
    let start = text[..text.floor_char_boundary(LONGEST_KEY / 2)].replace('\0', " ");
    format!("{start} {}", hex::encode(Sha256::digest(text)))
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

pub(super) fn from_json<T: DeserializeOwned>(doc: &str) -> Result<T> {
    serde_json::from_str(doc).context("the database holds something that this release cannot read")
}

/// For a row that must not hide the others. It stays as it is, and each kind of fault is logged once.
pub(super) fn readable<T: DeserializeOwned>(doc: &str) -> Option<T> {
    const MOST_LOGGED: usize = 100;
    static LOGGED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let log = |error: &serde_json::Error| {
        let kind = std::any::type_name::<T>();
        let line =
            format!("a row of the database cannot be read, and is passed over: {kind}: {error}");
        let mut logged = LOGGED.lock().expect("no panic under the lock");
        if logged.len() < MOST_LOGGED && logged.insert(line.clone()) {
            tracing::error!("{line}");
        }
    };
    serde_json::from_str(doc).inspect_err(log).ok()
}

/// Those that can be read.
pub(super) fn all_from_json<T: DeserializeOwned>(docs: &[String]) -> Vec<T> {
    docs.iter().filter_map(|doc| readable(doc)).collect()
}
