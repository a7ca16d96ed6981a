//! Runs the core as the engine does: commands and news, then decisions, then the writes that they ask for.

use std::collections::{BTreeMap, BTreeSet};

use landbot_core::{
    Facts, Fetch, PrRef, Span, Time, World,
    command::{self, Answer, Command, CommandMessage, Traffic},
    decide::{admit, blocker, decide, news},
    model::{Branch, MergeMethod, Status},
    policy::Policies,
    record::{Action, Decision, Intent, Outcome, Proposal, Subject},
    world::{RebuildStatus, State, Unread},
};

use super::{answers::Outside, comments::Comments, forge::landbot};

/// How long the engine keeps in mind what has ended.
const MEMORY: Span = Span::hours(30 * 24);
/// More rounds than this mean that the decisions go round in a circle.
const MOST_ROUNDS: usize = 40;

/// A write that landbot has made.
pub struct Write {
    pub intent: Intent,
    pub outcome: Outcome,
    pub at: Time,
    subject: Subject,
}

#[derive(Default)]
pub struct Bot {
    pub policies: Policies,
    pub state: State,
    pub facts: Facts,
    /// The commands that have yet to be applied.
    pub inbox: Vec<CommandMessage>,
    /// By the id of the command.
    pub answers: BTreeMap<String, Answer>,
    pub comments: Comments,
    pub writes: Vec<Write>,
    /// When a decision has asked to be made again.
    pub wake: Option<Time>,
}

impl Bot {
    /// Does all that is due, one write at a time.
    pub fn turn(&mut self, outside: &mut Outside) {
        let now = outside.forge.now;
        self.forget_before(MEMORY.before(now));
        for _ in 0..MOST_ROUNDS {
            outside.refresh(&mut self.facts);
            let Some((subject, intent)) = self.think(outside) else {
                return assert_ne!(self.wake, Some(now), "landbot would never rest");
            };
            self.send(outside, subject, intent);
        }
        panic!("landbot writes without end");
    }

    /// The pull requests that landbot opened, oldest first.
    pub fn opened(&self) -> impl Iterator<Item = (&PrRef, &Proposal)> {
        (self.writes.iter()).filter_map(|write| match (&write.outcome, &write.intent.action) {
            (Outcome::Opened { pr, .. }, Action::Open(proposal)) => Some((pr, proposal)),
            _ => None,
        })
    }

    fn forget_before(&mut self, time: Time) {
        self.state.forget_before(time);
        let open = self.state.open_subjects();
        for write in &self.writes {
            if write.at < time && !open.contains(&write.subject) {
                self.state.outcomes.remove(&write.intent.key);
            }
        }
    }

