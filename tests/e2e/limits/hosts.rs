//! Whom landbot talks to, and who is shown its token. Every server here is the test's own.

use std::sync::Arc;

use anyhow::Result;
use axum::{
    Json,
    body::Body,
    http::{StatusCode, Uri, header},
    response::{IntoResponse, Redirect},
};
use landbot::{
    ci::buildbot::Master,
    git::Mirrors,
    github::RunPage,
    ports::{Forge, Git},
};
use landbot_core::{RepoName, Time, model::Branch};
use serde_json::json;

use crate::support::{scene::*, server::Server};

impl Server {
    /// One that would gladly be given a password.
    async fn bystander() -> Self {
        let asks = [(header::WWW_AUTHENTICATE, "Basic realm=\"other\"")];
        Self::start(move |_| (StatusCode::UNAUTHORIZED, asks.clone()).into_response()).await
    }

    async fn redirecting_to(other: &Self) -> Self {
        let url = other.url.clone();
        Self::start(move |uri| Redirect::temporary(&format!("{url}{uri}")).into_response()).await
    }
}

fn repo() -> RepoName {
    COMPILER.parse().unwrap()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, words: &str) {
    assert_has(&format!("{:#}", result.err().unwrap()), &[words]);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_address_in_a_comment_a_description_or_a_status_is_fetched() -> Result<()> {
    let other = Server::bystander().await;
    let policy = format!("{OPEN}[[builders]]\nnames = [\"outside\"]\nsource = \"checks\"\n");
    let mut scene = Scene::green(&policy).await?;
    let build = format!("{}/#/builders/1/builds/2", other.url);
    let pull = format!("{}/{COMPILER}/pull/7", other.url);
    let body = format!("Depends-On: {pull}\n\nSee {build}");
    let pr = (scene.approved(COMPILER, "A change", &body, &[("docs/a", "text\n")])).await?;
    let tip = scene.tip(COMPILER);
    (scene.author)
        .set_status(COMPILER, &tip, "outside", "failure", Some(&build))
        .await?;
    for command in [format!("land after {pull}"), format!("hold 1h {build}")] {
        scene.say(&pr, &command).await?;
    }
    let builds = scene.store.builds(&repo(), 9).await?;
    assert!(builds.iter().any(|it| it.url == build));
    assert!(!scene.said_on(&pr).await?.is_empty());
    assert!(other.seen().is_empty());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_token_follows_no_redirect_and_no_link_to_another_server() -> Result<()> {
    let other = Server::bystander().await;
    let link = format!("<{}/page/2>; rel=\"next\"", other.url);
    let paging = move |_: &Uri| ([(header::LINK, link.clone())], "[]").into_response();
    let (paging, moved) = (
        Server::start(paging).await,
        Server::redirecting_to(&other).await,
    );
    for (server, words) in [(&paging, "on another server"), (&moved, "answered 307")] {
        let (github, _) = server.as_github()?;
        assert_fails(github.commands_since(&repo(), Time::default()).await, words);
        // The comments on issues and those on commits are asked for together.
        assert!(matches!(server.seen()[..], [true] | [true, true]));
    }
    assert!(other.seen().is_empty());

    // git does follow a redirect, and is then asked for a password.
    let (dir, (github, config)) = (tempfile::tempdir()?, moved.as_github()?);
    let mirrors = Mirrors::new(dir.path().to_owned(), &config, Arc::new(github), None);
    let branch = Branch {
        repo: repo(),
        name: "main".to_owned(),
    };
    assert_fails(mirrors.sync(&branch, None).await, "cannot fetch");
    assert!(!other.seen().is_empty() && !other.seen().contains(&true));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_log_is_downloaded_without_the_token() -> Result<()> {
    let log = |_: &Uri| "a.c:1:1: error: unknown type name 'x'\n".into_response();
    let storage = Server::start(log).await;
    let link = storage.url.clone();
    let api = Server::start(move |uri| {
        if uri.path().ends_with("/logs") {
            return Redirect::temporary(&link).into_response();
        }
        Json(json!({"jobs": [{"id": 1, "name": "Build", "conclusion": "failure"}]})).into_response()
    })
    .await;
    // The page's own host is never asked.
    let other = Server::bystander().await;
    let page = RunPage::parse(&format!("{}/{COMPILER}/actions/runs/1", other.url)).unwrap();
    let failures = api.as_github()?.0.failures_at(&page).await?;
    assert_has(&failures[0].errors[0].message, &["unknown type name"]);
    assert_eq!((storage.seen(), other.seen()), (vec![false], vec![]));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_master_can_neither_send_landbot_elsewhere_nor_talk_for_ever() -> Result<()> {
    let other = Server::bystander().await;
    let endless = |_: &Uri| {
        let chunks = futures_util::stream::repeat_with(|| anyhow::Ok(vec![b' '; 1 << 20]));
        Body::from_stream(chunks).into_response()
    };
    let circling = |uri: &Uri| Redirect::temporary(uri.path()).into_response();
    let deep = |_: &Uri| format!("{{\"builders\": {}", "[".repeat(100_000)).into_response();
    for (server, words) in [
        (Server::redirecting_to(&other).await, "to another server"),
        (Server::start(circling).await, "more than 5 times"),
        (Server::start(endless).await, "more than 64 MiB"),
        (Server::start(deep).await, "recursion limit"),
    ] {
        assert_fails(Master::new(&server.url)?.builders().await, words);
    }
    assert!(other.seen().is_empty());
    Ok(())
}
