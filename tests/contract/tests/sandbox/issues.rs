use serde_json::json;

use super::*;

#[tokio::test]
async fn comments_are_listed_by_their_last_update() -> Result<()> {
    let s = Scene::new().await?;
    let (pr, issue) = (
        s.pr("topic").await?,
        s.outsider.open_issue(REPO, "Bug", "It broke").await?,
    );
    assert_eq!(status_of(&s.app, &issue.path("pulls", "")).await?, 404);
    let status = s.app.comment(&pr, "Waiting").await?;
    s.outsider.comment(&issue, "Old").await?;
    let before = s.github.now();
    s.author.command(&pr, "/landbot land").await?;
    let since = s.github.now();
    assert_eq!((since - before).num_seconds(), 1);
    s.github.advance(MINUTE);
    assert_fails(s.outsider.edit_comment(REPO, status, "Mine").await, "403");
    s.app.edit_comment(REPO, status, "Landing").await?;

    let bodies = async |path: String| anyhow::Ok(each(&s.app.get(&path).await?, "/body"));
    let (all, since) = (format!("{API}/issues/comments"), since.format("%FT%TZ"));
    assert_eq!(
        bodies(all.clone()).await?,
        json!(["Landing", "Old", "/landbot land"])
    );
    assert_eq!(
        bodies(format!("{all}?since={since}&sort=updated&direction=asc")).await?,
        json!(["/landbot land", "Landing"])
    );
    assert_eq!(
        bodies(format!("{all}?sort=created&direction=desc")).await?,
        json!(["/landbot land", "Old", "Landing"])
    );
    assert_eq!(
        bodies(issue.path("issues", &format!("/comments?since={since}"))).await?,
        json!([])
    );
    let user = s.author.get(&format!("{all}/{status}")).await?["user"].take();
    assert_eq!(
        json!([user["login"], user["type"]]),
        json!(["landbot[bot]", "Bot"])
    );
    let page = s
        .bare(Method::GET, &format!("/{REPO}/pull/1"))?
        .send()
        .await?
        .text()
        .await?;
    assert!(
        page.starts_with("Add topic #1 (open)") && page.contains("Landing"),
        "{page}"
    );

    s.app
        .api(Method::DELETE, &format!("{all}/{status}"), Value::Null)
        .await?;
    assert_eq!(s.author.comments(&pr).await?.len(), 1);
    assert_eq!(
        s.hook_names("issue_comment."),
        ["created", "created", "created", "edited", "deleted"]
    );
    let on_pull = s
        .hooks("issue_comment.created")
        .iter()
        .map(|(_, hook)| hook["issue"]["pull_request"].is_object())
        .collect::<Vec<_>>();
    assert_eq!(on_pull, [true, false, true]);
    s.conforms()
}

#[tokio::test]
async fn a_list_longer_than_a_page_is_cut() -> Result<()> {
    let s = Scene::new().await?;
    let issue = s.author.open_issue(REPO, "Talk", "").await?;
    for number in 0..101 {
        s.author.comment(&issue, &number.to_string()).await?;
    }
    for (query, length) in [
        ("", 30),
        ("?per_page=500", 100),
        ("?page=4", 11),
        ("?page=5", 0),
    ] {
        assert_eq!(
            s.app
                .get(&issue.path("issues", &format!("/comments{query}")))
                .await?
                .as_array()
                .unwrap()
                .len(),
            length
        );
    }
    assert_eq!(s.author.comments(&issue).await?.len(), 101);
    s.conforms()
}

#[tokio::test]
async fn labels_need_triage_access() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    assert_fails(s.outsider.label(&pr, "mine").await, "403");
    for label in ["skip review", "backend:X86", "skip review"] {
        s.app.label(&pr, label).await?;
    }
    s.app.unlabel(&pr, "skip review").await?;
    assert_fails(s.app.unlabel(&pr, "skip review").await, "404");
    assert_eq!(s.author.prs(REPO).await?[0].labels, ["backend:X86"]);
    assert_eq!(
        s.hook_names("pull_request."),
        ["opened", "labeled", "labeled", "unlabeled"]
    );
    s.conforms()
}

#[tokio::test]
async fn commits_take_comments() -> Result<()> {
    let s = Scene::new().await?;
    let made = s
        .app
        .post(
            &format!("{API}/commits/{}/comments", s.first),
            json!({"body": "Suspect"}),
        )
        .await?;
    s.app
        .api(
            Method::PATCH,
            &format!("{API}/comments/{}", made["id"]),
            json!({"body": "Culprit"}),
        )
        .await?;
    assert_eq!(
        s.author.commit_comments(REPO, &s.first).await?[0].body,
        "Culprit"
    );
    assert_fails(
        s.app
            .post(
                &format!("{API}/commits/{}/comments", "1".repeat(40)),
                json!({"body": "Lost"}),
            )
            .await,
        "422",
    );
    let page = s
        .bare(Method::GET, &format!("/{REPO}/commit/{}", s.first))?
        .send()
        .await?;
    assert!(page.text().await?.contains("+one"));
    s.conforms()
}

#[tokio::test]
async fn a_closing_keyword_closes_on_merge_unless_it_is_code() -> Result<()> {
    let s = Scene::new().await?;
    let (fixed, quoted) = (
        s.author.open_issue(REPO, "One", "").await?,
        s.author.open_issue(REPO, "Two", "").await?,
    );
    let pr = s.pr("topic").await?;
    s.author
        .set_body(&pr, "Fixes #1. The log said `fixes #2`; see #2.")
        .await?;
    s.author.merge(&pr).await?;
    assert_eq!(
        s.app.get(&fixed.path("issues", "")).await?["state"],
        "closed"
    );
    assert_eq!(
        s.app.get(&quoted.path("issues", "")).await?["state"],
        "open"
    );
    s.conforms()
}

#[tokio::test]
async fn bad_requests_get_githubs_errors() -> Result<()> {
    let s = Scene::new().await?;
    let comments = s
        .author
        .open_issue(REPO, "Talk", "")
        .await?
        .path("issues", "/comments");
    for body in [
        json!({}),
        json!({"body": 1}),
        json!({"body": " "}),
        json!({"body": "x".repeat(65_537)}),
    ] {
        assert_eq!(send(&s.app, Method::POST, &comments, body).await?.0, 422);
    }
    assert_eq!(
        s.app
            .request(Method::POST, &comments)
            .body("{")
            .send()
            .await?
            .status(),
        400
    );
    assert_eq!(
        status_of(&s.app, &format!("{comments}?since=yesterday")).await?,
        422
    );
    assert_eq!(
        send(&s.app, Method::PUT, &comments, Value::Null).await?.0,
        404
    );
    for path in [
        "/nowhere",
        "/repos/acme/absent",
        "/repos/acme/widget/issues/x/comments",
        "/repos/acme/widget/issues/comments/7",
    ] {
        assert_eq!(status_of(&s.app, path).await?, 404);
    }
    s.replies_conform()
}
