//! Actions: workflows, runs, jobs and their logs. The sandbox runs nothing; it is told the results.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::checks::{CheckRun, progress};
use super::{ACTIONS_LOGIN, Event, Key, RepoId, World};
use crate::clock::Time;
use crate::git::Commit;

/// Ordered so that a whole has the greatest conclusion of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Skipped,
    Neutral,
    Success,
    ActionRequired,
    Cancelled,
    TimedOut,
    Failure,
}

impl Conclusion {
    /// Whether a required check that ends so lets a PR merge.
    pub fn passes(self) -> bool {
        self <= Self::Success
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RunId(pub u64);

#[derive(Clone, Debug)]
pub struct NewRun {
    /// The workflow's file name, such as `build.yml`.
    pub workflow: String,
    /// The workflow's display name.
    pub name: String,
    /// `push`, `pull_request`, `schedule` and so on.
    pub event: String,
    pub branch: String,
    pub sha: String,
    /// The fork that the commit comes from, if any.
    pub head_repo: Option<String>,
    /// The names of the jobs that start with the run.
    pub jobs: Vec<String>,
}

impl NewRun {
    /// A run for a push of `sha` to main, with one job that has the workflow's name.
    pub fn push(workflow: &str, name: &str, sha: &str) -> Self {
        Self {
            workflow: workflow.to_owned(),
            name: name.to_owned(),
            event: "push".to_owned(),
            branch: crate::MAIN.to_owned(),
            sha: sha.to_owned(),
            head_repo: None,
            jobs: vec![name.to_owned()],
        }
    }
}

#[derive(Clone, Debug)]
pub struct Step {
    pub name: String,
    pub conclusion: Conclusion,
    /// What the step printed. The sandbox adds timestamps and the runner's own lines.
    pub log: String,
}

impl Step {
    pub fn new(name: &str, conclusion: Conclusion, log: &str) -> Self {
        Self {
            name: name.to_owned(),
            conclusion,
            log: log.to_owned(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Job {
    pub name: String,
    pub runner: String,
    pub steps: Vec<Step>,
    pub is_self_hosted: bool,
    /// It has `continue-on-error`: it shows its failure, and the run does not.
    pub is_tolerated: bool,
}

impl Job {
    pub fn new(name: &str, steps: Vec<Step>) -> Self {
        Self {
            name: name.to_owned(),
            runner: "runner-1".to_owned(),
            steps,
            is_self_hosted: false,
            is_tolerated: false,
        }
    }

    /// One that its `if` left out. GitHub lists no steps for it.
    pub fn skipped(name: &str) -> Self {
        Self::new(name, vec![Step::new(name, Conclusion::Skipped, "")])
    }

    pub fn self_hosted(self) -> Self {
        Self {
            is_self_hosted: true,
            ..self
        }
    }

    pub fn tolerated(self) -> Self {
        Self {
            is_tolerated: true,
            ..self
        }
    }

    pub(crate) fn conclusion(&self) -> Conclusion {
        self.steps
            .iter()
            .map(|step| step.conclusion)
            .max()
            .unwrap_or(Conclusion::Cancelled)
    }

    /// The log as GitHub serves it: a byte order mark, and a timestamp on every line.
    pub(crate) fn log(&self, at: Time) -> String {
        let mut lines = vec![format!("Runner name: '{}'", self.runner)];
        for step in self
            .steps
            .iter()
            .filter(|step| step.conclusion != Conclusion::Skipped)
        {
            lines.extend([
                format!("##[group]Run {}", step.name),
                "##[endgroup]".to_owned(),
            ]);
            lines.extend(step.log.lines().map(str::to_owned));
            match step.conclusion {
                Conclusion::Failure => {
                    lines.push("##[error]Process completed with exit code 1.".to_owned())
                }
                Conclusion::Cancelled | Conclusion::TimedOut => {
                    lines.push("##[error]The operation was canceled.".to_owned())
                }
                _ => {}
            }
        }
        let stamp = at.format("%Y-%m-%dT%H:%M:%S.0000000Z").to_string();
        lines.iter().fold("\u{feff}".to_owned(), |log, line| {
            log + &stamp + " " + line + "\n"
        })
    }
}

#[derive(Clone)]
pub struct Workflow {
    pub id: u64,
    pub file: String,
    pub name: String,
    pub created_at: Time,
}

/// One attempt of a run. The attempts of one run have the same id.
#[derive(Clone)]
pub struct Run {
    pub id: u64,
    pub attempt: u64,
    pub started_at: Time,
    pub suite: u64,
    pub number: usize,
    pub workflow: Workflow,
    /// What its workflow's `run-name` came to.
    pub title: Option<String>,
    pub event: String,
    pub branch: String,
    pub commit: Commit,
    pub head_repo: RepoId,
    pub actor: String,
    pub created_at: Time,
    pub result: Option<(Conclusion, Time)>,
    /// A job has the id of its check run, which holds its times and its state.
    pub jobs: Vec<(u64, Job)>,
    /// Oldest first.
    pub earlier: Vec<Run>,
}

impl Run {
    pub fn status(&self) -> &'static str {
        progress(self.jobs.is_empty(), self.result.is_some())
    }

    pub fn conclusion(&self) -> Option<Conclusion> {
        self.result.map(|(conclusion, _)| conclusion)
    }
}

impl World {
    /// The workflow with this file name, which is made if it is new.
    pub fn workflow(&mut self, repo: RepoId, file: &str, name: &str) -> Workflow {
        if let Some(known) = self.repos[repo]
            .workflows
            .iter()
            .find(|workflow| workflow.file == file)
        {
            return known.clone();
        }
        let workflow = Workflow {
            id: self.new_id(),
            file: file.to_owned(),
            name: name.to_owned(),
            created_at: self.now(),
        };
        self.repos[repo].workflows.push(workflow.clone());
        workflow
    }

    pub fn start_run(&mut self, repo: RepoId, new: NewRun) -> Result<RunId> {
        let pushes = self.repos[repo].activity.iter();
        let pusher = pushes
            .rev()
            .find(|push| push.after == new.sha)
            .map_or(ACTIONS_LOGIN, |push| &push.actor)
            .to_owned();
        self.start_run_by(repo, new, &pusher)
    }

    fn start_run_by(&mut self, repo: RepoId, new: NewRun, actor: &str) -> Result<RunId> {
        let commit = self.repos[repo]
            .commit(&new.sha)
            .with_context(|| format!("there is no commit {} to run on", new.sha))?;
        let head_repo = new.head_repo.map_or(Ok(repo), |name| self.named(&name))?;
        let workflow = self.workflow(repo, &new.workflow, &new.name);
        let (id, index) = (self.new_id(), self.repos[repo].runs.len());
        let run = Run {
            id,
            suite: self.new_id(),
            number: self.repos[repo]
                .runs
                .iter()
                .filter(|run| run.workflow.id == workflow.id)
                .count()
                + 1,
            workflow,
            title: None,
            attempt: 1,
            started_at: self.now(),
            earlier: Vec::new(),
            event: new.event,
            branch: new.branch,
            commit,
            head_repo,
            actor: actor.to_owned(),
            created_at: self.now(),
            result: None,
            jobs: Vec::new(),
        };
        self.repos[repo].runs.push(run);
        self.run_hook(repo, index, "requested");
        for name in &new.jobs {
            self.start_job(repo, index, name);
        }
        if !new.jobs.is_empty() {
            self.run_hook(repo, index, "in_progress");
        }
        Ok(RunId(id))
    }

    pub fn start_pull_run(
        &mut self,
        key: Key,
        (file, name): (&str, &str),
        jobs: &[&str],
    ) -> Result<RunId> {
        ensure!(
            self.is_pull(key),
            "there is no pull request #{}",
            key.number
        );
        let pull = self.pull(key);
        let new = NewRun {
            jobs: jobs.iter().map(|&job| job.to_owned()).collect(),
            event: "pull_request".to_owned(),
            branch: pull.head_branch.clone(),
            head_repo: Some(self.repos[pull.head_repo].full_name()),
            ..NewRun::push(file, name, &pull.head_sha)
        };
        self.start_run(key.repo, new)
    }

    pub fn dispatch(
        &mut self,
        repo: RepoId,
        actor: &str,
        workflow: &Workflow,
        branch: &str,
        inputs: Map<String, Value>,
    ) -> Result<RunId> {
        let new = NewRun {
            event: "workflow_dispatch".to_owned(),
            branch: branch.to_owned(),
            jobs: Vec::new(),
            ..NewRun::push(&workflow.file, &workflow.name, branch)
        };
        let run = self.start_run_by(repo, new, actor)?;
        let title = self.run_name(repo, workflow, branch, &inputs);
        if let Some(started) = self.repos[repo].runs.last_mut() {
            started.title = title;
        }
        let (repo, workflow, branch) = (
            self.repos[repo].full_name(),
            workflow.file.clone(),
            branch.to_owned(),
        );
        self.announce(&Event::Dispatch {
            repo,
            workflow,
            branch,
            inputs,
            run,
        });
        Ok(run)
    }

    /// Of GitHub's expressions, only `${{ inputs.NAME }}` is filled in.
    fn run_name(
        &self,
        repo: RepoId,
        workflow: &Workflow,
        branch: &str,
        inputs: &Map<String, Value>,
    ) -> Option<String> {
        let file = format!("refs/heads/{branch}:.github/workflows/{}", workflow.file);
        let text = self.repos[repo]
            .git
            .run(&["cat-file", "blob", &file])
            .ok()?;
        let form = text
            .lines()
            .find_map(|line| line.strip_prefix("run-name:"))?;
        Some(
            inputs
                .iter()
                .fold(form.trim().to_owned(), |title, (name, value)| {
                    title.replace(
                        &format!("${{{{ inputs.{name} }}}}"),
                        value.as_str().unwrap_or_default(),
                    )
                }),
        )
    }

    fn start_job(&mut self, repo: RepoId, index: usize, name: &str) {
        let id = self.new_id();
        let run = &self.repos[repo].runs[index];
        let check = CheckRun {
            id,
            suite: run.suite,
            app: ACTIONS_LOGIN,
            sha: run.commit.sha.clone(),
            name: name.to_owned(),
            queued: false,
            started_at: self.now(),
            result: None,
            details_url: Some(format!(
                "{}/actions/runs/{}/job/{id}",
                self.web_url(repo),
                run.id
            )),
            external_id: crate::webhooks::uuid(),
            output: Value::Null,
        };
        self.check_hook(repo, &check, "created");
        self.repos[repo].check_runs.push(check);
        self.repos[repo].runs[index]
            .jobs
            .push((id, Job::new(name, Vec::new())));
    }

    fn find_run(&self, id: RunId) -> Result<(RepoId, usize)> {
        let mut repos = self.repos.iter().enumerate();
        let found = repos.find_map(|(repo, home)| {
            Some((repo, home.runs.iter().rposition(|run| run.id == id.0)?))
        });
        found.with_context(|| format!("there is no run {}", id.0))
    }

    /// Starts the next attempt, in which the jobs called `names` run again and the others are carried over.
    pub fn rerun(&mut self, id: RunId, names: &[&str]) -> Result<()> {
        let ((repo, index), now) = (self.find_run(id)?, self.now());
        let run = &mut self.repos[repo].runs[index];
        ensure!(run.result.is_some(), "run {} has yet to finish", id.0);
        run.earlier.push(Run {
            earlier: Vec::new(),
            ..run.clone()
        });
        (run.attempt, run.started_at, run.result) = (run.attempt + 1, now, None);
        run.jobs
            .retain(|(_, job)| !names.contains(&job.name.as_str()));
        for name in names {
            self.start_job(repo, index, name);
        }
        self.run_hook(repo, index, "in_progress");
        Ok(())
    }

    pub fn finish_run(&mut self, id: RunId, results: Vec<Job>) -> Result<()> {
        let (repo, index) = self.find_run(id)?;
        ensure!(
            self.repos[repo].runs[index].result.is_none(),
            "run {} has finished already",
            id.0
        );
        for result in results {
            if self.repos[repo].runs[index]
                .jobs
                .iter()
                .all(|(_, job)| job.name != result.name)
            {
                self.start_job(repo, index, &result.name);
            }
            if let Some((_, job)) = self.repos[repo].runs[index]
                .jobs
                .iter_mut()
                .find(|(_, job)| job.name == result.name)
            {
                *job = result;
            }
        }
        let ends: Vec<_> = self.repos[repo].runs[index]
            .jobs
            .iter()
            .filter(|(id, _)| {
                self.find_job(repo, *id)
                    .is_some_and(|(_, _, check)| check.result.is_none())
            })
            .map(|(id, job)| (*id, job.conclusion()))
            .collect();
        let now = self.now();
        for &(id, conclusion) in &ends {
            let check = self.repos[repo]
                .check_runs
                .iter_mut()
                .rfind(|check| check.id == id)
                .context("a job has no check run")?;
            check.result = Some((conclusion, now));
            let check = check.clone();
            self.check_hook(repo, &check, "completed");
        }
        let conclusion = (self.repos[repo].runs[index].jobs.iter())
            .map(|(_, job)| {
                if job.is_tolerated {
                    job.conclusion().min(Conclusion::Success)
                } else {
                    job.conclusion()
                }
            })
            .max()
            .unwrap_or(Conclusion::Cancelled);
        self.repos[repo].runs[index].result = Some((conclusion, now));
        self.run_hook(repo, index, "completed");
        Ok(())
    }

    pub fn find_job(&self, repo: RepoId, id: u64) -> Option<(&Run, &Job, &CheckRun)> {
        let check = self.repos[repo]
            .check_runs
            .iter()
            .rfind(|check| check.id == id)?;
        let run = self.repos[repo]
            .runs
            .iter()
            .rfind(|run| run.suite == check.suite)?;
        let mut attempts = run.earlier.iter().chain([run]).rev();
        attempts.find_map(|run| Some((run, &run.jobs.iter().find(|(own, _)| *own == id)?.1, check)))
    }
}
