//! What differs from seed to seed before anything happens: the policy, and how hard things fail.

use std::ops::Range;

use fastrand::Rng;
use landbot_core::policy::{Mode, Policies, Policy};

use crate::world::{
    checks::Job,
    code::Repo,
    hub::MAINTAINER,
    lab::{Builder, CHECKOUT_STEP},
    orders::FIX_WAIT,
};

/// What landbot may start, in a seed about tests.
#[derive(Clone, Copy, Debug)]
pub struct Allowed {
    pub reruns: bool,
    pub rebuilds: bool,
}

#[derive(Debug)]
pub struct Setup {
    /// In a seed about tests, the builders run the app's suite and the sources always build.
    pub tests: Option<Allowed>,
    pub mode: Mode,
    pub needs_approval_at_head: bool,
    pub builders: Vec<Builder>,
    /// Seconds that a build takes.
    pub build_time: Range<u64>,
    /// Some green runs skip the build, or tolerate its failure.
    pub skips_jobs: bool,
    /// What checks each pull request.
    pub jobs: Vec<Job>,
    /// The policy names the build among the checks that must pass.
    pub lists_checks: bool,
    /// The policy's caps on reverts.
    pub most_opened: usize,
    pub most_merged: usize,
    pub most_commits: usize,
    /// Seconds between polls.
    pub poll: u64,
    /// Seconds between bunches of webhooks.
    pub bunch: i64,
    /// In percent.
    pub webhooks_lost: u32,
    /// Multiplies the odds of every fault of a call.
    pub harshness: u32,
}

impl Setup {
    pub fn new(dice: &mut Rng) -> Self {
        let mut pick = |choices: &[u32]| choices[dice.usize(..choices.len())];
        let mode = match pick(&[0, 1, 2, 2, 2, 3, 3, 3, 3, 3]) {
            0 => Mode::Observe,
            1 => Mode::Comment,
            2 => Mode::Open,
            _ => Mode::Merge,
        };
        let mut builders = vec![Builder::Clean];
        builders.extend((pick(&[0, 1]) == 1).then_some(Builder::Incremental));
        builders.push([Builder::Suite, Builder::Laggard][pick(&[0, 0, 1]) as usize]);
        let mut jobs = Vec::from_iter((pick(&[0, 1, 1, 1]) == 1).then_some(Job::Build));
        for job in [Job::Namesake, Job::Docs, Job::Lint] {
            if !jobs.is_empty() && pick(&[0, 0, 1]) == 1 {
                jobs.push(job);
            }
        }
        Self {
            tests: None,
            mode,
            build_time: 60..240,
            skips_jobs: pick(&[0, 1]) == 1,
            lists_checks: !jobs.is_empty() && pick(&[0, 1]) == 1,
            jobs,
            needs_approval_at_head: pick(&[0, 1]) == 1,
            builders,
            most_opened: pick(&[1, 2, 10, 10, 10, 10]) as usize,
            most_merged: pick(&[1, 10, 10]) as usize,
            most_commits: pick(&[1, 3, 3]) as usize,
            poll: pick(&[180, 300]).into(),
            bunch: pick(&[60, 120]).into(),
            webhooks_lost: pick(&[10, 50, 50, 100]),
            harshness: pick(&[0, 1, 1, 2, 3]),
        }
    }

    /// Makes it that of a seed about tests.
    pub fn add_tests(&mut self, dice: &mut Rng) {
        self.tests = Some(Allowed {
            reruns: dice.bool(),
            rebuilds: dice.bool(),
        });
        self.mode = self.mode.max(Mode::Comment);
        self.builders.retain(|it| !it.builds_tests());
        (self.jobs, self.lists_checks) = (Vec::new(), false);
    }

    pub fn policies(&self) -> Policies {
        let policy = |repo| Policy::parse(&self.policy(repo)).expect("a valid policy");
        let watched = Repo::ALL
            .into_iter()
            .filter(|it| *it == Repo::App || self.tests.is_none());
        watched.map(|repo| (repo.name(), policy(repo))).collect()
    }

    fn policy(&self, repo: Repo) -> String {
        let (name, mode) = (repo.name(), format!("{:?}", self.mode).to_lowercase());
        let Self {
            most_opened,
            most_merged,
            most_commits,
            ..
        } = self;
        let approval = ["any", "at-head"][usize::from(self.needs_approval_at_head)];
        let checks = if self.lists_checks { r#""ci""# } else { "" };
        let mut text = format!(
            r#"repo = "{name}"
            approval = "{approval}"
            checks = [{checks}]
            optional_checks = ["lint"]
            maintainers = ["{MAINTAINER}"]
            contact = "acme/app#1"
            buildbot = "http://127.0.0.1:1"
            [revert]
            mode = "{mode}"
            on = ["configure", "compile", "link", "test"]
            labels = ["revert"]
            fix_wait = "{FIX_WAIT}"
            max_opened_per_day = {most_opened}
            max_merged_per_day = {most_merged}
            max_commits = {most_commits}
            outage_errors = 100
            escalate_after = "24h"
            [reapply]
            remind_after = "24h"
            give_up_after = "48h"
            "#
        );
        if repo == Repo::Tests {
            return text;
        }
        text += "[[soak]]\npaths = [\"include/**\"]\nbuilders = [\"clean\"]\ntimeout = \"48h\"\n";
        for builder in &self.builders {
            let uses = match builder {
                Builder::Clean | Builder::Incremental => String::new(),
                Builder::Suite => format!(r#"{{ repo = "acme/tests", step = "{CHECKOUT_STEP}" }}"#),
                Builder::Laggard => r#"{ repo = "acme/tests" }"#.to_owned(),
            };
            let clean = match builder {
                // Their builds say whether they ran on fresh machines.
                Builder::Clean | Builder::Incremental => "",
                Builder::Suite | Builder::Laggard => "clean = true",
            };
            text += &format!(
                "[[builders]]\nnames = [\"{}\"]\nsource = \"buildbot\"\n{clean}\nuses = [{uses}]\n",
                builder.name(),
            );
        }
        text
    }
}
