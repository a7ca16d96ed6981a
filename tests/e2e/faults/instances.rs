//! Two instances on one PostgreSQL.

use anyhow::Result;
use landbot_sandbox::story::wait_for;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{
    relay::{Relay, Trap},
    rig::on_postgres,
};
use crate::{
    store::FROM_THE_FUTURE,
    support::{
        postgres::{Postgres, execute, select},
        process::Service,
        scene::{COMPILER, OPEN, Scene},
    },
};

const LEADS: &str = "this instance holds the lease";
const STANDS_BY: &str = "stands by";

#[tokio::test(flavor = "multi_thread")]
async fn both_take_webhooks_and_sigterm_hands_over() -> Result<()> {
    let (scene, server) = (Scene::new("", "").await?, Postgres::start().await?);
    let url = server.create("landbot").await?;
    // Neither a poll nor the end of a lease comes in time to help.
    let (database, no_polls) = (on_postgres(&url, "1h"), [("200ms", "1h")]);
    let first = scene.serve("first", &database, &no_polls).await?;
    let second = scene.serve("second", &database, &no_polls).await?;
    second.logs(STANDS_BY).await?;
    scene.github.set_webhook_url(Some(&second.webhook_url()));
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;

    // The signal comes with a merge unanswered, and a request half sent.
    let mut writes = scene.github.hold_writes();
    scene.reviewer.command(&pr, "/landbot land").await?;
    let merge = loop {
        if let Some(write) = writes.next().await.filter(|it| it.path.ends_with("/merge")) {
            break write;
        }
    };
    assert_eq!(
        second.get("/api/v1/status").await?["queue"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );
    let address = first.url.replace("http://", "");
    let mut request = TcpStream::connect(&address).await?;
    request.write_all(b"POST /webhooks/github HTTP/1.1\r\nhost: a\r\nx-hub-signature-256: sha256=00\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n").await?;
    request.read_u8().await?;
    first.signal("TERM").await?;
    wait_for("the port to close", || async {
        Ok(TcpStream::connect(&address).await.err())
    })
    .await?;
    request.write_all(b"{}").await?;
    let mut answer = String::new();
    request.read_to_string(&mut answer).await?;
    assert!(answer.contains("HTTP/1.1 401"), "{answer}");
    assert!(!second.log().contains(LEADS));
    drop((merge, writes));
    let (code, log) = first.end().await?;
    assert!(
        code == Some(0) && log.contains("done: merge") && !log.contains("hunter"),
        "{log}"
    );

    scene.merging_of(&pr).await?;
    assert_eq!(
        select(
            &url,
            "SELECT id FROM intents WHERE attempts <> 1 OR in_doubt = 1"
        )
        .await?,
        [""; 0]
    );
    // An instance of a newer release has upgraded the database.
    execute(&url, FROM_THE_FUTURE).await?;
    let (code, log) = second.end().await?;
    assert!(code == Some(1) && log.contains("newer release"), "{log}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_paused_leader_leaves_nothing_doubled() -> Result<()> {
    let (scene, server) = (Scene::new(OPEN, "").await?, Postgres::start().await?);
    let database = on_postgres(&server.create("landbot").await?, "4s");
    let relay = Relay::to(scene.github.url()).await?;
    let old = scene
        .serve("old", &database, &[(scene.github.url(), &relay.url)])
        .await?;
    let pause_at = async |trap: &mut Trap| {
        trap.sprung().await?;
        old.signal("STOP").await?;
        scene.serve("new", &database, &[]).await
    };
    let wake = async |new: Service| {
        let before = old.log().matches(STANDS_BY).count();
        old.signal("CONT").await?;
        wait_for("the old leader to stand by", || async {
            Ok((old.log().matches(STANDS_BY).count() > before).then_some(()))
        })
        .await?;
        new.signal("TERM").await?;
        new.end().await.map(drop)
    };
    let count = |what: &str| scene.writes().iter().filter(|it| it.contains(what)).count();

    // Its merge is on the way.
    let mut trap = relay.trap("/merge HTTP");
    let pr = scene.ask_to_land(COMPILER).await?;
    let new = pause_at(&mut trap).await?;
    scene.merging_of(&pr).await?;
    drop(trap);
    wake(new).await?;
    assert_eq!(count("/merge"), 1);

    // It has pushed a revert and is about to open it. GitHub would let it, since the first is closed by then.
    let mut trap = relay.trap("/git-receive-pack HTTP");
    scene.pass(1);
    scene.reviewer.command(&pr, "/landbot revert").await?;
    trap.sprung().await?;
    old.signal("STOP").await?;
    drop(trap);
    let new = scene.serve("new", &database, &[]).await?;
    let revert = scene.revert_of("A change").await?;
    scene.reviewer.close(&revert.pr).await?;
    wake(new).await?;
    scene.only(COMPILER, "Revert").await?;

    // Its request to open one is on the way, and arrives after a person has closed the new leader's.
    let third = scene
        .land(COMPILER, "A third", "", &[("docs/c", "text\n")])
        .await?;
    let mut trap = relay.trap(&format!("POST /repos/{COMPILER}/pulls HTTP"));
    scene.reviewer.command(&third.pr, "/landbot revert").await?;
    let new = pause_at(&mut trap).await?;
    scene
        .reviewer
        .close(&scene.revert_of("A third").await?.pr)
        .await?;
    drop(trap);
    wait_for("the double to be closed", || async {
        let reverts = scene.opened(COMPILER, "Revert \"A third").await?;
        Ok((reverts.len() == 2 && reverts.iter().all(|it| !it.open)).then_some(()))
    })
    .await?;
    wake(new).await?;

    // Its comment arrives after the new leader's.
    let other = scene
        .approved(COMPILER, "Another", "", &[("docs/b", "text\n")])
        .await?;
    let mut trap = relay.trap(&format!("POST {}", other.path("issues", "/comments")));
    scene.reviewer.command(&other, "/landbot cancel").await?;
    let new = pause_at(&mut trap).await?;
    wait_for("an answer", || async {
        Ok(scene.said_on(&other).await?.pop())
    })
    .await?;
    drop(trap);
    wait_for("the double to go", || async {
        Ok((count("DELETE") == 1).then_some(()))
    })
    .await?;
    assert_eq!(scene.said_on(&other).await?.len(), 1);
    wake(new).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_takeover_with_a_broken_policy_keeps_the_last_good_one() -> Result<()> {
    let (mut scene, server) = (Scene::green("").await?, Postgres::start().await?);
    let database = on_postgres(&server.create("landbot").await?, "1h");
    let first = scene.serve("first", &database, &[]).await?;
    let second = scene.serve("second", &database, &[]).await?;
    scene.set_policy(COMPILER, OPEN)?;
    second.logs("the policies have changed").await?;
    scene.set_policy(COMPILER, "broken")?;
    first.signal("TERM").await?;
    second.logs("the last good policies stay in force").await?;

    scene.land_typo().await?;
    assert!(!scene.build_unseen("logged").await?);
    scene.revert_of("Add volume").await.map(drop)
}
