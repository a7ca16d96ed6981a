//! Servers that hang, trickle or are slow, and what goes on meanwhile.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use anyhow::Result;
use axum::{body::Body, http::Uri, response::IntoResponse};
use futures_util::stream;
use landbot::engine::Reach;
use landbot_sandbox::{BOT_LOGIN, story::wait_for};
use serde_json::{Value, json};

use super::relay::Relay;
use crate::support::{
    scene::{COMPILER, OPEN, Scene, TESTS, assert_has},
    server::Server,
};

/// GitHub stops answering any request about the compiler that has `text` in it.
async fn github_hangs(text: &str) -> Result<()> {
    let scene = Scene::new("", "").await?;
    let relay = Relay::to(scene.github.url()).await?;
    let service = scene
        .serve("service", "", &[(scene.github.url(), &relay.url)])
        .await?;
    let mut trap = relay.trap(text);
    let waiting = scene.ask_to_land(COMPILER).await?;
    trap.sprung().await?;
    let elsewhere = scene.ask_to_land(TESTS).await?;
    scene.merging_of(&elsewhere).await?;
    assert!(!scene.is_merged(&waiting).await?);
    assert!(
        !service.log().contains("cannot reach"),
        "a request timed out first"
    );
    drop(trap);
    scene.merging_of(&waiting).await?;
    service.untroubled().await
}

