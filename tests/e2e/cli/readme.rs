//! The README's first commands, typed into a shell as they are written there.

use anyhow::{Context, Result};
use regex::Regex;

use super::source;
use crate::support::{
    process::{run, shell},
    scene::assert_has,
    trial::Trial,
};

#[tokio::test(flavor = "multi_thread")]
async fn with_nothing_set_up_blame_names_the_culprit_and_replay_grades_it() -> Result<()> {
    let readme = std::fs::read_to_string(source("README.md"))?;
    let found = Regex::new(r"(?s)`(landbot sandbox [^`]*)`.*?```sh\n([^\n]*)\n(.*?)```")?;
    let (_, [sandbox, enter, steps]) = found.captures(&readme).context("no commands")?.extract();
    // Each comment tells the reader to wait for the sandbox.
    let steps: Vec<&str> = Regex::new(r"(?m)^#.*\n")?.split(steps).collect();
    let [breakage, blame_and_fix, replay] = steps[..] else {
        panic!("the README has other steps: {steps:#?}")
    };

    let trial = Trial::start(sandbox).await?;
    let typed = async |text: &str| {
        anyhow::Ok(
            run(&mut shell(trial.dir(), &format!("{enter}\n{text}"))?)
                .await
                .ok(),
        )
    };

    typed(breakage).await?;
    trial.tells("main is RED").await?;
    // Port 8080 may be someone else's, and nothing listens on port 1.
    let status = typed("LANDBOT_URL=http://127.0.0.1:1 landbot status").await?;
    assert_has(&status, &["main of acme/widget is red", "src/widget.cpp:"]);
    let culprit = typed("git rev-parse HEAD~1").await?;
    assert_has(
        &typed(blame_and_fix).await?,
        &[
            "compile: ",
            &format!("culprit {}  Rename a field", &culprit[..12]),
            "include/widget.h",
            &format!("git revert {culprit}"),
        ],
    );

    trial.tells("main is green").await?;
    assert_has(
        &typed(replay).await?,
        &[
            "acme/widget had 1 breakage.\n",
            "the culprit of 1: 1 rightly and 0 wrongly.\n",
            "The build was red for ",
        ],
    );
    assert_has(
        &typed("landbot blame").await?,
        &["is green on main of acme/widget"],
    );
    let left = typed("git status --porcelain --ignored; ls ..").await?;
    assert!(!left.contains("landbot"), "{left}");
    Ok(())
}
