//! Rebuilds with the user's own command, in temporary trees. This is for the CLI alone.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use landbot_core::{
    Sha,
    model::{Colour, Details, Failure},
    record::RebuildOrder,
    world::{RebuildStatus, Rebuilt},
};
use tempfile::TempDir;
use tokio::{
    process::{Child, Command},
    sync::Mutex,
};

use crate::ports::{Rebuilder, Refusal};

/// A hook or `git rebase --exec` sets these, and they would turn git back to the user's checkout.
const GIT_LOCATIONS: [&str; 4] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
];
/// The user's settings that would leave files out of a tree, or write beside their own index.
const SETTINGS_OFF: [&str; 5] = [
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
];
const TO_STOP: Duration = Duration::from_secs(5);

pub struct Local {
    command: String,
    trees: Vec<Tree>,
    running: Mutex<Option<Child>>,
    dir: TempDir,
}

/// A repository of its own that borrows a checkout's objects. Unlike one from `git worktree add`,
/// it leaves nothing in that checkout, however landbot ends.
struct Tree {
    /// The path that the user gave, which is its name in an order.
    label: String,
    lender: PathBuf,
    path: PathBuf,
}

fn program(name: &str, dir: &Path) -> Command {
    let mut command = Command::new(name);
    command
        .current_dir(dir)
        .stdin(Stdio::null())
        .kill_on_drop(true);
    for variable in GIT_LOCATIONS {
        command.env_remove(variable);
    }
    command
}

async fn git(command: &mut Command, arguments: &[&str]) -> Result<String> {
    let output = command
        .args(arguments)
        .output()
        .await
        .context("--verify needs the git program, which did not start")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "git {} failed: {}",
        arguments[0],
        complaint.lines().next().unwrap_or_default()
    );
    Ok(String::from_utf8_lossy(&output.stdout)
        .trim_end()
        .to_owned())
}

impl Tree {
    /// It gets the name of the repository, so that `../name` leads from one tree to another.
    async fn new(label: &str, parent: &Path) -> Result<Self> {
        let arguments = ["rev-parse", "--path-format=absolute", "--git-common-dir"];
        let lender = PathBuf::from(git(&mut program("git", label.as_ref()), &arguments).await?);
        let name = lender
            .iter()
            .rfind(|part| *part != ".git")
            .unwrap_or_default();
        let mut name = name
            .to_string_lossy()
            .trim_end_matches(".git")
            .replace('/', "root");
        while parent.join(&name).exists() {
            name.push('_');
        }
        let path = parent.join(name);
        fs::create_dir_all(&path)?;
        git(
            &mut program("git", &path),
            &["init", "--quiet", "--template="],
        )
        .await?;
        let objects = lender.join("objects");
        fs::write(
            path.join(".git/objects/info/alternates"),
            objects.as_os_str().as_encoded_bytes(),
        )?;
        if lender.join("shallow").exists() {
            fs::copy(lender.join("shallow"), path.join(".git/shallow"))?;
        }
        Ok(Self {
            label: label.to_owned(),
            lender,
            path,
        })
    }

    /// Only the files that differ are written, so a build directory outside stays incremental.
    async fn check_out(&self, sha: &Sha) -> Result<()> {
        // The lender's git writes them, because it has the filters, and can fetch what a partial clone lacks.
        let mut lent = program("git", &self.path);
        lent.env("GIT_DIR", &self.lender)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", self.path.join(".git/index"))
            .args(SETTINGS_OFF.iter().flat_map(|setting| ["-c", setting]));
        git(
            &mut lent,
            &[
                "read-tree",
                "--reset",
                "-u",
                "--no-recurse-submodules",
                sha.as_str(),
            ],
        )
        .await?;
        let own = || program("git", &self.path);
        git(
            &mut own(),
            &["update-ref", "--no-deref", "HEAD", sha.as_str()],
        )
        .await?;
        // What one build leaves could make the next one pass or fail.
        git(&mut own(), &["clean", "--quiet", "-ffdx"])
            .await
            .map(drop)
    }
}

