use landbot_core::{
    Span,
    command::{Command, Unreadable, parse},
};

fn land(with: &[&str], after: &[&str]) -> Command {
    let specs = |list: &[&str]| list.iter().map(|spec| spec.parse().unwrap()).collect();
    Command::Land {
        with: specs(with),
        after: specs(after),
    }
}

#[test]
fn commands_as_people_type_them() {
    let hold = |seconds, reason: &str| Command::Hold {
        span: Span::seconds(seconds),
        reason: reason.to_owned(),
    };
    let revert = |commits: &[&str], reason: &str| Command::Revert {
        commits: commits.iter().map(|it| it.parse().unwrap()).collect(),
        reason: reason.to_owned(),
    };
    let mute = |builder: &str, seconds, reason: &str| Command::Mute {
        builder: builder.to_owned(),
        span: Span::seconds(seconds),
        reason: reason.to_owned(),
    };
    for (comment, command) in [
        ("/landbot land", land(&[], &[])),
        (
            "LGTM, thanks!\r\n\r\n  /LandBot   Land.\r\n",
            land(&[], &[]),
        ),
        ("@landbot: land", land(&[], &[])),
        (
            "/landbot land\n\nOn Friday, someone wrote:\n> /landbot cancel",
            land(&[], &[]),
        ),
        (
            "/landbot land with #1, tests#2 and o/r#3 after 4",
            land(&["1", "tests#2", "o/r#3"], &["4"]),
        ),
        (
            "/landbot land with [the test](https://github.com/o/r/pull/3)",
            land(&["o/r#3"], &[]),
        ),
        ("/landbot hold", hold(7200, "")),
        (
            "/landbot hold 30M a fix is coming",
            hold(1800, "a fix is coming"),
        ),
        ("/landbot hold for 2 days", hold(172_800, "")),
        (
            "/landbot revert breaks `foo()` on AIX",
            revert(&[], "breaks `foo()` on AIX"),
        ),
        (
            "/landbot revert broke 2 bots, see #7",
            revert(&[], "broke 2 bots, see #7"),
        ),
        (
            "/landbot revert because def5678 needs it out",
            revert(&[], "because def5678 needs it out"),
        ),
        (
            "/landbot revert too slow, see #7",
            revert(&[], "too slow, see #7"),
        ),
        (
            "/landbot revert causes #12345",
            revert(&[], "causes #12345"),
        ),
        (
            "/landbot revert MSVC error C2065",
            revert(&[], "MSVC error C2065"),
        ),
        (
            "/landbot revert null instead of 0, see #7",
            revert(&[], "null instead of 0, see #7"),
        ),
        ("/landbot revert commit ABC1234.", revert(&["abc1234"], "")),
        (
            "/landbot revert `abc1234`, r@1234567 and https://github.com/o/r/commit/def5678#r1: too slow",
            revert(&["abc1234", "r@1234567", "o/r@def5678"], "too slow"),
        ),
        (
            "/landbot revert bf16 is wrong",
            revert(&[], "bf16 is wrong"),
        ),
        (
            "/landbot reapply Unchanged",
            Command::Reapply { unchanged: true },
        ),
        ("/landbot", Command::Help),
        ("@landbot why?", Command::Why),
        ("/landbot\u{a0}status.", Command::Status),
        (
            "/landbot Not me: it is the worker.",
            Command::NotMe {
                reason: "it is the worker".to_owned(),
            },
        ),
        ("/landbot fixing", Command::Fixing { fix: None }),
        (
            "/landbot fixing in #7",
            Command::Fixing {
                fix: "7".parse().ok(),
            },
        ),
        ("/landbot mute x86", mute("x86", 86_400, "")),
        (
            "/landbot mute `Clang 18` 3h its disk",
            mute("Clang 18", 10_800, "its disk"),
        ),
        ("/landbot mute Clang 18 1d", mute("Clang 18", 86_400, "")),
        ("/landbot mute x86 for 2 days", mute("x86", 172_800, "")),
        (
            "/landbot cancel\r\n\r\n________________\r\nFrom: A <a@example.org>\r\n\r\n/landbot land",
            Command::Cancel,
        ),
    ] {
        assert_eq!(parse(comment), Some(Ok(command)), "{comment:?}");
    }
}

