//! Random dependency graphs and orders of events, against a model that knows what really happened.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use landbot_core::{
    Facts, Fetch, Login, Need, PrNumber, PrRef, RepoName, Sha, Span, Time, World,
    command::{self, CommandMessage},
    decide::{admit, decide},
    model::{
        Build, BuildHistory, Colour, Commit, Details, Mainline, Merge, MergeQueue, Pull, Push,
        Review, Status,
    },
    policy::{Policies, Policy},
    record::{Action, Decision},
    world::State,
};

const BUILDERS: [&str; 2] = ["one", "two"];
const SOAK: &str = "[[soak]]\nbuilders = ['*']\non_timeout = 'wait'";

struct Model {
    random: Rng,
    now: Time,
    ids: u64,
    policies: Policies,
    state: State,
    /// The compiler, whose commits start builds, and the tests.
    repos: [RepoName; 2],
    /// By repository and branch.
    pushes: BTreeMap<(RepoName, String), Vec<Push>>,
    pulls: BTreeMap<PrRef, Pull>,
    needs: BTreeMap<PrRef, Vec<PrRef>>,
    /// Each with the commits that it really held. The tests' is not shown to landbot.
    running: Vec<(Build, BTreeSet<Sha>)>,
    finished: Vec<(Build, BTreeSet<Sha>)>,
    unread: Vec<CommandMessage>,
    /// The heads that stood when a committer asked for them.
    authorised: BTreeSet<(PrRef, Sha)>,
    merges: usize,
}

fn login(name: &str) -> Login {
    name.to_owned().into()
}

/// Such a dependency is waited for, but is not brought into a landing.
fn is_named_in_prose(pr: &PrRef) -> bool {
    pr.number.0.is_multiple_of(3)
}

impl Model {
    fn new(seed: u64) -> Self {
        let builders =
            "[[builders]]\nnames = ['*']\nsource = 'actions'\nuses = [{ repo = 'o/tests' }]";
        let policies = [
            format!("repo = 'o/compiler'\nbranch = 'main'\n{builders}\n{SOAK}"),
            format!("repo = 'o/tests'\nbranch = 'main'\n{SOAK}"),
        ]
        .map(|text| Policy::parse(&text).unwrap());
        let mut model = Self {
            random: Rng::with_seed(seed),
            now: Time::UNIX_EPOCH,
            ids: 0,
            repos: policies.each_ref().map(|policy| policy.repo.clone()),
            policies: policies
                .into_iter()
                .map(|policy| (policy.repo.clone(), policy))
                .collect(),
            state: State::default(),
            pushes: BTreeMap::new(),
            pulls: BTreeMap::new(),
            needs: BTreeMap::new(),
            running: Vec::new(),
            finished: Vec::new(),
            unread: Vec::new(),
            authorised: BTreeSet::new(),
            merges: 0,
        };
        for repo in model.repos.clone() {
            model.push(&repo, "main");
        }
        for number in 1..=model.random.u32(2..7) {
            model.open(number);
        }
        model.now = model.now + Span::seconds(1);
        model
    }

    fn push(&mut self, repo: &RepoName, branch: &str) -> Sha {
        self.ids += 1;
        let after: Sha = format!("{:040x}", self.ids).parse().unwrap();
        let pushes = self
            .pushes
            .entry((repo.clone(), branch.to_owned()))
            .or_default();
        let before = pushes
            .last()
            .map_or("0".repeat(40).parse().unwrap(), |push| push.after.clone());
        pushes.push(Push {
            is_forced: false,
            before,
            after: after.clone(),
            at: self.now,
            by: Some(login("author")),
        });
        after
    }

    fn main(&self, repo: &RepoName) -> impl Iterator<Item = &Sha> {
        self.pushes[&(repo.clone(), "main".to_owned())]
            .iter()
            .map(|push| &push.after)
    }

    fn open(&mut self, number: u32) {
        let pr = self.repos[self.random.usize(..2)].pr(PrNumber(number));
        let needs: Vec<PrRef> = self
            .pulls
            .keys()
            .filter(|_| self.random.bool())
            .cloned()
            .collect();
        let line = |other: &PrRef| {
            if is_named_in_prose(other) {
                format!("This depends on {other}.\n")
            } else {
                format!("Depends-On: {other}\n")
            }
        };
        let head_branch = format!("topic-{number}");
        let pull = Pull {
            pr: pr.clone(),
            url: String::new(),
            title: "A change".to_owned(),
            body: needs.iter().map(line).collect(),
            author: login("author"),
            status: Status::Open,
            draft: false,
            head: self.push(&pr.repo, &head_branch),
            head_branch,
            head_repo: Some(pr.repo.clone()),
            base: "main".to_owned(),
            created: self.now,
            edited: None,
            mergeable: Some(true),
            blocked: Some(false),
            review_decision: None,
            merge_queue: MergeQueue::Off,
            labels: Vec::new(),
            paths: vec!["file".to_owned()],
            reviews: vec![Review {
                by: login("committer"),
                can_write: true,
                approves: true,
                commit: None,
                at: self.now,
            }],
            has_more_paths: false,
            commit_count: 1,
            unresolved_threads: 0,
            checks: Vec::new(),
            below: Vec::new(),
            above: Vec::new(),
            in_native_stack: false,
            named_by: Vec::new(),
        };
        for other in &needs {
            self.pulls
                .get_mut(other)
                .unwrap()
                .named_by
                .push((pr.clone(), pull.body.clone()));
        }
        self.needs.insert(pr.clone(), needs);
        self.pulls.insert(pr, pull);
    }

