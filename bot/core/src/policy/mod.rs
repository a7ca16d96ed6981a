//! The policy format. The doc comments here become the JSON Schema's descriptions.

mod globs;
mod load;
mod own;
mod window;

use std::collections::BTreeMap;

use landbot_blame::Class;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::{
    globs::Globs,
    load::{FormatError, from_toml, is_branch_name},
    own::{OWN_POLICY_PATH, OwnPolicy},
    window::{Freeze, Window},
};
use crate::model::{Branch, Check, Login, MergeMethod, PrRef, RepoName, Span};

/// How landbot lands, watches and reverts on one repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub repo: RepoName,
    /// The watched branch. Without it, the repository's default branch.
    // It is empty until whoever loaded the policy has asked GitHub for that.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[serde(deserialize_with = "load::branch_name")]
    pub branch: String,
    /// How pull requests are merged. Without it, the first of squash, rebase and merge that the repository allows.
    pub merge_method: Option<MergeMethod>,
    #[serde(default)]
    pub approval: Approval,
    /// A label that waives the approval for an author with write access.
    pub approval_waiver: Option<String>,
    /// Whether an unresolved review thread holds a pull request.
    #[serde(default)]
    pub threads: Threads,
    /// Checks that must have passed at the head, by exact name.
    #[serde(default)]
    pub checks: Vec<String>,
    /// Checks that may fail or be pending without holding a pull request, unless `checks` or GitHub asks for them.
    #[serde(default)]
    pub optional_checks: Globs,
    /// Who may skip a soak, mute a builder, pause and resume. If empty, anyone with write access.
    #[serde(default)]
    pub maintainers: Vec<Login>,
    /// An issue, as `owner/name#123`, that hears of broken workers and of reverts that nobody lands.
    #[schemars(with = "Option<String>")]
    pub contact: Option<PrRef>,
    /// The start of the name of each branch that landbot pushes.
    #[serde(default = "branch_prefix")]
    pub branch_prefix: String,
    /// The address of the Buildbot master that this repository's commits start builds on.
    pub buildbot: Option<String>,
    /// The builders that this repository's commits start. No others count.
    #[serde(default)]
    pub builders: Vec<Builders>,
    #[serde(default)]
    pub order: Vec<Order>,
    #[serde(default)]
    pub soak: Vec<Soak>,
    /// When changes may land. With none, at any time.
    #[serde(default)]
    pub window: Vec<Window>,
    #[serde(default)]
    pub freeze: Vec<Freeze>,
    #[serde(default)]
    pub revert: Revert,
    #[serde(default)]
    pub reapply: Reapply,
}

fn branch_prefix() -> String {
    "landbot/".to_owned()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Approval {
    /// An approval of any commit of the pull request.
    #[default]
    Any,
    /// An approval of its present head.
    AtHead,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Threads {
    #[default]
    Resolved,
    Ignore,
}

/// A group of builders that are read the same way. A builder belongs to the first group that names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Builders {
    /// Builder, workflow, check or status names.
    pub names: Globs,
    pub source: Source,
    /// Other repositories that each build checks out at their latest.
    #[serde(default)]
    pub uses: Vec<Uses>,
    /// Whether each build starts from an empty directory. Without it, only builds on GitHub's own runners do.
    pub clean: Option<bool>,
    /// Jobs and steps that a green build may skip, or fail, and still pass a soak.
    #[serde(default)]
    pub optional_jobs: Globs,
    /// These builders have one configuration, so a pass on one speaks for all.
    #[serde(default)]
    pub identical: bool,
    /// The workers of each builder have the same tools, so a change of worker explains no error.
    #[serde(default)]
    pub identical_workers: bool,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Buildbot,
    /// GitHub Actions workflows.
    Actions,
    /// Check runs of other Apps, and commit statuses.
    Checks,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Uses {
    pub repo: RepoName,
    /// The step whose log shows the commit that was checked out. Without it the commit is estimated.
    pub step: Option<String>,
}

/// Which lands first, for a change with a pull request both here and in another repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Order {
    /// Changed paths that the rule is for. A rule without them is for when no other rule matches.
    #[serde(default)]
    pub paths: Globs,
    /// The repository whose pull request lands first.
    pub after: Option<RepoName>,
    /// The repository whose pull request lands second.
    pub before: Option<RepoName>,
    /// What the second waits for once the first has landed.
    pub soak: Option<Soak>,
}

/// The builds that must hold a landed commit before what depends on it may land.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Soak {
    /// Changed paths of the landed commit that the soak is for. Without them, any.
    #[serde(default)]
    pub paths: Globs,
    #[serde(default)]
    pub builders: Globs,
    /// No build can show that such a change is in effect, so a maintainer must say so.
    #[serde(default)]
    pub manual: bool,
    /// How many of the builders must be green. Without it, all.
    pub quorum: Option<std::num::NonZeroU16>,
    /// How many green builds each must finish.
    #[serde(default = "one")]
    pub builds: std::num::NonZeroU16,
    /// The least time from the landing to the end of the soak.
    #[serde(default)]
    pub at_least: Span,
    #[serde(default = "soak_timeout")]
    pub timeout: Span,
    #[serde(default)]
    pub on_timeout: OnTimeout,
}

