use landbot_sandbox::Conclusion;
use serde_json::json;

use super::graphql::read;
use super::*;

async fn merge_async(s: &Scene, pr: &Pr, body: Value) -> Result<(u16, Value)> {
    send(&s.app, Method::PUT, &pr.path("pulls", "/merge-async"), body).await
}

async fn poll(s: &Scene, pr: &Pr, accepted: &Value) -> Result<Value> {
    s.app
        .get(&pr.path(
            "pulls",
            &format!(
                "/merge-async/{}",
                accepted["details"]["uuid"].as_str().unwrap()
            ),
        ))
        .await
}

async fn outcome(s: &Scene, pr: &Pr, accepted: &Value) -> Result<Value> {
    loop {
        let result = poll(s, pr, accepted).await?;
        if result["status"] != "pending" {
            return Ok(result);
        }
    }
}

async fn land(s: &Scene, pr: &Pr, body: Value) -> Result<Value> {
    let (status, accepted) = merge_async(s, pr, body).await?;
    assert_eq!(status, 202, "{accepted}");
    outcome(s, pr, &accepted).await
}

#[tokio::test]
async fn a_squash_is_one_real_commit_by_the_prs_opener() -> Result<()> {
    let s = Scene::new().await?;
    let (pr, other) = (s.pr("topic").await?, s.pr("other").await?);
    let head = s
        .reviewer
        .commit(REPO, "topic", "Help", &[("b.txt", "b\n")])
        .await?;
    let parent = s.reviewer.merge(&other).await?;
    assert_eq!(
        s.on_main(&["log", "-1", "--format=%B"]).await?,
        "Add other (#2)\n\nBecause."
    );
    s.github.advance(MINUTE);
    let body = json!({"merge_method": "squash", "sha": head, "commit_title": "As given", "commit_message": "Body"});
    let sha = s
        .app
        .api(Method::PUT, &pr.path("pulls", "/merge"), body)
        .await?["sha"]
        .as_str()
        .unwrap()
        .to_owned();

    let expected = format!(
        "{sha} {parent} author GitHub {} As given\n\nBody",
        s.github.now().timestamp()
    );
    assert_eq!(
        s.on_main(&["log", "-1", "--format=%H %P %an %cn %ct %B"])
            .await?,
        expected
    );
    assert_eq!(
        s.on_main(&["ls-files"]).await?,
        "a.txt\nb.txt\nother.txt\ntopic.txt"
    );
    assert_eq!(
        each(
            &s.app.get(&format!("{API}/commits/{sha}/pulls")).await?,
            "/number"
        ),
        json!([1])
    );
    assert_eq!(
        s.app
            .get(&format!("{API}/commits/{}/pulls", s.first))
            .await?,
        json!([])
    );
    assert_eq!(
        read(
            &s,
            &pr,
            "state mergedAt mergedBy { login __typename } mergeCommit { oid }"
        )
        .await?,
        json!({"state": "MERGED", "mergedAt": s.github.now(), "mergedBy": {"login": "landbot", "__typename": "Bot"}, "mergeCommit": {"oid": sha}})
    );
    assert_eq!(
        s.hooks("pull_request.closed")[1].1["pull_request"]["merged"],
        true
    );
    assert_fails(s.app.merge(&pr).await, "405");
    assert_fails(s.app.reopen(&pr).await, "422");
    s.conforms()
}

#[tokio::test]
async fn a_merge_is_refused_until_it_may_happen() -> Result<()> {
    let s = Scene::new().await?;
    s.author
        .commit(REPO, "topic", "Change", &[("a.txt", "two\n")])
        .await?;
    let pr = s
        .author
        .open(
            REPO,
            NewPr {
                draft: true,
                ..NewPr::new("topic", "Change", "")
            },
        )
        .await?;
    let path = pr.path("pulls", "/merge");
    assert_fails(s.app.merge(&pr).await, "still a draft");
    assert_eq!(merge_async(&s, &pr, json!({})).await?.0, 400);
    s.author.mark_ready(&pr).await?;
    assert_eq!(
        send(
            &s.app,
            Method::PUT,
            &path,
            json!({"merge_method": "squash", "sha": s.first})
        )
        .await?
        .0,
        409
    );
    assert_eq!(
        send(&s.app, Method::PUT, &path, Value::Null).await?.0,
        405,
        "only squash is allowed"
    );

    s.github.require_checks(REPO, &["build", "lint"])?;
    assert_fails(s.app.merge(&pr).await, "is expected");
    s.github.report_check(&pr, "build", Conclusion::Failure)?;
    assert_fails(s.app.merge(&pr).await, "is failing");
    s.github.report_check(&pr, "build", Conclusion::Success)?;
    s.author
        .set_status(REPO, "topic", "lint", "pending", None)
        .await?;
    assert_fails(s.app.merge(&pr).await, "is in progress");
    s.author
        .set_status(REPO, "topic", "lint", "success", None)
        .await?;

    let clash = s
        .reviewer
        .commit(REPO, "main", "Clash", &[("a.txt", "three\n")])
        .await?;
    assert_fails(s.app.merge(&pr).await, "not mergeable");
    s.reviewer.revert(REPO, "main", &clash).await?;
    assert_eq!(
        Some(s.app.merge(&pr).await?),
        s.github.branch(REPO, "main")?
    );
    s.conforms()
}

