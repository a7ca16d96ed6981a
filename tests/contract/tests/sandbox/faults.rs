use super::*;

#[tokio::test]
async fn a_write_can_be_applied_and_then_answered_with_500() -> Result<()> {
    let s = Scene::new().await?;
    let pr = s.pr("topic").await?;
    s.github.fail_after_writes(3);
    s.author.comment(&pr, "People are spared").await?;
    assert_fails(s.app.comment(&pr, "Once").await, "500");
    assert_eq!(s.app.comments(&pr).await?.len(), 2);
    assert_fails(s.app.commit(REPO, "mine", "Push", &[]).await, "500");
    assert!(s.github.branch(REPO, "mine")?.is_some());
    assert_fails(s.app.merge(&pr).await, "500");
    assert!(s.app.pr(&pr).await?.merged_as.is_some());
    s.app.comment(&pr, "The fault is spent").await?;
    s.conforms()
}

#[tokio::test]
async fn a_test_can_step_in_between_a_write_and_its_answer() -> Result<()> {
    let s = Scene::new().await?;
    let mut writes = s.github.hold_writes();
    let app = s.app.clone();
    let service = tokio::spawn(async move {
        app.commit(REPO, "mine", "Push", &[("b.txt", "b\n")])
            .await?;
        let pr = app
            .open(
                REPO,
                NewPr {
                    draft: true,
                    ..NewPr::new("mine", "Mine", "")
                },
            )
            .await?;
        app.mark_ready(&pr).await?;
        app.comment(&pr, "Never sent").await
    });
    let push = writes.next().await.unwrap();
    assert!(push.path.ends_with("git-receive-pack") && s.github.branch(REPO, "mine")?.is_some());
    assert!(s.author.prs(REPO).await?.is_empty());
    drop(push);
    assert_eq!(writes.next().await.unwrap().path, format!("{API}/pulls"));
    let ready = writes.next().await.unwrap();
    assert_eq!(
        (ready.method.as_str(), ready.path.as_str()),
        ("POST", "/graphql")
    );
    service.abort();
    assert!(service.await.unwrap_err().is_cancelled());
    drop((ready, writes));

    let pr = s.author.prs(REPO).await?.remove(0);
    assert!(!pr.draft);
    s.app.comment(&pr.pr, "Restarted").await?;
    assert_eq!(s.author.comments(&pr.pr).await?.len(), 1);
    s.conforms()
}

#[tokio::test]
async fn a_stall_holds_the_app_alone() -> Result<()> {
    let s = Scene::new().await?;
    let issue = s.author.open_issue(REPO, "Talk", "").await?;
    s.github.stall(true);
    let person = async {
        for _ in 0..3 {
            s.author.comment(&issue, "Person").await?;
        }
        s.github.stall(false);
        Ok(())
    };
    tokio::try_join!(biased; s.app.comment(&issue, "App"), person)?;
    assert_eq!(s.author.comments(&issue).await?[3].body, "App");
    s.conforms()
}

#[tokio::test]
async fn expired_tokens_fail_for_the_api_and_for_git() -> Result<()> {
    let s = Scene::new().await?;
    s.github.expire_tokens();
    assert_eq!(status_of(&s.app, API).await?, 401);
    assert_fails(s.app.commit(REPO, "mine", "Push", &[]).await, "Username");
    assert_eq!(status_of(&s.author, API).await?, 200);
    assert_eq!(status_of(&s.github.as_app(REPO)?, API).await?, 200);
    s.conforms()
}

#[tokio::test]
async fn the_transcript_counts_round_trips() -> Result<()> {
    let s = Scene::new().await?;
    s.github.take_transcript();
    s.github.set_latency(Duration::from_millis(1));
    s.app.get(API).await?;
    // Three held writes are sure to overlap.
    let mut writes = s.github.hold_writes();
    let gather = async {
        let _held = [
            writes.next().await,
            writes.next().await,
            writes.next().await,
        ];
        Ok(())
    };
    let open = || s.app.open_issue(REPO, "Talk", "");
    tokio::try_join!(open(), open(), open(), gather)?;
    s.author.get(API).await?;
    let all = s.github.transcript();
    let apps = all.by("landbot[bot]");
    assert_eq!(
        (apps.exchanges.len(), apps.round_trips(), all.round_trips()),
        (4, 2, 3)
    );
    assert_eq!(
        apps.exchanges
            .iter()
            .filter(|exchange| exchange.wrote)
            .count(),
        3
    );
    Ok(())
}

#[tokio::test]
async fn by_default_time_is_real_and_nothing_is_recorded() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let github = Sandbox::start(dir.path(), Options::default()).await?;
    github.create_repo(REPO)?;
    let person = github.add_user("person", &[])?;
    let issue = person.open_issue(REPO, "Talk", "").await?;
    person.comment(&issue, "First").await?;
    person.command(&issue, "Second").await?;
    let comments = person.comments(&issue).await?;
    assert!(comments[0].updated_at < comments[1].updated_at);
    assert!(
        github.now() <= chrono::Utc::now(),
        "it waited, and did not skip ahead"
    );
    assert!(github.transcript().exchanges.is_empty() && github.transcript().webhooks.is_empty());
    Ok(())
}
