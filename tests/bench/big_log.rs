//! Writes a large log of a verbose build that warns often, runs its tests, and then fails.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

const DIRECTORIES: [&str; 5] = [
    "Support",
    "CodeGen",
    "Analysis",
    "Transforms/Scalar",
    "Object",
];
const NAMES: [&str; 7] = [
    "Parser",
    "ErrorHandling",
    "MemoryMap",
    "Lowering",
    "Verifier",
    "Cache",
    "Writer",
];
const ROOT: &str = "/home/worker/release-build/project";

/// Its only error is the undeclared `lane_count` in `Last.cpp`, at the very end.
pub fn write(path: &Path, megabytes: u64) -> io::Result<()> {
    let mut log = BufWriter::new(File::create(path)?);
    let (mut written, mut round) = (0, 0);
    while written < megabytes * 1_000_000 {
        let mut text = Vec::new();
        for step in round * 200..(round + 1) * 200 {
            compile(&mut text, step)?;
        }
        test(&mut text, round)?;
        log.write_all(&text)?;
        written += text.len() as u64;
        round += 1;
    }
    write!(
        log,
        "[999998/999999] Building CXX object lib/Last.cpp.o
FAILED: lib/Last.cpp.o
/usr/bin/clang++ -o lib/Last.cpp.o -c {ROOT}/lib/Last.cpp
{ROOT}/lib/Last.cpp:12:10: error: use of undeclared identifier 'lane_count'
   12 |   return lane_count;
      |          ^
1 error generated.
ninja: build stopped: subcommand failed.
"
    )?;
    log.flush()
}

fn compile(log: &mut Vec<u8>, step: usize) -> io::Result<()> {
    let directory = DIRECTORIES[step % DIRECTORIES.len()];
    let name = NAMES[step % NAMES.len()];
    let source = format!("{ROOT}/lib/{directory}/{name}{step}.cpp");
    let object = format!("lib/{directory}/CMakeFiles/obj.dir/{name}{step}.cpp.o");
    writeln!(log, "[{step}/999999] Building CXX object {object}")?;
    if step.is_multiple_of(4) {
        writeln!(
            log,
            "/usr/bin/clang++ -D_GNU_SOURCE -D__STDC_LIMIT_MACROS -I{ROOT}/include -fPIC \
             -Werror=date-time -Wall -Wextra -Wno-unused-parameter -ffunction-sections -O3 \
             -std=c++17 -fno-exceptions -MD -MT {object} -MF {object}.d -o {object} -c {source}"
        )?;
    }
    if step.is_multiple_of(10) {
        write!(
            log,
            "In file included from {source}:14:
{ROOT}/include/{name}.h:88:7: warning: 'last_error' is deprecated [-Wdeprecated-declarations]
   88 |   if (last_error(Context))
      |       ^
{ROOT}/include/Status.h:21:3: note: 'last_error' has been explicitly marked deprecated here
   21 | [[deprecated]] int last_error(Context &);
      |   ^
1 warning generated.
"
        )?;
    }
    Ok(())
}

fn test(log: &mut Vec<u8>, round: usize) -> io::Result<()> {
    writeln!(log, "-- Testing: 200 tests, 16 workers --")?;
    for test in 1..=200 {
        let verdict = if test % 100 == 0 { "XFAIL" } else { "PASS" };
        let directory = DIRECTORIES[test % DIRECTORIES.len()];
        writeln!(
            log,
            "{verdict}: Project :: {directory}/case-{round}-{test}.ll ({test} of 200)"
        )?;
    }
    writeln!(log, "\nTesting Time: 12.50s\n  Passed: 198")?;
    for name in NAMES {
        writeln!(log, "[ RUN      ] {name}Test.Case{round}")?;
        writeln!(log, "[       OK ] {name}Test.Case{round} (1 ms)")?;
    }
    Ok(())
}
