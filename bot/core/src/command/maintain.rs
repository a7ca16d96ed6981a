//! `/landbot mute`, `pause` and `resume`.

use crate::{
    command::Answer,
    model::{Login, RepoName, Span, Time, stamp},
    record::{Decision, Mute, Pause, Record, RequestedBy},
    text::{code, nearest},
    world::{Fetch, World},
};

pub(super) fn mute(
    world: World<'_>,
    repo: &RepoName,
    by: &Login,
    (name, span, reason): (&str, Span, String),
    decision: &mut Decision,
) -> Fetch<Answer> {
    let builders = || Ok(world.build_history(repo)?.builders.keys());
    let exact = builders()?.find(|builder| *builder == name);
    let Some(builder) = exact.or(builders()?.find(|it| it.eq_ignore_ascii_case(name))) else {
        let hint = match nearest(name, builders()?.map(String::as_str)) {
            Some(meant) => format!(" Did you mean {}?", code(meant)),
            None => {
                " Give the command in the repository whose commits start the builder.".to_owned()
            }
        };
        return Ok(Answer::refused(format!(
            "I know no builder {} of {repo}.{hint}",
            code(name)
        )));
    };
    let until = world.now + span;
    let answer = if until > world.now {
        format!(
            "Muted until {}: I will blame nobody for failures on {}, and no pull request will wait for it. To end that sooner, mute it again for `0s`.",
            stamp(until),
            code(builder)
        )
    } else if world.state.mute_on(repo, builder, world.now).is_some() {
        format!("{} is no longer muted.", code(builder))
    } else {
        return Ok(Answer::refused(format!("{} is not muted.", code(builder))));
    };
    decision.records.push(Record::Mute(Mute {
        repo: repo.clone(),
        builder: builder.clone(),
        by: by.clone(),
        until,
        reason,
    }));
    Ok(Answer::done(answer))
}

pub(super) fn pause(
    world: World<'_>,
    repo: &RepoName,
    by: &Login,
    reason: String,
    decision: &mut Decision,
) -> Answer {
    decision.records.push(Record::Pause(Pause {
        requested: Some(RequestedBy {
            by: by.clone(),
            reason,
        }),
        ..world.state.pause_from(repo, world.now)
    }));
    Answer::done(format!(
        "Paused: I will open and merge nothing in {repo} until a maintainer comments `/landbot resume`. What is queued stays queued."
    ))
}

pub(super) fn resume(
    world: World<'_>,
    repo: &RepoName,
    given: Time,
    decision: &mut Decision,
) -> Answer {
    let Some(pause) = world.state.pause_of(repo) else {
        return Answer::refused(format!("{repo} is not paused."));
    };
    // After a restore the commands since the backup are applied again, and those did not know of it.
    if pause.database.is_some() && given.timestamp() < pause.since.timestamp() {
        let left = Pause {
            requested: None,
            tripped: None,
            ..pause.clone()
        };
        let answer =
            format!("I am still paused, because this command is older than the pause: {left}.");
        decision.records.push(Record::Pause(left));
        return Answer::refused(answer);
    }
    decision.records.push(Record::Pause(Pause {
        resumed: Some(world.now),
        ..pause.clone()
    }));
    let breaker = if pause.tripped.is_some() {
        " Automatic reverts are back on."
    } else {
        ""
    };
    Answer::done(format!(
        "Resumed: I follow the policy of {repo} again.{breaker}"
    ))
}
