//! Reverts that would have made main worse, and reverts of whole pull requests.

use anyhow::Result;
use landbot_sandbox::{Conclusion, Job, MAIN, NewRun, Pr, Step};
use tokio::process::Command;

use crate::support::{assert_within_contract, breakage::*, scene::*};

const LISTS: &str = "CMakeLists.txt";
const PROJECT: &str =
    "cmake_minimum_required(VERSION 3.16)\nproject(widget C)\nadd_executable(widget src/main.c)\n";
const MAIN_C: &str = "src/main.c";

/// Really configures and builds a commit of the compiler with CMake.
async fn cmake(scene: &Scene, commit: &str) -> Result<Step> {
    let work = tempfile::tempdir()?;
    let script = r#"exec 2>&1; git --git-dir "$0" archive "$1" | tar -x &&
        cmake -B build -DCMAKE_C_COMPILER_FORCED=ON -DCMAKE_C_FLAGS=-Werror=implicit-function-declaration &&
        cmake --build build"#;
    let mut build = Command::new("sh");
    build
        .args(["-c", script])
        .arg(scene.github.git_dir(COMPILER)?)
        .arg(commit);
    let output = build.current_dir(&work).env("LC_ALL", "C").output().await?;
    let conclusion = if output.status.success() {
        Conclusion::Success
    } else {
        Conclusion::Failure
    };
    Ok(Step::new(
        "Build",
        conclusion,
        &String::from_utf8(output.stdout)?,
    ))
}

/// Each of `builders` reports `step` for a commit, and landbot has its turn.
async fn report(scene: &mut Scene, builders: &[&str], commit: &str, step: &Step) -> Result<()> {
    for builder in builders {
        scene.finish_with(scene.start_build(builder, commit)?, vec![step.clone()])?;
    }
    scene.tick().await
}

const BOTH: &[&str] = &["logged", "logged-too"];

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_in_a_build_file_that_is_being_built_keeps_the_revert_out() -> Result<()> {
    let mut scene = Scene::new(MERGE, "").await?;
    let start = [
        (LISTS, PROJECT),
        (MAIN_C, "int main(void) {\n  return 0;\n}\n"),
    ];
    let start = scene
        .neighbour
        .commit(COMPILER, MAIN, "Build it", &start)
        .await?;
    let green = cmake(&scene, &start).await?;
    report(&mut scene, BOTH, &start, &green).await?;

    let call = [
        (
            MAIN_C,
            "int scale(int);\nint main(void) {\n  return scale(0);\n}\n",
        ),
        (
            "src/scale.c",
            "int scale(int size) {\n  return 2 * size;\n}\n",
        ),
    ];
    let culprit = scene
        .author
        .commit(COMPILER, MAIN, "Scale it", &call)
        .await?;
    let listed = PROJECT.replace("main.c", "main.c src/scale.c");
    let fix = (scene.neighbour)
        .commit(COMPILER, MAIN, "List it", &[(LISTS, &listed)])
        .await?;
    let red = cmake(&scene, &culprit).await?;
    assert_has(&red.log, &["undefined reference"]);
    report(&mut scene, BOTH, &culprit, &red).await?;
    let incident = scene.incidents().await?.remove(0);
    assert_eq!(
        incident.culprit().map(|it| it.sha.to_string()),
        Some(culprit)
    );
    // However long its build takes.
    scene.after_hours(3).await?;
    assert_eq!(scene.tip(COMPILER), fix);

    let fixed = cmake(&scene, &fix).await?;
    assert_eq!(fixed.conclusion, Conclusion::Success);
    report(&mut scene, BOTH, &fix, &fixed).await?;
    assert_eq!(scene.tip(COMPILER), fix);
    assert!(scene.bot_prs(COMPILER).await?.iter().all(|pr| !pr.open));
    Ok(())
}

/// A culprit that adds `square` and a typo, and a later commit that calls `square`, which is returned.
/// landbot has seen the error on two builders.
async fn with_a_caller(policy: &str, has_checks: bool) -> Result<(Scene, Landed, String)> {
    let mut scene = Scene::green(policy).await?;
    assert!(scene.build_unseen("logged-too").await?);
    let source = format!(
        "{}\nint square(int side) {{\n  return side * side;\n}}\n",
        with_volume(TYPO)
    );
    let header = format!("int square(int side);\n{HEADER_TEXT}");
    let files = [(HEADER, &*header), (SOURCE, &*source)];
    let culprit = scene.land(COMPILER, "Add volume", "", &files).await?;
    if has_checks {
        (scene.github).report_check(&culprit.pr, "build", Conclusion::Success)?;
    }
    let call = [(
        "lib/tile.c",
        "#include \"shape.h\"\n\nint tile(void) {\n  return square(2);\n}\n",
    )];
    let caller = scene
        .neighbour
        .commit(COMPILER, MAIN, "Add tiles", &call)
        .await?;
    assert!(!scene.build_unseen("logged-too").await? && !scene.build("logged").await?);
    Ok((scene, culprit, caller))
}

