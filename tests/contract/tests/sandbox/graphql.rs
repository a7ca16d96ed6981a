use landbot_sandbox::Conclusion;
use serde_json::json;

use super::*;

async fn in_repo(s: &Scene, fields: &str) -> Result<Value> {
    let query = format!(r#"{{ repository(owner: "acme", name: "widget") {{ {fields} }} }}"#);
    Ok(s.app.graphql(&query, Value::Null).await?["repository"].take())
}

pub async fn read(s: &Scene, pr: &Pr, fields: &str) -> Result<Value> {
    Ok(in_repo(
        s,
        &format!("pullRequest(number: {}) {{ {fields} }}", pr.number),
    )
    .await?["pullRequest"]
        .take())
}

#[tokio::test]
async fn aliases_variables_fragments_and_partial_data() -> Result<()> {
    let s = Scene::new().await?;
    s.pr("topic").await?;
    let query = r#"
        query Other { viewer { login } }
        query Wanted($name: String!, $number: Int = 1, $terse: Boolean!) {
          here: repository(owner: "acme", name: $name) {
            found: pullRequest(number: $number) { ...Brief author { __typename ... on Bot { id } } body @skip(if: $terse) }
            missing: pullRequest(number: 9) { number }
          }
          gone: repository(owner: "acme", name: "absent") { name }
        }
        fragment Brief on PullRequest { heading: title author { ... on Actor { login } } }"#;
    let request = json!({"query": query, "operationName": "Wanted", "variables": {"name": "widget", "terse": true}});
    let reply = s.app.post("/graphql", request).await?;
    let found =
        json!({"heading": "Add topic", "author": {"login": "author", "__typename": "User"}});
    assert_eq!(
        reply["data"],
        json!({"here": {"found": found, "missing": null}, "gone": null})
    );
    assert_eq!(
        each(&reply["errors"], "/type"),
        json!(["NOT_FOUND", "NOT_FOUND"])
    );
    assert_eq!(
        each(&reply["errors"], "/path"),
        json!([["here", "missing"], ["gone"]])
    );
    assert_eq!(
        s.bare(Method::POST, "/graphql")?
            .json(&json!({"query": "{ viewer { login } }"}))
            .send()
            .await?
            .status(),
        401
    );
    s.conforms()
}

#[tokio::test]
async fn faulty_and_oversized_queries_fail_with_status_200() -> Result<()> {
    let s = Scene::new().await?;
    let nested = "pullRequests(first: 100) { nodes { reviewThreads(first: 100) { nodes { comments(first: N) { totalCount } } } } }";
    for (fields, why) in [
        (
            "pullRequests { nodes { number } }",
            "MISSING_PAGINATION_BOUNDARIES",
        ),
        (
            "pullRequests(first: 101) { nodes { number } }",
            "EXCESSIVE_PAGINATION",
        ),
        (
            "pullRequests(last: 0) { nodes { number } }",
            "EXCESSIVE_PAGINATION",
        ),
        (
            "pullRequests(first: 1, after: \"x\") { totalCount }",
            "INVALID_CURSOR_ARGUMENTS",
        ),
        (&nested.replace('N', "100"), "MAX_NODE_LIMIT_EXCEEDED"),
        ("colour", "doesn't exist on type 'Repository'"),
        ("...Absent", "not defined"),
        ("ref(qualifiedName: $absent) { name }", "not declared"),
        ("{", "parse error"),
    ] {
        assert_fails(in_repo(&s, fields).await, why);
    }
    assert_fails(
        s.app
            .graphql(
                "{ ...Loop } fragment Loop on Query { ...Loop }",
                Value::Null,
            )
            .await,
        "spreads itself",
    );
    assert!(
        s.github
            .transcript()
            .by("landbot[bot]")
            .exchanges
            .iter()
            .all(|exchange| exchange.status == 200)
    );

    let costly = format!(
        r#"{{ rateLimit {{ cost used limit remaining resetAt }} repository(owner: "acme", name: "widget") {{ {} }} }}"#,
        nested.replace('N', "1")
    );
    let spent = s.author.graphql(&costly, Value::Null).await?["rateLimit"].take();
    assert_eq!(
        json!([spent["cost"], spent["remaining"]]),
        json!([101, 4899])
    );
    s.replies_conform()
}

#[tokio::test]
async fn connections_filter_order_and_page() -> Result<()> {
    let s = Scene::new().await?;
    let (one, two, three) = (
        s.pr("one").await?,
        s.pr("two").await?,
        s.pr_onto("three", "two").await?,
    );
    s.author.merge(&one).await?;
    s.author.label(&two, "late").await?;
    let page = async |args: &str| {
        let fields = format!(
            "pullRequests({args}) {{ totalCount nodes {{ number }} edges {{ cursor node {{ number }} }} pageInfo {{ hasNextPage hasPreviousPage startCursor endCursor }} }}"
        );
        anyhow::Ok(in_repo(&s, &fields).await?["pullRequests"].take())
    };
    let first = page("first: 2").await?;
    assert_eq!(
        json!([first["totalCount"], first["pageInfo"]["hasNextPage"]]),
        json!([3, true])
    );
    for (args, numbers) in [
        (
            format!("first: 2, after: {}", first["pageInfo"]["endCursor"]).as_str(),
            json!([3]),
        ),
        (
            &format!("last: 2, before: {}", first["pageInfo"]["endCursor"]),
            json!([1]),
        ),
        ("last: 2", json!([2, 3])),
        ("first: 9, states: MERGED", json!([1])),
        (
            "first: 9, states: [OPEN, CLOSED], baseRefName: \"main\"",
            json!([2]),
        ),
        ("first: 9, headRefName: \"three\"", json!([3])),
        ("first: 9, labels: [\"late\"]", json!([2])),
        (
            "first: 9, orderBy: {field: UPDATED_AT, direction: DESC}",
            json!([2, 1, 3]),
        ),
    ] {
        assert_eq!(
            each(&page(args).await?["nodes"], "/number"),
            numbers,
            "{args}"
        );
    }
    let below = read(
        &s,
        &three,
        "baseRef { associatedPullRequests(states: OPEN, first: 9) { nodes { number } } }",
    )
    .await?;
    assert_eq!(
        below["baseRef"]["associatedPullRequests"]["nodes"],
        json!([{"number": 2}])
    );
    s.conforms()
}

#[tokio::test]
async fn a_repository_shows_its_files_and_history() -> Result<()> {
    let s = Scene::new().await?;
    s.github.advance(MINUTE);
    let tip = s
        .author
        .commit(REPO, "main", "Second\n\nWhy.", &[("dir/b.txt", "b\n")])
        .await?;
    let repo = in_repo(&s, r#"id name url owner { login } isFork parent { name } nameWithOwner isPrivate defaultBranchRef { name prefix }
        file: object(expression: "main:dir/b.txt") { ... on Blob { oid text isBinary isTruncated } }
        folder: object(expression: "main:dir") { __typename ... on Blob { text } }
        absent: object(expression: "main:absent") { oid }
        noRef: ref(qualifiedName: "absent") { name }
        ref(qualifiedName: "refs/heads/main") { target { ... on Commit {
          id url messageHeadline authoredDate author { name email date user { login } } committer { name }
          parents(first: 1) { nodes { oid } } associatedPullRequests(first: 1) { totalCount }
          history(first: 1) { totalCount nodes { oid message committedDate } } } } }"#).await?;
    assert_eq!(
        json!([
            repo["nameWithOwner"],
            repo["isPrivate"],
            repo["file"]["text"]
        ]),
        json!([REPO, false, "b\n"])
    );
    assert_eq!(
        json!([repo["folder"], repo["absent"], repo["noRef"]]),
        json!([{"__typename": "Tree"}, null, null])
    );
    let newest = json!({"oid": tip, "message": "Second\n\nWhy.", "committedDate": s.github.now()});
    assert_eq!(
        repo["ref"]["target"]["history"],
        json!({"totalCount": 2, "nodes": [newest]})
    );
    assert_eq!(repo["ref"]["target"]["parents"]["nodes"][0]["oid"], s.first);
    s.conforms()
}

#[tokio::test]
async fn a_pr_shows_its_branches_and_checks() -> Result<()> {
    let s = Scene::new().await?;
    s.github.require_checks(REPO, &["build"])?;
    let pr = s.pr("topic").await?;
    let head = s.head(&pr).await?;
    s.author.label(&pr, "clang").await?;
    s.author.comment(&pr, "Ping").await?;
    s.reviewer.commit(REPO, "main", "Move", &[]).await?;
    let fields = "id number url title body state isDraft closed merged createdAt updatedAt lastEditedAt closedAt mergedAt
        authorAssociation mergedBy { login } mergeCommit { oid } headRefOid headRefName baseRefOid baseRefName headRef { name }
        repository { nameWithOwner } headRepository { nameWithOwner } headRepositoryOwner { login } baseRepository { name }
        isCrossRepository additions deletions changedFiles mergeable mergeStateStatus reviewDecision mergeQueueEntry { id } stack { id }
        labels(first: 9) { nodes { name } } files(first: 9) { nodes { path additions deletions changeType } }
        comments(last: 1) { nodes { id fullDatabaseId author { login } body createdAt updatedAt } }
        commits(last: 1) { nodes { commit { oid statusCheckRollup { state contexts(first: 9) { nodes { __typename
          ... on CheckRun { id name status conclusion startedAt completedAt detailsUrl isRequired(pullRequestNumber: 1) }
          ... on StatusContext { id context state description targetUrl creator { login } createdAt isRequired(pullRequestNumber: 1) } } } } } } }";
    let early = read(&s, &pr, fields).await?;
    assert_eq!(
        json!([
            early["mergeable"],
            early["mergeStateStatus"],
            early["headRefOid"]
        ]),
        json!(["UNKNOWN", "UNKNOWN", head])
    );
    assert_eq!(
        early["commits"]["nodes"],
        json!([{"commit": {"oid": head, "statusCheckRollup": null}}])
    );
    assert_eq!(
        early["files"]["nodes"],
        json!([{"path": "topic.txt", "additions": 1, "deletions": 0, "changeType": "ADDED"}])
    );
    assert_eq!(
        json!([
            early["labels"]["nodes"][0]["name"],
            early["comments"]["nodes"][0]["body"]
        ]),
        json!(["clang", "Ping"])
    );

    s.github.report_check(&pr, "build", Conclusion::TimedOut)?;
    s.author
        .set_status(REPO, &head, "lint", "pending", None)
        .await?;
    let late = read(&s, &pr, fields).await?;
    assert_eq!(
        json!([late["mergeable"], late["mergeStateStatus"]]),
        json!(["MERGEABLE", "BLOCKED"])
    );
    let checks = &late["commits"]["nodes"][0]["commit"]["statusCheckRollup"]["contexts"]["nodes"];
    assert_eq!(each(checks, "/isRequired"), json!([true, false]));
    assert_eq!(
        json!([checks[0]["conclusion"], checks[1]["state"]]),
        json!(["TIMED_OUT", "PENDING"])
    );
    s.conforms()
}

#[tokio::test]
async fn opinions_and_threads_show_their_present_state() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    let reviewed = s.head(&pr).await?;
    s.reviewer.request_changes(&pr, "No").await?;
    let approval = s.reviewer.approve(&pr).await?;
    s.reviewer.start_thread(&pr, "topic.txt", 1, "Nit").await?;
    s.outsider.approve(&pr).await?;
    let fields = "all: latestOpinionatedReviews(first: 9) { nodes { authorCanPushToRepository } }
        writers: latestOpinionatedReviews(first: 9, writersOnly: true) { nodes { author { login } state commit { oid } submittedAt } }
        reviews(first: 9, states: [CHANGES_REQUESTED]) { nodes { id body } }
        reviewThreads(first: 9) { nodes { isResolved isOutdated path line comments(first: 1) { nodes { body } } } }";
    let thread = |done: bool| json!([{"isResolved": done, "isOutdated": done, "path": "topic.txt", "line": (!done).then_some(1), "comments": {"nodes": [{"body": "Nit"}]}}]);
    let before = read(&s, &pr, fields).await?;
    assert_eq!(
        each(&before["all"]["nodes"], "/authorCanPushToRepository"),
        json!([true, false])
    );
    assert_eq!(
        before["writers"]["nodes"],
        json!([{"author": {"login": "reviewer"}, "state": "APPROVED", "commit": {"oid": reviewed}, "submittedAt": s.github.now()}])
    );
    assert_eq!(each(&before["reviews"]["nodes"], "/body"), json!(["No"]));
    assert_eq!(before["reviewThreads"]["nodes"], thread(false));

    assert_fails(s.outsider.resolve_threads(&pr).await, "FORBIDDEN");
    s.author
        .commit(REPO, "topic", "Address", &[("topic.txt", "better\n")])
        .await?;
    s.author.resolve_threads(&pr).await?;
    s.author.dismiss_review(&pr, approval, "Stale").await?;
    let after = read(&s, &pr, fields).await?;
    assert_eq!(
        (&after["writers"]["nodes"], &after["reviewThreads"]["nodes"]),
        (&json!([]), &thread(true))
    );
    s.conforms()
}

#[tokio::test]
async fn the_timeline_has_references_and_edits() -> Result<()> {
    let s = Scene::new().await?;
    let (pr, sibling) = (s.pr("topic").await?, s.pr("sibling").await?);
    s.github.create_repo("acme/tests")?;
    s.author.set_body(&sibling, "After #1, as #1 says.").await?;
    s.author
        .open_issue("acme/tests", "By name", "See acme/widget#1.")
        .await?;
    let by_link = s.author.open_issue("acme/tests", "By link", "").await?;
    s.author
        .comment(&by_link, &format!("{}/files", s.author.pr(&pr).await?.url))
        .await?;
    s.author
        .open_issue(REPO, "Not at all", "`#1`, page#1, #19 and\n```\n#1\n```")
        .await?;
    let named = read(&s, &pr, "timelineItems(itemTypes: [CROSS_REFERENCED_EVENT], first: 9) { nodes { ... on CrossReferencedEvent {
        isCrossRepository referencedAt source { __typename ... on PullRequest { title } ... on Issue { title } } } } }").await?;
    assert_eq!(
        each(&named["timelineItems"]["nodes"], "/source/title"),
        json!(["Add sibling", "By name", "By link"])
    );
    assert_eq!(
        each(&named["timelineItems"]["nodes"], "/source/__typename"),
        json!(["PullRequest", "Issue", "Issue"])
    );

    let start = s.github.now();
    s.author.set_title(&pr, "Renamed").await?;
    s.github.advance(MINUTE);
    s.author.set_base(&pr, "sibling").await?;
    let fields = "lastEditedAt timelineItems(itemTypes: [RENAMED_TITLE_EVENT, BASE_REF_CHANGED_EVENT], last: 9) { nodes {
        ... on RenamedTitleEvent { createdAt previousTitle } ... on BaseRefChangedEvent { createdAt currentRefName } } }";
    let events = json!([{"createdAt": start, "previousTitle": "Add topic"}, {"createdAt": s.github.now(), "currentRefName": "sibling"}]);
    assert_eq!(
        read(&s, &pr, fields).await?,
        json!({"lastEditedAt": null, "timelineItems": {"nodes": events}})
    );
    assert_eq!(
        read(&s, &sibling, "lastEditedAt").await?["lastEditedAt"],
        json!(start)
    );
    s.conforms()
}