#[tokio::test]
async fn an_async_merge_reports_its_outcome_later() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    s.github.pause_async_merges(true);
    let (_, accepted) = merge_async(&s, &pr, json!({"merge_method": "squash"})).await?;
    let (status, again) = merge_async(&s, &pr, json!({})).await?;
    assert_eq!(
        (status, &again["details"]["uuid"]),
        (409, &accepted["details"]["uuid"])
    );
    assert_eq!(poll(&s, &pr, &accepted).await?["status"], "pending");
    s.author
        .commit(REPO, "topic", "Late", &[("b.txt", "b\n")])
        .await?;
    s.github.pause_async_merges(false);
    assert_eq!(
        outcome(&s, &pr, &accepted).await?["status"],
        "failed",
        "the head moved"
    );

    let merged = land(&s, &pr, json!({"sha": s.head(&pr).await?})).await?;
    assert_eq!(
        merged["details"]["sha"],
        json!(s.github.branch(REPO, "main")?)
    );
    let (status, again) = merge_async(&s, &pr, json!({})).await?;
    assert_eq!(
        (status, &again["details"]["sha"]),
        (200, &merged["details"]["sha"])
    );
    s.conforms()
}

#[tokio::test]
async fn a_merge_queue_takes_prs_in_turn() -> Result<()> {
    let s = Scene::new().await?;
    s.github.enable_merge_queue(REPO)?;
    let (one, two, three) = (s.pr("one").await?, s.pr("two").await?, s.pr("three").await?);
    assert_fails(s.app.merge(&one).await, "merge queue");
    assert_eq!(
        land(&s, &one, json!({"merge_action": "direct_merge"})).await?["status"],
        "failed"
    );
    assert_eq!(land(&s, &one, json!({})).await?["status"], "enqueued");
    assert_eq!(merge_async(&s, &one, json!({})).await?.0, 200);
    let enqueue = async |pr: &Pr, head: &str| {
        let mutation = "mutation($input: EnqueuePullRequestInput!) { enqueuePullRequest(input: $input) { mergeQueueEntry { id position state enqueuedAt enqueuer { login } pullRequest { number } } } }";
        s.app.graphql(mutation, json!({"input": {"pullRequestId": s.app.pr(pr).await?.node_id, "expectedHeadOid": head}})).await
    };
    assert_fails(enqueue(&two, &s.first).await, "Head branch was modified");
    assert_eq!(
        enqueue(&two, &s.head(&two).await?).await?["enqueuePullRequest"]["mergeQueueEntry"]["position"],
        2
    );
    enqueue(&three, &s.head(&three).await?).await?;
    let fields = "state isMergeQueueEnabled isInMergeQueue";
    assert_eq!(
        read(&s, &one, fields).await?,
        json!({"state": "OPEN", "isMergeQueueEnabled": true, "isInMergeQueue": true})
    );

    s.author
        .commit(REPO, "two", "A push leaves the queue", &[])
        .await?;
    s.github.eject_from_merge_queue(&three)?;
    assert_eq!(s.github.advance_merge_queue(REPO)?, Some(1));
    assert_eq!(s.github.advance_merge_queue(REPO)?, None);
    assert_eq!(
        read(&s, &one, fields).await?,
        json!({"state": "MERGED", "isMergeQueueEnabled": true, "isInMergeQueue": false})
    );
    assert_eq!(
        s.app
            .get(&format!("{API}/activity?activity_type=merge_queue_merge"))
            .await?[0]["ref"],
        "refs/heads/main"
    );
    assert_eq!(s.hooks("pull_request.dequeued").len(), 3);
    s.conforms()
}

