//! What each tool prints. To read another tool, write one `Format` and list it in `FORMATS`.

mod autotools;
mod bazel;
mod cmake;
mod compiler;
mod crash;
mod driver;
mod failure;
mod gn;
mod go;
mod gradle;
mod harness;
mod java;
mod judgement;
mod linker;
mod make;
mod maven;
mod meson;
mod ninja;
mod python;
mod rust;
mod sphinx;
mod testing;
mod typescript;
mod worker;

pub use testing::failed;
pub use typescript::put_missing_module_first;

use super::line::Line;
use super::model::{BuildError, Class, Frame, FrameKind};
use super::scan::Cursor;
use super::text::{Place, clip, contains_any, pattern, starts_with_any};
use super::triggers::Triggers;

pub struct Format {
    /// `read` is only called for a line that holds one of these. The search is fastest while all
    /// formats together have at most 64, and the first four bytes of each are rare in a healthy log:
    /// hence `ror:` for `error:`, which `-Werror` and `ErrorHandling.cpp` would slow down.
    pub triggers: &'static [&'static str],
    /// More such words, of any number and length. They are only searched for where failures are
    /// told: in the output of a failed command, and in the last 96 KiB of the log.
    pub late_triggers: &'static [&'static str],
    read: fn(&str, &mut Cursor) -> Option<Event>,
}

/// The first format that makes something of a line has it, so the general ones come last.
pub const FORMATS: &[Format] = &[
    worker::STATUS,
    testing::LIT,
    testing::GTEST,
    testing::CTEST,
    testing::VERDICTS,
    ninja::NINJA,
    make::MAKE,
    cmake::CMAKE,
    gn::GN,
    meson::MESON,
    autotools::AUTOTOOLS,
    sphinx::SPHINX,
    testing::LIT_TOOLS,
    rust::RUST,
    rust::RELAYED,
    go::GO,
    typescript::TSC,
    java::JAVAC,
    java::KOTLIN,
    maven::MAVEN,
    gradle::GRADLE,
    python::PYTHON,
    bazel::TESTS,
    harness::HARNESS,
    bazel::BAZEL,
    crash::CRASH,
    testing::SANITIZER,
    linker::GNU,
    linker::LLD,
    linker::LD64,
    linker::MSVC,
    linker::AIX,
    compiler::COMPILER,
    compiler::GFORTRAN,
    driver::DRIVER,
    driver::CLANG_TOOL,
    failure::TRANSLATED,
    worker::TROUBLE,
    failure::FAILURE,
];

pub enum Event {
    /// An error that stopped the tool that runs the build.
    Fatal(BuildError),
    /// An error that the build may or may not have failed for.
    Error(BuildError),
    /// An error that stopped a tool for a cause that is not understood. As with a full disk, the
    /// same command's other errors may only follow from it.
    Derailed(BuildError),
    /// Trouble that explains a failure only if nothing else does: it may be retried, or be the
    /// echo of an error. Its class is `None` if only the failed command can tell.
    Symptom(BuildError),
    /// A line that shows that something failed, and no more.
    Failure(BuildError),
    /// A warning that is an error if `WarningsWereFatal` follows.
    Warning(BuildError),
    /// A warning that a tool could not get its input, which makes its other warnings worthless.
    Outage(BuildError),
    WarningsWereFatal,
    /// The configure errors so far were fatal.
    ConfigureFailed,
    /// The worker stopped the build, whatever was running.
    Aborted(BuildError),
    /// The output of a failed command follows, up to the offset `end`.
    FailedBelow {
        step: BuildError,
        end: u64,
        /// Whether the output above is known to be that of commands that succeeded.
        follows_success: bool,
    },
    /// A command whose output came earlier has failed.
    FailedAbove(BuildError),
    /// The same, for a compiler whose target is not known.
    CompilerFailed(BuildError),
    /// The errors since the last failed command did not stop the build.
    Tolerated,
    /// The CI step has ended.
    Exited {
        is_success: bool,
    },
    /// The CI step has failed, whatever it exits with.
    MarkedFailed,
    /// Another part of the CI step starts.
    Section,
    /// GitHub Actions goes on to another step.
    NextStep,
    TestsBegan(Runner),
    TestsEnded(Runner),
    /// A runner's verdict on one test. The runner's output may go on.
    TestFailed(BuildError, Option<Runner>),
    /// A harness's verdict on one test. A suite may be running the harness.
    CaseFailed(BuildError),
    /// A harness's summary, which counts only if no verdict was seen.
    HarnessFailed(BuildError),
    /// Lines that only look like trouble.
    Noise,
}