    /// `None` if a fact is not to be had.
    fn ask<T>(&mut self, outside: &Outside, decide: impl Fn(World<'_>) -> Fetch<T>) -> Option<T> {
        let mut asked_before = Vec::new();
        loop {
            let world = World::new(&self.policies, &self.state, &self.facts, outside.forge.now);
            let needs = match decide(world) {
                Ok(answer) => return Some(answer),
                Err(needs) if needs.0 == asked_before => return None,
                Err(needs) => needs.0,
            };
            for need in &needs {
                outside.answer(need.clone(), &self.policies, &self.state, &mut self.facts);
            }
            asked_before = needs;
        }
    }

    /// Keeps a decision's records and notes. Returns whether a record has changed.
    fn keep(&mut self, decision: &mut Decision) -> bool {
        decision.records.retain(|record| !self.state.has(record));
        for record in &decision.records {
            // A record goes through its stored form, so nothing rests on what a restart would lose.
            let stored = serde_json::to_string(record).unwrap();
            self.state.put(serde_json::from_str(&stored).unwrap());
        }
        (decision.notes.drain(..)).for_each(|note| self.comments.note(note));
        !decision.records.is_empty()
    }

    /// Applies the mutes, or all other commands. One that cannot be applied stays in the inbox.
    fn apply_commands(&mut self, outside: &Outside, mutes: bool) {
        for message in std::mem::take(&mut self.inbox) {
            let parsed = command::parse(&message.text);
            let apply = |world: World<'_>| command::apply(world, &message, Traffic::default());
            let is_due = mutes == matches!(parsed, Some(Ok(Command::Mute { .. })));
            match is_due.then(|| self.ask(outside, apply)).flatten() {
                Some(mut handled) => {
                    self.keep(&mut handled.decision);
                    self.answers.insert(message.id, handled.answer);
                }
                None => self.inbox.push(message),
            }
        }
    }

    /// Decides every open subject until no record changes.
    fn decide_all(&mut self, outside: &Outside) -> BTreeMap<Subject, Option<Decision>> {
        for _ in 0..MOST_ROUNDS {
            let (mut decided, mut has_changed) = (BTreeMap::new(), false);
            while let Some(subject) =
                (self.state.open_subjects().into_iter()).find(|it| !decided.contains_key(it))
            {
                let mut made = self.ask(outside, |world| decide(world, &subject));
                has_changed |= made.as_mut().is_some_and(|made| self.keep(made));
                decided.insert(subject, made);
            }
            if !has_changed {
                return decided;
            }
        }
        panic!("the decisions never settle");
    }

    /// Returns the next write that is due.
    fn think(&mut self, outside: &Outside) -> Option<(Subject, Intent)> {
        let now = outside.forge.now;
        self.apply_commands(outside, true);
        for repo in outside.forge.repos.keys() {
            let news = self.ask(outside, |world| news(world, repo));
            self.keep(&mut news.expect("the news cannot be read"));
        }
        self.apply_commands(outside, false);
        let decided = self.decide_all(outside);
        let wakes = decided.values().flatten().filter_map(|made| made.wake);
        self.wake = wakes.filter(|wake| *wake >= now).min();

        let pending = self.inbox.iter().filter_map(CommandMessage::bears_on);
        let mut unread: BTreeSet<Unread> = pending.map(Unread::Commands).collect();
        let mut intents = Vec::new();
        for (subject, made) in decided {
            match made {
                Some(made) => {
                    intents.extend(made.intents.into_iter().map(|it| (subject.clone(), it)))
                }
                None => unread.extend([Unread::Decision(subject)]),
            }
        }
        intents.retain(|(_, intent)| !self.state.outcomes.contains_key(&intent.key));

        let world = World::new(&self.policies, &self.state, &self.facts, now);
        let (mut due, mut held_back) = (Vec::new(), Vec::new());
        for (subject, intent) in &intents {
            match blocker(world, &unread, subject, intent) {
                Some(_) => held_back.push(intent.clone()),
                None => due.push(intent.clone()),
            }
        }
        let first = admit(due, &held_back).into_iter().next()?;
        intents.into_iter().find(|(_, intent)| *intent == first)
    }

    /// As in the store, a key that was ever settled keeps its outcome, and is not written again.
    fn send(&mut self, outside: &mut Outside, subject: Subject, intent: Intent) {
        let settled = self.writes.iter().find(|it| it.intent.key == intent.key);
        if let Some(write) = settled {
            self.state
                .outcomes
                .insert(intent.key, write.outcome.clone());
            return;
        }
        let outcome = outside.write(&intent.action);
        (self.state.outcomes).insert(intent.key.clone(), outcome.clone());
        self.writes.push(Write {
            intent,
            outcome,
            at: outside.forge.now,
            subject,
        });
    }
}

impl Outside {
    fn write(&mut self, action: &Action) -> Outcome {
        let forge = &mut self.forge;
        match action {
            Action::Open(proposal) => return self.open(proposal),
            Action::Label { pr, labels } => forge.entry_mut(pr).pull.labels.extend(labels.clone()),
            Action::Close { pr } => forge.entry_mut(pr).pull.status = Status::Closed,
            Action::Merge(squash) => {
                assert_eq!(squash.head, forge.entry_mut(&squash.pr).pull.head);
                let message = (squash.method != MergeMethod::Rebase)
                    .then(|| format!("{}\n\n{}", squash.title, squash.body));
                if let Err(why) = forge.merge(&squash.pr, &landbot(), message) {
                    return Outcome::Refused(why.to_owned());
                }
            }
            Action::Rerun(job) => self.builders.reruns.push(job.clone()),
            Action::Rebuild(job) => {
                (self.builders.rebuilds).push((job.clone(), RebuildStatus::Running(None)));
                return Outcome::Enqueued;
            }
        }
        Outcome::Done
    }

    fn open(&mut self, proposal: &Proposal) -> Outcome {
        let (forge, onto) = (&mut self.forge, &proposal.onto);
        let branch = Branch {
            repo: onto.repo.clone(),
            name: proposal.branch.clone(),
        };
        assert!(forge.entry_from(&branch).is_none(), "{branch:?} is taken");
        let repo = forge.repo_mut(&onto.repo);
        let tree = repo.revert(repo.tree(&onto.sha), &proposal.undo);
        let head = repo.commit(
            Some(&onto.sha),
            tree.expect("landbot proposed a revert that conflicts"),
            proposal.commit_message(),
            (&landbot(), proposal.dated),
        );
        let pr = forge.open(&onto.repo.commit(&head), &branch.name, &landbot());
        let pull = &mut forge.entry_mut(&pr).pull;
        (pull.draft, pull.body) = (proposal.draft, proposal.body.clone());
        Outcome::Opened { pr, head }
    }
}
