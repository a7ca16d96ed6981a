//! Each case makes a commit and later ones, and holds the revert to what `git revert` makes of it.

use std::process::{Command, Output};

use tempfile::TempDir;

use super::*;

const START: &str =
    "git init -q -b main; mkdir dir; seq 1 30 >a; seq 101 130 >dir/b; printf 'x\\0y' >blob; save";

fn shell(dir: &TempDir, script: &str) -> Output {
    let helpers = r#"save() { git add -A; git commit -qm step; }
        edit() { sed "$1" "$2" >.git/edited; cat .git/edited >"$2"; }"#;
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", &format!("{helpers}\n{script}")])
        .current_dir(dir);
    for role in ["AUTHOR", "COMMITTER"] {
        shell
            .env(format!("GIT_{role}_NAME"), "author")
            .env(format!("GIT_{role}_EMAIL"), "author@example.org");
    }
    shell
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .output()
        .unwrap()
}

/// Reverts the last `count` commits of `change` after `later`. Returns the paths that conflict.
#[track_caller]
fn conflicts(count: usize, change: &str, later: &str) -> Vec<String> {
    let dir = TempDir::new().unwrap();
    let made = shell(&dir, &format!("{START}\n{change}\ngit tag change\n{later}"));
    assert!(made.status.success(), "{made:?}");
    let repo = Repository::open(&dir).unwrap();
    let id = |name: &str| repo.revparse_single(name).unwrap().id();
    let commits: Vec<Oid> = (0..count)
        .map(|back| id(&format!("change~{back}")))
        .collect();
    let ours = revert(&repo, id("HEAD^{tree}"), &commits).unwrap();

    let each = commits
        .iter()
        .map(|id| format!("git revert -n -m 1 {id}\n"));
    let theirs = shell(
        &dir,
        &format!("{{\n{}}} >&2; git write-tree", each.collect::<String>()),
    );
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
                String::from_utf8_lossy(&theirs.stderr).contains("CONFLICT"),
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
