//! The checker itself: each kind of fault, put into a sound transcript, is found.

use landbot_sandbox::{Exchange, Transcript};
use serde_json::json;

use super::graphql::read;
use super::*;

#[track_caller]
fn assert_finds(transcript: &Transcript, side: Side, words: &str) {
    let found = check(transcript);
    let fits = |violation: &landbot_contract::Violation| {
        violation.side == side && violation.problem.contains(words)
    };
    assert!(
        found.iter().any(fits),
        "no {side:?} violation with {words:?} in {found:?}"
    );
}

/// Spoils the transcript's last exchange.
#[track_caller]
fn assert_catches(s: &Scene, side: Side, words: &str, spoil: impl FnOnce(&mut Exchange)) {
    let mut transcript = s.github.transcript();
    spoil(transcript.exchanges.last_mut().unwrap());
    assert_finds(&transcript, side, words);
}

fn set(body: &mut Option<Value>, pointer: &str, to: Value) {
    *body.as_mut().unwrap().pointer_mut(pointer).unwrap() = to;
}

#[tokio::test]
async fn it_catches_a_wrong_rest_request_or_reply() -> Result<()> {
    let s = Scene::new().await?;
    s.pr("topic").await?;
    s.conforms()?;
    assert_catches(&s, Side::Request, "no such operation", |it| {
        it.path.push_str("/1/squash")
    });
    assert_catches(&s, Side::Request, "no such operation", |it| {
        it.method = "PUT".to_owned()
    });
    assert_catches(&s, Side::Request, "body is missing", |it| it.request = None);
    assert_catches(&s, Side::Request, "/draft", |it| {
        set(&mut it.request, "/draft", json!("yes"))
    });
    assert_catches(&s, Side::Request, "no field labels", |it| {
        it.request.as_mut().unwrap()["labels"] = json!([])
    });
    assert_catches(&s, Side::Reply, "never answers 200", |it| it.status = 200);
    assert_catches(&s, Side::Reply, "/state", |it| {
        set(&mut it.reply, "/state", json!("merged"))
    });
    assert_catches(&s, Side::Reply, "/title", |it| {
        set(&mut it.reply, "/title", Value::Null)
    });
    assert_catches(&s, Side::Reply, "/created_at", |it| {
        set(&mut it.reply, "/created_at", json!("today"))
    });
    assert_catches(&s, Side::Reply, "\"login\" is a required", |it| {
        set(&mut it.reply, "/head/repo/owner", json!({}))
    });

    s.app.get(&format!("{API}/pulls")).await?;
    for (name, value) in [("state", "merged"), ("per_page", "many"), ("author", "me")] {
        assert_catches(&s, Side::Request, &format!("parameter {name}"), |it| {
            it.query.push((name.to_owned(), value.to_owned()))
        });
    }
    assert_catches(&s, Side::Request, "parameter pull_number", |it| {
        it.path.push_str("/first")
    });
    Ok(())
}

#[tokio::test]
async fn it_catches_a_wrong_graphql_request_or_reply() -> Result<()> {
    let s = Scene::new().await?;
    read(
        &s,
        &s.pr("topic").await?,
        "number state createdAt author { __typename login }",
    )
    .await?;
    s.conforms()?;
    let ask = |query: &str, variables: Value| Some(json!({"query": query, "variables": variables}));
    assert_catches(&s, Side::Request, "colour", |it| {
        it.request = ask("{ viewer { colour } }", Value::Null)
    });
    let by_id = "query($id: ID!) { node(id: $id) { id } }";
    assert_catches(&s, Side::Request, "id", |it| {
        it.request = ask(by_id, json!({"id": true}))
    });
    assert_catches(&s, Side::Request, "refused", |it| {
        it.reply = Some(json!({"errors": [{"message": "Too large"}]}))
    });
    for (field, wrong, words) in [
        ("state", json!("open"), "not a PullRequestState!"),
        ("number", Value::Null, "not a Int!"),
        ("createdAt", json!("today"), "not a DateTime!"),
        (
            "author/__typename",
            json!("Label"),
            "__typename is \"Label\"",
        ),
        ("author", json!({"__typename": "User"}), "login is missing"),
        (
            "author",
            json!({"__typename": "User", "login": "a", "id": "1"}),
            "id was not asked for",
        ),
    ] {
        assert_catches(&s, Side::Reply, words, |it| {
            set(
                &mut it.reply,
                &format!("/data/repository/pullRequest/{field}"),
                wrong,
            )
        });
    }
    Ok(())
}

#[tokio::test]
async fn it_catches_a_wrong_webhook() -> Result<()> {
    let s = Scene::new().await?;
    s.conforms()?;
    let mut transcript = s.github.transcript();
    transcript.webhooks[0].payload["forced"] = json!("no");
    assert_finds(&transcript, Side::Webhook, "/forced");
    transcript.webhooks[0].payload["action"] = json!("made");
    assert_finds(&transcript, Side::Webhook, "no webhook push-made");
    Ok(())
}
