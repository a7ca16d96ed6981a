//! Answers, reactions, the check run and the audit trail.

use anyhow::Result;
use landbot_core::{
    command::{MOST_FROM_A_STRANGER, Reception},
    model::Target,
};
use landbot_sandbox::{Permission, Pr};
use serde_json::Value;

use super::ask;
use crate::support::{assert_within_contract, scene::*};

async fn checks_of(scene: &Scene, pr: &Pr) -> Result<Vec<Value>> {
    let path = format!(
        "/repos/{}/commits/{}/check-runs?filter=all",
        pr.repo,
        scene.view(pr).await?.head_sha
    );
    Ok(scene.reviewer.get(&path).await?["check_runs"]
        .as_array()
        .unwrap()
        .clone())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_accepted_command_gets_a_reaction_a_record_and_one_check_run() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = scene
        .propose_as(
            &scene.author,
            COMPILER,
            "Add a note",
            "",
            &[("note.txt", "a\n")],
        )
        .await?;
    let refused = scene.stranger.command(&pr, "/landbot land").await?;
    scene.stranger.command(&pr, "/landbot plan").await?;
    scene.tick().await?;
    assert_eq!(checks_of(&scene, &pr).await?.len(), 0);

    let accepted = scene.reviewer.command(&pr, "@landbot LAND.").await?;
    scene.tick().await?;
    for (comment, count) in [(refused, 0), (accepted, 1)] {
        let path = format!("/repos/{COMPILER}/issues/comments/{comment}/reactions");
        assert_eq!(scene.reviewer.list(&path).await?.len(), count);
    }
    let check = checks_of(&scene, &pr).await?.remove(0);
    assert_eq!(
        [&check["conclusion"], &check["output"]["title"]],
        ["neutral", "Queued"]
    );
    assert_has(
        check["output"]["summary"].as_str().unwrap(),
        &["Add a note", "needs an approval"],
    );

    scene.reviewer.approve(&pr).await?;
    scene.tick().await?;
    let titles: Vec<Value> = checks_of(&scene, &pr)
        .await?
        .iter()
        .map(|it| it["output"]["title"].clone())
        .collect();
    assert_eq!(titles, ["Landed"]);
    let audit = scene
        .store
        .commands_on(&[Target::Pr(pr.to_string().parse()?)], 10)
        .await?;
    let audit: Vec<_> = audit
        .into_iter()
        .map(|it| (it.said.caller(), it.answer.unwrap().reception))
        .collect();
    let expected = [
        ("reviewer", Reception::Done),
        ("stranger", Reception::Done),
        ("stranger", Reception::Refused),
    ];
    assert_eq!(
        audit,
        expected.map(|(who, reception)| (who.to_owned(), reception))
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stranger_who_says_too_much_is_not_answered_but_can_still_cancel() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let stranger = scene.author.clone();
    let pr = scene
        .propose_as(
            &stranger,
            COMPILER,
            "Add a note",
            "",
            &[("note.txt", "a\n")],
        )
        .await?;
    scene
        .github
        .set_permission(COMPILER, "author", Permission::Read)?;
    let issue = stranger.open_issue(COMPILER, "Hello", "").await?;
    scene.say(&pr, "land").await?;
    for _ in 0..MOST_FROM_A_STRANGER {
        stranger.command(&pr, "/landbot lnad").await?;
    }
    assert_eq!(ask(&mut scene, &stranger, &issue, "help").await?, "");
    let said = scene.said_on(&pr).await?;
    assert_eq!(
        said.iter().filter(|it| it.starts_with("@author")).count(),
        1
    );
    assert_has(
        &ask(&mut scene, &stranger, &pr, "cancel").await?,
        &["Cancelled"],
    );
    scene.pass(3600);
    assert_has(
        &ask(&mut scene, &stranger, &issue, "help").await?,
        &["/landbot not-me"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_incident_in_a_comment_links_to_its_page() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let config = std::fs::read_to_string(scene.config_file())?;
    let rest = config.split("[web]").next().unwrap_or_default();
    let web = "[web]\npublic_url = 'http://127.0.0.1:1/bot/'\n";
    std::fs::write(scene.config_file(), format!("{rest}{web}"))?;
    scene.restart().await?;
    let (reviewer, id) = (
        scene.reviewer.clone(),
        scene.incidents().await?.remove(0).id,
    );
    assert_has(
        &ask(&mut scene, &reviewer, &culprit.pr, "why").await?,
        &[&format!(
            "[incident {id}](http://127.0.0.1:1/bot/incidents/{id})"
        )],
    );
    Ok(())
}
