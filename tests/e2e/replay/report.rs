//! `landbot report`, beside a service that runs.

use anyhow::Result;
use landbot_sandbox::{MAIN, story::wait_for};
use serde_json::Value;

use crate::support::{
    breakage::*,
    process::{Service, run},
    scene::*,
};

const MARKUP: &str = "<script>alert(1)</script> \u{1b}[31m";

async fn report(scene: &Scene, flags: &[&str]) -> String {
    let until = (scene.github.now() + landbot_core::Span::hours(24)).to_rfc3339();
    let mut command = scene.cli(&["report", "--until", &until]);
    run(command.args(flags).env_remove("GITHUB_TOKEN"))
        .await
        .ok()
}

/// The report, once its one incident has a value at `key`.
async fn once_it_has(scene: &Scene, key: &str, flags: &[&str]) -> Result<Value> {
    wait_for(&format!("`{key}` in the report"), || async {
        let json = report(scene, &[flags, &["--json"]].concat()).await;
        let json: Value = serde_json::from_str(&json)?;
        Ok(Some(json).filter(|it| !it["incidents"][0][key].is_null()))
    })
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_has_its_own_record_in_which_titles_stay_text() -> Result<()> {
    let scene = Scene::green(OPEN).await?;
    let _service = Service::spawn(&scene.config_file(), &["--dry-run"]).await?;
    let typo = [(SOURCE, &*with_volume(TYPO))];
    let culprit = scene
        .neighbour
        .commit(COMPILER, MAIN, MARKUP, &typo)
        .await?;
    assert!(!scene.build_unseen("logged").await?);
    once_it_has(&scene, "revert_due", &["--dry-run"]).await?;
    scene.pass(2 * 3600);
    scene.neighbour.revert(COMPILER, MAIN, &culprit).await?;
    assert!(scene.build_unseen("logged").await?);
    let json = once_it_has(&scene, "recovered", &["--dry-run"]).await?;
    assert_eq!(json["operation"], "dry_run");

    let text = report(&scene, &["--dry-run", "--html", "record.html"]).await;
    let totals = "1 right, 0 wrong, 0 missed, 0 unknown";
    assert_has(&text, &[totals, "could have saved     2.0 h", TYPO]);
    let page = std::fs::read_to_string(scene.dir().join("record.html"))?;
    assert_has(&page, &["&lt;script&gt;", "<svg", "2.0 h", "which reverts"]);
    for live in ["<script", "<link", "src=", "url(", "@import", "\u{1b}"] {
        assert!(!page.contains(live) && !text.contains('\u{1b}'), "{live}");
    }
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn the_hours_that_its_own_revert_saved_need_a_baseline() -> Result<()> {
    let scene = Scene::green(MERGE).await?;
    let _service = Service::spawn(&scene.config_file(), &[]).await?;
    scene.land_typo().await?;
    for _ in 0..2 {
        assert!(!scene.build_unseen("logged").await?);
    }
    wait_for("the revert to land", || async {
        let reverts = scene.opened(COMPILER, "Revert").await?;
        Ok(reverts.into_iter().find_map(|it| it.merged_as))
    })
    .await?;
    assert!(scene.build_unseen("logged").await?);
    let json = once_it_has(&scene, "recovered", &[]).await?;
    let it = &json["incidents"][0];
    assert!(it["grade"] == "right" && it["by_landbot"] == true, "{it:#}");
    assert_eq!(json["hours"]["saved"], Value::Null);

    let text = report(&scene, &["--baseline", "3h"]).await;
    assert_has(
        &text,
        &["saved                3.0 h", "reverted by landbot"],
    );
    let later = scene.github.now().to_rfc3339();
    assert_has(
        &report(&scene, &["--since", &later]).await,
        &["0 incidents"],
    );
    Ok(())
}
