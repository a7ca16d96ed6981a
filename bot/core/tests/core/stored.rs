//! Records in the forms that releases have stored.

use landbot_core::record::{AttemptState, Reversal, Stage};
use serde_json::{Value, json};

fn tracked(number: u32, pushed: Option<char>) -> Value {
    let pushed = pushed.map(|digit| digit.to_string().repeat(40));
    json!({ "pr": format!("acme/app#{number}"), "pushed": pushed, "head": "b".repeat(40) })
}

fn schema_5(stage: Value, revert: Value, reapply: Value) -> Reversal {
    let stored = json!({
        "commit": { "repo": "acme/app", "sha": "a".repeat(40) }, "pr": "acme/app#1", "author": "author",
        "stage": stage, "attempt": 2, "asked": null, "reapply_asked": { "by": "reviewer", "reason": "" },
        "may_return_unchanged": true, "fix_wait": null, "considered": ["7"], "told": true,
        "opened": { "1": "2027-01-01T00:00:00Z", "2": "2027-01-01T01:00:00Z" },
        "revert": revert, "reverts": ["acme/app#2", "acme/app#3"], "reapply": reapply, "ended": null,
    });
    let read: Reversal = serde_json::from_str(&stored.to_string()).unwrap();
    let again: Reversal = serde_json::from_str(&serde_json::to_string(&read).unwrap()).unwrap();
    assert_eq!(again, read);
    read
}

#[test]
fn a_counted_attempt_keeps_its_number_its_revert_and_the_earlier_ones() {
    let stage = json!({ "paused": { "why": "held", "until": null } });
    let it = schema_5(stage, tracked(3, Some('b')), Value::Null);
    let present = it.attempts.reverts.present();
    assert_eq!((present.number, &present.state), (2, &AttemptState::Open));
    assert_eq!(present.opened, "2027-01-01T01:00:00Z".parse().ok());
    assert_eq!(it.revert().unwrap().pr.to_string(), "acme/app#3");
    let threads: Vec<String> = it.threads().map(ToString::to_string).collect();
    assert_eq!(threads, ["acme/app#1", "acme/app#3", "acme/app#2"]);
    assert!(matches!(it.stage, Stage::Waiting { .. }));
    assert!(it.reapply().is_none() && it.reapply_requested.is_some());
}

#[test]
fn a_persons_revert_and_landbots_draft_stay_what_they_were() {
    let stage =
        json!({ "reverted": { "by": "c".repeat(40), "idle_since": "2027-01-01T02:00:00Z" } });
    let it = schema_5(stage, tracked(3, None), tracked(4, Some('b')));
    assert!(!it.revert().unwrap().is_own());
    assert!(it.reapply().unwrap().is_own());
    assert_eq!(it.attempts.reapplies.present().number, 2);
}

#[test]
fn a_reversal_with_no_attempts_in_either_form_is_unreadable() {
    let mut stored =
        serde_json::to_value(schema_5(json!("proposed"), Value::Null, Value::Null)).unwrap();
    stored["revert_attempts"] = json!(7);
    assert!(serde_json::from_value::<Reversal>(stored).is_err());
}
