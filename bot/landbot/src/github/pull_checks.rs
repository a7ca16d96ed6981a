//! Whether a repository's pull requests get checks, and what a failed one says.

use anyhow::Result;
use http::StatusCode;
use landbot_core::{
    RepoName,
    model::{Colour, Details, Failure},
};
use serde_json::Value;

use super::{GitHub, graphql::Query, rollup::Context, wire::nodes};
use crate::ports::Incomplete;

const RECENT: &str =
    "pullRequests(first: 10, orderBy: { field: CREATED_AT, direction: DESC }) { nodes {
    statusCheckRollup { contexts(first: 5) { nodes {
        ... on CheckRun { name conclusion } ... on StatusContext { context state } } } } } }";

/// What to ask of a repository. `fields` are those of its directory of workflows.
pub(super) fn selection(fields: &str) -> String {
    format!(
        r#"{RECENT} workflows: object(expression: "HEAD:.github/workflows") {{ ... on Tree {{ {fields} }} }}"#
    )
}

/// Whether pull requests get checks, by the answer to [`selection`]. `None` if only the workflows' text can tell.
pub(super) fn at_a_glance(answer: &Value) -> Result<Option<bool>> {
    for pull in nodes::<Value>(&answer["pullRequests"])? {
        let contexts: Vec<Context> = nodes(&pull["statusCheckRollup"]["contexts"])?;
        if contexts.iter().any(|it| !it.is_own()) {
            return Ok(Some(true));
        }
    }
    Ok((!answer.is_null() && answer["workflows"].is_null()).then_some(false))
}

impl GitHub {
    /// Whether recent pull requests had a check, or a workflow on the default branch runs for them.
    pub(super) async fn has_pull_checks(&self, repo: &RepoName) -> Result<bool> {
        let mut query = Query::default();
        query.ask(
            repo,
            &selection("entries { name object { ... on Blob { text } } }"),
        );
        let answer = self.run(repo, query).await?.pop().unwrap_or_default();
        anyhow::ensure!(!answer.is_null(), "GitHub does not show {repo}");
        if let Some(known) = at_a_glance(&answer)? {
            return Ok(known);
        }
        let mut files = answer["workflows"]["entries"]
            .as_array()
            .into_iter()
            .flatten();
        Ok(files.any(|file| {
            let name = file["name"].as_str().unwrap_or_default();
            (name.ends_with(".yml") || name.ends_with(".yaml"))
                && file["object"]["text"].as_str().is_some_and(runs_on_pulls)
        }))
    }

    /// The steps and errors of a check run. `None` if it has nothing to read.
    pub(super) async fn details_of_check(
        &self,
        repo: &RepoName,
        id: u64,
    ) -> Result<Option<Details>> {
        // An Actions job has the id of its check run.
        let job = self.get(repo, &format!("actions/jobs/{id}")).await?;
        if job.status != StatusCode::NOT_FOUND {
            return match self
                .details_of(repo, &[job.json()?], Colour::Red, &[])
                .await
            {
                Err(error) if error.is::<Incomplete>() => Ok(None),
                read => read.map(Some),
            };
        }
        let run = self.get(repo, &format!("check-runs/{id}")).await?;
        if run.status == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        let run: Value = run.json()?;
        let output =
            ["summary", "text"].map(|part| run["output"][part].as_str().unwrap_or_default());
        let diagnosis = landbot_blame::diagnose(output.join("\n").as_bytes())?;
        let name = run["name"].as_str().unwrap_or_default();
        Ok((!diagnosis.errors.is_empty()).then(|| Details {
            failures: vec![Failure::new(name.to_owned(), diagnosis)],
            ..Details::default()
        }))
    }
}

/// Whether a workflow starts when a pull request is opened or pushed to.
fn runs_on_pulls(workflow: &str) -> bool {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let lines = workflow.trim_start_matches('\u{feff}').lines();
    let lines: Vec<&str> = (lines.filter_map(|line| line.split('#').next()))
        .filter(|line| !line.trim().is_empty())
        .collect();
    // The words of a key's line and of the lines below it. A list need not be indented.
    let words = |at: usize| -> Vec<&str> {
        let is_item = |line: &str| line.trim_start().starts_with("- ");
        let is_below = |line: &&&str| {
            indent(line) > indent(lines[at])
                || (indent(line) == indent(lines[at]) && is_item(line) && !is_item(lines[at]))
        };
        let block = lines[at..=at]
            .iter()
            .chain(lines[at + 1..].iter().take_while(is_below));
        let words = block.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'));
        words.filter(|word| !word.is_empty()).collect()
    };
    let is_event = |word: &&str| ["pull_request", "pull_request_target"].contains(word);
    let is_on = |line: &&str| {
        line.split(':')
            .next()
            .is_some_and(|key| key.trim_end().trim_matches(['"', '\'']) == "on")
    };
    let Some(on) = lines.iter().position(is_on) else {
        return false;
    };
    let is_for_heads = |words: Vec<&str>| {
        !words.contains(&"types") || words.contains(&"opened") || words.contains(&"synchronize")
    };
    let events = (on + 1..lines.len()).take_while(|&at| indent(lines[at]) > 0);
    let mut keyed = events
        .map(words)
        .filter(|words| words.first().is_some_and(is_event))
        .peekable();
    match keyed.peek() {
        Some(_) => keyed.any(is_for_heads),
        None => words(on).iter().any(is_event),
    }
}

#[cfg(test)]
mod tests {
    use super::runs_on_pulls;

    #[test]
    fn a_workflow_is_known_by_its_triggers() {
        for (triggers, expected) in [
            ("on: pull_request", true),
            ("'on': [push, pull_request_target]", true),
            ("on:\n- push\n- pull_request", true),
            ("on:\n  - push\n  - pull_request", true),
            (
                "on:\n  push:\n\n# Both.\n  pull_request:\n    branches: [main]",
                true,
            ),
            (
                "on:\n  pull_request:\n    types:\n    - synchronize\n  push:",
                true,
            ),
            ("on:\n  issues:\n    types: [closed]\n  pull_request:", true),
            ("on: push # and not pull_request", false),
            ("on:\n  pull_request_review:", false),
            (
                "on:\n  pull_request:\n    types: [closed]\n  issues:\n    types: [opened]",
                false,
            ),
            ("", false),
        ] {
            let jobs = "jobs:\n  build:\n    if: github.event_name != 'pull_request'";
            let workflow = format!("name: CI\n{triggers}\n{jobs}\n");
            assert_eq!(runs_on_pulls(&workflow), expected, "{triggers}");
        }
    }
}
