//! The `expect` step.

use landbot_core::{
    PrRef, Sha, Span,
    command::Reception,
    model::Status,
    record::{Action, Incident},
};
use pulldown_cmark::{Event, Parser};

use super::{comments::Comment, forge::compiler, script::Step, stage::Stage, transcript};

/// Whether `text` has each fragment of `a | b ... c | !d`: `a`, `b` before `c`, and no `d`.
fn has_fragments(text: &str, fragments: &str) -> bool {
    let is_there = |fragment: &str| {
        let after = |rest: &'_ str, part| Some(rest.split_once(part)?.1.to_owned());
        let mut parts = fragment.split(" ... ");
        (parts.try_fold(text.to_owned(), |rest, part| after(&rest, part))).is_some()
    };
    (fragments.split(" | ")).all(|it| {
        it.strip_prefix('!')
            .map_or(is_there(it), |it| !is_there(it))
    })
}

impl Stage<'_> {
    pub fn expect(&self, step: &Step) {
        let (what, rest) = (step.word(0), &step.words[1..]);
        let fragments = self.expand(step.inline());
        let (state, forge) = (&self.bot.state, &self.outside.forge);
        if let Some(text) = self.text_of(step) {
            let is_right = has_fragments(&text, &fragments);
            return assert!(is_right, "wanted {fragments:?} in:\n{text}");
        }
        match what {
            "opened" => {
                let names: Vec<String> = self.opened().into_iter().map(|it| it.0).collect();
                let wanted = if rest == ["nothing"] { &[] } else { rest };
                assert_eq!(names, wanted);
            }
            "undoes" => {
                let pr = self.pr(&rest[0]);
                let (_, proposal) = self.bot.opened().find(|it| *it.0 == pr).unwrap();
                let commits = rest[1..].iter().flat_map(|name| self.commits(name));
                assert_eq!(
                    proposal.undo,
                    commits.map(|it| it.sha).collect::<Vec<Sha>>()
                );
            }
            "count" => {
                let all = rest[1..].iter().flat_map(|name| self.comments_on(name));
                let found = all.filter(|comment| has_fragments(&comment.text(), &fragments));
                assert_eq!(found.count().to_string(), rest[0]);
            }
            "order" => {
                let times = rest.iter().map(|name| self.merge_number(&self.pr(name)));
                assert!(times.is_sorted(), "landbot merged them in another order");
            }
            "unchanged" => {
                let repo = &forge.repos[&compiler()];
                let [now, then] = [repo.tip(), &self.commit("start").sha].map(|it| repo.tree(it));
                assert_eq!(now.get(&rest[0]), then.get(&rest[0]));
            }
            "wake" => {
                let latest = forge.now + rest[0].parse::<Span>().unwrap();
                let wake = self.bot.wake;
                assert!(wake.is_some_and(|it| it <= latest), "it wakes at {wake:?}");
            }
            "breaker" => {
                let pause = state
                    .pause_of(&compiler())
                    .filter(|it| it.tripped.is_some());
                assert_eq!(pause.map_or("untripped", |_| "tripped"), rest[0]);
            }
            "flaky" => {
                let names = Vec::from_iter(state.flaky_tests.values().map(|it| it.name.as_str()));
                assert!(
                    has_fragments(&names.join("\n"), &fragments),
                    "these are flaky: {names:?}"
                );
            }
            "reruns" => assert_eq!(self.outside.builders.reruns.len().to_string(), rest[0]),
            "rebuilds" => assert_eq!(self.outside.builders.rebuilds.len().to_string(), rest[0]),
            "unanswered" => assert!(!self.bot.inbox.is_empty(), "every command was answered"),
            "inert" => self.expect_inert(&fragments),
            "incidents" => assert_eq!(state.incidents.len().to_string(), rest[0]),
            "incident" | "culprit" | "range" => self.expect_of_incident(what, rest),
            name => {
                assert!(!rest.is_empty(), "there is no expectation {name}");
                for wanted in rest {
                    assert!(self.is(name, wanted), "{name} is not {wanted}");
                }
            }
        }
    }

    fn comments_on(&self, name: &str) -> impl DoubleEndedIterator<Item = &Comment> {
        self.bot.comments.on(self.place(name))
    }

    /// The text that a step is about, if it is about one.
    fn text_of(&self, step: &Step) -> Option<String> {
        let (forge, comments) = (&self.outside.forge, || self.comments_on(step.word(1)));
        let status = || {
            comments()
                .find(|it| it.is_status())
                .expect("no status comment")
        };
        Some(match step.word(0) {
            "status" => status().text(),
            "notice" => comments()
                .rfind(|it| !it.is_status())
                .expect("no notice")
                .text(),
            "comments" => comments().map(|it| it.text() + "\n").collect(),
            "only-wait" => {
                let status = status().text();
                let mut items: Vec<&str> = status.lines().map(str::trim_start).collect();
                items.retain(|line| line.starts_with("- ") && !line.contains("is the reapply of"));
                assert_eq!(items.len(), 1, "not one wait in:\n{status}");
                assert!(self.is(step.word(1), "open"), "it is not open");
                items[0].to_owned()
            }
            "title" => forge.entries[&self.pr(step.word(1))].pull.title.clone(),
            "description" => forge.entries[&self.pr(step.word(1))].pull.body.clone(),
            "message" => {
                let commit = self.commit(step.word(1));
                forge.repos[&commit.repo]
                    .node(&commit.sha)
                    .commit
                    .message
                    .clone()
            }
            "file" => {
                let repo = &forge.repos[&compiler()];
                repo.tree(repo.tip())[step.word(1)].clone()
            }
            reception @ ("done" | "refused") => {
                let answer = self.bot.answers.get(&self.commands.to_string());
                let answer = answer.expect("the last command has no answer");
                let wanted = match reception {
                    "done" => Reception::Done,
                    _ => Reception::Refused,
                };
                assert_eq!(answer.reception, wanted, "{}", answer.text);
                answer.text.clone()
            }
            _ => return None,
        })
    }

    fn is(&self, name: &str, wanted: &str) -> bool {
        if wanted == "absent" {
            return self.opened().iter().all(|(opened, _)| opened != name);
        }
        let pr = self.pr(name);
        let pull = &self.outside.forge.entries[&pr].pull;
        let is_urgent = || {
            let (_, proposal) = self.bot.opened().find(|it| *it.0 == pr).unwrap();
            Action::Open(proposal.clone()).is_urgent()
        };
        match wanted {
            "open" => pull.is_open(),
            "closed" => pull.status == Status::Closed,
            "merged" => pull.merge().is_some(),
            "draft" => pull.is_open() && pull.draft,
            "ready" => pull.is_open() && !pull.draft,
            "queued" => self.bot.state.queued(&pr).is_some(),
            "unqueued" => self.bot.state.queued(&pr).is_none(),
            "urgent" => is_urgent(),
            "routine" => !is_urgent(),
            _ => panic!("a pull request cannot be {wanted}"),
        }
    }

    fn merge_number(&self, pr: &PrRef) -> usize {
        let mut actions = self.bot.writes.iter().map(|write| &write.intent.action);
        let number = actions.position(|it| matches!(it, Action::Merge(it) if it.pr == *pr));
        number.unwrap_or_else(|| panic!("landbot has not merged {pr}"))
    }

    /// These are about the first incident.
    fn expect_of_incident(&self, what: &str, rest: &[String]) {
        let incident: &Incident = (self.bot.state.incidents.values().next()).expect("no incident");
        match what {
            "culprit" if rest == ["none"] => assert_eq!(incident.culprit(), None),
            "culprit" => {
                let culprit = incident.culprit().expect("there is no culprit");
                assert!(self.commits(&rest[0]).contains(&culprit), "it is {culprit}");
            }
            "range" => {
                let wanted = (self.commit(&rest[0]).sha, self.commit(&rest[1]).sha);
                assert_eq!(
                    incident.finding.as_ref().unwrap().ranges[&compiler()],
                    wanted
                );
            }
            _ => rest.iter().for_each(|wanted| {
                let is_so = match wanted.as_str() {
                    "red" => incident.is_red(),
                    "gone" => incident.gone.is_some(),
                    "lasting" => incident.ended.is_none(),
                    "ended" => incident.ended.is_some(),
                    _ => panic!("an incident cannot be {wanted}"),
                };
                assert!(is_so, "the incident is not {wanted}");
            }),
        }
    }

    /// Nothing that landbot wrote has one of `live` in any case, and its Markdown has no HTML but its own folds.
    fn expect_inert(&self, live: &str) {
        for text in transcript::texts(self) {
            let is_live = |it: &str| text.to_lowercase().contains(it);
            assert!(!live.split(" | ").any(is_live), "live text in:\n{text}");
        }
        let descriptions = self.bot.opened().map(|(_, it)| it.body.clone());
        for text in descriptions.chain(self.bot.comments.0.iter().map(Comment::text)) {
            let is_html = |event| match event {
                Event::Html(html) => !["<details>", "<summary>", "</details>"]
                    .iter()
                    .any(|it| html.starts_with(it)),
                event => matches!(event, Event::InlineHtml(_)),
            };
            assert!(!Parser::new(&text).any(is_html), "HTML in:\n{text}");
        }
    }
}
