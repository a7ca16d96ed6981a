use landbot_core::text::links::{self, Links, Relation::*};

fn read(body: &str) -> Links {
    links::read(&"o/r#100".parse().unwrap(), body)
}

#[test]
fn what_a_description_says_of_others() {
    for (body, expected) in [
        ("Depends-On: o/tests#1", vec![("o/tests#1", Declared)]),
        (
            "Text.\r\n\r\ndepends-on:  #1, tests#2\r\nNeeded-By: #3",
            vec![
                ("o/r#1", Declared),
                ("o/r#3", Precedes),
                ("o/tests#2", Declared),
            ],
        ),
        ("Depends-On: 7", vec![("o/r#7", Declared)]),
        (
            "- Depends-On: https://github.com/o/tests/pull/1/files",
            vec![("o/tests#1", Declared)],
        ),
        (
            "This depends on #1 and #2. See also #3.",
            vec![("o/r#1", Follows), ("o/r#2", Follows), ("o/r#3", Mention)],
        ),
        (
            "It depends on the clang change in\nhttps://github.com/o/c/pull/1.",
            vec![("o/c#1", Follows)],
        ),
        (
            "Depends on:\n- #1\n- #2",
            vec![("o/r#1", Follows), ("o/r#2", Follows)],
        ),
        ("Should land after PR#1", vec![("o/r#1", Follows)]),
        (
            "Enable the test after o/c#1",
            vec![("o/c#1", LooselyFollows)],
        ),
        ("Must be merged before #1", vec![("o/r#1", Precedes)]),
        ("Companion PR: o/tests#1", vec![("o/tests#1", Companion)]),
        (
            "This accompanies [the fix](https://github.com/o/c/pull/1)",
            vec![("o/c#1", Companion)],
        ),
        (
            "o/tests#1 is the companion of this.",
            vec![("o/tests#1", Companion)],
        ),
        ("This doesn't depend on #1.", vec![("o/r#1", Mention)]),
        (
            "It depends on the target. Fixes #1",
            vec![("o/r#1", Mention)],
        ),
        ("Like #1. Depends on #1.", vec![("o/r#1", Follows)]),
        ("This is attempt #2, and is #100.", vec![]),
        (
            "<!-- Depends-On: #1 -->\n\n> Depends-On: #2\n\n```\nDepends-On: #3\n```\n`Depends-On: #4`",
            vec![],
        ),
    ] {
        let found: Vec<_> = read(body)
            .links
            .into_iter()
            .map(|link| (link.to.to_string(), link.relation))
            .collect();
        let expected: Vec<_> = expected
            .into_iter()
            .map(|(to, relation)| (to.to_owned(), relation))
            .collect();
        assert_eq!(found, expected, "{body:?}");
    }
}

#[test]
fn a_declared_dependency_that_names_nothing_is_not_passed_over() {
    assert_eq!(
        read("Depends-On: the other one").unreadable,
        ["Depends-On: the other one"]
    );
    assert_eq!(read("Depends-On: none"), Links::default());
}
