//! Which builds count, and what several of them say together.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Job, MAIN, NewRun, Step};

use crate::support::{breakage::*, scene::*};

const ERROR: &str = "/w/lib/shape.c:15:17: error: use of undeclared identifier 'dpeth'\n";

fn report(scene: &Scene, run: NewRun, steps: Vec<Step>) -> Result<()> {
    let job = Job::new(&run.name, steps);
    let run = scene.github.start_run(COMPILER, run)?;
    scene.pass(60);
    scene.github.finish_run(run, vec![job])
}

#[tokio::test(flavor = "multi_thread")]
async fn only_named_builds_of_the_branch_itself_count() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let run = || NewRun::push("logged.yml", "logged", &culprit.sha);
    for run in [
        NewRun {
            event: "pull_request".to_owned(),
            ..run()
        },
        NewRun {
            event: "workflow_dispatch".to_owned(),
            ..run()
        },
        NewRun {
            branch: "release".to_owned(),
            ..run()
        },
        NewRun {
            head_repo: Some(scene.github.fork(COMPILER, "stranger")?),
            ..run()
        },
        NewRun::push("other.yml", "other", &culprit.sha),
    ] {
        report(
            &scene,
            run,
            vec![Step::new("Build compiler", Conclusion::Failure, ERROR)],
        )?;
    }
    scene.tick().await?;
    assert_eq!(scene.incidents().await?, []);

    scene.fail_with("logged", ERROR)?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn builds_are_ordered_by_their_commits_and_not_by_the_clock() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let before = scene.tip(COMPILER);
    let culprit = scene.land_typo().await?;
    scene.build("logged").await?;
    // A late pass of an older commit is no recovery.
    assert!(scene.build_of("logged", &before).await?);
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);

    // Nor is a late failure of the culprit a new break, once a later commit has passed.
    scene
        .author
        .commit(
            COMPILER,
            MAIN,
            "Spell it right",
            &[(SOURCE, &with_volume(RIGHT))],
        )
        .await?;
    assert!(scene.build("logged").await?);
    assert!(!scene.build_of("logged", &culprit.sha).await?);
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    assert_eq!(scene.incidents().await?.len(), 1);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_build_with_the_error_from_before_the_culprit_withdraws_the_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let before = scene.innocent(COMPILER).await?;
    let slow = scene.start_build("logged", &before)?;
    scene.land_typo().await?;
    scene.fail_with("logged", ERROR)?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;

    scene.finish_with(
        slow,
        vec![Step::new("Build compiler", Conclusion::Failure, ERROR)],
    )?;
    scene.tick().await?;
    assert!(!scene.only(COMPILER, "Revert").await?.open);
    assert_has(
        &scene.status_on(&revert).await?,
        &["later builds no longer point to this change"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pass_that_overlaps_the_failure_still_clears_the_commit() -> Result<()> {
    let mut scene = Scene::new(OPEN, OPEN).await?;
    scene.build_unseen("silent").await?;
    let culprit = scene.land_typo().await?;
    let slow = scene.start_build("silent", &culprit.sha)?;
    let fix = scene
        .author
        .commit(
            COMPILER,
            MAIN,
            "Spell it right",
            &[(SOURCE, &with_volume(RIGHT))],
        )
        .await?;
    assert!(scene.build_of("silent", &fix).await?);
    // The slow build may have had this, and the quick one did not.
    scene.innocent(TESTS).await?;
    assert!(!scene.finish_build(slow).await?);
    scene.tick().await?;
    assert_eq!(scene.incidents().await?[0].culprit(), None);
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn two_builders_give_one_incident_and_their_ranges_intersect() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let good = scene.innocent(COMPILER).await?;
    scene.build_unseen("silent").await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    scene.innocent(COMPILER).await?;
    scene.build("silent").await?;

    let [incident] = &scene.incidents().await?[..] else {
        panic!("not one incident")
    };
    let range = &incident.finding.as_ref().unwrap().ranges[&COMPILER.parse()?];
    assert_eq!(*range, (good.parse()?, culprit.sha.parse()?));
    assert_has(
        &scene.only(COMPILER, "Revert").await?.body,
        &["[`logged`]", "[`silent`]"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_build_that_fails_before_it_checks_out_the_tests_is_still_traced() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let steps = vec![
        Step::new("Build compiler", Conclusion::Failure, ERROR),
        Step::new("Checkout tests", Conclusion::Skipped, ""),
    ];
    report(
        &scene,
        NewRun::push("logged.yml", "logged", &culprit.sha),
        steps,
    )?;
    scene.tick().await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(!revert.body.contains("git -C tests"), "{}", revert.body);

    scene.say(&revert.pr, "land").await?;
    assert!(scene.build("logged").await?);
    assert!(scene.incidents().await?[0].gone.is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_culprit_inside_an_estimate_waits_for_a_build_that_surely_held_it() -> Result<()> {
    let mut scene = Scene::new(OPEN, OPEN).await?;
    scene.build_unseen("silent").await?;
    let building = scene.start_build("silent", &scene.tip(COMPILER))?;
    let culprit = scene
        .land(
            TESTS,
            "Add a cube",
            "",
            &[("unit/cube.c", "int main(void) {\n  return sdie;\n}\n")],
        )
        .await?;
    let log = "/w/tests/unit/cube.c:2:10: error: use of undeclared identifier 'sdie'\n";
    scene.finish_with(
        building,
        vec![Step::new("Build tests", Conclusion::Failure, log)],
    )?;
    scene.tick().await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &["Could this change", "landed while the build ran"],
    );

    assert!(!scene.build("silent").await?);
    assert_has(&scene.only(TESTS, "Revert").await?.body, &[&culprit.sha]);
    assert_has(
        &scene.said_on(&culprit.pr).await?[0],
        &["Later builds show that it was"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn at_most_three_suspects_are_asked_and_each_question_is_withdrawn() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let mut changes = Vec::new();
    for count in 1..=4 {
        let lines: String = (0..count).map(|it| format!("int size_{it};\n")).collect();
        changes.push(
            scene
                .land(
                    COMPILER,
                    "Add a size",
                    "",
                    &[(SOURCE, &format!("{SOURCE_TEXT}{lines}"))],
                )
                .await?
                .pr,
        );
    }
    scene.fail_with(
        "logged",
        "/w/lib/shape.c:4:3: error: the register allocator ran out of registers\n",
    )?;
    scene.tick().await?;
    let mut asked = Vec::new();
    for pr in &changes {
        if let [question] = &scene.said_on(pr).await?[..] {
            assert_has(
                question,
                &["@author", "Could this change", "reverting nothing"],
            );
            asked.push(pr);
        }
    }
    assert_eq!(asked.len(), 3, "{:#?}", scene.incidents().await?);

    assert!(scene.build("logged").await?);
    for pr in asked {
        let said = scene.said_on(pr).await?;
        assert_eq!(said.len(), 1);
        assert_has(&said[0], &["Withdrawn: the error is gone"]);
    }
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn check_runs_and_statuses_are_builds_and_an_echo_is_not() -> Result<()> {
    let policy = format!("{OPEN}[[builders]]\nnames = [\"ci/*\"]\nsource = \"checks\"");
    let mut scene = Scene::new(&policy, "").await?;
    scene
        .neighbour
        .set_status(COMPILER, &scene.tip(COMPILER), "ci/mac", "success", None)
        .await?;
    scene.check_run("ci/linux", None).await?;
    let culprit = scene.land_typo().await?;
    let url = scene.check_run("ci/linux", Some(ERROR)).await?;
    scene
        .neighbour
        .set_status(COMPILER, &culprit.sha, "ci/echo", "failure", Some(&url))
        .await?;
    scene.tick().await?;
    scene.tick().await?;

    assert_has(&scene.only(COMPILER, "Revert").await?.body, &[&url, TYPO]);
    let builds = scene.store.builds(&COMPILER.parse()?, 10).await?;
    let mut builders: Vec<&str> = builds.iter().map(|build| build.builder.as_str()).collect();
    builders.sort_unstable();
    assert_eq!(builders, ["ci/linux", "ci/linux", "ci/mac"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_old_builds_log_is_tried_for_a_quarter_of_an_hour() -> Result<()> {
    for (minutes, reverts) in [(14, 1), (16, 0)] {
        let mut scene = Scene::green(OPEN).await?;
        scene.tick().await?;
        scene.land_typo().await?;
        assert!(!scene.build_unseen("logged").await?);
        scene.pass(3600);
        scene.github.fail_requests_with("/jobs");
        scene.tick_in_trouble().await?;
        scene.pass(minutes * 60);
        scene.tick_in_trouble().await?;
        scene.github.fail_requests(false);
        scene.tick().await?;
        assert_eq!(scene.opened(COMPILER, "Revert").await?.len(), reverts);
    }
    Ok(())
}
