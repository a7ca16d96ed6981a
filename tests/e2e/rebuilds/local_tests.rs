//! `diagnose`, `blame` and `blame --verify` on failing tests, with a real CTest.

use serde_json::json;

use crate::support::{
    process::{landbot, run},
    repo::{Desk, edit},
    scene::assert_has,
};

const TEST: &str = "cp tests.cmake CTestTestfile.cmake && ctest --output-on-failure";
const TESTS: &str = "add_test(pours sh pour.sh)\nadd_test(boils true)\n";
/// It fails if there are too many cups, and on every third run of `~/runs`.
const POUR: &str = r#"echo >> ~/runs
[ "$(cat cups/* | wc -c)" -lt 100 ] || { echo 'error: the jug is empty'; exit 1; }
[ $(($(wc -c < ~/runs) % 3)) -ne 1 ]
"#;

/// `app`, with 8 commits after `good` and the log of a failed run. That of `culprit` breaks `pours`.
fn desk(culprit: Option<usize>) -> Desk {
    let desk = Desk::new();
    let start = [("tests.cmake", TESTS), ("pour.sh", POUR), ("cups/0", "x")];
    let mut history = vec![edit(0, "Start", &start)];
    for number in 1..=8 {
        let cups = "x".repeat(if Some(number) == culprit { 100 } else { 1 });
        let title = format!("Change {number}");
        history.push(edit(number, &title, &[(&format!("cups/{number}"), &cups)]));
    }
    desk.repo("app", &history);
    desk.fail("app", TEST);
    desk
}

#[tokio::test]
async fn the_commit_that_broke_a_flaky_test_is_named_only_by_runs() {
    let desk = desk(Some(5));
    let ran = run(landbot(&desk.path(""))
        .arg("diagnose")
        .arg(desk.path("log")))
    .await;
    let command = "to run it: ctest --output-on-failure -R '^pours$'";
    assert_has(
        &ran.out,
        &["test: pours failed", "the jug is empty", command],
    );

    let blame = desk.blame("app", &["good..", "--json"]).await.json();
    assert_ne!(blame["verdict"], "culprit");
    let ran = desk.blame("app", &["good..", "--verify", TEST]).await;
    assert_has(
        &ran.out,
        &["culprit ", "Change 5", "passes at its parent", "1 in 1000"],
    );
}

#[tokio::test]
async fn a_flake_names_nobody() {
    let arguments = ["good..", "--json", "--verify", TEST];
    let blame = desk(None).blame("app", &arguments).await.json();
    assert_eq!(
        json!([blame["verdict"], blame["suspects"]]),
        json!(["none", []])
    );
    assert_has(&blame["explanation"][0].to_string(), &["so it is flaky"]);
}