fn one() -> std::num::NonZeroU16 {
    std::num::NonZeroU16::MIN
}

fn soak_timeout() -> Span {
    Span::hours(12)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnTimeout {
    /// Take what waits out of the queue, and say so.
    #[default]
    Stop,
    /// Go on without the builders that have not reported, unless one is red.
    Land,
    /// Keep waiting.
    Wait,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Revert {
    pub mode: Mode,
    /// The classes of failure that earn a revert.
    pub on: Vec<Breakage>,
    /// An older culprit gets only a comment.
    pub max_age: Span,
    /// A culprit that changes one of these paths gets only a comment.
    pub comment_only: Globs,
    /// So does a culprit by one of these authors.
    pub exempt_authors: Vec<Login>,
    /// So does a culprit whose pull request has this label.
    pub opt_out_label: Option<String>,
    /// Labels for revert pull requests.
    pub labels: Vec<String>,
    /// How long a possible fix has to show up in a build, and how long `fixing` and `not-me` hold a revert.
    pub fix_wait: Span,
    /// How long a revert may stay open before the contact hears of it.
    pub escalate_after: Span,
    /// The most reverts that landbot opens unasked in any 24 hours.
    pub max_opened_per_day: usize,
    /// The most reverts that it merges unasked in any 24 hours.
    pub max_merged_per_day: usize,
    /// The most commits in one revert that it opens unasked.
    pub max_commits: std::num::NonZeroUsize,
    /// This many unrelated errors at once are taken for an outage, and earn no revert.
    pub outage_errors: usize,
    /// How close in time errors must appear to count as at once.
    pub outage_window: Span,
}

impl Default for Revert {
    fn default() -> Self {
        Self {
            mode: Mode::Observe,
            on: vec![Breakage::Configure, Breakage::Compile, Breakage::Link],
            max_age: Span::hours(48),
            comment_only: Globs::default(),
            exempt_authors: Vec::new(),
            opt_out_label: None,
            labels: Vec::new(),
            fix_wait: Span::hours(2),
            escalate_after: Span::hours(4),
            max_opened_per_day: 10,
            max_merged_per_day: 3,
            max_commits: std::num::NonZeroUsize::MIN.saturating_add(2),
            outage_errors: 5,
            outage_window: Span::seconds(30 * 60),
        }
    }
}

/// How far landbot goes once it knows a culprit.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// Record it and say nothing.
    Observe,
    /// Tell its author.
    Comment,
    /// Also open a revert pull request.
    Open,
    /// Also merge that.
    Merge,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Breakage {
    Configure,
    Compile,
    Link,
    /// A failing test.
    Test,
    /// A crash of the compiler.
    Crash,
}

impl Revert {
    pub fn covers(&self, class: Class) -> bool {
        self.on.iter().any(|breakage| {
            matches!(
                (breakage, class),
                (Breakage::Configure, Class::Configure)
                    | (Breakage::Compile, Class::Compile)
                    | (Breakage::Link, Class::Link)
                    | (Breakage::Test, Class::Test)
                    | (Breakage::Crash, Class::Crash)
            )
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Reapply {
    pub offer: Offer,
    /// How long a reapply may be idle before its one reminder.
    pub remind_after: Span,
    /// How long it may be idle before its draft is closed and the change is given up.
    pub give_up_after: Span,
}

impl Default for Reapply {
    fn default() -> Self {
        Self {
            offer: Offer::default(),
            remind_after: Span::hours(72),
            give_up_after: Span::hours(14 * 24),
        }
    }
}

/// Which reverted changes get a draft reapply, or the commands for one, unasked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Offer {
    /// Every one.
    #[default]
    Always,
    /// Those that landbot landed, blamed or reverted.
    Involved,
}

impl Policy {
    /// The policy of a repository that states nothing.
    pub fn plain(repo: &RepoName) -> Self {
        from_toml(&format!("repo = \"{repo}\"")).expect("every other key has a default")
    }

    pub fn watched(&self) -> Branch {
        Branch {
            repo: self.repo.clone(),
            name: self.branch.clone(),
        }
    }

    pub fn group_of(&self, builder: &str) -> Option<&Builders> {
        self.builders
            .iter()
            .find(|group| group.names.matches(builder))
    }

    /// Whether a check that fails or is pending keeps a pull request from landing.
    pub fn requires(&self, check: &Check) -> bool {
        // A check's name is no path, so `*` covers a slash in it too.
        let names = [check.name.clone(), check.name.replace('/', " ")];
        check.enforced
            || self.checks.contains(&check.name)
            || self.optional_checks.first_match(&names).is_none()
    }

    /// Every soak, whether it stands alone or in an order rule.
    pub fn soaks(&self) -> impl Iterator<Item = &Soak> {
        self.soak
            .iter()
            .chain(self.order.iter().filter_map(|rule| rule.soak.as_ref()))
    }
}

pub type Policies = BTreeMap<RepoName, Policy>;