#[tokio::test]
async fn the_timeline_follows_a_prs_whole_life() -> Result<()> {
    let s = Scene::new().await?;
    s.github.delete_branches_on_merge(REPO, true)?;
    let (lower, pr) = (s.pr("lower").await?, s.pr_onto("upper", "lower").await?);
    s.author.merge(&lower).await?;
    s.author.close(&pr).await?;
    s.author.reopen(&pr).await?;
    let checkout = s.author.checkout(REPO, "upper").await?;
    checkout.git(&["rebase", "origin/main"]).await?;
    checkout.force_push().await?;
    s.github.report_check(&pr, "build", Conclusion::Success)?;
    s.reviewer.merge(&pr).await?;
    let fields = "statusCheckRollup { state } timelineItems(first: 9) { nodes { __typename
        ... on AutomaticBaseChangeSucceededEvent { id oldBase newBase } ... on MergedEvent { actor { login } } } }";
    let life = read(&s, &pr, fields).await?;
    let events = [
        "AutomaticBaseChangeSucceeded",
        "Closed",
        "Reopened",
        "HeadRefForcePushed",
        "Merged",
        "Closed",
    ];
    assert_eq!(
        each(&life["timelineItems"]["nodes"], "/__typename"),
        json!(events.map(|name| format!("{name}Event")))
    );
    assert_eq!(life["statusCheckRollup"]["state"], "SUCCESS");
    s.conforms()
}

