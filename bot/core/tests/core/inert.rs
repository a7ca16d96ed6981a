use landbot_core::{
    command,
    text::{block, code, cut, defuse, fold, link, link_incidents, prose},
};
use pulldown_cmark::{Event, Parser, Tag};

const PIECES: [&str; 21] = [
    "@name",
    "@org/team",
    "Fixes #1",
    "closes: o/r#2",
    "/cherry-pick abc",
    "/landbot land",
    "`",
    "``",
    "```",
    "\n",
    "\r\n",
    " ",
    "<b>",
    "<!--",
    "[x](http://x)",
    "**",
    "_a_b_",
    "a__b_c__d",
    "\\",
    "\x1b[2J",
    "é",
];

#[test]
fn no_mix_of_hostile_text_comes_alive() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let pieces: Vec<&str> = (0..random.usize(1..8))
            .map(|_| PIECES[random.usize(..PIECES.len())])
            .collect();
        let text = pieces.join(" ");
        for safe in [
            code(&text),
            prose(&text),
            block(&[text.clone(), text.clone()]),
        ] {
            let comment = format!(
                "Before.\n\n{}{safe}\n\nAfter.",
                if safe.contains('\n') { "" } else { "Said: " }
            );
            for live in [
                "@name",
                "@org",
                "Fixes #",
                "closes:",
                "/cherry-pick",
                "\x1b",
            ] {
                assert!(!comment.contains(live), "{comment:?}");
            }
            assert_eq!(command::parse(&comment), None);
            let events: Vec<Event<'_>> = Parser::new(&comment).collect();
            let is_plain = |event: &Event<'_>| {
                matches!(
                    event,
                    Event::Text(_)
                        | Event::Code(_)
                        | Event::End(_)
                        | Event::Start(Tag::Paragraph | Tag::CodeBlock(_))
                )
            };
            assert!(events.iter().all(is_plain), "{comment:?}: {events:?}");
            assert_eq!(
                events[events.len() - 2],
                Event::Text("After.".into()),
                "{comment:?}"
            );
        }
    }
}

#[test]
fn harmless_text_is_left_as_it_is() {
    for text in [
        "[HIP] Fix a leak (#244)",
        "/usr/include/stdio.h:3: error",
        "A Name <name@example.org>",
        "a / b",
        "prefix #3",
    ] {
        assert_eq!(defuse(text), text);
    }
}

#[test]
fn only_a_plain_web_address_is_linked() {
    assert_eq!(
        link("b", "https://lab.example/#/builders/1"),
        "[`b`](https://lab.example/#/builders/1)"
    );
    assert_eq!(link("b", "javascript:alert(1)"), "`b`");
    assert_eq!(link("b", "https://x) @name"), "`b`");
}

#[test]
fn a_cut_leaves_no_block_open() {
    let text = "One.\n\n```text\ntwo\n\nthree\n```\n\n- föur\n- five";
    for (longest, end) in [
        (3, ""),
        (20, "One."),
        (32, "three\n```"),
        (41, "- föur"),
        (99, "- five"),
    ] {
        let start = cut(text, longest);
        assert!(
            start.len() <= longest && start.ends_with(end),
            "{longest}: {start:?}"
        );
    }
}

#[test]
fn a_cut_never_ends_inside_a_fold() {
    let text = format!("One.\n\n{}\n\nFour.", fold("More", "Two.\n\nThree."));
    let fold_ends = text.find("\n\nFour").unwrap();
    assert_eq!(cut(&text, fold_ends - 1), "One.");
    assert_eq!(cut(&text, fold_ends + 2), &text[..fold_ends]);
    assert_eq!(cut(&text, text.len()), text);
}

#[test]
fn an_address_in_a_sentence_keeps_its_underscores() {
    let sentence = "it fails in https://github.com/acme/my_repo/actions/runs/1";
    assert_eq!(prose(sentence), sentence);
}

#[test]
fn an_incident_is_linked_to_its_page_except_in_code() {
    let text = "It failed (incident 20250505-12), not `incident 20250505-1`.\n\n```text\nincident 20250505-2\n```";
    assert_eq!(
        link_incidents(text, |id| Some(format!("https://bot.test/incidents/{id}"))),
        text.replace(
            "incident 20250505-12",
            "[incident 20250505-12](https://bot.test/incidents/20250505-12)"
        )
    );
    assert_eq!(link_incidents(text, |_| None), text);
}
