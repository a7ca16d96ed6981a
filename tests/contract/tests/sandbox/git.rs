use landbot_sandbox::Event;
use serde_json::json;

use super::*;

#[tokio::test]
async fn pushing_needs_write_access_and_the_app_cannot_push_to_main() -> Result<()> {
    let s = Scene::new().await?;
    let file = [("b.txt", "two\n")];
    assert_fails(
        s.outsider.commit(REPO, "topic", "Add b", &file).await,
        "403",
    );
    assert_fails(s.app.commit(REPO, "main", "Add b", &file).await, "GH006");
    assert_eq!(s.github.branch(REPO, "main")?, Some(s.first.clone()));
    let pushed = s.app.commit(REPO, "landbot/topic", "Add b", &file).await?;
    assert_eq!(s.github.branch(REPO, "landbot/topic")?, Some(pushed));
    let url = s.github.clone_url(REPO);
    assert_fails(
        s.on_main(&["push", &url, "HEAD:refs/pull/1/head"]).await,
        "hidden ref",
    );
    assert_fails(s.on_main(&["push", &url, ":main"]).await, "rejected");

    let advertise = |service: &str| {
        s.bare(
            Method::GET,
            &format!("/{REPO}.git/info/refs?service={service}"),
        )
    };
    assert!(
        advertise("git-upload-pack")?
            .send()
            .await?
            .text()
            .await?
            .contains(&s.first)
    );
    assert_eq!(advertise("git-receive-pack")?.send().await?.status(), 401);
    s.conforms()
}

#[tokio::test]
async fn activity_tells_when_each_branch_moved() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    let checkout = s.author.checkout(REPO, "topic").await?;
    checkout
        .git(&["commit", "--amend", "--message", "Reworded"])
        .await?;
    checkout.force_push().await?;
    drop(checkout);
    s.github.advance(MINUTE);
    let landed = s.reviewer.merge(&pr).await?;
    s.author.delete_branch(REPO, "topic").await?;

    let topic = s
        .app
        .get(&format!("{API}/activity?ref=topic&direction=asc"))
        .await?;
    assert_eq!(
        each(&topic, "/activity_type"),
        json!(["branch_creation", "push", "force_push", "branch_deletion"])
    );
    let page = s
        .app
        .request(
            Method::GET,
            &format!("{API}/activity?ref=refs/heads/main&per_page=1"),
        )
        .send()
        .await?;
    let next = link(&page, "next").unwrap();
    let merge = &page.json::<Value>().await?[0];
    assert_eq!(
        json!([
            merge["activity_type"],
            merge["before"],
            merge["after"],
            merge["timestamp"],
            merge["actor"]["login"]
        ]),
        json!(["pr_merge", s.first, landed, s.github.now(), "reviewer"])
    );
    // A push between two pages does not shift the second.
    s.author.revert(REPO, "main", &landed).await?;
    let last = s.app.request(Method::GET, &next).send().await?;
    assert_eq!(link(&last, "next"), None);
    assert_eq!(
        each(&s.app.get(&link(&last, "prev").unwrap()).await?, "/after"),
        json!([landed])
    );
    assert_eq!(each(&last.json().await?, "/after"), json!([s.first]));
    assert_eq!(
        s.on_main(&["log", "-1", "--format=%s"]).await?,
        "Revert \"Add topic (#1)\""
    );
    s.conforms()
}

#[tokio::test]
async fn a_forks_pr_follows_its_branch() -> Result<()> {
    let s = Scene::new().await?;
    let fork = s.github.fork(REPO, "outsider")?;
    s.outsider
        .commit(&fork, "fix", "Fix", &[("a.txt", "two\n")])
        .await?;
    let pr = s.outsider.open_pr(REPO, "outsider:fix", "Fix", "").await?;
    let mut events = s.github.events();
    let sha = s
        .outsider
        .commit(&fork, "fix", "Fix more", &[("a.txt", "three\n")])
        .await?;

    assert_eq!(
        events.try_recv()?,
        Event::PrHead {
            pr: pr.clone(),
            sha: sha.clone()
        }
    );
    assert!(matches!(events.try_recv()?, Event::Push { repo, .. } if repo == fork));
    assert_eq!(
        s.reviewer
            .checkout(REPO, "main")
            .await?
            .fetch(REPO, "refs/pull/1/head")
            .await?,
        sha
    );
    assert_eq!(
        s.app.get(&pr.path("pulls", "")).await?["head"]["repo"]["full_name"],
        fork
    );
    assert_eq!(
        s.app.get(&format!("/repos/{fork}")).await?["parent"]["full_name"],
        REPO
    );
    assert_eq!(
        s.app
            .get(&format!("/repos/{fork}/activity?ref=fix"))
            .await?[0]["after"],
        sha
    );
    assert_eq!(
        s.hooks("push").len(),
        1,
        "the App is not installed on the fork"
    );
    assert_fails(s.app.commit(&fork, "fix", "Meddle", &[]).await, "403");
    assert_fails(s.app.open_issue(&fork, "Meddle", "").await, "403");
    assert_fails(s.outsider.merge(&pr).await, "403");
    s.reviewer.merge(&pr).await?;
    assert_eq!(s.on_main(&["log", "-1", "--format=%an"]).await?, "outsider");
    s.conforms()
}

#[tokio::test]
async fn deleting_a_branch_closes_the_prs_on_it_unless_github_did_the_deleting() -> Result<()> {
    let s = Scene::new().await?;
    let (lower, upper) = (
        s.pr("lower").await?,
        s.pr_onto("users/author/upper", "lower").await?,
    );
    s.author.merge(&lower).await?;
    s.app.delete_branch(REPO, "lower").await?;
    assert!(!s.author.pr(&upper).await?.open);
    assert_fails(s.author.reopen(&upper).await, "422");
    s.app.delete_branch(REPO, "users/author/upper").await?;
    assert_fails(
        s.app.delete_branch(REPO, "lower").await,
        "Reference does not exist",
    );
    assert_fails(s.app.delete_branch(REPO, "main").await, "422");

    s.github.delete_branches_on_merge(REPO, true)?;
    let (lower, upper) = (s.pr("second").await?, s.pr_onto("third", "second").await?);
    s.author.merge(&lower).await?;
    let upper = s.author.pr(&upper).await?;
    assert_eq!((upper.open, upper.base_branch.as_str()), (true, "main"));
    assert_eq!(s.github.branch(REPO, "second")?, None);
    s.conforms()
}

#[tokio::test]
async fn a_head_pushed_straight_to_main_counts_as_merged() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    s.on_main(&[
        "push",
        &s.github.clone_url(REPO),
        "origin/topic:refs/heads/main",
    ])
    .await?;
    assert_eq!(s.author.pr(&pr).await?.merged_as, Some(s.head(&pr).await?));
    s.conforms()
}

#[tokio::test]
async fn setting_up_names_its_mistakes() -> Result<()> {
    let s = Scene::new().await?;
    assert_fails(s.github.create_repo("widget"), "not owner/name");
    assert_fails(s.github.create_repo(REPO), "already exists");
    assert_fails(s.github.add_user("author", &[]).map(drop), "taken");
    assert_fails(s.github.fork(REPO, "nobody"), "no user nobody");
    assert_fails(
        s.github.require_checks("acme/other", &[]),
        "no repository acme/other",
    );
    Ok(())
}
