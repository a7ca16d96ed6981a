use super::*;
use crate::git::fixture::Fixture;

/// Makes `original`, reverts it, and tells for each of `changes` whether it restores it.
#[track_caller]
fn check(original: &str, changes: &[(&str, bool)]) {
    let each = changes.iter().enumerate();
    let each =
        each.map(|(at, (change, _))| format!("git reset -q --hard base; {change}; save c{at}\n"));
    let made = Fixture::new(&format!(
        "again() {{ {original}; }}; again; save original; git revert -n original; save base\n{}",
        each.collect::<String>()
    ));
    for (at, (change, expected)) in changes.iter().enumerate() {
        let (original, made_now) = (made.changes("original"), made.changes(&format!("c{at}")));
        let found = restores(&made.repo, &original, &made_now).unwrap();
        assert_eq!(found, *expected, "{change}");
    }
}

#[test]
fn a_line_is_restored_only_by_the_same_line_in_the_same_place() {
    check(
        "edit '5a limit = 10;' a",
        &[
            ("again", true),
            ("again; edit '6a check(limit);' a; echo x >x", true),
            ("again; edit '1,2d' a", true),
            ("edit '5a limit = 11;' a", false),
            ("edit '25a limit = 10;' a", false),
            ("edit '5a limit = 10;' dir/b", false),
        ],
    );
}

#[test]
fn every_edit_must_be_made() {
    check(
        "edit '5d; s/^25$/many/' a; echo c >c",
        &[
            ("again; echo more >>c", true),
            ("again; rm c", false),
            ("edit 's/^25$/many/' a; echo c >c", false),
            ("edit '5d; 25a many' a; echo c >c", false),
        ],
    );
}

#[test]
fn moved_lines_count() {
    let changes = [("again; edit 1d a", true), ("edit 1d a", false)];
    check("edit '5d; 20a 5' a", &changes);
}

#[test]
fn binary_files_modes_and_moved_files_count() {
    check(
        "printf 'x\\0z' >blob",
        &[("again", true), ("printf 'x\\0w' >blob", false)],
    );
    check(
        "chmod +x a",
        &[("again; edit 1d a", true), ("edit 1d a", false)],
    );
    check(
        "ln -s a link",
        &[("again", true), ("ln -s blob link", false)],
    );
    check(
        "mv a dir/a",
        &[
            ("again; echo 31 >>dir/a", true),
            ("cp a dir/a", false),
            ("mv a dir/c", false),
        ],
    );
}
