//! A commit breaks tests that it does not touch, among innocent neighbours and beside a flaky test.
//! The runners are the real lit, FileCheck and gtest, on a real Buildbot and on the sandbox's Actions.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use landbot_sandbox::{
    BOT_LOGIN, Conclusion, Event, Job, MAIN, NewRun, Person, Pr, PrView, RunId, Step,
    story::{Lab, PROJECT, Stage, wait_for},
};
use tokio::process::Command;

use crate::support::{
    assert_within_contract,
    lab::{BuildbotLab, PASSWORD, USER},
    process::Service,
    scene::{COMPILER, Scene, assert_has},
};

const RULES: &str = "[revert]\nmode = \"merge\"\non = [\"test\"]\n";

const GRID: &str = "src/grid.c";
const SOUND: &str = "int cells(int width, int height) { return width * height; }\n";
const BROKEN: &str = "int cells(int width, int height) { return (width - 1) * height; }\n";
const MENDED: &str = "int cells(int width, int height) { return height * width; }\n";

/// Builds in the current directory, and runs the tests that $1 names, or else all.
const CHECK: &str = r#"source=$(dirname "$0")
cc -c "$source/src/grid.c"
cc -o count "$source/src/count.c" grid.o
[ -f grid_test.o ] || c++ -c "$source/unittests/grid_test.cpp"
c++ -o grid_test grid_test.o grid.o -lgtest_main -lgtest -pthread
of_lit=$(echo "$1" | sed -n 's/^Grid :: //p' | paste -sd '|')
of_gtest=$(echo "$1" | grep -v '::' | paste -sd :)
failed=0
if [ -z "$1" ] || [ -n "$of_lit" ]; then
    lit --verbose --workers 1 --filter "${of_lit:-.}" "$source/test" || failed=1
fi
if [ -z "$1" ] || [ -n "$of_gtest" ]; then
    ./grid_test --gtest_filter="${of_gtest:-*}" || failed=1
fi
exit $failed
"#;
const LIT_CFG: &str = "import os, lit.formats
config.name = 'Grid'
config.test_format = lit.formats.ShTest(True)
config.suffixes = ['.test']
config.test_exec_root = os.path.join(os.getcwd(), 'lit')
config.substitutions.append(('%count', os.path.join(os.getcwd(), 'count')))
";
const COUNT: &str = "#include <stdio.h>\nint cells(int, int);\nint main(void) { printf(\"cells: %d\\n\", cells(2, 3)); }\n";
const UNIT: &str = "#include <gtest/gtest.h>\nextern \"C\" int cells(int, int);\n\
                    TEST(Cells, Square) { EXPECT_EQ(cells(2, 2), 4); }\n\
                    TEST(Cells, Flat) { EXPECT_EQ(cells(2, 0), 0); }\n";

/// Pushes the project. Its timer test fails on the second of every five runs in one directory.
async fn push_project(by: &Person, repo: &str) -> Result<String> {
    let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../.cache/lit/bin");
    let programs = programs
        .canonicalize()
        .context("lit is not installed: run tests/setup/lit.sh")?;
    let check = format!("set -e\nPATH='{}':$PATH\n{CHECK}", programs.display());
    let timer = "RUN: echo >> %t.runs\nRUN: test $(($(wc -c < %t.runs) %% 5)) -ne 2\n";
    let files = [
        ("check.sh", check.as_str()),
        (GRID, SOUND),
        ("src/count.c", COUNT),
        ("test/lit.cfg", LIT_CFG),
        (
            "test/count.test",
            "RUN: %count | FileCheck %s\nCHECK: cells: 6\n",
        ),
        ("test/timer.test", timer),
        ("unittests/grid_test.cpp", UNIT),
    ];
    by.commit(repo, MAIN, "Count cells", &files).await
}

struct Range {
    innocent: Vec<String>,
    culprit: Pr,
    culprit_commit: String,
}

