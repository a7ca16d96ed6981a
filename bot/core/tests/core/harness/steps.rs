//! What people and builders do in a scenario.

use landbot_core::{
    Facts, Login, PrRef, RepoName, Sha, Span,
    command::{CommandMessage, Editor, Via},
    model::{Check, CheckState, Codebase, Colour, MergeQueue, Review, Status, Target},
    record::Place,
    world::{RebuildStatus, Rebuilt},
};

use super::{
    builders::{Ending, JOB, Running, hollow_pass},
    forge::{compiler, login, tests},
    repository::Tree,
    script::Step,
    stage::Stage,
};

pub fn by(step: &Step, usual: &str) -> Login {
    login(step.option("by").unwrap_or(usual))
}

pub fn repo_of(step: &Step) -> RepoName {
    let name = step.option("in").unwrap_or("compiler");
    format!("acme/{name}").parse().unwrap()
}

impl Stage<'_> {
    pub fn act(&mut self, step: &Step) {
        match step.verb.as_str() {
            "offline" => self.is_online = false,
            "online" => self.is_online = true,
            "restart" => self.bot.facts = Facts::default(),
            "policy" => self.change_policy(&repo_of(step), &self.expand(&step.text())),
            "mode" => {
                self.change_policy(&repo_of(step), &format!("revert.mode = '{}'", step.word(0)));
            }
            "access" => self.set_access(step),
            "enforce" => {
                let check = (repo_of(step), step.word(0).to_owned());
                self.outside.forge.enforced.insert(check);
            }
            "push" => self.push(step),
            "rewind" => {
                let (to, forge) = (self.commit(step.word(0)), &mut self.outside.forge);
                let now = forge.now;
                (forge.repo_mut(&to.repo)).move_branch(&to.sha, &login("neighbour"), now);
            }
            "lag" => {
                let (repo, forge) = (repo_of(step), &mut self.outside.forge);
                let listed = forge.repos[&repo].pushes.clone();
                forge.lagging_pushes.insert(repo, listed);
            }
            "catch-up" => self.outside.forge.lagging_pushes.clear(),
            "open" => self.open(step),
            "issue" => self.open_issue(step),
            "land" => {
                self.open(step);
                self.merge(step.word(0), &login("reviewer"), true);
            }
            "merge" => self.merge(
                step.word(0),
                &by(step, "reviewer"),
                !step.has_word("unsquashed"),
            ),
            "approve" => self.approve(&self.pr(step.word(0)), by(step, "reviewer")),
            "request-changes" => {
                let pr = self.pr(step.word(0));
                self.approve(&pr, by(step, "reviewer"));
                let reviews = &mut self.outside.forge.entry_mut(&pr).pull.reviews;
                reviews.last_mut().unwrap().approves = false;
            }
            "close" | "reopen" | "ready" | "dismiss" | "set" => self.change_pull(step),
            "say" => self.say(step),
            "check" => self.check(step),
            "begin" => {
                let run = self.begin_build(step);
                self.outside.builders.running.push(run);
            }
            "finish" => {
                let running = &mut self.outside.builders.running;
                let oldest = running.iter().position(|run| run.builder == step.word(0));
                let run = running.remove(oldest.expect("no such build is running"));
                self.finish_build(step, run);
            }
            "build" => {
                for _ in 0..step.option("times").map_or(1, |it| it.parse().unwrap()) {
                    let run = self.begin_build(step);
                    self.pass(Span::seconds(60));
                    self.finish_build(step, run);
                }
            }
            "rebuilder" => self.outside.builders.has_rebuilder = true,
            "reruns" => self.outside.builders.allows_reruns = true,
            "rebuilds" => self.serve_rebuilds(step),
            "rebuild" => self.finish_rebuild(step),
            verb => panic!("there is no step {verb}"),
        }
    }

    fn set_access(&mut self, step: &Step) {
        let access = match step.word(1) {
            "write" => Some(true),
            "read" => Some(false),
            "unknown" => None,
            word => panic!("there is no access {word}"),
        };
        (self.outside.forge.access).insert((repo_of(step), login(step.word(0))), access);
    }

    pub fn approve(&mut self, pr: &PrRef, by: Login) {
        let forge = &mut self.outside.forge;
        let (at, can_write) = (forge.now, forge.can_write(&pr.repo, &by) == Some(true));
        let pull = &mut forge.entry_mut(pr).pull;
        pull.reviews.retain(|review| review.by != by);
        pull.reviews.push(Review {
            by,
            can_write,
            approves: true,
            commit: Some(pull.head.clone()),
            at,
        });
    }

    fn change_pull(&mut self, step: &Step) {
        let (pr, text) = (self.pr(step.word(0)), self.expand(&step.text()));
        let now = Some(self.outside.forge.now);
        let pull = &mut self.outside.forge.entry_mut(&pr).pull;
        match step.words.get(1).unwrap_or(&step.verb).as_str() {
            "close" if pull.is_open() => pull.status = Status::Closed,
            "reopen" if pull.status == Status::Closed => pull.status = Status::Open,
            "ready" => pull.draft = false,
            "dismiss" => pull.reviews.clear(),
            "label" => pull.labels.push(text),
            "threads" => pull.unresolved_threads = text.parse().unwrap(),
            "enqueued" => pull.merge_queue = MergeQueue::Inside,
            "body" => (pull.body, pull.edited) = (text, now),
            "base" => (pull.base, pull.edited) = (text, now),
            what => panic!("cannot {what} a pull request that is {:?}", pull.status),
        }
    }

    fn say(&mut self, step: &Step) {
        step.allow_options(&["by", "edited"]);
        self.commands += 1;
        self.bot.inbox.push(CommandMessage {
            id: self.commands.to_string(),
            on: match self.place(step.word(0)) {
                Place::Thread(pr) if !step.has_word("commit") => Target::Pr(pr),
                _ => Target::Commit(self.commit(step.word(0))),
            },
            by: Some(by(step, "reviewer")),
            at: self.outside.forge.now,
            text: format!("/landbot {}", self.expand(&step.text())),
            in_review: step.has_word("review"),
            via: Via::GitHub,
            edited_by: step.option("edited").map(|editor| match editor {
                "self" => Editor::Author,
                _ => Editor::Other,
            }),
        });
    }

    /// `red` and `green` compile the sources, and must be right. `fails` and `passes` ignore them.
    fn ending(&self, step: &Step, how: &str, sources: [&Tree; 2]) -> Option<Ending> {
        let part = match step.option("step") {
            Some("tests") => "tests",
            _ => "compiler",
        };
        match (how, Ending::of_sources(sources[0], sources[1])) {
            ("green", Ending::Fails(_, log)) => panic!("the build is red:\n{log}"),
            ("red", Ending::Passes) => panic!("the build is green"),
            ("red" | "green", ending) => Some(ending),
            ("passes", _) => Some(Ending::Passes),
            ("fails", _) => Some(Ending::Fails(part, self.expand(&step.text()))),
            _ => None,
        }
    }

    /// Reports a check at a pull request's head. As on GitHub, it builds the merge with the branch.
    fn check(&mut self, step: &Step) {
        step.allow_options(&["workflow", "step"]);
        let (pr, name, how) = (self.pr(step.word(0)), step.word(1), step.word(2));
        let (forge, workflow) = (
            &self.outside.forge,
            step.option("workflow").unwrap_or("pull"),
        );
        let head = forge.entries[&pr].pull.head.clone();
        let [compiler, tests] = [compiler(), tests()].map(|name| {
            let repo = &forge.repos[&name];
            let merged = (name == pr.repo).then(|| repo.merged_with(&head).ok());
            merged.flatten().unwrap_or(repo.tree(repo.tip()).clone())
        });
        let report = (self.ending(step, how, [&compiler, &tests])).map(|it| it.report(name));
        let state = match how {
            "passed" | "skipped" | "green" => CheckState::Passed,
            "failed" | "fails" | "red" => CheckState::Failed,
            "running" | "unapproved" => CheckState::Running,
            _ => panic!("a check cannot end as {how}"),
        };
        let forge = &mut self.outside.forge;
        let check = Check {
            name: name.to_owned(),
            state,
            finished: (state != CheckState::Running).then_some(forge.now),
            enforced: false,
            source: format!("actions {workflow} pull_request"),
            workflow: Some(workflow.to_owned()),
            skipped: how == "skipped",
            awaits_approval: how == "unapproved",
            log: report.is_some().then_some(forge.check_logs.len() as u64),
        };
        forge.check_logs.extend(report.map(|(_, details)| details));
        let checks = &mut forge.entry_mut(&pr).checks;
        checks.retain(|(_, old)| (&old.name, &old.source) != (&check.name, &check.source));
        checks.push((head, check));
    }

    fn begin_build(&self, step: &Step) -> Running {
        let forge = &self.outside.forge;
        let commit = step.option("at").map(|name| self.commit(name).sha);
        Running {
            builder: step.word(0).to_owned(),
            started: forge.now,
            worker: step.option("worker").map(str::to_owned),
            compiler: commit.unwrap_or(forge.repos[&compiler()].tip().clone()),
            tests: forge.repos[&tests()].tip().clone(),
        }
    }

    fn sources(&self, commits: [&Sha; 2]) -> [&Tree; 2] {
        let repos = &self.outside.forge.repos;
        [(compiler(), commits[0]), (tests(), commits[1])].map(|(repo, sha)| repos[&repo].tree(sha))
    }

    fn finish_build(&mut self, step: &Step, run: Running) {
        step.allow_options(&[
            "at", "times", "step", "checkout", "runner", "worker", "codebase",
        ]);
        let (builder, how) = (step.word(0), step.word(1));
        let ending = self.ending(step, how, self.sources([&run.compiler, &run.tests]));
        let (colour, mut details) =
            ending.map_or_else(|| (Colour::Green, hollow_pass(how)), |it| it.report(JOB));
        details.is_fresh = colour == Colour::Red
            && !builder.starts_with("incremental")
            && step.option("runner") != Some("self-hosted");
        if step.option("checkout") == Some("skipped") {
            details.skipped_steps.push(details.passed_steps.remove(0));
        }
        details
            .codebases
            .extend(step.option("codebase").map(|which| Codebase {
                name: "tests".to_owned(),
                repository: String::new(),
                commit: Some(match which {
                    "main" => run.tests.clone(),
                    _ => "f".repeat(40).parse().unwrap(),
                }),
            }));
        let now = self.outside.forge.now;
        self.outside.builders.finish(run, (colour, details), now);
    }

    /// Ends each rebuild until no more is asked for. Those that contain the commit fail their tests with the step's log.
    fn serve_rebuilds(&mut self, step: &Step) {
        let culprit = self.commit(step.word(0)).sha;
        while let Some((job, RebuildStatus::Running(_))) = self.outside.builders.rebuilds.last() {
            let mainline = self.bot.facts.mainlines.get(&compiler()).unwrap();
            let ending = match mainline.contains(&job.order.commits[compiler().as_str()], &culprit)
            {
                true => Ending::Fails("tests", self.expand(&step.text())),
                false => Ending::Passes,
            };
            self.end_rebuild(&ending);
            self.bot.turn(&mut self.outside);
        }
    }

    /// Ends the rebuild that landbot asked for last.
    fn finish_rebuild(&mut self, step: &Step) {
        let (job, _) = (self.outside.builders.rebuilds.last()).expect("no rebuild was asked for");
        let commits = [compiler(), tests()].map(|repo| {
            let pinned = job.order.commits.get(repo.as_str());
            pinned.unwrap_or(self.outside.forge.repos[&repo].tip())
        });
        let ending = self.ending(step, step.word(0), self.sources(commits));
        self.end_rebuild(&ending.expect("a rebuild cannot end so"));
    }

    fn end_rebuild(&mut self, ending: &Ending) {
        let (colour, details) = ending.report(JOB);
        let (_, status) = self.outside.builders.rebuilds.last_mut().unwrap();
        *status = RebuildStatus::Ended(Rebuilt {
            url: None,
            colour,
            details,
        });
    }
}
