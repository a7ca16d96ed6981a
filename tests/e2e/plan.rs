//! `landbot plan`, and the commands that comment for the user.

use std::{process::Stdio, time::Duration};

use anyhow::Result;
use landbot_sandbox::{Conclusion, NewPr, Pr, story::wait_for};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::{
    assert_within_contract,
    process::{Service, landbot, run},
    scene::{COMPILER, Scene, TESTS, assert_has},
};

const RULES: &str = "[[order]]\npaths = ['lib/**']\nafter = 'acme/tests'\nsoak = { builders = ['logged'] }\n\
                     [[order]]\npaths = ['driver/**']\nbefore = 'acme/tests'";

async fn plan(scene: &Scene, pr: &str) -> Value {
    run(&mut scene.cli(&["plan", pr, "--json"])).await.json()
}

fn numbers(list: &Value) -> Vec<u64> {
    list.as_array()
        .unwrap()
        .iter()
        .map(|item| item["number"].as_u64().unwrap())
        .collect()
}

async fn open(scene: &Scene, repo: &str, paths: &[&str], body: &str) -> Result<Pr> {
    let files: Vec<(&str, &str)> = paths.iter().map(|path| (*path, "text\n")).collect();
    scene.approved(repo, "A change", body, &files).await
}

#[tokio::test(flavor = "multi_thread")]
async fn in_the_demo_the_policy_orders_the_companions_from_either_end() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let _demo = landbot(dir.path())
        .args(["demo", "--no-story", "--dir", "."])
        .spawn()?;
    wait_for("the demo's env", || async {
        Ok(dir.path().join("env").exists().then_some(()))
    })
    .await?;
    let plan = async |pr: &str| {
        let mut shell = tokio::process::Command::new("sh");
        shell
            .args([
                "-c",
                r#". ./env && exec "$0" plan "$1" --json"#,
                env!("CARGO_BIN_EXE_landbot"),
                pr,
            ])
            .current_dir(&dir);
        run(&mut shell).await.json()
    };
    for pr in ["136133", "llvm/llvm-test-suite#244"] {
        let steps = &plan(pr).await["steps"];
        assert_eq!(numbers(steps), [244, 136_133]);
        assert_eq!(
            (&steps[0]["ready"], &steps[1]["ready"]),
            (&json!(true), &json!(false))
        );
        assert_has(
            &steps[0]["soak"]["text"].to_string(),
            &[
                "clang-cuda-l4",
                "clang-cuda-t4",
                "next commit to llvm/llvm-project",
            ],
        );
    }
    let steps = &plan("#149522").await["steps"];
    assert_eq!(
        (numbers(steps), &steps[0]["ready"]),
        (vec![149_522], &json!(false))
    );
    assert_has(
        &steps[0]["waits"].to_string(),
        &["1 unresolved review thread"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn two_linked_pull_requests_take_seven_requests_and_four_round_trips_at_most() -> Result<()> {
    let mut scene = Scene::new(RULES, "").await?;
    scene.build("logged").await?;
    let test = open(&scene, TESTS, &["unit/a"], "").await?;
    open(&scene, COMPILER, &["lib/a"], "Companion of acme/tests#500").await?;
    assert_within_contract(&scene.github);
    // With latency, requests that are sent together overlap.
    scene.github.set_latency(Duration::from_millis(500));
    for (pr, is_landed) in [("1", false), ("tests#500", false), ("1", true)] {
        if is_landed {
            scene.reviewer.merge(&test).await?;
        }
        scene.github.take_transcript();
        assert_eq!(numbers(&plan(&scene, pr).await["steps"]), [500, 1]);
        let sent = scene.github.transcript();
        assert!(
            sent.exchanges.len() <= 7 && sent.round_trips() <= 4,
            "{:#?} in {} round trips",
            Vec::from_iter(sent.exchanges.iter().map(|it| &it.path)),
            sent.round_trips()
        );
        assert_within_contract(&scene.github);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_longer_than_a_page_is_read_whole() -> Result<()> {
    let scene = Scene::new(&format!("checks = ['last']\n{RULES}"), "").await?;
    open(&scene, TESTS, &["unit/a"], "").await?;
    let paths: Vec<String> = (0..205)
        .map(|number| format!("docs/{number}"))
        .chain(["lib/a".to_owned()])
        .collect();
    let pr = open(
        &scene,
        COMPILER,
        &paths.iter().map(String::as_str).collect::<Vec<_>>(),
        "Companion of acme/tests#500",
    )
    .await?;
    let head = scene.view(&pr).await?.head_sha;
    for name in (0..100)
        .map(|number| format!("check-{number}"))
        .chain(["last".to_owned()])
    {
        scene
            .reviewer
            .set_status(COMPILER, &head, &name, "success", None)
            .await?;
    }
    let step = &plan(&scene, "1").await["steps"][1];
    assert_has(&step["after"].to_string(), &["`lib/**`"]);
    assert_eq!(step["checks"][0]["state"], "passed");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn links_are_found_from_either_end_and_a_mention_is_a_guess() -> Result<()> {
    let scene = Scene::new(RULES, "").await?;
    let root = open(&scene, COMPILER, &["lib/a"], "Depends on #2. Unlike #3.").await?;
    open(&scene, COMPILER, &["docs/b"], "").await?;
    open(&scene, COMPILER, &["docs/c"], "").await?;
    open(&scene, TESTS, &["unit/a"], "Depends-On: acme/compiler#1").await?;
    open(&scene, TESTS, &["unit/b"], "Needed-By: acme/compiler#2").await?;
    open(&scene, TESTS, &["unit/c"], "Reminds me of acme/compiler#1").await?;
    let base = scene.view(&root).await?.head_branch;
    scene
        .author
        .branch_from(COMPILER, "users/author/next", &base)
        .await?;
    scene
        .author
        .commit(
            COMPILER,
            "users/author/next",
            "Next",
            &[("docs/d", "text\n")],
        )
        .await?;
    scene
        .author
        .open(
            COMPILER,
            NewPr {
                base: &base,
                ..NewPr::new("users/author/next", "Next", "")
            },
        )
        .await?;

    let found = plan(&scene, &format!("{}/files", scene.view(&root).await?.url)).await;
    assert_eq!(
        (numbers(&found["steps"]), numbers(&found["guesses"])),
        (vec![501, 2, 1, 4, 500], vec![3, 502])
    );
    assert_has(
        &found["steps"][4]["after"][0]["why"].to_string(),
        &["`Depends-On:`", "overrides the default order"],
    );
    assert_eq!(
        numbers(&plan(&scene, "4").await["steps"]),
        [501, 2, 1, 500, 4]
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fault_in_the_links_is_named_with_the_way_out() -> Result<()> {
    let mut scene = Scene::new(RULES, "").await?;
    open(&scene, TESTS, &["unit/a"], "").await?;
    scene
        .author
        .close(&open(&scene, TESTS, &["unit/b"], "").await?)
        .await?;
    let faults = [
        (
            "Depends-On: #2",
            "form a cycle",
            "remove one of these links",
        ),
        (
            "Depends-On: #1",
            "form a cycle",
            "remove one of these links",
        ),
        (
            "Companion of acme/tests#500",
            "the rules contradict each other",
            "add a `Depends-On:` line",
        ),
        (
            "Depends-On: acme/tests#501",
            "was closed without landing",
            "reopen it or remove the link",
        ),
        (
            "Depends-On: acme/tests#5000",
            "acme/tests#5000 is not a pull request",
            "correct the number",
        ),
        (
            "Depends-On: acme/test#500",
            "is not a pull request",
            "did you mean acme/tests#500?",
        ),
        (
            "Depends-On: the test",
            "names no pull request",
            "write owner/repo#number",
        ),
    ];
    for (body, ..) in faults {
        open(&scene, COMPILER, &["lib/a", "driver/a"], body).await?;
    }
    for (number, (_, fault, way_out)) in (1..).zip(faults) {
        assert_has(
            &run(&mut scene.cli(&["plan", &number.to_string()]))
                .await
                .ok(),
            &["blocked", fault, way_out],
        );
    }
    scene.say(&Pr::new(COMPILER, 1), "land").await?;
    assert_has(
        &scene.notice_on(&Pr::new(COMPILER, 1)).await?,
        &["I have not queued this", "form a cycle"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_table_and_the_markdown_show_every_step() -> Result<()> {
    let mut scene = Scene::new(&format!("checks = ['ci']\n{RULES}"), "").await?;
    scene.build("logged").await?;
    scene.innocent(COMPILER).await?;
    open(&scene, TESTS, &["unit/a"], "").await?;
    let pr = scene
        .approved(
            COMPILER,
            "Do <b>more</b> \x1b[2J@someone",
            "Companion of acme/tests#500",
            &[("lib/a", "text\n")],
        )
        .await?;
    scene.github.report_check(&pr, "ci", Conclusion::Failure)?;
    let table = run(&mut scene.cli(&["plan", "1"])).await.ok();
    let expected = "\
1 acme/tests#500   ready  A change
    review   approved by reviewer, 0 open threads
    soak     needs 1 green build on `logged` (a commit to acme/tests starts no build by itself; the next commit to acme/compiler does)
             logged  green  1 commit behind, takes about 60s
2 acme/compiler#1  waiting  Do <b>more</b> [2J@someone
    after    acme/tests#500: the policy of acme/compiler lands `lib/**` after acme/tests
    review   approved by reviewer, 0 open threads
    checks   `ci` failed 0s ago
    waits    acme/tests#500 must land and pass its soak (post-commit testing) first
             `ci` failed
";
    assert_eq!(table, expected);
    assert_has(
        &run(scene.cli(&["plan", "1"]).env("CLICOLOR_FORCE", "1"))
            .await
            .ok(),
        &["\x1b[32mready", "\x1b]8;;http"],
    );
    assert!(
        !run(scene
            .cli(&["plan", "1"])
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", "1"))
        .await
        .ok()
        .contains('\x1b')
    );
    let markdown = run(&mut scene.cli(&["plan", "1", "--markdown"])).await.ok();
    assert_has(
        &markdown,
        &[
            "```mermaid\nflowchart LR",
            "s0 -->|soak on 1 builder| s1",
            "`Do <b>more<",
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn without_buildbot_the_rest_is_still_shown() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let lab = "buildbot = 'http://127.0.0.1:1'\n[[builders]]\nnames = ['far-*']\nsource = 'buildbot'\n[[soak]]\nbuilders = ['far-*']";
    scene.set_policy(COMPILER, lab)?;
    open(&scene, COMPILER, &["lib/a"], "").await?;
    let ran = run(&mut scene.cli(&["plan", "1"])).await;
    assert_has(&ran.err, &["cannot reach Buildbot at http://127.0.0.1:1"]);
    assert_has(
        &ran.ok(),
        &[
            "approved by reviewer",
            "Buildbot cannot be reached",
            "far-*  unknown",
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_checkout_says_which_repository_and_which_pull_request() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let fork = scene.github.fork(TESTS, "stranger")?;
    scene
        .stranger
        .commit(&fork, "topic", "From a fork", &[("unit/a", "text\n")])
        .await?;
    scene
        .stranger
        .open_pr(TESTS, "stranger:topic", "From a fork", "")
        .await?;
    let checkout = scene.dir().join("checkout");
    let git = async |arguments: &[&str]| {
        run(tokio::process::Command::new("git")
            .args(arguments)
            .current_dir(scene.dir()))
        .await
        .ok()
    };
    git(&[
        "clone",
        "--branch",
        "topic",
        &scene.github.clone_url(&fork),
        "checkout",
    ])
    .await;
    for arguments in [&["plan", "--json"][..], &["plan", "500", "--json"]] {
        assert_eq!(
            run(scene.cli(arguments).current_dir(&checkout))
                .await
                .json()["steps"][0]["title"],
            "From a fork"
        );
    }
    git(&["-C", "checkout", "switch", "-c", "other"]).await;
    run(scene.cli(&["plan"]).current_dir(&checkout))
        .await
        .fails(1, &["no open pull request from the branch other"]);
    run(&mut scene.cli(&["plan"]))
        .await
        .fails(2, &["name a pull request"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_answered_gets_one_line_that_says_what_to_do() -> Result<()> {
    let scene = Scene::new("", "").await?;
    run(&mut scene.cli(&["plan", "77"]))
        .await
        .fails(2, &["no pull request acme/compiler#77", "check the number"]);
    run(scene.cli(&["plan", "1"]).env_remove("GITHUB_TOKEN"))
        .await
        .fails(1, &["set GITHUB_TOKEN", "gh auth login"]);
    run(scene.cli(&["plan", "1"]).env("GITHUB_TOKEN", "stale"))
        .await
        .fails(1, &["refused the token"]);
    run(&mut scene.cli(&["status"])).await.fails(
        1,
        &["no build of main of acme/compiler has passed or failed yet"],
    );
    run(&mut scene.cli(&["status", "--url", "http://127.0.0.1:1"]))
        .await
        .fails(1, &["cannot reach the service"]);

    let config = std::fs::read_to_string(scene.config_file())?;
    std::fs::write(
        scene.config_file(),
        config.replace(scene.github.url(), "http://127.0.0.1:1"),
    )?;
    for command in [&["plan", "1"][..], &["serve"]] {
        run(&mut scene.cli(command)).await.fails(
            1,
            &[
                "cannot reach GitHub at http://127.0.0.1:1",
                "check the address",
            ],
        );
    }
    std::fs::write(
        scene.dir().join("policies/acme-tests.toml"),
        "repo = 'acme/tests'\nchekcs = []",
    )?;
    for command in [&["plan", "1"][..], &["serve"]] {
        run(&mut scene.cli(command))
            .await
            .fails(2, &["acme-tests.toml:2", "did you mean `checks`?"]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_may_come_from_gh() -> Result<()> {
    let scene = Scene::new("", "").await?;
    open(&scene, COMPILER, &["lib/a"], "").await?;
    run(scene
        .cli(&["plan", "1"])
        .env("GITHUB_TOKEN", "")
        .env("GH_TOKEN", scene.author.token()))
    .await
    .ok();
    // With `echo` standing in for gh, what it was asked comes back as the token, and is no token.
    std::os::unix::fs::symlink("/bin/echo", scene.dir().join("gh"))?;
    run(scene
        .cli(&["plan", "1"])
        .env_remove("GITHUB_TOKEN")
        .env("PATH", scene.dir()))
    .await
    .fails(2, &["has a space"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_cli_asks_by_comment_and_shows_what_the_service_does() -> Result<()> {
    let scene = Scene::new(&format!("{RULES}\n[revert]\nmode = 'open'"), "").await?;
    open(&scene, TESTS, &["unit/a"], "").await?;
    let pr = open(&scene, COMPILER, &["lib/a"], "").await?;
    let old = scene
        .land(COMPILER, "Old", "", &[("docs/a", "text\n")])
        .await?;
    let service = Service::spawn(&scene.config_file(), &[])
        .await?
        .ready()
        .await?;
    scene.pass(3600);
    let cli = |arguments: &[&str]| {
        let mut command = scene.cli(arguments);
        command.env("LANDBOT_URL", &service.url);
        command
    };
    assert_has(
        &run(&mut cli(&["land", "1", "--with", "tests#500"]))
            .await
            .ok(),
        &["Commented `/landbot land with acme/tests#500`"],
    );
    scene
        .reviewer
        .command(&pr, "/landbot hold thinking")
        .await?;
    run(&mut cli(&["revert", "2", "it", "hangs"])).await.ok();
    run(&mut cli(&["reapply", "2", "--unchanged"])).await.ok();
    let comments = scene.reviewer.comments(&old.pr).await?;
    let asked: Vec<&str> = comments
        .iter()
        .filter(|it| it.author == "reviewer")
        .map(|it| it.body.as_str())
        .collect();
    assert_eq!(
        asked,
        ["/landbot revert it hangs", "/landbot reapply unchanged"]
    );

    wait_for("the hold and the revert", || async {
        let status = service.get("/api/v1/status").await?;
        let has_all = status["queue"][0]["plan"]["steps"][0]["state"] == "landed"
            && !status["holds"][0].is_null()
            && !status["reverts"][0]["revert"].is_null();
        Ok(has_all.then_some(()))
    })
    .await?;
    assert_has(
        &run(&mut cli(&["plan", "1"])).await.ok(),
        &[
            "acme/tests#500   soaking",
            "held (queued)",
            "held by reviewer",
        ],
    );
    assert_has(
        &run(&mut cli(&["status"])).await.ok(),
        &[
            "no builder has a recent result for it",
            "acme/compiler#3 would revert acme/compiler#2",
            "queued by reviewer",
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_watch_prints_each_change_and_ends_when_all_has_landed() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let pr = open(&scene, COMPILER, &["lib/a"], "").await?;
    let mut watch = scene
        .cli(&["plan", "1", "--watch"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    assert_eq!(
        lines.next_line().await?.unwrap(),
        "1 acme/compiler#1  ready  A change"
    );
    scene.reviewer.merge(&pr).await?;
    let mut last = String::new();
    while let Some(line) = lines.next_line().await? {
        last = line;
    }
    assert_eq!(
        (last.as_str(), watch.wait().await?.code()),
        ("1 acme/compiler#1  landed  A change", Some(0))
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_a_closed_pull_request_and_idle_talk_hold_nothing_up() -> Result<()> {
    let scene = Scene::new("", "").await?;
    open(
        &scene,
        COMPILER,
        &["lib/a"],
        "A second try, after #2. It was slow after #99.",
    )
    .await?;
    scene
        .author
        .close(&open(&scene, COMPILER, &["lib/b"], "Needed-By: #1").await?)
        .await?;
    let fork = scene.github.fork(COMPILER, "stranger")?;
    scene
        .stranger
        .commit(&fork, "topic", "Mine first", &[("lib/c", "text\n")])
        .await?;
    scene
        .stranger
        .open_pr(COMPILER, "stranger:topic", "Mine first", "Needed-By: #1")
        .await?;
    let many: Vec<String> = (900..960).map(|number| format!("#{number}")).collect();
    open(
        &scene,
        COMPILER,
        &["lib/d"],
        &format!("Depends on #1, {}", many.join(", ")),
    )
    .await?;
    let found = plan(&scene, "1").await;
    assert_eq!(
        (
            numbers(&found["steps"]),
            &found["steps"][0]["ready"],
            numbers(&found["guesses"])
        ),
        (vec![1, 4], &json!(true), vec![3])
    );
    assert_has(
        &found["problems"].to_string(),
        &["#2 was closed", "#99 is not a pull request"],
    );
    Ok(())
}
