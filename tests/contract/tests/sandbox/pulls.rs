use serde_json::json;

use super::*;

#[tokio::test]
async fn opening_is_refused_as_github_refuses_it() -> Result<()> {
    let s = Scene::new().await?;
    s.github.set_next_number(REPO, 244)?;
    let pr = s.pr("topic").await?;
    assert_eq!(
        s.author.pr(&pr).await?.url,
        format!("{}/{REPO}/pull/244", s.github.url())
    );
    s.author.branch_from(REPO, "empty", "main").await?;
    let long = "é".repeat(65_537);
    for (head, title, body, why) in [
        (
            "topic",
            "Again",
            "",
            "A pull request already exists for acme:topic.",
        ),
        ("empty", "Nothing", "", "No commits between main and empty"),
        ("absent", "Nothing", "", "does not exist"),
        ("topic", " ", "", "blank"),
        ("topic", "Long", &long, "too long"),
    ] {
        assert_fails(s.app.open_pr(REPO, head, title, body).await, why);
    }
    s.author.set_body(&pr, &long[2..]).await?;
    assert_eq!(status_of(&s.app, &format!("{API}/pulls/245")).await?, 404);
    s.conforms()
}

#[tokio::test]
async fn mergeable_is_null_at_first_and_after_either_branch_moves() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    let read = async || -> Result<Value> {
        let pull = s.app.get(&pr.path("pulls", "")).await?;
        Ok(json!([pull["mergeable"], pull["mergeable_state"]]))
    };
    assert_eq!(read().await?, json!([null, "unknown"]));
    assert_eq!(read().await?, json!([true, "clean"]));
    s.author
        .set_status(REPO, "topic", "lint", "failure", None)
        .await?;
    assert_eq!(read().await?, json!([true, "unstable"]));
    s.github.require_checks(REPO, &["build"])?;
    assert_eq!(read().await?, json!([true, "blocked"]));
    s.reviewer
        .commit(REPO, "main", "Clash", &[("topic.txt", "other\n")])
        .await?;
    assert_eq!(read().await?, json!([null, "unknown"]));
    assert_eq!(read().await?, json!([false, "dirty"]));
    assert_eq!(
        s.app.get(&format!("{API}/pulls")).await?[0].get("mergeable"),
        None
    );
    s.conforms()
}

#[tokio::test]
async fn lists_filter_sort_and_page() -> Result<()> {
    let s = Scene::new().await?;
    let (one, two) = (s.pr("one").await?, s.pr("two").await?);
    s.pr_onto("three", "two").await?;
    s.author.close(&one).await?;
    s.author.comment(&two, "Ping").await?;
    for (query, numbers) in [
        ("", json!([3, 2])),
        ("state=closed", json!([1])),
        ("state=all&head=acme:one", json!([1])),
        ("head=one", json!([3, 2])),
        ("base=two", json!([3])),
        ("state=all&sort=updated&direction=desc", json!([2, 1, 3])),
    ] {
        assert_eq!(
            each(
                &s.app.get(&format!("{API}/pulls?{query}")).await?,
                "/number"
            ),
            numbers,
            "{query}"
        );
    }
    let first = s
        .app
        .request(Method::GET, &format!("{API}/pulls?state=all&per_page=2"))
        .send()
        .await?;
    assert_eq!(link(&first, "next"), link(&first, "last"));
    let second = s
        .app
        .request(Method::GET, &link(&first, "next").unwrap())
        .send()
        .await?;
    assert_eq!(
        (link(&second, "next"), link(&second, "prev").is_some()),
        (None, true)
    );
    assert_eq!(each(&second.json().await?, "/number"), json!([1]));
    s.conforms()
}