/// All that landbot has written about a pull request of its own.
async fn words_on(scene: &Scene, pr: &Pr) -> Result<String> {
    Ok(scene.view(pr).await?.body + &scene.said_on(pr).await?.concat())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_of_what_a_later_commit_calls_is_not_merged() -> Result<()> {
    let (mut scene, _, caller) = with_a_caller(MERGE, false).await?;
    scene.after_hours(3).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_eq!((scene.tip(COMPILER), revert.open), (caller.clone(), true));
    assert_has(
        &words_on(&scene, &revert.pr).await?,
        &[&caller[..7], "square"],
    );

    // With the call gone, nothing stands in its way.
    scene.neighbour.revert(COMPILER, MAIN, &caller).await?;
    assert!(!scene.build("logged").await?);
    assert!(
        scene.is_merged(&revert.pr).await?,
        "{}",
        words_on(&scene, &revert.pr).await?
    );
    assert!(scene.build("logged").await?);
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_whose_check_has_a_new_error_is_held_even_from_a_committer() -> Result<()> {
    for mode in [MERGE, OPEN] {
        let (mut scene, _, caller) = with_a_caller(mode, true).await?;
        let revert = scene.only(COMPILER, "Revert").await?;
        let run = scene
            .github
            .start_pull_run(&revert.pr, "CI", &["rebuild"])?;
        let building = Building::of(run, &revert.head_sha, &scene.tip(TESTS));
        assert!(!scene.finish_build(building).await?);
        scene.tick().await?;
        scene.say(&revert.pr, "land").await?;
        assert_eq!(scene.tip(COMPILER), caller);
        assert_has(
            &scene.status_on(&revert.pr).await?,
            &["`rebuild`", "square"],
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_green_run_that_skipped_the_build_mends_nothing() -> Result<()> {
    let (mut scene, culprit) = Scene::red(OPEN).await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    let docs = scene.innocent(COMPILER).await?;
    let run = (scene.github).start_run(COMPILER, NewRun::push("logged.yml", "logged", &docs))?;
    let filter = Job::new(
        "changes",
        vec![Step::new("Filter", Conclusion::Success, "")],
    );
    scene.pass(5);
    scene
        .github
        .finish_run(run, vec![filter, Job::skipped("logged")])?;
    scene.tick().await?;
    assert!(scene.view(&revert.pr).await?.open);

    scene.innocent(COMPILER).await?;
    assert!(!scene.build("logged").await?);
    let incidents = scene.incidents().await?;
    let culprits = incidents
        .iter()
        .map(|it| it.culprit().map(|it| it.sha.to_string()));
    assert_eq!(Vec::from_iter(culprits), [Some(culprit.sha)]);
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}

/// A pull request of four commits, of which the second has the typo and the last undoes the third.
async fn land_in_parts(scene: &Scene, method: &str) -> Result<Pr> {
    scene.github.allow_all_merge_methods(COMPILER)?;
    let (author, typo) = (&scene.author, with_volume(TYPO));
    let mut last = String::new();
    for (title, file) in [
        ("Describe volume", ("docs/volume.txt", "Three sides.\n")),
        ("Add volume", (SOURCE, &*typo)),
        ("Trace it", ("trace.txt", "on\n")),
    ] {
        last = author.commit(COMPILER, "parts", title, &[file]).await?;
    }
    author.revert(COMPILER, "parts", &last).await?;
    let pr = author
        .open_pr(COMPILER, "parts", "Measure volumes", "")
        .await?;
    scene.reviewer.merge_by(&pr, method).await?;
    scene.pass(1);
    Ok(pr)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pull_request_of_several_commits_is_reverted_whole() -> Result<()> {
    for (method, is_blamed) in [("rebase", true), ("rebase", false), ("merge", true)] {
        let mut scene = Scene::green(OPEN).await?;
        let before = scene.tip(COMPILER);
        let pr = land_in_parts(&scene, method).await?;
        if is_blamed {
            assert!(!scene.build("logged").await?);
        } else {
            scene.say(&pr, "revert").await?;
        }
        let revert = scene.only(COMPILER, "Revert").await?;
        assert_has(&revert.body, &[&pr.to_string()]);
        assert_eq!(
            scene
                .git(COMPILER, &["diff", &before, &revert.head_sha])
                .await?,
            ""
        );

        // It is known for a revert, and so lands with no approval. Its reapply is whole too.
        let landed = scene.tip(COMPILER);
        scene.say(&revert.pr, "land").await?;
        assert!(
            scene.is_merged(&revert.pr).await?,
            "{}",
            words_on(&scene, &revert.pr).await?
        );
        let draft = scene.only(COMPILER, "Reapply").await?;
        assert_eq!(
            scene
                .git(COMPILER, &["diff", &landed, &draft.head_sha])
                .await?,
            ""
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_revert_is_opened_where_git_would_conflict() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let change = [(SOURCE, &*with_volume(RIGHT))];
    let landed = scene.land(COMPILER, "Add volume", "", &change).await?;
    let far = format!("/* Shapes. */\n{}", with_volume(RIGHT));
    let later = [(SOURCE, &*far), ("lib/.gitattributes", "*.c -merge\n")];
    scene
        .neighbour
        .commit(COMPILER, MAIN, "Say what it is", &later)
        .await?;
    scene.say(&landed.pr, "revert").await?;
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.said_on(&landed.pr).await?.concat(),
        &["conflict", SOURCE],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn no_revert_of_an_empty_commit_is_promised() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let landed = scene
        .land(COMPILER, "Start CI", "", &[(SOURCE, SOURCE_TEXT)])
        .await?;
    scene.say(&landed.pr, "revert").await?;
    scene.assert_nothing_opened().await?;
    assert_has(&scene.notice_on(&landed.pr).await?, &["nothing"]);
    Ok(())
}
