//! Input that is too large or too deep is refused, with the reason.

use anyhow::Result;
use hmac::{Hmac, KeyInit, Mac};
use landbot_core::policy::OWN_POLICY_PATH;
use landbot_sandbox::MAIN;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::support::{
    process::{Service, landbot, run},
    repo::{Desk, edit},
    scene::*,
};

/// The status line for a delivery that says that it has `length` bytes, of which `body` is sent.
async fn deliver(service: &Service, signature: &str, length: usize, body: &str) -> Result<String> {
    let mut stream = TcpStream::connect(service.url.trim_start_matches("http://")).await?;
    let request = format!(
        "POST /webhooks/github HTTP/1.1\r\nhost: landbot\r\ncontent-length: {length}\r\n\
         x-github-event: ping\r\nx-github-delivery: 1\r\nx-hub-signature-256: {signature}\r\n\r\n{body}"
    );
    stream.write_all(request.as_bytes()).await?;
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await?;
    Ok(line)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_webhook_past_a_limit_is_refused_and_the_next_is_taken() -> Result<()> {
    let (scene, service) = crate::service::without_polls("").await?;
    let sign = |body: &str| {
        let secret = scene.github.webhook_secret();
        let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap();
        let digest = mac.chain_update(body).finalize().into_bytes();
        format!("sha256={}", hex::encode(digest))
    };
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let large = format!("\"{}\"", "a".repeat(2 << 20));
    // These two are answered though their bodies never come.
    let too_large = deliver(&service, &sign(""), (25 << 20) + 1, "").await?;
    assert_has(&too_large, &[" 413 "]);
    assert_has(&deliver(&service, "none", 9, "").await?, &[" 401 "]);
    for (body, status) in [(nested(100_000), 400), (nested(100), 202), (large, 202)] {
        let answer = deliver(&service, &sign(&body), body.len(), &body).await?;
        assert_has(&answer, &[&format!(" {status} ")]);
    }
    Ok(())
}

#[tokio::test]
async fn a_policy_that_nests_too_deeply_is_refused() -> Result<()> {
    const DEPTH: usize = 100_000;
    let dir = tempfile::tempdir()?;
    let glob = "{".repeat(DEPTH) + "a" + &"}".repeat(DEPTH);
    for (text, words) in [
        (format!("checks = {}", "[".repeat(DEPTH)), "recurs"),
        (format!("{}a = 1", "a.".repeat(DEPTH)), "recurs"),
        (format!("revert.comment_only = ['{glob}']"), "1000 bytes"),
    ] {
        std::fs::write(dir.path().join("a.toml"), format!("repo = 'o/r'\n{text}"))?;
        run(landbot(dir.path()).args(["policy", "check", "a.toml"]))
            .await
            .fails(2, &["a.toml:", words]);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_repositorys_own_policy_has_the_limit_of_any_other() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let text = "#".repeat((1 << 20) + 1);
    let files = [(OWN_POLICY_PATH, text.as_str())];
    (scene.author.commit(COMPILER, MAIN, "Say much", &files)).await?;
    scene.tick_in_trouble().await?;
    let troubles = format!("{:?}", scene.engine.troubles());
    assert_has(&troubles, &["larger than 1 MiB", "last good one stays"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_plan_with_too_many_links_lands_nothing() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let links: String = (2..60).map(|it| format!("Depends-On: #{it}\n")).collect();
    let pr = (scene.approved(COMPILER, "A change", &links, &[("docs/a", "text\n")])).await?;
    scene.say(&pr, "land").await?;
    assert_has(&scene.said_on(&pr).await?.concat(), &["more than 50"]);
    assert!(!scene.is_merged(&pr).await?);
    Ok(())
}

#[tokio::test]
async fn a_range_of_more_than_ten_thousand_commits_is_refused() -> Result<()> {
    let desk = Desk::new();
    let history: Vec<_> = (0..10_002).map(|date| edit(date, "Wait", &[])).collect();
    desk.repo("project", &history);
    std::fs::write(desk.path("log"), "a.c:1:1: error: unknown type name 'x'\n")?;
    desk.blame("project", &["good..HEAD"])
        .await
        .fails(2, &["10000 commits", "the most that a range may hold"]);
    Ok(())
}

#[tokio::test]
async fn a_file_that_is_not_a_log_is_refused_by_name() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let files: [(&[u8], _); 3] = [
        (b"\xfd7zXZ\0\0\x04", "xz -d"),
        (b"<!DOCTYPE html><title>Build</title>", "saved web page"),
        (b"PK\x03\x04\x14\0", "cannot unpack the zip"),
    ];
    for (bytes, cause) in files {
        std::fs::write(dir.path().join("log"), bytes)?;
        run(landbot(dir.path()).args(["diagnose", "log"]))
            .await
            .fails(2, &["cannot read log", cause]);
    }
    Ok(())
}
