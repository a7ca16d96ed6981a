//! Reads pull requests and branches, many to a request.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, future::join_all, stream};
use http::Method;
use landbot_core::{PrRef, RepoName, model::Branch, policy::OWN_POLICY_PATH};
use serde_json::{Map, Value, json};

use super::{
    GitHub,
    graphql_errors::{UnknownFields, alias, answers},
    open_pulls, pull_checks,
    rollup::SUITE,
    transport::{GRAPHQL, lock},
    wire,
};
use crate::ports::{Found, Lookup};

/// Keeps a request well inside GitHub's ten seconds. GitHub charges a point for each hundred lists in a request,
/// rounded, and at least one. So this many pull requests cost no more than one does.
const MOST_IN_A_REQUEST: usize = 12;
const AT_ONCE: usize = 8;

/// The fields of a pull request that an Enterprise Server may lack, along with the feature that they tell of.
const OPTIONAL: [&str; 4] = [
    "stack",
    "isMergeQueueEnabled",
    "isInMergeQueue",
    "mergeStateStatus",
];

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
        "commits(last: 1) { totalCount nodes { commit { oid checkSuites(PAGE) { MORE nodes { SUITE } } } } }",
    ),
];

/// A query being put together. Text goes in variables, never in the query itself.
#[derive(Default)]
pub(super) struct Query {
    parts: Vec<String>,
    /// The repository of each part.
    repos: Vec<RepoName>,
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
            "{}: repository(owner: {owner}, name: {name}) {{ {selection} }}",
            alias(self.parts.len())
        ));
        self.repos.push(repo.clone());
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

    fn add(&mut self, lookup: &Lookup, lacking: &BTreeSet<&str>) {
        match lookup {
            Lookup::Pull(pr) => {
                let fields =
                    (lacking.iter()).fold(FIELDS.to_owned(), |all, it| all.replace(it, ""));
                let mut lists = LISTS.map(|(_, list)| list).to_vec();
                lists.retain(|list| !lacking.iter().any(|it| list.starts_with(it)));
                self.ask_of_pull(pr, &format!("{fields} {}", lists.join(" ")), "first: 100");
            }
            Lookup::OpenInto(branch) => open_pulls::ask(self, branch),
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
    /// The answer to each part, which is null where someone else's repository is hidden or does not exist.
    pub(super) async fn run(&self, repo: &RepoName, query: Query) -> Result<Vec<Value>> {
        self.run_each(repo, query).await?.into_iter().collect()
    }

    async fn run_each(&self, repo: &RepoName, query: Query) -> Result<Vec<Result<Value>>> {
        let declared: Vec<String> = query
            .variables
            .keys()
            .map(|name| format!("${name}: String!"))
            .collect();
        let body = json!({ "query": format!("query({}) {{ {} }}", declared.join(", "), query.parts.join(" ")), "variables": query.variables });
        let reply = self.request(repo, Method::POST, GRAPHQL, Some(&body));
        let served: Vec<bool> = query.repos.iter().map(|it| self.serves(it)).collect();
        answers(reply.await?.json()?, &served)
    }

    /// The answers that could be had, and an error for each request or part that failed.
    pub(super) async fn look_up_all(&self, lookups: &[Lookup]) -> Vec<Result<Found>> {
        let mut by_token: BTreeMap<String, Vec<&Lookup>> = BTreeMap::new();
        let mut requests = Vec::new();
        for lookup in lookups {
            let owner = self.session(lookup.repo()).0;
            by_token.entry(owner).or_default().push(lookup);
        }
        for batch in by_token
            .values()
            .flat_map(|it| it.chunks(MOST_IN_A_REQUEST))
        {
            requests.push(self.look_up_batch(batch));
        }
        let (mut replies, mut found) = (stream::iter(requests).buffered(AT_ONCE), Vec::new());
        while let Some(reply) = replies.next().await {
            found.extend(reply.unwrap_or_else(|error| vec![Err(error)]));
        }
        found
    }

    async fn look_up_batch(&self, batch: &[&Lookup]) -> Result<Vec<Result<Found>>> {
        let mut lists = Vec::new();
        for lookup in batch {
            if let Lookup::OpenInto(branch) = lookup {
                let open = self.open_into_by_rest(branch);
                lists.push(async move { Ok(Found::OpenInto(branch.clone(), open.await?)) });
            }
        }
        if lists.len() == batch.len() {
            return Ok(join_all(lists).await);
        }
        let answers = loop {
            let (mut query, lacking) = (Query::default(), lock(&self.lacking).clone());
            batch.iter().for_each(|it| query.add(it, &lacking));
            let error = match self.run_each(batch[0].repo(), query).await {
                Ok(answers) => break answers,
                Err(error) => error,
            };
            let unknown = error.downcast_ref().map_or(&[][..], |UnknownFields(it)| it);
            let mut optional = OPTIONAL.to_vec();
            optional.retain(|it| !lacking.contains(it) && unknown.iter().any(|name| name == it));
            if optional.is_empty() {
                return Err(error);
            }
            lock(&self.lacking).extend(optional);
        };
        let mut reads = Vec::new();
        for (&lookup, answer) in batch.iter().zip(answers) {
            reads.push(async move {
                let read = async { self.read(lookup, answer?).await }.await;
                read.with_context(|| match lookup {
                    Lookup::Pull(pr) => format!("cannot read {pr}"),
                    _ => format!("cannot read {}", lookup.repo()),
                })
            });
        }
        Ok(join_all(reads).await)
    }

    /// The fields of a pull request that this server has turned out not to have.
    pub(crate) fn lacking_fields(&self) -> Vec<&'static str> {
        lock(&self.lacking).iter().copied().collect()
    }

    async fn read(&self, lookup: &Lookup, mut answer: Value) -> Result<Found> {
        Ok(match lookup {
            Lookup::Pull(pr) => {
                let pull = answer.get_mut("pullRequest").filter(|pull| !pull.is_null());
                let Some(pull) = pull else {
                    return Ok(Found::Pull(pr.clone(), None));
                };
                self.read_further_pages(pr, pull).await?;
                if pull["state"] == "OPEN" {
                    self.read_suites_of_head(pr, pull).await?;
                }
                let mut files = pull["files"]["nodes"].as_array().into_iter().flatten();
                let has_renames = files.any(|file| file["changeType"] == "RENAMED");
                let mut pull = wire::pull(pr, pull.take())?;
                if has_renames {
                    pull.paths.extend(self.former_paths(pr).await?);
                }
                if pull.is_open() && pull.head_repo.is_none() {
                    pull.head_repo = self.hidden_fork(pr).await?;
                }
                Found::Pull(pr.clone(), Some(Box::new(pull)))
            }
            Lookup::OpenInto(branch) => {
                let open = self.open_into_by_graphql(branch, &answer).await?;
                Found::OpenInto(branch.clone(), open)
            }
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

    /// GitHub may list another commit last than the head, and that commit's workflow runs say nothing of the head.
    async fn read_suites_of_head(&self, pr: &PrRef, pull: &mut Value) -> Result<()> {
        let head = pull["headRefOid"].as_str().unwrap_or_default().to_owned();
        let last = pull.pointer_mut("/commits/nodes/0/commit");
        let Some(last) = last.filter(|it| it["oid"] != *head) else {
            return Ok(());
        };
        let mut query = Query::default();
        let suites = format!("checkSuites(last: 100) {{ nodes {{ {SUITE} }} }}");
        let head = query.text(&head);
        let selection = format!("object(expression: {head}) {{ ... on Commit {{ {suites} }} }}");
        query.ask(&pr.repo, &selection);
        let answer = self.run(&pr.repo, query).await?.pop().unwrap_or_default();
        *last = answer["object"].clone();
        ensure!(last.is_object(), "GitHub does not show its head");
        Ok(())
    }

    /// GraphQL hides a fork whose organisation has an IP allow list, and REST still names it. `None` if it is deleted.
    async fn hidden_fork(&self, pr: &PrRef) -> Result<Option<RepoName>> {
        let path = format!("pulls/{}", pr.number);
        let pull: Value = self.get(&pr.repo, &path).await?.json()?;
        let name = pull["head"]["repo"]["full_name"].as_str();
        Ok(name.and_then(|name| name.parse().ok()))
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
    pub(crate) async fn former_paths(&self, pr: &PrRef) -> Result<Vec<String>> {
        let path = format!("pulls/{}/files?per_page=100", pr.number);
        let first = self.get(&pr.repo, &path).await?;
        let files: Vec<Value> = self.pages(&pr.repo, first, None, |_| true).await?;
        let former = files
            .iter()
            .filter_map(|it| it["previous_filename"].as_str());
        Ok(former.map(str::to_owned).collect())
    }
}
