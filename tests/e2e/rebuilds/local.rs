//! `landbot blame --verify`, on generated histories with a real compiler.

use std::process::Stdio;

use anyhow::Result;
use landbot_sandbox::story::wait_for;
use serde_json::{Value, json};

use crate::support::{
    process::run,
    repo::{Desk, edit},
    scene::assert_has,
};

const COMMITS: usize = 32;
/// The number of lanes comes from data files, of which the log says nothing.
const BUILD: &str = "cc -fsyntax-only -DLANES=$(cat data/* | wc -c) main.c";
const MAIN: &str =
    "_Static_assert(LANES < 100, \"too many\");\n\nint main(void) {\n  return 0;\n}\n";

enum Break {
    Typo,
    Data,
}

/// `app`, with 32 commits after `good`. That of number `culprit` breaks the build.
fn desk(culprit: usize, how: Break) -> Desk {
    let desk = Desk::new();
    let mut history = vec![edit(0, "Start", &[("main.c", MAIN), ("data/0", "x")])];
    for number in 1..=COMMITS {
        let data = format!("data/{number}");
        let (path, text) = match how {
            _ if number != culprit => (data.as_str(), "x".to_owned()),
            Break::Typo => ("main.c", MAIN.replace("return 0", "return zero")),
            Break::Data => (data.as_str(), "x".repeat(100)),
        };
        history.push(edit(number, &format!("Change {number}"), &[(path, &text)]));
    }
    desk.repo("app", &history);
    desk.fail("app", BUILD);
    desk
}

/// The answer, and how often the command ran.
async fn verify(desk: &Desk, command: &str) -> (Value, usize) {
    desk.sh("", ": > runs");
    let counted = format!("echo >> ~/runs; {command}");
    let ran = desk
        .blame("app", &["good..", "--json", "--verify", &counted])
        .await;
    let runs = std::fs::read(desk.path("runs")).unwrap().len();
    assert_has(&ran.err, &[&format!("rebuild {runs}: ")]);
    let blame = ran.json();
    assert_eq!(blame["rebuilds"].as_array().map(Vec::len), Some(runs));
    (blame, runs)
}

#[track_caller]
fn assert_proved(blame: &Value, title: &str) {
    let top = &blame["suspects"][0];
    assert_eq!(
        json!([blame["verdict"], top["title"], top["evidence"][0]["kind"]]),
        json!(["culprit", title, "rebuilt"]),
        "{blame:#}"
    );
}

#[track_caller]
fn assert_unsure(blame: &Value, why: &str) {
    assert_ne!(blame["verdict"], "culprit", "{blame:#}");
    assert_has(&blame["explanation"][0].to_string(), &["Unsure after", why]);
}

#[tokio::test]
async fn a_culprit_that_the_log_ranks_first_takes_two_builds() {
    for culprit in [1, 19, COMMITS] {
        let (blame, runs) = verify(&desk(culprit, Break::Typo), BUILD).await;
        assert_proved(&blame, &format!("Change {culprit}"));
        assert_eq!(runs, 2);
    }
}

#[tokio::test]
async fn a_culprit_with_no_evidence_takes_at_most_seven() {
    for culprit in 1..=COMMITS {
        let desk = desk(culprit, Break::Data);
        assert_eq!(
            desk.blame("app", &["good..", "--json"]).await.json()["suspects"],
            json!([])
        );
        let (blame, runs) = verify(&desk, BUILD).await;
        assert_proved(&blame, &format!("Change {culprit}"));
        assert!(runs <= 7, "{runs} builds for commit {culprit}");
    }
}

#[tokio::test]
async fn a_flaky_command_gives_no_culprit() {
    let desk = desk(11, Break::Data);
    for odd in [0, 1] {
        let flaky =
            format!("cc -fsyntax-only -DLANES=$((($(wc -c < ~/runs) + {odd}) % 2 * 100)) main.c");
        assert_unsure(
            &verify(&desk, &flaky).await.0,
            "passed at or after a commit where another failed",
        );
    }
}

#[tokio::test]
async fn another_error_is_no_failure() {
    let desk = desk(19, Break::Typo);
    for command in [
        "cc -fsyntax-only -DLANES=100 -Dzero=0 main.c | cat",
        "no-such-tool",
    ] {
        let (blame, runs) = verify(&desk, command).await;
        assert_unsure(&blame, "another error");
        assert_eq!((&blame["verdict"], runs), (&json!("suspects"), 4));
    }
    let ran = desk
        .blame("app", &["good..", "--verify", "no-such-tool"])
        .await;
    assert_has(&ran.err, &["fails for another reason", "no-such-tool"]);
}

