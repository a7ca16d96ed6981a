//! What each error in a GraphQL reply means for the part of the query that it is about.
//!
//! GitHub answers what it can, and puts null where it cannot. Such a null is not "none": unless the error
//! is known to be harmless, its part of the query has no answer. The other parts keep theirs.

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;
use serde_json::Value;

/// These may lie in someone else's repository, which its owner may hide, and landbot can do without them.
const OF_OTHERS: [&str; 5] = [
    "namedBy",
    "associatedPullRequests",
    "headRepository",
    "issue",
    "closingIssuesReferences",
];
/// Without these a check stands alone, so that no other can replace its failure.
const SOURCES_OF_CHECKS: [&str; 2] = ["workflowRun", "app"];

/// The server's pull requests have none of these fields, so it ran no part of the query.
#[derive(Debug, thiserror::Error)]
#[error("this GitHub's pull requests have no `{}`; it may be too old", .0.join("`, `"))]
pub(super) struct UnknownFields(pub Vec<String>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireError {
    message: String,
    #[serde(rename = "type")]
    kind: Option<String>,
    path: Option<Vec<Value>>,
    extensions: Value,
}

impl WireError {
    fn path(&self) -> &[Value] {
        self.path.as_deref().unwrap_or_default()
    }

    fn is_about(&self, part: usize) -> bool {
        self.path().first() == Some(&alias(part).into())
    }

    fn unknown_field(&self) -> Option<String> {
        let about = &self.extensions;
        let is_it = about["code"] == "undefinedField" && about["typeName"] == "PullRequest";
        about["fieldName"]
            .as_str()
            .filter(|_| is_it)
            .map(str::to_owned)
    }

    fn is_harmless(&self, is_served: bool) -> bool {
        let is_under =
            |names: &[&str]| (self.path().iter()).any(|it| names.iter().any(|name| it == name));
        let kind = self.kind.as_deref();
        let is_hidden = matches!(kind, Some("FORBIDDEN" | "NOT_FOUND"));
        match self.path() {
            [_] => is_hidden && !is_served,
            [_, field] if field == "pullRequest" => kind == Some("NOT_FOUND"),
            _ => (is_hidden && is_under(&OF_OTHERS)) || is_under(&SOURCES_OF_CHECKS),
        }
    }
}

/// The name of a query's part in the reply.
pub(super) fn alias(part: usize) -> String {
    format!("q{part}")
}

/// The answer to each part. `served` says of each whether the App works on its repository.
pub(super) fn answers(mut reply: Value, served: &[bool]) -> Result<Vec<Result<Value>>> {
    let errors = Option::<Vec<WireError>>::deserialize(&reply["errors"]);
    let errors =
        (errors.context("GitHub sent errors that landbot cannot read")?).unwrap_or_default();
    let unknown: Vec<String> = errors.iter().filter_map(WireError::unknown_field).collect();
    if !unknown.is_empty() {
        bail!(UnknownFields(unknown));
    }
    let failure = |error: &WireError| anyhow!("GitHub answered: {}", error.message);
    let data = reply.get_mut("data").and_then(Value::as_object_mut);
    let is_of_whole =
        |error: &&WireError| data.is_none() || !(0..served.len()).any(|part| error.is_about(part));
    if let Some(error) = errors.iter().find(is_of_whole) {
        return Err(failure(error));
    }
    let data = data.context("GitHub's answer has no data; check `api_url`")?;
    let answer = |(part, &is_served): (usize, &bool)| {
        let mut own = errors.iter().filter(|error| error.is_about(part));
        match own.find(|error| !error.is_harmless(is_served)) {
            Some(error) => Err(failure(error)),
            None => Ok(data.remove(&alias(part)).into()),
        }
    };
    Ok(served.iter().enumerate().map(answer).collect())
}
