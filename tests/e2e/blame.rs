//! `landbot blame --log`, as a user meets it.

use serde_json::{Value, json};

use crate::support::{
    process::{landbot, run},
    repo::{Desk, edit},
    scene::assert_has,
};

const BUILD: &str = "cc -fsyntax-only src/sum.c";
const SUM: &str = "int total;\n\nint sum(int more) {\n  return total + more;\n}\n";

/// `app`, whose last three commits are a typo between two harmless ones.
fn desk() -> Desk {
    let desk = Desk::new();
    let typo = SUM.replace("return total", "return subtotal");
    desk.repo(
        "app",
        &[
            edit(0, "Start", &[("docs/notes.h", "int one;\n")]),
            edit(1, "Add a sum", &[("src/sum.c", SUM)]),
            edit(2, "Note more", &[("docs/notes.h", "int two;\n")]),
            edit(3, "Use the subtotal", &[("src/sum.c", &typo)]),
            edit(4, "Note yet more", &[("docs/notes.h", "int three;\n")]),
        ],
    );
    desk.fail("app", BUILD);
    desk
}

#[track_caller]
fn assert_typo(desk: &Desk, blame: &Value) {
    assert_eq!(
        json!([
            blame["verdict"],
            blame["class"],
            blame["suspects"][0]["sha"]
        ]),
        json!(["culprit", "compile", desk.sh("app", "git rev-parse HEAD~1")]),
        "{blame:#}"
    );
}

#[tokio::test]
async fn it_names_the_culprit_in_text_and_in_json() {
    let desk = desk();
    let text = desk.blame("app", &["HEAD~3..HEAD"]).await.ok();
    let short = desk.sh("app", "git rev-parse --short=7 HEAD~1");
    assert_has(
        &text,
        &[
            "compile: src/sum.c:4",
            &format!("culprit {short}"),
            "Use the subtotal",
            "Of the 3 commits",
        ],
    );
    assert!(!text.contains('\x1b') && !text.contains("Note"), "{text}");

    let blame = desk.blame("app/src", &["HEAD~3..", "--json"]).await.json();
    assert_typo(&desk, &blame);
    assert_eq!(blame["suspects"][0]["repo"], ".");
    assert!(blame["suspects"][0]["evidence"][0]["text"].is_string());
}

#[tokio::test]
async fn it_reads_the_log_from_standard_input() {
    let desk = desk();
    let mut command = landbot(&desk.path(""));
    command.args(["blame", "--log", "-", "app:HEAD~3..HEAD", "--json"]);
    command.stdin(std::fs::File::open(desk.path("log")).unwrap());
    assert_typo(&desk, &run(&mut command).await.json());
}

#[tokio::test]
async fn a_log_with_no_error_blames_nobody() {
    let desk = desk();
    desk.sh("", "echo 'all is well' > log");
    let blame = desk
        .blame("app", &["HEAD~3..", "--json", "--verify", "touch ~/ran"])
        .await
        .json();
    assert_eq!(
        json!([blame["verdict"], blame["suspects"]]),
        json!(["none", []])
    );
    assert!(!desk.path("ran").exists());
}

#[tokio::test]
async fn a_use_is_not_blamed_for_a_later_rename_in_another_repository() {
    let user = "#include <doors.h>\nint width(void) { return span; }\n";
    for (renamed, verdict) in [(1, "culprit"), (3, "suspects")] {
        let desk = Desk::new();
        let header = |date, text| edit(date, "Name the width", &[("doors.h", text)]);
        desk.repo(
            "lib",
            &[header(0, "int span;\n"), header(renamed, "int reach;\n")],
        );
        desk.repo(
            "app",
            &[
                edit(0, "Start", &[("a.c", "#include <doors.h>\n")]),
                edit(2, "Use the width", &[("a.c", user)]),
            ],
        );
        desk.fail("app", "cc -fsyntax-only -I../lib a.c");
        let ranges = ["lib:HEAD~..", "app:HEAD~..", "--json"];
        let blame = desk.blame("", &ranges).await.json();
        let repos = [0, 1].map(|rank| &blame["suspects"][rank]["repo"]);
        assert_eq!(json!(repos), json!(["app", "lib"]), "{blame:#}");
        assert_eq!(blame["verdict"], verdict, "{blame:#}");
    }
}

