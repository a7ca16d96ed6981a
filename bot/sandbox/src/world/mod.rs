//! All that the sandbox knows, and GitHub's rules for changing it. One lock guards it, so each
//! request sees and leaves a consistent whole.

pub mod actions;
pub mod app;
pub mod checks;
mod hooks;
pub mod issues;
pub mod merge;
pub mod pulls;
mod references;
pub mod refs;
mod rules;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};
use tokio::sync::mpsc;

use crate::BOT_LOGIN;
use crate::auth::{Credentials, Who};
use crate::clock::{Clock, Time};
use crate::git::{Commit, Git};
use crate::webhooks::Outbox;

pub const ACTIONS_LOGIN: &str = "github-actions[bot]";
/// Another CI system, which reports check runs as an App of its own.
pub const OTHER_CI_LOGIN: &str = "other-ci[bot]";
pub const QUEUE_LOGIN: &str = "github-merge-queue[bot]";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permission {
    None,
    Read,
    Triage,
    Write,
    Maintain,
    Admin,
}

/// Something that a CI system would start work on.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// A branch moved, by a push or a merge. A branch that is absent is at forty zeros.
    Push {
        repo: String,
        branch: String,
        before: String,
        after: String,
        actor: String,
    },
    /// A PR was opened or reopened, or its head moved.
    PrHead { pr: crate::Pr, sha: String },
    /// A workflow was dispatched. Its run is queued, until [`crate::Sandbox::finish_run`].
    Dispatch {
        repo: String,
        workflow: String,
        branch: String,
        inputs: Map<String, Value>,
        run: actions::RunId,
    },
    /// The failed jobs of a run of `sha` were asked for again. They run until [`crate::Sandbox::finish_run`].
    Rerun { run: actions::RunId, sha: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccountKind {
    User,
    Bot,
    Organization,
}

pub struct Account {
    pub id: u64,
    pub kind: AccountKind,
}

/// An index into [`World::repos`].
pub type RepoId = usize;

/// An issue or a PR.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub repo: RepoId,
    pub number: u64,
}

pub struct Repo {
    pub id: u64,
    pub owner: String,
    pub name: String,
    pub git: Git,
    pub created_at: Time,
    pub parent: Option<RepoId>,
    pub private: bool,
    /// Whether the App is installed on it. A fork never has it.
    pub installed: bool,
    pub rulesets: Vec<crate::Ruleset>,
    pub permissions: BTreeMap<String, Permission>,
    pub required_checks: Vec<String>,
    pub delete_branch_on_merge: bool,
    pub has_merge_queue: bool,
    pub merge_methods: Vec<merge::Method>,
    /// It is also the only protected one.
    pub default_branch: String,
    pub next_number: u64,
    pub branches: BTreeMap<String, String>,
    pub activity: Vec<refs::Activity>,
    /// Every PR is an issue too, under the same number.
    pub issues: BTreeMap<u64, issues::Issue>,
    pub pulls: BTreeMap<u64, pulls::Pull>,
    pub comments: Vec<issues::Comment<u64>>,
    pub commit_comments: Vec<issues::Comment<String>>,
    pub queue: Vec<merge::QueueEntry>,
    pub stacks: Vec<merge::Stack>,
    pub statuses: Vec<checks::Status>,
    pub check_runs: Vec<checks::CheckRun>,
    pub workflows: Vec<actions::Workflow>,
    pub runs: Vec<actions::Run>,
    commits: HashMap<String, Commit>,
}

impl Repo {
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.owner, self.name)
    }

    pub fn has_app(&self) -> bool {
        self.installed && self.parent.is_none()
    }

    pub fn permission_of(&self, login: &str) -> Permission {
        let everyone = if self.private {
            Permission::None
        } else {
            Permission::Read
        };
        self.permissions
            .get(login)
            .map_or(everyone, |&own| own.max(everyone))
    }

    pub fn permission(&self, who: &Who) -> Permission {
        match who {
            Who::Installation(owner) if *owner == self.owner && self.has_app() => Permission::Write,
            Who::User(login) => self.permission_of(login),
            _ => self.permission_of(""),
        }
    }

    /// The commit that a branch name or a (short) id names.
    pub fn commit(&mut self, name: &str) -> Option<Commit> {
        let name = self.branches.get(name).map_or(name, String::as_str);
        if let Some(known) = self.commits.get(name) {
            return Some(known.clone());
        }
        let commit = self.git.log(&format!("{name}^{{commit}}"), 1).ok()?.pop()?;
        self.commits.insert(commit.sha.clone(), commit.clone());
        Some(commit)
    }

    /// As [`Git::log`], and saves running git for each of the commits later.
    pub fn log(&mut self, range: &str, limit: usize) -> Result<Vec<Commit>> {
        let log = self.git.log(range, limit)?;
        self.commits.extend(
            log.iter()
                .map(|commit| (commit.sha.clone(), commit.clone())),
        );
        Ok(log)
    }
}

pub struct World {
    pub url: String,
    /// When every account and App was made.
    pub founded: Time,
    pub accounts: BTreeMap<String, Account>,
    pub repos: Vec<Repo>,
    pub app: app::App,
    pub credentials: Credentials,
    pub outbox: Outbox,
    pub listeners: Vec<mpsc::UnboundedSender<Event>>,
    pub merge_requests: Vec<merge::MergeRequest>,
    /// Secret to job, and when the link lapses.
    pub log_links: HashMap<String, (RepoId, u64, Time)>,
    /// The logs of the jobs that ended before this have expired.
    pub logs_kept_from: Option<Time>,
    pub are_permissions_hidden: bool,
    /// Why the App's pushes are refused, if they are.
    pub push_refusal: Option<String>,
    /// The size of the pack of each of the App's pushes.
    pub pushed_objects: Vec<u32>,
    pub quirks: crate::quirks::Quirks,
    /// Counts API requests, so that work begun by one can be finished by the next.
    pub request_number: u64,
    dir: PathBuf,
    clock: Arc<Clock>,
    last_id: u64,
}

fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && !name.starts_with('.')
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

impl World {
    pub fn new(url: String, dir: PathBuf, clock: Arc<Clock>, outbox: Outbox) -> Self {
        let mut world = Self {
            url,
            founded: clock.stamp(),
            accounts: BTreeMap::new(),
            repos: Vec::new(),
            app: app::App::default(),
            credentials: Credentials::default(),
            outbox,
            listeners: Vec::new(),
            merge_requests: Vec::new(),
            log_links: HashMap::new(),
            logs_kept_from: None,
            are_permissions_hidden: false,
            push_refusal: None,
            pushed_objects: Vec::new(),
            quirks: Default::default(),
            request_number: 0,
            dir,
            clock,
            last_id: 0,
        };
        for bot in [BOT_LOGIN, ACTIONS_LOGIN, QUEUE_LOGIN, OTHER_CI_LOGIN] {
            world.add_account(bot, AccountKind::Bot);
        }
        world
    }

    pub fn now(&self) -> Time {
        self.clock.stamp()
    }

    /// An id for an account or a repository.
    fn small_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// An id for anything else. GitHub's have outgrown 32 bits, so these have too.
    pub fn new_id(&mut self) -> u64 {
        5_000_000_000 + self.small_id()
    }

    fn add_account(&mut self, login: &str, kind: AccountKind) {
        let id = self.small_id();
        self.accounts
            .entry(login.to_owned())
            .or_insert(Account { id, kind });
    }

    pub fn add_user(&mut self, login: &str) -> Result<()> {
        ensure!(is_plain_name(login), "{login:?} is not a login");
        ensure!(
            !self.accounts.contains_key(login),
            "the login {login} is taken"
        );
        self.add_account(login, AccountKind::User);
        self.credentials.add_user(login);
        Ok(())
    }

    pub fn find_repo(&self, owner: &str, name: &str) -> Option<RepoId> {
        self.repos.iter().position(|repo| {
            repo.owner.eq_ignore_ascii_case(owner) && repo.name.eq_ignore_ascii_case(name)
        })
    }

    /// A repository that `who` may not read does not exist for them.
    pub fn visible_repo(&self, who: &Who, owner: &str, name: &str) -> Option<RepoId> {
        self.find_repo(owner, name)
            .filter(|&repo| self.repos[repo].permission(who) >= Permission::Read)
    }

    pub fn named(&self, full_name: &str) -> Result<RepoId> {
        let found = full_name
            .split_once('/')
            .and_then(|(owner, name)| self.find_repo(owner, name));
        found.with_context(|| format!("the sandbox has no repository {full_name}"))
    }

    pub fn create_repo(&mut self, full_name: &str) -> Result<()> {
        let parts = full_name
            .split_once('/')
            .filter(|(owner, name)| is_plain_name(owner) && is_plain_name(name));
        let (owner, name) = parts.with_context(|| format!("{full_name:?} is not owner/name"))?;
        let git = Git::init(self.dir.join(format!("{name}.git")))?;
        self.add_account(owner, AccountKind::Organization);
        self.add_repo(owner, name, git);
        Ok(())
    }

    pub fn fork(&mut self, full_name: &str, login: &str) -> Result<String> {
        let parent = self.named(full_name)?;
        self.user_token(login)?;
        let name = self.repos[parent].name.clone();
        let git = Git::init(
            self.dir
                .join("forks")
                .join(login)
                .join(format!("{name}.git")),
        )?;
        git.fetch(&self.repos[parent].git, "refs/heads/*:refs/heads/*")?;
        let branches = git.branches()?;
        let default_branch = self.repos[parent].default_branch.clone();
        let fork = self.add_repo(login, &name, git);
        fork.default_branch = default_branch;
        fork.parent = Some(parent);
        fork.branches = branches;
        fork.permissions.insert(login.to_owned(), Permission::Admin);
        Ok(fork.full_name())
    }

    fn add_repo(&mut self, owner: &str, name: &str, git: Git) -> &mut Repo {
        let repo = Repo {
            id: self.small_id(),
            owner: owner.to_owned(),
            name: name.to_owned(),
            git,
            created_at: self.now(),
            parent: None,
            private: false,
            installed: true,
            rulesets: Vec::new(),
            permissions: BTreeMap::new(),
            required_checks: Vec::new(),
            delete_branch_on_merge: false,
            has_merge_queue: false,
            merge_methods: vec![merge::Method::Squash],
            default_branch: crate::MAIN.to_owned(),
            next_number: 1,
            branches: BTreeMap::new(),
            activity: Vec::new(),
            issues: BTreeMap::new(),
            pulls: BTreeMap::new(),
            comments: Vec::new(),
            commit_comments: Vec::new(),
            queue: Vec::new(),
            stacks: Vec::new(),
            statuses: Vec::new(),
            check_runs: Vec::new(),
            workflows: Vec::new(),
            runs: Vec::new(),
            commits: HashMap::new(),
        };
        self.repos.push_mut(repo)
    }

    /// The App has one installation for each owner.
    pub fn installation_id(&self, owner: &str) -> u64 {
        70_000 + self.accounts[owner].id
    }

    pub(crate) fn announce(&mut self, event: &Event) {
        self.listeners
            .retain(|listener| listener.send(event.clone()).is_ok());
    }
}
