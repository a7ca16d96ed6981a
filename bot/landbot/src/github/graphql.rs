//! Reads pull requests and branches, many to a request.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use http::Method;
use landbot_core::{PrRef, RepoName, model::Branch, policy::OWN_POLICY_PATH};
use serde_json::{Map, Value, json};

use super::{GitHub, pull_checks, rollup::SUITE, wire};
use crate::ports::{Found, Lookup};

/// Keeps a request well inside GitHub's ten seconds.
const MOST_IN_A_REQUEST: usize = 12;

const FIELDS: &str = "number url title body state isDraft createdAt lastEditedAt mergedAt
    author { login __typename } mergedBy { login __typename } mergeCommit { oid }
    headRefOid headRefName baseRefName headRepository { nameWithOwner }
    mergeable mergeStateStatus reviewDecision isMergeQueueEnabled isInMergeQueue changedFiles
    baseRef { associatedPullRequests(states: OPEN, first: 10) { nodes { number repository { nameWithOwner } } } }
    edits: timelineItems(itemTypes: [RENAMED_TITLE_EVENT, BASE_REF_CHANGED_EVENT], last: 1) {
        nodes { ... on RenamedTitleEvent { createdAt } ... on BaseRefChangedEvent { createdAt } } }";

/// Each list of a pull request: where it is in the reply, and how to ask for a page of it.
const LISTS: [(&str, &str); 8] = [
    ("/labels", "labels(PAGE) { MORE nodes { name } }"),
    ("/files", "files(PAGE) { MORE nodes { path changeType } }"),
    ("/reviewThreads", "reviewThreads(PAGE) { MORE nodes { isResolved } }"),
    ("/stack/entries", "stack { entries(PAGE) { MORE nodes { position pullRequest { number } } } }"),
    (
        "/latestOpinionatedReviews",
        "latestOpinionatedReviews(PAGE) { MORE nodes { author { login __typename } state commit { oid } authorCanPushToRepository submittedAt } }",
    ),
    (
        "/namedBy",
        "namedBy: timelineItems(itemTypes: [CROSS_REFERENCED_EVENT], PAGE) { MORE nodes {
            ... on CrossReferencedEvent { source { ... on PullRequest { number body repository { nameWithOwner } } } } } }",
    ),
    (
        "/statusCheckRollup/contexts",
        "statusCheckRollup { contexts(PAGE) { MORE nodes {
            ... on CheckRun { databaseId name conclusion startedAt completedAt isRequired(pullRequestNumber: NUMBER) checkSuite { SUITE } }
            ... on StatusContext { context state createdAt isRequired(pullRequestNumber: NUMBER) } } } }",
    ),
    (
        "/commits/nodes/0/commit/checkSuites",
        "commits(last: 1) { totalCount nodes { commit { checkSuites(PAGE) { MORE nodes { SUITE } } } } }",
    ),
];

/// A query being put together. Text goes in variables, never in the query itself.
#[derive(Default)]
pub(super) struct Query {
    parts: Vec<String>,
    variables: Map<String, Value>,
}

impl Query {
    pub fn text(&mut self, value: &str) -> String {
        let name = format!("v{}", self.variables.len());
        self.variables.insert(name.clone(), value.into());
        format!("${name}")
    }

    pub fn ask(&mut self, repo: &RepoName, selection: &str) {
        let (owner, name) = (self.text(repo.owner()), self.text(repo.name()));
        self.parts.push(format!(
            "q{}: repository(owner: {owner}, name: {name}) {{ {selection} }}",
            self.parts.len()
        ));
    }

    fn ask_of_pull(&mut self, pr: &PrRef, selection: &str, page: &str) {
        let selection = selection
            .replace("(PAGE)", &format!("({page})"))
            .replace(", PAGE)", &format!(", {page})"))
            .replace("MORE", "pageInfo { hasNextPage endCursor }")
            .replace("SUITE", SUITE)
            .replace("NUMBER", &pr.number.to_string());
        self.ask(
            &pr.repo,
            &format!("pullRequest(number: {}) {{ {selection} }}", pr.number),
        );
    }