#[tokio::test]
async fn rebuilds_that_contradict_the_log_take_its_verdict_away() {
    let desk = desk(19, Break::Typo);
    assert_eq!(
        desk.blame("app", &["good..", "--json"]).await.json()["verdict"],
        "culprit"
    );
    assert_unsure(&verify(&desk, "true").await.0, "does not reproduce");
    assert_unsure(
        &verify(&desk, "cat ~/log; false").await.0,
        "before the range too",
    );

    let later = verify(&desk, "! test -f data/25 || cat ~/log").await.0;
    assert_proved(&later, "Change 25");
    assert_has(
        &later["explanation"][1].to_string(),
        &["The log pointed to"],
    );
}

#[tokio::test]
async fn the_target_comes_in_a_variable_and_only_if_it_is_plain() {
    let desk = desk(19, Break::Typo);
    desk.sh("", "mv log error");
    for (target, passed) in [
        ("obj/main.c.o", "obj/main.c.o"),
        ("$(id)main.c.o", ""),
        ("-fmain.c.o", ""),
    ] {
        desk.sh(
            "",
            &format!(": > given; echo 'FAILED: {target}' | cat - error > log"),
        );
        verify(
            &desk,
            &format!("echo \"$LANDBOT_CLASS:$LANDBOT_TARGET\" >> ~/given; {BUILD}"),
        )
        .await;
        assert_eq!(desk.sh("", "sort -u given"), format!("compile:{passed}"));
    }
}

#[tokio::test]
async fn of_two_commits_that_collide_across_repositories_the_later_is_the_culprit() {
    let build = "cc -fsyntax-only -DLANES=$(cat data/* \"$LANDBOT_TREE_2\"/data/* | wc -c) main.c";
    for (date, culprit, repo) in [
        (15, "Widen the app", "."),
        (25, "Widen the suite", "../suite"),
    ] {
        let (desk, half) = (Desk::new(), "x".repeat(60));
        let history = |date, title| {
            [
                edit(0, "Start", &[("main.c", MAIN), ("data/0", "x")]),
                edit(10, "Before", &[("data/1", "x")]),
                edit(date, title, &[("data/2", &half)]),
                edit(30, "After", &[("data/3", "x")]),
            ]
        };
        desk.repo("app", &history(20, "Widen the app"));
        desk.repo("suite", &history(date, "Widen the suite"));
        desk.fail("app", &format!("LANDBOT_TREE_2=../suite; {build}"));
        let arguments = ["good..", "../suite:good..", "--json", "--verify", build];
        let blame = desk.blame("app", &arguments).await.json();
        assert_proved(&blame, culprit);
        assert_eq!(blame["suspects"][0]["repo"], repo);
    }
}

#[tokio::test]
async fn the_checkout_is_left_alone_even_after_ctrl_c() -> Result<()> {
    let desk = desk(19, Break::Typo);
    desk.sh(
        "app",
        "echo staged > data/1; git add data; echo edited > data/2; echo new > mine",
    );
    let snapshot = || {
        desk.sh(
            "",
            "find app tmp | sort; find app -type f | sort | xargs cksum",
        )
    };
    let before = snapshot();

    // As from a hook, and with a command that makes a mess.
    let messy =
        format!("test ! -e junk && touch junk && git add -A && git rm -qf data/0 && {BUILD}");
    let mut command = desk.blame_command("app", &["good..", "--verify", &messy]);
    command
        .env("GIT_DIR", desk.path("app/.git"))
        .env("GIT_INDEX_FILE", desk.path("app/.git/index"));
    assert_has(
        &run(&mut command).await.ok(),
        &["culprit", "Confirmed by rebuilds", "2 rebuilds"],
    );
    assert_eq!(snapshot(), before);

    let endless =
        "(trap 'touch ~/stopped; exit' TERM; touch ~/started; while :; do sleep 1; done) & wait";
    let mut command = desk.blame_command("app", &["good..", "--verify", endless]);
    let child = command.stderr(Stdio::piped()).spawn()?;
    wait_for("the command to start", || async {
        Ok(desk.path("started").exists().then_some(()))
    })
    .await?;
    desk.sh("", &format!("kill -s INT {}", child.id().unwrap()));
    let output = child.wait_with_output().await?;
    assert_eq!(output.status.code(), Some(1));
    assert_has(&String::from_utf8(output.stderr)?, &["interrupted"]);
    assert!(desk.path("stopped").exists());
    assert_eq!(snapshot(), before);
    Ok(())
}
