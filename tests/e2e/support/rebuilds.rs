//! An operator's leave to re-run and rebuild.

use anyhow::Result;
use landbot_sandbox::MAIN;

use super::scene::{COMPILER, Scene};

impl Scene {
    /// Allows re-runs of `builder`, and rebuilds for it in the workflow with this file name.
    pub async fn allow_rebuilds(&mut self, builder: &str, workflow: &str) -> Result<()> {
        let config = format!(
            "{}\n[[rebuilds.reruns]]\nrepo = '{COMPILER}'\nworkflows = ['{builder}']\n\
             [[rebuilds.actions]]\nrepo = '{COMPILER}'\nbuilders = ['{builder}']\nworkflow = '{workflow}'\n",
            std::fs::read_to_string(self.config_file())?
        );
        std::fs::write(self.config_file(), config)?;
        self.restart().await
    }

    /// Commits the shipped `rebuild.yml`, and allows it for `builder`.
    pub async fn add_rebuild_workflow(&mut self, builder: &str) -> Result<()> {
        self.allow_rebuilds(builder, "rebuild.yml").await?;
        let files = [(
            ".github/workflows/rebuild.yml",
            include_str!("../../../deploy/rebuild.yml"),
        )];
        self.neighbour
            .commit(COMPILER, MAIN, "Add a workflow", &files)
            .await
            .map(drop)
    }
}
