//! A merge that GitHub shows as blocked is tried, but no bypass gets a change past a verdict on it.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Ruleset};
use serde_json::{Value, json};

use super::change;
use crate::support::{
    assert_within_contract,
    scene::{COMPILER, MERGE, Scene, assert_has},
};

fn set_rules(scene: &Scene, rules: &[Value], app_may_bypass: bool) -> Result<()> {
    let sets = rules.iter().map(|rule| Ruleset {
        branches: "main".to_owned(),
        rule: rule.clone(),
        app_may_bypass,
    });
    scene.github.set_rulesets(COMPILER, sets.collect())
}

/// A refused merge is tried three times, one to a turn.
async fn until_refused(scene: &mut Scene) -> Result<()> {
    for _ in 0..4 {
        scene.tick().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_blocked_merge_is_tried_and_its_refusal_is_quoted() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let update = [json!({"type": "update"})];
    set_rules(&scene, &update, false)?;
    let first = change(&scene, "first", "").await?;
    scene.say(&first, "land").await?;
    until_refused(&mut scene).await?;
    assert_has(
        &scene.notice_on(&first).await?,
        &[
            "@reviewer",
            "Cannot update this protected ref",
            "stays queued",
        ],
    );
    set_rules(&scene, &[], false)?;
    scene.tick().await?;
    assert!(scene.is_merged(&first).await?);

    set_rules(&scene, &update, true)?;
    let second = change(&scene, "second", "").await?;
    scene.say(&second, "land").await?;
    assert!(scene.is_merged(&second).await?);

    // A stack takes the other merge, which must be told to bypass.
    let bottom = change(&scene, "bottom", "").await?;
    let base = &scene.view(&bottom).await?.head_branch;
    scene.author.branch_from(COMPILER, "top", base).await?;
    (scene
        .author
        .commit(COMPILER, "top", "top", &[("top", "text\n")]))
    .await?;
    let top = landbot_sandbox::NewPr {
        base,
        ..landbot_sandbox::NewPr::new("top", "top", "")
    };
    let top = scene.author.open(COMPILER, top).await?;
    scene
        .github
        .create_stack(COMPILER, &[bottom.number, top.number])?;
    scene.say(&bottom, "land").await?;
    assert!(scene.is_merged(&bottom).await?);
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_bypass_skips_no_review_check_or_scan() -> Result<()> {
    let mut scene = Scene::new("optional_checks = ['*']", "").await?;
    let mut rules = vec![
        json!({"type": "update"}),
        json!({"type": "pull_request", "parameters": {"required_approving_review_count": 2}}),
        json!({"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": "ci"}]}}),
        json!({"type": "code_scanning"}),
    ];
    set_rules(&scene, &rules, true)?;
    let pr = change(&scene, "change", "").await?;
    scene.say(&pr, "land").await?;
    assert_has(&scene.status_on(&pr).await?, &["GitHub requires a review"]);

    scene.neighbour.approve(&pr).await?;
    scene.after_hours(1).await?;
    assert_has(&scene.notice_on(&pr).await?, &["GitHub requires `ci`"]);
    scene.github.report_check(&pr, "ci", Conclusion::Failure)?;
    scene.tick().await?;
    assert_has(&scene.status_on(&pr).await?, &["`ci` failed"]);

    scene.github.report_check(&pr, "ci", Conclusion::Success)?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&pr).await?,
        &["`code_scanning`", "never bypasses"],
    );
    assert!(!scene.is_merged(&pr).await?);

    rules.pop();
    set_rules(&scene, &rules, true)?;
    scene.tick().await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_proven_revert_uses_a_bypass_but_not_for_a_review() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    scene.land_typo().await?;
    let rules = [
        json!({"type": "update"}),
        json!({"type": "pull_request", "parameters": {"required_approving_review_count": 1}}),
    ];
    set_rules(&scene, &rules, true)?;
    scene.fail_twice().await?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    scene.after_hours(1).await?;
    assert_has(
        &scene.notice_on(&revert).await?,
        &["GitHub requires a review"],
    );
    assert!(!scene.is_merged(&revert).await?);
    scene.reviewer.approve(&revert).await?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_change_to_a_workflow_stops_with_the_reason() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    scene
        .github
        .edit_app(|grant| _ = grant.permissions.remove("workflows"));
    scene.github.accept_grant();
    let files = [(".github/workflows/docs.yml", "on: push\n")];
    let pr = scene.approved(COMPILER, "Build docs", "", &files).await?;
    scene.say(&pr, "land").await?;
    until_refused(&mut scene).await?;
    assert_has(
        &scene.notice_on(&pr).await?,
        &[
            "I have not landed this",
            "refusing to allow a GitHub App",
            "merge it on GitHub",
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merge_that_stays_blocked_is_tried_again_ever_less_often() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let update = [json!({"type": "update"})];
    set_rules(&scene, &update, false)?;
    let pr = change(&scene, "first", "").await?;
    scene.say(&pr, "land").await?;
    for _ in 0..12 {
        scene.tick().await?;
        scene.pass(5 * 60);
    }
    let sent = scene.github.transcript().exchanges;
    let merges = sent.iter().filter(|it| it.path.ends_with("/merge")).count();
    assert!((6..=9).contains(&merges), "{merges}");
    let said = scene.said_on(&pr).await?;
    assert_eq!(
        said.iter().filter(|it| it.contains("stays queued")).count(),
        1
    );

    set_rules(&scene, &update, true)?;
    scene.after_hours(1).await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn rules_that_cannot_be_read_are_not_bypassed_and_a_free_plan_has_none() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    set_rules(&scene, &[json!({"type": "code_scanning"})], true)?;
    let pr = change(&scene, "first", "").await?;
    scene.reviewer.command(&pr, "/landbot land").await?;
    for refusal in [
        (404, "Not Found"),
        (403, "Resource not accessible by integration"),
    ] {
        scene.github.refuse_rules(Some(refusal));
        scene.tick_in_trouble().await?;
        assert!(!scene.is_merged(&pr).await?);
        assert_has(&format!("{:?}", scene.engine.troubles()), &[refusal.1]);
    }
    set_rules(&scene, &[], false)?;
    let free = "Upgrade to GitHub Pro or make this repository public to enable this feature.";
    scene.github.refuse_rules(Some((403, free)));
    scene.tick().await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}
