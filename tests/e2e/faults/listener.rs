//! Connections that send nothing, or half a request.

use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    process::{Child, Command},
};

use crate::support::{
    http,
    process::Service,
    scene::{COMPILER, Scene},
};

/// Opens connections, sends `text` on each and keeps them. A process of its own has the files for that.
async fn crowd(address: &str, count: usize, text: &str) -> Result<Child> {
    let script = r#"trap '' PIPE; for _ in $(seq "$1"); do exec {fd}<>"/dev/tcp/$0" || exit; printf %s "$2" >&$fd; done; echo; exec cat"#;
    let mut child = Command::new("bash")
        .args([
            "-c",
            script,
            &address.replace(':', "/"),
            &count.to_string(),
            text,
        ])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    child.stdout.as_mut().context("no pipe")?.read_u8().await?;
    Ok(child)
}

#[tokio::test(flavor = "multi_thread")]
async fn idle_connections_keep_nobody_out_and_are_closed() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let limited = ["sh", "-c", r#"ulimit -n 1024 && exec "$0" "$@""#];
    let config = scene.instance("service", "", &[("200ms", "1s")])?;
    let service = scene
        .hear(Service::spawn_under(&limited, &config, &[]).await?)
        .await?;
    let address = service.url.replace("http://", "");
    let half_a_body = "POST /webhooks/discord HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{";
    let mut crowds = Vec::new();
    for (count, text) in [(550, ""), (550, "GET / HTT"), (300, half_a_body)] {
        crowds.push(crowd(&address, count, text).await?);
    }
    assert_eq!(
        http::get(format!("{}/readyz", service.url)).await?.status(),
        200
    );
    scene.lands_in(COMPILER).await?;
    assert!(!service.log().contains("open files"));
    drop(crowds);

    let is_closed = async |text: &str| {
        let (mut stream, mut answer) = (TcpStream::connect(&address).await?, String::new());
        stream.write_all(text.as_bytes()).await?;
        let read = stream.read_to_string(&mut answer);
        tokio::time::timeout(std::time::Duration::from_secs(120), read).await??;
        anyhow::Ok(answer)
    };
    let whole = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";
    let (idle, _, kept_alive) =
        tokio::try_join!(is_closed(""), is_closed("GET / HTT"), is_closed(whole))?;
    assert!(idle.is_empty() && kept_alive.ends_with("ok\n"));
    Ok(())
}
