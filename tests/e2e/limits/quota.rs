//! GitHub's rate limits, and the reserve for reverts.

use anyhow::Result;
use landbot::{config::Config, github::GitHub, ports::Forge};
use landbot_core::{PrNumber, RepoName, record::Place};
use landbot_sandbox::Pr;
use serde_json::json;

use super::take_requests;
use crate::support::{assert_within_contract, scene::*};

/// The App's client alone, with an issue to comment on.
struct Client {
    scene: Scene,
    github: GitHub,
    repo: RepoName,
    issue: Pr,
}

impl Client {
    async fn new() -> Result<Self> {
        let scene = Scene::new("", "").await?;
        let (config, repo) = (Config::load(Some(&scene.config_file()))?, COMPILER.parse()?);
        let github = GitHub::as_app(&config.github, [&repo]).await?;
        let client = Self {
            github: github.with_clock(scene.clock()),
            issue: scene.author.open_issue(COMPILER, "Talk", "").await?,
            scene,
            repo,
        };
        client.read().await?;
        take_requests(&client.scene);
        Ok(client)
    }

    async fn read(&self) -> Result<()> {
        let who = "author".to_owned().into();
        self.github.can_write(&self.repo, &who).await.map(drop)
    }

    async fn query(&self) -> Result<()> {
        let pr = landbot::ports::Lookup::Pull(self.repo.pr(PrNumber(9)));
        self.github.look_up(&[pr]).await.map(drop)
    }

    async fn write(&self) -> Result<()> {
        let place = Place::Thread(self.repo.pr(PrNumber(self.issue.number.try_into()?)));
        self.github.comment(&place, None, "Hello").await??;
        Ok(())
    }

    fn statuses(&self) -> Vec<u16> {
        let requests = take_requests(&self.scene).into_iter();
        let to_api = requests.filter(|it| it.status != 401 && !it.path.starts_with("/app/"));
        to_api.map(|it| it.status).collect()
    }
}

