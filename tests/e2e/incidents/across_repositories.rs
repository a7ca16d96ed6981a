//! The compiler and its tests move independently.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN, Step};
use tokio::process::Command;

use crate::support::{breakage::*, scene::*};

const CUBE: &str = "unit/cube.c";
const CUBE_TEXT: &str =
    "#include \"shape.h\"\n\nint main(void) {\n  return volume(2, 2, 2) != 8;\n}\n";

fn header_with_volume() -> String {
    format!("{HEADER_TEXT}int volume(int width, int height, int depth);\n")
}

/// `builder` runs CMake on the tests, and landbot sees the result. Returns whether it is green.
async fn configure(scene: &mut Scene, builder: &str) -> Result<bool> {
    let building = scene.start_build(builder, &scene.tip(COMPILER))?;
    let (sources, out) = (
        scene.neighbour.checkout(TESTS, MAIN).await?,
        tempfile::tempdir()?,
    );
    let ran = Command::new("cmake")
        .arg("-S")
        .arg(sources.path())
        .arg("-B")
        .arg(out.path())
        .output()
        .await?;
    drop(sources);
    let conclusion = if ran.status.success() {
        Conclusion::Success
    } else {
        Conclusion::Failure
    };
    let log = String::from_utf8([ran.stdout, ran.stderr].concat())?;
    scene.finish_with(building, vec![Step::new("Configure", conclusion, &log)])?;
    scene.tick().await?;
    Ok(ran.status.success())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_culprit_is_a_test_commit_that_started_no_build() -> Result<()> {
    let soak = format!("{OPEN}[[soak]]\npaths = [\"gpu/**\"]\nbuilders = [\"silent-gpu\"]");
    let mut scene = Scene::new(OPEN, &soak).await?;
    let list = |names: &str| {
        format!(
            "set(TESTS {names})\n\nforeach(name IN LISTS TESTS)\n  add_one_test(${{name}})\nendforeach()\n"
        )
    };
    let suite = [
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.20)\nproject(tests NONE)\ninclude(cmake/Helpers.cmake)\nadd_subdirectory(gpu)\n",
        ),
        (
            "cmake/Helpers.cmake",
            "function(add_one_test name)\n  add_custom_target(${name} SOURCES ${name}.cu)\nendfunction()\n",
        ),
        ("gpu/CMakeLists.txt", &list("lanes")),
        ("gpu/lanes.cu", "int lanes;\n"),
    ];
    scene
        .neighbour
        .commit(TESTS, MAIN, "Add the GPU tests", &suite)
        .await?;
    assert!(configure(&mut scene, "silent-gpu").await?);

    // Its title speaks of other hardware, and it lists a test that has no source.
    let test = scene
        .approved(
            TESTS,
            "[CPU] Test vectors",
            "",
            &[("gpu/CMakeLists.txt", &list("lanes vectors"))],
        )
        .await?;
    let change = scene
        .approved(
            COMPILER,
            "Add volume",
            &format!("Depends-On: {test}"),
            &[(HEADER, &header_with_volume())],
        )
        .await?;
    scene.say(&change, "land").await?;
    assert!(scene.is_merged(&test).await?);
    scene.innocent(COMPILER).await?;
    assert!(!configure(&mut scene, "silent-gpu").await?);
    let revert = scene.only(TESTS, "Revert").await?;
    assert_has(&revert.body, &[&format!("Reverts {test}"), "Helpers.cmake"]);
    assert_has(
        &scene.status_on(&change).await?,
        &[&format!("held: {test} is blamed")],
    );

    // Green without the test is not the soak of the test.
    scene.say(&revert.pr, "land").await?;
    assert!(configure(&mut scene, "silent-gpu").await?);
    scene
        .mend(
            &scene.only(TESTS, "Reapply").await?,
            &[("gpu/vectors.cu", "int vectors;\n")],
        )
        .await?;
    assert!(!scene.is_merged(&change).await?);
    assert!(configure(&mut scene, "silent-gpu").await?);
    assert!(scene.is_merged(&change).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_test_fails_in_the_installed_copy_of_a_compiler_header() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let test = scene
        .land(
            TESTS,
            "Test a line",
            "",
            &[("unit/line.c", &TEST_TEXT.replace("2, 2", "1, 4"))],
        )
        .await?;
    let header = HEADER_TEXT.replace(
        "int area(int width, int height);",
        "int area(int width, int height) noexcept;",
    );
    let culprit = scene
        .land(COMPILER, "Promise not to throw", "", &[(HEADER, &header)])
        .await?;
    let log = "In file included from /w/tests/unit/line.c:1:\n\
               /w/install/lib/cc/21/include/shape.h:1:33: error: expected function body after function declarator\n    \
               1 | int area(int width, int height) noexcept;\n      |                                 ^\n";
    let building = scene.start_build("logged", &culprit.sha)?;
    scene.finish_with(
        building,
        vec![Step::new("Build tests", Conclusion::Failure, log)],
    )?;
    scene.tick().await?;
    assert_has(
        &scene.only(COMPILER, "Revert").await?.body,
        &[&culprit.sha, "`include/shape.h"],
    );
    assert!(scene.bot_prs(TESTS).await?.is_empty());
    scene.assert_silent_on(&test.pr).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lagging_builder_pairs_the_newest_test_with_an_older_compiler() -> Result<()> {
    let mut scene = Scene::green(&format!("{OPEN}[[soak]]\nbuilders = [\"logged\"]")).await?;
    let old = scene.innocent(COMPILER).await?;
    let change = scene
        .land(
            COMPILER,
            "Add volume",
            "",
            &[(HEADER, &header_with_volume())],
        )
        .await?;
    let link = format!("Depends-On: {}", change.pr);
    let hasty = scene
        .land(TESTS, "Test volume", &link, &[(CUBE, CUBE_TEXT)])
        .await?;
    let patient = scene
        .approved(TESTS, "Test it more", &link, &[("unit/box.c", CUBE_TEXT)])
        .await?;
    assert!(!scene.build_of("logged", &old).await?);
    scene.say(&patient, "land").await?;
    assert_has(
        &scene.notice_on(&hasty.pr).await?,
        &["may be skew", &change.pr.to_string()],
    );
    assert!(!scene.is_merged(&patient).await?);

    assert!(scene.build("logged").await?);
    assert_has(&scene.notice_on(&hasty.pr).await?, &["Withdrawn"]);
    assert!(scene.is_merged(&patient).await?);
    scene.assert_nothing_opened().await
}

#[tokio::test(flavor = "multi_thread")]
async fn what_looked_like_skew_fails_with_the_newer_compiler_too() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let old = scene.tip(COMPILER);
    scene.innocent(COMPILER).await?;
    let test = scene
        .land(TESTS, "Test volume", "", &[(CUBE, CUBE_TEXT)])
        .await?;
    assert!(!scene.build_of("logged", &old).await?);
    scene.tick().await?;
    assert_has(&scene.notice_on(&test.pr).await?, &["may be skew"]);
    scene.assert_nothing_opened().await?;

    assert!(!scene.build("logged").await?);
    assert_has(&scene.only(TESTS, "Revert").await?.body, &[&test.sha]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn coupled_changes_go_out_newest_first_and_come_back_in_one() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let base = scene.land_typo().await?;
    let header = header_with_volume();
    let on_top = scene
        .land(
            COMPILER,
            "Declare volume",
            &format!("Depends-On: {}", base.pr),
            &[(HEADER, &header)],
        )
        .await?;
    let test = scene
        .land(
            TESTS,
            "Test volume",
            &format!("Depends-On: {}", on_top.pr),
            &[(CUBE, CUBE_TEXT)],
        )
        .await?;
    scene.build("logged").await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_has(
        &revert.body,
        &[&format!("in this order: {} and {}", test.pr, on_top.pr)],
    );
    assert!(scene.bot_prs(TESTS).await?.is_empty());

    for dependent in [&test, &on_top] {
        scene
            .neighbour
            .merge(&scene.revert_by_hand(dependent).await?)
            .await?;
    }
    scene.say(&revert.pr, "land").await?;
    let both = scene
        .approved(
            COMPILER,
            "Add and declare volume",
            "",
            &[(SOURCE, &with_volume(RIGHT)), (HEADER, &header)],
        )
        .await?;
    scene.say(&both, "land").await?;
    for original in [base, on_top] {
        assert_has(
            &scene.status_on(&original.pr).await?,
            &[&format!("**Reapplied** by {both}")],
        );
    }
    assert!(scene.bot_prs(COMPILER).await?.iter().all(|pr| !pr.open));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_merged_change_of_the_builders_setup_is_not_yet_in_effect() -> Result<()> {
    let policy = "maintainers = [\"reviewer\"]";
    let mut scene = Scene::new("[[soak]]\npaths = [\"lab/**\"]\nmanual = true", policy).await?;
    let setup = scene
        .land(
            COMPILER,
            "Pass a new option",
            "",
            &[("lab/builders.txt", "cubes = on\n")],
        )
        .await?;
    let test = scene
        .approved(
            TESTS,
            "Need the option",
            &format!("Depends-On: {}", setup.pr),
            &[("unit/options.txt", "cubes\n")],
        )
        .await?;
    scene.build_unseen("logged").await?;
    scene.say(&test, "land").await?;
    assert_has(
        &scene.status_on(&test).await?,
        &["needs a maintainer's word", "/landbot skip-soak"],
    );

    scene
        .author
        .command(&test, "/landbot skip-soak surely by now")
        .await?;
    scene.after_hours(24).await?;
    assert!(!scene.is_merged(&test).await?);
    scene
        .say(&test, "skip-soak the master was restarted")
        .await?;
    assert!(scene.is_merged(&test).await?);
    Ok(())
}
