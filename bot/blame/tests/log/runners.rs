//! Failing tests. Each sample in `runners/` has its name, then what is read of it, then its log.

use std::fmt::Write;

use landbot_blame::{Class, Diagnosis, FailedTest, StackFrame, TestOutcome, Tests};

use crate::{first, read};

pub struct Sample {
    name: &'static str,
    expected: &'static str,
    pub log: &'static str,
}

pub fn all() -> impl Iterator<Item = Sample> {
    let files = [
        include_str!("runners/lit.txt"),
        include_str!("runners/cpp.txt"),
        include_str!("runners/others.txt"),
    ];
    let samples = files.into_iter().flat_map(|it| it.split("%%% ").skip(1));
    samples.map(|sample| {
        let (name, rest) = sample.split_once('\n').expect("a name");
        let (expected, log) = rest.split_once("%%%\n").expect("a reading and a log");
        Sample {
            name,
            expected,
            log,
        }
    })
}

fn log(name: &str) -> &'static str {
    all().find(|it| it.name == name).expect("a sample").log
}

fn frames(stack: &[StackFrame]) -> Vec<String> {
    let show = |it: &StackFrame| match (&it.file, it.line) {
        (Some(file), Some(line)) => format!("{} at {file}:{line}", it.function),
        _ => it.function.clone(),
    };
    stack.iter().map(show).collect()
}

fn reading(diagnosis: &Diagnosis) -> String {
    let mut text = format!("class {}\n", diagnosis.class);
    let tests = &diagnosis.tests;
    for test in &tests.failed {
        writeln!(text, "{:?}: {}", test.kind, test.name).unwrap();
        let line = test.line.map(|it| format!(":{it}")).unwrap_or_default();
        let details = [
            ("at", test.file.as_ref().map(|file| format!("{file}{line}"))),
            ("says", Some(test.message.clone())),
            ("check", test.check.clone()),
            ("stack", Some(frames(&test.stack).join(", "))),
            ("$", Some(test.command.clone())),
        ];
        for (label, value) in details {
            if let Some(value) = value.filter(|it| !it.is_empty()) {
                writeln!(text, "  {label} {value}").unwrap();
            }
        }
    }
    for test in &tests.flaky {
        writeln!(text, "flaky: {}", test.name).unwrap();
    }
    for run in &tests.runs {
        let size = run.size.map(|it| format!(" of {it}")).unwrap_or_default();
        writeln!(
            text,
            "{:?} run of {} '{}'{size}",
            run.extent, run.runner, run.suite
        )
        .unwrap();
    }
    text
}

#[test]
fn each_runner_is_read() {
    let mut misread = String::new();
    for sample in all() {
        let actual = reading(&read(sample.log));
        if actual != sample.expected {
            write!(misread, "%%% {}\n{actual}%%%\n", sample.name).unwrap();
        }
    }
    assert!(misread.is_empty(), "these are now read so:\n{misread}");
}

#[test]
fn a_ci_system_and_a_long_build_before_change_nothing() {
    let filler = format!("{}\n", "z".repeat(63));
    for (index, sample) in all().enumerate() {
        let wrap = |prefix: &str| -> String {
            let lines = sample.log.lines();
            lines.map(|line| format!("{prefix}{line}\r\n")).collect()
        };
        let mut logs = vec![
            wrap("2030-01-02T03:04:05.6789012Z "),
            format!("h in dir /ci\nh TOKEN=FAIL: a :: b\n{}", wrap("o")),
        ];
        // The reader takes a mebibyte at a time, and holds back the last 96 KiB of it.
        if index % 4 == 0 {
            let before = filler.repeat(((1 << 20) - (96 << 10) - sample.log.len() / 2) / 64);
            logs.push(format!("{before}{}{}", sample.log, "\n".repeat(100 << 10)));
        }
        let names = |log: &str| {
            let tests = read(log).tests;
            let failed = tests.failed.into_iter().chain(tests.flaky);
            let failed: Vec<_> = failed.map(|it| (it.name, it.kind, it.line)).collect();
            (failed, tests.runs)
        };
        for log in logs {
            assert_eq!(names(&log), names(sample.log), "{}", sample.name);
        }
    }
}