#[tokio::test]
async fn merging_in_a_stack_takes_all_below_and_rebases_the_rest() -> Result<()> {
    let s = Scene::new().await?;
    let (one, two, three) = (
        s.pr("one").await?,
        s.pr_onto("two", "one").await?,
        s.pr_onto("three", "two").await?,
    );
    assert_fails(s.github.create_stack(REPO, &[1, 3]), "not based on");
    s.github.create_stack(REPO, &[1, 2, 3])?;
    let entries =
        json!([1, 2, 3].map(|place| json!({"position": place, "pullRequest": {"number": place}})));
    assert_eq!(
        read(&s, &two, "stackEntry { position } stack { baseRefName size entries(first: 9) { nodes { position pullRequest { number } } } }").await?,
        json!({"stackEntry": {"position": 2}, "stack": {"baseRefName": "main", "size": 3, "entries": {"nodes": entries}}})
    );
    assert_eq!(
        s.app.get(&two.path("pulls", "")).await?["stack"]["base"]["ref"],
        "main"
    );
    let entry = read(&s, &one, "stackEntry { id stack { id number } }").await?;
    assert_eq!(entry["stackEntry"]["stack"]["number"], 1);
    assert_fails(s.app.merge(&one).await, "405");

    s.github.require_checks(REPO, &["build"])?;
    s.github.report_check(&two, "build", Conclusion::Success)?;
    assert_eq!(
        land(&s, &two, json!({})).await?["status"],
        "failed",
        "the one below has not passed"
    );
    s.github.report_check(&one, "build", Conclusion::Success)?;
    assert_eq!(land(&s, &two, json!({})).await?["status"], "merged");
    assert_eq!(
        s.on_main(&["log", "--format=%s"]).await?,
        "Add two (#2)\nAdd one (#1)\nStart"
    );
    assert_eq!(
        read(
            &s,
            &three,
            "state baseRefName files(first: 9) { nodes { path } }"
        )
        .await?,
        json!({"state": "OPEN", "baseRefName": "main", "files": {"nodes": [{"path": "three.txt"}]}})
    );
    s.conforms()
}

#[tokio::test]
async fn a_stack_goes_through_the_queue_bottom_first() -> Result<()> {
    let s = Scene::new().await?;
    s.github.enable_merge_queue(REPO)?;
    s.pr("one").await?;
    let two = s.pr_onto("two", "one").await?;
    s.github.create_stack(REPO, &[1, 2])?;
    assert_eq!(land(&s, &two, json!({})).await?["status"], "enqueued");
    assert_eq!(
        [
            s.github.advance_merge_queue(REPO)?,
            s.github.advance_merge_queue(REPO)?
        ],
        [Some(1), Some(2)]
    );
    assert_eq!(
        s.on_main(&["log", "--format=%s"]).await?,
        "Add two (#2)\nAdd one (#1)\nStart"
    );
    s.conforms()
}

#[tokio::test]
async fn every_commit_of_a_rebase_or_a_merge_names_its_pull_request() -> Result<()> {
    let s = Scene::new().await?;
    s.github.allow_all_merge_methods(REPO)?;
    // A rebase adds both commits to main's own line, and a merge adds one.
    for (method, added) in [("rebase", 2), ("merge", 1)] {
        let pr = s.pr(method).await?;
        let second = [(&*format!("{method}-2.txt"), "more\n")];
        let head = s.author.commit(REPO, method, "Add more", &second).await?;
        let last = s.reviewer.merge_by(&pr, method).await?;
        assert_eq!(s.author.pr(&pr).await?.merged_as, Some(last));
        let base = s.app.get(&pr.path("pulls", "")).await?["base"]["sha"].take();
        let range = format!("{}..HEAD", base.as_str().unwrap());
        let landed = s.on_main(&["rev-list", "--first-parent", &range]).await?;
        assert_eq!(landed.lines().count(), added);
        for sha in landed.lines() {
            assert_ne!(sha, head);
            let pulls = s.app.get(&format!("{API}/commits/{sha}/pulls")).await?;
            assert_eq!(each(&pulls, "/number"), json!([pr.number]));
        }
    }
    s.conforms()
}
