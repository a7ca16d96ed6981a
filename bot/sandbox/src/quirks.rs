//! The ways in which one GitHub, or one organisation on it, differs from the usual. All are off at first.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::auth::Who;
use crate::world::Key;
use crate::{Pr, Sandbox};

/// Where an Enterprise Server has REST.
pub const ENTERPRISE_ROOT: &str = "/api/v3";

#[derive(Default)]
pub struct Quirks {
    pub is_enterprise: bool,
    /// The owners that have an IP allow list, which the App is not on.
    walled_off: BTreeSet<String>,
    /// The fields of pull requests that GraphQL fails to resolve.
    pub failing_fields: Vec<(Key, String)>,
    pub misorders_commits: bool,
    pub bypasses_only_in_pulls: bool,
    pub hides_pushes: bool,
    /// The status and the message with which a list of rules is refused.
    pub refusal_of_rules: Option<(u16, &'static str)>,
    pub stamps_comments_late: bool,
    /// The last run that a filtered list of runs has.
    pub last_indexed_run: Option<u64>,
}

impl Quirks {
    /// GitHub's words, if an IP allow list keeps `who` from the repositories of `owner`.
    pub fn wall(&self, who: &Who, owner: &str) -> Option<String> {
        (matches!(who, Who::Installation(_)) && self.walled_off.contains(owner)).then(|| {
            format!("The `{owner}` organization has an IP allow list enabled, and your IP address is not permitted")
        })
    }
}

impl Sandbox {
    /// The App finds REST at `/api/v3` and GraphQL at `/api/graphql`, and no stacks or `merge-async`.
    /// Returns the root of REST. People may go on using the usual addresses.
    pub fn become_enterprise_server(&self) -> String {
        self.world().quirks.is_enterprise = true;
        format!("{}{ENTERPRISE_ROOT}", self.url())
    }

    /// While on, the App's token is refused for all that `owner` has. Anonymous reads still work.
    pub fn wall_off(&self, owner: &str, on: bool) {
        let owners = &mut self.world().quirks.walled_off;
        owners.retain(|it| it != owner);
        owners.extend(on.then(|| owner.to_owned()));
    }

    /// GraphQL answers with null and an error for this field of the pull request. `None` ends that.
    pub fn fail_field(&self, pr: &Pr, field: Option<&str>) -> Result<()> {
        let mut world = self.world();
        let (repo, number) = (world.named(&pr.repo)?, pr.number);
        let (key, failing) = (Key { repo, number }, &mut world.quirks.failing_fields);
        failing.retain(|(other, _)| *other != key);
        failing.extend(field.map(|field| (key, field.to_owned())));
        Ok(())
    }

    /// GraphQL lists a pull request's commits with its head first.
    pub fn misorder_commits(&self) {
        self.world().quirks.misorders_commits = true;
    }

    /// Each bypass that the App has of a ruleset is reported as `pull_requests_only`.
    pub fn bypass_only_in_pull_requests(&self) {
        self.world().quirks.bypasses_only_in_pulls = true;
    }

    /// A request for the rules of a branch gets this status and message. `None` ends that.
    pub fn refuse_rules(&self, refusal: Option<(u16, &'static str)>) {
        self.world().quirks.refusal_of_rules = refusal;
    }

    /// While on, `activity` lists nothing, as if it lagged.
    pub fn hide_pushes(&self, on: bool) {
        self.world().quirks.hides_pushes = on;
    }

    /// From now on a list of runs that has any filter leaves out new runs, as when GitHub's search index stalls.
    pub fn stall_index_of_runs(&self) {
        let mut world = self.world();
        let runs = world.repos.iter().flat_map(|repo| &repo.runs);
        world.quirks.last_indexed_run = runs.map(|run| run.id).max().or(Some(0));
    }

    /// Each new comment has an `updated_at` a second after its `created_at`, though nobody edited it.
    pub fn stamp_comments_late(&self) {
        self.world().quirks.stamps_comments_late = true;
    }
}
