use std::{fs, process::Command};

use landbot_blame::{Blame, Circumstances, Range, Verdict, blame, diagnose};
use tempfile::TempDir;

use super::*;

const LOG: &str = "/w/app/src/a.c:2:9: error: use of undeclared identifier 'totl'\n";

/// A repository whose last three commits are a typo in `src/a.c` between two harmless ones.
struct Lab(TempDir);

impl Lab {
    fn new() -> Self {
        let lab = Self(TempDir::new().unwrap());
        lab.git("", "init -q -b main origin");
        lab.git("origin", "config uploadpack.allowFilter true");
        lab.commit("First", "other/b.h", "int b;\n");
        lab.commit("Good", "src/a.c", "int a;\n");
        lab.commit("Before", "other/b.h", "int c;\n");
        lab.commit("Typo", "src/a.c", "int a;\nint b = totl;\n");
        lab.commit("After", "other/b.h", "int d;\n");
        lab
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn git(&self, directory: &str, arguments: &str) {
        let output = Command::new("git")
            .current_dir(self.path(directory))
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .args([
                "-c",
                "user.name=author",
                "-c",
                "user.email=author@example.org",
            ])
            .args(arguments.split(' '))
            .output()
            .unwrap();
        assert!(output.status.success(), "git {arguments}: {output:?}");
    }

    fn commit(&self, title: &str, path: &str, text: &str) {
        let path = self.path("origin").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self.git("origin", "add -A");
        self.git("origin", &format!("commit -q -m {title}"));
    }

    fn clone_with(&self, options: &str) {
        self.git("", &format!("clone -q --no-local {options} origin copy"));
    }

    fn blame(&self, directory: &str, good: &str, bad: &str) -> anyhow::Result<Blame> {
        let history = GitHistory::open(&self.path(directory))?;
        let (good, bad) = (history.resolve(good)?, history.resolve(bad)?);
        history.check_range(&good, &bad)?;
        let range = Range {
            repo: "app".to_owned(),
            history: &history,
            good,
            bad,
        };
        let errors = diagnose(LOG.as_bytes())?.errors;
        Ok(blame(&errors, &[range], &Circumstances::default())?)
    }

    #[track_caller]
    fn assert_culprit(&self, directory: &str, good: &str, title: &str) -> Blame {
        let blame = self.blame(directory, good, "HEAD").unwrap();
        assert_eq!(
            (blame.verdict, blame.suspects[0].title.as_str()),
            (Verdict::Culprit, title)
        );
        blame
    }

    #[track_caller]
    fn assert_refused(&self, directory: &str, good: &str, bad: &str, advice: &str) {
        let error = self.blame(directory, good, bad).unwrap_err().to_string();
        assert!(error.contains(advice) && !error.contains('\n'), "{error}");
    }
}

#[test]
fn every_kind_of_checkout_gives_the_same_answer() {
    for (options, then) in [
        ("--bare", "gc -q"),
        ("--depth=4", "status"),
        ("--sparse", "sparse-checkout set --sparse-index other"),
        ("--single-branch", "update-index --split-index"),
    ] {
        let lab = Lab::new();
        lab.clone_with(options);
        lab.git("copy", then);
        assert_eq!(
            lab.assert_culprit("copy", "HEAD~3", "Typo").warnings,
            [""; 0]
        );
    }
}

#[test]
fn a_subdirectory_of_a_linked_worktree_will_do() {
    let lab = Lab::new();
    lab.git("origin", "worktree add -q ../linked");
    lab.assert_culprit("linked/src", "HEAD~3", "Typo");
}

#[test]
fn a_format_that_libgit2_refuses_is_read_through_git() {
    let lab = Lab::new();
    lab.clone_with("--depth=4");
    lab.git("copy", "config core.repositoryFormatVersion 1");
    lab.git("copy", "config extensions.partialClone origin");
    lab.assert_culprit("copy/src", "HEAD~3", "Typo");
    lab.assert_refused("copy", "HEAD~4", "HEAD", "fetch --unshallow");
}

#[test]
fn a_blobless_clone_says_what_to_fetch_and_then_works() {
    let lab = Lab::new();
    lab.clone_with("--filter=blob:none");
    lab.assert_refused("copy", "HEAD~3", "HEAD", "run `git log -p ");
    lab.git("copy", "log -p HEAD~3..HEAD -- src");
    let warnings = lab.assert_culprit("copy", "HEAD~3", "Typo").warnings;
    assert!(warnings[0].contains("`other/b.h`"), "{warnings:?}");
}

#[test]
fn a_treeless_clone_says_what_to_fetch_and_then_works() {
    let lab = Lab::new();
    lab.clone_with("--filter=tree:0");
    lab.assert_refused("copy", "HEAD~3", "HEAD", "fetch --refetch --no-filter");
    lab.git("copy", "fetch -q --refetch --no-filter");
    lab.assert_culprit("copy", "HEAD~3", "Typo");
}

#[test]
fn a_bad_range_is_refused_in_one_line() {
    let lab = Lab::new();
    lab.git("origin", "tag oldest HEAD~4");
    lab.clone_with("--depth=2");
    lab.git("copy", "fetch -q --depth=1 origin tag oldest");
    lab.assert_refused("copy", "oldest", "HEAD", "fetch --unshallow");
    lab.assert_refused("origin", "HEAD", "HEAD~2", "reversed");
    lab.assert_refused("origin", "nonesuch", "HEAD", "no commit `nonesuch`");
    lab.assert_refused("", "HEAD~1", "HEAD", "not in a git repository");
    lab.git("origin", "checkout -q --orphan island");
    lab.commit("Island", "c.c", "");
    lab.assert_refused("origin", "main", "island", "not an ancestor");
}

#[test]
fn a_merge_is_one_step_whichever_side_the_good_commit_is_on() {
    let lab = Lab::new();
    lab.git("origin", "checkout -q -b trunk main~3");
    lab.commit("Trunk", "c.c", "int c;\n");
    lab.git("origin", "merge -q -m Merge main");
    lab.assert_culprit("origin", "trunk~2", "Merge");
    lab.assert_culprit("origin", "main~2", "Typo");
}

#[test]
fn a_file_that_becomes_a_directory_is_a_deletion_and_an_addition() {
    let lab = Lab::new();
    lab.git("origin", "rm -q src/a.c");
    lab.commit("Nest", "src/a.c/inner.c", "int a;\n");
    let history = GitHistory::open(&lab.path("origin")).unwrap();
    let [good, bad] = ["HEAD~1", "HEAD"].map(|rev| history.resolve(rev).unwrap());
    let commits = history.commits(&good, &bad).unwrap();
    let changes = commits[0].changes.iter();
    let changes: Vec<_> = changes
        .map(|it| (it.path.as_str(), it.new.is_some()))
        .collect();
    assert_eq!(changes, [("src/a.c", false), ("src/a.c/inner.c", true)]);
    assert_eq!(history.file(&bad, "src/a.c"), Ok(None));
}

#[test]
fn it_finds_files_anywhere_and_sees_a_submodule_move() {
    let lab = Lab::new();
    let pin = format!("160000,{},ext/hinge", "1".repeat(40));
    lab.git("origin", &format!("update-index --add --cacheinfo {pin}"));
    lab.git("origin", "commit -q -m Pin");
    let history = GitHistory::open(&lab.path("origin")).unwrap();
    let [first, second, last] = ["HEAD~2", "HEAD~", "HEAD"].map(|it| history.resolve(it).unwrap());
    let found = history.find(&last, &|path| !path.ends_with(".h"));
    assert_eq!(found.unwrap(), ["src/a.c"]);
    assert!(
        history
            .moved_submodules(&first, &second)
            .unwrap()
            .is_empty()
    );
    assert_eq!(
        history.moved_submodules(&second, &last).unwrap(),
        ["ext/hinge"]
    );
}

#[test]
fn it_reads_on_in_a_linked_worktree_after_opening_afresh() {
    let lab = Lab::new();
    lab.git("origin", "worktree add -q --detach ../linked HEAD~3");
    let history = GitHistory::open(&lab.path("linked")).unwrap();
    let head = history.resolve("HEAD").unwrap();
    let file = history.file(&head, "src/a.c").unwrap().unwrap();
    for _ in 0..=READS_PER_OPENING {
        assert_eq!(history.blob(file).unwrap(), b"int a;\n");
    }
    assert_eq!(history.resolve("HEAD").unwrap(), head);
}

#[test]
fn a_sweep_is_left_out_of_the_earlier_changes_to_a_path() {
    let fixture = crate::git::fixture::Fixture::new(
        "echo 1 >>a; save; for n in $(seq 1000); do : >dir/$n; done; echo 2 >>a; save",
    );
    let history = GitHistory::open(fixture.repo.path()).unwrap();
    let found = history.changes_to(&history.resolve("main").unwrap(), &["a"], 2, 99);
    let ids = Vec::from_iter(found.unwrap().into_iter().map(|it| it.sha));
    assert_eq!(ids, [history.resolve("main~").unwrap()]);
}

#[test]
fn the_earlier_changes_to_a_path_are_those_that_git_lists() {
    let fixture = crate::git::fixture::Fixture::new(
        "for n in 1 2 3; do echo $n >>dir/b; echo $n >>a; save; echo $n >dir/c; save; echo $n >>a; save; done",
    );
    let history = GitHistory::open(fixture.repo.path()).unwrap();
    let last = history.resolve("main~").unwrap();
    for (path, depth, most, listed) in [
        ("dir/b", 99, 99, "main~9..main~"),
        ("dir/c", 99, 99, "main~9..main~"),
        ("dir", 99, 2, "-2 main~"),
        ("dir", 4, 99, "main~5..main~"),
        ("a/none", 99, 99, "main~"),
    ] {
        let found = history.changes_to(&last, &[path], depth, most).unwrap();
        let ids: String = found.iter().map(|it| format!("{}\n", it.sha)).collect();
        let git = fixture.shell(&format!("git rev-list {listed} -- {path}"));
        assert_eq!(ids.as_bytes(), git.stdout, "{path} {listed}");
        let mut changes = found.iter().map(|it| &it.changes);
        assert!(changes.all(|it| it.iter().any(|it| it.path.starts_with(path))));
    }
}
