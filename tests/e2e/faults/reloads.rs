//! Repositories that are added while the service runs.

use std::fs;

use anyhow::Result;
use landbot_sandbox::{MAIN, Permission};
use serde_json::Value;

use crate::support::scene::{COMPILER, Scene};

impl Scene {
    /// The App is installed on it from then on.
    async fn add_repo(&self, repo: &str) -> Result<()> {
        self.github.create_repo(repo)?;
        for who in [&self.author, &self.reviewer] {
            (self.github).set_permission(repo, who.login(), Permission::Write)?;
        }
        self.author
            .commit(repo, MAIN, "Start", &[("a", "text\n")])
            .await?;
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repository_is_added_and_installed_without_a_restart() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let service = scene.serve("service", "", &[]).await?;
    let file = scene.dir().join("policies/new.toml");
    fs::write(&file, "repo = 'acme/new'\nno_such_key = 1\n")?;
    service.troubled_by("new.toml:2").await?;
    scene.lands_in(COMPILER).await?;

    fs::write(&file, "repo = 'acme/new'\n")?;
    service.logs("mirror of acme/new").await?;
    scene.add_repo("acme/new").await?;
    scene.add_repo("acme/listed").await?;
    let all = "repos = ['acme/compiler', 'acme/new', 'acme/listed']\ndata_dir";
    scene.instance("service", "", &[("data_dir", all)])?;
    let has_both = |status: &Value| {
        ["acme/new", "acme/listed"]
            .iter()
            .all(|it| status["branches"].to_string().contains(it))
    };
    service.status_when("both repositories", has_both).await?;
    service.troubled_by("acme/tests is no longer named").await?;
    // It takes no comment from before it began to watch, by the real clock.
    let _service = scene.hear(service).await?;
    scene.lands_in("acme/new").await?;
    scene.lands_in("acme/listed").await
}
