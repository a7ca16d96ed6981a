//! A GitHub on loopback: real bare repositories behind REST, GraphQL, smart HTTP and webhooks.
//!
//! [`Sandbox`] is the hand of whoever runs GitHub and its runners: it makes repositories and users,
//! reports Actions runs, moves the clock and switches faults on. A [`Person`] has only a token.
//!
//! ```no_run
//! # use landbot_sandbox::{Options, Permission, Sandbox};
//! # async fn example(dir: &std::path::Path) -> anyhow::Result<()> {
//! let github = Sandbox::start(dir, Options::default()).await?;
//! github.create_repo("acme/widget")?;
//! let author = github.add_user("author", &[("acme/widget", Permission::Write)])?;
//! author.commit("acme/widget", "main", "Start", &[("a.c", "int a;\n")]).await?;
//! author.commit("acme/widget", "topic", "Add b", &[("b.c", "int b;\n")]).await?;
//! let pr = author.open_pr("acme/widget", "topic", "Add b", "").await?;
//! author.command(&pr, "/landbot land").await?;
//! # Ok(()) }
//! ```

mod auth;
mod browser;
mod checkout;
mod clock;
pub mod discord;
mod faults;
mod git;
mod graphql;
mod http;
pub mod people;
mod quirks;
mod render;
mod rest;
pub mod story;
mod transcript;
mod webhooks;
mod world;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

pub use browser::Visit;
pub use checkout::Checkout;
pub use faults::{HeldWrite, HeldWrites, WebhookFault};
pub use http::limits::Spent;
pub use people::{Comment, NewPr, Person, Pr, PrView};
pub use rest::Ruleset;
pub use transcript::{Channel, Delivery, Exchange, Transcript};
pub use world::actions::{Conclusion, Job, NewRun, RunId, Step};
pub use world::app::{Access, Grant};
pub use world::{Event, Permission};

use clock::Clock;
use world::{Key, Repo, World};

/// The App's login in REST. GraphQL leaves off `[bot]`.
pub const BOT_LOGIN: &str = "landbot[bot]";
/// A new repository's default branch. The default branch is the only protected one.
pub const MAIN: &str = "main";

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// The clock starts at the present and then moves only by [`Sandbox::advance`].
    pub virtual_time: bool,
    /// Keep a [`Transcript`].
    pub record: bool,
}

/// A handle on a running sandbox. It stops listening when the last clone and [`Person`] are dropped.
#[derive(Clone)]
pub struct Sandbox {
    shared: Arc<Shared>,
    _tasks: Arc<JoinSet<()>>,
}

struct Shared {
    url: String,
    dir: PathBuf,
    clock: Arc<Clock>,
    world: Mutex<World>,
    faults: faults::Faults,
    recorder: Arc<transcript::Recorder>,
    client: reqwest::Client,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Sandbox {
    /// Serves on a free port of 127.0.0.1, with the repositories under `dir`.
    pub async fn start(dir: &Path, options: Options) -> Result<Self> {
        std::fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
        let dir = dir.canonicalize()?;
        http::install_hook(&dir)?;
        let client = loopback_client().build()?;
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        let clock = Arc::new(Clock::new(options.virtual_time));
        let recorder = Arc::new(transcript::Recorder::new(options.record));
        let (outbox, queue) = webhooks::Outbox::new(recorder.clone());
        let world = Mutex::new(World::new(url.clone(), dir.clone(), clock.clone(), outbox));
        let faults = faults::Faults::default();
        let shared = Arc::new(Shared {
            url,
            dir,
            clock,
            world,
            faults,
            recorder,
            client,
        });
        let mut tasks = JoinSet::new();
        tasks.spawn(webhooks::deliver(queue, shared.client.clone()));
        tasks.spawn(http::serve(listener, shared.clone()));
        Ok(Self {
            shared,
            _tasks: Arc::new(tasks),
        })
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.shared.world)
    }

