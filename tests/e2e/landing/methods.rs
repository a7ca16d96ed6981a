//! Squashes, rebases and merge commits, on any default branch.

use anyhow::Result;

use crate::support::{
    assert_within_contract,
    breakage::{RIGHT, TYPO, with_volume},
    scene::{COMPILER, MERGE, SOURCE, Scene, assert_has},
};

/// A change of two authors lands, soaks in vain, is reverted and comes back, and then its dependent lands.
/// `commits` is how many it lands as: on the branch's first-parent line, and in all.
async fn goes_out_and_back(allowed: &[&str], key: &str, commits: [usize; 2]) -> Result<()> {
    let policy = format!("{key}\n[[soak]]\npaths = ['lib/']\nbuilders = ['logged']\n{MERGE}");
    let mut scene = Scene::new(&policy, "").await?;
    scene.github.set_merge_methods(COMPILER, allowed)?;
    scene.github.rename_default_branch(COMPILER, "master")?;
    scene.restart().await?;
    assert!(scene.build("logged").await?);
    let start = scene.tip(COMPILER);

    let (author, helper) = (scene.author.clone(), scene.neighbour.clone());
    let signed = "Add volume\n\nSigned-off-by: author <author@example.org>";
    (author.commit(COMPILER, "topic", signed, &[(SOURCE, &with_volume(TYPO))])).await?;
    (helper.commit(
        COMPILER,
        "topic",
        "Describe it",
        &[("docs/volume", "Three sides.\n")],
    ))
    .await?;
    let body = "Boxes have one.\n\n<!-- Say why. -->";
    let pr = author
        .open_pr(COMPILER, "topic", "Measure volumes", body)
        .await?;
    scene.reviewer.approve(&pr).await?;
    let dependent = super::change(&scene, "dependent", "Depends-On: #1").await?;
    scene.say(&dependent, "land").await?;
    let landed = format!("{start}..master");
    for (count, option) in commits.into_iter().zip(["--first-parent", "--all-match"]) {
        let log = scene
            .git(COMPILER, &["log", "--oneline", option, &landed])
            .await?;
        assert_eq!(log.lines().count(), count, "{log}");
    }
    assert_credits(&scene, &landed).await?;

    let broken = scene.tip(COMPILER);
    scene.fail_twice().await?;
    scene.tick().await?;
    assert_eq!(scene.git(COMPILER, &["diff", &start, "master"]).await?, "");
    let message = scene.git(COMPILER, &["log", "-1", "--format=%B"]).await?;
    assert_has(
        &message,
        &["Revert \"Measure volumes (#1)\"", TYPO, "\nSee http://"],
    );
    assert!(
        !message.contains("git -C") && !message.contains("]("),
        "{message}"
    );

    let (reverted, draft) = (scene.tip(COMPILER), scene.only(COMPILER, "Reapply").await?);
    assert_eq!(
        scene
            .git(COMPILER, &["diff", &broken, &draft.head_sha])
            .await?,
        ""
    );
    let fixed = format!("{}\n\nThe name is now spelt right.", draft.body);
    assert!(scene.build("logged").await?);
    author.set_body(&draft.pr, &fixed).await?;
    scene.mend(&draft, &[(SOURCE, &with_volume(RIGHT))]).await?;
    assert_has(&scene.status_on(&pr).await?, &["**Reapplied**"]);
    let back = format!("{reverted}..master");
    assert_credits(&scene, &back).await?;
    assert_has(
        &scene.git(COMPILER, &["log", &back]).await?,
        &["Boxes have one."],
    );

    assert!(!scene.is_merged(&dependent).await?);
    assert!(scene.build("logged").await?);
    assert!(scene.is_merged(&dependent).await?);
    assert_eq!(scene.bot_prs(COMPILER).await?.len(), 2);
    assert_within_contract(&scene.github);
    Ok(())
}

/// Git itself finds both authors and the sign-off in these commits, and nothing hidden.
async fn assert_credits(scene: &Scene, range: &str) -> Result<()> {
    let format = "--format=Co-authored-by: %an <%n%(trailers:only)";
    assert_has(
        &scene.git(COMPILER, &["log", format, range]).await?,
        &[
            "Co-authored-by: author <",
            "Co-authored-by: neighbour <",
            "Signed-off-by: author <",
        ],
    );
    assert!(
        !scene
            .git(COMPILER, &["log", range])
            .await?
            .contains("Say why")
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn it_squashes_where_it_may() -> Result<()> {
    goes_out_and_back(&["merge", "rebase", "squash"], "", [1, 1]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_rebases_where_it_may_not_squash() -> Result<()> {
    goes_out_and_back(&["merge", "rebase"], "", [2, 2]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_makes_merge_commits_if_the_policy_says_so() -> Result<()> {
    goes_out_and_back(&["merge", "squash"], "merge_method = 'merge'", [1, 3]).await
}

#[tokio::test(flavor = "multi_thread")]
async fn it_follows_a_default_branch_that_is_renamed() -> Result<()> {
    let mut scene = Scene::new("", "").await?;
    scene.github.set_merge_methods(COMPILER, &["merge"])?;
    scene.github.rename_default_branch(COMPILER, "trunk")?;
    scene.tick_in_trouble().await?;
    scene.set_policy(COMPILER, "approval = 'none'")?;
    let pr = (scene.propose_as(&scene.author, COMPILER, "Note", "", &[("note", "text\n")])).await?;
    let plan = scene
        .cli(&["plan", &pr.to_string(), "--json"])
        .output()
        .await?;
    let plan: serde_json::Value = serde_json::from_slice(&plan.stdout)?;
    assert_eq!(plan["steps"][0]["ready"], true, "{plan}");
    scene.say(&pr, "land").await?;
    assert!(scene.is_merged(&pr).await?);
    Ok(())
}
