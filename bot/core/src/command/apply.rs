//! The one handler: checks who gave a command, and turns it into records and an answer.

use super::{evidence, grammar, holds, land, maintain, questions, topic::Topic, undo};
use crate::{
    command::{
        About, Answer, Call, Command, CommandMessage, Editor, Reception, Spec, Unreadable, Via,
        Who, grammar::Impact,
    },
    model::{Span, Target},
    record::{Decision, HoldKind, Place},
    text::{list, mention, prose},
    world::{Fetch, World},
};

pub const RATE_WINDOW: Span = Span::hours(1);
pub const MOST_FROM_ANYONE: usize = 120;
pub const MOST_FROM_A_STRANGER: usize = 20;
/// GitHub lets an App write 500 times an hour, and a crowd must not use that up.
const MOST_TO_ALL_STRANGERS: usize = 60;

const ONLY_ON_A_PULL: &str =
    "That works only on a pull request, and this commit was pushed directly.";

/// The commands that were answered in the last [`RATE_WINDOW`].
#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub of_caller: usize,
    /// Replies on GitHub to people without write access.
    pub to_strangers: usize,
}

/// What comes of a command.
pub struct Handled {
    pub decision: Decision,
    pub answer: Answer,
    /// It counts towards [`Traffic::to_strangers`].
    pub to_stranger: bool,
}

pub fn apply(world: World<'_>, said: &CommandMessage, traffic: Traffic) -> Fetch<Handled> {
    let mut decision = Decision::default();
    let repo = said.on.repo();
    let ignored = |why: String| Handled {
        decision: Decision::default(),
        answer: Answer::new(Reception::Ignored, why),
        to_stranger: false,
    };
    let is_bot = said.by.as_ref().is_some_and(|by| by.is_bot());
    let Some(command) = grammar::read(&said.text).filter(|_| !is_bot) else {
        return Ok(ignored("That is not a command.".to_owned()));
    };
    if !world.watches(repo) {
        return Ok(ignored(format!("I do not work on {repo}.")));
    }
    let can_write = said
        .by
        .as_ref()
        .map_or(Ok(false), |by| world.can_write(repo, by))?;
    let is_flood = traffic.of_caller >= MOST_FROM_ANYONE
        && !command
            .as_ref()
            .is_ok_and(|(spec, _)| spec.impact == Impact::Stops);
    let answer = match command {
        _ if is_flood => Answer::refused(format!(
            "I take at most {MOST_FROM_ANYONE} commands an hour from one person, apart from those that stop something."
        )),
        _ if said.in_review => Answer::refused(
            "I take commands only from comments, not from reviews. Please repeat it in an ordinary comment.",
        ),
        _ if said.edited_by == Some(Editor::Other) => Answer::refused(
            "Someone else edited this comment before I read it, so I have done nothing. Please give the command in a new comment.",
        ),
        // An edit may have changed what was asked, and when. To stop something is safe all the same.
        Ok((spec, _)) if said.edited_by.is_some() && spec.impact == Impact::Changes => {
            Answer::refused(
                "This comment was edited before I read it, so I have done nothing. Please give the command in a new comment.",
            )
        }
        Err(Unreadable(why)) => Answer::new(Reception::Unreadable, why),
        Ok((spec, command)) => match forbidden(world, said, can_write, spec.who) {
            Some(why) => Answer::refused(why),
            None if let Some(life) =
                life(spec, &command).filter(|it| said.at + *it < world.now) =>
            {
                Answer::refused(format!(
                    "You gave this command more than {life} ago, so I do not act on it now. If you still want it, please repeat it."
                ))
            }
            None => carry_out(world, said, can_write, spec.about, command, &mut decision)?,
        },
    };
    let is_on_github = said.via == Via::GitHub;
    let has_had_enough = traffic.of_caller >= MOST_FROM_A_STRANGER
        || (is_on_github && traffic.to_strangers >= MOST_TO_ALL_STRANGERS);
    if !can_write && has_had_enough && decision.records.is_empty() {
        return Ok(ignored(
            "Too many commands in the last hour. Try again later.".to_owned(),
        ));
    }
    reply(said, &answer, can_write && !is_flood, &mut decision);
    Ok(Handled {
        decision,
        answer,
        to_stranger: is_on_github && !can_write,
    })
}

