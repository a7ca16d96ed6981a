//! `blame`, `status` and `replay` with no configuration and no policy.

use anyhow::Result;
use landbot_sandbox::{Channel, Conclusion, MAIN, Step, Transcript};
use serde_json::{Value, json};

use super::{at_github, bare, clone, sh};
use crate::support::{
    assert_within_contract,
    breakage::{RIGHT, with_volume},
    process::{landbot, run},
    scene::{COMPILER, Landed, SOURCE, Scene, assert_has},
};

/// A typo between two harmless commits, and one red build of them all.
async fn broken() -> Result<(Scene, Landed)> {
    let scene = Scene::green("").await?;
    scene.innocent(COMPILER).await?;
    let culprit = scene.land_typo().await?;
    scene.innocent(COMPILER).await?;
    assert!(!scene.build_unseen("logged").await?);
    Ok((scene, culprit))
}

#[track_caller]
fn assert_names(blame: &Value, culprit: &Landed) {
    assert_eq!(
        json!([
            blame["verdict"],
            blame["suspects"][0]["sha"],
            blame["revert"]
        ]),
        json!([
            "culprit",
            culprit.sha,
            format!("git revert {}", culprit.sha)
        ]),
        "{blame:#}"
    );
}

fn count(sent: &Transcript, path_end: &str) -> usize {
    let answered = sent.exchanges.iter().filter(|it| it.status != 401);
    answered.filter(|it| it.path.ends_with(path_end)).count()
}

