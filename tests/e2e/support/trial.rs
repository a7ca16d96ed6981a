//! `landbot sandbox --dir trial`, started in a shell as the manual tells a new user to.

use std::{fs, path::Path};

use anyhow::Result;
use chrono::Utc;
use landbot_sandbox::story::wait_for;
use tempfile::TempDir;
use tokio::process::Child;

use super::process::shell;

const TOLD: &str = "told";

pub struct Trial {
    _sandbox: Child,
    dir: TempDir,
}

impl Trial {
    /// Runs `command` in a new directory, and returns once it has written `trial/env`.
    pub async fn start(command: &str) -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let sandbox = shell(dir.path(), &format!("exec {command}"))?
            .stdout(fs::File::create(dir.path().join(TOLD))?)
            .spawn()?;
        wait_for("the file env", || async {
            Ok(dir.path().join("trial/env").exists().then_some(()))
        })
        .await?;
        Ok(Self {
            _sandbox: sandbox,
            dir,
        })
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Waits until the sandbox has printed `text`, and returns all that it has printed.
    pub async fn tells(&self, text: &str) -> Result<String> {
        let told = wait_for(&format!("the sandbox to tell of {text:?}"), || async {
            let told = fs::read_to_string(self.dir().join(TOLD))?;
            Ok(told.contains(text).then_some(told))
        })
        .await?;
        // Unlike a person, a test can act in the very second of what was told, and GitHub's times are no finer.
        let second = Utc::now().timestamp();
        wait_for("the next second", || async {
            Ok((Utc::now().timestamp() > second).then_some(()))
        })
        .await?;
        Ok(told)
    }
}
