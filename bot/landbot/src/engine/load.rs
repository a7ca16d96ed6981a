//! Reads what is stored into memory, at a start and after the database has failed.

use anyhow::Result;
use landbot_core::{
    record::{DatabaseLoss, Pause, Record},
    world::Unread,
};

use super::{MEMORY, context::Context, health::Component};
use crate::store::Changes;

pub(super) async fn state(cx: &mut Context) -> Result<()> {
    let (state, unreadable) = cx.store.recall(MEMORY.before(cx.now())).await?;
    cx.known.state = state;
    for (kind, id) in unreadable {
        let why = "it cannot be read, so what rests on it waits; mend or delete its row in `records`, and restart";
        (cx.health).fail(Component::Record(kind.clone(), id.clone()), why.to_owned());
        // It stays unread even if a decision makes the record anew, without the vetoes that it had.
        cx.unread.insert(Unread::Record(kind, id));
    }
    if let Some(loss) = cx.store.loss().await? {
        pause_all(cx, loss).await?;
        cx.store.set_loss(None).await?;
    }
    Ok(())
}

/// Pauses every repository, because the database may lack a hold, a cancel or a pause that people
/// still count on.
async fn pause_all(cx: &mut Context, loss: DatabaseLoss) -> Result<()> {
    let now = cx.now();
    let pause = |repo| Pause {
        database: Some(loss),
        since: now,
        ..cx.known.state.pause_from(repo, now)
    };
    let pauses: Vec<Pause> = cx.base_policies.keys().map(pause).collect();
    pauses.iter().for_each(|pause| tracing::warn!("{pause}"));
    let records: Vec<Record> = pauses.into_iter().map(Record::Pause).collect();
    let changes = Changes {
        records: &records,
        ..Changes::default()
    };
    cx.store.commit(&changes, now).await?;
    records.into_iter().for_each(|it| cx.known.state.put(it));
    Ok(())
}