    fn any_pr(&mut self) -> PrRef {
        self.pulls
            .keys()
            .nth(self.random.usize(..self.pulls.len()))
            .unwrap()
            .clone()
    }

    fn ask(&mut self, who: &str, on: PrRef, with: Option<PrRef>) {
        if who == "committer" {
            let declared = self.needs[&on]
                .iter()
                .filter(|other| !is_named_in_prose(other));
            self.authorised.extend(
                declared
                    .chain([&on])
                    .chain(&with)
                    .map(|pr| (pr.clone(), self.pulls[pr].head.clone())),
            );
        }
        self.ids += 1;
        let text = format!(
            "/landbot land {}",
            with.map(|pr| format!("with {pr}")).unwrap_or_default()
        );
        self.unread.push(CommandMessage {
            edited_by: None,
            id: self.ids.to_string(),
            on: landbot_core::model::Target::Pr(on),
            by: Some(login(who)),
            at: self.now,
            text,
            in_review: false,
            via: command::Via::GitHub,
        });
    }

    fn start_build(&mut self, builder: &str, lag: usize) {
        self.ids += 1;
        let mut compiler: Vec<Sha> = self.main(&self.repos[0]).cloned().collect();
        compiler.truncate(compiler.len().saturating_sub(lag).max(1));
        let build = Build {
            id: self.ids.to_string(),
            builder: builder.to_owned(),
            url: String::new(),
            repo: self.repos[0].clone(),
            commit: compiler.last().unwrap().clone(),
            started: self.now,
            finished: self.now,
            colour: Colour::Grey,
            worker: None,
            details: None,
        };
        self.running.push((
            build,
            compiler
                .iter()
                .chain(self.main(&self.repos[1]))
                .cloned()
                .collect(),
        ));
    }

    fn finish_build(&mut self, index: usize, colour: Colour) {
        let (build, held) = self.running.remove(index);
        self.finished.push((
            Build {
                finished: self.now,
                colour,
                ..build
            },
            held,
        ));
    }

    /// Often several events fall in one second.
    fn anything(&mut self) {
        let pr = self.any_pr();
        match self.random.u8(..20) {
            0..=2 => {
                let with = self.random.bool().then(|| self.any_pr());
                self.ask("committer", pr, with);
            }
            3 => self.ask("stranger", pr, None),
            4 if self.pulls[&pr].is_open() => {
                let head = self.push(&pr.repo, &self.pulls[&pr].head_branch.clone());
                self.pulls.get_mut(&pr).unwrap().head = head;
            }
            5 => drop(self.push(&pr.repo, "main")),
            6..=8 => {
                let (builder, lag) = (
                    BUILDERS[self.random.usize(..2)],
                    self.random.usize(..4).saturating_sub(1),
                );
                self.start_build(builder, lag);
            }
            9..=11 if !self.running.is_empty() => {
                let (index, colour) =
                    (self.random.usize(..self.running.len()), self.random.u8(..8));
                self.finish_build(
                    index,
                    *[Colour::Red, Colour::Grey]
                        .get(usize::from(colour))
                        .unwrap_or(&Colour::Green),
                );
            }
            12..=15 => self.landbots_turn(),
            _ => self.now = self.now + Span::seconds(1),
        }
    }

