//! The policy's limits on what landbot reverts.

use anyhow::Result;

use crate::support::{breakage::*, scene::*};

#[tokio::test(flavor = "multi_thread")]
async fn each_scope_rule_alone_leaves_only_a_comment_that_names_it() -> Result<()> {
    let mut scene = Scene::green(OPEN).await?;
    let culprit = scene.land_typo().await?;
    scene.author.label(&culprit.pr, "keep").await?;
    scene.pass(2 * 3600);
    scene.build_unseen("logged").await?;
    for (rule, why) in [
        (
            "comment_only = [\"lib/**\"]",
            "leaves reverts in `lib/**` to people",
        ),
        (
            "on = [\"configure\", \"link\"]",
            "does not revert for this class",
        ),
        ("max_age = \"1h\"", "landed more than 1h ago"),
        ("exempt_authors = [\"author\"]", "exempts changes by author"),
        ("opt_out_label = \"keep\"", "has the label `keep`"),
    ] {
        scene.set_policy(COMPILER, &format!("{OPEN}{rule}"))?;
        scene.tick().await?;
        assert_has(
            &scene.status_on(&culprit.pr).await?,
            &[why, TYPO, "`/landbot revert`"],
        );
        scene.assert_nothing_opened().await?;
    }
    assert_eq!(scene.said_on(&culprit.pr).await?.len(), 2);

    let near_misses = "comment_only = [\"include/**\"]\non = [\"compile\"]\nmax_age = \"3h\"\nexempt_authors = [\"reviewer\"]\nopt_out_label = \"other\"";
    scene.set_policy(COMPILER, &format!("{OPEN}{near_misses}"))?;
    scene.tick().await?;
    assert!(scene.only(COMPILER, "Revert").await?.open);
    Ok(())
}