/// After how long what a command sets going would come as a surprise.
fn life(spec: &Spec, command: &Command) -> Option<Span> {
    match command {
        // By then people have dealt with the breakage, and a fix can be anywhere.
        Command::Revert { .. } => Some(Span::seconds(15 * 60)),
        // Without it a broken builder gets someone blamed.
        Command::Mute { .. } => None,
        _ => (spec.impact == Impact::Changes).then_some(Span::hours(24)),
    }
}

/// Refuses a command that could not be applied for as long as `waited`.
pub fn give_up(said: &CommandMessage, waited: Span) -> Handled {
    let mut decision = Decision::default();
    let why = format!(
        "For {waited} I could not read what this command needs, so I have dropped it. Please repeat it."
    );
    let answer = Answer::refused(why);
    // The caller's access may be what could not be read.
    reply(said, &answer, false, &mut decision);
    Handled {
        decision,
        answer,
        to_stranger: said.via == Via::GitHub,
    }
}

/// Unless `is_welcome`, the caller gets one comment on a pull request or a commit, however much they say.
fn reply(said: &CommandMessage, answer: &Answer, is_welcome: bool, decision: &mut Decision) {
    let place = match &said.on {
        Target::Pr(pr) => Place::from(pr),
        Target::Commit(commit) => Place::Commit(commit.clone()),
        Target::Repo(_) => return,
    };
    if said.via == Via::GitHub {
        let name = match is_welcome {
            true => format!("reply:{}", said.id),
            false => format!("reply-to:{}", said.caller()),
        };
        // A table or a list must start its own line.
        let is_report = answer.reception == Reception::Done && said.bears_on().is_none();
        let gap = if is_report { "\n\n" } else { "" };
        decision.notify(
            place,
            name,
            format!("{}{gap}{}", mention([said.by.as_ref()]), answer.text),
        );
    }
}

fn needs_write(said: &CommandMessage) -> String {
    format!(
        "That needs write access to {}. Ask a committer to comment it for you.",
        said.on.repo()
    )
}

/// What an author or a holder may do depends on the pull request, so those commands check it themselves.
fn forbidden(world: World<'_>, said: &CommandMessage, can_write: bool, who: Who) -> Option<String> {
    let maintainers = &world.policy(said.on.repo()).maintainers;
    match (who, &said.by) {
        (Who::Anyone, _) => None,
        (_, None) => Some(
            "You can only read, because the operator has not tied your account to a GitHub login."
                .to_owned(),
        ),
        (Who::Committers | Who::Maintainers, _) if !can_write => Some(needs_write(said)),
        (Who::Maintainers, Some(by)) if !maintainers.is_empty() && !maintainers.contains(by) => {
            Some(format!(
                "Only the policy's maintainers may do that: {}.",
                list(maintainers)
            ))
        }
        _ => None,
    }
}

