//! What the revert says, and how it lands.

use anyhow::Result;
use landbot_sandbox::{Conclusion, MAIN};

use crate::support::{assert_within_contract, breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn a_revert_says_what_broke_and_how_to_see_it() -> Result<()> {
    let mut scene = Scene::green(&format!("{OPEN}labels = [\"no-review\"]")).await?;
    scene.innocent(COMPILER).await?;
    let culprit = scene.land_typo().await?;
    scene.innocent(TESTS).await?;
    let built = scene.innocent(COMPILER).await?;
    assert!(!scene.build("logged").await?);

    let revert = scene.only(COMPILER, "Revert").await?;
    assert_eq!(revert.title, "Revert \"Add volume (#1)\"");
    assert_eq!(revert.labels, ["no-review"]);
    assert_eq!(
        revert.head_branch,
        format!(
            "landbot/revert-{}",
            culprit.sha.parse::<landbot_core::Sha>()?.short()
        )
    );
    assert_has(
        &revert.body,
        &[
            &format!("This reverts commit {}.", culprit.sha),
            "Reverts acme/compiler#1",
            "lib/shape.c:15:17: error:",
            TYPO,
            "/acme/compiler/actions/runs/",
            "Of the 4 commits, only",
            &format!("git -C compiler checkout {built}"),
            &format!("git -C tests checkout {}", scene.tip(TESTS)),
            "Build compiler",
        ],
    );
    assert!(!revert.body.contains('@'), "{}", revert.body);
    assert_eq!(
        scene
            .git(
                COMPILER,
                &["show", &format!("{}:{SOURCE}", revert.head_sha)]
            )
            .await?,
        SOURCE_TEXT
    );
    assert_has(
        &scene.status_on(&revert.pr).await?,
        &["`/landbot land`", "needs no approval"],
    );

    // Neither another red build nor a restart tells anyone twice.
    scene.restart().await?;
    assert!(!scene.build("logged").await?);
    scene.only(COMPILER, "Revert").await?;
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), 2);
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &["@author @reviewer ", "acme/compiler#2 reverts it"],
    );
    assert_has(
        &scene.status_on(&culprit.pr).await?,
        &["**Blamed.**", TYPO, "/landbot hold"],
    );
    assert_within_contract(&scene.github);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn each_mode_goes_one_step_further() -> Result<()> {
    let (mut scene, culprit) = Scene::red("[revert]\nmode = \"observe\"").await?;
    assert_eq!(
        scene.incidents().await?[0]
            .culprit()
            .map(|it| it.sha.to_string()),
        Some(culprit.sha.clone())
    );
    scene.assert_silent_on(&culprit.pr).await?;
    scene.assert_nothing_opened().await?;

    scene.set_policy(COMPILER, "[revert]\nmode = \"comment\"")?;
    scene.tick().await?;
    assert_has(
        &scene.notice_on(&culprit.pr).await?,
        &["@author", "leaves reverts to people"],
    );
    scene.assert_nothing_opened().await?;

    scene.set_policy(COMPILER, OPEN)?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);

    scene.set_policy(COMPILER, MERGE)?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.merged_as.is_some());
    assert_eq!(scene.file(COMPILER, SOURCE).await?, SOURCE_TEXT);
    assert_has(
        &scene
            .git(COMPILER, &["log", "-1", "--format=%B", MAIN])
            .await?,
        &[
            "Revert \"Add volume (#1)\" (#2)\n",
            &format!("This reverts commit {}", culprit.sha),
        ],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn only_a_true_revert_skips_review_checks_and_the_freeze() -> Result<()> {
    let policy = format!(
        "checks = [\"slow\"]\n{OPEN}[[freeze]]\nfrom = 2000-01-01T00:00:00Z\nuntil = 2999-01-01T00:00:00Z\nreason = \"release\""
    );
    let (mut scene, culprit) = Scene::red(&policy).await?;
    let revert = scene.only(COMPILER, "Revert").await?.pr;
    let body = format!("This reverts commit {}.", culprit.sha);
    let files = [(SOURCE, SOURCE_TEXT), ("lib/extra.c", "int extra;\n")];
    let impostor = scene
        .propose_as(
            &scene.neighbour,
            COMPILER,
            "Revert \"Add volume (#1)\"",
            &body,
            &files,
        )
        .await?;
    scene.github.require_checks(COMPILER, &["enforced"])?;
    scene.reviewer.command(&impostor, "/landbot land").await?;
    scene.say(&revert, "land").await?;
    assert_has(
        &scene.status_on(&impostor).await?,
        &["needs an approval", "`slow`", "frozen"],
    );
    assert!(!scene.is_merged(&revert).await?);
    let status = scene.status_on(&revert).await?;
    assert!(
        !["approval", "slow", "frozen"]
            .iter()
            .any(|word| status.contains(word)),
        "{status}"
    );

    scene
        .github
        .report_check(&revert, "enforced", Conclusion::Success)?;
    scene.tick().await?;
    assert!(scene.is_merged(&revert).await?);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_contact_hears_once_of_a_revert_that_nobody_lands() -> Result<()> {
    let mut scene = Scene::green(&format!(
        "contact = \"acme/tests#500\"\n{OPEN}escalate_after = \"3h\""
    ))
    .await?;
    let contact = scene.neighbour.open_issue(TESTS, "Builders", "").await?;
    scene.land_typo().await?;
    scene.build("logged").await?;
    scene.after_hours(2).await?;
    scene.assert_silent_on(&contact).await?;
    scene.after_hours(2).await?;
    scene.after_hours(4).await?;
    let said = scene.said_on(&contact).await?;
    assert_eq!(said.len(), 1);
    assert_has(
        &said[0],
        &["acme/compiler#2 has been open for more than 3h"],
    );
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_500_after_every_write_doubles_nothing() -> Result<()> {
    let mut scene = Scene::green(&format!("{MERGE}labels = [\"no-review\"]")).await?;
    let culprit = scene.land_typo().await?;
    scene.build_unseen("logged").await?;
    scene.github.fail_after_writes(usize::MAX);
    for _ in 0..20 {
        scene.tick_in_trouble().await?;
        if !scene.opened(COMPILER, "Reapply").await?.is_empty() {
            break;
        }
    }
    scene.tick_in_trouble().await?;
    scene.github.fail_after_writes(0);
    scene.tick().await?;

    let (revert, draft) = (
        scene.only(COMPILER, "Revert").await?,
        scene.only(COMPILER, "Reapply").await?,
    );
    assert_eq!(revert.merged_as, Some(scene.tip(COMPILER)));
    assert_eq!(revert.labels, ["no-review"]);
    for (pr, comments) in [(&culprit.pr, 3), (&revert.pr, 1), (&draft.pr, 1)] {
        let said = scene.said_on(pr).await?;
        assert_eq!(said.len(), comments, "{said:#?}");
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn titles_and_logs_stay_inert() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let line = format!("{TYPO} /* @victim Fixes #1 /cherry-pick abc ``` <img src=x> */");
    let title = "Thank @victim, /cherry-pick abc ``` <img src=x> fixes #1";
    let culprit = scene
        .land(COMPILER, title, "", &[(SOURCE, &with_volume(&line))])
        .await?;
    scene.build("logged").await?;
    let revert = scene.only(COMPILER, "Revert").await?;
    let mut texts = scene.said_on(&culprit.pr).await?;
    assert_has(&revert.body, &["````text\n", "<img src=x>"]);
    scene.say(&revert.pr, "land").await?;

    let draft = scene.only(COMPILER, "Reapply").await?;
    for pr in [&culprit.pr, &revert.pr, &draft.pr] {
        texts.extend(scene.said_on(pr).await?);
    }
    texts.extend([revert.body, draft.body]);
    for text in &texts {
        let html = pulldown_cmark::Parser::new(text).filter_map(|event| match event {
            pulldown_cmark::Event::Html(html) | pulldown_cmark::Event::InlineHtml(html) => {
                Some(html)
            }
            _ => None,
        });
        assert!(
            html.into_iter()
                .all(|html| html.starts_with("<!-- landbot")),
            "{text}"
        );
    }
    texts.extend([
        revert.title,
        draft.title,
        scene
            .git(COMPILER, &["log", "-1", "--format=%B", MAIN])
            .await?,
    ]);
    for text in texts {
        let live = ["@victim", "fixes #1", "/cherry-pick"];
        assert!(
            !live.iter().any(|it| text.to_lowercase().contains(it)),
            "{text}"
        );
    }
    Ok(())
}
