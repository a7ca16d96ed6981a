//! Answers what the core asks, from the forge and the builders. Blame is the real one.

use std::collections::HashSet;

use landbot_blame::Range;
use landbot_core::{
    Facts, Need, World,
    model::{BuildHistory, Ranges},
    policy::Policies,
    world::{RebuildStatus, State},
};

use super::{
    builders::Builders,
    forge::{Forge, compiler},
};

/// All that is not landbot.
pub struct Outside {
    pub forge: Forge,
    pub builders: Builders,
}

impl Outside {
    fn ranges(&self, ranges: &Ranges) -> Vec<Range<'_>> {
        let ranges = ranges.iter().map(|(repo, (good, bad))| Range {
            repo: repo.to_string(),
            history: &self.forge.repos[repo],
            good: good.clone(),
            bad: bad.clone(),
        });
        ranges.collect()
    }

    /// Forgets the answers that can change. Those about commits and finished builds stay true.
    pub fn refresh(&self, facts: &mut Facts) {
        for (name, repo) in &self.forge.repos {
            facts.set_mainline(name, repo.mainline());
        }
        facts.builds.clear();
        facts.checks_pulls.clear();
        facts.merge_rules.clear();
        facts.pull_commits.clear();
        facts.closed_issues.clear();
        facts.pulls.clear();
        facts.open_into.clear();
        facts.pushes.clear();
        facts.can_write.clear();
        facts.pull_of.clear();
        facts.allowance.clear();
        facts.progress.clear();
    }

    pub fn answer(&self, need: Need, policies: &Policies, state: &State, facts: &mut Facts) {
        let (forge, builders, repos) = (&self.forge, &self.builders, &self.forge.repos);
        macro_rules! set {
            ($table:ident, $question:expr, $answer:expr) => {{
                let answer = $answer;
                facts.$table.set($question, answer)
            }};
        }
        match need {
            Need::Mainline(repo) => set!(mainlines, repo, repos[&repo].mainline()),
            Need::Builds(repo) if repo == compiler() => set!(builds, repo, builders.history()),
            Need::Builds(repo) => set!(builds, repo, BuildHistory::default()),
            Need::Steps(build) => set!(steps, build, builders.steps(&build.2)),
            Need::CheckErrors(run) => {
                let log = forge.check_logs.get(usize::try_from(run.1).unwrap());
                set!(check_errors, run, log.cloned());
            }
            Need::ChecksPulls(repo) => set!(checks_pulls, repo, forge.checks_pulls(&repo)),
            Need::DefaultBranch(repo) => set!(default_branches, repo, Some("main".to_owned())),
            Need::MergeRules(branch) => set!(merge_rules, branch, forge.merge_rules(&branch.repo)),
            Need::PullCommits(pr) => set!(pull_commits, pr, forge.pull_commits(&pr)),
            // No change closes an issue here, and no commit has two parents.
            Need::ClosedIssues(asked) => set!(closed_issues, asked, Vec::new()),
            Need::CleanUpdate(update) => set!(clean_updates, update, false),
            Need::Pull(pr) => set!(pulls, pr, forge.pull(&pr)),
            Need::OpenInto(branch) => set!(open_into, branch, forge.open_into(&branch)),
            Need::Pushes(branch) => set!(pushes, branch, forge.pushes(&branch)),
            Need::CanWrite(who) => set!(can_write, who, forge.can_write(&who.0, &who.1)),
            Need::PullOf(commit) => set!(pull_of, commit, forge.pull_of(&commit)),
            Need::Paths(it) => set!(paths, it, repos[&it.repo].paths(&it.sha)),
            Need::Touching(it) => set!(touching, it, repos[&it.0.repo].touching(&it.0.sha, &it.1)),
            Need::Undoes(it) => set!(undoes, it, repos[it.0.repo()].undoes(&it.0, &it.1)),
            Need::Likeness(it) => set!(likeness, it, repos[it.0.repo()].likeness(&it.0, &it.1)),
            Need::Trial(it) => set!(trials, it, repos[&it.0.repo].trial(&it.0.sha, &it.1)),
            Need::SemanticConflicts(it) => set!(
                semantic_conflicts,
                it,
                it.answer(&self.ranges(&it.ranges), &Default::default())
                    .unwrap()
            ),
            Need::Blame(question) => {
                let world = World::new(policies, state, facts, forge.now);
                let symptoms = world.symptoms_of(&question).unwrap();
                let blame = question.answer(&symptoms, &self.ranges(&question.ranges));
                set!(blames, question, blame.unwrap());
            }
            Need::Fixes(question) => {
                let culprit = &question.culprit;
                let parent = repos[&culprit.repo].node(&culprit.sha).parent.clone();
                let own = (parent.unwrap(), culprit.sha.clone());
                let fixes = landbot_blame::possible_fixes(
                    &state.incidents[&question.incident].error,
                    &self.ranges(&Ranges::from([(culprit.repo.clone(), own)]))[0],
                    &self.ranges(&question.later),
                    &mut HashSet::new(),
                );
                set!(fixes, question, fixes.unwrap());
            }
            Need::Allowance(()) => set!(allowance, (), builders.allowance()),
            Need::Progress(job) => {
                let asked = builders.rebuilds.iter().find(|(asked, _)| *asked == job);
                let status = asked.map_or(RebuildStatus::Absent, |(_, status)| status.clone());
                set!(progress, job, status);
            }
            Need::Unread(_) => {}
        }
    }
}