/// A whole run of lit, of `size` tests.
fn lit_run(size: usize, failing: &[&str]) -> String {
    let mut log = format!("-- Testing: {size} tests, 8 workers --\n");
    for name in failing {
        writeln!(log, "FAIL: {name} (1 of {size})").unwrap();
    }
    log + &format!("\nTesting Time: 1.00s\n  Failed: {}\n", failing.len())
}

fn failed_test(log: &str) -> FailedTest {
    read(log).tests.failed.remove(0)
}

#[test]
fn only_a_whole_run_of_its_suite_shows_that_a_test_has_passed() {
    use TestOutcome::{Failed, Flaky, Passed, Unknown};
    let (own, other) = ("Kettle :: pour.test", "Kettle :: boil.test");
    let test = failed_test(&(lit_run(900, &[]) + &lit_run(200, &[own])));
    let after_first = |second: String| lit_run(900, &[]) + &second;
    let whole = lit_run(203, &[other]);
    let cases = [
        (after_first(whole.clone()), Passed),
        (after_first(lit_run(200, &[other, own])), Failed),
        (after_first(format!("FLAKYPASS: {own} (1 of 200)\n")), Flaky),
        // The step stopped at its first suite, or ran another in place of the second.
        (lit_run(200, &[other]), Unknown),
        (after_first(lit_run(40, &[other])), Unknown),
        (
            after_first(whole.replace("Testing Time", "Killed")),
            Unknown,
        ),
        (
            after_first(whole.replace("203 tests", "203 of 950 tests")),
            Unknown,
        ),
        // One of the failures is not named.
        (
            after_first(whole.replace("Failed: 1", "Failed: 2")),
            Unknown,
        ),
        ("a.c:1:2: error: expected ';'\n".to_owned(), Unknown),
    ];
    for (log, outcome) in cases {
        assert_eq!(read(&log).tests.outcome(&test), outcome, "{log}");
    }
}

#[test]
fn a_program_that_died_vouches_for_none_of_its_tests() {
    let later = read(log("lit, a shard that dies")).tests;
    let mut test = failed_test(log("lit, shards"));
    test.name = "Kettle-Unit :: PourTests/Pour/Drips".to_owned();
    assert_eq!(later.outcome(&test), TestOutcome::Unknown);
    test.name = "Kettle-Unit :: LidTests/Lid/Shuts".to_owned();
    assert_eq!(later.outcome(&test), TestOutcome::Passed);

    let later = read(log("go")).tests;
    let in_package = |package: &str| {
        let log = format!("--- FAIL: TestOld (0.00s)\nFAIL\nFAIL\texample.com/{package}\t0.1s\n");
        later.outcome(&failed_test(&log))
    };
    assert_eq!(in_package("kettle"), TestOutcome::Passed);
    assert_eq!(in_package("kettle/ok"), TestOutcome::Passed);
    assert_eq!(in_package("kettle/lid"), TestOutcome::Unknown);
    assert_eq!(in_package("kettle/gone"), TestOutcome::Unknown);
}

#[test]
fn a_unit_test_has_one_name_however_lit_prints_it() {
    let labels = [
        "Core/./PourTests/Pour/Fills",
        "Core/./PourTests/Pour.Fills",
        "Core\\Release\\PourTests.exe/Pour.Fills",
    ];
    for label in labels {
        let test = failed_test(&format!("FAIL: Kettle-Unit :: {label} (1 of 9)\n"));
        assert_eq!(test.name, "Kettle-Unit :: Core/PourTests/Pour/Fills");
    }
}

