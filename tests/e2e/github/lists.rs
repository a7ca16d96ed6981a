//! Lists that are long, slow or endless.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use axum::{
    Json,
    body::Body,
    http::{Uri, header},
    response::{IntoResponse, Response},
};
use landbot::{
    plain_http::{credential_client, plain_client},
    ports::Forge,
};
use landbot_core::{PrNumber, RepoName, Span, Time, record::Place};
use landbot_sandbox::MAIN;
use serde_json::{Value, json};

use super::change;
use crate::support::{scene::*, server::Server};

/// A server that answers with `page(uri, number)`, and links to a next page unless that is empty.
async fn paging(
    page: impl Fn(&Uri, usize) -> Vec<Value> + Clone + Send + Sync + 'static,
) -> Server {
    let url = Arc::new(OnceLock::<String>::new());
    let own = url.clone();
    let server = Server::start(move |uri: &Uri| -> Response {
        let text = uri.to_string();
        let (first, number) = text.split_once("&page=").unwrap_or((&text, "0"));
        let number = number.parse::<usize>().unwrap();
        let next = format!(
            "<{}{first}&page={}>; rel=\"next\"",
            own.get().unwrap(),
            number + 1
        );
        let link = (!page(uri, number + 1).is_empty()).then_some([(header::LINK, next)]);
        (link, Json(page(uri, number))).into_response()
    })
    .await;
    url.get_or_init(|| server.url.clone());
    server
}

/// The comment that was made in second `id`.
fn comment(id: u64, body: &str) -> Value {
    let at = Time::default() + Span::seconds(id);
    json!({ "id": id, "body": body, "user": { "login": "reviewer" }, "created_at": at, "updated_at": at, "issue_url": "issues/1" })
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_with_no_end_is_an_error_and_not_a_short_list() -> Result<()> {
    let server = paging(|_, page| vec![comment(page as u64, "A remark")]).await;
    let place = Place::Thread(COMPILER.parse::<RepoName>()?.pr(PrNumber(1)));
    let found = server.as_github()?.0.find_comments(&place, "marker").await;
    assert_has(&found.unwrap_err().to_string(), &["more than 50 pages"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_is_found_behind_more_comments_than_one_list_may_have() -> Result<()> {
    const LAST: u64 = 5100;
    let server = paging(|uri, page| {
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let Some((_, since)) = query.into_iter().find(|(name, _)| name == "since") else {
            return Vec::new();
        };
        let since = since.parse::<Time>().unwrap().timestamp().unsigned_abs();
        let ids = (since..=LAST).skip(100 * page).take(100);
        let body = |id| if id == LAST { "/landbot hold 1h" } else { "" };
        ids.map(|id| comment(id, body(id))).collect()
    })
    .await;
    let github = server.as_github()?.0;
    let (commands, _) = github
        .commands_since(&COMPILER.parse()?, Time::default())
        .await?;
    assert_eq!(
        Vec::from_iter(commands.iter().map(|it| &*it.text)),
        ["/landbot hold 1h"]
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_command_counts_if_its_timestamps_differ_and_if_sorting_the_comments_fails() -> Result<()>
{
    let mut scene = Scene::new("", "").await?;
    let pr = change(&scene, "docs/a").await?;
    scene.github.stamp_comments_late();
    scene
        .github
        .fail_requests_with("sort=updated&direction=asc");
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    assert!(
        scene
            .github
            .transcript()
            .exchanges
            .iter()
            .any(|it| it.status == 500)
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_persons_revert_is_found_among_many_and_beside_a_diff_that_github_cannot_work_out()
-> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let tip = scene
        .author
        .commit(COMPILER, "topic", "A change", &[("docs/a", "text\n")])
        .await?;
    let mut others = Vec::new();
    for number in 0..26 {
        let branch = format!("copy-{number}");
        scene
            .github
            .move_branch(COMPILER, &branch, &tip, "author")?;
        others.push(
            scene
                .author
                .open_pr(COMPILER, &branch, "A change", "")
                .await?,
        );
    }
    scene.github.fail_field(&others[25], Some("files"))?;
    let culprit = scene.land_typo().await?;
    let revert = scene.revert_by_hand(&culprit).await?;
    assert!(!scene.build("logged").await?);
    scene.assert_nothing_opened().await?;
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("#{}", revert.number)],
    );

    // No diff is asked for twice.
    scene.github.take_transcript();
    scene
        .author
        .commit(COMPILER, MAIN, "A note", &[("docs/b", "text\n")])
        .await?;
    scene.tick().await?;
    let asked = scene.github.transcript().exchanges.into_iter();
    let asked: String = asked
        .filter_map(|it| Some(it.request?.to_string()))
        .collect();
    assert!(!asked.contains("nodes { path }"), "{asked}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reply_that_trickles_ends_at_the_deadline() -> Result<()> {
    let server = Server::start(|_| {
        let drops = futures_util::stream::unfold((), async |()| {
            tokio::time::sleep(Duration::from_millis(10)).await;
            Some((anyhow::Ok(" "), ()))
        });
        Body::from_stream(drops).into_response()
    })
    .await;
    for client in [plain_client, credential_client] {
        let request = client(&server.url, Duration::from_millis(300))?.get(&server.url);
        let read = async { request.send().await?.bytes().await };
        assert!(read.await.unwrap_err().is_timeout());
    }
    Ok(())
}
