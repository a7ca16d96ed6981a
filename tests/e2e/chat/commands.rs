//! Every command, allowed and refused, from GitHub and from Discord, each delivered more than once.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use landbot_core::{
    PrRef,
    command::{About, COMMANDS, Reception, Who},
    model::Target,
};
use landbot_sandbox::{MAIN, Permission, Pr, WebhookFault, discord::Interaction};

use super::{AUTHOR, Chat, NEIGHBOUR, REVIEWER, STRANGER, UNKNOWN, USERS};
use crate::support::{
    assert_within_contract,
    scene::{COMPILER, OPEN, Scene, assert_has},
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Place {
    Culprit,
    Revert,
    /// The author's open pull request, which nobody has approved.
    Open,
    /// A landed change that broke nothing.
    Notes,
    /// In a repository that landbot does not work on.
    Elsewhere,
}

#[derive(Clone, Copy, Debug)]
enum Outcome {
    /// With a part of the reply, and each change in [`Play::facts`].
    Done(&'static str, &'static [&'static str]),
    Refused(&'static str),
    NotHeard,
}

use self::{Outcome::*, Place::*};

/// The author has lost write access, the reviewer has it, and the neighbour is the maintainer.
#[rustfmt::skip]
const SCRIPT: &[(u64, Place, &str, Outcome)] = &[
    (STRANGER, Open, "plan", Done("needs an approval", &[])),
    (STRANGER, Open, "status", Done("**Red** since", &[])),
    (STRANGER, Culprit, "why", Done("is the culprit", &[])),
    (STRANGER, Open, "help", Done("`/landbot skip-soak reason`", &[])),
    (REVIEWER, Elsewhere, "plan", NotHeard),
    (REVIEWER, Elsewhere, "status", NotHeard),
    (REVIEWER, Elsewhere, "why", NotHeard),
    (REVIEWER, Elsewhere, "help", NotHeard),

    (AUTHOR, Culprit, "bisect", Refused("needs write access")),
    (REVIEWER, Culprit, "bisect", Done("rebuilding older commits", &[])),
    (AUTHOR, Culprit, "retry", Refused("needs write access")),
    (REVIEWER, Culprit, "retry", Done("re-running the failed jobs", &[])),

    (AUTHOR, Open, "land", Refused("needs write access")),
    (REVIEWER, Open, "land", Done("Queued", &["+Open is queued"])),
    (STRANGER, Open, "cancel", Refused("needs write access")),
    (AUTHOR, Open, "cancel", Done("Cancelled", &["-Open is queued"])),
    (REVIEWER, Open, "skip-soak the bots are down", Refused("maintainers")),
    (NEIGHBOUR, Open, "skip-soak the bots are down", Done("Queued", &["+Open is queued", "+Open skips its soak"])),

    (STRANGER, Culprit, "hold", Refused("needs write access")),
    (AUTHOR, Culprit, "hold 1h looking", Done("Held until", &["+Culprit is held", "+plea 0: Hold by author"])),
    (STRANGER, Culprit, "release", Refused("needs write access")),
    (AUTHOR, Culprit, "release", Done("Released", &["-Culprit is held"])),
    (AUTHOR, Culprit, "fixing", Refused("once for each breakage")),
    (REVIEWER, Culprit, "fixing", Done("for the fix", &["+Culprit is held", "+plea 1: Fixing(None) by reviewer"])),
    (REVIEWER, Revert, "release", Done("Released", &["-Culprit is held"])),
    (STRANGER, Culprit, "not-me", Refused("needs write access")),
    (REVIEWER, Culprit, "not-me it is the worker", Done("I have asked", &["+Culprit is held", "+plea 2: NotMe by reviewer"])),
    (NEIGHBOUR, Culprit, "release", Done("Released", &["-Culprit is held"])),

    (REVIEWER, Open, "pause", Refused("maintainers")),
    (NEIGHBOUR, Open, "pause a release", Done("Paused", &["+paused"])),
    (REVIEWER, Revert, "land", Done("Queued", &["+Revert is queued"])),
    (REVIEWER, Open, "resume", Refused("maintainers")),
    (NEIGHBOUR, Open, "resume", Done("Resumed", &["-paused", "-Revert is queued", "+Revert has landed"])),

    (AUTHOR, Culprit, "reapply", Refused("needs write access")),
    (REVIEWER, Culprit, "reapply", Done("I will open a reapply", &["+opened Reapply \"Add volume\""])),
    (REVIEWER, Culprit, "reapply unchanged", Done("may land with no fix", &["+it may return unchanged"])),
    (STRANGER, Notes, "revert", Refused("needs write access")),
    (REVIEWER, Notes, "revert they are wrong", Done("I will open a revert", &["+opened Revert \"Add notes\""])),
    (REVIEWER, Open, "mute logged 1d", Refused("maintainers")),
    (NEIGHBOUR, Open, "mute logged 1d", Done("Muted until", &["+logged is muted"])),
];

struct Play {
    chat: Chat,
    prs: [(Place, Pr); 5],
    interactions: Vec<Interaction>,
}

impl Play {
    async fn set() -> Result<Self> {
        let mut scene = Scene::green(&format!("maintainers = ['neighbour']\n{OPEN}")).await?;
        // There is no such workflow, so a search ends at its first rebuild and leaves room for a re-run.
        scene.allow_rebuilds("logged", "absent.yml").await?;
        let notes = scene
            .land(COMPILER, "Add notes", "", &[("docs/notes", "text\n")])
            .await?;
        let culprit = scene.land_typo().await?;
        assert!(!scene.build("logged").await?);
        let files = [("docs/more", "text\n")];
        let open = scene
            .propose_as(&scene.author, COMPILER, "Say more", "", &files)
            .await?;
        scene
            .github
            .set_permission(COMPILER, "author", Permission::Read)?;

        let other = "acme/other";
        scene.github.create_repo(other)?;
        scene
            .github
            .set_permission(other, "reviewer", Permission::Write)?;
        scene
            .reviewer
            .commit(other, MAIN, "Start", &[("a", "text\n")])
            .await?;
        let elsewhere = scene
            .propose_as(&scene.reviewer, other, "Say more", "", &files)
            .await?;
        let revert = scene.only(COMPILER, "Revert").await?.pr;
        Ok(Self {
            prs: [
                (Culprit, culprit.pr),
                (Revert, revert),
                (Open, open),
                (Notes, notes.pr),
                (Elsewhere, elsewhere),
            ],
            chat: Chat::around(scene).await?,
            interactions: Vec::new(),
        })
    }

    fn pr(&self, place: Place) -> Pr {
        self.prs.iter().find(|it| it.0 == place).unwrap().1.clone()
    }

    /// All that a command can bring about, on GitHub and in the database.
    async fn facts(&self) -> Result<BTreeSet<String>> {
        let scene = &self.chat.scene;
        let (state, now) = (
            scene.store.state(Default::default()).await?,
            scene.github.now(),
        );
        let mut facts = BTreeSet::new();
        for (place, pr) in &self.prs {
            let name: PrRef = pr.to_string().parse()?;
            let pin = state.queued(&name);
            let each = [
                (pin.is_some(), "is queued"),
                (
                    pin.is_some_and(|pin| pin.soak_skipped_by.is_some()),
                    "skips its soak",
                ),
                (state.hold_on(&name, now).is_some(), "is held"),
                (scene.is_merged(pr).await?, "has landed"),
            ];
            facts.extend(
                each.iter()
                    .filter(|it| it.0)
                    .map(|it| format!("{place:?} {}", it.1)),
            );
        }
        for pr in scene.bot_prs(COMPILER).await? {
            let title = pr
                .title
                .split(" (#")
                .next()
                .unwrap_or_default()
                .trim_end_matches('"');
            assert!(facts.insert(format!("opened {title}\"")), "{title} twice");
        }
        let pleas = state
            .incidents
            .values()
            .flat_map(|it| &it.responses)
            .enumerate();
        facts.extend(pleas.map(|(index, it)| format!("plea {index}: {:?} by {}", it.kind, it.by)));
        facts.extend(
            state
                .mutes
                .values()
                .map(|it| format!("{} is muted", it.builder)),
        );
        facts.extend(
            state
                .pause_of(&COMPILER.parse()?)
                .map(|_| "paused".to_owned()),
        );
        let unchanged = state
            .reversals
            .values()
            .filter(|it| it.may_return_unchanged);
        facts.extend(unchanged.map(|_| "it may return unchanged".to_owned()));
        Ok(facts)
    }

    /// The comment comes by two webhooks, and then by a poll.
    async fn comment(&mut self, by: u64, pr: &Pr, command: &str) -> Result<Option<String>> {
        let scene = &self.chat.scene;
        let login = USERS.iter().find(|it| it.0 == by).context("nobody")?.1;
        scene
            .github
            .set_webhook_url(Some(&format!("{}/github", self.chat.url)));
        scene.github.set_webhook_fault(WebhookFault::Repeat);
        scene
            .github
            .person(login)?
            .command(pr, &format!("/landbot {command}"))
            .await?;
        scene.github.webhooks_delivered().await;
        self.chat.tick().await?;
        let mut said = self.chat.scene.said_on(pr).await?.into_iter();
        Ok(said
            .rfind(|it| it.starts_with(&format!("@{login} ")) && it.contains("<!-- landbot reply")))
    }

    async fn slash(&mut self, by: u64, pr: &Pr, command: &str) -> Result<Option<String>> {
        let (name, arguments) = command.split_once(' ').unwrap_or((command, ""));
        let spec = COMMANDS
            .iter()
            .find(|it| it.name == name)
            .context("no such command")?;
        let number = pr.to_string();
        let on = match spec.about {
            About::Repo => ("repo", pr.repo.as_str()),
            About::Pull | About::Either => ("pr", number.as_str()),
        };
        let options = [on, ("arguments", arguments)];
        self.chat.scene.pass(1);
        let interaction = (self.chat.discord).slash(
            by,
            name,
            &options[..1 + usize::from(!arguments.is_empty())],
        )?;
        let reply = self.chat.send(&interaction).await?;
        self.interactions.push(interaction);
        let is_heard = !reply.content.starts_with("I take no commands for");
        assert_eq!(
            reply.is_ephemeral(),
            spec.who == Who::Anyone || by >= UNKNOWN,
            "{reply:#?}"
        );
        Ok(is_heard.then_some(reply.content))
    }

    /// The audit trail, oldest first.
    async fn trail(&self) -> Result<Vec<(String, String, Reception)>> {
        let mut places = vec![Target::Repo(COMPILER.parse()?)];
        for (_, pr) in self.prs.iter().filter(|it| it.0 != Elsewhere) {
            places.push(Target::Pr(pr.to_string().parse()?));
        }
        let trail = self.chat.scene.store.commands_on(&places, 100).await?;
        let entry = |it: landbot::store::Audited| {
            Ok((
                it.said.caller(),
                it.said.text,
                it.answer.context("unanswered")?.reception,
            ))
        };
        trail.into_iter().rev().map(entry).collect()
    }

    async fn run(
        &mut self,
        give: impl AsyncFn(&mut Self, u64, &Pr, &str) -> Result<Option<String>>,
    ) -> Result<()> {
        let (mut trail, mut before) = (Vec::new(), self.facts().await?);
        for &(by, place, command, outcome) in SCRIPT {
            eprintln!("{by} on {place:?}: {command}");
            let pr = self.pr(place);
            let reply = give(self, by, &pr, command).await?;
            let after = self.facts().await?;
            let changes: BTreeSet<String> = (after.difference(&before).map(|it| format!("+{it}")))
                .chain(before.difference(&after).map(|it| format!("-{it}")))
                .collect();
            before = after;
            let (words, wanted, reception) = match outcome {
                Done(words, wanted) => (words, wanted, Reception::Done),
                Refused(words) => (words, &[][..], Reception::Refused),
                NotHeard => {
                    assert_eq!((reply, changes), Default::default());
                    continue;
                }
            };
            assert_has(&reply.context("no reply")?, &[words]);
            assert_eq!(changes, wanted.iter().map(ToString::to_string).collect());
            let login = USERS.iter().find(|it| it.0 == by).context("nobody")?.1;
            trail.push((login.to_owned(), format!("/landbot {command}"), reception));
        }
        // A `pause` or a `hold` that was applied again would now show.
        for interaction in &self.interactions {
            assert_eq!(self.chat.discord.deliver(interaction).await?, 200);
        }
        self.chat.scene.restart().await?;
        self.chat.tick().await?;
        assert_eq!((self.facts().await?, self.trail().await?), (before, trail));
        assert_within_contract(&self.chat.scene.github);
        self.chat.assert_within_contract();
        Ok(())
    }
}

#[test]
fn the_script_has_every_command_allowed_and_refused() {
    for spec in &COMMANDS {
        let rows = SCRIPT
            .iter()
            .filter(|row| row.2.split(' ').next() == Some(spec.name));
        let kinds: BTreeSet<bool> = rows.map(|row| matches!(row.3, Done(..))).collect();
        assert_eq!(kinds.len(), 2, "{}", spec.name);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn from_github() -> Result<()> {
    Play::set().await?.run(Play::comment).await
}

#[tokio::test(flavor = "multi_thread")]
async fn from_discord() -> Result<()> {
    let mut play = Play::set().await?;
    play.run(Play::slash).await?;
    for (_, pr) in &play.prs {
        let said = play.chat.scene.said_on(pr).await?;
        assert!(
            said.iter().all(|it| !it.contains("<!-- landbot reply")),
            "{said:#?}"
        );
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn someone_who_is_not_tied_to_github_can_only_read() -> Result<()> {
    let mut play = Play::set().await?;
    let before = play.facts().await?;
    for (spec, by) in COMMANDS.iter().zip(UNKNOWN..) {
        let allowed = SCRIPT
            .iter()
            .find_map(|&(_, place, command, outcome)| match outcome {
                Done(words, _) if command.split(' ').next() == Some(spec.name) => {
                    Some((place, command, words))
                }
                _ => None,
            });
        let (place, command, words) = allowed.context("not in the script")?;
        let reply = play.slash(by, &play.pr(place), command).await?;
        let words = if spec.who == Who::Anyone {
            words
        } else {
            "You can only read"
        };
        assert_has(&reply.context("no reply")?, &[words]);
    }
    assert_eq!(play.facts().await?, before);
    Ok(())
}
