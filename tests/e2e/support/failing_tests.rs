//! Breakages of a [`Scene`] that are no build errors: a failing test, and a crash of the compiler.

use anyhow::Result;

use super::scene::{COMPILER, Landed, Scene};

/// A policy that opens reverts for both.
pub const OPEN_FOR_TESTS: &str =
    "[revert]\nmode = \"open\"\non = [\"compile\", \"test\", \"crash\"]\n";
pub const GTEST_FILE: &str = "area_test.cc";
pub const CRASH: &str = "clang: /w/lib/Type.cpp:40: void grow(): Assertion `Width > 0' failed.\n\
    clang: error: clang frontend command failed with exit code 134 (use -v to see invocation)\n";

/// What gtest prints when `failing` of its tests fail.
pub fn gtest_log(failing: usize) -> String {
    let names = Vec::from_iter((0..failing).map(|it| format!("Area.Case{it}")));
    let runs = names.iter().map(|name| {
        format!("[ RUN      ] {name}\narea_test.cc:7: Failure\nExpected: 6\n[  FAILED  ] {name} (0 ms)\n")
    });
    let listed = names.iter().map(|name| format!("[  FAILED  ] {name}\n"));
    format!(
        "[==========] Running {failing} tests from 1 test suite.\n[----------] {failing} tests from Area\n{}\
         [==========] {failing} tests from 1 test suite ran. (1 ms total)\n[  PASSED  ] 0 tests.\n\
         [  FAILED  ] {failing} tests, listed below:\n{}",
        String::from_iter(runs),
        String::from_iter(listed),
    )
}

impl Scene {
    /// Lands a change to `file`, after which `logged` fails with `log` often enough to rule out a flake.
    pub async fn break_with(&mut self, title: &str, file: &str, log: &str) -> Result<Landed> {
        let text = format!("{}EXPECT_EQ(area(2, 3), 5);\n", "\n".repeat(6));
        let change = self.land(COMPILER, title, "", &[(file, &text)]).await?;
        for _ in 0..8 {
            self.fail_with("logged", log)?;
        }
        self.tick().await?;
        Ok(change)
    }

    /// Merges landbot's latest revert, and `logged` then passes.
    pub async fn merge_revert_and_pass(&mut self) -> Result<()> {
        let revert = self.opened(COMPILER, "Revert").await?.pop();
        let revert = revert.expect("landbot has opened a revert");
        self.reviewer.merge(&revert.pr).await?;
        assert!(self.build("logged").await?);
        Ok(())
    }
}