/// Lands the culprit between innocent commits, one of which edits the failing test.
async fn land_range(neighbour: &Person, author: &Person, repo: &str) -> Result<Range> {
    let push = async |title, file| neighbour.commit(repo, MAIN, title, &[file]).await;
    let remark = "RUN: %count | FileCheck %s\nCHECK: cells: 6\nTwo by three.\n";
    let mut innocent = vec![push("Explain the count", ("test/count.test", remark)).await?];
    author
        .commit(repo, "margin", "Leave out the margin", &[(GRID, BROKEN)])
        .await?;
    let culprit = author
        .open_pr(repo, "margin", "Leave out the margin", "")
        .await?;
    let culprit_commit = neighbour.merge(&culprit).await?;
    innocent.push(push("Add a spare", ("src/spare.c", "int spare;\n")).await?);
    innocent.push(push("Add a note", ("NOTES", "A note.\n")).await?);
    Ok(Range {
        innocent,
        culprit,
        culprit_commit,
    })
}

/// The revert is of the culprit, for its two tests, and no other commit was troubled.
async fn assert_right(reader: &Person, revert: &PrView, range: &Range) -> Result<()> {
    let reverted = format!("This reverts commit {}", range.culprit_commit);
    assert_has(
        &revert.body,
        &[
            &reverted,
            "count.test",
            "Cells.Square",
            "Confirmed by rebuilds",
        ],
    );
    assert!(!revert.body.contains("timer.test"), "{}", revert.body);
    assert!(!reader.comments(&range.culprit).await?.is_empty());
    for commit in &range.innocent {
        let comments = reader.commit_comments(&revert.pr.repo, commit).await?;
        assert!(comments.is_empty(), "{comments:#?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn on_buildbot_the_commit_that_broke_a_test_is_reverted_and_reapplied() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let stage = Stage::set(dir.path()).await?;
    let good = push_project(&stage.neighbour, PROJECT).await?;
    let lab = BuildbotLab::start_checking(&stage).await?;
    let outcomes = lab.build_and_hold(&good).await?;
    assert!(
        outcomes.iter().all(|it| it.failure.is_none()),
        "{outcomes:#?}"
    );
    let range = land_range(&stage.neighbour, &stage.author, PROJECT).await?;
    for outcome in lab.build_and_hold(&stage.tip(PROJECT)?).await? {
        assert_has(
            &outcome.failure.context("it passed")?.log,
            &["FAIL: Grid :: timer.test"],
        );
    }

    let url = lab.url();
    let file = stage.write_config("127.0.0.1:0".parse()?, Some(url))?;
    let policy = format!(
        "repo = \"{PROJECT}\"\nbuildbot = \"{url}\"\n{RULES}[[builders]]\nnames = [\"clang-cuda-l4\"]\nsource = \"buildbot\"\n"
    );
    fs::write(dir.path().join("policies/llvm-project.toml"), policy)?;
    fs::write(dir.path().join("password"), PASSWORD)?;
    let config = format!(
        "{}\n[[rebuilds.buildbot]]\nrepo = \"{PROJECT}\"\nbuilders = [\"clang-*\"]\nurl = \"{url}\"\nscheduler = \"force\"\n\
         user = \"{USER}\"\npassword_file = \"password\"\ntests_property = \"tests\"\n",
        fs::read_to_string(&file)?
    );
    fs::write(&file, config)?;
    let service = Service::spawn(&file, &[]).await?.ready().await?;
    let own = async |what: &str, is_it: fn(&PrView) -> bool| {
        wait_for(what, || async {
            let mut prs = stage.reviewer.prs(PROJECT).await?.into_iter();
            Ok(prs.find(|pr| pr.author == BOT_LOGIN && is_it(pr)))
        })
        .await
    };
    // Each wait has its own time limit, and there are a dozen builds to wait for.
    service.logs("-6-").await?;
    own("the revert", |_| true).await?;
    let revert = own("the revert to be merged", |it| it.merged_as.is_some()).await?;
    assert_right(&stage.reviewer, &revert, &range).await?;

    lab.build_and_hold(&stage.tip(PROJECT)?).await?;
    let draft = own("the reapply", |it| it.draft).await?;
    (stage.author.commit(
        PROJECT,
        &draft.head_branch,
        "Keep the margin",
        &[(GRID, MENDED)],
    ))
    .await?;
    stage.author.mark_ready(&draft.pr).await?;
    stage.github.next_second().await;
    stage.reviewer.approve(&draft.pr).await?;
    own("the reapply to be merged", |it| {
        it.title.starts_with("Reapply") && it.merged_as.is_some()
    })
    .await?;
    let prs = stage.reviewer.prs(PROJECT).await?;
    assert_eq!(prs.iter().filter(|it| it.author == BOT_LOGIN).count(), 2);
    Ok(())
}

/// Really runs the tests of `commit` in `dir`, as the job of `run`.
async fn finish(scene: &Scene, dir: &Path, run: RunId, commit: &str, tests: &str) -> Result<()> {
    let script = r#"rm -rf source && mkdir source && git --git-dir "$0" archive "$1" | tar -xC source && sh source/check.sh "$2" 2>&1"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-c", script])
        .arg(scene.github.git_dir(COMPILER)?);
    let output = shell
        .args([commit, tests])
        .current_dir(dir)
        .output()
        .await?;
    let conclusion =
        [Conclusion::Failure, Conclusion::Success][usize::from(output.status.success())];
    let step = Step::new("Check", conclusion, &String::from_utf8(output.stdout)?);
    scene.pass(60);
    scene
        .github
        .finish_run(run, vec![Job::new("checks", vec![step])])
}

#[tokio::test(flavor = "multi_thread")]
async fn on_actions_the_commit_that_broke_a_test_is_reverted_and_reapplied() -> Result<()> {
    let policy = format!("{RULES}[[builders]]\nnames = [\"checks\"]\nsource = \"actions\"\n");
    let (mut scene, work) = (Scene::new(&policy, "").await?, tempfile::tempdir()?);
    scene.add_rebuild_workflow("checks").await?;
    let build = async |scene: &mut Scene| {
        let tip = scene.tip(COMPILER);
        let run = scene
            .github
            .start_run(COMPILER, NewRun::push("checks.yml", "checks", &tip))?;
        finish(scene, work.path(), run, &tip, "").await?;
        scene.tick().await
    };
    push_project(&scene.neighbour, COMPILER).await?;
    build(&mut scene).await?;
    let range = land_range(&scene.neighbour, &scene.author, COMPILER).await?;
    let mut events = scene.github.events();
    build(&mut scene).await?;

    let mut asked = Vec::new();
    while let Ok(event) = events.try_recv() {
        let (run, commit, tests) = match &event {
            Event::Rerun { run, sha } => (run, sha.as_str(), ""),
            Event::Dispatch { run, inputs, .. } => {
                let [commit, tests] =
                    ["commit", "tests"].map(|name| inputs[name].as_str().unwrap());
                (run, commit, tests)
            }
            _ => continue,
        };
        asked.push(tests.to_owned());
        finish(&scene, work.path(), *run, commit, tests).await?;
        // The answer to the next write is lost.
        scene
            .github
            .fail_after_writes(usize::from(asked.len() == 1));
        scene.tick_in_trouble().await?;
    }
    assert_eq!(
        asked[..2],
        ["", "Grid :: count.test\nCells.Square"],
        "one re-run, and then only what failed twice"
    );
    scene.after_hours(1).await?;
    let [revert, draft] = &scene.bot_prs(COMPILER).await?[..] else {
        panic!("{:#?}", scene.bot_prs(COMPILER).await?);
    };
    assert!(revert.merged_as.is_some());
    assert_right(&scene.reviewer, revert, &range).await?;
    let state = scene.store.state(scene.github.now()).await?;
    assert_eq!(
        Vec::from_iter(state.flaky_tests.values().map(|it| &it.name)),
        ["Grid :: timer.test"]
    );

    build(&mut scene).await?;
    scene.mend(draft, &[(GRID, MENDED)]).await?;
    assert_eq!(scene.file(COMPILER, GRID).await?, MENDED);
    assert_within_contract(&scene.github);
    Ok(())
}
