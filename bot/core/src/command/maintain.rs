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
            None => " A builder is muted in the repository whose commits start it.".to_owned(),
        };
        return Ok(Answer::refused(format!(
            "I know no builder {} of {repo}.{hint}",
            code(name)
        )));
    };
    let until = world.now + span;
    let answer = if until > world.now {
        format!(
            "Muted until {}: nobody is blamed for {}, and no soak waits for it.",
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
        "Paused: I open and merge nothing in {repo} until a maintainer comments `/landbot resume`. The queue is kept."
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
        let answer = format!("This came before the present pause: {left}.");
        decision.records.push(Record::Pause(left));
        return Answer::refused(answer);
    }
    decision.records.push(Record::Pause(Pause {
        resumed: Some(world.now),
        ..pause.clone()
    }));
    let breaker = if pause.tripped.is_some() {
        " The breaker is reset."
    } else {
        ""
    };
    Answer::done(format!(
        "Resumed: I follow the policy of {repo} again.{breaker}"
    ))
}
