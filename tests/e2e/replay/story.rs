//! Replays the story as people played it with no landbot.

use std::path::Path;

use anyhow::Result;
use landbot_sandbox::{
    Channel, Options,
    story::{ActionsLab, PROJECT, SUITE, Stage, play_by_hand},
};
use serde_json::{Value, json};

use super::time;
use crate::support::{
    assert_within_contract,
    lab::{BuildbotLab, Codebases, Release},
    process::{landbot, run},
    scene::assert_has,
};

async fn stage(dir: &Path) -> Result<Stage> {
    let options = Options {
        record: true,
        ..Options::default()
    };
    Stage::set_with(dir, options).await
}

async fn refs(stage: &Stage) -> Result<String> {
    let mut refs = String::new();
    for repo in [PROJECT, SUITE] {
        let mut git = tokio::process::Command::new("git");
        git.arg("--git-dir").arg(stage.github.git_dir(repo)?);
        refs += &run(git.arg("show-ref")).await.ok();
    }
    Ok(refs)
}

async fn assert_replays(
    stage: &Stage,
    buildbot: Option<&str>,
    culprits: [String; 2],
) -> Result<()> {
    let config = stage.write_config("127.0.0.1:0".parse()?, buildbot)?;
    std::fs::remove_file(stage.dir.join("app.pem"))?;
    let operator = stage.github.add_user("operator", &[])?;
    let before = refs(stage).await?;
    let mut replay = landbot(&stage.dir);
    replay
        .args(["replay", "--since", "30d", "--pace", "0s", "--json"])
        .env("LANDBOT_CONFIG", config)
        .env("GITHUB_TOKEN", operator.token());
    let ran = run(&mut replay).await;
    assert_has(&ran.err, &["Listing", "Fetching", "Replaying"]);
    let report = ran.json();

    let incidents = report["incidents"].as_array().unwrap();
    let named = |it: &Value| json!([it["class"], it["culprits"][0]["sha"], it["grade"]]);
    assert_eq!(
        incidents.iter().map(named).collect::<Vec<_>>(),
        [
            json!(["compile", culprits[1], "right"]),
            json!(["configure", culprits[0], "right"])
        ],
        "{report:#}"
    );
    let mut could_have_saved = 0.0;
    for it in incidents {
        assert_eq!(it["by_landbot"], false);
        assert_eq!(it["builders"].as_array().unwrap().len(), 2);
        let [opened, due, mended, recovered] =
            ["opened", "revert_due", "mended", "recovered"].map(|key| time(&it[key]));
        assert!(
            opened <= due && due < mended && mended <= recovered,
            "{it:#}"
        );
        could_have_saved += (mended - due).as_seconds_f64() / 3600.0;
    }
    let grades = ["right", "wrong", "missed", "unknown"].map(|it| &report["tally"][it]);
    assert_eq!(grades, [2, 0, 0, 0]);
    let reported = report["hours"]["could_have_saved"].as_f64().unwrap();
    assert!((reported - could_have_saved).abs() < 1e-6, "{report:#}");
    assert_eq!(report["gaps"], json!([]));

    assert_eq!(refs(stage).await?, before);
    let asked = stage.github.transcript().by("operator").exchanges;
    assert!(asked.iter().any(|it| it.channel == Channel::GraphQl));
    for it in asked {
        let is_read = match it.channel {
            Channel::GraphQl => !it
                .request
                .iter()
                .any(|it| it.to_string().contains("mutation")),
            Channel::Git => !format!("{} {:?}", it.path, it.query).contains("receive-pack"),
            Channel::Rest | Channel::Web => it.method == "GET",
        };
        assert!(is_read && !it.wrote, "{it:#?}");
    }
    assert_within_contract(&stage.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_finds_both_culprits_in_the_history_of_a_real_buildbot() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = stage(dir.path()).await?;
    let lab = BuildbotLab::start(&stage, Release::V4, Codebases::Two).await?;
    let culprits = play_by_hand(&stage, &lab).await?;
    let requests = lab.build_requests().await?;
    assert_replays(&stage, Some(lab.url()), culprits).await?;
    assert_eq!(lab.build_requests().await?, requests);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_finds_both_culprits_in_the_history_of_actions() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = stage(dir.path()).await?;
    let lab = ActionsLab::start(&stage)?;
    let culprits = play_by_hand(&stage, &lab).await?;
    assert_replays(&stage, None, culprits).await
}
