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
            vec![("o/r#1", Declared), ("o/r#2", Declared)],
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

/// The pull requests that `body` waits for, and the lines that could not be read.
fn awaited(body: &str) -> (Vec<String>, Vec<String>) {
    let Links { links, unreadable } = read(body);
    let firm = links.iter().filter(|it| it.relation <= Follows);
    (firm.map(|it| it.to.to_string()).collect(), unreadable)
}

#[test]
fn a_dependency_counts_however_it_is_spelt() {
    let spellings = "Depends-On #12 ¦ Depends On: #12 ¦ depends_on: #12 ¦ DependsOn: #12 ¦ DEPENDS-ON : #12 ¦ \
        Depends-On:#12 ¦ Depends-On#12 ¦ Depends-On; #12 ¦ Depends-On - #12 ¦ Depends-On=#12 ¦ Depends on #12 ¦ \
        Depend-On: #12 ¦ Depnds-On: #12 ¦ Depends-Om: #12 ¦ Dpeends on #12 ¦ Dependant on: #12 ¦ Depends: #12 ¦ \
        **Depends-On:** #12 ¦ **Depends-On**: #12 ¦ _Depends-On: #12_ ¦ <b>Depends-On:</b> #12 ¦ \
        ## Depends-On: #12 ¦ ## Depends on\n#12 ¦ ## Dependencies\n\n- #12\n\n## Testing\n- Like #5 ¦ \
        ## Depends on\nThe change in #12. ¦ * Depends-On: #12 ¦ 1. Depends-On: #12 ¦ - a\n  - Depends-On: #12 ¦ \
        - [ ] Depends-On: #12 ¦ - [x] Depends on #12 ¦ Depends-On:\n- [ ] #12 ¦ Depends-On:\n#12\nFixes #5 ¦ \
        Depends-On: `#12` ¦ Depends-On: `o/r#12` ¦ `Depends-On:` #12 ¦ It depends on `#12`. ¦ \
        Ｄｅｐｅｎｄｓ－Ｏｎ：＃１２ ¦ Depends‑On：\u{a0}#12 ¦ Depends\u{200b}-On: #12 ¦ \
        Depends-On: https://github.com/o/r/issues/12 ¦ Depends-On: github.com/o/r/pull/12 ¦ \
        Depends-On: <https://github.com/o/r/pull/12> ¦ Depends-On: [the fix](https://github.com/o/r/pull/12) ¦ \
        Depends-On: GH-12 ¦ Depends-On: PR 12 ¦ Depends-On: PR #12 ¦ Depends-On: # 12 ¦ Depends-On 12 ¦ \
        Depends on PR 12. ¦ Sadly this depends on GH-12. ¦ Depends-On: #12 (for the v2 API) ¦ \
        Blocked-By: #12 ¦ Blocked by #12 ¦ Requires: #12 ¦ Requires #12 ¦ Prerequisite: #12 ¦ Waiting on #12 ¦ \
        Depends on PR: #12 ¦ ⚠️ Depends-On: #12 ¦ :warning: Note: Depends-On: #12 ¦ Fix it. Depends-On: #12 ¦ \
        Text<br>Depends-On: #12 ¦ <p>Depends-On: #12</p> ¦ <!-- hint --> Depends-On: #12 ¦ \
        <details>\nDepends-On: #12\n</details> ¦ | Depends on | #12 | ¦ Do not merge before #12 ¦ \
        Please don't merge this until #12 is in. ¦ Depends on #12. Fixes #5. ¦ A stray ` here.\nIt depends on #12.";
    let missed: Vec<_> = (spellings.split(" ¦ "))
        .map(|body| (body, awaited(body)))
        .filter(|(_, found)| *found != (vec!["o/r#12".to_owned()], vec![]))
        .collect();
    assert_eq!(missed, []);
}

#[test]
fn every_item_of_a_list_of_dependencies_counts() {
    for body in [
        "Depends-On: #1, 2 and tests#3",
        "Depends-On: #1,\n#2, o/tests #3",
        "Depends-On：#1、#2、tests#3",
        "Depends-On:\n\n1. #1\n2. the parser, in GH-2\n3. `o/tests#3`\n\nFixes #5",
        "- Depends-On: #1\n  - #2\n  - tests#3\n- Fixes #5",
    ] {
        let expected = ["o/r#1", "o/r#2", "o/tests#3"].map(str::to_owned);
        assert_eq!(awaited(body), (expected.into(), vec![]), "{body:?}");
    }
}

#[test]
fn only_a_line_that_is_written_as_a_trailer_queues_the_other() {
    for (body, relation) in [
        ("Depends-On #1", Declared),
        ("**depends on:** #1", Declared),
        ("Depends on #1", Follows),
        ("Blocked-By: #1", Follows),
        ("Needed-By #1", Precedes),
        ("Blocks: #1", Precedes),
        ("Dependents: #1", Precedes),
        ("Required by #1", Precedes),
    ] {
        assert_eq!(read(body).links[0].relation, relation, "{body:?}");
    }
}

#[test]
fn a_line_that_is_plainly_a_dependency_and_cannot_be_read_is_reported() {
    for line in [
        "Depends-On the other one",
        "Depends on: the clang change",
        "Depnds-On: #twelve",
        "Depends-On: #",
        "Depends-On: TBD",
        "Depends on D123456",
        "Depends on https://reviews.example.org/123",
        "Depends-On: #1, https://reviews.example.org/123",
        "Blocked-By: the parser",
        "Requires: the other PR",
    ] {
        assert_eq!(read(line).unreadable, [line]);
    }
    let list = read("Depends-On:\n- #1\n- the other one");
    assert_eq!(list.unreadable, ["the other one"]);
}

#[test]
fn what_is_not_meant_as_a_dependency_is_none() {
    let bodies = "Depends-On: None. ¦ Depends-On: n/a ¦ Depends-On: nothing (it was #12) ¦ Depends-On:\nFixes #12 ¦ \
        - Depends-On:\n- Fixes #12 ¦ ## Depends on\n<!-- #12 -->\n## Fixes\n#12 ¦ Does not depend on #12 ¦ \
        No longer Depends-On: #12 ¦ Not blocked by #12 ¦ ~~Depends-On: #12~~ ¦ <del>Depends-On: #12</del> ¦ \
        > Depends-On #12 ¦ <blockquote>Depends-On: #12</blockquote> ¦ <pre>\nDepends-On: #12\n</pre> ¦ \
        Text.\n\n    Depends-On: #12 ¦ <!--\n\nDepends-On: #12\n\n--> ¦ <code>Depends-On: #12</code> ¦ \
        `Depends-On:` lines are read now, as #12 asked. ¦ Requires: CMake 3.20 ¦ Requires 3 more bytes. ¦ \
        Dependencies:\n- zlib 1.3, from https://zlib.example.org ¦ Depends: libfoo (>= 2) ¦ \
        Depends on the target. ¦ The size\ndepends on\nthe target. ¦ depends_on is a key of the file. ¦ \
        Expands on #12 ¦ Deprecates #12 ¦ Fixes https://github.com/o/r/issues/12";
    let wrong: Vec<_> = (bodies.split(" ¦ "))
        .map(|body| (body, awaited(body)))
        .filter(|(_, found)| *found != (vec![], vec![]))
        .collect();
    assert_eq!(wrong, []);
}
