//! Later commits that may make a revert needless.

use anyhow::Result;
use landbot_sandbox::MAIN;

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_fix_that_lands_between_the_decision_and_the_write_stops_the_revert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    let author = scene.author.clone();
    scene
        .before_next_write(async move {
            author
                .commit(
                    COMPILER,
                    MAIN,
                    "Spell it right",
                    &[(SOURCE, &with_volume(RIGHT))],
                )
                .await
                .unwrap();
        })
        .await;
    scene.tick().await?;
    assert_has(&scene.status_on(&culprit.pr).await?, &["may be a fix"]);
    scene.assert_nothing_opened().await
}