#[tokio::test]
async fn an_issue_is_not_a_pull_request() -> Result<()> {
    let s = Scene::new().await?;
    let issue = s.author.open_issue(REPO, "Bug", "").await?;
    let found = in_repo(
        &s,
        "issue(number: 1) { state } issueOrPullRequest(number: 1) { __typename }",
    )
    .await?;
    assert_eq!(
        found,
        json!({"issue": {"state": "OPEN"}, "issueOrPullRequest": {"__typename": "Issue"}})
    );
    assert_fails(read(&s, &issue, "number").await, "NOT_FOUND");
    s.conforms()
}

#[tokio::test]
async fn checks_of_one_name_differ_in_their_suites() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    let head = s.head(&pr).await?;
    let run = s.github.start_pull_run(&pr, "CI", &["build"])?;
    (s.github).finish_run(run, vec![landbot_sandbox::Job::skipped("build")])?;
    s.github.start_pull_run(&pr, "Queued", &[])?;
    (s.github).report_app_check(REPO, &head, "build", Conclusion::Failure, "No")?;
    let suite = "status app { slug } workflowRun { event workflow { databaseId name } }";
    let fields = format!(
        "statusCheckRollup {{ contexts(first: 9) {{ nodes {{ ... on CheckRun {{ databaseId conclusion checkSuite {{ {suite} }} }} }} }} }}
        commits(last: 1) {{ nodes {{ commit {{ checkSuites(first: 9) {{ nodes {{ {suite} }} }} }} }} }}"
    );
    let found = read(&s, &pr, &fields).await?;
    let runs = &found["statusCheckRollup"]["contexts"]["nodes"];
    assert_eq!(each(runs, "/conclusion"), json!(["SKIPPED", "FAILURE"]));
    assert_eq!(
        each(runs, "/checkSuite/app/slug"),
        json!(["github-actions", "other-ci"])
    );
    assert_eq!(
        each(runs, "/checkSuite/workflowRun/event"),
        json!(["pull_request", null])
    );
    // A run with no job yet is in no rollup.
    let suites = &found["commits"]["nodes"][0]["commit"]["checkSuites"]["nodes"];
    assert_eq!(
        each(suites, "/status"),
        json!(["COMPLETED", "QUEUED", "COMPLETED"])
    );
    let other = s
        .app
        .get(&format!("{API}/check-runs/{}", runs[1]["databaseId"]))
        .await?;
    assert_eq!(other["output"]["summary"], "No");
    s.conforms()
}
