//! Today's engine takes over a database that the release 0.1.0 left in the middle of a story.

pub mod past;

use std::collections::BTreeSet;

use anyhow::Result;
use landbot_sandbox::{BOT_LOGIN, Pr};

use crate::support::{
    breakage::{RIGHT, with_volume},
    scene::{COMPILER, HEADER, HEADER_TEXT, SOURCE, Scene, TESTS},
};

/// The method and path of each write that today's engine has made.
fn writes(scene: &Scene) -> Vec<String> {
    let sent = scene.github.transcript().by(BOT_LOGIN).exchanges;
    let writes = (sent.iter()).filter(|it| it.wrote && it.path.starts_with("/repos"));
    writes
        .map(|it| format!("{} {}", it.method, it.path))
        .collect()
}

/// The pull requests that today's engine has merged, in order.
fn merges(scene: &Scene) -> Vec<String> {
    let merged = |write: &String| {
        let (path, _) = write.strip_prefix("PUT /repos/")?.split_once("/merge")?;
        Some(path.replace("/pulls/", "#"))
    };
    writes(scene).iter().filter_map(merged).collect()
}

/// No thread has two comments with the same marker, which is the hidden last line that says what each is for.
async fn assert_no_comment_is_doubled(scene: &Scene, thread: &Pr) -> Result<()> {
    let comments = scene.said_on(thread).await?;
    let markers = BTreeSet::from_iter(comments.iter().map(|body| body.lines().last()));
    assert_eq!(markers.len(), comments.len(), "{thread}: {comments:#?}");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_released_database_finishes_its_story_with_nothing_doubled() -> Result<()> {
    // #2 was reverted by #3, and #4 is its draft reapply. #5 keeps main red, and its revert, #6, is held.
    // The repository was paused on the issue #7. A plan is queued: #8, and then the test that depends on it.
    let mut scene = past::restore().await?;
    let [draft, revert, issue, change] = [4, 6, 7, 8].map(|number| Pr::new(COMPILER, number));
    let test = Pr::new(TESTS, 500);

    // The upgrade may reword a comment. It posts, opens and merges nothing.
    scene.tick().await?;
    let mut news = writes(&scene);
    news.retain(|it| !it.contains("/issues/comments/") && !it.contains("/check-runs/"));
    assert_eq!(news, [""; 0]);
    assert_eq!(scene.incidents().await?.len(), 2);

    // The hold outlasts the pause, and the plan goes on with no new command.
    scene.say(&revert, "land").await?;
    assert_eq!(merges(&scene), [""; 0]);
    scene.say(&issue, "resume").await?;
    assert_eq!(merges(&scene), [change.to_string(), test.to_string()]);

    scene.say(&revert, "release").await?;
    assert!(scene.is_merged(&revert).await?);
    assert!(scene.build("logged").await?);

    // The old draft is still known as the reapply, so it lands unasked once it is fixed and approved.
    let view = scene.view(&draft).await?;
    scene.mend(&view, &[(SOURCE, &with_volume(RIGHT))]).await?;
    assert!(scene.build("logged").await?);
    assert_eq!(
        merges(&scene),
        [&change, &test, &revert, &draft].map(Pr::to_string)
    );
    assert_eq!(scene.file(COMPILER, SOURCE).await?, with_volume(RIGHT));
    assert_eq!(scene.file(COMPILER, HEADER).await?, HEADER_TEXT);

    let opened = scene.bot_prs(COMPILER).await?;
    assert_eq!(
        Vec::from_iter(opened.iter().map(|it| (it.pr.number, it.open))),
        [(3, false), (4, false), (6, false), (9, true)]
    );
    assert_eq!(scene.only(COMPILER, "Reapply \"Count").await?.pr.number, 9);
    assert!(scene.bot_prs(TESTS).await?.is_empty());
    let incidents = scene.incidents().await?;
    assert_eq!(incidents.len(), 2);
    assert!(incidents.iter().all(|incident| !incident.is_red()));
    for thread in (1..=9)
        .map(|number| Pr::new(COMPILER, number))
        .chain([test])
    {
        assert_no_comment_is_doubled(&scene, &thread).await?;
    }
    Ok(())
}
