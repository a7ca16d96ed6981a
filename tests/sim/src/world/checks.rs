//! The checks on pull requests. One of them really builds what the merge would give.

use landbot_core::{PrRef, Sha, model::CheckState};

use super::{
    World,
    code::{Error, Repo, Tree, build},
    hub::Pr,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Job {
    Build,
    /// Has the name of the build, comes from another service, and builds nothing.
    Namesake,
    /// The policy does not list it. It is often skipped.
    Docs,
    /// The policy calls it optional. It often fails or hangs.
    Lint,
}

impl Job {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build | Self::Namesake => "ci",
            Self::Docs => "docs",
            Self::Lint => "lint",
        }
    }
}

#[derive(Clone)]
pub struct CheckRun {
    pub id: u32,
    pub job: Job,
    pub state: CheckState,
    pub is_skipped: bool,
    /// What the build printed, and the trees of the app and the tests that it had.
    pub errors: Vec<Error>,
    pub built: Option<Box<[Tree; 2]>>,
}

impl Pr {
    /// The checks at its head that are not optional.
    pub fn binding_checks(&self) -> impl Iterator<Item = &CheckRun> {
        self.checks.iter().filter(|it| it.job != Job::Lint)
    }
}

impl World {
    /// A new head has no checks for the first few seconds.
    pub(super) fn queue_checks(&mut self, pr: &PrRef) {
        let (pr, head) = (pr.clone(), self.hub.prs[pr].head().clone());
        self.pr_mut(&pr).checks.clear();
        self.in_any_case(1..20, move |world| world.start_checks(&pr, &head));
    }

    fn start_checks(&mut self, pr: &PrRef, head: &Sha) -> Option<()> {
        let it = &self.hub.prs[pr];
        (it.is_open() && it.head() == head).then_some(())?;
        for job in self.setup.jobs.clone() {
            self.start_check(pr, job);
        }
        self.hook_status(head.clone(), None);
        Some(())
    }

    /// People run each failed check again, but for those of landbot's reverts, which nobody minds.
    pub fn rerun_failed_checks(&mut self) {
        let open = self
            .hub
            .prs
            .values()
            .filter(|pr| pr.is_open() && !pr.is_landbots_revert());
        let mut failed = Vec::new();
        for pr in open {
            let checks = pr
                .binding_checks()
                .filter(|it| it.state == CheckState::Failed);
            failed.extend(checks.map(|it| (pr.pr.clone(), it.job)));
        }
        for (pr, job) in failed {
            self.start_check(&pr, job);
        }
    }

    fn start_check(&mut self, pr: &PrRef, job: Job) {
        let id = self.fresh_number();
        let built = (job == Job::Build).then(|| Box::new(self.trees_for(&self.hub.prs[pr])));
        let it = self.pr_mut(pr);
        let errors = built
            .as_deref()
            .map(|trees| build(it.repo, &trees[it.repo as usize], &trees[0]));
        it.checks.retain(|earlier| earlier.job != job);
        it.checks.push(CheckRun {
            id,
            job,
            state: CheckState::Running,
            is_skipped: false,
            errors: errors.unwrap_or_default(),
            built,
        });
        if !(job == Job::Lint && self.chance(20)) {
            let pr = pr.clone();
            self.in_any_case(10..120, move |world| world.end_check(&pr, id));
        }
    }

    /// The tips, with the pull request and the one that it depends on merged in.
    fn trees_for(&self, pr: &Pr) -> [Tree; 2] {
        let mut trees = Repo::ALL.map(|repo| self.tip_tree(repo));
        for it in pr
            .needs
            .iter()
            .map(|first| &self.hub.prs[first])
            .chain([pr])
        {
            let merged = self.hub.merged(&self.commits, it);
            trees[it.repo as usize] = merged.unwrap_or(self.commits[it.head()].tree);
        }
        trees
    }

    fn end_check(&mut self, pr: &PrRef, id: u32) -> Option<()> {
        let (roll, is_stormy) = (self.dice.u32(..100), self.is_stormy);
        let it = self.pr_mut(pr);
        let head = it.head().clone();
        let check = it.checks.iter_mut().find(|it| it.id == id)?;
        let has_failed = match check.job {
            Job::Lint => roll < 40,
            _ => !check.errors.is_empty() || (is_stormy && roll < 5),
        };
        check.state = [CheckState::Passed, CheckState::Failed][usize::from(has_failed)];
        check.is_skipped = check.job == Job::Docs && roll >= 50;
        let (job, line) = (check.job, format!("{:?} {:?}", check.state, check.errors));
        self.log(format!("the check {job:?} of {pr}: {line}"));
        self.count(["checks passed", "checks failed"][usize::from(has_failed)]);
        self.hook_status(head, has_failed.then_some(job.name()));
        Some(())
    }
}
