//! One set of cases, run on each database.

use std::panic::AssertUnwindSafe;

use anyhow::{Context, Result};
use futures_util::FutureExt;
use landbot::store::{Applied, Attempt, Changes, Deposed, Location, Store};
use landbot_core::{
    Span,
    command::Answer,
    model::Target,
    record::{Intent, Outcome},
};

use super::{
    outlets::{chat_is_owed_replies_and_messages, the_pages_queries_work},
    samples::{AWKWARD, DAY, REPO, build, close, day, hint, hold, note, open, pr, put, said},
};
use crate::support::postgres::{Postgres, execute, location, select, sqlite_url};

/// Each case gets an empty database from `fresh`, with an address that leads past the store.
async fn run_all(fresh: impl AsyncFn(&str) -> Result<(Location, String)>) -> Result<()> {
    let mut failed = Vec::new();
    macro_rules! run {
        ($($case:ident),* $(,)?) => {$(
            let (location, url) = fresh(stringify!($case)).await?;
            let store = Store::open(&location).await?;
            match AssertUnwindSafe($case(&store, &url)).catch_unwind().await {
                Ok(Ok(())) => {}
                Ok(Err(error)) => failed.push(format!("{}: {error:#}", stringify!($case))),
                Err(_) => failed.push(stringify!($case).to_owned()),
            }
        )*};
    }
    run!(
        deliveries_and_commands_count_once,
        records_are_replaced_and_forgotten,
        a_write_with_an_outcome_is_not_attempted,
        a_proposal_is_doubted_for_a_day_after_an_attempt_with_no_effect,
        comments_are_pending_until_posted,
        any_text_can_be_a_key,
        a_deposed_leader_changes_nothing,
        pruning_keeps_the_audit_trail,
        unreadable_rows_hide_no_others,
        the_pages_queries_work,
        chat_is_owed_replies_and_messages,
    );
    assert_eq!(failed, [""; 0]);
    Ok(())
}

#[tokio::test]
async fn on_sqlite() -> Result<()> {
    let dir = tempfile::tempdir()?;
    run_all(async |name| {
        let file = dir.path().join(name);
        Ok((Location::Sqlite(file.clone()), sqlite_url(&file)))
    })
    .await
}

#[tokio::test]
async fn on_postgresql() -> Result<()> {
    let server = Postgres::start().await?;
    run_all(async |name| {
        let url = server.create(name).await?;
        Ok((location(&url)?, url))
    })
    .await
}

async fn deliveries_and_commands_count_once(store: &Store, _: &str) -> Result<()> {
    for _ in 0..2 {
        store
            .receive("one", &hint(), Some(&said("b")), day(0))
            .await?;
        store
            .add_commands(&[said("a-2"), said("B"), said("a1")])
            .await?;
    }
    assert_eq!(store.waiting().await?.len(), 5);
    assert_eq!(store.take_hints().await?, [hint()]);
    store.receive("one", &hint(), None, day(0)).await?;
    assert_eq!(store.take_hints().await?, []);
    // By their bytes. In English they would be in another order.
    assert_eq!(
        store.pending_commands().await?,
        ["B", "a-2", "a1", "b"].map(said)
    );

    let answer = Answer::refused(AWKWARD);
    let command = Some(Applied {
        id: "b",
        answer: &answer,
        to_stranger: true,
        owes_reaction: true,
    });
    store
        .commit(
            &Changes {
                command,
                ..Changes::default()
            },
            day(0),
        )
        .await?;
    assert_eq!(
        (store.answer("b").await?, store.answer("B").await?),
        (Some(answer), None)
    );
    let audited = store.commands_on(&[Target::Pr(pr(1))], 2).await?;
    assert_eq!(
        Vec::from_iter(audited.iter().map(|it| &it.said.id)),
        ["b", "a1"]
    );
    let traffic = store.traffic(&said("c"), day(0)).await?;
    assert_eq!((traffic.of_caller, traffic.to_strangers), (1, 1));
    assert_eq!(store.owed_reactions().await?, [said("b")]);
    store.settle_reaction("b").await?;
    assert_eq!(store.owed_reactions().await?, []);
    Ok(())
}

async fn records_are_replaced_and_forgotten(store: &Store, _: &str) -> Result<()> {
    put(store, &[hold(1, day(1)), hold(2, day(2))], &[], &[], day(0)).await?;
    put(store, &[hold(1, day(5))], &[], &[], day(1)).await?;
    let state = store.state(day(3)).await?;
    assert!(
        state.has(&hold(1, day(5))) && state.holds.len() == 1,
        "{state:?}"
    );
    assert_eq!(
        store.record(hold(1, day(1)).key()).await?,
        Some(hold(1, day(5)))
    );
    for value in [1, 2, 2] {
        store.set_mark("mark", &value).await?;
        assert_eq!(store.mark("mark").await?, Some(value));
    }
    assert_eq!(store.mark::<u8>("another").await?, None);
    Ok(())
}