#[track_caller]
fn assert_refused(result: Result<()>, words: &str) {
    assert_has(&format!("{:#}", result.unwrap_err()), &[words]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quota_that_is_used_up_is_left_alone_until_its_reset() -> Result<()> {
    let it = Client::new().await?;
    it.scene.github.set_rate_limit(1);
    let other = it.scene.github.as_app(COMPILER)?;
    let query = "{ repository(owner: \"acme\", name: \"compiler\") { name } }";
    other.graphql(query, json!({})).await?;
    it.statuses();

    // GraphQL refuses with 200. REST has a quota of its own, whose last request says that it was.
    for _ in 0..2 {
        assert_refused(it.query().await, "GraphQL points is used up");
    }
    it.write().await?;
    it.scene.pass(3599);
    assert_refused(it.read().await, "REST requests is used up");
    assert_refused(it.query().await, "GraphQL points is used up");
    assert_eq!(it.statuses(), [200, 201]);

    it.scene.pass(1);
    it.query().await?;
    it.write().await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_secondary_limit_is_waited_out_and_is_no_refusal() -> Result<()> {
    let it = Client::new().await?;
    it.scene.github.limit_writes(1, 500);
    it.write().await?;
    it.scene.pass(20);
    assert_refused(it.write().await, "secondary rate limit");
    assert_within_contract(&it.scene.github);
    it.scene.pass(39);
    assert_refused(it.read().await, "secondary rate limit");
    assert_eq!(it.statuses(), [201, 403]);
    it.scene.pass(1);
    it.write().await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_hours_501st_write_is_not_sent() -> Result<()> {
    let it = Client::new().await?;
    it.scene.github.limit_writes(80, 500);
    for _ in 0..500 {
        it.write().await?;
        it.scene.pass(1);
    }
    assert_refused(it.write().await, "writes is used up");
    it.read().await?;
    it.scene.pass(3100);
    it.write().await?;
    assert!(!it.statuses().contains(&403));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_request_that_keeps_failing_rests_ever_longer_and_holds_up_no_other() -> Result<()> {
    let it = Client::new().await?;
    it.scene.github.fail_requests(true);
    let mut sent_at = Vec::new();
    for second in 0..40 {
        assert!(it.read().await.is_err());
        sent_at.extend(it.statuses().iter().map(|_| second));
        it.scene.pass(1);
    }
    assert_eq!(sent_at, [0, 1, 2, 3, 5, 9, 17, 33]);
    it.scene.github.fail_requests(false);
    it.write().await?;
    assert_refused(it.read().await, "failed 8 times in a row");
    it.scene.pass(25);
    it.read().await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_last_of_the_quota_goes_to_a_revert() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    scene.tick().await?;
    let ordinary = (scene.approved(COMPILER, "A change", "", &[("docs/a", "text\n")])).await?;
    scene.reviewer.command(&ordinary, "/landbot land").await?;
    let culprit = scene.land_typo().await?;
    for _ in 0..2 {
        assert!(!scene.build_unseen("logged").await?);
    }
    scene.github.set_rate_limit(300);
    let other = scene.github.as_app(COMPILER)?;
    for _ in 0..245 {
        other.get(&format!("/repos/{COMPILER}")).await?;
    }
    take_requests(&scene);

    scene.tick_in_trouble().await?;
    scene.tick_in_trouble().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_eq!(revert.merged_as, Some(scene.tip(COMPILER)));
    let written = take_requests(&scene).into_iter().filter(|it| it.wrote);
    let written: Vec<String> = written.map(|it| it.path).collect();
    assert_eq!(
        written,
        [
            format!("/{COMPILER}.git/git-receive-pack"),
            format!("/repos/{COMPILER}/pulls"),
            revert.pr.path("pulls", "/merge")
        ]
    );
    let troubles = format!("{:?}", scene.engine.troubles());
    assert_has(&troubles, &["300 an hour", "kept for reverts"]);

    scene.after_hours(1).await?;
    assert!(scene.is_merged(&ordinary).await?);
    assert_has(&scene.status_on(&culprit.pr).await?, &["Reverted"]);
    scene.only(COMPILER, "Reapply").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn under_strain_a_comment_is_edited_every_ten_minutes_and_all_else_goes_on() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let files = [("a", "text\n")];
    let waiting = (scene.propose_as(&scene.author, COMPILER, "First", "", &files)).await?;
    scene.say(&waiting, "land").await?;
    scene.github.set_rate_limit(400);
    let other = scene.github.as_app(COMPILER)?;
    for _ in 0..110 {
        other.get(&format!("/repos/{COMPILER}")).await?;
    }
    scene.say(&waiting, "hold 1h first-reason").await?;
    assert_has(&scene.status_on(&waiting).await?, &["first-reason"]);
    scene.say(&waiting, "hold 2h second-reason").await?;
    assert!(!scene.status_on(&waiting).await?.contains("second-reason"));
    assert_has(&scene.notice_on(&waiting).await?, &["until"]);

    let ready = (scene.approved(COMPILER, "Second", "", &[("docs/a", "text\n")])).await?;
    scene.say(&ready, "land").await?;
    assert_has(&scene.status_on(&ready).await?, &["**Landed.**"]);

    scene.pass(600);
    scene.tick().await?;
    assert_has(&scene.status_on(&waiting).await?, &["second-reason"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn work_that_meets_a_secondary_limit_is_done_once_afterwards() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    scene.github.limit_writes(1, 500);
    for _ in 0..6 {
        scene.tick_in_trouble().await?;
        let requests = take_requests(&scene);
        let refused = requests.iter().skip_while(|it| it.status != 403);
        assert!(refused.count() <= 1, "{requests:#?}");
        scene.pass(60);
    }
    scene.github.limit_writes(80, 500);
    scene.tick().await?;
    scene.only(COMPILER, "Revert").await?;
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), 2);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn one_token_serves_for_reads_queries_writes_and_git() -> Result<()> {
    let it = Client::new().await?;
    it.query().await?;
    it.write().await?;
    it.github.git_token(&it.repo).await?;
    let sent = take_requests(&it.scene);
    assert!(sent.len() == 2 && !sent.iter().any(|it| it.path.starts_with("/app")));
    Ok(())
}
