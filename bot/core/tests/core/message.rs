//! Descriptions as commit messages.

use landbot_core::{
    model::PullCommit,
    text::{
        defuse,
        message::{Message, without_hidden, without_skip_ci},
    },
};

#[test]
fn what_github_hides_is_left_out() {
    for (description, landed) in [
        ("<!-- a -->\r\nText\r\n", "Text"),
        ("One\n\n<!--\na\n\nb\n-->\n\nTwo", "One\n\nTwo"),
        ("One <!-- a --> two<!-- b -->.", "One two."),
        ("One\n<!-- a --><!-- b -->\nTwo", "One\nTwo"),
        ("One\n\n<!-- never closed\n\nTwo", "One"),
        (
            "<details>\n<!-- a\n\nb -->\n</details>",
            "<details>\n</details>",
        ),
        (
            "`<!-- a -->`\n\n```\n<!-- b -->\n```",
            "`<!-- a -->`\n\n```\n<!-- b -->\n```",
        ),
        (
            "[//]: # (Say why.)\nOne\n\n[//]: # \"a\"\n[comment]: <> (b)\n\nTwo",
            "One\n\nTwo",
        ),
        (
            "See [1].\n[a]: # (shown)\n\n[1]: #12\n\n    [//]: # (code)",
            "See [1].\n[a]: # (shown)\n\n[1]: #12\n\n    [//]: # (code)",
        ),
        ("    code\n\né<!-->é", "    code\n\néé"),
    ] {
        assert_eq!(without_hidden(description), landed);
    }
}

#[test]
fn no_request_to_skip_ci_survives() {
    for request in [
        "[skip ci]",
        "[CI Skip]",
        "[no ci]",
        "[skip actions]",
        "[actions skip]",
        "[skip-ci]",
        "***NO_CI***",
        "skip-checks:true",
        "[skip [no ci] ci]",
    ] {
        assert_eq!(without_skip_ci(&format!("Add {request} it")), "Add it");
        assert!(!defuse(request).contains(request));
    }
    assert_eq!(without_skip_ci("[ci] Skip a test"), "[ci] Skip a test");
}

#[test]
fn credits_join_the_trailers_that_are_there() {
    for (description, landed) in [
        ("Co-Authored-By: A <a@b>", "Co-authored-by: A <a@b>"),
        (
            "Text\nSigned-off-by: A <a@b>\nReviewed-by: C <c@d>\nsigned-off-by: Al <A@B>\n\nChange-Id: I1",
            "Text\n\nChange-Id: I1\nReviewed-by: C <c@d>\nSigned-off-by: A <a@b>",
        ),
        (
            "```\nSigned-off-by: A <a@b>\n```",
            "```\nSigned-off-by: A <a@b>\n```",
        ),
    ] {
        assert_eq!(Message::of(description).to_string(), landed);
    }
}

#[test]
fn each_other_person_who_wrote_a_commit_is_a_co_author_once() {
    let commit = |author: &str, login: Option<&str>, parents| PullCommit {
        sha: "a".repeat(40).parse().unwrap(),
        message: "Work\n\nCo-authored-by: Me <me@home>".to_owned(),
        author: author.to_owned(),
        login: login.map(|it| it.to_owned().into()),
        parents: vec!["b".repeat(40).parse().unwrap(); parents],
    };
    let commits = [
        commit("Me <me@home>", Some("me"), 1),
        commit("You <you@home>", Some("you"), 1),
        commit("You <you@work>", Some("you"), 1),
        commit("Guest <guest@away>", None, 1),
        commit("Format <format@ci>", Some("format[bot]"), 1),
        commit("Updater <updater@home>", Some("updater"), 2),
    ];
    let mut message = Message::of("Text");
    message.credit(&commits, &"me".to_owned().into());
    assert_eq!(
        message.to_string(),
        "Text\n\nCo-authored-by: You <you@home>\nCo-authored-by: Guest <guest@away>"
    );
}