#[tokio::test]
async fn it_says_which_of_two_repositories_has_the_culprit() {
    let desk = desk();
    let notes = |date, text| edit(date, "Note", &[("notes.md", text)]);
    desk.repo("suite", &[notes(0, "one\n"), notes(3, "two\n")]);
    for suite in ["suite:good..main", "suite:main..main"] {
        let blame = desk
            .blame("", &[suite, "app:HEAD~3..HEAD", "--json"])
            .await
            .json();
        assert_typo(&desk, &blame);
        assert_eq!(blame["suspects"][0]["repo"], "app");
    }
    assert_has(
        &desk.blame("", &["suite:good..", "app:HEAD~3.."]).await.ok(),
        &[" in app "],
    );
}

#[tokio::test]
async fn it_blames_and_verifies_in_every_kind_of_checkout() {
    for make in [
        "git -C app worktree add -q ../copy",
        "git clone -q --no-local --depth=4 app copy",
        "git clone -q --bare app copy",
        "git clone -q --sparse app copy; git -C copy sparse-checkout set --sparse-index docs",
        "git clone -q --no-local --filter=blob:none app copy; git -C copy log -p HEAD~3.. -- src",
    ] {
        let desk = desk();
        desk.sh("", make);
        assert_typo(
            &desk,
            &desk.blame("copy", &["HEAD~3..", "--json"]).await.json(),
        );
        let whole = format!("git log > /dev/null && test -f docs/notes.h && {BUILD}");
        let verified = desk
            .blame("copy", &["HEAD~3..", "--json", "--verify", &whole])
            .await
            .json();
        assert_typo(&desk, &verified);
        assert_eq!(
            verified["rebuilds"].as_array().map(Vec::len),
            Some(2),
            "{make}"
        );
    }
}

#[tokio::test]
async fn a_checkout_that_lacks_something_is_told_what_to_fetch() {
    let desk = desk();
    desk.sh(
        "",
        "git clone -q --no-local --filter=blob:none app blobless",
    );
    desk.blame("blobless", &["HEAD~3.."])
        .await
        .fails(1, &["git log -p"]);
    desk.sh("blobless", "git log -p HEAD~3.. -- src");
    let ran = desk.blame("blobless", &["HEAD~3.."]).await;
    assert_has(&ran.err, &["warning: ", "docs/notes.h"]);
    assert_has(&ran.ok(), &["culprit"]);

    desk.sh("", "git clone -q --no-local --depth=2 app shallow");
    desk.blame("shallow", &["HEAD~3.."])
        .await
        .fails(2, &["fetch --unshallow"]);
}

#[tokio::test]
async fn a_wrong_call_is_refused_in_one_line() {
    let desk = desk();
    for (arguments, words) in [
        (&["HEAD..HEAD~3"][..], "reversed"),
        (&["HEAD..main"], "empty"),
        (&["nonesuch..HEAD"], "no commit `nonesuch`"),
        (&["HEAD~3"], "not a range"),
        (&["HEAD~3...HEAD"], "not a range"),
        (&["../tmp:good..main"], "not in a git repository"),
        (&["good..HEAD~2", "HEAD~2..HEAD"], "two ranges"),
        (&["good..", "--verify", " "], "needs a command"),
    ] {
        desk.blame("app", arguments).await.fails(2, &[words]);
    }
    let bare = [
        "blame",
        "http://127.0.0.1:1/#/builders/1/builds/2",
        "--verify",
        "make",
    ];
    run(landbot(&desk.path("app")).args(bare))
        .await
        .fails(2, &["--log"]);
    desk.sh("", "rm log");
    desk.blame("app", &["good.."])
        .await
        .fails(2, &["cannot read"]);
}
