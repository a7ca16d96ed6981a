//! The whole story, played against the real binary.

use std::collections::BTreeSet;

use anyhow::Result;
use landbot::store::{Location, Store};
use landbot_core::{Time, model::Revision};
use landbot_sandbox::{
    BOT_LOGIN, Options, WebhookFault,
    story::{ActionsLab, Lab, PROJECT, SUITE, Stage, play, verify_ending},
};
use tempfile::TempDir;

use crate::support::{
    assert_within_contract,
    lab::{BuildbotLab, Codebases, Release},
    postgres::{PgBouncer, Postgres},
    process::{Service, landbot, run},
    proxy::Proxy,
};

async fn stage() -> Result<(TempDir, Stage)> {
    let dir = tempfile::tempdir()?;
    let stage = Stage::set_with(
        dir.path(),
        Options {
            record: true,
            ..Options::default()
        },
    )
    .await?;
    Ok((dir, stage))
}

async fn start(stage: &Stage) -> Result<Service> {
    let service = Service::spawn(&stage.write_config("127.0.0.1:0".parse()?, None)?, &[]).await?;
    stage.github.set_webhook_url(Some(&service.webhook_url()));
    Ok(service)
}

async fn play_out(stage: &Stage, lab: &impl Lab) -> Result<()> {
    play(stage, lab, |line| eprintln!("{line}")).await
}

/// Each repository has one revert and one draft of landbot's, and no comment or merge was made twice.
async fn assert_nothing_doubled(stage: &Stage) -> Result<()> {
    for repo in [PROJECT, SUITE] {
        let prs = stage.reviewer.prs(repo).await?;
        let own: Vec<&str> = prs
            .iter()
            .filter(|pr| pr.author == BOT_LOGIN)
            .filter_map(|pr| pr.title.split(' ').next())
            .collect();
        assert_eq!(own, ["Revert", "Reapply"], "{repo}");
        for pr in &prs {
            let comments = stage.reviewer.comments(&pr.pr).await?;
            let markers: Vec<&str> = comments
                .iter()
                .filter(|it| it.author == BOT_LOGIN)
                .filter_map(|it| it.body.lines().last())
                .collect();
            assert_eq!(
                markers.len(),
                markers.iter().collect::<BTreeSet<_>>().len(),
                "{:?}: {markers:?}",
                pr.pr
            );
        }
    }
    let sent = stage.github.transcript().by(BOT_LOGIN).exchanges;
    let merges: Vec<&str> = sent
        .iter()
        .filter(|it| it.path.ends_with("/merge"))
        .map(|it| it.path.as_str())
        .collect();
    assert_eq!(
        (merges.len(), merges.iter().collect::<BTreeSet<_>>().len()),
        (6, 6),
        "{merges:?}"
    );
    assert_eq!(
        sent.iter()
            .filter(|it| it.method == "POST" && it.path.ends_with("/pulls"))
            .count(),
        4
    );
    Ok(())
}

