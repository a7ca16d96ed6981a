//! What landbot spares itself when nothing that matters has happened.

use anyhow::{Context, Result};
use landbot::{engine::Reach, store::Hint};
use landbot_core::{PrNumber, PrRef, Span};
use landbot_sandbox::{Channel, Exchange, MAIN, story::wait_for};

use super::take_requests;
use crate::support::{breakage::*, scene::*};

/// A webhook about the compiler's main branch, or one of its pull requests, and the turn that follows.
async fn hear(scene: &mut Scene, event: &str, pull: Option<PrNumber>) -> Result<()> {
    scene.pass(1);
    let hint = Hint {
        event: event.to_owned(),
        repo: COMPILER.parse()?,
        pull,
        commit: None,
        branch: pull.is_none().then(|| MAIN.to_owned()),
        failed: None,
        is_private: false,
    };
    let now = scene.github.now();
    scene
        .store
        .receive(&now.to_string(), &hint, None, now)
        .await?;
    scene.engine.turn(Reach::Hinted).await
}

#[tokio::test(flavor = "multi_thread")]
async fn an_idle_poll_fetches_nothing_and_costs_no_rest_quota() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    scene.tick().await?;
    scene.tick().await?;
    let before = scene.github.spent().rest;
    scene.github.take_transcript();
    scene.tick().await?;
    let all = scene.github.transcript().exchanges;
    assert!(all.iter().all(|it| it.channel != Channel::Git), "{all:#?}");
    assert_eq!(scene.github.spent().rest, before, "{all:#?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn green_builds_and_other_peoples_pull_requests_wait_for_the_poll() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN).await?;
    let tip = Some(scene.tip(COMPILER).parse()?);
    take_requests(&scene);
    for (id, (event, pull, commit, failed)) in [
        ("workflow_run", None, tip.clone(), None),
        ("workflow_run", None, tip, Some("no builder")),
        (
            "status",
            None,
            Some("1".repeat(40).parse()?),
            Some("logged"),
        ),
        ("pull_request", Some(PrNumber(77)), None, None),
    ]
    .into_iter()
    .enumerate()
    {
        let hint = Hint {
            event: event.to_owned(),
            repo: COMPILER.parse()?,
            pull,
            commit,
            branch: None,
            failed: failed.map(str::to_owned),
            is_private: false,
        };
        let (id, now) = (id.to_string(), scene.github.now());
        scene.store.receive(&id, &hint, None, now).await?;
        scene.engine.turn(Reach::Hinted).await?;
        assert_eq!(take_requests(&scene).len(), 0, "{hint:?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_red_build_does_not_wait_for_the_poll() -> Result<()> {
    let (scene, service) = crate::service::without_polls(OPEN).await?;
    scene.github.set_webhook_url(Some(&service.webhook_url()));
    assert!(scene.build_unseen("logged").await?);
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    wait_for("the revert", || async {
        Ok(scene.opened(COMPILER, "Revert").await?.pop())
    })
    .await
    .map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_push_spares_a_change_that_waits_for_its_fix() -> Result<()> {
    let (mut scene, culprit, _) = Scene::reverted(OPEN).await?;
    assert!(scene.build("logged").await?);
    scene.tick().await?;
    let files = [(SOURCE, &*with_volume(RIGHT))];
    let title = "Reapply \"Add volume (#1)\"";
    scene.author.commit(COMPILER, MAIN, title, &files).await?;

    // To decide about the reapply would be to list the open pull requests again.
    let before = scene.github.spent().graphql;
    hear(&mut scene, "pull_request", Some(PrNumber(77))).await?;
    hear(&mut scene, "push", None).await?;
    assert_eq!(scene.github.spent().graphql, before);

    scene.tick().await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["**Reapplied**"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_approved_reapply_does_not_wait_for_the_poll() -> Result<()> {
    let (mut scene, _, draft) = Scene::reverted(OPEN).await?;
    assert!(scene.build("logged").await?);
    let files = [(SOURCE, &*with_volume(RIGHT))];
    (scene.author)
        .commit(COMPILER, &draft.head_branch, "Mend it", &files)
        .await?;
    scene.author.mark_ready(&draft.pr).await?;
    scene.tick().await?;
    scene.tick().await?;

    scene.reviewer.approve(&draft.pr).await?;
    let pr: PrRef = draft.pr.to_string().parse()?;
    hear(&mut scene, "pull_request_review", Some(pr.number)).await?;
    assert!(scene.is_merged(&draft.pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_wakes_a_change_that_waits_for_its_fix() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    scene.say(&culprit.pr, "pause").await?;
    scene
        .reviewer
        .merge(&scene.only(COMPILER, "Revert").await?.pr)
        .await?;
    scene.tick().await?;
    assert!(scene.opened(COMPILER, "Reapply").await?.is_empty());

    // It changes no record but the pause.
    let resume = serde_json::json!({
        "id": "resume", "on": COMPILER, "by": "reviewer", "at": scene.github.now(),
        "text": "/landbot resume", "in_review": false, "via": { "discord": { "user": "1" } },
    });
    scene
        .store
        .add_commands(&[serde_json::from_value(resume)?])
        .await?;
    scene.engine.turn(Reach::Hinted).await?;
    scene.only(COMPILER, "Reapply").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reminder_does_not_wait_for_the_poll() -> Result<()> {
    let (mut scene, culprit, _) = Scene::reverted(OPEN).await?;
    assert!(scene.build("logged").await?);
    hear(&mut scene, "push", None).await?;
    let said = scene.said_on(&culprit.pr).await?.len();

    let due = scene.engine.wake().context("nothing is due")?;
    scene.pass(Span::between(scene.github.now(), due).duration().as_secs() + 1);
    scene.engine.turn(Reach::Hinted).await?;
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), said + 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queued_revert_that_a_person_merges_has_landed_though_the_push_is_heard_first()
-> Result<()> {
    for is_own in [false, true] {
        let (mut scene, culprit) = Scene::red(OPEN).await?;
        let revert = match is_own {
            true => scene.only(COMPILER, "Revert").await?.pr,
            false => scene.revert_by_hand(&culprit).await?,
        };
        scene.say(&revert, "hold 1h").await?;
        scene.say(&revert, "land").await?;
        scene.reviewer.merge(&revert).await?;
        hear(&mut scene, "push", None).await?;
        let said = scene.said_on(&revert).await?.join("\n");
        assert!(
            !said.contains("Closed") && !said.contains("not landed"),
            "{said}"
        );
        scene.tick().await?;
        assert_has(&scene.status_on(&revert).await?, &["**Landed.**"]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_takes_one_query_for_each_look_and_a_poll_one_for_all_that_is_followed()
-> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    scene.land_typo().await?;
    scene.tick().await?;
    assert!(!scene.build_unseen("logged").await?);
    take_requests(&scene);
    scene.tick().await?;
    let before_push = take_requests(&scene).into_iter().take_while(|it| !it.wrote);
    let is_lookup = |it: &Exchange| {
        it.channel == Channel::GraphQl || it.query.contains(&("state".into(), "open".into()))
    };
    // Whether pull requests get checks is asked only now and then.
    let is_rare = |it: &Exchange| format!("{:?}", it.request).contains("workflows:");
    let lookups = before_push.filter(|it| is_lookup(it) && !is_rare(it));
    let lookups = Vec::from_iter(lookups.map(|it| it.path));
    assert_eq!(lookups, ["/graphql"; 2]);

    for file in ["docs/a", "docs/b", "docs/c"] {
        let pr = (scene.propose_as(&scene.author, COMPILER, "A change", "", &[(file, "text\n")]))
            .await?;
        scene.reviewer.command(&pr, "/landbot land").await?;
    }
    scene.tick().await?;
    scene.tick().await?;
    let before = scene.github.spent().graphql;
    scene.tick().await?;
    assert_eq!(scene.github.spent().graphql, before + 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_waits_has_no_earlier_one_read_while_the_cap_is_far() -> Result<()> {
    let (mut scene, _) = Scene::red(MERGE).await?;
    assert!(!scene.build("logged").await?);
    let earlier = scene.only(COMPILER, "Revert").await?;
    assert!(earlier.merged_as.is_some());
    let draft = scene.only(COMPILER, "Reapply").await?;
    scene.author.close(&draft.pr).await?;
    assert!(scene.build("logged").await?);
    scene.land_typo().await?;
    assert!(!scene.build("logged").await?);
    assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), 2);

    scene.after_hours(2).await?;
    take_requests(&scene);
    scene.tick().await?;
    let asked = format!(
        "{:?}",
        Vec::from_iter(take_requests(&scene).into_iter().map(|it| it.request))
    );
    assert!(asked.contains("pullRequest(number: "));
    assert!(!asked.contains(&format!("pullRequest(number: {})", earlier.pr.number)));
    Ok(())
}
