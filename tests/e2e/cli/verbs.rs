//! The verbs that comment for the user and print the service's answer.

use std::{collections::BTreeSet, process::Stdio};

use anyhow::{Context, Result};
use landbot_core::command::COMMANDS;
use landbot_sandbox::{MAIN, NewPr, Person};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::{clone, sh};
use crate::support::{
    assert_within_contract,
    process::{Ran, landbot, run},
    scene::{COMPILER, OPEN, Scene, TESTS, assert_has},
};

/// The verbs that start builds, and so have a test of their own.
const BUILDING: [&str; 2] = ["retry", "bisect"];

fn verbs() -> BTreeSet<&'static str> {
    let names = COMMANDS.iter().map(|it| it.name);
    names
        .filter(|it| !["plan", "status", "help"].contains(it))
        .collect()
}

/// Runs a verb, and gives the engine a turn while the verb waits for it. `out` is what follows the comment's link.
async fn answered(scene: &mut Scene, who: &Person, line: &str) -> Result<Ran> {
    let mut command = scene.cli(&Vec::from_iter(line.split(' ')));
    command
        .env("GITHUB_TOKEN", who.token())
        .env("LANDBOT_WAIT", "60s");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut out = BufReader::new(child.stdout.take().context("no standard output")?);
    let mut link = String::new();
    out.read_line(&mut link).await?;
    // Anyone may ask why, so that is refused only if someone else has edited the comment.
    if line.starts_with("why") && who.login() == scene.stranger.login() {
        let id = link.trim().rsplit('-').next().context("no id")?;
        let path = format!("/repos/{COMPILER}/issues/comments/{id}");
        scene.pass(1);
        let edit = serde_json::json!({ "body": "/landbot why not" });
        scene
            .neighbour
            .api(reqwest::Method::PATCH, &path, edit)
            .await?;
    }
    scene.tick().await?;
    child.stdout = Some(out.into_inner());
    let output = child.wait_with_output().await?;
    let ran = Ran {
        code: output.status.code().context("no exit code")?,
        out: String::from_utf8(output.stdout)?,
        err: String::from_utf8(output.stderr)?,
    };
    assert!(link.starts_with("Commented `/landbot "), "{line}: {ran:#?}");
    let is_answer = !ran.out.trim().is_empty() && !ran.out.contains("not answered");
    assert!(
        is_answer && !ran.out.starts_with('@') && !ran.out.contains("<!--"),
        "{line}: {ran:#?}"
    );
    Ok(ran)
}