#[tokio::test(flavor = "multi_thread")]
async fn it_takes_eight_requests_at_most_and_one_fetch_that_brings_nothing_the_checkout_has()
-> Result<()> {
    let (scene, culprit) = broken().await?;
    for red_runs in [1, 2] {
        let dir = format!("clone-{red_runs}");
        clone(&scene, &dir, "").await?;
        scene.github.take_transcript();
        assert_names(
            &bare(&scene, &dir, &["blame", "--json"]).await.json(),
            &culprit,
        );
        assert_within_contract(&scene.github);
        let sent = scene.github.take_transcript();
        let requests = sent
            .exchanges
            .iter()
            .filter(|it| it.channel != Channel::Git);
        let requests: Vec<&str> = requests.map(|it| it.path.as_str()).collect();
        assert!(requests.len() <= 8, "{requests:#?}");
        // git lists the branch with one request, and would ask for objects with a second.
        assert_eq!(
            [count(&sent, "/info/refs"), count(&sent, "/git-upload-pack")],
            [1, 1]
        );

        scene.innocent(COMPILER).await?;
        assert!(!scene.build_unseen("logged").await?);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_works_in_any_checkout_or_none_and_changes_none() -> Result<()> {
    let scene = Scene::green("").await?;
    clone(&scene, "stale", "").await?;
    let culprit = scene.land_typo().await?;
    scene.innocent(COMPILER).await?;
    assert!(!scene.build_unseen("logged").await?);
    clone(&scene, "shallow", "--depth 1").await?;
    clone(&scene, "partial", "--filter=blob:none").await?;
    // The sandbox may send every file all the same, so the clone is also marked as git marks a partial one.
    sh(&scene, "touch partial/.git/objects/pack/pack-0.promisor").await?;
    let files = "find stale shallow partial -type f | sort | xargs cksum";
    let before = sh(&scene, files).await?;
    let cache = scene.dir().join(".cache");
    for (dir, is_cached) in [("stale/lib", false), ("shallow", false), ("partial", true)] {
        assert_names(
            &bare(&scene, dir, &["blame", "--json"]).await.json(),
            &culprit,
        );
        assert_eq!(cache.exists(), is_cached, "{dir}");
    }
    assert_eq!(sh(&scene, files).await?, before);

    let blame = bare(&scene, "", &["blame", "-R", COMPILER, "--json"])
        .await
        .json();
    let url = blame["build"]["url"].as_str().unwrap();
    assert_eq!(
        bare(&scene, "", &["blame", url, "--json"]).await.json(),
        blame
    );
    assert_names(&blame, &culprit);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_branch_says_how_to_look_at_the_last_red_run() -> Result<()> {
    let (scene, culprit) = broken().await?;
    let revert = scene
        .reviewer
        .merge(&scene.revert_by_hand(&culprit).await?)
        .await?;
    let blame = ["blame", "-R", COMPILER];
    let reverted = format!("It has since been reverted by {}", &revert[..12]);
    let still_red = bare(&scene, "", &blame).await.ok();
    assert_has(&still_red, &["culprit ", &reverted]);
    assert!(!still_red.contains("git revert"), "{still_red}");

    assert!(scene.build_unseen("logged").await?);
    scene.innocent(COMPILER).await?;
    let green = bare(&scene, "", &blame).await.ok();
    assert_has(
        &green,
        &[
            "is green on main of acme/compiler",
            "with the last 1 commit",
        ],
    );
    let url = green.rsplit("landbot blame ").next().unwrap().trim();
    assert_has(
        &bare(&scene, "", &["blame", url]).await.ok(),
        &["Add volume", &reverted],
    );

    // An old commit that fails once more does not make the branch red.
    assert!(!scene.build_of("logged", &culprit.sha).await?);
    assert_has(&bare(&scene, "", &blame).await.ok(), &["is green on main"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_skips_the_failed_step_does_not_make_it_green() -> Result<()> {
    let (scene, culprit) = broken().await?;
    let docs_only = scene.start_build("logged", &scene.innocent(COMPILER).await?)?;
    scene.finish_with(
        docs_only,
        vec![Step::new("Build compiler", Conclusion::Skipped, "")],
    )?;
    assert_names(
        &bare(&scene, "", &["blame", "-R", COMPILER, "--json"])
            .await
            .json(),
        &culprit,
    );
    assert_has(
        &bare(&scene, "", &["status", "-R", COMPILER]).await.ok(),
        &["is red", "1 later run skipped the step that failed"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn earlier_logs_are_read_when_the_latest_names_no_culprit() -> Result<()> {
    let scene = Scene::green("").await?;
    let first = scene.innocent(COMPILER).await?;
    for _ in 0..2 {
        scene.fail_with("logged", "the frobnicator has given up\n")?;
        scene.innocent(COMPILER).await?;
    }
    let blame = bare(&scene, "", &["blame", "-R", COMPILER, "--json"])
        .await
        .json();
    assert_eq!(
        json!([
            blame["verdict"],
            blame["suspects"][0]["sha"],
            blame["suspects"][1],
            blame["revert"]
        ]),
        json!(["suspects", first, null, null]),
        "{blame:#}"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_came_after_the_error_is_not_blamed_for_it() -> Result<()> {
    let scene = Scene::green("").await?;
    scene.innocent(COMPILER).await?;
    let error = "/w/compiler/lib/shape.c:15:17: error: 'dpeth' undeclared (first use in this function); did you mean 'depth'?\n";
    scene.fail_with("logged", error)?;
    let later = scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    let blame = bare(&scene, "", &["blame", "-R", COMPILER, "--json"])
        .await
        .json();
    assert_ne!(blame["verdict"], "culprit", "{blame:#}");
    assert!(
        !blame["suspects"].to_string().contains(&later.sha),
        "{blame:#}"
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn status_shows_each_workflow_its_first_error_and_since_when() -> Result<()> {
    let scene = Scene::green("").await?;
    scene.fail_with("deleted", "it failed\n")?;
    scene.pass(8 * 24 * 3600);
    assert!(scene.build_unseen("slow").await?);
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    let went_red = scene.github.now().timestamp();
    scene.pass(3600);
    for builder in ["other", "logged"] {
        assert!(!scene.build_unseen(builder).await?);
    }
    clone(&scene, "clone", "").await?;

    let status = bare(&scene, "clone", &["status", "--json"]).await.json();
    let rows = status["builders"].as_array().unwrap();
    let brief = rows.iter().map(|it| {
        json!([
            it["name"],
            it["colour"],
            it["class"],
            it["idle"],
            it["or_earlier"]
        ])
    });
    assert_eq!(
        Value::from_iter(brief),
        json!([
            ["logged", "red", "compile", false, false],
            ["other", "red", "compile", false, true],
            ["slow", "green", null, false, true],
            ["deleted", "red", null, true, true],
        ])
    );
    let since: landbot_core::Time = serde_json::from_value(rows[0]["since"].clone())?;
    assert_eq!(since.timestamp(), went_red - 1);
    assert_has(
        &bare(&scene, "clone", &["status"]).await.ok(),
        &["red    logged", "lib/shape.c:", "dpeth"],
    );
    let blame = bare(&scene, "clone", &["blame"]).await.ok();
    assert_has(&blame, &["logged failed on main", "`other` is red too"]);
    assert!(!blame.contains("deleted"), "{blame}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn replay_needs_no_policy_and_ends_with_lines_to_paste() -> Result<()> {
    let scene = Scene::green("").await?;
    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.pass(2 * 3600);
    (scene.author)
        .commit(
            COMPILER,
            MAIN,
            "Fix the typo",
            &[(SOURCE, &with_volume(RIGHT))],
        )
        .await?;
    assert!(scene.build_unseen("logged").await?);
    scene.fail_with("other", "the frobnicator has given up\n")?;
    let until = scene.github.now().to_rfc3339();
    let flags = ["replay", COMPILER, "--since", "1d", "--until", &until];
    let text = bare(&scene, "", &flags).await.ok();
    let end: Vec<&str> = text.rsplit("\n\n").next().unwrap().lines().collect();
    assert!(
        end[0].ends_with(
            "acme/compiler had 1 breakage, apart from 1 failure that landbot does not understand."
        ),
        "{text}"
    );
    assert_eq!(
        end[1..],
        [
            "landbot would have named the culprit of 1: 1 rightly and 0 wrongly.",
            "The build was red for 2.0 hours. Merging its right reverts at once would have saved up to 2.0 hours."
        ]
    );
    assert!(!scene.dir().join("landbot-data").exists());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn what_cannot_be_answered_gets_one_line_that_says_why() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let run_of = |repo| format!("{}/{repo}/actions/runs/1", scene.github.url());
    for (arguments, code, words) in [
        (&["blame"][..], 2, "-R OWNER/REPO"),
        (&["status"], 2, "-R OWNER/REPO"),
        (&["pause"], 2, "-R OWNER/REPO"),
        (
            &["blame", "-R", "acme/compielr"],
            2,
            "no repository acme/compielr",
        ),
        (
            &["replay", "acme/compielr"],
            2,
            "no repository acme/compielr",
        ),
        (
            &["blame", &run_of("acme/compielr")],
            2,
            "no repository acme/compielr",
        ),
        (&["blame", &run_of(COMPILER)], 2, "has no run 1"),
        (
            &["blame", "http://127.0.0.1:1/a/b/actions/runs/1"],
            2,
            "set GITHUB_SERVER_URL",
        ),
        (&["blame", "-R", COMPILER], 1, "has passed or failed yet"),
        (&["blame", "--log", "-"], 2, "add GOOD..BAD"),
        (
            &["blame", "--config", "typo.toml"],
            2,
            "cannot read typo.toml",
        ),
    ] {
        bare(&scene, "", arguments).await.fails(code, &[words]);
    }

    // With no GitHub named beside it, a missing file is a mistake.
    let mut command = landbot(scene.dir());
    command
        .args(["blame", "-R", COMPILER])
        .env("LANDBOT_CONFIG", "typo.toml");
    run(&mut command).await.fails(2, &["cannot read typo.toml"]);
    at_github(&scene, &mut command).env_remove("LANDBOT_CONFIG");
    run(command.env_remove("GITHUB_SERVER_URL"))
        .await
        .fails(1, &["has passed or failed yet"]);
    run(command.env("GITHUB_API_URL", "nowhere"))
        .await
        .fails(2, &["GITHUB_API_URL must be a web address"]);
    Ok(())
}