impl Local {
    /// `command` runs in the tree of the first of `checkouts`.
    pub async fn new(command: &str, checkouts: &[&str]) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("landbot-").tempdir();
        let dir = dir.context("cannot make a temporary directory; check TMPDIR")?;
        fs::create_dir(dir.path().join("build"))?;
        let mut trees = Vec::new();
        for label in checkouts {
            trees.push(Tree::new(label, &dir.path().join("src")).await?);
        }
        Ok(Self {
            command: command.to_owned(),
            trees,
            running: Mutex::default(),
            dir,
        })
    }

    fn log(&self) -> PathBuf {
        self.dir.path().join("log")
    }

    /// What the command's output shows.
    pub fn diagnosis(&self) -> Result<landbot_blame::Diagnosis> {
        Ok(landbot_blame::diagnose(File::open(self.log())?)?)
    }

    /// The last line that the command printed.
    pub fn last_words(&self) -> Result<String> {
        use std::io::{Read, Seek, SeekFrom};
        const TAIL: u64 = 4096;
        let (mut log, mut tail) = (File::open(self.log())?, Vec::new());
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(TAIL)))?;
        log.take(TAIL).read_to_end(&mut tail)?;
        let tail = String::from_utf8_lossy(&tail);
        Ok(tail
            .trim_end()
            .lines()
            .last()
            .unwrap_or("it printed nothing")
            .to_owned())
    }

    /// Ends the command under way, with all that it started.
    pub async fn stop(&self) -> Result<()> {
        let Some(mut child) = self.running.lock().await.take() else {
            return Ok(());
        };
        let Some(group) = child.id() else {
            return Ok(());
        };
        // A build tool that is asked to stop ends the jobs that it put in groups of their own.
        let script = r#"kill -s TERM -- "-$0"; left=$1
            while kill -s 0 -- "-$0" && [ $((left -= 1)) -gt 0 ]; do sleep 0.1; done
            [ "$left" -gt 0 ] || kill -s KILL -- "-$0""#;
        let tenths = TO_STOP.as_millis() / 100;
        let mut kill = program("sh", self.dir.path());
        kill.args(["-c", script, &group.to_string(), &tenths.to_string()]);
        tokio::try_join!(kill.output(), child.wait())?;
        Ok(())
    }
}

#[async_trait]
impl Rebuilder for Local {
    async fn start(&self, order: &RebuildOrder) -> Result<Result<(), Refusal>> {
        let first = self
            .trees
            .first()
            .context("there is no checkout to build")?;
        let mut command = program("sh", &first.path);
        for (number, tree) in (1..).zip(&self.trees) {
            let sha = order
                .commits
                .get(&tree.label)
                .context("the order lacks a commit")?;
            let checked_out = tree.check_out(sha).await;
            checked_out
                .with_context(|| format!("cannot check out {} of {}", sha.short(), tree.label))?;
            command.env(format!("LANDBOT_TREE_{number}"), &tree.path);
        }
        let log = File::create(self.log())?;
        command
            .args(["-c", &self.command])
            .env(
                "LANDBOT_TARGET",
                order.target.as_deref().unwrap_or_default(),
            )
            .env("LANDBOT_TESTS", order.tests.join("\n"))
            .env("LANDBOT_CLASS", order.class.to_string())
            .env("LANDBOT_BUILD_DIR", self.dir.path().join("build"))
            .stdout(log.try_clone()?)
            .stderr(log)
            .process_group(0);
        *self.running.lock().await = Some(command.spawn().context("cannot start sh")?);
        Ok(Ok(()))
    }

    /// Waits for the command to end.
    async fn progress(&self, _: &RebuildOrder) -> Result<RebuildStatus> {
        let status = match self.running.lock().await.as_mut() {
            Some(child) => child.wait().await?,
            None => return Ok(RebuildStatus::Absent),
        };
        let diagnosis = self.diagnosis()?;
        // A pipe hides the status of all but its last command, so the output counts too.
        let is_unknown = diagnosis.class == landbot_blame::Class::Unknown;
        let is_green = status.success() && !diagnosis.class.is_build_breakage() && !is_unknown;
        Ok(RebuildStatus::Ended(Rebuilt {
            url: None,
            colour: if is_green { Colour::Green } else { Colour::Red },
            details: Details {
                failures: vec![Failure::new(String::new(), diagnosis)],
                ..Details::default()
            },
        }))
    }
}