async fn assert_incidents_end(service: &Service) -> Result<()> {
    let all_ended = || async {
        let all = service.get("/api/v1/incidents").await?["incidents"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        Ok(all
            .iter()
            .all(|incident| !incident["ended"].is_null())
            .then_some(all))
    };
    let incidents = landbot_sandbox::story::wait_for("the incidents to end", all_ended).await?;
    let mut found: Vec<String> = incidents
        .iter()
        .map(|it| {
            format!(
                "{} {} {}",
                it["class"], it["verdict"], it["suspects"][0]["repo"]
            )
            .replace('"', "")
        })
        .collect();
    found.sort();
    assert_eq!(
        found,
        [
            format!("compile culprit {PROJECT}"),
            format!("configure culprit {SUITE}")
        ]
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_demo_plays_it() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let narration = run(landbot(dir.path()).args(["demo", "--dir", "a demo"]))
        .await
        .ok();
    assert!(
        narration.contains("CMake Error at cmake/modules/TestSuite.cmake"),
        "{narration}"
    );
    verify_ending(&dir.path().join("a demo"))?;
    run(landbot(dir.path()).args(["demo", "--dir", "a demo"]))
        .await
        .fails(2, &["earlier demo", "--dir"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_plays_on_a_real_buildbot_3() -> Result<()> {
    play_on_buildbot(Release::V3, Codebases::One).await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_plays_on_a_real_buildbot_4_with_codebases() -> Result<()> {
    play_on_buildbot(Release::V4, Codebases::Two).await
}

async fn play_on_buildbot(release: Release, codebases: Codebases) -> Result<()> {
    let (dir, stage) = stage().await?;
    let (lab, proxy) = (
        BuildbotLab::start(&stage, release, codebases).await?,
        Proxy::start().await?,
    );
    let config = stage.write_config("127.0.0.1:0".parse()?, Some(lab.url()))?;
    let service =
        Service::spawn_under(&["env", &proxy.variable("http_proxy")], &config, &[]).await?;
    stage.github.set_webhook_url(Some(&service.webhook_url()));
    let service = service.ready().await?;
    play_out(&stage, &lab).await?;
    proxy.assert_carried(&stage.github, lab.url())?;
    assert_incidents_end(&service).await?;
    assert_nothing_doubled(&stage).await?;
    assert_within_contract(&stage.github);

    // For one builder the policy names no step that shows the suite's commit.
    let store =
        Store::open_to_read(&Location::Sqlite(dir.path().join("service/landbot.db"))).await?;
    let incidents = store.state(Time::default()).await?.incidents;
    let streaks = incidents.values().flat_map(|it| &it.streaks);
    let revisions = Vec::from_iter(streaks.flat_map(|it| it.first.revisions.values()));
    let are_exact = revisions.iter().all(|it| matches!(it, Revision::Exact(_)));
    assert_eq!(are_exact, codebases == Codebases::Two, "{revisions:?}");

    let doctor = ["doctor", "--json", "--config", "landbot.toml"];
    let report = run(landbot(dir.path()).args(doctor)).await.json();
    let checks = report["checks"].as_array().unwrap().iter();
    let last_builds = Vec::from_iter(checks.filter(|it| it["check"] == "last-build"));
    let are_understood = (last_builds.iter())
        .all(|it| it["outcome"] == "ok" && !it["detail"].to_string().contains(": 0 steps"));
    assert!(!last_builds.is_empty() && are_understood, "{report:#}");

    // The CLI comes to the same verdicts afterwards, from the address of each red build alone.
    for incident in service.get("/api/v1/incidents").await?["incidents"]
        .as_array()
        .unwrap()
    {
        let cli = |verb: &str, build: &serde_json::Value| {
            let mut command = landbot(dir.path());
            command
                .args([
                    verb,
                    build["url"].as_str().unwrap(),
                    "--json",
                    "--config",
                    "landbot.toml",
                ])
                .env("GITHUB_TOKEN", stage.reviewer.token());
            command
        };
        for build in incident["builds"].as_array().unwrap() {
            assert_eq!(
                run(&mut cli("diagnose", build)).await.json()["class"],
                incident["class"]
            );
            let blame = run(&mut cli("blame", build)).await.json();
            assert_eq!(
                (&blame["verdict"], &blame["suspects"][0]["sha"]),
                (&incident["verdict"], &incident["suspects"][0]["sha"]),
                "{blame:#}"
            );
        }
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_ends_the_same_with_every_webhook_dropped() -> Result<()> {
    let (_dir, stage) = stage().await?;
    stage.github.set_webhook_fault(WebhookFault::Drop);
    let lab = ActionsLab::start(&stage)?;
    let service = start(&stage).await?.ready().await?;
    play_out(&stage, &lab).await?;
    assert_incidents_end(&service).await?;
    assert_nothing_doubled(&stage).await?;
    assert_within_contract(&stage.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_ends_the_same_when_the_service_is_killed_after_each_write() -> Result<()> {
    let (_dir, stage) = stage().await?;
    let lab = ActionsLab::start(&stage)?;
    let mut service = start(&stage).await?.ready().await?;
    let mut writes = stage.github.hold_writes();
    let mut story = std::pin::pin!(play_out(&stage, &lab));
    let mut kills = 0;
    let ended = loop {
        // Each write has been applied, and the service dies before it hears so.
        let write = tokio::select! {
            ended = &mut story => break ended,
            write = writes.next() => write,
        };
        service.kill().await?;
        drop(write);
        kills += 1;
        service = start(&stage).await?;
    };
    ended?;
    drop(writes);
    // Six merges, four pushes and four pull requests, and the comments besides.
    assert!(kills > 14, "only {kills} writes");
    assert_incidents_end(&service).await?;
    assert_nothing_doubled(&stage).await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_ends_the_same_on_postgresql_and_pgbouncer_when_the_leader_is_killed() -> Result<()> {
    let ((dir, stage), server) = (stage().await?, Postgres::start().await?);
    let lab = ActionsLab::start(&stage)?;
    let config = std::fs::read_to_string(stage.write_config("127.0.0.1:0".parse()?, None)?)?;
    let direct = server.create("landbot").await?;
    let pooler = server.behind_pgbouncer(PgBouncer::IGNORES).await?;
    let instance = async |number: usize| {
        // Of the four that lead in turn, only the second connects directly.
        let url = match number {
            1 => direct.clone(),
            _ => pooler.url(&direct),
        };
        let file = dir.path().join(format!("{number}.toml"));
        let config = config.replace("/service\"", &format!("/service{number}\""));
        std::fs::write(
            &file,
            format!("{config}[database]\nurl = '{url}'\nlease = '5s'\n"),
        )?;
        let service = Service::spawn(&file, &[]).await?;
        stage.github.set_webhook_url(Some(&service.webhook_url()));
        anyhow::Ok(service)
    };
    let mut leader = instance(0).await?.ready().await?;
    let mut other = instance(1).await?.ready().await?;
    let mut writes = stage.github.hold_writes();
    let mut story = std::pin::pin!(play_out(&stage, &lab));
    // The first revert's opening and merge, and the opening of the reapply, are applied and never answered.
    for (number, fatal) in (2..).zip(["/pulls", "/merge", "/pulls"]) {
        let write = loop {
            tokio::select! {
                ended = &mut story => panic!("it ended early: {ended:?}"),
                Some(write) = writes.next() => if write.path.ends_with(fatal) { break write },
            }
        };
        leader.kill().await?;
        drop(write);
        other.logs("this instance holds the lease").await?;
        (leader, other) = (other, instance(number).await?);
    }
    drop(writes);
    story.await?;
    verify_ending(dir.path())?;
    assert_incidents_end(&other).await?;
    assert_nothing_doubled(&stage).await
}
