//! What a replay sees, and what it asks of the services.

use anyhow::Result;
use landbot_core::{Span, Time};
use landbot_sandbox::{Channel, Conclusion, Exchange, MAIN, Step};
use serde_json::{Value, json};

use super::time;
use crate::support::{
    process::{Ran, run},
    scene::*,
};

/// A scene's time runs ahead of the real one, so the end must be given.
async fn replay_until(scene: &Scene, until: Time) -> Ran {
    let until = until.to_rfc3339();
    let flags = ["--since", "1h", "--until", &until, "--pace", "0s", "--json"];
    run(scene.cli(&["replay"]).args(flags)).await
}

async fn replay(scene: &Scene) -> Ran {
    replay_until(scene, scene.github.now()).await
}

fn drop_cache(scene: &Scene) -> Result<()> {
    Ok(std::fs::remove_dir_all(scene.dir().join("service/replay"))?)
}

#[tokio::test(flavor = "multi_thread")]
async fn it_decides_as_it_would_have_before_the_rest_happened() -> Result<()> {
    let scene = Scene::new("", "[revert]\nopt_out_label = \"keep\"").await?;
    let own_policy = [(".github/landbot.toml", "[revert]\nmode = \"observe\"\n")];
    scene.land(TESTS, "Only observe", "", &own_policy).await?;
    assert!(scene.build_unseen("silent").await?);
    let broken = TEST_TEXT.replace("area(2, 2)", "area(2, two)");
    let culprit = scene.land(TESTS, "Use two", "", &[(TEST, &broken)]).await?;
    scene.innocent(COMPILER).await?;
    assert!(!scene.build_unseen("silent").await?);
    let red = Span::seconds(1).before(scene.github.now());
    scene.pass(600);
    let moment = scene.github.now();
    let at_the_time = replay(&scene).await.json()["incidents"].take();

    // Each of these, had it been known, would have stopped the naming or the revert.
    scene.pass(1);
    scene.reviewer.label(&culprit.pr, "keep").await?;
    let body = format!("This is the companion of {}.", culprit.pr);
    let other = scene.approved(COMPILER, "Add two", &body, &[("two", "2")]);
    let other = other.await?;
    let body = format!("Depends-On: {other}");
    scene.author.set_body(&culprit.pr, &body).await?;
    scene.pass(2 * 3600);
    scene.neighbour.revert(TESTS, MAIN, &culprit.sha).await?;
    let reverted = scene.github.now();
    assert!(scene.build_unseen("silent").await?);

    drop_cache(&scene)?;
    let afterwards = replay_until(&scene, moment).await.json();
    assert_eq!(afterwards["incidents"], at_the_time);
    assert_eq!(at_the_time[0]["grade"], "unknown");
    let too_early = replay_until(&scene, Span::seconds(1).before(red)).await;
    assert_eq!(too_early.json()["incidents"], json!([]));

    let whole = replay(&scene).await.json();
    let it = &whole["incidents"][0];
    assert_eq!(it["grade"], "right", "{whole:#}");
    assert_eq!(it["culprits"][0]["sha"], culprit.sha);
    let course = ["opened", "named", "revert_due", "mended"].map(|key| time(&it[key]));
    assert_eq!(course, [red, red, red, reverted]);
    let hours = (reverted - red).num_seconds() as f64 / 3600.0;
    let saved = whole["hours"]["could_have_saved"].as_f64().unwrap();
    assert!((saved - hours).abs() < 1e-6, "{saved} {hours}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_goes_on_from_where_it_was_stopped_and_reads_each_log_once() -> Result<()> {
    let scene = Scene::green("").await?;
    let culprit = scene.land_typo().await?;
    for _ in 0..3 {
        assert!(!scene.build_unseen("logged").await?);
    }
    scene.neighbour.revert(COMPILER, MAIN, &culprit.sha).await?;
    assert!(scene.build_unseen("logged").await?);
    let is_log = |it: &Exchange| it.path.ends_with("/logs") && it.status == 302;
    let logs_read = || -> Vec<String> {
        let exchanges = scene.github.take_transcript().exchanges.into_iter();
        exchanges.filter(is_log).map(|it| it.path).collect()
    };
    scene.github.take_transcript();
    let whole = replay(&scene).await.json()["incidents"].take();
    assert_eq!(whole[0]["grade"], "right");
    let mut asked = scene.github.transcript().exchanges;
    asked.retain(|it| it.channel == Channel::Rest);
    let all = logs_read();
    assert_eq!(all.len(), 5);

    drop_cache(&scene)?;
    let before_third = asked.iter().position(|it| it.path == all[2]).unwrap();
    scene.github.set_rate_limit(before_third as u64);
    let stopped = replay(&scene).await;
    assert_eq!((stopped.code, stopped.out.as_str()), (1, ""));
    assert_has(&stopped.err, &["rate limit", "goes on from"]);
    assert_eq!(logs_read(), all[..2]);

    scene.github.set_rate_limit(5000);
    for left in [&all[2..], &[]] {
        assert_eq!(replay(&scene).await.json()["incidents"], whole);
        assert_eq!(logs_read(), left);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_reads_past_a_page_of_runs_and_says_which_logs_have_expired() -> Result<()> {
    let scene = Scene::new("", "").await?;
    assert!(scene.build_unseen("silent").await?);
    let first = scene.land_typo().await?;
    assert!(!scene.build_unseen("silent").await?);
    scene.neighbour.revert(COMPILER, MAIN, &first.sha).await?;
    assert!(scene.build_unseen("silent").await?);
    scene.github.expire_logs();

    let second = scene.land_typo().await?;
    assert!(!scene.build_unseen("silent").await?);
    scene.neighbour.revert(COMPILER, MAIN, &second.sha).await?;
    for _ in 0..110 {
        let building = scene.start_build("silent", &scene.tip(COMPILER))?;
        let passed = Step::new("Build compiler", Conclusion::Success, "");
        scene.finish_with(building, vec![passed])?;
    }
    let report = replay(&scene).await.json();
    let incidents = report["incidents"].as_array().unwrap();
    let found: Vec<(&Value, &Value)> = (incidents.iter())
        .map(|it| (&it["grade"], &it["culprits"][0]["sha"]))
        .collect();
    assert_eq!(found, [(&json!("right"), &json!(second.sha))]);
    assert_has(&report["gaps"].to_string(), &["1 ", "expired"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_refuses_a_wrong_call_before_it_reads_anything() -> Result<()> {
    let scene = Scene::new("", "").await?;
    scene.github.take_transcript();
    let call = |flags: &'static [&str]| async { run(scene.cli(&["replay"]).args(&*flags)).await };
    call(&["--since", "1d", "--until", "2d"])
        .await
        .fails(2, &["--since", "before --until"]);
    call(&["--html", "no/such/page.html"])
        .await
        .fails(2, &["no/such/page.html"]);
    let unreadable = call(&["--since", "a while"]).await;
    assert!(unreadable.code == 2 && unreadable.err.contains("like 30d"));
    std::fs::remove_file(scene.dir().join("policies/acme-compiler.toml"))?;
    call(&[]).await.fails(2, &["no policy names a builder"]);
    assert!(scene.github.transcript().exchanges.is_empty());
    Ok(())
}
