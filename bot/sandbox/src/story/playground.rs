//! An ordinary CMake project on a GitHub that has no App yet, for someone who tries landbot out.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::process::Command;
use tokio::sync::mpsc::UnboundedReceiver;

use super::actions::first_failure;
use super::worker::{self, Worker};
use super::{Line, repos, short_name};
use crate::git::{self, Signature};
use crate::{Event, Job, MAIN, NewRun, Options, Permission, Person, RunId, Sandbox};

pub const WIDGET: &str = "acme/widget";
const WORKFLOW: &str = "CI";
const JOB: &str = "build";

pub struct Playground {
    pub github: Sandbox,
    /// Administers the project.
    pub user: Person,
    /// The user's clone, from which `git push` works.
    pub clone: PathBuf,
    worker: Worker,
    events: UnboundedReceiver<Event>,
}

impl Playground {
    /// Returns once main has its first build.
    pub async fn set(dir: &Path, options: Options) -> Result<Self> {
        worker::check_tools().await?;
        let github = Sandbox::start(&dir.join("github"), options).await?;
        let dir = dir.canonicalize()?;
        github.create_repo(WIDGET)?;
        github.allow_all_merge_methods(WIDGET)?;
        github.set_installed(WIDGET, false)?;
        let user = github.add_user("you", &[(WIDGET, Permission::Admin)])?;
        let first = user
            .commit(WIDGET, MAIN, "Start the widget", repos::WIDGET_FILES)
            .await?;
        let playground = Self {
            clone: dir.join(short_name(WIDGET)),
            worker: Worker::new(&github, &dir.join("runner")),
            events: github.events(),
            github,
            user,
        };
        playground.make_clone(&dir).await?;
        playground.build(push(&first)).await?;
        playground.github.next_second().await;
        Ok(playground)
    }

    async fn make_clone(&self, dir: &Path) -> Result<()> {
        let mut clone = Command::from(git::command(dir, &[]));
        clone.args(["clone", "--quiet", &self.github.clone_url(WIDGET)]);
        ensure!(clone.status().await?.success(), "cannot clone {WIDGET}");
        let Signature { name, email, .. } = Signature::of(self.user.login(), self.github.now());
        let basic = BASE64_STANDARD.encode(format!("{name}:{}", self.user.token()));
        // Written, not set by `git config`, to keep the token out of an argument list.
        let settings = self.clone.join(".git/config");
        Ok(writeln!(
            File::options().append(true).open(settings)?,
            "[user]\n\tname = {name}\n\temail = {email}\n\
             [http \"{}\"]\n\textraHeader = Authorization: Basic {basic}",
            self.github.url()
        )?)
    }

    /// Builds each push to main and each head of a pull request, and each re-run, one at a time, for ever.
    pub async fn run_builds(&mut self, tell: impl Fn(Line)) -> Result<()> {
        let say = |who: &str, text| {
            tell(Line {
                who: who.to_owned(),
                text,
            })
        };
        while let Some(event) = self.events.recv().await {
            let run = match event {
                Event::Push {
                    branch,
                    after,
                    actor,
                    ..
                } if branch == MAIN => {
                    say(person(&actor), format!("moves main to {}", &after[..8]));
                    push(&after)
                }
                Event::PrHead { pr, sha } => {
                    let view = self.user.pr(&pr).await?;
                    say(
                        person(&view.author),
                        format!("proposes {} {}", view.title, view.url),
                    );
                    NewRun {
                        event: "pull_request".to_owned(),
                        branch: view.head_branch,
                        ..push(&sha)
                    }
                }
                Event::Rerun { run, sha } => {
                    let outcome = self.finish(run, &sha).await?;
                    say(
                        WORKFLOW,
                        format!("ran {} again, and it is {outcome}", &sha[..8]),
                    );
                    continue;
                }
                _ => continue,
            };
            say(WORKFLOW, self.build(run).await?);
        }
        Ok(())
    }

    async fn build(&self, run: NewRun) -> Result<String> {
        let (branch, commit) = (run.branch.clone(), run.sha.clone());
        let run = self.github.start_run(WIDGET, run)?;
        Ok(format!("{branch} is {}", self.finish(run, &commit).await?))
    }

    /// Builds and tests `commit`. Returns how that ended, with the run's page.
    async fn finish(&self, run: RunId, commit: &str) -> Result<String> {
        let steps = worker::run(self.worker.project(WIDGET, commit)?).await?;
        let outcome = first_failure(&steps).map_or("green".to_owned(), |failure| {
            format!("RED at \"{}\"", failure.step)
        });
        self.github.finish_run(run, vec![Job::new(JOB, steps)])?;
        let page = format!("{}/{WIDGET}/actions/runs/{}", self.github.url(), run.0);
        Ok(format!("{outcome} {page}"))
    }
}

fn person(login: &str) -> &str {
    login.trim_end_matches("[bot]")
}

fn push(commit: &str) -> NewRun {
    NewRun {
        jobs: vec![JOB.to_owned()],
        ..NewRun::push("ci.yml", WORKFLOW, commit)
    }
}
