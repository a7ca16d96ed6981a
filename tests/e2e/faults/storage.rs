//! Crashes, a full disk, a database outage, and rows that cannot be read.

use std::{
    collections::BTreeSet,
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::Result;
use futures_util::future::join_all;
use landbot::store::Store;
use landbot_sandbox::story::wait_for;
use tokio::process::Command;

use super::rig::on_postgres;
use crate::support::{
    postgres::{Postgres, execute, select, sqlite_url},
    process::{Service, deliver},
    scene::{COMPILER, Scene, TESTS},
};

/// Far above the ids of the sandbox's own comments.
const FIRST_ID: u64 = 9_000_000_000_000;

async fn kill_under_load(scene: &Scene, database: &str, url: &str) -> Result<()> {
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    let (next, acknowledged) = (AtomicU64::new(FIRST_ID), Mutex::new(BTreeSet::new()));
    let is_command = |id: &u64| id.is_multiple_of(10);
    for round in 1..=3 {
        let service = scene.serve("service", database, &[]).await?;
        let to = service.webhook_url();
        let send = async || loop {
            let id = next.fetch_add(1, Ordering::Relaxed);
            let text = if is_command(&id) {
                "/landbot hold 1h"
            } else {
                "Looks good."
            };
            match scene.deliver(&to, id, &pr, text).await {
                Ok(202) => acknowledged.lock().unwrap().insert(id),
                _ => break,
            };
        };
        let kill = async {
            let enough =
                || async { Ok((acknowledged.lock().unwrap().len() >= round * 60).then_some(())) };
            wait_for("deliveries", enough).await?;
            service.kill().await
        };
        tokio::join!(join_all((0..8).map(|_| send())), kill).1?;
    }
    let _service = scene.serve("service", database, &[]).await?;
    wait_for("every command to be applied", || async {
        Ok(select(url, "SELECT id FROM commands WHERE pending = 1")
            .await?
            .is_empty()
            .then_some(()))
    })
    .await?;
    let commands = select(url, "SELECT id FROM commands").await?;
    let deliveries = select(url, "SELECT id FROM inbox").await?;
    for id in acknowledged.into_inner()? {
        let (stored, name) = if is_command(&id) {
            (&commands, format!("github-{id:020}"))
        } else {
            (&deliveries, id.to_string())
        };
        assert!(stored.contains(&name), "{name} was lost");
    }
    let said = scene.said_on(&pr).await?;
    let markers: BTreeSet<_> = said.iter().map(|it| it.lines().last()).collect();
    assert_eq!(markers.len(), said.len());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_under_load_loses_nothing_on_sqlite() -> Result<()> {
    let scene = Scene::new("", "").await?;
    kill_under_load(
        &scene,
        "",
        &sqlite_url(&scene.dir().join("service/landbot.db")),
    )
    .await
}

#[tokio::test(flavor = "multi_thread")]
async fn kill_9_under_load_loses_nothing_on_postgresql() -> Result<()> {
    let (scene, server) = (Scene::new("", "").await?, Postgres::start().await?);
    let url = server.create("landbot").await?;
    kill_under_load(&scene, &on_postgres(&url, "2s"), &url).await
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_written_during_a_database_outage() -> Result<()> {
    let (scene, server) = (Scene::new("", "").await?, Postgres::start().await?);
    let database = on_postgres(&server.create("landbot").await?, "3s");
    let service = scene.serve("service", &database, &[]).await?;

    // It goes down between a merge and the record of it.
    let mut writes = scene.github.hold_writes();
    let first = scene.ask_to_land(COMPILER).await?;
    let merge = loop {
        if let Some(write) = writes.next().await.filter(|it| it.path.ends_with("/merge")) {
            break write;
        }
    };
    server.crash().await?;
    drop((merge, writes));
    let second = scene.ask_to_land(TESTS).await?;
    assert_eq!(
        scene
            .deliver(&service.webhook_url(), FIRST_ID, &second, "/landbot plan")
            .await?,
        503
    );
    service.unready().await?;
    service.logs("lost the lease").await?;
    assert!(
        scene
            .writes()
            .last()
            .is_some_and(|it| it.ends_with("/merge"))
            && !scene.is_merged(&second).await?
    );

    server.resume().await?;
    let service = service.ready().await?;
    scene.merging_of(&first).await?;
    scene.merging_of(&second).await?;
    assert_eq!(
        scene
            .writes()
            .iter()
            .filter(|it| it.ends_with("/merge"))
            .count(),
        2
    );
    assert!(!service.log().contains("hunter"));
    Ok(())
}

/// The data directory of a service, on a disk that can be filled.
enum Disk {
    /// A small tmpfs in a mount namespace of the service's own, with the file that fills it.
    Mounted(PathBuf),
    /// Where there are no such namespaces: a limit on the size of the process's files.
    Limited(u32),
}

impl Disk {
    async fn serve(scene: &Scene) -> Result<(Service, Self)> {
        let (config, dir) = (scene.instance("small", "", &[])?, scene.dir().join("small"));
        std::fs::create_dir(&dir)?;
        let mount = r#"mount -t tmpfs -o size=16m tmpfs small && exec "$0" "$@""#;
        let mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount];
        let tried = Command::new(mounted[0])
            .args(&mounted[1..])
            .arg("true")
            .current_dir(scene.dir())
            .output()
            .await;
        if tried.is_ok_and(|it| it.status.success()) {
            let service = Service::spawn_under(&mounted, &config, &[]).await?;
            let filler = format!("/proc/{}/root{}/filler", service.id(), dir.display());
            Ok((service, Self::Mounted(filler.into())))
        } else {
            let service = Service::spawn_under(
                &["sh", "-c", r#"trap '' XFSZ; exec "$0" "$@""#],
                &config,
                &[],
            )
            .await?;
            let id = service.id();
            Ok((service, Self::Limited(id)))
        }
    }

    async fn set_full(&self, is_full: bool) -> Result<()> {
        match self {
            Self::Mounted(filler) if is_full => {
                assert!(std::fs::write(filler, vec![1; 16 << 20]).is_err())
            }
            Self::Mounted(filler) => std::fs::remove_file(filler)?,
            Self::Limited(id) => {
                let limit = if is_full {
                    "--fsize=0:"
                } else {
                    "--fsize=unlimited:"
                };
                assert!(
                    Command::new("prlimit")
                        .args([limit, &format!("--pid={id}")])
                        .status()
                        .await?
                        .success()
                );
            }
        }
        Ok(())
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_refuses_deliveries_and_loses_none_that_it_took() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let (service, disk) = Disk::serve(&scene).await?;
    let service = scene.hear(service).await?;
    let held = scene
        .approved(COMPILER, "Held", "", &[("docs/a", "text\n")])
        .await?;
    let to = service.webhook_url();
    assert_eq!(
        scene
            .deliver(&to, FIRST_ID, &held, "/landbot hold 1h")
            .await?,
        202
    );
    disk.set_full(true).await?;
    let mut id = FIRST_ID + 1;
    while scene.deliver(&to, id, &held, "/landbot plan").await? == 202 {
        id += 1;
    }
    service.unready().await?;
    scene.innocent(COMPILER).await?;
    let pr = scene.ask_to_land(COMPILER).await?;
    service.logs("nothing is written").await?;
    assert!(!scene.is_merged(&pr).await?);

    disk.set_full(false).await?;
    let service = service.ready().await?;
    scene.merging_of(&pr).await?;
    assert_eq!(
        service.get("/api/v1/status").await?["holds"]
            .as_array()
            .map(Vec::len),
        Some(1)
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreadable_row_holds_up_only_what_rests_on_it() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let held = scene
        .approved(COMPILER, "Held", "", &[("docs/a", "text\n")])
        .await?;
    let file = scene.dir().join("service/landbot.db");
    std::fs::create_dir(scene.dir().join("service"))?;
    Store::open_sqlite(&file).await?;
    let rows = format!(
        "INSERT INTO records (kind, id, changed, doc) VALUES ('hold', '{held}', 0, '{{'), ('pause', '{TESTS}', 0, '{{'), ('incident', 'x', 0, '[]');
        INSERT INTO inbox (id, received, doc, pending) VALUES ('x', 0, 'null', 1);
        INSERT INTO commands (id, said, doc, pending) VALUES ('x', 0, '7', 1);
        INSERT INTO intents (id, subject, created, doc, attempts, in_doubt) VALUES ('x', 'x', 0, '', 1, 1)"
    );
    execute(&sqlite_url(&file), &rows).await?;
    let service = scene.serve("service", "", &[]).await?;
    let odd = serde_json::json!({ "repository": { "full_name": COMPILER }, "action": "created", "comment": { "id": "\0" }, "sha": [], "ref": "refs/heads/\0" });
    assert_eq!(
        deliver(
            &service.webhook_url(),
            1,
            &odd,
            Some(&scene.github.webhook_secret())
        )
        .await?,
        202
    );

    let paused = scene.ask_to_land(TESTS).await?;
    scene.reviewer.command(&held, "/landbot land").await?;
    scene.lands_in(COMPILER).await?;
    assert!(!scene.is_merged(&held).await? && !scene.is_merged(&paused).await?);
    assert!(
        !scene.writes().iter().any(|it| it.contains(TESTS)),
        "{:?}",
        scene.writes()
    );
    service
        .logs(&format!("stored pause {TESTS}: it cannot be read"))
        .await
}
