//! A database that is put back to before some of what landbot did, or is lost.

use anyhow::Result;
use landbot::store::{Location, backup};
use landbot_sandbox::story::wait_for;
use serde_json::json;

use crate::support::{
    breakage::*,
    process::{Service, run},
    scene::*,
};

impl Scene {
    /// Makes a backup, plays `meanwhile`, and then starts landbot on the backup.
    async fn restoring<T>(
        &mut self,
        meanwhile: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let saved = self.dir().join("saved");
        backup::back_up(&Location::Sqlite(self.database.clone()), &saved).await?;
        let played = meanwhile(self).await?;
        self.database = self.dir().join("restored.db");
        backup::restore(&saved, &Location::Sqlite(self.database.clone())).await?;
        self.restart().await?;
        self.tick().await?;
        Ok(played)
    }

    /// The same, and then a maintainer ends the pause that follows a restore.
    async fn forgetting<T>(
        &mut self,
        meanwhile: impl AsyncFnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let played = self.restoring(meanwhile).await?;
        let files = [("docs/aside", "text\n")];
        let aside = self
            .propose_as(&self.author, COMPILER, "An aside", "", &files)
            .await?;
        self.say(&aside, "resume").await?;
        Ok(played)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_are_applied_again_and_not_answered_twice() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let pr = scene
        .approved(COMPILER, "A change", "", &[("docs/a", "text\n")])
        .await?;
    let said = scene
        .forgetting(async |scene| {
            scene.say(&pr, "hold 1h").await?;
            scene.say(&pr, "land").await?;
            scene.said_on(&pr).await
        })
        .await?;
    assert_eq!(scene.said_on(&pr).await?.len(), said.len());
    assert!(!scene.is_merged(&pr).await?);
    scene.say(&pr, "release").await?;
    assert_has(&scene.status_on(&pr).await?, &["**Landed.**"]);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_a_person_closed_stays_closed() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    let said = scene
        .forgetting(async |scene| {
            assert!(!scene.build("logged").await?);
            let revert = scene.only(COMPILER, "Revert").await?;
            scene.reviewer.close(&revert.pr).await?;
            scene
                .reviewer
                .delete_branch(COMPILER, &revert.head_branch)
                .await?;
            scene.tick().await?;
            scene.said_on(&culprit.pr).await
        })
        .await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert_eq!(scene.github.branch(COMPILER, &revert.head_branch)?, None);
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), said.len());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_that_was_asked_for_does_not_take_out_the_reapply() -> Result<()> {
    let mut scene = Scene::green(MERGE).await?;
    let culprit = scene.land_typo().await?;
    scene
        .forgetting(async |scene| {
            scene.say(&culprit.pr, "revert").await?;
            let draft = scene.only(COMPILER, "Reapply").await?;
            scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await
        })
        .await?;
    assert_eq!(scene.bot_prs(COMPILER).await?.len(), 2);
    assert_eq!(scene.file(COMPILER, SOURCE).await?, with_volume(RIGHT));
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_open_revert_is_left_for_people_to_merge() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene
        .forgetting(async |scene| {
            assert!(!scene.build("logged").await?);
            scene.set_policy(COMPILER, MERGE)
        })
        .await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    assert!(revert.open);
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &[&format!("#{}", revert.pr.number)],
    );
    scene.say(&revert.pr, "land").await?;
    scene.only(COMPILER, "Reapply").await.map(drop)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restored_database_is_paused_until_a_resume_that_comes_after_it() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let files = [("docs/a", "text\n")];
    let pr = scene
        .propose_as(&scene.author, COMPILER, "A change", "", &files)
        .await?;
    scene.say(&pr, "land").await?;
    scene
        .restoring(async |scene| {
            scene.say(&pr, "pause").await?;
            scene.say(&pr, "resume").await?;
            // Nothing on GitHub shows this cancel any more.
            let cancel = scene.reviewer.command(&pr, "/landbot cancel").await?;
            scene.tick().await?;
            scene
                .reviewer
                .edit_comment(COMPILER, cancel, "Never mind")
                .await?;
            scene.reviewer.approve(&pr).await.map(drop)
        })
        .await?;
    scene.restart().await?;
    scene.say(&pr, "status").await?;
    assert!(!scene.is_merged(&pr).await?);
    assert_has(
        &scene.notice_on(&pr).await?,
        &["restored", "/landbot resume"],
    );
    assert_has(&scene.status_on(&pr).await?, &["restored"]);
    scene.say(&pr, "pause").await?;
    assert_has(
        &scene.status_on(&pr).await?,
        &["reviewer has paused", "restored"],
    );

    scene.say(&pr, "resume").await?;
    assert!(scene.is_merged(&pr).await?);
    scene.restart().await?;
    let state = scene.store.state(Default::default()).await?;
    assert!(state.pause_of(&COMPILER.parse()?).is_none());
    assert!(state.pause_of(&TESTS.parse()?).is_some());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_database_starts_paused_only_beside_mirrors_that_the_service_made() -> Result<()> {
    let scene = Scene::new("", "").await?;
    let config = scene.instance("service", "", &[])?;
    let (dry, live): (&[&str], &[&str]) = (&["--dry-run"], &[]);
    let remove = |database: &str| {
        for end in ["", "-wal", "-shm"] {
            std::fs::remove_file(scene.dir().join(format!("service/{database}{end}"))).ok();
        }
    };
    // A dry run, a first install after it, a restart, and a dry run beside the service's mirrors.
    for flags in [dry, live, live, dry] {
        remove("dry-run.db");
        let service = Service::spawn(&config, flags).await?.ready().await?;
        assert_eq!(service.get("/api/v1/status").await?["pauses"], json!([]));
        service.kill().await?;
    }

    remove("landbot.db");
    let service = scene.serve("service", "", &[]).await?;
    let status = run(&mut scene.cli(&["status", "--url", &service.url]))
        .await
        .ok();
    let page = reqwest::get(&service.url).await?.text().await?;
    for shown in [&status, &page] {
        assert_eq!(shown.matches("database").count(), 2, "{shown}");
    }
    let pr = scene.ask_to_land(COMPILER).await?;
    let reply = wait_for("a reply", || async { Ok(scene.notice_on(&pr).await.ok()) }).await?;
    assert_has(&reply, &["database", "/landbot resume"]);
    assert!(!scene.is_merged(&pr).await?);
    scene.reviewer.command(&pr, "/landbot resume").await?;
    scene.merging_of(&pr).await
}
