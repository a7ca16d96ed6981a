use super::*;
use crate::git::fixture::Fixture;

/// The tags of the commits that the last commit of `script` undoes, given the tags that it names.
#[track_caller]
fn check(script: &str, named: &str, expected: &str) {
    let made = Fixture::new(script);
    let shas = |tags: &str| -> Vec<Sha> {
        let ids = tags.split_whitespace().map(|tag| sha(made.id(tag)));
        ids.collect::<Result<_>>().unwrap()
    };
    let ends = (made.id("HEAD~"), made.id("HEAD"));
    let found = undone(&made.repo, &Diffs::default(), ends, &shas(named)).unwrap();
    assert_eq!(found, shas(expected), "{script}");
}

#[test]
fn all_commits_of_a_long_pull_request_are_found_whether_named_or_not() {
    let script = "echo x >x; save before
        for n in 1 2 3 4 5 6 7 8; do edit \"${n}s/$/ new/\" a; echo $n >f$n; save p$n; done
        edit s/^25$/many/ a; save after; git revert -n before..p8; save";
    let all = "p8 p7 p6 p5 p4 p3 p2 p1";
    for named in ["", "p8", all, &format!("after {all} before")] {
        check(script, named, all);
    }
}

#[test]
fn named_commits_that_cancel_each_other_are_undone_with_the_rest() {
    let script = "edit s/^5$/five/ a; save p1; echo debug >log; save p2; rm log; save p3
        save empty; echo x >x; save after; git revert -n p1; save";
    check(script, "after empty p3 p2 p1", "p3 p2 p1");
    check(script, "after p1", "p1");
    check(script, "", "p1");
}

#[test]
fn named_commits_may_have_others_between_them() {
    let script = "edit s/^5$/five/ a; save one; edit s/^15$/mid/ a; save other; edit s/^25$/many/ a; save two
        git revert -n two one; save";
    check(script, "two other one", "two one");
}

#[test]
fn a_revert_is_found_after_its_file_has_moved() {
    let script =
        "edit s/^105$/five/ dir/b; save one; git mv dir moved; save; git revert -n one; save";
    check(script, "one", "one");
}

#[test]
fn a_change_that_does_more_or_less_undoes_nothing() {
    let landed = "edit 's/^5$/five/; s/^25$/many/' a; save one";
    for change in [
        "edit s/five/5/ a",
        "git revert -n one; echo x >x",
        "edit 's/five/6/; s/many/25/' a",
        ":",
    ] {
        check(&format!("{landed}; {change}; save"), "one", "");
    }
}