/// While one of these runs, the output is a test's and not the build's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// lit or CTest.
    Suite,
    /// One gtest case, which a suite may hold.
    Case,
    /// Any other test harness. A suite may hold that too.
    Harness,
}

/// After a flood of errors, only these can still change the diagnosis.
pub const DECIDING_FORMATS: &[Format] = &[worker::STATUS, testing::LIT];

/// Offers a line to the formats whose triggers it holds.
pub fn read(line: &Line, triggers: &Triggers, cursor: &mut Cursor) -> Option<Event> {
    if line.is_header {
        return (worker::STATUS.read)(&line.text, cursor);
    }
    let mut formats = triggers.formats(&line.text);
    let annotation = || BuildError::new(Class::Unknown, &line.text).quoting(&line.text);
    formats
        .find_map(|format| (format.read)(&line.text, cursor))
        .or_else(|| {
            (line.is_annotated && !line.text.is_empty()).then(|| Event::Failure(annotation()))
        })
}

/// A build that ends on its last target has succeeded, though no exit code says so.
pub fn read_end(tail: &Cursor) -> Option<Event> {
    const ENDINGS: &[&str] = &[
        "[100%] Built target",
        "ninja: no work to do",
        "-- Installing: ",
        "-- Up-to-date: ",
        "Build succeeded.",
        "build succeeded",
        "    0 Error(s)",
        "Build complete",
        "BUILD SUCCESSFUL",
        "[INFO] BUILD SUCCESS",
        "    Finished ",
        "ok  \t",
    ];
    let is_aside = |line: &String| {
        let asides = ["Leaving directory", "Time Elapsed", " actionable task"];
        let mavens = ["[INFO] ---", "[INFO] Total time", "[INFO] Finished at"];
        line.is_empty() || contains_any(line, &asides) || starts_with_any(line, &mavens)
    };
    let last = tail.preceding().find(|line| !is_aside(line))?;
    let has_passed = pattern!(r"^=+ [0-9]+ passed(, [0-9]+ (skipped|warnings?|xfailed))* in ");
    let is_success =
        ninja::is_last_step(&last) || starts_with_any(&last, ENDINGS) || has_passed.is_match(&last);
    is_success.then_some(Event::Tolerated)
}

/// CMake's name for the target of a `try_compile`, which may fail with no harm.
const PROBE: &str = "cmTC_";

const MAX_MESSAGE: usize = 2000;
const MAX_TEXT: usize = 400;
const MAX_EXCERPT: usize = 30;
const MAX_FRAMES: usize = 64;
const MAX_SYMBOLS: usize = 16;

/// Formats fill in errors through these, which keep each within a fixed size.
impl BuildError {
    pub(super) fn new(class: Class, message: &str) -> Self {
        Self {
            class,
            message: clip(message.trim(), MAX_MESSAGE),
            ..Self::default()
        }
    }

    fn at(mut self, place: Option<Place>) -> Self {
        if let Some(place) = place {
            self.file = Some(clip(place.file, MAX_TEXT));
            (self.line, self.column) = (place.line, place.column);
        }
        self
    }

    fn making(mut self, target: Option<&str>) -> Self {
        self.target = target.map(|target| clip(target, MAX_TEXT));
        self
    }

    fn about(mut self, symbols: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for symbol in symbols.into_iter().take(MAX_SYMBOLS) {
            let symbol = clip(symbol.as_ref().trim(), MAX_TEXT);
            if !symbol.is_empty() && !self.symbols.contains(&symbol) {
                self.symbols.push(symbol);
            }
        }
        self
    }

    fn quoting(mut self, line: &str) -> Self {
        self.quote(line);
        self
    }

    fn quote(&mut self, line: &str) {
        if self.excerpt.len() < MAX_EXCERPT && !line.is_empty() {
            self.excerpt.push(clip(line, MAX_TEXT));
        }
    }

    pub(super) fn add_frame(&mut self, frame: Frame) {
        if self.frames.len() < MAX_FRAMES && !self.frames.contains(&frame) {
            self.frames.push(frame);
        }
    }
}

impl Frame {
    fn new(kind: FrameKind, place: Place, text: &str) -> Self {
        Self {
            kind,
            file: clip(place.file, MAX_TEXT),
            line: place.line,
            text: clip(text.trim(), MAX_TEXT),
        }
    }
}