async fn a_write_with_an_outcome_is_not_attempted(store: &Store, _: &str) -> Result<()> {
    put(store, &[], &[], &[close("key")], day(0)).await?;
    for (attempts, outcome) in [(1, None), (2, Some(&Outcome::Done))] {
        assert!(matches!(store.attempt("key").await?, Attempt::Due(it) if it.attempts == attempts));
        assert_eq!(store.intents_in_doubt().await?.len(), 1);
        store.settle("key", outcome).await?;
        assert!(store.intents_in_doubt().await?.is_empty());
    }
    assert_eq!(store.state(day(0)).await?.outcomes["key"], Outcome::Done);

    // Long after, it is out of mind, and still not sent again.
    assert!(store.state(day(40)).await?.outcomes.is_empty());
    put(store, &[], &[], &[close("key")], day(70)).await?;
    assert!(matches!(
        store.attempt("key").await?,
        Attempt::Settled(Outcome::Done)
    ));
    assert!(store.intents_in_doubt().await?.is_empty());
    Ok(())
}

async fn a_proposal_is_doubted_for_a_day_after_an_attempt_with_no_effect(
    store: &Store,
    _: &str,
) -> Result<()> {
    let done = Some(&Outcome::Done);
    for (intent, outcomes) in [
        (open("unsent"), &[][..]),
        (open("answered"), &[done]),
        (open("lost"), &[None]),
        (open("repeated"), &[None, done]),
        (close("other"), &[None]),
    ] {
        put(store, &[], &[], std::slice::from_ref(&intent), day(0)).await?;
        for outcome in outcomes {
            store.attempt(&intent.key).await?;
            store.settle(&intent.key, *outcome).await?;
        }
    }
    let action = open("anew").action;
    store
        .restate(&Intent {
            key: "lost".to_owned(),
            action,
        })
        .await?;
    let doubted = store.doubted_proposals(day(1)).await?;
    assert_eq!(doubted[0].1.branch, "anew");
    assert_eq!(
        Vec::from_iter(doubted.iter().map(|(key, _)| key)),
        ["lost", "repeated"]
    );
    assert!(store.doubted_proposals(day(2)).await?.is_empty());
    Ok(())
}

async fn comments_are_pending_until_posted(store: &Store, _: &str) -> Result<()> {
    put(
        store,
        &[],
        &[note("z", AWKWARD), note("a", "first")],
        &[],
        day(0),
    )
    .await?;
    let pending = store.pending_comments().await?;
    assert_eq!(
        Vec::from_iter(pending.iter().flat_map(|it| it.sections())),
        [AWKWARD, "first"]
    );
    store.attempt_comment(&pending[0], day(0)).await?;
    store.settle_comment(&pending[0], Some(1 << 40)).await?;
    store.attempt_comment(&pending[1], day(0)).await?;
    put(store, &[], &[note("z", AWKWARD)], &[], day(0)).await?;

    let unanswered = store.pending_comments().await?.pop().context("none")?;
    assert!(unanswered.is_in_doubt && unanswered.name == "a");
    store.attempt_comment(&unanswered, day(0)).await?;
    store.settle_comment(&unanswered, Some(7)).await?;
    assert!(store.pending_comments().await?.is_empty());

    // The one that was sent twice is looked at again, less and less often, and then no more.
    let mut looks = 0;
    for hour in 0..72 {
        let now = day(0) + Span::hours(hour);
        for comment in store.doubted_comments(now).await? {
            assert_eq!(comment.github_id, Some(7));
            store.looked_at(&comment, now).await?;
            looks += 1;
        }
    }
    assert_eq!(looks, 6);
    Ok(())
}

async fn any_text_can_be_a_key(store: &Store, _: &str) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = std::iter::repeat_with(|| random.alphanumeric())
        .take(9000)
        .collect();
    let keys = [AWKWARD, "a\0c", "a", &long, &long[..8999]];
    for (key, number) in keys.into_iter().zip(0..) {
        store.receive(key, &hint(), None, day(0)).await?;
        for _ in 0..2 {
            store.add_build(&build(key, key, day(number))).await?;
        }
        assert_eq!(store.record(("incident", key.to_owned())).await?, None);
        assert!(store.ended_incidents(Some((0, key)), 1).await?.is_empty());
        store.set_mark(key, &number).await?;
        assert_eq!(store.mark(key).await?, Some(number));
        put(store, &[], &[note(key, key)], &[close(key)], day(0)).await?;
        assert!(matches!(store.attempt(key).await?, Attempt::Due(it) if it.attempts == 1));
        store
            .settle(key, Some(&Outcome::Refused(key.to_owned())))
            .await?;
    }
    assert_eq!(store.take_hints().await?.len(), keys.len());
    let builds = store.builds(&REPO.parse()?, 1).await?;
    assert_eq!(Vec::from_iter(builds.iter().map(|it| &it.builder)), keys);
    for comment in store.pending_comments().await? {
        store.settle_comment(&comment, Some(1)).await?;
    }
    assert!(store.pending_comments().await?.is_empty());
    assert_eq!(store.state(day(0)).await?.outcomes.len(), keys.len());
    Ok(())
}