    fn with_repo<T>(&self, repo: &str, act: impl FnOnce(&mut Repo) -> T) -> Result<T> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        Ok(act(&mut world.repos[repo]))
    }

    /// The root of REST, git and web addresses, with no trailing slash. GraphQL is at `/graphql`.
    pub fn url(&self) -> &str {
        &self.shared.url
    }

    pub fn clone_url(&self, repo: &str) -> String {
        format!("{}/{repo}.git", self.url())
    }

    /// The bare repository, to read. Writes must come by push, or the sandbox does not hear of them.
    pub fn git_dir(&self, repo: &str) -> Result<PathBuf> {
        self.with_repo(repo, |repo| repo.git.dir.clone())
    }

    /// The commit that a branch is at, if the branch exists.
    pub fn branch(&self, repo: &str, branch: &str) -> Result<Option<String>> {
        self.with_repo(repo, |repo| repo.branches.get(branch).cloned())
    }

    /// As a push by `login` of a commit that the bare repository has already, without its cost.
    pub fn move_branch(&self, repo: &str, branch: &str, to: &str, login: &str) -> Result<()> {
        let before = self.branch(repo, branch)?;
        let mut world = self.world();
        let repo = world.named(repo)?;
        let kind = match before {
            Some(before) => world.kind_of_push(repo, &before, to),
            None => world::refs::Move::BranchCreation,
        };
        world.move_branch(repo, branch, to, kind, login)
    }

    pub fn now(&self) -> DateTime<Utc> {
        self.shared.clock.now()
    }

    pub fn advance(&self, by: Duration) {
        self.shared.clock.advance(by);
    }

    /// Lets the clock reach its next whole second: at once if time is virtual.
    pub async fn next_second(&self) {
        self.shared.clock.next_second().await;
    }

    pub fn app_id(&self) -> u64 {
        auth::APP_ID
    }

    /// The App's private key in PEM. It is made on first use, once per process.
    pub fn app_key(&self) -> Result<String> {
        auth::private_key_pem()
    }

    pub fn webhook_secret(&self) -> String {
        self.world().outbox.secret.clone()
    }

    pub fn set_webhook_url(&self, url: Option<&str>) {
        self.world().outbox.url = url.map(str::to_owned);
    }

    /// Waits until every webhook so far has been sent and answered, or has failed.
    pub async fn webhooks_delivered(&self) {
        let done = self.world().outbox.flush();
        let _ = done.await;
    }

    /// Makes the empty public repository `owner/name` at `DIR/name.git`, with the App installed.
    pub fn create_repo(&self, repo: &str) -> Result<()> {
        self.world().create_repo(repo)
    }

    /// Forks `repo` for a user, who administers the fork. Returns its name, `login/name`.
    pub fn fork(&self, repo: &str, login: &str) -> Result<String> {
        self.world().fork(repo, login)
    }

    /// Makes a user. With no permission given, they can read public repositories and comment.
    pub fn add_user(&self, login: &str, permissions: &[(&str, Permission)]) -> Result<Person> {
        self.world().add_user(login)?;
        for (repo, permission) in permissions {
            self.set_permission(repo, login, *permission)?;
        }
        self.person(login)
    }

    pub fn person(&self, login: &str) -> Result<Person> {
        let token = self.world().user_token(login)?;
        Ok(Person::new(self.clone(), login, token))
    }

    /// Acts as the App's installation on `repo`, with a token that expires as any other does.
    pub fn as_app(&self, repo: &str) -> Result<Person> {
        let owner = self.with_repo(repo, |repo| repo.owner.clone())?;
        let (token, _) = self.world().mint_installation_token(&owner);
        Ok(Person::new(self.clone(), BOT_LOGIN, token))
    }

    pub fn set_permission(&self, repo: &str, login: &str, permission: Permission) -> Result<()> {
        self.with_repo(repo, |repo| {
            repo.permissions.insert(login.to_owned(), permission);
        })
    }

    pub fn set_private(&self, repo: &str, private: bool) -> Result<()> {
        self.with_repo(repo, |repo| repo.private = private)
    }

    /// The number of the next PR or issue. Numbers already taken are skipped.
    pub fn set_next_number(&self, repo: &str, number: u64) -> Result<()> {
        self.with_repo(repo, |repo| repo.next_number = number)
    }

    /// The check runs or status contexts that must pass before a PR merges into main.
    pub fn require_checks(&self, repo: &str, names: &[&str]) -> Result<()> {
        let names = names.iter().map(|&name| name.to_owned()).collect();
        self.with_repo(repo, |repo| repo.required_checks = names)
    }

    /// GitHub's "automatically delete head branches", which also retargets PRs based on them.
    pub fn delete_branches_on_merge(&self, repo: &str, on: bool) -> Result<()> {
        self.with_repo(repo, |repo| repo.delete_branch_on_merge = on)
    }

    /// Allows merge commits and rebase merges, besides squashes.
    pub fn allow_all_merge_methods(&self, repo: &str) -> Result<()> {
        self.set_merge_methods(repo, &["squash", "rebase", "merge"])
    }

    /// Allows only these of `squash`, `rebase` and `merge`.
    pub fn set_merge_methods(&self, repo: &str, names: &[&str]) -> Result<()> {
        let methods = names.iter().map(|name| world::merge::Method::named(name));
        self.with_repo(repo, |repo| repo.merge_methods = methods.collect())
    }

    /// The pull requests into it follow, as on GitHub.
    pub fn rename_default_branch(&self, repo: &str, name: &str) -> Result<()> {
        self.with_repo(repo, |repo| repo.rename_default_branch(name))?
    }

    pub fn default_branch(&self, repo: &str) -> Result<String> {
        self.with_repo(repo, |repo| repo.default_branch.clone())
    }

    pub fn enable_merge_queue(&self, repo: &str) -> Result<()> {
        self.with_repo(repo, |repo| repo.has_merge_queue = true)
    }

    /// Merges the PR at the front of main's queue, or drops it if it no longer merges.
    /// Returns its number, or `None` if the queue is empty.
    pub fn advance_merge_queue(&self, repo: &str) -> Result<Option<u64>> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        world.advance_queue(repo)
    }

    /// Takes a PR out of the queue unmerged, as a failed check of its merge group does.
    pub fn eject_from_merge_queue(&self, pr: &Pr) -> Result<()> {
        let mut world = self.world();
        let repo = world.named(&pr.repo)?;
        world.dequeue(
            Key {
                repo,
                number: pr.number,
            },
            "CI_FAILURE",
        );
        Ok(())
    }

    /// Makes a native stack of open PRs, bottom first, each based on the branch of the one below.
    pub fn create_stack(&self, repo: &str, numbers: &[u64]) -> Result<()> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        world.create_stack(repo, numbers)
    }

    /// Makes a workflow known, by file name, so that it can be listed and dispatched before any run.
    pub fn add_workflow(&self, repo: &str, file: &str, name: &str) -> Result<()> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        world.workflow(repo, file, name);
        Ok(())
    }

    /// Starts an Actions run. Each job is also a check run on the commit.
    pub fn start_run(&self, repo: &str, run: NewRun) -> Result<RunId> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        world.start_run(repo, run)
    }

    /// Ends a run. Started jobs are matched by name; those left out are cancelled.
    pub fn finish_run(&self, run: RunId, jobs: Vec<Job>) -> Result<()> {
        self.world().finish_run(run, jobs)
    }

    /// Starts a finished run's next attempt, in which `jobs` run again. [`Self::finish_run`] ends it.
    pub fn rerun(&self, run: RunId, jobs: &[&str]) -> Result<()> {
        self.world().rerun(run, jobs)
    }

    /// The run is answered with 404 from now on, as one is that has expired.
    pub fn delete_run(&self, run: RunId) {
        for repo in &mut self.world().repos {
            repo.runs.retain(|it| it.id != run.0);
        }
    }

    /// The logs of the runs that have ended so far are answered with 410 from now on.
    pub fn expire_logs(&self) {
        let now = self.now();
        self.world().logs_kept_from = Some(now);
    }

    /// Starts a `pull_request` run on the PR's present head. With no jobs it is queued.
    pub fn start_pull_run(&self, pr: &Pr, workflow: &str, jobs: &[&str]) -> Result<RunId> {
        let mut world = self.world();
        let (repo, number) = (world.named(&pr.repo)?, pr.number);
        let file = format!("{workflow}.yml");
        world.start_pull_run(Key { repo, number }, (&file, workflow), jobs)
    }

    /// A finished check run of another CI system's App, with `output` for its summary.
    pub fn report_app_check(
        &self,
        repo: &str,
        sha: &str,
        name: &str,
        conclusion: Conclusion,
        output: &str,
    ) -> Result<()> {
        let mut world = self.world();
        let repo = world.named(repo)?;
        world.report_other_check(repo, sha, name, conclusion, output);
        Ok(())
    }

    /// A whole pre-merge run of one job, `name`, on the PR's present head.
    pub fn report_check(&self, pr: &Pr, name: &str, conclusion: Conclusion) -> Result<()> {
        let mut world = self.world();
        let repo = world.named(&pr.repo)?;
        let run = world.start_pull_run(
            Key {
                repo,
                number: pr.number,
            },
            ("premerge.yml", "Pre-merge checks"),
            &[name],
        )?;
        world.finish_run(
            run,
            vec![Job::new(name, vec![Step::new(name, conclusion, "")])],
        )
    }

    /// What a CI system would react to, from now on. Webhook faults do not touch it.
    pub fn events(&self) -> mpsc::UnboundedReceiver<Event> {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.world().listeners.push(sender);
        receiver
    }

    /// All that was recorded so far: nothing, without [`Options::record`].
    pub fn transcript(&self) -> Transcript {
        self.shared.recorder.transcript()
    }

    /// As [`Self::transcript`], and starts an empty one.
    pub fn take_transcript(&self) -> Transcript {
        self.shared.recorder.take()
    }
}

/// Loopback needs no proxy and no root certificates, and reading the system's is slow.
fn loopback_client() -> reqwest::ClientBuilder {
    // An error only means that the program has chosen a provider already.
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, which loopback does not need"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .tls_certs_only([])
        .no_proxy()
        .user_agent("landbot-sandbox")
}
