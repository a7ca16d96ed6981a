//! Each case makes a commit and later ones, and holds the revert to what `git revert` makes of it.

use std::collections::BTreeMap;

use super::*;
use crate::git::fixture::Fixture;

/// Reverts the last `count` commits of `change` after `later`. Returns the paths that conflict.
#[track_caller]
fn conflicts(count: usize, change: &str, later: &str) -> Vec<String> {
    let made = Fixture::new(&format!("{change}\ngit tag change\n{later}"));
    let commits: Vec<Oid> = (0..count)
        .map(|back| made.id(&format!("change~{back}")))
        .collect();
    let ours = revert(&made.repo, made.id("HEAD^{tree}"), &commits).unwrap();

    let each = commits
        .iter()
        .map(|id| format!("git revert -n -m 1 {id}\n"));
    let theirs = made.shell(&format!(
        "{{\n{}}} >&2; git write-tree",
        each.collect::<String>()
    ));
    match ours {
        Reverted::Tree(tree) => {
            assert_eq!(
                String::from_utf8_lossy(&theirs.stdout).trim(),
                tree.to_string(),
                "{change}; {later}: {theirs:?}"
            );
            Vec::new()
        }
        Reverted::Conflict(paths) => {
            assert!(
                String::from_utf8_lossy(&theirs.stderr).contains("CONFLICT") && !paths.is_empty(),
                "{change}; {later}: {theirs:?}"
            );
            paths
        }
    }
}

#[test]
fn a_clean_revert_gives_the_tree_that_git_gives() {
    for (change, later) in [
        ("edit s/^5$/five/ a; save", ""),
        ("edit s/^5$/five/ a; save", "edit s/^25$/many/ a; save"),
        ("edit s/^5$/five/ a; save", "edit s/five/5/ a; save"),
        (
            "mkdir -p new/deep; echo c >new/deep/c; save",
            "echo d >d; save",
        ),
        ("echo c >c; save", "rm c; save"),
        ("rm -r dir; save", "echo d >d; save"),
        ("chmod +x a; save", "edit s/^25$/many/ a; save"),
        ("edit s/^5$/five/ a; save", "chmod +x a; save"),
        ("printf 'x\\0z' >blob; save", "echo d >d; save"),
        ("rm a; ln -s dir/b a; save", ""),
        ("rm a; mkdir a; echo c >a/c; save", ""),
        ("rm -r dir; echo c >dir; save", ""),
        ("echo c >'sp ace é'; save", ""),
        ("git mv a c; save", ""),
        ("git mv a c; save", "edit s/^25$/many/ c; save"),
        ("edit s/^5$/five/ a; save", "git mv a dir/c; save"),
        (
            "edit s/^105$/five/ dir/b; save",
            "git mv dir moved; edit s/^125$/many/ moved/b; save",
        ),
        (
            "git switch -qc side; edit s/^5$/five/ a; save; git switch -q main; echo d >d; save; git merge -q --no-edit side",
            "edit s/^25$/many/ a; save",
        ),
    ] {
        assert_eq!(conflicts(1, change, later), [""; 0], "{change}; {later}");
    }
}

#[test]
fn commits_that_build_on_each_other_come_out_newest_first() {
    let change = "edit s/^5$/five/ a; save; edit s/five/FIVE/ a; save";
    assert_eq!(conflicts(2, change, "edit s/^25$/many/ a; save"), [""; 0]);
}

#[test]
fn what_conflicts_for_git_conflicts_here() {
    for (change, later, path) in [
        (
            "edit s/^5$/five/ a; echo d >d; save",
            "edit s/five/FIVE/ a; save",
            "a",
        ),
        ("edit s/^5$/five/ a; save", "edit s/^6$/six/ a; save", "a"),
        ("edit s/^5$/five/ a; save", "rm a; save", "a"),
        ("echo c >c; save", "echo more >>c; save", "c"),
        ("rm a; save", "echo other >a; save", "a"),
        (
            "printf 'x\\0z' >blob; save",
            "printf 'w\\0z' >blob; save",
            "blob",
        ),
    ] {
        assert_eq!(conflicts(1, change, later), [path], "{change}; {later}");
    }
}

#[test]
fn a_file_conflicts_in_a_directory_that_was_renamed_since() {
    let deleted = "seq 201 230 >dir/c; save; rm dir/c; save";
    assert_eq!(conflicts(1, deleted, "git mv dir moved; save"), ["moved/c"]);
    let renamed = "git mv dir moved; save";
    assert_eq!(conflicts(1, renamed, "echo c >moved/c; save"), ["dir/c"]);
    assert_eq!(
        conflicts(1, "rm -r dir; save", "echo c >dir; save"),
        ["dir"]
    );
}

