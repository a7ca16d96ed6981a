//! Setting landbot up: `init`, `doctor`, the manual, and a new user's first revert.

mod doctor;
mod first_revert;
mod init;
mod manual;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result};
use landbot_sandbox::{
    Conclusion, Job, MAIN, NewRun, Options, Permission, Person, Sandbox, Step, Visit,
};
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, Command},
};

use crate::support::process::{Ran, landbot};

const REPO: &str = "acme/widget";

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A GitHub with one project that has been built once, and a directory to set landbot up in.
struct Site {
    github: Sandbox,
    admin: Person,
    home: PathBuf,
    _dir: TempDir,
}

impl Site {
    async fn new() -> Result<Self> {
        let dir = tempfile::tempdir()?;
        let options = Options {
            virtual_time: true,
            record: true,
        };
        let github = Sandbox::start(&dir.path().join("github"), options).await?;
        github.create_repo(REPO)?;
        let admin = github.add_user("admin", &[(REPO, Permission::Admin)])?;
        let first = admin.commit(REPO, MAIN, "Start", &[("a", "a\n")]).await?;
        let run = github.start_run(REPO, NewRun::push("ci.yml", "CI / Linux", &first))?;
        let steps = vec![Step::new("Build", Conclusion::Success, "")];
        github.finish_run(run, vec![Job::new("CI / Linux", steps)])?;
        let home = dir.path().join("home");
        std::fs::create_dir(&home)?;
        Ok(Self {
            github,
            admin,
            home,
            _dir: dir,
        })
    }

    fn cli(&self, arguments: &[&str]) -> Command {
        let mut command = landbot(&self.home);
        command
            .args(arguments)
            .env("GITHUB_SERVER_URL", self.github.url())
            .env("GITHUB_API_URL", self.github.url());
        command
    }

    async fn start_init(&self, arguments: &[&str]) -> Result<Init> {
        Init::start(self.cli(&["init"]).args(arguments)).await
    }

    /// The whole of `init`, and the installation that it leads to. Returns what it printed.
    async fn init(&self, arguments: &[&str]) -> Result<String> {
        let init = self.start_init(arguments).await?;
        init.page.clone().click_through().await?;
        Ok(init.end().await?.ok())
    }

    fn read(&self, file: &str) -> Result<String> {
        std::fs::read_to_string(self.home.join(file)).with_context(|| file.to_owned())
    }
}

/// A `landbot init` that waits for the browser.
struct Init {
    child: Child,
    err: BufReader<ChildStderr>,
    page: Visit,
    /// What it said before the page's address.
    said: String,
}

impl Init {
    async fn start(command: &mut Command) -> Result<Self> {
        let mut child = (command.stdout(Stdio::piped()).stderr(Stdio::piped())).spawn()?;
        let mut err = BufReader::new(child.stderr.take().context("no standard error")?);
        let mut said = String::new();
        while !said.contains("?state=") {
            anyhow::ensure!(err.read_line(&mut said).await? > 0, "init ended: {said}");
        }
        let page = Visit::to(said.split_whitespace().last().context("no address")?)?;
        Ok(Self {
            child,
            err,
            page,
            said,
        })
    }

    /// Has GitHub make the App. Returns the way back to `init`, not yet taken.
    async fn make_app(&self) -> Result<Visit> {
        let mut visit = self.page.clone();
        for _ in ["our page", "GitHub's page", "its button"] {
            visit = visit.load().await?.context("the pages end early")?;
        }
        Ok(visit)
    }

    async fn end(mut self) -> Result<Ran> {
        let output = self.child.wait_with_output().await?;
        let mut err = String::new();
        self.err.read_to_string(&mut err).await?;
        Ok(Ran {
            code: output.status.code().context("no exit code")?,
            out: String::from_utf8(output.stdout)?,
            err,
        })
    }
}

/// Every file and directory under `dir`, with what it holds.
fn contents(dir: &Path) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let mut found = Vec::new();
    for entry in dir.read_dir()? {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(contents(&path)?);
        }
        found.push((path.clone(), std::fs::read(path).unwrap_or_default()));
    }
    found.sort();
    Ok(found)
}
