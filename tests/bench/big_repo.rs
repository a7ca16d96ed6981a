//! Writes a repository the size of a large compiler's: 170,000 files, one commit that changes the
//! licence in all of them, and then 500 commits of six files each.

use std::{
    io::{BufWriter, Write},
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

use crate::measure::output;

const FILES: usize = 170_000;
pub const COMMITS: usize = 500;
/// The number of the commit that breaks the build, from 1, and its title.
const CULPRIT: usize = COMMITS - 20;
pub const CULPRIT_TITLE: &str = "Rename the lane count";
/// Each is a source file and its header. The other files are tests of a few lines.
const MODULES: usize = 600;
const TESTS: usize = FILES - 2 * MODULES - 2;
const FUNCTIONS: usize = 150;
/// This many tests are in ten flat directories, whose trees are large to read and to write.
const CROWDED: usize = 30_000;

/// The cause is in no file that it names, so blame must read every commit's changes.
pub const LOG: &str = "FAILED: lib/Last.cpp.o
/src/project/lib/Last.cpp:4:10: error: use of undeclared identifier 'lane_count'
    4 |   return lane_count;
      |          ^
1 error generated.
";
const OLD_LICENCE: &str = "This file is under the first licence.";
const LICENCE: &str = "This file is under the second licence, with exceptions.";
const LAST: &str = "#include \"Lanes.h\"\n\nint last() {\n  return lane_count;\n}\n";

pub fn git(dir: &Path) -> Command {
    let mut git = Command::new("git");
    git.arg("-C").arg(dir);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_CONFIG_NOSYSTEM", "1");
    git
}

/// The same file, with a comment on top.
fn licensed((path, text): (String, String), licence: &str) -> (String, String) {
    let sign = if path.ends_with(".ll") { ";" } else { "//" };
    (path, format!("{sign} {licence}\n{text}"))
}

fn test(number: usize, version: usize) -> (String, String) {
    let path = if number < CROWDED {
        format!("test/Target{}/case{number}.ll", number % 10)
    } else {
        let directory = number / 8;
        format!(
            "suite{}/area{}/group{directory}/case{number}.ll",
            directory % 20,
            directory / 400
        )
    };
    let text = format!("; RUN: check %s\ndefine i32 @case{number}() {{\n  ret i32 {version}\n}}\n");
    (path, text)
}

/// Each version adds a function, and changes one more.
fn module(number: usize, version: usize) -> [(String, String); 2] {
    let (mut header, mut source) = (String::new(), format!("#include \"Module{number}.h\"\n"));
    for function in 0..FUNCTIONS + version {
        let signature = format!("int module{number}_step{function}(const Node &node, int depth)");
        let bound = function + usize::from(function % 37 == 0 && function / 37 < version);
        header += &format!("/// Visits the operands of a node.\n{signature};\n\n");
        source += &format!(
            "\n{signature} {{\n  int total = 0;\n  // The deepest operands count least.\n  \
             for (const Node &operand : node.operands())\n    if (depth < {bound})\n      \
             total += weigh(operand, \"step {function}\") / depth;\n  return total;\n}}\n"
        );
    }
    let name = format!("Part{}/Module{number}", number % 30);
    [
        (format!("include/{name}.h"), header),
        (format!("lib/{name}.cpp"), source),
    ]
}

/// The six files of the commit with this number, from 1.
pub fn change(number: usize) -> Vec<(String, String)> {
    let mut files = vec![
        test(number * 7919 % CROWDED, number),
        test(CROWDED + number * 7919 % (TESTS - CROWDED), number),
    ];
    for turn in [2 * number, 2 * number + 1] {
        files.extend(module(turn * 7 % MODULES, (turn - 2) / MODULES + 1));
    }
    files.into_iter().map(|it| licensed(it, LICENCE)).collect()
}

fn commit(
    stream: &mut impl Write,
    number: usize,
    title: &str,
    files: impl Iterator<Item = (String, String)>,
) -> Result<()> {
    let who = format!(
        "author <author@example.org> {} +0000",
        1_700_000_000 + number * 600
    );
    writeln!(
        stream,
        "commit refs/heads/main\ncommitter {who}\ndata {}\n{title}",
        title.len()
    )?;
    for (path, text) in files {
        writeln!(stream, "M 644 inline {path}\ndata {}\n{text}", text.len())?;
    }
    Ok(())
}

fn history(stream: &mut impl Write) -> Result<()> {
    let lanes = |name| {
        (
            "include/Lanes.h".to_owned(),
            format!("extern int {name};\n"),
        )
    };
    let all = |licence| {
        let modules = (0..MODULES).flat_map(|number| module(number, 0));
        let files = (0..TESTS).map(|number| test(number, 0)).chain(modules);
        let files = files.chain([lanes("lane_count")]);
        // The failing line keeps the number that the log gives it.
        let last = LAST.replacen('\n', &format!(" // {licence}\n"), 1);
        files
            .map(move |it| licensed(it, licence))
            .chain([("lib/Last.cpp".to_owned(), last)])
    };
    commit(stream, 0, "Start", all(OLD_LICENCE))?;
    commit(stream, 0, "Change the licence", all(LICENCE))?;

    for number in 1..=COMMITS {
        let mut files = change(number);
        let mut title = format!("Change {number}");
        if number == CULPRIT {
            files[0] = licensed(lanes("lane_total"), LICENCE);
            title = CULPRIT_TITLE.to_owned();
        }
        commit(stream, number, &title, files.into_iter())?;
    }
    Ok(())
}

/// A bare repository, packed as a clone is.
pub fn write(dir: &Path) -> Result<()> {
    std::fs::create_dir(dir)?;
    output(git(dir).args(["init", "--bare", "--initial-branch=main"]))?;
    let mut import = git(dir)
        .args(["fast-import", "--quiet"])
        .stdin(Stdio::piped())
        .spawn()?;
    let mut stream = BufWriter::new(import.stdin.take().context("no pipe to git")?);
    history(&mut stream)?;
    drop(stream.into_inner()?);
    ensure!(import.wait()?.success(), "git fast-import failed");
    output(git(dir).args(["repack", "-adfq"])).map(drop)
}