    fn answer(&self, need: Need, facts: &mut Facts) {
        match need {
            Need::Mainline(repo) => {
                let commit = |sha: &Sha| Commit {
                    sha: sha.clone(),
                    message: String::new(),
                    author: String::new(),
                    dated: Time::UNIX_EPOCH,
                    is_merge: false,
                };
                facts.mainlines.set(
                    repo.clone(),
                    Mainline::new(self.main(&repo).map(commit).collect()),
                );
            }
            Need::Builds(repo) => {
                let builds = |name| {
                    self.finished
                        .iter()
                        .map(|(build, _)| build)
                        .filter(|build| build.builder == name)
                        .cloned()
                        .collect()
                };
                facts.builds.set(
                    repo,
                    BuildHistory {
                        builders: BUILDERS.map(|name| (name.to_owned(), builds(name))).into(),
                        trouble: None,
                    },
                );
            }
            Need::Pull(pr) => facts.pulls.set(pr.clone(), self.pulls.get(&pr).cloned()),
            Need::Pushes(branch) => facts.pushes.set(
                branch.clone(),
                self.pushes.get(&(branch.repo, branch.name)).cloned(),
            ),
            Need::CanWrite(asked) => facts
                .can_write
                .set(asked.clone(), Some(asked.1 != login("stranger"))),
            Need::OpenInto(branch) => facts.open_into.set(branch, Vec::new()),
            Need::Touching(asked) => facts.touching.set(asked, Vec::new()),
            Need::Undoes(asked) => facts.undoes.set(asked, Vec::new()),
            Need::ChecksPulls(repo) => facts.checks_pulls.set(repo, false),
            Need::MergeRules(branch) => facts.merge_rules.set(branch, Default::default()),
            Need::PullCommits(pr) => facts.pull_commits.set(pr, Vec::new()),
            Need::Steps(build) => {
                let passed_steps = vec!["build".to_owned()];
                facts.steps.set(
                    build,
                    Details {
                        passed_steps,
                        ..Details::default()
                    },
                )
            }
            other => panic!("a landing should not ask {other:?}"),
        }
    }

    fn decide(
        &mut self,
        facts: &mut Facts,
        decide: impl Fn(World<'_>) -> Fetch<Decision>,
    ) -> Decision {
        loop {
            match decide(World::new(&self.policies, &self.state, facts, self.now)) {
                Ok(decision) => {
                    decision
                        .records
                        .iter()
                        .for_each(|record| self.state.put(record.clone()));
                    return decision;
                }
                Err(needs) => needs
                    .0
                    .into_iter()
                    .for_each(|need| self.answer(need, facts)),
            }
        }
    }

    fn landbots_turn(&mut self) {
        let mut facts = Facts::default();
        for said in std::mem::take(&mut self.unread) {
            self.decide(&mut facts, |world| {
                command::apply(world, &said, command::Traffic::default()).map(|it| it.decision)
            });
        }
        let subjects = self.state.open_subjects();
        let intents = subjects
            .iter()
            .flat_map(|subject| {
                self.decide(&mut facts, |world| decide(world, subject))
                    .intents
            })
            .collect();
        let mut repos = BTreeSet::new();
        for intent in admit(intents, &[]) {
            let Action::Merge(squash) = intent.action else {
                panic!("a landing only merges")
            };
            assert!(repos.insert(squash.pr.repo.clone()), "two landings at once");
            self.merge(&squash.pr, &squash.head);
        }
    }

    fn merge(&mut self, pr: &PrRef, head: &Sha) {
        assert!(self.pulls[pr].is_open() && self.pulls[pr].head == *head);
        assert!(
            self.authorised.contains(&(pr.clone(), head.clone())),
            "nobody asked for {pr} at {head:?}"
        );
        for other in &self.needs[pr] {
            let commit = &self.pulls[other]
                .merge()
                .unwrap_or_else(|| panic!("{pr} merged before {other}"))
                .commit;
            for builder in BUILDERS {
                let soaked = self.finished.iter().any(|(build, held)| {
                    build.builder == builder
                        && build.colour == Colour::Green
                        && held.contains(commit)
                });
                assert!(soaked, "{pr} merged before {other} soaked on {builder}");
            }
        }
        let commit = self.push(&pr.repo, "main");
        self.pulls.get_mut(pr).unwrap().status = Status::Merged(Merge {
            commit,
            at: self.now,
            by: None,
        });
        self.merges += usize::from(!self.needs[pr].is_empty());
    }

    /// With everything asked for and the builders green, everything lands.
    fn calm_down(&mut self) {
        self.now = self.now + Span::seconds(1);
        for pr in self.pulls.keys().cloned().collect::<Vec<_>>() {
            self.ask("committer", pr, None);
        }
        for _ in 0..=self.pulls.len() {
            self.now = self.now + Span::seconds(1);
            for builder in BUILDERS {
                self.start_build(builder, 0);
                self.finish_build(self.running.len() - 1, Colour::Green);
            }
            self.landbots_turn();
        }
        assert!(
            self.pulls.values().all(|pull| pull.merge().is_some()),
            "{:#?}",
            self.state.landings
        );
    }
}

#[test]
fn nothing_merges_before_its_dependencies_have_soaked_or_at_a_head_that_nobody_asked_for() {
    let mut amid_the_noise = 0;
    for seed in 0..60 {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        (0..80).for_each(|_| model.anything());
        amid_the_noise += model.merges;
        model.calm_down();
    }
    assert!(
        amid_the_noise > 20,
        "only {amid_the_noise} dependent merges were put to the test"
    );
}