#[tokio::test(flavor = "multi_thread")]
async fn each_verb_prints_the_answer_and_exits_with_1_if_that_is_a_refusal() -> Result<()> {
    let soak = "[[soak]]\npaths = ['soaked/**']\nbuilders = ['silent']\n";
    let (mut scene, _) = Scene::red(&format!("{soak}{OPEN}")).await?;
    let (reviewer, stranger) = (scene.reviewer.clone(), scene.stranger.clone());
    // The culprit is #1 and its revert is #2.
    let first = scene
        .land(COMPILER, "Soak", "", &[("soaked/a", "a\n")])
        .await?;
    let body = format!("Depends-On: {}", first.pr);
    let open = scene
        .propose_as(&scene.author, COMPILER, "Open", &body, &[("b", "b\n")])
        .await?;
    let old = scene.land(COMPILER, "Old", "", &[("c", "c\n")]).await?;
    scene
        .reviewer
        .merge(&scene.revert_by_hand(&old).await?)
        .await?;
    scene.tick().await?;
    let [first, open, old] = [first.pr.number, open.number, old.pr.number];

    let mut tried = BTreeSet::from(BUILDING.map(str::to_owned));
    for line in [
        "why 1".to_owned(),
        "not-me 1 it built for me".to_owned(),
        format!("fixing 1 {open}"),
        format!("land {open}"),
        format!("skip-soak {open} the bots are down"),
        format!("hold {open} 1h thinking"),
        format!("release {open}"),
        format!("cancel {open}"),
        format!("reapply {old} --unchanged"),
        format!("revert {first} it is slow"),
        "mute logged 1h its disk is full".to_owned(),
        "pause the lab is down".to_owned(),
        "resume".to_owned(),
    ] {
        let verb = line.split(' ').next().unwrap();
        let refusal = answered(&mut scene, &stranger, &line).await?;
        assert_eq!(
            (refusal.code, refusal.err.as_str()),
            (1, "landbot: the service refused that command\n"),
            "{line}: {refusal:#?}"
        );
        let answer = answered(&mut scene, &reviewer, &line).await?;
        assert_eq!(answer.code, 0, "{line}: {answer:#?}");
        tried.insert(verb.to_owned());
    }
    assert_eq!(Vec::from_iter(tried), Vec::from_iter(verbs()));

    // A committer is refused too, and a stranger each time, though their one reply keeps its words.
    for (who, line) in [
        (&reviewer, format!("revert {open}")),
        (&stranger, "resume".to_owned()),
    ] {
        assert_eq!(answered(&mut scene, who, &line).await?.code, 1, "{line}");
    }
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_verb_that_starts_builds_takes_an_incident_or_nothing() -> Result<()> {
    for verb in BUILDING {
        let mut scene = Scene::green(OPEN).await?;
        scene.add_rebuild_workflow("logged").await?;
        let reviewer = scene.reviewer.clone();
        assert_eq!(
            answered(&mut scene, &reviewer, verb).await?.code,
            1,
            "{verb}"
        );

        scene.land_typo().await?;
        assert!(!scene.build("logged").await?);
        let line = format!("{verb} {}", scene.incidents().await?[0].id);
        answered(&mut scene, &reviewer, &line).await?.ok();
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_verb_takes_a_number_a_url_a_branch_or_a_commit() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let merged = scene.land(COMPILER, "Merged", "", &[("a", "a\n")]).await?;
    let merged_branch = scene.view(&merged.pr).await?.head_branch;
    // A stranger's branch of the same name is never the one that is meant.
    for who in [&scene.reviewer, &scene.stranger] {
        let fork = scene.github.fork(COMPILER, who.login())?;
        who.commit(&fork, "12-topic", "Topic", &[("b", "b\n")])
            .await?;
        let head = format!("{}:12-topic", who.login());
        who.open(COMPILER, NewPr::new(&head, "Topic", "")).await?;
    }
    let issue = scene.reviewer.open_issue(COMPILER, "The lab", "").await?;
    scene.approved(TESTS, "A test", "", &[("a", "a\n")]).await?;
    clone(&scene, "clone", &format!("--branch {MAIN}")).await?;
    sh(
        &scene,
        "git -C clone switch -qc 12-topic --track origin/main",
    )
    .await?;
    let (site, tip) = (
        format!("{}/{COMPILER}", scene.github.url()),
        scene.tip(COMPILER),
    );
    let on_tip = format!("acme/compiler@{}", &tip[..12]);

    let said = async |scene: &Scene, dir: &str, line: &str| {
        let mut command = scene.cli(&Vec::from_iter(line.split(' ')));
        run(command.current_dir(scene.dir().join(dir))).await
    };
    for (dir, line, comment, place) in [
        ("", "hold 2 1h".to_owned(), "hold 1h", "acme/compiler#2"),
        (
            "",
            "cancel -R acme/tests 500".to_owned(),
            "cancel",
            "acme/tests#500",
        ),
        (
            "",
            format!("why {site}/pull/3/files"),
            "why",
            "acme/compiler#3",
        ),
        (
            "",
            "land 12-topic --after 1".to_owned(),
            "land after acme/compiler#1",
            "acme/compiler#2",
        ),
        (
            "",
            "why stranger:12-topic".to_owned(),
            "why",
            "acme/compiler#3",
        ),
        (
            "",
            format!("not-me {merged_branch} it built"),
            "not-me it built",
            "acme/compiler#1",
        ),
        ("", format!("why {}", &tip[..8]), "why", &on_tip),
        (
            "clone",
            "hold 1h lunch".to_owned(),
            "hold 1h lunch",
            "acme/compiler#2",
        ),
        (
            "clone",
            "not-me -- -Werror did it".to_owned(),
            "not-me -Werror did it",
            "acme/compiler#2",
        ),
        ("clone", "why".to_owned(), "why", "acme/compiler#2"),
        (
            "clone",
            "pause for lunch".to_owned(),
            "pause for lunch",
            &on_tip,
        ),
        (
            "",
            format!("mute {site}/issues/4 logged 1d"),
            "mute logged 1d",
            "acme/compiler#4",
        ),
    ] {
        let out = said(&scene, dir, &line).await.ok();
        assert_has(
            &out,
            &[
                &format!(
                    "Commented `/landbot {comment}` on {place}: {}/",
                    scene.github.url()
                ),
                "has not answered yet",
            ],
        );
    }
    scene.set_policy(COMPILER, &format!("contact = '{issue}'"))?;
    assert_has(
        &said(&scene, "", "resume").await.ok(),
        &["on acme/compiler#4"],
    );
    assert_within_contract(&scene.github);

    scene.github.take_transcript();
    for (line, words) in [
        (
            "hold 12-tpoic 1h",
            "no open pull request from the branch 12-tpoic",
        ),
        ("hold 77", "no pull request acme/compiler#77"),
        ("land 4", "no pull request acme/compiler#4"),
        ("land 2 tomorrow", "nothing was posted"),
        ("skip-soak 2", "nothing was posted"),
        ("revert 2h", "name the pull request"),
    ] {
        said(&scene, "clone", line).await.fails(2, &[words]);
    }
    assert!(
        scene
            .github
            .transcript()
            .exchanges
            .iter()
            .all(|it| !it.wrote)
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_that_a_person_has_copied_is_not_taken_for_the_services() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let pr = scene
        .approved(COMPILER, "A change", "", &[("a", "a\n")])
        .await?;
    let mut child = scene
        .cli(&["cancel", "1", "--wait", "2s"])
        .stdout(Stdio::piped())
        .spawn()?;
    let mut lines = BufReader::new(child.stdout.take().context("no standard output")?).lines();
    let link = lines.next_line().await?.context("no link")?;
    let id: u64 = link.rsplit('-').next().context("no id")?.parse()?;
    let copy = format!("No.\n\n<!-- answers github-{id:020} refused -->");
    scene.stranger.comment(&pr, &copy).await?;
    assert_has(
        &lines.next_line().await?.context("no more")?,
        &["has not answered yet"],
    );
    assert!(child.wait().await?.success());
    Ok(())
}

#[tokio::test]
async fn help_groups_the_commands_by_who_needs_them() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let help = run(landbot(dir.path()).arg("--help")).await.ok();
    let heading = |name: &str| {
        let mut groups = help.split("\n\n");
        let group = groups.find(|it| it.contains(&format!("\n  {name} ")));
        group.and_then(|it| it.lines().next())
    };
    assert!(
        verbs().into_iter().all(|it| heading(it).is_some()),
        "{help}"
    );
    assert_eq!(
        ["blame", "not-me", "land", "pause", "serve", "demo"]
            .map(|it| heading(it).unwrap_or_default()),
        [
            "With only a GitHub token:",
            "For authors:",
            "For committers:",
            "For maintainers:",
            "For whoever runs the service:",
            "To learn landbot:"
        ]
    );
    Ok(())
}
