use landbot_core::{
    RepoName, Sha,
    text::spelling::{self, Claim},
};

const SHA: &str = "1a2b3c4d5e6f708192a3b4c5d6e7f8091a2b3c4d";
const TITLE: &str = "[lexer] Accept digit separators in every kind of numeric literal";

/// What a message claims, and whether it names the commit `SHA`, which landed as `TITLE (#71)`.
fn read(message: &str) -> (Option<Claim>, bool) {
    let message = message
        .replace("SHORT", &SHA[..8])
        .replace("SHA", SHA)
        .replace("CUT", &TITLE[..50])
        .replace("TITLE", TITLE);
    let (repo, sha): (RepoName, Sha) = ("o/r".parse().unwrap(), SHA.parse().unwrap());
    (
        spelling::claim(&message),
        spelling::named(&repo, &message, &repo).includes(&sha, &format!("{TITLE} (#71)")),
    )
}

#[track_caller]
fn assert_all(messages: &[&str], expected: (Option<Claim>, bool)) {
    for message in messages {
        assert_eq!(read(message), expected, "{message:?}");
    }
}

#[test]
fn reverts() {
    let naming = [
        r#"Revert "TITLE""#,
        r#"Revert "TITLE (#71)" (#80)"#,
        "Revert \"CUT… (#80)\n\n…numeric literal\"",
        r#"Revert "TITLE"#,
        r#"Revert SHORT "TITLE""#,
        "Revert commit 0123abcd and SHA",
        "Revert #70 and #71",
        "[lexer] Revert #71",
        r#"Revert "Something #71""#,
        "Reverted SHORT",
        "Back it out\n\nThis reverts commit SHA.",
        "Back it out\n\nThis reverts commit SHORT, which broke the bots",
        "Back it out\n\nThis reverts commit https://github.com/o/r/commit/SHA",
        "Back it out\n\nThis reverts commit 0123abcd.\nThis reverts commit SHA.",
        "Back it out\n\nReverts o/r#71",
        "Revert the lexer changes\n\nhttps://github.com/o/r/pull/70\nhttps://github.com/o/r/pull/71",
        "Revert \"Reland \"TITLE\"\"\n\nThis reverts commit SHA.",
        r#"Revert "reland: Something (#71)""#,
        r#"Revert "Revert "Revert "Something (#71)""""#,
    ];
    assert_all(&naming, (Some(Claim::Revert), true));
    assert_all(
        &["Revert the recent lexer work"],
        (Some(Claim::Revert), false),
    );
    let partial = [
        "Partially revert SHORT",
        r#"Revert a part of "TITLE""#,
        "Trim\n\nThis reverts a part of SHA",
    ];
    assert_all(&partial, (Some(Claim::PartialRevert), true));
}

#[test]
fn reapplies() {
    let naming = [
        r#"Reapply "TITLE""#,
        r#"Reapply "TITLE (#71)"#,
        "Reapply TITLE",
        r#"Reland "TITLE""#,
        "Reland TITLE",
        "reland: TITLE",
        "[lexer] Reland #71",
        "[lexer] Re-land - Separators (#71) (#90)",
        "Redo TITLE",
        "Restore #71",
        "TITLE (take 2)",
        "TITLE (attempt #2)",
        r#"Revert "Revert "TITLE"""#,
        "A new title\n\nThis relands SHA",
        "A new title\n\nThis relands commit SHORT with a fix",
        "A new title\n\nThis is a re-land of #71",
        "A new title\n\nA recommit of SHA",
        "A new title\n\nOriginal PR: #71\nReversion PR: #80",
        "Reapply \"TITLE\"\n\nThis reverts commit 0123abcd.",
    ];
    assert_all(&naming, (Some(Claim::Reapply), true));
    assert_all(
        &["A new title\n\nReland patch D123"],
        (Some(Claim::Reapply), false),
    );
    // With no keyword only its diff shows what it is, and the title shows where to look.
    assert_all(&["TITLE (#90)"], (None, true));
}

#[test]
fn traps() {
    assert_all(&["Other work (attempt #71)"], (Some(Claim::Reapply), false));
    assert_all(
        &[
            r#"Revert "Other work" (#71)"#,
            "Back out\n\nReverts o/other#71",
        ],
        (Some(Claim::Revert), false),
    );
    assert_all(
        &[
            "Restore the old default",
            "Reverting_iterator is new",
            "Add a test\n\n* wip\n* Revert \"wip\"",
        ],
        (None, false),
    );
}
