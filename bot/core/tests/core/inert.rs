use landbot_core::{
    command,
    text::{block, code, defuse, link, prose},
};
use pulldown_cmark::{Event, Parser, Tag};

const PIECES: [&str; 19] = [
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
        let start = landbot_core::text::cut(text, longest);
        assert!(
            start.len() <= longest && start.ends_with(end),
            "{longest}: {start:?}"
        );
    }
}