async fn a_deposed_leader_changes_nothing(store: &Store, url: &str) -> Result<()> {
    let old = store.take_lease("old", DAY).await?.context("no lease")?;
    put(&old, &[], &[note("a", "text")], &[close("key")], day(0)).await?;
    let comment = old.pending_comments().await?.remove(0);
    if store.is_shared() {
        assert!(store.take_lease("new", DAY).await?.is_none());
        execute(url, "UPDATE lease SET expires = expires - 86400001").await?;
    }
    let new = store.take_lease("new", DAY).await?.context("no takeover")?;
    for refused in [
        put(&old, &[hold(1, day(1))], &[], &[], day(0)).await,
        old.attempt("key").await.map(drop),
        old.settle("key", Some(&Outcome::Done)).await,
        old.attempt_comment(&comment, day(0)).await,
        old.settle_comment(&comment, Some(1)).await,
        old.add_build(&build("a", "1", day(0))).await,
        old.set_mark("mark", &1).await,
        old.renew_lease().await,
    ] {
        assert!(refused.is_err_and(|error| error.is::<Deposed>()));
    }
    old.give_up_lease().await?;
    assert!(new.state(day(0)).await?.holds.is_empty());
    assert!(matches!(new.attempt("key").await?, Attempt::Due(it) if it.attempts == 1));
    new.give_up_lease().await?;
    assert!(store.take_lease("old", DAY).await?.is_some());
    // Its earlier term stays over.
    assert!(old.renew_lease().await.is_err());
    Ok(())
}

async fn pruning_keeps_the_audit_trail(store: &Store, url: &str) -> Result<()> {
    store
        .receive("old", &hint(), Some(&said("old")), day(0))
        .await?;
    store.receive("new", &hint(), None, day(99)).await?;
    store.take_hints().await?;
    store.receive("waiting", &hint(), None, day(0)).await?;
    for (id, finished) in [("old", 69), ("new", 71)] {
        store.add_build(&build("a", id, day(finished))).await?;
    }
    put(
        store,
        &[hold(1, day(0))],
        &[note("a", "text")],
        &[close("key")],
        day(0),
    )
    .await?;
    execute(url, "UPDATE commands SET pending = 0").await?;

    let channel = "1".parse()?;
    for (incident, sent, is_left) in [("followed", 0, false), ("new", 71, true), ("old", 69, true)]
    {
        store.attempt_message(channel, incident, day(sent)).await?;
        if is_left {
            store.leave_message(channel, incident).await?;
        }
    }

    assert_eq!(store.prune(Span::hours(30 * 24), day(100)).await?, 3);
    assert_eq!(
        select(url, "SELECT incident FROM chat_messages ORDER BY incident").await?,
        ["followed", "new"]
    );
    assert_eq!(
        select(url, "SELECT id FROM inbox ORDER BY id").await?,
        ["new", "waiting"]
    );
    assert_eq!(select(url, "SELECT id FROM builds").await?, ["new"]);
    for table in ["commands", "records", "intents"] {
        assert_eq!(
            select(url, &format!("SELECT id FROM {table}")).await?.len(),
            1
        );
    }
    assert_eq!(store.pending_comments().await?.len(), 1);
    Ok(())
}

async fn unreadable_rows_hide_no_others(store: &Store, url: &str) -> Result<()> {
    for (name, number) in [("bad", 1), ("good", 2)] {
        store
            .receive(name, &hint(), Some(&said(name)), day(0))
            .await?;
        store.add_build(&build("a", name, day(0))).await?;
        store.set_mark(name, &1).await?;
        put(
            store,
            &[hold(number, day(1))],
            &[note(name, "text")],
            &[close(name)],
            day(0),
        )
        .await?;
        store.attempt(name).await?;
        if name == "bad" {
            for table in ["inbox", "commands", "builds", "marks", "records", "intents"] {
                execute(url, &format!("UPDATE {table} SET doc = '{{'")).await?;
            }
            execute(url, "UPDATE comments SET sections = '{'").await?;
        }
    }
    assert_eq!(store.take_hints().await?.len(), 1);
    assert_eq!(store.pending_commands().await?, [said("good")]);
    assert_eq!(store.latest_commands(9).await?.len(), 1);
    assert_eq!(store.builds(&REPO.parse()?, 9).await?.len(), 1);
    assert_eq!(store.mark::<u8>("bad").await?, None);
    assert_eq!(store.pending_comments().await?.len(), 1);
    assert_eq!(store.intents_in_doubt().await?.len(), 1);
    // What it did is unknown, so it is never sent again.
    assert!(matches!(
        store.attempt("bad").await?,
        Attempt::Settled(Outcome::Refused(_))
    ));
    let (state, unreadable) = store.recall(day(0)).await?;
    assert!(state.has(&hold(2, day(1))));
    assert_eq!(unreadable, [("hold".to_owned(), pr(1).to_string())]);
    put(store, &[], &[note("bad", "anew")], &[], day(0)).await?;
    assert_eq!(store.pending_comments().await?.len(), 2);
    Ok(())
}
