//! A reply from GitHub, and the replies that are kept to ask whether they have changed.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use http::{HeaderMap, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value;

const MOST_CACHED: usize = 500;
const MOST_CACHED_BYTES: usize = 32 << 20;

#[derive(Clone)]
pub(crate) struct Reply {
    pub status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: axum::body::Bytes,
}

/// By path. A reply of "not modified" costs no quota.
#[derive(Default)]
pub(super) struct Cache(HashMap<String, Reply>);

impl Cache {
    pub fn get(&self, path: &str) -> Option<Reply> {
        self.0.get(path).cloned()
    }

    /// When it is full it starts again, which costs one request for each path still in use.
    pub fn keep(&mut self, path: &str, reply: &Reply) {
        let bytes: usize = self.0.values().map(|kept| kept.body.len()).sum();
        if self.0.len() >= MOST_CACHED || bytes > MOST_CACHED_BYTES {
            self.0.clear();
        }
        self.0.insert(path.to_owned(), reply.clone());
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub(super) fn number(&self, name: &str) -> Option<u64> {
        self.header(name)?.parse().ok()
    }

    /// The body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.status.is_success() {
            bail!(
                "GitHub answered {}: {}",
                self.status.as_u16(),
                self.message()
            );
        }
        serde_json::from_slice(&self.body)
            .context("GitHub's answer is not what its API describes; check `api_url`")
    }

    /// The body, whatever the status. Null if it is not JSON.
    pub fn value(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn message(&self) -> String {
        let body = self.value();
        let details = body["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|error| &error["message"]);
        let parts: Vec<&str> = [&body["message"], &body["details"]["message"]]
            .into_iter()
            .chain(details)
            .filter_map(Value::as_str)
            .collect();
        if parts.is_empty() {
            self.status
                .canonical_reason()
                .unwrap_or("no reason")
                .to_owned()
        } else {
            parts.join(": ")
        }
    }

    /// Why GitHub will not do it, if it said so.
    pub fn refusal(&self) -> Option<String> {
        self.status.is_client_error().then(|| self.message())
    }

    /// For a write whose reply has nothing to read. The inner error is GitHub's refusal.
    pub fn accepted(&self) -> Result<Result<(), String>> {
        match self.refusal() {
            Some(why) => Ok(Err(why)),
            None if self.status.is_success() => Ok(Ok(())),
            None => self.json::<Value>().map(|_| Ok(())),
        }
    }

    pub(super) fn next(&self) -> Option<&str> {
        let link = self
            .header("link")?
            .split(',')
            .find(|link| link.contains("rel=\"next\""))?;
        Some(link.split_once('<')?.1.split_once('>')?.0)
    }
}
