//! Repositories that a shell script makes, for tests that hold landbot to what git does.

use std::process::{Command, Output};

use git2::{Oid, Repository};
use tempfile::TempDir;

use super::diff::{ChangedEntry, changed_entries};

const START: &str = "git init -q -b main --template=; mkdir dir; seq 1 30 >a; seq 101 130 >dir/b; printf 'x\\0y' >blob; save";

pub struct Fixture {
    dir: TempDir,
    pub repo: Repository,
}

impl Fixture {
    /// Runs `script` after a first commit of `a`, `dir/b` and the binary `blob`. In it, `save [TAG]`
    /// commits everything and `edit SCRIPT FILE` runs sed.
    #[track_caller]
    pub fn new(script: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let made = shell(&dir, &format!("{START}\n{script}"));
        assert!(made.status.success(), "{script}: {made:?}");
        let repo = Repository::open_bare(dir.path().join(".git")).unwrap();
        Self { dir, repo }
    }

    pub fn shell(&self, script: &str) -> Output {
        shell(&self.dir, script)
    }

    pub fn id(&self, name: &str) -> Oid {
        self.repo.revparse_single(name).unwrap().id()
    }

    /// What a commit changed.
    pub fn changes(&self, name: &str) -> Vec<ChangedEntry> {
        let [old, new] = ["~^{tree}", "^{tree}"].map(|end| self.id(&format!("{name}{end}")));
        changed_entries(&self.repo, old, new).unwrap()
    }
}

fn shell(dir: &TempDir, script: &str) -> Output {
    let helpers = r#"save() { git add -A; git commit -q --allow-empty -m step; [ $# = 0 ] || git tag "$1"; }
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
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env(
            "GIT_CONFIG_PARAMETERS",
            "'maintenance.auto=false' 'core.fsync=none'",
        )
        .output()
        .unwrap()
}
