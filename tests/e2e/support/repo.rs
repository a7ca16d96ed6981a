//! Checkouts on a user's disk, with histories that a test makes up.

use std::{
    fmt::Write as _,
    fs,
    io::Write as _,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::process::{Ran, landbot, run};

/// A commit: its title, its date in seconds, and the files that it writes.
pub struct Edit {
    title: String,
    date: usize,
    files: Vec<(String, String)>,
}

pub fn edit(date: usize, title: &str, files: &[(&str, &str)]) -> Edit {
    let own = |(path, text): &(&str, &str)| ((*path).to_owned(), (*text).to_owned());
    Edit {
        title: title.to_owned(),
        date,
        files: files.iter().map(own).collect(),
    }
}

/// A directory with checkouts in it, a log named `log`, and `tmp` for landbot's temporary files.
pub struct Desk(TempDir);

impl Desk {
    pub fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        fs::create_dir(desk.path("tmp")).unwrap();
        desk
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn command(&self, dir: &str, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-ec", script])
            .current_dir(self.path(dir))
            .env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.path(""));
        command
    }

    /// What a script prints in `dir`. It must succeed.
    #[track_caller]
    pub fn sh(&self, dir: &str, script: &str) -> String {
        let output = self.command(dir, script).output().unwrap();
        assert!(output.status.success(), "{script}: {output:?}");
        String::from_utf8(output.stdout)
            .unwrap()
            .trim_end()
            .to_owned()
    }

    /// Makes a checkout whose first commit has the tag `good`.
    pub fn repo(&self, name: &str, history: &[Edit]) {
        let mut stream = String::new();
        for (index, Edit { title, date, files }) in history.iter().enumerate() {
            let (date, size) = (1_700_000_000 + date, title.len());
            let who = format!("committer author <author@example.org> {date} +0000");
            writeln!(
                stream,
                "commit refs/heads/main\n{who}\ndata {size}\n{title}"
            )
            .unwrap();
            for (path, text) in files {
                writeln!(stream, "M 644 inline {path}\ndata {}\n{text}", text.len()).unwrap();
            }
            if index == 0 {
                stream.push_str("reset refs/tags/good\nfrom refs/heads/main\n");
            }
        }
        fs::create_dir(self.path(name)).unwrap();
        let script = "git init -q -b main; git config uploadpack.allowFilter true; git fast-import --quiet; git reset -q --hard";
        let mut import = self
            .command(name, script)
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        import
            .stdin
            .take()
            .unwrap()
            .write_all(stream.as_bytes())
            .unwrap();
        assert!(import.wait().unwrap().success());
    }

    /// Runs a build that must fail, and keeps its output as the log.
    pub fn fail(&self, dir: &str, build: &str) {
        self.sh(dir, &format!("! ({build}) > \"$HOME/log\" 2>&1"));
    }

    /// `landbot blame --log log`, in `dir`.
    pub fn blame_command(&self, dir: &str, arguments: &[&str]) -> tokio::process::Command {
        let mut command = landbot(self.0.path());
        command
            .current_dir(self.path(dir))
            .env("TMPDIR", self.path("tmp"));
        command
            .args(["blame", "--log"])
            .arg(self.path("log"))
            .args(arguments);
        command
    }

    pub async fn blame(&self, dir: &str, arguments: &[&str]) -> Ran {
        run(&mut self.blame_command(dir, arguments)).await
    }
}