    fn add(&mut self, lookup: &Lookup) {
        match lookup {
            Lookup::Pull(pr) => self.ask_of_pull(
                pr,
                &format!("{FIELDS} {}", LISTS.map(|(_, list)| list).join(" ")),
                "first: 100",
            ),
            Lookup::OpenInto(Branch { repo, name }) => {
                let name = self.text(name);
                let newest = "first: 50, orderBy: { field: UPDATED_AT, direction: DESC }";
                self.ask(repo, &format!("pullRequests(states: OPEN, baseRefName: {name}, {newest}) {{ nodes {{ number files(first: 100) {{ nodes {{ path }} }} }} }}"));
            }
            Lookup::Tip(Branch { repo, name }) => {
                let (branch, name) = match name.as_str() {
                    "" => ("ref: defaultBranchRef".to_owned(), "HEAD"),
                    name => {
                        let qualified = self.text(&format!("refs/heads/{name}"));
                        (format!("ref(qualifiedName: {qualified})"), name)
                    }
                };
                let file = self.text(&format!("{name}:{OWN_POLICY_PATH}"));
                let history =
                    "... on Commit { history(first: 100) { nodes { oid message committedDate } } }";
                self.ask(repo, &format!("{branch} {{ name target {{ {history} }} }} object(expression: {file}) {{ ... on Blob {{ text }} }} {}", pull_checks::selection("oid")));
            }
        }
    }
}

impl Lookup {
    fn repo(&self) -> &RepoName {
        match self {
            Self::Pull(pr) => &pr.repo,
            Self::OpenInto(branch) | Self::Tip(branch) => &branch.repo,
        }
    }
}

impl GitHub {
    /// The answer to each part, which is null where the repository does not exist.
    pub(super) async fn run(&self, repo: &RepoName, query: Query) -> Result<Vec<Value>> {
        let declared: Vec<String> = query
            .variables
            .keys()
            .map(|name| format!("${name}: String!"))
            .collect();
        let body = json!({ "query": format!("query({}) {{ {} }}", declared.join(", "), query.parts.join(" ")), "variables": query.variables });
        let mut reply: Value = self
            .request(repo, Method::POST, "/graphql", Some(&body))
            .await?
            .json()?;
        let is_harmless = |error: &&Value| {
            // An organisation may close even its public repositories to a token.
            let is_closed = error["type"] == "FORBIDDEN"
                && error["path"].as_array().is_some_and(|path| path.len() == 1);
            // These belong to others, who may hide them, and landbot can do without them.
            let optional = [
                "namedBy",
                "workflowRun",
                "app",
                "issue",
                "closingIssuesReferences",
            ];
            let mut path = error["path"].as_array().into_iter().flatten();
            is_closed
                || error["type"] == "NOT_FOUND"
                || path.any(|part| optional.iter().any(|name| part == name))
        };
        if let Some(error) = reply["errors"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|error| !is_harmless(error))
        {
            bail!(
                "GitHub answered: {}",
                error["message"].as_str().unwrap_or("an error")
            );
        }
        let data = reply
            .get_mut("data")
            .and_then(Value::as_object_mut)
            .context("GitHub's answer has no data; check `api_url`")?;
        Ok((0..query.parts.len())
            .map(|index| data.remove(&format!("q{index}")).into())
            .collect())
    }

    pub(super) async fn look_up_all(&self, lookups: &[Lookup]) -> Result<Vec<Found>> {
        let mut by_token: BTreeMap<&String, Vec<&Lookup>> = BTreeMap::new();
        for lookup in lookups {
            by_token
                .entry(self.installation(lookup.repo()).0)
                .or_default()
                .push(lookup);
        }
        let mut found = Vec::new();
        for batch in by_token
            .values()
            .flat_map(|lookups| lookups.chunks(MOST_IN_A_REQUEST))
            .collect::<Vec<_>>()
        {
            let mut query = Query::default();
            batch.iter().for_each(|lookup| query.add(lookup));
            for (lookup, answer) in batch.iter().zip(self.run(batch[0].repo(), query).await?) {
                let read = self.read(lookup, answer).await;
                found.push(read.with_context(|| {
                    format!("cannot read GitHub's answer about {}", lookup.repo())
                })?);
            }
        }
        Ok(found)
    }

