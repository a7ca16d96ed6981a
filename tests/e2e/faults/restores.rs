//! A database that is put back to before some of what landbot did.

use anyhow::Result;
use landbot::store::{Location, backup};

use crate::support::{breakage::*, scene::*};

impl Scene {
    /// Makes a backup, plays `meanwhile`, and then has landbot go on from the backup.
    async fn forgetting<T>(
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
