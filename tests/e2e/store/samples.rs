//! Things to store.

use anyhow::Result;
use landbot::store::{Changes, Hint, Store};
use landbot_core::{
    PrRef, Span, Time,
    command::CommandMessage,
    model::Build,
    record::{Action, Intent, Note, Record},
};
use serde_json::{from_value, json};

pub const REPO: &str = "acme/compiler";
/// What one database or the other might stumble on.
pub const AWKWARD: &str = "a\0b 'c' \\ $1 ? % \u{1f980}";
pub const DAY: Span = Span::hours(24);

pub fn day(number: i64) -> Time {
    Time::from_timestamp(1_700_000_000 + number * 86_400, 0).unwrap()
}

pub fn pr(number: u32) -> PrRef {
    REPO.parse::<landbot_core::RepoName>()
        .unwrap()
        .pr(landbot_core::PrNumber(number))
}

pub fn hold(number: u32, until: Time) -> Record {
    let hold = json!({ "pr": pr(number), "by": "reviewer", "until": until, "reason": AWKWARD });
    Record::Hold(from_value(hold).unwrap())
}

pub fn said(id: &str) -> CommandMessage {
    let said = json!({ "id": id, "on": pr(1), "by": "reviewer", "at": day(0), "text": format!("/landbot hold {AWKWARD}"), "in_review": false });
    from_value(said).unwrap()
}

pub fn hint() -> Hint {
    from_value(json!({ "event": "push", "repo": REPO })).unwrap()
}

pub fn build(builder: &str, id: &str, finished: Time) -> Build {
    from_value(json!({
        "repo": REPO, "id": id, "builder": builder, "url": "", "commit": "a".repeat(40),
        "started": finished, "finished": finished, "colour": "green",
    }))
    .unwrap()
}

pub fn close(key: &str) -> Intent {
    Intent {
        key: key.to_owned(),
        action: Action::Close { pr: pr(1) },
    }
}

pub fn open(key: &str) -> Intent {
    let proposal = json!({
        "onto": pr(1).repo.commit(&"a".repeat(40).parse().unwrap()), "undo": [], "dated": day(0),
        "branch": key, "base": "main", "title": AWKWARD, "body": "", "draft": false,
    });
    Intent {
        key: key.to_owned(),
        action: Action::Open(from_value(proposal).unwrap()),
    }
}

pub fn note(comment: &str, text: &str) -> Note {
    Note {
        place: (&pr(1)).into(),
        comment: comment.to_owned(),
        section: String::new(),
        text: text.to_owned(),
    }
}

pub async fn put(
    store: &Store,
    records: &[Record],
    notes: &[Note],
    intents: &[Intent],
    now: Time,
) -> Result<()> {
    let changes = Changes {
        subject: AWKWARD.to_owned(),
        records,
        notes,
        intents,
        ..Changes::default()
    };
    store.commit(&changes, now).await
}
