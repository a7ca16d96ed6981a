//! What GitHub itself has sent, as Octokit has collected it: `@octokit/webhooks-examples` and `@octokit/fixtures`.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use axum::{
    Json,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use landbot::{
    ci::{Actions, Checks},
    github::webhook,
    ports::{Ci, Forge},
};
use landbot_contract::read_schema;
use landbot_core::{
    PrRef, RepoName, Time,
    model::{Branch, Colour},
    record::Outcome,
};
use serde_json::{Value, json};

use crate::support::{scene::assert_has, server::Server};

const REPO: &str = "acme/widget";

fn examples(event: &str) -> Vec<Value> {
    static ALL: OnceLock<Vec<Value>> = OnceLock::new();
    let all =
        ALL.get_or_init(|| serde_json::from_str(&read_schema("webhooks-7.6.1.json")).unwrap());
    let of_event = all.iter().find(|it| it["name"] == event).expect(event);
    let examples = of_event["examples"].as_array().unwrap().clone();
    assert!(!examples.is_empty(), "{event}");
    examples
}

/// GitHub's names are the same in either case, and landbot keeps them in lower case.
fn lower(name: &Value) -> Value {
    json!(name.as_str().unwrap().to_lowercase())
}

/// The recorded requests and replies of one scenario.
fn fixture(scenario: &str) -> Vec<Value> {
    let file = format!("fixtures-23.1.2/{scenario}/normalized-fixture.json");
    serde_json::from_str(&read_schema(&file)).unwrap()
}

/// A server that gives the recorded reply that `choose` picks for an address, or else an empty list.
async fn replaying(
    choose: impl Fn(&Uri) -> Option<Value> + Clone + Send + Sync + 'static,
) -> Server {
    let url = Arc::new(OnceLock::<String>::new());
    let own = url.clone();
    let server = Server::start(move |uri: &Uri| -> Response {
        let Some(recorded) = choose(uri) else {
            return Json(json!([])).into_response();
        };
        let mut headers = HeaderMap::new();
        for (name, value) in recorded["headers"].as_object().into_iter().flatten() {
            let value = value.as_str().map_or(value.to_string(), str::to_owned);
            let value = value.replace("https://api.github.com", own.get().unwrap());
            headers.insert(
                name.parse::<axum::http::HeaderName>().unwrap(),
                value.parse().unwrap(),
            );
        }
        headers.remove("content-length");
        let status = recorded["status"]
            .as_u64()
            .unwrap_or(200)
            .try_into()
            .unwrap();
        (
            StatusCode::from_u16(status).unwrap(),
            headers,
            Json(&recorded["response"]),
        )
            .into_response()
    })
    .await;
    url.get_or_init(|| server.url.clone());
    server
}

async fn always(recorded: Value) -> Server {
    replaying(move |_| Some(recorded.clone())).await
}

#[test]
fn every_example_of_an_event_that_landbot_takes_says_what_has_changed() {
    let manifest: Value =
        serde_json::from_str(include_str!("../../../deploy/app-manifest.json")).unwrap();
    for event in manifest["default_events"].as_array().unwrap() {
        let event = event.as_str().unwrap();
        for payload in examples(event) {
            let about = format!("{event} {}", payload["action"]);
            let (hint, command) = webhook::read(event, &payload).expect(&about);
            assert_eq!(
                (json!(hint.repo), command),
                (lower(&payload["repository"]["full_name"]), None)
            );
            let (told, expected) = match event {
                "status" => (json!(hint.commit), &payload["sha"]),
                "check_run" | "workflow_run" => (json!(hint.commit), &payload[event]["head_sha"]),
                "push" if payload["ref"].to_string().contains("refs/tags/") => {
                    (json!(hint.branch), &Value::Null)
                }
                "push" => (
                    json!(hint.branch.map(|it| format!("refs/heads/{it}"))),
                    &payload["ref"],
                ),
                _ => (json!(hint.pull), &payload["pull_request"]["number"]),
            };
            assert_eq!(told, *expected, "{about}");
            let has_failed =
                [&payload["state"], &payload[event]["conclusion"]].contains(&&json!("failure"));
            assert_eq!(hint.failed.is_some(), has_failed, "{about}");
        }
    }
}

#[test]
fn every_example_of_a_new_comment_or_review_can_carry_a_command() {
    for (event, part, action) in [
        ("issue_comment", "comment", "created"),
        ("commit_comment", "comment", "created"),
        ("pull_request_review", "review", "submitted"),
    ] {
        for mut payload in examples(event) {
            payload[part]["body"] = json!("/landbot hold 1h");
            let by = webhook::read(event, &payload)
                .unwrap()
                .1
                .map(|it| json!(it.by));
            let writer = lower(&payload[part]["user"]["login"]);
            assert_eq!(
                by,
                (payload["action"] == action).then_some(writer),
                "{event}"
            );
        }
    }
}