fn many_failures(size: usize, every: usize) -> Tests {
    let mut log = format!("-- Testing: {size} tests, 8 workers --\n");
    for number in 1..=size {
        let name = format!("Kettle :: {number}.test");
        if number % every != 0 {
            writeln!(log, "PASS: {name} ({number} of {size})").unwrap();
            continue;
        }
        let rule = "*".repeat(20);
        writeln!(log, "FAIL: {name} ({number} of {size})").unwrap();
        writeln!(log, "{rule} TEST '{name}' FAILED {rule}\nspilt\n{rule}").unwrap();
    }
    let diagnosis = read(log + &format!("Testing Time: 9s\n  Failed: {}\n", size / every));
    assert_eq!(diagnosis.class, Class::Test);
    diagnosis.tests
}

#[test]
fn thousands_of_failures_keep_their_names_and_only_the_first_their_output() {
    let tests = many_failures(100_000, 20);
    assert_eq!((tests.failed.len(), tests.is_cut), (5000, false));
    let with_output = tests.failed.iter().filter(|it| !it.excerpt.is_empty());
    assert_eq!(with_output.count(), Tests::MOST_WITH_OUTPUT);
    let mut unlisted = tests.failed[0].clone();
    unlisted.name = "Kettle :: 1.test".to_owned();
    assert_eq!(tests.outcome(&unlisted), TestOutcome::Passed);
}

#[test]
fn a_list_that_is_cut_says_so_and_proves_no_pass() {
    let tests = many_failures(Tests::MOST_NAMES + 1, 1);
    assert_eq!(
        (tests.failed.len(), tests.is_cut),
        (Tests::MOST_NAMES, true)
    );
    let mut last = tests.failed[0].clone();
    last.name = format!("Kettle :: {}.test", Tests::MOST_NAMES + 1);
    assert_eq!(tests.outcome(&last), TestOutcome::Unknown);
}

#[test]
fn a_step_that_fails_after_a_mere_flake_has_still_failed() {
    let log = format!(
        "{}program finished with exit code 2\n",
        log("ctest, only a flake")
    );
    assert_eq!(read(log).class, Class::Unknown);
}

#[test]
fn a_compiler_that_crashed_has_its_frames() {
    let llvm = "\
clang: /ci/llvm/lib/Lanes.cpp:40: void llvm::Lanes::fold(int): Assertion `Width' failed.
PLEASE submit a bug report to https://example.com/ and include the crash backtrace.
Stack dump:
0.\tProgram arguments: /ci/stage1/bin/clang -c a.c
 #0 0x0000560 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) /ci/llvm/lib/Signals.inc:8:1
 #1 0x0000561 (/lib/x86_64-linux-gnu/libc.so.6+0x42520)
 #2 0x0000562 abort ./stdlib/abort.c:81:7
 #3 0x0000563 (anonymous namespace)::Folder<llvm::Op<2>>::run(llvm::Function&) /ci/llvm/lib/Folder.cpp:71:3
 #4 0x0000564 bool llvm::runPasses(llvm::Module&) (/ci/stage1/bin/clang+0x2a773e8)
5  clang  0x0000565 clang::emit(int) + 40
/ci/lib/libLLVM.so(_ZN4llvm6Driver5startEv+0x31)[0x7f00e32a5291]
";
    let expected = [
        "llvm::Lanes::fold at /ci/llvm/lib/Lanes.cpp:40",
        "Folder::run at /ci/llvm/lib/Folder.cpp:71",
        "llvm::runPasses",
        "clang::emit",
        "llvm::Driver::start",
    ];
    assert_eq!(frames(&first(llvm).stack), expected);
    let gcc = "\
a.cpp:3:15: internal compiler error: Segmentation fault
    3 | int lid = shut();
      |           ^
0xc3a1df crash_signal
\t../../gcc/toplev.cc:326
0x6f41b2 fold_lid(tree_node*)
\t../../gcc/cp/lid.cc:18
";
    assert_eq!(
        frames(&first(gcc).stack),
        ["fold_lid at ../../gcc/cp/lid.cc:18"]
    );
}
