//! Failing tests and crashes are incidents like any other, and the record gives them apart from build errors.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Site, browser::Browser};
use crate::support::{
    failing_tests::{CRASH, GTEST_FILE, OPEN_FOR_TESTS, gtest_log},
    process::run,
    scene::{Scene, assert_has},
};

fn rights(record: &Value) -> Value {
    json!([record["builds"]["right"], record["tests"]["right"]])
}

#[tokio::test(flavor = "multi_thread")]
async fn the_page_a_report_and_a_replay_grade_tests_and_crashes_apart_from_builds() -> Result<()> {
    let (mut scene, _) = Scene::red(OPEN_FOR_TESTS).await?;
    scene.merge_revert_and_pass().await?;
    let (site, browser) = (Site::of(&scene).await?, Browser::start().await?);
    for (title, file, log, words) in [
        (
            "Test areas",
            GTEST_FILE,
            &*gtest_log(2),
            ["2 failing tests", "Area.Case1"],
        ),
        (
            "Grow types",
            "lib/Type.cpp",
            CRASH,
            ["(crash)", "Width > 0"],
        ),
    ] {
        scene.break_with(title, file, log).await?;
        let shown = [
            words[0],
            words[1],
            "Culprit",
            title,
            "is open as",
            "EXPECT_EQ",
        ];
        browser
            .expect(&site.incident_page().await?, title, &shown, &[])
            .await?;
        scene.pass(600);
        scene.merge_revert_and_pass().await?;
    }
    assert_eq!(rights(&site.api("record").await?), json!([1, 2]));
    browser.check(&site.at(""), "record").await?;
    let rows = ["Build errors\t1\t0\t0\t0", "Tests and crashes\t2\t0\t0\t0"];
    assert_eq!(browser.all(".record tbody tr", "innerText").await?, rows);

    std::fs::create_dir_all(scene.dir().join("service"))?;
    std::os::unix::fs::symlink(&scene.database, scene.dir().join("service/landbot.db"))?;
    let (until, file) = (
        scene.github.now().to_rfc3339(),
        scene.dir().join("record.html"),
    );
    let page = format!("file://{}", file.display());
    for command in [&["report"][..], &["replay", "--pace", "0s"]] {
        let period = [command, &["--since", "1h", "--until", &until]].concat();
        let record = run(scene.cli(&period).arg("--json")).await.json();
        assert_eq!(rights(&record), json!([1, 2]), "{record:#}");
        let [builds, tests, all] = [
            &record["builds"]["hours_red"],
            &record["tests"]["hours_red"],
            &record["hours"]["red"],
        ]
        .map(|it| it.as_f64().unwrap());
        assert!(
            tests > 0.3 && (builds + tests - all).abs() < 1e-6,
            "{record:#}"
        );
        let parts = [
            "Build errors: 1 (1 right",
            "Tests and crashes: 2 (2 right",
            "2 failing tests",
            "(by author)",
        ];
        assert_has(
            &run(scene.cli(&period).arg("--html").arg(&file)).await.ok(),
            &parts,
        );
        let shown = ["Tests and crashes\t2\t0", "2 failing tests", "“Grow types"];
        browser.expect(&page, command[0], &shown, &[]).await?;
    }

    let empty = [
        "report",
        "--since",
        &until,
        "--until",
        &until,
        "--html",
        "record.html",
    ];
    run(&mut scene.cli(&empty)).await.ok();
    browser
        .expect(&page, "empty-report", &["0 incidents"], &["1 incident"])
        .await?;
    Ok(browser.page.close().await?)
}