#[test]
fn talk_about_a_command_is_none() {
    for comment in [
        "> /landbot land",
        "```\n/landbot land\n```",
        "~~~\n/landbot land",
        "    /landbot land",
        "`/landbot land`",
        "<!--\n/landbot land\n-->",
        "you could say /landbot land",
        "The steps:\n1. /landbot land\n2. wait",
        "The steps:\n\n- /landbot land\n\n- wait",
        "- once they agree, write\n  /landbot land",
        "Next week, write:\n<code>/landbot land</code>",
        "/landbotany land",
        "@landbot thanks",
        "@landbot shame",
        "Not yet!\r\n\r\n-----Original Message-----\r\n/landbot land",
    ] {
        assert_eq!(parse(comment), None, "{comment:?}");
    }
}

/// Comments that address landbot and are no command, each with the heart of its answer.
pub const SLIPS: &[(&str, &str)] = &[
    ("/landbot lnad", "Did you mean `/landbot land`?"),
    (
        "/landbot land once the bots are green",
        "I did not expect `once`.",
    ),
    ("/landbot land with", "A pull request is missing."),
    ("/landbot land with it", "`it` is not a pull request."),
    ("/landbot hold 2 fortnights", "`2` is not a length of time."),
    ("/landbot hold 30d", "A hold lasts at most 7d."),
    ("/landbot land\n/landbot hold", "Give one command"),
    ("/landbot land\nafter #1", "the next line"),
    ("/landbot hold until Monday", "Say how long"),
    ("/landbot skip-soak", "The reason is missing."),
    ("/landbot notme", "Did you mean `/landbot not-me`?"),
    ("/landbot mute", "The builder is missing."),
    ("/landbot mute x86 30d", "A mute lasts at most 7d."),
    ("/landbot fixing soon", "`soon` is not a pull request."),
    (
        "/landbot revert #11",
        "only the pull request that the command is on",
    ),
    (
        "@landbot revert was not needed",
        "a question or a condition",
    ),
    ("/landbot revert abc123", "not one commit's id"),
    ("/landbot revert abc1234..def5678", "not one commit's id"),
    ("/landbot revert abc1234 def567", "not one commit's id"),
    (
        "/landbot revert abc1234 if it fails",
        "a question or a condition",
    ),
    (
        "/landbot revert the commit cd4a73f, not this",
        "whether `cd4a73f` is to be",
    ),
    ("/landbot revert PR 5", "whether `5` is to be"),
    (
        "/landbot revert abc1234 and also def5678",
        "whether `def5678` is to be",
    ),
    (
        "/landbot revert this is fine, take #7 instead",
        "whether `#7` is to be",
    ),
    (
        "/landbot revert these commits: abc1234,def5678",
        "whether `abc1234` is to be",
    ),
    (
        "/landbot revert the commit abc123",
        "whether `abc123` is to be",
    ),
    (
        "/landbot revert broke AIX, and take def5678 too",
        "whether `def5678` is to be",
    ),
    (
        "/landbot revert the commit that broke it (abc1234)",
        "whether `abc1234` is to be",
    ),
    ("/landbot revert this?", "a question or a condition"),
    ("@landbot land?", "reads as a question"),
    ("/landbot unhold", "Did you mean `/landbot release`?"),
    ("/landbot unhlod", "Did you mean `/landbot release`?"),
    ("/landbot merge", "Did you mean `/landbot land`?"),
    ("@landbot merge", "Did you mean `/landbot land`?"),
    ("/landbot unland", "Did you mean `/landbot cancel`?"),
    ("/landbot unpause", "Did you mean `/landbot resume`?"),
    (
        "/landbot unmute x86",
        "Did you mean `/landbot mute BUILDER 0s`?",
    ),
    ("/landbot rerun", "Did you mean `/landbot retry`?"),
    ("/landbot reland", "Did you mean `/landbot reapply`?"),
    ("/landbot uncancel", "`/landbot help` lists the commands."),
    ("/landbot explode", "`/landbot help` lists the commands."),
];

#[test]
fn a_slip_gets_the_way_to_write_it() {
    for (comment, advice) in SLIPS {
        let Some(Err(Unreadable(why))) = parse(comment) else {
            panic!("{comment:?} was taken")
        };
        assert!(why.contains(advice), "{comment:?}: {why}");
    }
}