#[test]
fn merge_attributes_count_as_they_stand_at_the_tip() {
    let (change, far) = ("edit s/^105$/five/ dir/b; save", "edit s/^125$/many/ dir/b");
    for (later, expected) in [
        (
            format!("{far}; echo 'b -merge' >.gitattributes"),
            &["dir/b"][..],
        ),
        (
            format!("{far}; echo '* binary' >dir/.gitattributes"),
            &["dir/b"],
        ),
        (
            format!("{far}; mkdir new; mv dir/b new; echo 'b merge=binary' >new/.gitattributes"),
            &["new/b"],
        ),
        (
            format!("{far}; echo 'b -merge' >.gitattributes; echo 'b merge' >dir/.gitattributes"),
            &[],
        ),
        ("echo 'b -merge' >.gitattributes".to_owned(), &[]),
        (
            "edit s/^106$/six/ dir/b; echo 'b merge=union' >.gitattributes".to_owned(),
            &[],
        ),
        (format!("{far}; echo 'b merge=custom' >.gitattributes"), &[]),
    ] {
        assert_eq!(
            conflicts(1, change, &format!("{later}; save")),
            expected,
            "{later}"
        );
    }
}

#[test]
fn a_file_is_followed_among_1500_edited_renames() {
    // Each gets a new name and a new last line, so that only its content tells which it was.
    let write = |dir: &str, last: &str| {
        format!(
            "mkdir {dir}; awk 'BEGIN {{ for (n = 1; n <= 1500; n++) {{ file = \"{dir}/{dir}\" n;
                for (line = 1; line <= 9; line++) print n \" line \" line >file; print \"{last}\" >file; close(file) }} }}'"
        )
    };
    let change = format!(
        "{}; save; edit 's/line 2/two/' old/old7; save",
        write("old", "end")
    );
    let later = format!(
        "rm -r old; {}; edit 's/line 2/two/' new/new7; save",
        write("new", "edited")
    );
    assert_eq!(conflicts(1, &change, &later), [""; 0]);
}

/// A script of random commits, which knows the files that it has made so far.
struct Random {
    dice: fastrand::Rng,
    /// Whether each file has lines to edit.
    files: BTreeMap<String, bool>,
}

impl Random {
    fn commits(&mut self, count: usize) -> String {
        let steps = (0..count).map(|_| format!("{}; {}; save\n", self.step(), self.step()));
        steps.collect()
    }

    fn step(&mut self) -> String {
        let number = self.dice.u32(1000..1_000_000);
        let dir = ["", "dir/", "dir/sub/", "other/"][self.dice.usize(..4)];
        let (fresh, make_dir) = (format!("{dir}f{number}"), format!("mkdir -p ./{dir}"));
        let chosen = self.dice.choice(self.files.clone());
        match (self.dice.u8(..12), chosen) {
            (0..5, Some((file, true))) => {
                format!("edit '{}s/$/ {number}/' {file}", self.dice.u8(1..9))
            }
            (5, Some((file, _))) => {
                self.files.remove(&file);
                format!("rm {file}")
            }
            (6, Some((file, has_lines))) => {
                self.files.remove(&file);
                self.files.insert(fresh.clone(), has_lines);
                format!("{make_dir}; mv {file} {fresh}")
            }
            (7, Some((file, _))) if file.contains('/') => {
                let old = format!("{}/", file.split('/').next().unwrap());
                let moved = |(path, has_lines): (String, bool)| match path.strip_prefix(&old) {
                    Some(rest) => (format!("d{number}/{rest}"), has_lines),
                    None => (path, has_lines),
                };
                self.files = std::mem::take(&mut self.files)
                    .into_iter()
                    .map(moved)
                    .collect();
                format!("mv {old} d{number}")
            }
            (8, Some((file, _))) => format!("chmod +x {file}"),
            (9, Some((file, false))) => format!("echo {number} >>{file}"),
            (10, _) => {
                let attribute = ["-merge", "merge=union", "binary", "merge"][self.dice.usize(..4)];
                format!("{make_dir}; echo '* {attribute}' >{dir}.gitattributes")
            }
            _ => {
                self.files.insert(fresh.clone(), true);
                format!("{make_dir}; seq {number} {} >{fresh}", number + 20)
            }
        }
    }
}

#[test]
fn random_histories_are_reverted_as_git_reverts_them() {
    let seeds = std::env::var("LANDBOT_REVERT_SEEDS").map_or(40, |count| count.parse().unwrap());
    let mut conflicted = 0;
    for seed in 0..seeds {
        let files = [("a", true), ("dir/b", true), ("blob", false)];
        let mut random = Random {
            dice: fastrand::Rng::with_seed(seed),
            files: files
                .map(|(path, has_lines)| (path.to_owned(), has_lines))
                .into(),
        };
        let count = random.dice.usize(1..3);
        let (change, later) = (random.commits(1 + count), random.commits(2));
        conflicted += u64::from(!conflicts(count, &change, &later).is_empty());
    }
    // Both outcomes are common, or the comparison would show little.
    assert!(
        (seeds / 5..seeds * 4 / 5).contains(&conflicted),
        "{conflicted}"
    );
}