    async fn read(&self, lookup: &Lookup, mut answer: Value) -> Result<Found> {
        Ok(match lookup {
            Lookup::Pull(pr) => {
                match answer.get_mut("pullRequest").filter(|pull| !pull.is_null()) {
                    Some(pull) => {
                        self.read_further_pages(pr, pull).await?;
                        let mut files = pull["files"]["nodes"].as_array().into_iter().flatten();
                        let has_renames = files.any(|file| file["changeType"] == "RENAMED");
                        let mut pull = wire::pull(pr, pull.take())?;
                        if has_renames {
                            pull.paths.extend(self.former_paths(pr).await?);
                        }
                        Found::Pull(pr.clone(), Some(Box::new(pull)))
                    }
                    None => Found::Pull(pr.clone(), None),
                }
            }
            Lookup::OpenInto(branch) => Found::OpenInto(
                branch.clone(),
                wire::glances(&branch.repo, &answer["pullRequests"])?,
            ),
            Lookup::Tip(branch) => {
                let own_policy = answer["object"]["text"].as_str().map(str::to_owned);
                let name = answer["ref"]["name"].as_str().unwrap_or(&branch.name);
                Found::Tip {
                    branch: Branch {
                        repo: branch.repo.clone(),
                        name: name.to_owned(),
                    },
                    mainline: wire::mainline(&answer["ref"]["target"]["history"])?,
                    own_policy,
                    checks_pulls: pull_checks::at_a_glance(&answer)?,
                }
            }
        })
    }

    /// Reads each list to its end. Part of one must not pass for the whole, so it is an error if it cannot.
    async fn read_further_pages(&self, pr: &PrRef, pull: &mut Value) -> Result<()> {
        const MOST_PAGES: usize = 100;
        /// Anyone can mention a pull request, so that must not make it unreadable.
        const MOST_PAGES_OF_MENTIONS: usize = 30;
        let head = pull["headRefOid"].clone();
        for (pointer, selection) in LISTS {
            let is_mentions = pointer == "/namedBy";
            let Some(list) = pull.pointer_mut(pointer) else {
                continue;
            };
            for page in 1.. {
                if list["pageInfo"]["hasNextPage"] != true
                    || (is_mentions && page == MOST_PAGES_OF_MENTIONS)
                {
                    break;
                }
                ensure!(page < MOST_PAGES, "{pr} has too long a list at {pointer}");
                let mut query = Query::default();
                let cursor = query.text(list["pageInfo"]["endCursor"].as_str().unwrap_or_default());
                let selection = format!("headRefOid {selection}");
                query.ask_of_pull(pr, &selection, &format!("first: 100, after: {cursor}"));
                let answer = self.run(&pr.repo, query).await?.pop().unwrap_or_default();
                let page = answer["pullRequest"]
                    .pointer(pointer)
                    .filter(|page| !page.is_null() && answer["pullRequest"]["headRefOid"] == head)
                    .with_context(|| format!("{pr} changed between two pages"))?;
                list["pageInfo"] = page["pageInfo"].clone();
                if let Some((all, more)) =
                    list["nodes"].as_array_mut().zip(page["nodes"].as_array())
                {
                    all.extend_from_slice(more);
                }
            }
            // Files that are missing show in their count.
            let is_whole = list["nodes"]
                .as_array()
                .is_some_and(|all| !all.contains(&Value::Null));
            ensure!(
                is_whole || is_mentions || pointer == "/files",
                "GitHub left out part of {pr} at {pointer}"
            );
        }
        Ok(())
    }

    /// The paths that a pull request's renamed files had. Only REST tells them.
    async fn former_paths(&self, pr: &PrRef) -> Result<Vec<String>> {
        let path = format!("pulls/{}/files?per_page=100", pr.number);
        let first = self.get(&pr.repo, &path).await?;
        let files: Vec<Value> = self.pages(&pr.repo, first, None, |_| true).await?;
        let former = files
            .iter()
            .filter_map(|it| it["previous_filename"].as_str());
        Ok(former.map(str::to_owned).collect())
    }
}
