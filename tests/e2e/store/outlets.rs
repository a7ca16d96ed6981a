//! The suite's cases for what the pages and Discord read.

use anyhow::Result;
use landbot::store::{Applied, Changes, Posting, Store};
use landbot_core::{command::Answer, record::Record};

use super::samples::{day, put, said};
use crate::support::postgres::execute;

/// Stores incidents that have ended, under these ids.
async fn incidents(store: &Store, url: &str, ids: &[&str]) -> Result<Vec<Record>> {
    let mut rows = include_str!("first_release.sql").lines();
    execute(url, rows.find(|row| row.contains("('incident'")).unwrap()).await?;
    let mut stored = store.records_since(Default::default()).await?.incidents;
    let (_, incident) = stored.pop_first().unwrap();
    let mut records = vec![Record::Incident(Box::new(incident)); ids.len()];
    execute(url, "DELETE FROM records").await?;
    for (record, id) in records.iter_mut().zip(ids) {
        if let Record::Incident(incident) = record {
            (incident.id, incident.ended) = (id.to_string(), Some(day(0)));
        }
    }
    put(store, &records, &[], &[], day(0)).await?;
    Ok(records)
}

pub async fn the_pages_queries_work(store: &Store, url: &str) -> Result<()> {
    let ended = incidents(store, url, &["1-10", "1-9", "1a", "1B"]).await?;
    assert_eq!(
        store.record(ended[2].key()).await?.as_ref(),
        Some(&ended[2])
    );
    let page = store
        .ended_incidents(Some((day(0).timestamp(), "1a")), 2)
        .await?;
    assert_eq!(Vec::from_iter(page.iter().map(|it| &it.id)), ["1B", "1-9"]);
    store.add_commands(&[said("a"), said("B")]).await?;
    assert_eq!(store.count_pending_commands().await?, 2);
    assert_eq!(store.latest_commands(1).await?[0].said, said("a"));
    Ok(())
}

pub async fn chat_is_owed_replies_and_messages(store: &Store, url: &str) -> Result<()> {
    let id = "1234567890123456789".parse()?;
    for _ in 0..2 {
        store
            .receive_chat(&said("a"), id, &"token".into(), day(0))
            .await?;
    }
    let traffic = store.chat_traffic("b", id, day(0)).await?;
    assert_eq!((traffic.from_caller, traffic.from_strangers), (1, 0));
    let answer = Answer::refused("no");
    let command = Some(Applied {
        id: "a",
        answer: &answer,
        to_stranger: false,
        owes_reaction: false,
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
    assert_eq!(store.owed_replies(day(0)).await?[0].answer, answer);
    store.settle_reply("a").await?;
    assert!(store.owed_replies(day(0)).await?.is_empty());

    incidents(store, url, &["1"]).await?;
    let owed = async || store.chat_incidents(id, day(0)).await;
    assert!(matches!(owed().await?[..], [(_, Posting::Unsent)]));
    store.attempt_message(id, "1", day(0)).await?;
    assert!(matches!(owed().await?[..], [(_, Posting::InDoubt(_))]));
    store.settle_message(id, "1", id, "text").await?;
    assert!(matches!(owed().await?[..], [(_, Posting::Sent { .. })]));
    store.leave_message(id, "1").await?;
    assert!(owed().await?.is_empty());
    Ok(())
}