/// Together, because each is mostly a wait.
#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_hangs_holds_up_only_its_own_repository() -> Result<()> {
    let (git, api) = (format!("/{COMPILER}.git/"), format!("/repos/{COMPILER}"));
    tokio::try_join!(
        github_hangs(&git),
        github_hangs(&api),
        github_hangs("\"compiler\"")
    )?;
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_are_answered_while_buildbot_trickles_and_the_branch_is_unknown() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let (is_trickling, tip, at) = (
        Arc::new(AtomicBool::new(false)),
        scene.tip(COMPILER),
        scene.github.now().timestamp(),
    );
    let switch = is_trickling.clone();
    let master = Server::start(move |_: &Uri| {
        let lists = json!({
            "builders": [{ "builderid": 1, "name": "steady", "masterids": [1] }],
            "builds": [{ "buildid": 1, "builderid": 1, "number": 1, "started_at": at, "complete_at": at, "results": 0, "properties": { "revision": [tip, ""] } }],
        });
        // Spaces go before the answer for as long as it trickles.
        let chunks = stream::unfold(Some((lists, switch.clone())), async |rest| {
            let (lists, switch) = rest?;
            if !switch.load(Relaxed) {
                return Some((anyhow::Ok(lists.to_string()), None));
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
            Some((Ok(" ".to_owned()), Some((lists, switch))))
        });
        Body::from_stream(chunks).into_response()
    })
    .await;
    let policy = format!(
        "repo = '{COMPILER}'\nbuildbot = '{}'\n[[builders]]\nnames = ['*']\nsource = 'buildbot'\n",
        master.url
    );
    std::fs::write(scene.dir().join("policies/acme-compiler.toml"), policy)?;
    let service = scene.serve("service", "", &[]).await?;
    let is_green = |status: &Value| status["branches"][0]["state"] == "green";
    service.status_when("a green branch", is_green).await?;

    is_trickling.store(true, Relaxed);
    let pr = (scene.approved(COMPILER, "A change", "", &[("docs/a", "text\n")])).await?;
    scene.is_answered(&pr, "land", "Queued").await?;
    let status = service.troubled_by("is taking more than").await?;
    assert_eq!(status["branches"][0]["state"], "unknown");
    scene.is_answered(&pr, "status", "**Unknown:**").await?;
    scene.merging_of(&pr).await?;

    is_trickling.store(false, Relaxed);
    service
        .status_when("a green branch again", is_green)
        .await?;
    service.untroubled().await
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_are_answered_while_a_push_hangs() -> Result<()> {
    let scene = Scene::green(OPEN).await?;
    let service = scene.serve("service", "", &[]).await?;
    let culprit = scene.land_typo().await?;
    scene.github.stall_requests_with("git-receive-pack");
    assert!(!scene.build_unseen("logged").await?);
    service.troubled_by("open Revert").await?;
    scene.is_answered(&culprit.pr, "status", "**Red**").await?;
    scene
        .is_answered(&culprit.pr, "mute logged 0s", "is not muted")
        .await?;
    assert!(scene.bot_prs(COMPILER).await?.is_empty());

    scene.github.stall(false);
    scene.revert_of("Add volume").await?;
    service.untroubled().await?;
    scene.only(COMPILER, "Revert").await.map(drop)
}

/// No answer comes while the engine waits for it, and polls keep coming between them.
#[tokio::test(flavor = "multi_thread")]
async fn a_change_lands_once_though_every_answer_is_slow() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let service = scene.serve("service", "", &[("200ms", "2s")]).await?;
    let pr = (scene.approved(TESTS, "A change", "", &[("docs/a", "text\n")])).await?;
    scene.reviewer.command(&pr, "/landbot land").await?;
    (scene.github).set_latency(landbot::sources::BRIEFLY + Duration::from_millis(50));
    service.logs("Done").await?;
    service.logs("done: merge").await?;
    scene.github.set_latency(Duration::ZERO);
    scene.merging_of(&pr).await?;
    let merges = scene
        .writes()
        .into_iter()
        .filter(|it| it.ends_with("/merge"));
    assert_eq!(merges.count(), 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_and_its_merge_read_no_unrelated_repository() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let queued = (scene.propose_as(&scene.author, TESTS, "Waits", "", &[("a", "text\n")])).await?;
    scene.say(&queued, "land").await?;
    let pr = (scene.approved(COMPILER, "A change", "", &[("docs/a", "text\n")])).await?;
    let id = scene.reviewer.command(&pr, "/landbot land").await?;
    let land = json!({
        "id": format!("github-{id:020}"), "on": pr.to_string(), "by": "reviewer",
        "at": scene.github.now(), "text": "/landbot land", "in_review": false,
    });
    (scene.store.add_commands(&[serde_json::from_value(land)?])).await?;
    scene.github.take_transcript();
    scene.engine.turn(Reach::Hinted).await?;
    for it in scene.github.take_transcript().by(BOT_LOGIN).exchanges {
        let asked = format!("{} {}", it.path, it.request.unwrap_or_default());
        assert!(
            !asked.contains(TESTS) && !asked.contains("\"tests\""),
            "{asked}"
        );
    }
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cancel_waits_for_no_other_repository_and_is_not_undone_by_it() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let change =
        (scene.propose_as(&scene.author, COMPILER, "A change", "", &[("a", "text\n")])).await?;
    let test = (scene.propose_as(&scene.author, TESTS, "A test", "", &[("a", "text\n")])).await?;
    scene.say(&change, "land").await?;
    (scene
        .reviewer
        .command(&test, &format!("/landbot land with {change}")))
    .await?;
    scene.reviewer.command(&change, "/landbot cancel").await?;
    (scene.github).fail_requests_with(&format!("{TESTS}/issues/comments"));
    scene.tick_in_trouble().await?;
    assert_has(&scene.status_on(&change).await?, &["cancelled by reviewer"]);

    scene.github.fail_requests(false);
    scene.reviewer.approve(&change).await?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&test).await?,
        &["was cancelled after you commented"],
    );
    assert!(!scene.is_merged(&change).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_is_written_is_not_shown_until_github_says_that_it_is_still_public() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let relay = Relay::to(scene.github.url()).await?;
    let service = scene
        .serve("service", "", &[(scene.github.url(), &relay.url)])
        .await?;
    let shown = async || -> Result<String> {
        let (status, commands) = (
            service.get("/api/v1/status"),
            service.get("/api/v1/commands"),
        );
        Ok(format!("{} {}", status.await?, commands.await?))
    };
    let shows = async |words: &str| {
        wait_for(words, || async {
            Ok(shown().await?.contains(words).then_some(()))
        })
        .await
    };
    let first = (scene.approved(COMPILER, "First", "", &[("docs/a", "text\n")])).await?;
    let second = (scene.approved(COMPILER, "Second", "", &[("docs/b", "text\n")])).await?;
    scene
        .is_answered(&first, "hold 1h earlier-reason", "until")
        .await?;
    shows("earlier-reason").await?;
    // The store has whole seconds, and withholds all of the one in which the doubt began.
    let second_of_hold = chrono::Utc::now().timestamp();
    wait_for("the next second", || async {
        Ok((chrono::Utc::now().timestamp() > second_of_hold).then_some(()))
    })
    .await?;

    let trap = relay.trap(&format!("GET /repos/{COMPILER} "));
    scene
        .is_answered(&second, "hold 1h later-reason", "until")
        .await?;
    let all = shown().await?;
    assert!(
        all.contains("earlier-reason") && !all.contains("later-reason"),
        "{all}"
    );
    drop(trap);
    shows("later-reason").await
}