/// REST gives a pull request and a run in the shapes that their webhooks have.
#[tokio::test(flavor = "multi_thread")]
async fn every_example_of_a_pull_request_or_a_run_is_understood_as_a_reply() -> Result<()> {
    let pulls = examples("pull_request");
    let count = pulls.len();
    let server = replaying(move |uri| {
        let number: usize = uri.path().rsplit('/').next()?.parse().ok()?;
        Some(json!({ "response": pulls[number - 1]["pull_request"] }))
    })
    .await;
    let github = server.as_github()?.0;
    for number in 1..=count {
        assert_eq!(
            github.close(&format!("{REPO}#{number}").parse()?).await?,
            Outcome::Done
        );
    }

    let mut runs = Vec::from_iter(
        examples("workflow_run")
            .iter()
            .map(|it| it["workflow_run"].clone()),
    );
    for run in &mut runs {
        (run["event"], run["head_branch"]) = (json!("push"), json!("main"));
        run["head_repository"]["full_name"] = json!(REPO);
    }
    let server = always(json!({ "response": { "workflow_runs": runs, "workflows": [] } })).await;
    let actions = Actions::new(Arc::new(server.as_github()?.0), main());
    let builds = actions.finished(&|_| true, None).await?.builds;
    for run in runs.iter().filter(|it| it["conclusion"].is_string()) {
        assert!(
            builds.iter().any(|it| json!(it.commit) == run["head_sha"]),
            "{run}"
        );
    }
    assert!(!builds.is_empty());
    Ok(())
}

fn main() -> Branch {
    Branch {
        repo: REPO.parse().unwrap(),
        name: "main".to_owned(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_recorded_replies_about_a_repository_and_labels_are_understood() -> Result<()> {
    let (repo, pr): (RepoName, PrRef) = (REPO.parse()?, format!("{REPO}#1").parse()?);
    let server = always(fixture("get-repository").remove(0)).await;
    assert!(!server.as_github()?.0.is_private(&repo).await?);
    let renamed = fixture("rename-repository");
    let server = always(renamed[1].clone()).await;
    let moved = server.as_github()?.0.is_private(&repo).await.unwrap_err();
    assert_has(&moved.to_string(), &["301", "Moved Permanently"]);

    let label = async |recorded: Value| {
        let server = always(recorded).await;
        server.as_github()?.0.label(&pr, &["Foo".to_owned()]).await
    };
    assert_eq!(
        label(fixture("add-labels-to-issue").remove(1)).await?,
        Outcome::Done
    );
    let refused = Outcome::Refused("Validation Failed".to_owned());
    assert_eq!(label(fixture("errors").remove(0)).await?, refused);
    assert_has(
        &label(renamed[3].clone()).await.unwrap_err().to_string(),
        &["307"],
    );
    Ok(())
}

/// GitHub's links to further pages name a repository by its id.
#[tokio::test(flavor = "multi_thread")]
async fn the_recorded_links_lead_through_every_page() -> Result<()> {
    let pages = fixture("paginate-issues");
    let (count, asked) = (pages.len(), Arc::new(std::sync::Mutex::new(0)));
    let counter = asked.clone();
    let server = replaying(move |uri| {
        let later = pages[1..].iter().find(|it| it["path"] == uri.to_string());
        let page = later.or(uri.path().ends_with("/issues/comments").then(|| &pages[0]))?;
        *counter.lock().unwrap() += 1;
        Some(page.clone())
    })
    .await;
    let github = server.as_github()?.0;
    let (_, latest) = github
        .commands_since(&REPO.parse()?, Time::default())
        .await?;
    assert_eq!((*asked.lock().unwrap(), latest.is_some()), (count, true));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_recorded_statuses_and_the_example_check_runs_are_builds() -> Result<()> {
    let statuses = fixture("create-status").remove(2);
    let runs = Vec::from_iter(
        examples("check_run")
            .iter()
            .map(|it| it["check_run"].clone()),
    );
    let finished = runs
        .iter()
        .filter(|it| it["conclusion"].is_string() && it["app"]["slug"] != "github-actions");
    let finished = finished.count();
    let push = json!({ "before": "1".repeat(40), "after": "2".repeat(40), "timestamp": Time::default(), "activity_type": "push" });
    let server = replaying(move |uri| match uri.path().rsplit('/').next()? {
        "activity" => Some(json!({ "response": [push] })),
        "check-runs" => Some(json!({ "response": { "check_runs": runs } })),
        _ => Some(statuses.clone()),
    })
    .await;
    let checks = Checks::new(Arc::new(server.as_github()?.0), main());
    let builds = checks.finished(&|_| true, None).await?.builds;
    let (of_statuses, of_runs): (Vec<_>, Vec<_>) =
        builds.iter().partition(|it| it.id.starts_with("status/"));
    let colours = Vec::from_iter(of_statuses.iter().map(|it| (&*it.builder, it.colour)));
    assert_eq!(
        colours,
        [("example/2", Colour::Green), ("example/1", Colour::Red)]
    );
    assert!(finished > 0 && of_runs.len() == finished);
    Ok(())
}