fn carry_out(
    world: World<'_>,
    said: &CommandMessage,
    can_write: bool,
    about: About,
    command: Command,
    decision: &mut Decision,
) -> Fetch<Answer> {
    let repo = said.on.repo();
    let names_commits = matches!(&command, Command::Revert { commits, .. } if !commits.is_empty());
    let topic = match about == About::Repo || names_commits {
        true => None,
        false => Topic::of(world, &said.on)?,
    };
    let call = |by| Call {
        world,
        said,
        by,
        can_write,
    };
    let mut answer = match (command, &said.by, topic) {
        (Command::Help, ..) => return Ok(Answer::done(grammar::help())),
        (Command::Status, ..) => return questions::status(world, repo).map(Answer::done),
        (Command::Why, _, Some(topic)) => return questions::why(world, &topic).map(Answer::done),
        (Command::Why, _, None)
            if matches!(said.on, Target::Repo(_)) || said.via == Via::GitHub =>
        {
            return Ok(Answer::done(questions::why_red(world, repo)));
        }
        (Command::Plan, by, Some(Topic::Pull(pull))) => {
            let uses_it = can_write || by.as_ref() == Some(&pull.author);
            return questions::plan(world, pull, uses_it, decision).map(Answer::done);
        }
        (
            Command::Mute {
                builder,
                span,
                reason,
            },
            Some(by),
            _,
        ) => {
            return maintain::mute(world, repo, by, (&builder, span, reason), decision);
        }
        (Command::Retry { incident }, _, topic) => {
            return evidence::retry(world, repo, (incident, topic), decision);
        }
        (Command::Bisect { incident }, _, topic) => {
            return evidence::bisect(world, repo, (incident, topic), decision);
        }
        (Command::Pause { reason }, Some(by), _) => {
            return Ok(maintain::pause(world, repo, by, reason, decision));
        }
        (Command::Resume, ..) => return Ok(maintain::resume(world, repo, said.at, decision)),
        (Command::Revert { commits, reason }, Some(by), _) if names_commits => {
            undo::revert_commits(&call(by), &commits, reason, decision)?
        }
        (command, Some(by), Some(topic)) => on_change(&call(by), &topic, command, decision)?
            .unwrap_or_else(|| Answer::refused(needs_write(said))),
        (_, _, Some(_)) => return Ok(Answer::refused(ONLY_ON_A_PULL)),
        (_, _, None) => {
            return Ok(Answer::refused(match &said.on {
                Target::Pr(pr) => format!("{pr} is not a pull request, and this command works only on one."),
                Target::Commit(_) => "This commit is not among the recent ones of the branch that I watch. If it is part of a pull request, please give the command there.".to_owned(),
                Target::Repo(_) => "Please say which pull request you mean.".to_owned(),
            }));
        }
    };
    if let Some(pause) = world
        .state
        .halt_of(repo)
        .filter(|_| answer.reception == Reception::Done)
    {
        answer
            .text
            .push_str(&format!("\n\nNote: {}.", prose(&pause.to_string())));
    }
    Ok(answer)
}

/// `None` if the caller may not give it there.
fn on_change(
    call: &Call<'_>,
    topic: &Topic<'_>,
    command: Command,
    decision: &mut Decision,
) -> Fetch<Option<Answer>> {
    let repo = call.said.on.repo();
    let wait = call.world.policy(repo).revert.fix_wait;
    Ok(match (command, topic.pull()) {
        (Command::Land { with, after }, Some(pull)) => {
            Some(land::land(call, pull, &with, &after, decision)?)
        }
        (Command::SkipSoak { .. }, Some(pull)) => Some(land::skip_soak(call, pull, decision)?),
        (Command::Cancel, Some(pull)) => {
            (call.can_write || *call.by == pull.author).then(|| land::cancel(call, pull, decision))
        }
        (Command::Hold { span, reason }, _) => {
            holds::hold(call, topic, (HoldKind::Hold, span, reason), decision)?
        }
        (Command::Fixing { fix }, _) => {
            let kind = HoldKind::Fixing(fix.map(|fix| fix.seen_from(repo)));
            holds::hold(call, topic, (kind, wait, String::new()), decision)?
        }
        (Command::NotMe { reason }, _) => {
            holds::hold(call, topic, (HoldKind::NotMe, wait, reason), decision)?
        }
        (Command::Release, _) => holds::release(call, topic, decision)?,
        (Command::Revert { reason, .. }, _) => Some(undo::revert(call, topic, reason, decision)?),
        (Command::StateReapply { reapply, is_it }, _) => Some(undo::state_reapply(
            call,
            topic,
            &reapply.seen_from(repo),
            is_it,
            decision,
        )?),
        (Command::Reapply { unchanged }, _) => {
            Some(undo::reapply(call, topic, unchanged, decision)?)
        }
        _ => Some(Answer::refused(ONLY_ON_A_PULL)),
    })
}