#[tokio::test]
async fn edits_apply_and_are_announced() -> Result<()> {
    let s = Scene::new().await?;
    s.author
        .commit(REPO, "topic", "Draft", &[("b.txt", "b\n")])
        .await?;
    s.author.branch_from(REPO, "release", "main").await?;
    let pr = s
        .app
        .open(
            REPO,
            NewPr {
                draft: true,
                ..NewPr::new("topic", "Draft", "")
            },
        )
        .await?;
    assert_fails(s.outsider.close(&pr).await, "403");
    assert_fails(s.outsider.mark_ready(&pr).await, "FORBIDDEN");
    s.author.mark_ready(&pr).await?;
    s.author.set_title(&pr, "Done").await?;
    s.author.set_body(&pr, "Why").await?;
    s.author.set_base(&pr, "release").await?;
    s.author.close(&pr).await?;
    let closed_at = s.head(&pr).await?;
    let pushed = s
        .author
        .commit(REPO, "topic", "More", &[("c.txt", "c\n")])
        .await?;
    assert_eq!(
        s.head(&pr).await?,
        closed_at,
        "a closed PR does not follow its branch"
    );
    s.author.reopen(&pr).await?;

    let now = s.author.pr(&pr).await?;
    assert_eq!(
        [
            now.author,
            now.title,
            now.body,
            now.base_branch,
            now.head_sha
        ],
        ["landbot[bot]", "Done", "Why", "release", &pushed]
    );
    assert!(now.open && !now.draft);
    assert_eq!(
        s.hook_names("pull_request."),
        [
            "opened",
            "ready_for_review",
            "edited",
            "edited",
            "edited",
            "closed",
            "reopened"
        ]
    );
    assert_eq!(
        s.hooks("pull_request.edited")[0].1["changes"],
        json!({"title": {"from": "Draft"}})
    );
    s.conforms()
}

#[tokio::test]
async fn files_are_the_real_diff() -> Result<()> {
    let s = Scene::new().await?;
    s.author
        .commit(
            REPO,
            "main",
            "More",
            &[("gone.txt", "x\ny\n"), ("old name.txt", "kept\nas it is\n")],
        )
        .await?;
    let checkout = s.author.checkout(REPO, "topic").await?;
    checkout.git(&["rm", "gone.txt"]).await?;
    checkout
        .git(&["mv", "old name.txt", "new näme.txt"])
        .await?;
    checkout
        .write(&[("a.txt", "uno\n"), ("dir/z.txt", "diff --git a b\n")])
        .await?;
    checkout.commit("Shuffle").await?;
    checkout.push().await?;
    s.reviewer
        .commit(REPO, "main", "Elsewhere", &[("other.txt", "o\n")])
        .await?;
    let pr = s.author.open_pr(REPO, "topic", "Shuffle", "").await?;

    let files = s.app.get(&pr.path("pulls", "/files")).await?;
    assert_eq!(
        each(&files, "/filename"),
        json!(["a.txt", "dir/z.txt", "gone.txt", "new näme.txt"])
    );
    assert_eq!(
        each(&files, "/status"),
        json!(["modified", "added", "removed", "renamed"])
    );
    assert_eq!(each(&files, "/deletions"), json!([1, 0, 2, 0]));
    assert_eq!(files[0]["patch"], "@@ -1 +1 @@\n-one\n+uno");
    assert_eq!(files[3]["previous_filename"], "old name.txt");
    s.conforms()
}

#[tokio::test]
async fn reviews_and_threads_keep_their_commit() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    let reviewed = s.head(&pr).await?;
    assert_fails(s.author.approve(&pr).await, "422");
    assert_fails(
        s.reviewer
            .start_thread(&pr, "a.txt", 1, "Not in the diff")
            .await,
        "422",
    );
    let approval = s.reviewer.approve(&pr).await?;
    let nit =
        json!({"event": "COMMENT", "comments": [{"path": "topic.txt", "line": 1, "body": "Nit"}]});
    s.outsider.post(&pr.path("pulls", "/reviews"), nit).await?;
    let comments = pr.path("pulls", "/comments");
    let nit = s.app.get(&comments).await?[0]["id"].take();
    s.author
        .post(
            &comments,
            json!({"body": "Done", "commit_id": reviewed, "path": "topic.txt", "in_reply_to": nit}),
        )
        .await?;
    s.author
        .commit(REPO, "topic", "More", &[("b.txt", "b\n")])
        .await?;
    s.author.dismiss_review(&pr, approval, "Stale").await?;

    let reviews = s.app.get(&pr.path("pulls", "/reviews")).await?;
    assert_eq!(
        each(&reviews, "/state"),
        json!(["DISMISSED", "COMMENTED", "COMMENTED"])
    );
    assert_eq!(reviews[0]["commit_id"], reviewed);
    assert_eq!(
        each(&s.app.get(&comments).await?, "/in_reply_to_id"),
        json!([null, nit])
    );
    assert_eq!(
        s.hooks("pull_request_review.submitted")[0].1["review"]["state"],
        "approved"
    );
    assert_eq!(s.hooks("pull_request.synchronize")[0].1["before"], reviewed);
    s.conforms()
}
