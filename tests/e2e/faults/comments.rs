//! Comments that GitHub keeps failing to take.

use anyhow::Result;
use landbot::engine::Reach;

use crate::support::scene::*;

#[tokio::test(flavor = "multi_thread")]
async fn failing_comments_neither_prolong_a_turn_nor_keep_back_the_others() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    let files = [("docs/a", "text\n")];
    let failing = scene.approved(COMPILER, "One", "", &files).await?;
    let working = scene.approved(COMPILER, "Another", "", &files).await?;
    for pr in std::iter::repeat_n(&failing, 25).chain([&working]) {
        scene.reviewer.command(pr, "/landbot help").await?;
    }
    let path = failing.path("issues", "/comments");
    scene.github.fail_requests_with(&path);
    scene.engine.turn(Reach::Everything).await?;
    let pending = scene.store.pending_comments().await?;
    assert_eq!(pending.iter().filter(|it| it.is_in_doubt).count(), 10);

    // This ends only when the engine asks for no further turn.
    scene.tick_in_trouble().await?;
    assert_eq!(scene.said_on(&working).await?.len(), 1);

    scene.github.fail_requests(false);
    // The whole backlog goes out at the next poll.
    scene.pass(300);
    scene.tick().await?;
    assert_eq!(scene.said_on(&failing).await?.len(), 25);
    Ok(())
}
