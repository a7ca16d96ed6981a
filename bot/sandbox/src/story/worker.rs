//! A directory in which git, CMake and the C++ compiler really run.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::{PROJECT, SUITE, short_name};
use crate::{Conclusion, MAIN, Sandbox, Step, git};

const INSTALL_DIR: &str = "clang";

/// Fails, with what to install, unless everything that a build runs is there.
pub async fn check_tools() -> Result<()> {
    let compiler = std::env::var("CXX").unwrap_or_default();
    let compiler = compiler.split_whitespace().next().unwrap_or("c++");
    for (program, advice) in [
        ("git", "install git"),
        ("cmake", "install CMake 3.20 or later"),
        ("make", "install make"),
        (
            compiler,
            "install a C++ compiler, such as g++, or name one in CXX",
        ),
    ] {
        let output = Command::new(program).arg("--version").output().await;
        ensure!(
            output.is_ok_and(|output| output.status.success()),
            "the demo's builders cannot run `{program}`: {advice}"
        );
    }
    Ok(())
}

/// One step of a build, yet to run.
pub struct Task {
    name: &'static str,
    commands: Vec<Command>,
}

/// Its build directories last from build to build, which saves CMake's probing of the compiler.
pub struct Worker {
    github: Sandbox,
    dir: PathBuf,
}

impl Worker {
    pub fn new(github: &Sandbox, dir: &Path) -> Self {
        Self {
            github: github.clone(),
            dir: dir.to_owned(),
        }
    }

    /// The steps of a clean build of `commit` of any CMake project, and of its tests.
    pub fn project(&self, repo: &str, commit: &str) -> Result<Vec<Task>> {
        let configure = vec![
            self.cmake(&["-E", "rm", "-rf", "build"]),
            self.cmake(&["-S", short_name(repo), "-B", "build"]),
        ];
        let steps = [
            ("Checkout", self.checkout(repo, commit, &[commit])?),
            ("Configure", configure),
            ("Build", vec![self.cmake(&["--build", "build"])]),
            (
                "Test",
                vec![self.tool("ctest", &["--test-dir", "build", "--output-on-failure"])],
            ),
        ];
        Ok(steps.map(|(name, commands)| Task { name, commands }).into())
    }

    /// The steps that build and install `commit` of llvm-project, which `reference` leads to.
    pub fn compiler(&self, reference: &str, commit: &str) -> Result<Vec<Task>> {
        let prefix = format!(
            "-DCMAKE_INSTALL_PREFIX={}",
            self.dir.join(INSTALL_DIR).display()
        );
        Ok(vec![
            Task {
                name: "Checkout llvm-project",
                commands: self.checkout(PROJECT, reference, &[commit])?,
            },
            Task {
                name: "Build clang",
                commands: vec![
                    // CMake would keep an installed file that is less than a second older than its source.
                    self.cmake(&["-E", "rm", "-rf", INSTALL_DIR]),
                    self.cmake(&["-Sllvm-project/llvm", "-Bbuild/llvm", &prefix]),
                    self.cmake(&["--build", "build/llvm", "--target", "install"]),
                ],
            },
        ])
    }

    /// The steps that build the CUDA tests on the test suite's main, after [`Self::compiler`].
    pub fn suite(&self, logs_commit: bool) -> Result<Vec<Task>> {
        let clang = format!("-DCLANG={}/bin/clang", self.dir.join(INSTALL_DIR).display());
        let reset: &[&str] = if logs_commit {
            &["FETCH_HEAD"]
        } else {
            &["--quiet", "FETCH_HEAD"]
        };
        let configure = [
            "-Sllvm-test-suite",
            "-Bbuild/test-suite",
            "-DTEST_SUITE_SUBDIRS=External/CUDA",
            &clang,
        ];
        Ok(vec![
            Task {
                name: "Checkout test-suite",
                commands: self.checkout(SUITE, MAIN, reset)?,
            },
            Task {
                name: "Configure test-suite",
                commands: vec![self.cmake(&configure)],
            },
            Task {
                name: "Build test-suite",
                commands: vec![self.cmake(&["--build", "build/test-suite", "--clean-first"])],
            },
        ])
    }

    fn checkout(&self, repo: &str, reference: &str, reset: &[&str]) -> Result<Vec<Command>> {
        let origin = self.github.git_dir(repo)?.display().to_string();
        let source = self.dir.join(short_name(repo));
        std::fs::create_dir_all(&source)
            .with_context(|| format!("cannot create {}", source.display()))?;
        let git = |args: &[&str]| {
            let mut git = git::command(&source, &[]);
            git.args(args);
            Command::from(git)
        };
        Ok(vec![
            git(&["init", "--quiet", "--template=", "--initial-branch", MAIN]),
            git(&["fetch", "--quiet", &origin, reference]),
            git(&[&["reset", "--hard"], reset].concat()),
        ])
    }

    fn cmake(&self, args: &[&str]) -> Command {
        self.tool("cmake", args)
    }

    /// One of CMake's programs.
    fn tool(&self, program: &str, args: &[&str]) -> Command {
        let mut cmake = Command::new(program);
        cmake
            .args(args)
            .current_dir(&self.dir)
            .env("LC_ALL", "C")
            .env("CMAKE_GENERATOR", "Unix Makefiles");
        // The demo may itself be run by make, whose options are not meant for these builds.
        cmake.env_remove("MAKEFLAGS").env_remove("MAKELEVEL");
        cmake
    }
}

/// Runs the tasks in order. Those after a failure are skipped.
pub async fn run(tasks: impl IntoIterator<Item = Task>) -> Result<Vec<Step>> {
    let mut steps: Vec<Step> = Vec::new();
    for task in tasks {
        let may_run = steps
            .iter()
            .all(|step| step.conclusion == Conclusion::Success);
        steps.push(if may_run {
            task.run().await?
        } else {
            Step::new(task.name, Conclusion::Skipped, "")
        });
    }
    Ok(steps)
}

impl Task {
    async fn run(self) -> Result<Step> {
        // Both streams go to one file, to keep their order.
        let mut log = tempfile::tempfile()?;
        let mut conclusion = Conclusion::Success;
        for mut command in self.commands {
            let words = [command.as_std().get_program()]
                .into_iter()
                .chain(command.as_std().get_args());
            let line = words
                .map(|word| word.to_string_lossy())
                .collect::<Vec<_>>()
                .join(" ");
            writeln!(log, "+ {line}")?;
            command
                .stdin(Stdio::null())
                .stdout(log.try_clone()?)
                .stderr(log.try_clone()?);
            let status = command.kill_on_drop(true).status().await;
            if !status
                .with_context(|| format!("cannot run {line}"))?
                .success()
            {
                conclusion = Conclusion::Failure;
                break;
            }
        }
        let mut bytes = Vec::new();
        log.rewind()?;
        log.read_to_end(&mut bytes)?;
        Ok(Step::new(
            self.name,
            conclusion,
            &String::from_utf8_lossy(&bytes),
        ))
    }
}
