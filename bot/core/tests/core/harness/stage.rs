//! One scenario while it is played: the outside, landbot, and the names that the scenario has given.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use landbot_core::{CommitRef, PrRef, RepoName, Span, policy::Policy, record::Place};
use regex::{Captures, Regex};
use toml::{Table, Value};

use super::{
    answers::Outside,
    bot::Bot,
    builders::{self, Builders},
    forge::{Forge, compiler, tests},
    script::{Scenario, Step},
    transcript,
};

pub struct Stage<'a> {
    pub outside: Outside,
    pub bot: Bot,
    pub is_online: bool,
    /// The pull requests, issues and pushed commits that have names.
    pub names: BTreeMap<String, Place>,
    /// What `let` has defined.
    pub texts: BTreeMap<String, String>,
    /// How many commands have been given.
    pub commands: usize,
    /// The texts that the next snapshot leaves out.
    pub shown: BTreeSet<String>,
    /// The step that is being played, after those that led to it.
    pub trail: Vec<String>,
    policies: BTreeMap<RepoName, Table>,
    openings: &'a BTreeMap<String, Scenario>,
}

fn overlay(table: &mut Table, keys: Table) {
    for (key, value) in keys {
        match (table.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(keys)) => overlay(inner, keys),
            (_, value) => drop(table.insert(key, value)),
        }
    }
}

impl<'a> Stage<'a> {
    pub fn new(openings: &'a BTreeMap<String, Scenario>) -> Self {
        let mut stage = Self {
            outside: Outside {
                forge: Forge::new(),
                builders: Builders::default(),
            },
            bot: Bot::default(),
            is_online: false,
            names: BTreeMap::new(),
            texts: BTreeMap::new(),
            commands: 0,
            shown: BTreeSet::new(),
            trail: Vec::new(),
            policies: BTreeMap::new(),
            openings,
        };
        for (repo, builders) in [(compiler(), builders::POLICY), (tests(), "")] {
            let policy =
                format!("repo = '{repo}'\nbranch = 'main'\nrevert.mode = 'open'\n{builders}");
            stage.change_policy(&repo, &policy);
        }
        stage
    }

    /// Sets the keys in `text`, and leaves the others as they are.
    pub fn change_policy(&mut self, repo: &RepoName, text: &str) {
        let table = self.policies.entry(repo.clone()).or_default();
        overlay(table, text.parse().unwrap());
        let policy = Policy::parse(&table.to_string()).unwrap();
        self.bot.policies.insert(repo.clone(), policy);
    }

    pub fn give(&mut self, name: &str) {
        let opening = self.openings.get(name).expect("given.txt has no such name");
        self.play(&opening.steps);
        self.shown.extend(transcript::texts(self));
    }

    /// landbot has a turn after each step that changes something, unless it is offline.
    pub fn play(&mut self, steps: &[Step]) {
        for step in steps {
            self.trail.push(step.source.clone());
            match step.verb.as_str() {
                "given" => self.give(&step.words.join(" ")),
                "repeat" => {
                    (0..step.word(0).parse().unwrap()).for_each(|_: u32| self.play(&step.steps()))
                }
                "let" => drop(self.texts.insert(step.word(0).to_owned(), step.text())),
                "expect" => self.expect(step),
                "snapshot" => transcript::snapshot(self, step.word(0)),
                "wait" => self.wait(step.word(0).parse().unwrap()),
                _ => {
                    self.pass(Span::seconds(1));
                    self.act(step);
                    self.wait(Span::seconds(1));
                }
            }
            self.trail.pop();
        }
    }

    pub fn pass(&mut self, span: Span) {
        self.outside.forge.now = self.outside.forge.now + span;
    }

    /// landbot has a turn at each time that it has asked for, and one at the end.
    fn wait(&mut self, span: Span) {
        let (start, end) = (self.outside.forge.now, self.outside.forge.now + span);
        while self.is_online && self.outside.forge.now < end {
            let wake = self.bot.wake.filter(|wake| *wake > start);
            self.outside.forge.now = wake.map_or(end, |wake| wake.min(end));
            self.bot.turn(&mut self.outside);
        }
        self.outside.forge.now = end;
    }

    /// landbot's pull requests, oldest first, as `revert`, `revert2`, `reapply` and so on.
    pub fn opened(&self) -> Vec<(String, PrRef)> {
        let mut counts = BTreeMap::new();
        let named = self.bot.opened().map(|(pr, proposal)| {
            let verb = proposal.title.split(' ').next().unwrap().to_lowercase();
            let count = counts.entry(verb.clone()).or_insert(0);
            *count += 1;
            match *count {
                1 => (verb, pr.clone()),
                count => (format!("{verb}{count}"), pr.clone()),
            }
        });
        named.collect()
    }

    pub fn all_names(&self) -> BTreeMap<String, Place> {
        let opened = self.opened().into_iter();
        let opened = opened.map(|(name, pr)| (name, Place::Thread(pr)));
        opened.chain(self.names.clone()).collect()
    }

    pub fn place(&self, name: &str) -> Place {
        let place = self.all_names().remove(name);
        place.unwrap_or_else(|| panic!("there is no {name}"))
    }

    pub fn pr(&self, name: &str) -> PrRef {
        match self.place(name) {
            Place::Thread(pr) => pr,
            _ => panic!("{name} is no pull request"),
        }
    }

    /// The commits that were pushed or merged under a name, newest first.
    pub fn commits(&self, name: &str) -> Vec<CommitRef> {
        match self.place(name) {
            Place::Thread(pr) => {
                let landed = self.outside.forge.entries[&pr].landed.iter().rev();
                landed.map(|sha| pr.repo.commit(sha)).collect()
            }
            Place::Commit(commit) | Place::Check(commit) => vec![commit],
        }
    }

    pub fn commit(&self, name: &str) -> CommitRef {
        let (name, back) = name.split_once('~').unwrap_or((name, "0"));
        let commit = self.commits(name).into_iter().nth(back.parse().unwrap());
        commit.unwrap_or_else(|| panic!("{name} has not landed"))
    }

    /// Fills in `$name`, `$name.sha`, `$name.short` and `$name.number`.
    pub fn expand(&self, text: &str) -> String {
        static NAME: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$([a-z0-9]+)(?:\.(sha|short|number))?").unwrap());
        let value = |found: &Captures<'_>| {
            let name = &found[1];
            match found.get(2).map(|part| part.as_str()) {
                Some("sha") => self.commit(name).sha.to_string(),
                Some("short") => self.commit(name).sha.short().to_owned(),
                Some(_) => self.pr(name).number.to_string(),
                None if self.texts.contains_key(name) => self.expand(&self.texts[name]),
                None => match self.place(name) {
                    Place::Thread(pr) => pr.to_string(),
                    _ => self.commit(name).sha.to_string(),
                },
            }
        };
        NAME.replace_all(text, value).into_owned()
    }
}
